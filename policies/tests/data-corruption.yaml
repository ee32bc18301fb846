# Only the log tells damaged data from a bad setting.
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: mysql-corruption-is-rebuilt
spec:
  timeline:
    - crash:
        instance: db-mysql-1
        log: "[ERROR] [MY-011906] [InnoDB] Database page corruption on disk or a failed file read of page"
    - at: 9m59s
      expect:
        db-mysql-1: {verdict: Waiting, policy: mysql-corruption}
    - at: 10m
      expect:
        db-mysql-1: {verdict: Rebuilding, from: LatestFullBackup}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: mysql-corruption-is-not-a-bad-setting
spec:
  timeline:
    - crash:
        instance: db-mysql-1
        log: "[ERROR] [MY-000067] [Server] unknown variable 'innodb_bufer_pool_size=1G'."
    - at: 1h
      expect:
        db-mysql-1: {verdict: Unmatched}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: postgresql-corruption-needs-no-backup
spec:
  world:
    clusters:
      - {component: postgresql, backups: []}
  timeline:
    - crash:
        instance: db-postgresql-2
        log: "PANIC:  could not locate a valid checkpoint record"
    - at: 10m
      expect:
        db-postgresql-2: {verdict: Rebuilding, policy: postgresql-corruption, from: Replica}
    - at: 20m
      expect:
        db-postgresql-2: {verdict: Healed}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: postgresql-corruption-is-seen-under-patroni
spec:
  world:
    clusters:
      - {component: postgresql}
  timeline:
    - crash: {instance: db-postgresql-1, keepsRunning: true, log: "FATAL:  incorrect checksum in control file"}
    - crash:
        instance: db-postgresql-2
        keepsRunning: true
        log: 'PANIC:  could not locate a valid checkpoint record. FATAL: could not write: No space left on device'
    - at: 1h
      expect:
        db-postgresql-1: {verdict: Healed, policy: postgresql-corruption}
        db-postgresql-2: {verdict: Unmatched}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: replica-down-asks-where-the-log-is-empty
spec:
  timeline:
    - crash: {instance: db-mysql-1}
    - crash: {instance: db-mysql-2, oomKilled: true}
    - at: 29m59s
      expect:
        db-mysql-1: {verdict: Waiting, policy: replica-down}
    - at: 30m
      expect:
        db-mysql-1: {verdict: Held, holds: [AwaitingApproval]}
        db-mysql-2: {verdict: Unmatched}
---
apiVersion: kbheal.io/v1alpha1
kind: PolicyTest
metadata:
  name: replica-down-needs-a-twin-that-is-fine
spec:
  timeline:
    - crash: {instance: db-mysql-0}
    - crash: {instance: db-mysql-1}
    - crash: {instance: db-mysql-2}
    - at: 1h
      expect:
        db-mysql-1: {verdict: Unmatched}
