apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: minio}
spec:
  componentDefs: ["minio*"]
  peers: Spread
  quorum: true
  severalPrimaries: true
  from:
    - {source: Replica}
  lastCopy: []
  advice: >-
    Approve if `mc admin info ALIAS` shows every other drive online and `mc admin heal ALIAS` reports no active healing.
    The first command alone is not enough, because it counts a drive that is still healing as OK. MinIO then fills the
    blank drive from the others. Replace no further drive until all are online and the second command again reports no
    active healing.
  verified: >-
    MinIO 2025-01-20 ran as one process with four drives; a pool of four nodes was not run. A wiped drive showed as
    offline, then as OK while it healed, and got back all 1,500 objects. With three drives blank, the server was still
    waiting to start after a minute.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: rustfs}
spec:
  componentDefs: ["rustfs*"]
  peers: Spread
  quorum: true
  # Every sound node has the role `readwrite`.
  severalPrimaries: true
  from:
    - {source: Replica}
  lastCopy: []
  advice: >-
    Approve if no other drive of the pool has been replaced without healing. RustFS should fill the blank drive from the
    others, but its role says only that the process answers. Before you replace another, check that the new volume has
    grown to about the size of its peers'.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: hdfs-datanode}
spec:
  componentDefs: ["hdfs-datanode*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: []
  advice: >-
    Approve if `hdfs fsck /` reports no missing block. A missing one had its only copy on the lost disk. The NameNode
    copies the other blocks again, which is done when the report has none that is under-replicated.
  verified: Read from the addon's definition; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: hdfs-metadata}
spec:
  componentDefs: ["hdfs-namenode*", "hdfs-journalnode*"]
  quorum: true
  from: []
  unsafe:
    emptyVolume: A blank NameNode may format the file system, and a blank JournalNode has no edits.
  advice: >-
    Never let a blank NameNode format the file system. Check with `hdfs haadmin -getAllServiceState` that the other one is
    active, and fill the new volume with `hdfs namenode -bootstrapStandby` before the pod starts on it. For a JournalNode,
    copy the edits folder of a healthy one to the new volume.
  verified: Read from the addon's definition; not run.
