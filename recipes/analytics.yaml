apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: clickhouse}
spec:
  componentDefs: ["clickhouse*"]
  from: []
  lastCopy: [full]
  unsafe:
    emptyVolume: A blank server is Ready and takes queries, but has no tables until a person has them created.
  advice: >-
    Rebuild the replica by hand on an empty volume. Then send a Custom OpsRequest with the OpsDefinition
    post-rebuild-for-clickhouse, and the pod's name as its parameter instanceName. Do not send it with the addon for
    KubeBlocks 1.0, where its pod lacks a script and loops for ever. There, run `SYSTEM DROP REPLICA` on a peer, and create
    the peer's databases and tables on the new replica yourself. Only Replicated tables refill, so compare
    `system.replicas` and the row counts with a peer's. Restore a full backup in place only if the cluster has one shard,
    since the restore is written for a whole cluster.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: starrocks-be}
spec:
  componentDefs: ["starrocks-ce-be*"]
  peers: Spread
  from: []
  unsafe:
    emptyVolume: A table with one copy loses the tablets of this backend.
  advice: >-
    Run `SHOW PROC '/statistic'` on a frontend, and check the `replication_num` of your tables. A table with one copy has
    lost the tablets of this backend. If all have more, rebuild the backend by hand on an empty volume, and wait until
    `UnhealthyTabletNum` is 0.
  verified: Read from the addon's definition; not run. The image's entry point could not be read.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: starrocks-fe}
spec:
  componentDefs: [starrocks, starrocks-ce, "starrocks-ce-fe*"]
  quorum: true
  from: []
  unsafe:
    emptyVolume: The lost frontend has to be dropped first, and a blank one may start a catalog of its own.
  advice: >-
    Check that `SHOW FRONTENDS` has a live leader, and drop the lost one with `ALTER SYSTEM DROP FOLLOWER`. Then rebuild
    it by hand on an empty volume, and check that it is listed as alive with the same `ClusterId`. Never blank the only
    frontend, since it holds the only catalog.
  verified: Read from the addon's definition; not run. The image's entry point could not be read.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: tdengine}
spec:
  componentDefs: ["tdengine*"]
  peers: Spread
  quorum: true
  # Every sound node has the role `ready`.
  severalPrimaries: true
  from: []
  lastCopy: [dump]
  unsafe:
    emptyVolume: The lost node has to be dropped first, and a blank pod 0 may start a cluster of its own.
  advice: >-
    A database with `REPLICA 1` has lost the vgroups of this node, and needs a dump. If all have three copies, run `DROP
    DNODE` with the node's ID and `FORCE`, and rebuild it by hand on an empty volume. Then look for it in `SHOW DNODES` on
    another node, above all if it is pod 0, which may start a cluster of its own.
  verified: Read from the addon's scripts; not run. The image's entry point could not be read.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: influxdb}
spec:
  componentDefs: ["influxdb*"]
  peers: Spread
  from: []
  unsafe:
    emptyVolume: A blank node stays empty until a person copies its shards to it.
    postProvision: A second run adds every node and creates the admin user again, without checking for either.
  advice: >-
    The addon takes no backups, so the data of a standalone server has no other copy. In a cluster, rebuild the node by
    hand on an empty volume. For a data node, then run `influxd-ctl update-data` with its address twice, and `copy-shard`
    for each shard that it owned. For a meta node, run `influxd-ctl remove-meta -force` and then `add-meta`.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: greptimedb}
spec:
  componentDefs: [greptimedb, "greptimedb-datanode*"]
  peers: Spread
  from: []
  unsafe:
    emptyVolume: Each region lives on one datanode, so no peer refills a blank one.
  advice: >-
    Each region lives on one datanode, and the addon takes no backups. Unless you gave the cluster an object store, bring
    the disk back or write the lost tables again. With one, a rebuild by hand on an empty volume loses the writes that
    were not flushed.
  verified: Read from the addon's definition; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: victoria-metrics}
spec:
  componentDefs: [victoria-metrics, "vmstorage*", "vm-storage*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: []
  advice: >-
    A blank storage node takes new samples, and never gets its old ones back. If vminsert has a `replicationFactor` of 2
    or more, queries still find them on the other nodes, with one copy fewer. Otherwise they are lost.
  verified: Read from the addon's definition; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: loki}
spec:
  componentDefs: [loki, "loki-write*", "loki-backend*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: []
  advice: >-
    The addon keeps one copy of each log line. With an object store, a blank pod loses the lines that it had not flushed.
    With the default local storage it loses all of its logs. If the lost pod stays in the `/ring` page as unhealthy,
    forget it there.
  verified: Read from the addon's definition; not run.
