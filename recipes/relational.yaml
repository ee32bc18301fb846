apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mariadb}
spec:
  componentDefs: [mariadb, "mariadb-?.*"]
  peers: Unrelated
  from: []
  lastCopy: [mariadb-backup]
  advice: >-
    This definition sets up no replication, so each pod is a database of its own. Only a backup of the lost pod itself
    brings its data back, without the writes since then. The Backup names its pod in `status.target.selectedTargetPods`.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mariadb-galera}
spec:
  componentDefs: ["mariadb-galera*"]
  quorum: true
  severalPrimaries: true
  # The member copies a peer whatever it starts with. The backup only keeps pod 0 from founding a cluster.
  from:
    - {source: LatestFullBackup, methods: [mariadb-backup]}
    - {source: NewBackup, methods: [mariadb-backup]}
  lastCopy: []
  needsApproval: true
  unsafe:
    emptyVolume: A blank pod 0 starts a second, empty cluster that takes writes. The other pods would join safely.
  advice: >-
    Rebuild a member from a backup of any age, and it replaces that data with a peer's. Afterwards, `SHOW STATUS LIKE
    'wsrep_cluster_size'` on it counts every member. If every member is lost, restore a backup into a new cluster.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mariadb-replication}
spec:
  componentDefs: ["mariadb-replication*"]
  from: []
  lastCopy: [mariadb-backup]
  unsafe:
    emptyVolume: A blank replica never catches up once a binlog is purged, and a blank pod 0 may start as a primary.
  advice: >-
    Make sure that the primary answers on its Service, or a blank pod 0 starts as a primary itself. If `SHOW BINARY LOGS`
    there still begins with file 000001, rebuild the replica by hand on an empty volume, and it replays them all.
    Otherwise rebuild it from a new backup. The restore does not set the replica's position, so check `SHOW SLAVE STATUS`
    and set `gtid_slave_pos` to the backup's GTID if replication has stopped.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: greatsql}
spec:
  componentDefs: ["greatsql*"]
  quorum: true
  from:
    - {source: LatestFullBackup, methods: [xtrabackup], maxAge: 6d}
    - {source: NewBackup, methods: [xtrabackup]}
  lastCopy: [xtrabackup]
  needsApproval: true
  advice: >-
    A restored member should fetch the writes since the backup from the group. Afterwards, look for it in
    `performance_schema.replication_group_members` on the primary, and expect `ONLINE`.
  verified: Read from the addon's definition; not run. The supervisor that joins a member to the group could not be read.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mogdb}
spec:
  componentDefs: ["mogdb*"]
  from:
    - {source: Replica}
  lastCopy: [mogdb-basebackup]
  needsApproval: true
  unsafe:
    firstInstance: Pod 0 always starts as a primary, so it would take writes with old data or none.
  advice: >-
    A blank standby clones the primary, and `gs_ctl query` on it then shows the state `Normal`. Pod 0 cannot come back
    that way. If it is lost, promote a standby with `gs_ctl failover`, back that one up, and restore the backup into a
    new cluster.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mssql}
spec:
  componentDefs: ["mssql*"]
  from: []
  lastCopy: [full]
  unsafe:
    emptyVolume: A replica joins its availability group again only after a restore from a full backup.
    firstInstance: Pod 0 creates an availability group of its own, unless its restore has REBUILD_INSTANCE=true.
  advice: >-
    Rebuild the replica by hand from a full backup, with REBUILD_INSTANCE set to "true" in the request's `restoreEnv`.
    Only then does it leave the availability group and join it again. Afterwards, look for it in
    `sys.dm_hadr_database_replica_states` on the primary.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: orioledb}
spec:
  componentDefs: ["orioledb*"]
  from: []
  unsafe:
    emptyVolume: It is not known that a blank replica clones the primary.
  advice: >-
    The addon takes no backups, so first copy the primary's data with `pg_dumpall`. Then rebuild the replica by hand on
    an empty volume. It is not known to clone the primary, so check that `pg_stat_wal_receiver` on it says `streaming`,
    and that it has your tables.
  verified: Read from the addon's scripts; not run. The supervisor that sets up replication could not be read.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: oceanbase}
spec:
  componentDefs: ["oceanbase*"]
  peers: Spread
  quorum: true
  from: []
  lastCopy: [full]
  unsafe:
    emptyVolume: The addon may not add a blank server to the cluster, and a blank pod 0 tries to bootstrap and exits.
  advice: >-
    The addon does not add a blank server to a running cluster if it is the first of its zone, and a blank pod 0 tries to
    bootstrap and exits. Check in `DBA_OB_SERVERS` that the other zones are active. Then scale the component out until the
    lost zone has a new server, and run `ALTER SYSTEM DELETE SERVER` for the lost one, which moves its units.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: polardbx}
spec:
  componentDefs: [polardbx, "polardbx-dn*", "polardbx-gms*"]
  quorum: true
  from: []
  unsafe:
    emptyVolume: A blank member catches up only while the leader has its whole log.
  advice: >-
    The addon takes no backups, and a blank member can catch up only while the leader has its whole log. If `SHOW
    CONSENSUS LOGS` on the leader starts at index 1, rebuild the member by hand on an empty volume, and watch its
    `MATCH_INDEX` in `information_schema.alisql_cluster_global`. Otherwise dump the data into a new cluster.
  verified: Read from the addon's scripts; not run. The image's entry point could not be read.
---
# The SQL layer has no volume, so this recipe matters only for its postProvision action.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: tidb}
spec:
  componentDefs: [tidb, "tidb-?", "tidb-?-*"]
  from: []
  unsafe:
    postProvision: >-
      On KubeBlocks 0.9 a second run fails, since it logs in without the password that the first one set. Later versions
      write that password to their output.
  advice: A TiDB server keeps its data in TiKV. Delete the pod, and it starts on another node with nothing to rebuild.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: tikv}
spec:
  componentDefs: ["tikv*"]
  peers: Spread
  quorum: true
  from: []
  unsafe:
    emptyVolume: PD refuses a new store at the address of one that it still lists, so the pod would not start.
  advice: >-
    Find the lost store with `pd-ctl store`, and run `pd-ctl store delete` with its ID. PD must have as many other stores
    as a region has copies, so scale the component out first if there are only three. Once the store is `Tombstone`,
    rebuild the instance by hand on an empty volume.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: neon}
spec:
  componentDefs: [neon, "neon-pageserver*", "neon-safekeeper*"]
  peers: Spread
  from: []
  unsafe:
    emptyVolume: A blank page server has no pages, and a blank safekeeper has no timelines.
  advice: >-
    The addon takes no backups and gives a page server no remote storage, so that volume is the only copy of its pages. A
    blank safekeeper starts with no timelines. While the compute node still answers, copy the data into a new cluster
    with `pg_dumpall`. Otherwise try to bring the disk back.
  verified: Read from the addon's scripts; not run.
