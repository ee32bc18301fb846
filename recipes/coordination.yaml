apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: etcd}
spec:
  componentDefs: ["etcd*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: [datafile]
  check: {opsDefinition: kbheal-etcd-check}
  # A blank member exits, because the others know it as one that has already started. The kubelet may then wait five
  # minutes before it starts the member again.
  after: {opsDefinition: kbheal-etcd-join, within: 20m}
  proof: {opsDefinition: kbheal-etcd}
  unsafe:
    withPeers:
      datafile: The member panics on its short log, or applies old writes twice and then differs from the others.
  advice: >-
    The steps need the addon for KubeBlocks 1.0 or later, and an etcd without logins. Otherwise run `etcdctl member remove`
    with the lost member's ID, and rebuild it by hand on an empty volume. It will not start yet.
    Run `etcdctl member add` with its name and old peer URL. Then, from a pod that mounts
    the new volume, set `initial-cluster-state: 'existing'` in etcd.conf and delete the folder default.etcd. On
    KubeBlocks 0.9, create the file hscale-flag there and delete that folder, and the member adds itself. A lone member
    can be restored from a datafile backup.
  verified: >-
    etcd 3.4.23 ran in the lab, from its addon and without TLS. After a lost follower and a lost leader, every member had
    every key. As processes, a member that was restored beside its peers panicked or diverged, and a lone one had its
    snapshot's keys.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: zookeeper}
spec:
  componentDefs: ["zookeeper*", "kafka-zookeeper*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: [zoocreeper]
  proof:
    # A server names its mode only once it has the leader's data, though it answers the readiness probe before.
    cel: pod.role in ["follower", "observer"]
  advice: >-
    While all the other members are up, rebuild a member on an empty volume. It keeps its ID, and the leader sends it a
    snapshot. The command `srvr` on port 2181 shows a mode once it has caught up.
  verified: >-
    ZooKeeper 3.9 ran in the lab, from its addon. After a lost follower, leader and pod 0, every member had every znode.
    As a process, a wiped observer came back too.
---
# Pulsar's definition declares no roles, so nothing shows that a member has caught up.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: pulsar-zookeeper}
spec:
  componentDefs: ["pulsar-zookeeper*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  advice: >-
    Approve once the command `srvr` on port 2181 shows a mode on each of the other members, and one of them is the
    leader. The blank member gets a snapshot from the leader, and then shows a mode too.
  verified: Read from the addon's scripts; not run with the image's script that gives a member its ID.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: clickhouse-keeper}
spec:
  componentDefs: ["clickhouse-keeper*", "ch-keeper*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  advice: >-
    A blank member keeps its ID and should catch up from the leader. Afterwards, send `mntr` to port 9181 on it and on
    the leader, and compare `zk_znode_count`. If every member is lost, the replicated tables are read-only until you run
    `SYSTEM RESTORE REPLICA` for each of them in ClickHouse.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: tidb-pd}
spec:
  componentDefs: ["tidb-pd*"]
  quorum: true
  from:
    - {source: Replica}
  # On KubeBlocks 0.9 the br backup belongs to this component, but it holds the tables and none of PD's data.
  lastCopy: []
  needsApproval: true
  advice: >-
    Approve while another member is the leader. The start script then deletes the old member and joins as a new one.
    Afterwards, `pd-ctl health` lists every member as healthy. If every member is lost, a blank one would start another
    cluster that TiKV refuses, so use `pd-recover` with the cluster ID from TiKV's log.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: orchestrator}
spec:
  componentDefs: [orchestrator, "orchestrator-raft*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  needsApproval: true
  advice: >-
    A blank member keeps its address and should get a snapshot from the leader. Afterwards, compare `/api/clusters` on
    port 3000 with what the leader lists. If every member is lost, rebuild them by hand on empty volumes and call
    `/api/discover` for one server of each MySQL cluster, since none fails over until then.
  verified: Read from the addon's scripts; not run.
