apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: nebula-graphd}
spec:
  componentDefs: [nebula, "nebula-graphd*"]
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  unsafe:
    withPeers:
      br: &marker The restore leaves a marker that nothing removes, so graphd stays in restore mode.
    asLastCopy:
      br: *marker
    postProvision: A second run fails, since it logs in with the default password that the first one replaced.
  advice: >-
    The volume of graphd holds only logs, so an empty one loses no data. If this is the only graphd, rebuild it by hand
    with no backup. If it was restored from a br backup, delete the file logs/.kb_restore in its pod.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: nebula-metad}
spec:
  componentDefs: ["nebula-metad*"]
  quorum: true
  from: []
  unsafe:
    emptyVolume: It is not known that a blank member gets a snapshot from the leader.
  advice: >-
    While `SHOW META LEADER` names a leader and the other members are up, rebuild this one by hand on an empty volume. It
    keeps its address, and should get a snapshot from the leader. Check it with `SHOW HOSTS META`. If most members are
    lost, restore a br backup into a new cluster.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: nebula-storaged}
spec:
  componentDefs: ["nebula-storaged*"]
  peers: Spread
  quorum: true
  from: []
  unsafe:
    emptyVolume: A space with one copy loses the partitions of this host.
  advice: >-
    Check the replica factor of each space with `DESCRIBE SPACE`. A space with one copy has lost partitions, so restore a
    br backup into a new cluster. If all have three, rebuild this host by hand on an empty volume. It keeps its address,
    and its partitions should refill. Check `SHOW HOSTS`, and that the new volume grows.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: single-server}
spec:
  componentDefs: ["neo4j*", "yashandb*", "openviking*", "milvus-minio*"]
  peers: Unrelated
  from: []
  advice: >-
    The addon sets up no replication and takes no backups, so the lost volume was the only copy. Try to bring the disk
    back. Otherwise rebuild the instance by hand on an empty volume, and load the data from an export of your own.
  verified: Read from the addons' definitions; not run.
---
# These have a volume, but keep their state in another component.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: scratch-volume}
spec:
  componentDefs:
    - "camellia-redis-proxy*"
    - "hbase-*"
    - "hive-metastore*"
    - "loki-read*"
    - "neon-broker*"
    - "neon-compute*"
    - "orchestrator-share*"
    - "redis-twemproxy*"
    - "vm-select*"
    - "wescalecontroller*"
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  advice: >-
    This component keeps only logs, caches or working files on its volume, so an empty one loses no data. If it has no
    other replica, rebuild it by hand with no backup.
  verified: Read from the addons' definitions; not run.
