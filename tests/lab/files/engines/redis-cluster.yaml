addon:
  chart: redis
  values:
    image: {registry: lab.invalid, tag: {major7: {minor72: lab}}}
    dbctlImage: {tag: lab}
    busyboxImage: {tag: lab}
    enableMetrics: false
    redisVersions:
      - major: "7"
        componentDef: redis-7
        clusterComponentDef: redis-cluster-7
        sentinelComponentDef: redis-sentinel-7
        serviceVersion: 7.0.6
        defaultImageTag: lab
        mirrorVersions: [{version: 7.0.6, imageTag: lab}]
cluster:
  shardings:
    - name: shard
      shards: 3
      template: {name: redis, componentDef: redis-cluster-7, serviceVersion: 7.0.6, replicas: 2, disableExporter: true}
component: shard
account: default
service: any
roles: [primary, secondary]
# The shards take turns of five minutes at their proofs.
healing: {source: NewBackup, requests: [kbheal-redis], keepsALeadersVolume: true}
# The ten keys fall on all three shards. A member answers for its own shard's from its own copy.
client: |
  exec python3 -uc '
  import os, sys, redis
  login = dict(host=os.environ["HOST"], port=6379, password=os.environ["PASSWORD"], decode_responses=True, socket_timeout=3)
  member, cluster = redis.Redis(single_connection_client=True, **login), redis.RedisCluster(**login)
  member.readonly()
  def read(key):
      try: return member.smembers(key)
      except redis.ResponseError: return cluster.smembers(key)
  for line in sys.stdin: exec(line)'
prepare: assert member.cluster("info")["cluster_state"] == "ok"
insert: print(cluster.sadd("written%d" % ({id} % 10), {id}))
select: '[print(row) for key in range(10) for row in read("written%d" % key)]'
