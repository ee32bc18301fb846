apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: redis}
spec:
  componentDefs: [redis, "redis-?", "redis-?-*", "redis-syncer*"]
  # The keys come from the primary either way. A backup of any age brings back the ACL users, which do not replicate.
  from:
    - {source: LatestFullBackup, methods: [datafile, backup-for-rebuild-instance]}
    - {source: Replica}
  lastCopy: [datafile]
  unsafe:
    asLastCopy:
      backup-for-rebuild-instance: The backup holds only ACL users and node configuration, and no keys.
    postProvision: A second run may register the wrong primary with the sentinels.
  proof: {opsDefinition: kbheal-redis}
  restored: {opsDefinition: kbheal-redis-restored}
  logs:
    damage:
      - 'Bad file format reading the append only file|Wrong RDB checksum|Wrong signature trying to load DB from file|Internal error in RDB reading'
    lookAlikes:
      - 'No space left on device|Disk quota exceeded|Read-only file system|Permission denied|Cannot allocate memory|Too many open files'
      - 'FATAL CONFIG FILE ERROR|Can''t handle RDB format version'
  advice: >-
    A replica copies every key from the primary. It does not copy ACL users, so after a rebuild on an empty volume,
    create again those that you added. `INFO replication` on the replica shows `master_link_status:up` once it is in step.
  verified: >-
    Redis 7.0 ran with Sentinel in the lab, from its addon. After a lost primary or secondary every replica had every key.
    With Redis 7.2 as processes, the proof failed until the replica had the keys.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: valkey}
spec:
  componentDefs: [valkey, "valkey-?", "valkey-?-*"]
  from:
    - {source: LatestFullBackup, methods: [datafile]}
    - {source: Replica}
  lastCopy: [datafile]
  needsApproval: true
  unsafe:
    postProvision: A second run may register the wrong primary with the sentinels.
  proof: {opsDefinition: kbheal-redis}
  advice: >-
    A replica copies every key from the primary, but no ACL users. A restore also registers the primary with the
    sentinels again, so approve it only while no failover is under way.
  verified: >-
    Its addon did not come up in the lab, so no rebuild was run. It prints a role in a form that KubeBlocks 1.0.2 cannot
    read, and no pod got one.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: falkordb}
spec:
  componentDefs: [falkordb, "falkordb-?", "falkordb-?-*"]
  from:
    - {source: LatestFullBackup, methods: [datafile, backup-for-rebuild-instance]}
    - {source: Replica}
  lastCopy: [datafile]
  needsApproval: true
  unsafe:
    asLastCopy:
      backup-for-rebuild-instance: The backup holds only ACL users and node configuration, and no graphs.
    postProvision: A second run may register the wrong primary with the sentinels.
  proof: {opsDefinition: kbheal-redis}
  advice: >-
    A replica copies every graph from the primary, so approve once the primary is up. It does not copy ACL users, so after
    a rebuild on an empty volume, create again those that you added.
  verified: Read from the addon's scripts, which follow those of Redis; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: redis-cluster}
spec:
  componentDefs: ["redis-cluster*"]
  # Only this method's restore leaves the flag that makes the node drop its old ID and join again.
  from:
    - {source: NewBackup, methods: [backup-for-rebuild-instance]}
    - {source: LatestFullBackup, methods: [backup-for-rebuild-instance]}
  lastCopy: []
  unsafe:
    emptyVolume: A blank node stays a primary with no slots, and the cluster goes on listing its old ID.
    withPeers:
      datafile: The restore loads the backup's keys into the running cluster, over newer ones.
    asLastCopy:
      datafile: The restore loads the backup's keys into the running cluster, over newer ones.
      backup-for-rebuild-instance: The backup holds only ACL users and node configuration, and no keys.
    postProvision: A second run takes the shard for a new one, and scales the cluster out.
  proof: {opsDefinition: kbheal-redis}
  advice: >-
    While the shard has a primary, rebuild from a backup by the method backup-for-rebuild-instance, and the node joins
    again and copies the keys. If the whole shard is lost, restore a datafile backup into a new cluster.
  verified: >-
    Redis 7.0 ran in the lab, from its addon, as three shards of two. After a lost secondary and a lost primary, every
    node had its shard's keys.
---
# Its addon follows that of Redis Cluster.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: falkordb-cluster}
spec:
  componentDefs: ["falkordb-cluster*"]
  from:
    - {source: NewBackup, methods: [backup-for-rebuild-instance]}
    - {source: LatestFullBackup, methods: [backup-for-rebuild-instance]}
  lastCopy: []
  needsApproval: true
  unsafe:
    emptyVolume: A blank node does not join its shard.
    withPeers: &overwrites
      datafile: The restore writes old keys into the running cluster.
    asLastCopy:
      <<: *overwrites
      backup-for-rebuild-instance: The backup has no keys.
    postProvision: A second run scales the cluster out.
  proof: {opsDefinition: kbheal-redis}
  advice: Approve while the shard has a primary. If the whole shard is lost, restore a datafile backup into a new cluster.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: redis-sentinel}
spec:
  componentDefs: ["redis-sentinel*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  check: {opsDefinition: kbheal-sentinel-check}
  # A blank Sentinel is Ready, but watches nothing and would not vote in a failover.
  after: {opsDefinition: kbheal-sentinel-join}
  proof: {opsDefinition: kbheal-sentinel, within: 10m}
  advice: >-
    `SENTINEL MASTERS` on the rebuilt Sentinel lists what it watches. If it lists nothing, run `SENTINEL MONITOR` and
    `SENTINEL SET` there with the name, primary, quorum, user and password that another Sentinel has in its configuration
    file.
  verified: >-
    Redis 7.0 ran in the lab, from its addon. A lost Sentinel joined the others, and then took part in a failover that
    needed its vote. The steps and the proof also ran against Redis 7.2 as processes.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: other-sentinels}
spec:
  componentDefs: ["falkordb-sent*", "valkey-sentinel*"]
  quorum: true
  from: []
  lastCopy: []
  unsafe:
    emptyVolume: A blank sentinel is Ready but may monitor nothing, so it would not vote in a failover.
  advice: >-
    Rebuild the sentinel by hand on an empty volume, and run `SENTINEL MASTERS` on it. If it lists nothing, run `SENTINEL
    MONITOR` and `SENTINEL SET` there with the name, primary, quorum, user and password that another sentinel has in its
    configuration file. Then run `SENTINEL RESET *` on each other sentinel, 30 seconds apart.
  verified: Read from the addon's scripts; not run.
