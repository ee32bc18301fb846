addon:
  chart: valkey
  onlyOnMain: true
  values:
    image: {registry: lab.invalid}
    metrics: {enabled: false, image: {registry: lab.invalid, tag: lab}}
    valkeyVersions:
      - major: "9"
        componentDef: valkey-9
        sentinelComponentDef: valkey-sentinel-9
        serviceVersion: 9.1.0
        defaultImageTag: lab
        mirrorVersions: [{version: 9.1.0, imageTag: lab}]
image:
  names: [valkey/valkey]
  packages: [valkey-server=9.1.0]
  setup: ln -s /opt/server/bin/valkey-cli /opt/server/bin/valkey-server /opt/server/bin/valkey-sentinel usr/bin
cluster:
  componentSpecs:
    # KubeBlocks 1.0 cannot manage the parameters of this addon.
    - {name: valkey, componentDef: valkey-9, disableExporter: true, configs: [{name: valkey-replication-config, externalManaged: false}]}
    - {name: valkey-sentinel, componentDef: valkey-sentinel-9}
component: valkey
account: default
service: valkey-valkey
roles: [primary, secondary]
backupMethod: datafile
healing: {source: nightly, requests: [kbheal-redis]}
client: REDISCLI_AUTH=$PASSWORD exec redis-cli -h "$HOST"
prepare: ping
insert: sadd written {id}
select: smembers written
