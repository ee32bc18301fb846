# Production MySQL, on weekday nights, from a recent xtrabackup or else a new one.
apiVersion: kbheal.io/v1alpha1
kind: HealingPolicy
metadata:
  name: gold-tier
spec:
  mode: Enforce
  priority: 10
  match:
    namespaces: [prod]
    clusterSelector:
      matchLabels: {tier: gold}
    componentDefs: ["mysql-*"]
  when: node.gone && volume.local && component.healthyReplicas >= 2
  for: 5m
  rebuild:
    from: [LatestFullBackup, NewBackup]
    backup:
      maxAge: 7d
      where: backup.method == "xtrabackup"
    restoreEnv: {BACKUP_FOR_STANDBY: "true"}
    timeout: 2h
    scheduleTimeout: 5m
    force: false
    allowDataLoss: false
    keepOldVolume: 72h
  retry:
    maxAttempts: 3
    backoff: 10m
  windows:
    - cron: "0 22 * * 1-5"
      duration: 6h
      timeZone: Europe/Berlin
