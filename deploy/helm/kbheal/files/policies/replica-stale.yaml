# The replica is Ready, but has failed its recipe's proof for half an hour: it no longer replicates. A proof that cannot
# be taken is unknown, and starts nothing. Nor does a replica whose log blames something that a rebuild does not cure,
# such as a full disk.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: replica-stale
spec:
  mode: Enforce
  priority: -20
  when: pod.ready && node.ready && !pod.passesProof
  for: 30m
  logShows: NoLookAlike
  rebuild:
    from: [Recommended]
    allowReady: true
