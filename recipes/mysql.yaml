# Semisynchronous replication, with or without Orchestrator. The bare name mysql-5.7 is the definition of KubeBlocks 0.9.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mysql}
spec:
  componentDefs: [mysql, mysql-5.7, "mysql-8*", "mysql-orc*"]
  # The addon keeps the binlog for seven days, and a restored replica needs all of it since the backup.
  from:
    - {source: LatestFullBackup, methods: [xtrabackup], maxAge: 6d}
    - {source: NewBackup, methods: [xtrabackup]}
  # Once the disk is 80% full, the continuous backup leaves only five files of binlog.
  archivingPurgesLog: true
  unsafe:
    formerPrimary: >-
      It comes back under its old server ID, and so would skip those transactions in the binlog. Take a backup now, or
      grant rights.newBackup.
  restored: {opsDefinition: kbheal-mysql-restored}
  proof:
    opsDefinition: kbheal-mysql
    # A sound replica may have six days of binlog to apply.
    within: 2h
  logs:
    damage:
      - '(?i)database page corruption on disk|your database may be corrupt|checksum mismatch in datafile'
      - '(?i)header page consists of zero bytes in datafile|MY-012960|data files are corrupt'
    lookAlikes:
      - 'No space left on device|Disk quota exceeded|Read-only file system|Permission denied|Cannot allocate memory|Too many open files'
      - '(?i)disk is full|error number (13|28)\b|does not have the access rights|unknown (variable|option)|Invalid MySQL server downgrade'
  advice: >-
    Beside a primary, use an xtrabackup backup that is younger than its oldest binlog. On an empty volume a replica never
    catches up once any binlog has been purged. `SHOW REPLICA STATUS` says why a replica has stopped.
  verified: >-
    MySQL 8.0.33 ran in the lab, from its addon, with stand-ins for xtrabackup and the addon's supervisor. After a lost
    secondary and a lost primary, every replica had every row. The proof failed a backup with an extra transaction, and
    as processes also a replica that was behind, followed a former primary, or whose binlog was purged.
---
# Since KubeBlocks 1.0 this definition no longer runs the addon's script that repairs the GTIDs after a restore.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mysql-5.7}
spec:
  componentDefs: ["mysql-5.7-*"]
  from:
    - {source: LatestFullBackup, methods: [xtrabackup], maxAge: 6d}
    - {source: NewBackup, methods: [xtrabackup]}
  archivingPurgesLog: true
  needsApproval: true
  unsafe:
    formerPrimary: >-
      It comes back under its old server ID, and so would skip those transactions in the binlog. Take a backup now, or
      grant rights.newBackup.
  proof:
    opsDefinition: kbheal-mysql
    within: 2h
  advice: >-
    A restored MySQL 5.7 does not know which transactions it already has, so it may apply some twice and stop. As soon as
    the rebuilt replica is up, read the GTID set from `xtrabackup_info` in its data folder. Then run `STOP SLAVE; RESET
    MASTER; SET GLOBAL gtid_purged = '<that set>'; START SLAVE` on the replica, never on the primary.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mysql-mgr}
spec:
  componentDefs: ["mysql-mgr*"]
  # The members vote, though the definition does not say so, and a primary keeps its role without a majority.
  quorum: true
  from:
    - {source: LatestFullBackup, methods: [xtrabackup]}
    - {source: Replica}
  proof:
    opsDefinition: kbheal-mysql
    within: 2h
  advice: >-
    A member fetches what it lacks from the group, by cloning if the binlog is gone. Its row in
    `performance_schema.replication_group_members` says `ONLINE` once it has caught up.
  verified: >-
    MySQL 8.0.33 ran as processes. A blank member cloned another and had its rows, and the proof failed until then. The
    restore by xtrabackup was read from the addon's scripts, and not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: apecloud-mysql}
spec:
  componentDefs: ["apecloud-mysql*"]
  quorum: true
  from:
    - {source: LatestFullBackup, methods: [xtrabackup], maxAge: 6d}
    - {source: NewBackup, methods: [xtrabackup]}
  advice: >-
    Rebuild a member from an xtrabackup backup that is younger than the leader's oldest log, or take a new one. kbheal
    cannot tell whether the member has caught up. Afterwards, look for it in `information_schema.wesql_cluster_health`
    on the leader.
  verified: Read from the addon's scripts; not run.
