apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: elasticsearch}
spec:
  componentDefs: [elasticsearch, "elasticsearch-?", "elasticsearch-?-*", "elasticsearch-data*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: [full-backup, es-dump]
  advice: >-
    Approve if `GET _cluster/health` is green or yellow, and every other node that may be master is up. If it is red, some
    shard had its only copy on the lost disk, and a blank node does not bring it back. Restoring a full-backup first
    deletes every index of the cluster, those on healthy nodes too.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: elasticsearch-master}
spec:
  componentDefs: ["elasticsearch-master*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  advice: >-
    Rebuild one master at a time, while `GET _cat/master` names another one. A blank master is allowed to found a cluster,
    so two of them can form a new, empty one. Afterwards, `GET _cat/nodes` on a data node lists it.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: opensearch}
spec:
  componentDefs: [opensearch, "opensearch-core*"]
  peers: Spread
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  unsafe:
    firstInstance: The addon names only pod 0 as the first master, so a blank pod 0 founds an empty cluster of its own.
  check: {opsDefinition: kbheal-opensearch-check}
  proof: {opsDefinition: kbheal-opensearch, within: 12h}
  advice: >-
    Approve if `GET _cluster/health` is green or yellow. If it is red, some shard had its only copy on the lost disk.
    Afterwards, `GET _cat/nodes` on another node must list the rebuilt one, since a node that is alone is green too.
  verified: >-
    OpenSearch 2.19 ran in the lab, from its addon and without its security plugin. After two lost nodes the cluster had
    every document, and kbheal asked when a lost node had the only copy of a shard. It held pod 0. The check and the
    proof have not run over HTTPS.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: qdrant}
spec:
  componentDefs: ["qdrant*"]
  peers: Spread
  quorum: true
  from: []
  unsafe:
    emptyVolume: The cluster refuses a new peer at a known address, and a blank pod 0 may start a cluster of its own.
  advice: >-
    Find the lost peer's ID with `GET /cluster`, and remove it with `DELETE /cluster/peer/ID?force=true`. Then rebuild it
    by hand on an empty volume, and check that it lists the other peers. If pod 0 does not, take it offline and scale out
    instead. Copy each shard to the new peer with `replicate_shard`. A shard that had one copy needs a snapshot.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: weaviate}
spec:
  componentDefs: ["weaviate*"]
  peers: Spread
  from: []
  unsafe:
    emptyVolume: With the default replication factor of 1, no peer has the objects of this node.
  advice: >-
    Look at each class's replication factor in `GET /v1/schema`. With a factor of 1, which is the default, the lost node's
    objects have no other copy, so bring the disk back or import them again. With more, rebuild the node by hand on an
    empty volume, and compare the object counts in `GET /v1/nodes`.
  verified: Read from the addon's definition; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: milvus}
spec:
  componentDefs: [milvus, "milvus-standalone*"]
  peers: Unrelated
  from: []
  advice: >-
    Milvus keeps its flushed segments in the object store and its metadata in etcd. This volume holds the writes that
    were not flushed, and they have no other copy. Rebuild the instance by hand on an empty volume, load each collection,
    and insert the latest rows again.
  verified: Read from the addon's definition; not run.
