# While two healthy copies are left, a damaged MySQL replica can wait for the night.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: corruption
spec:
  mode: Enforce
  match:
    componentDefs: ["mysql*"]
  when: pod.crashLooping && node.ready && component.healthyReplicas >= 2
  for: 10m
  logMatches: (?i)database page corruption on disk
  rebuild:
    from: [LatestFullBackup]
  windows:
    - {cron: "0 22 * * *", duration: 6h, timeZone: UTC}
