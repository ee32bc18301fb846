addon:
  chart: zookeeper
  values:
    images: {registry: lab.invalid}
    versions: [{major: "3", componentDef: ^zookeeper-, minors: [[3.9.4, 3.9.4, lab, false]]}]
image:
  names: [apecloud/zookeeper]
  packages:
    - openjdk=21
    - org.apache.zookeeper:zookeeper:3.9.4
    - org.apache.zookeeper:zookeeper-prometheus-metrics:3.9.4
    - io.dropwizard.metrics:metrics-core:4.1.12.1
    - org.xerial.snappy:snappy-java:1.1.10.5
    - org.eclipse.jetty:jetty-servlet:9.4.56.v20240826
  setup: |
    install -d -m 775 opt/bitnami/zookeeper/conf
    ln -s /opt/server/bin/java usr/bin/java
cluster:
  componentSpecs:
    - {name: zookeeper, componentDef: zookeeper, volumeClaimTemplates: [{name: data}, {name: snapshot-log}]}
component: zookeeper
service: zookeeper-readable
roles: [leader, follower]
healing: {source: Replica, keepsALeadersVolume: true}
client: |
  exec python3 -uc '
  import os, sys, kazoo.client
  server = kazoo.client.KazooClient(os.environ["HOST"])
  server.start(5)
  for line in sys.stdin: exec(line)'
prepare: server.ensure_path("/written")
insert: server.create("/written/{id}"); print(1)
select: '[print(row) for row in server.get_children("/written")]'
