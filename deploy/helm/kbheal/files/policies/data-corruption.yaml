# The database does not start, and its own log blames the data files. The engine's recipe has the messages, and the
# look-alikes that a rebuild does not cure, such as a full disk or a bad setting.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: mysql-corruption
spec:
  mode: Enforce
  match:
    componentDefs: ["mysql*", "apecloud-mysql*"]
  when: pod.crashLooping && node.ready
  for: 10m
  logShows: Damage
  rebuild:
    from: [Recommended]
---
# Patroni stays up around a PostgreSQL that does not start, so there need not be a crash loop.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: postgresql-corruption
spec:
  mode: Enforce
  match:
    componentDefs: ["postgresql*", "vanilla-postgresql*"]
  when: (pod.crashLooping || pod.phase == 'Running' && !pod.ready) && node.ready
  for: 10m
  logShows: Damage
  rebuild:
    from: [Recommended]
---
# Most addons write their log to a file, where kbheal cannot read it. The evidence is then the difference: this replica
# has been down for long, while one that is set up in the same way is fine. That is enough to ask, and not to act.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: replica-down
spec:
  mode: Approve
  priority: -10
  when: >-
    (pod.crashLooping || pod.phase == 'Running' && !pod.ready) && !pod.terminating && node.ready
    && pod.healthyTwins > 0 && !pod.oomKilled
  for: 30m
  logShows: NoLookAlike
  rebuild:
    from: [Recommended]
