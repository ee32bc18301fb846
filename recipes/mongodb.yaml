apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mongodb}
spec:
  componentDefs: [mongodb, "mongodb-?.*"]
  quorum: true
  # After a datafile restore the addon drops the replica set's configuration, so the member starts over anyway.
  from:
    - {source: Replica}
  lastCopy: [datafile, dump]
  unsafe:
    withPeers:
      pbm-physical: The restore rolls back the whole replica set.
    asLastCopy:
      pbm-physical: The restore rolls back the whole replica set.
  proof:
    # A member is in the state STARTUP2 until its initial sync is done, and RECOVERING when it is too far behind.
    cel: pod.role == "secondary"
    # The pod is Ready throughout the initial sync, which copies every document and builds every index.
    within: 12h
  logs:
    damage:
      - 'WT_TRY_SALVAGE|read checksum error|WiredTiger metadata corruption detected'
    lookAlikes:
      - 'No space left on device|Disk quota exceeded|Read-only file system|Permission denied|Cannot allocate memory|Too many open files'
      - 'Wrong mongod version|Unrecognized option'
  advice: >-
    Rebuild a member on an empty volume, and it copies the data from the others. A datafile backup does not help beside
    a healthy peer: MongoDB 7 and older discard it, and MongoDB 8 does not start on it. `rs.status()` shows the progress.
  verified: >-
    MongoDB 8.0 ran in the lab, from its addon, with a stand-in for the addon's supervisor. After a lost secondary and a
    lost primary, every member had every document.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: mongodb-sharded}
spec:
  componentDefs: ["mongo-shard*", "mongo-config-server*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  unsafe:
    withPeers:
      "*": The restore rolls back every shard, the healthy ones too.
    asLastCopy:
      "*": The restore rolls back every shard, the healthy ones too.
  proof:
    cel: pod.role == "secondary"
    within: 12h
  advice: >-
    While its replica set has a primary, rebuild a member on an empty volume, and it copies the data from the others. If
    a whole replica set is lost, restore the config server's backup, which covers every shard, into a new cluster.
  verified: Read from the addon's scripts; not run.
