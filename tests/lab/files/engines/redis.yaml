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
  clusterDef: redis
  topology: replication
  componentSpecs: [{name: redis}, {name: redis-sentinel}]
component: redis
account: default
service: redis-redis
roles: [primary, secondary]
backupMethod: datafile
healing: {source: nightly, requests: [kbheal-redis]}
client: REDISCLI_AUTH=$PASSWORD exec redis-cli -h "$HOST"
prepare: ping
insert: sadd written {id}
select: smembers written
