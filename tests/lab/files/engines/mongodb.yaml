addon:
  chart: mongodb
  values:
    image: {registry: lab.invalid, syncer: {tag: lab}, kubectl: {tag: lab}, exporter: {tag: lab}}
    versions: [{major: "8", componentDef: ^mongodb-, minors: [[8.0.17, 8.0.17, lab, lab, false]]}]
image:
  names:
    - apecloud/percona-server-mongodb
    - apecloud/percona-backup-mongodb
    - apecloud/kubectl
    - apecloud/mongodb_exporter
    - apecloud/syncer
  packages: [mongodb=8.0, python=3.12, pymongo]
  setup: |
    mkdir -p opt/bitnami/kubectl/bin
    for program in mongodb_exporter opt/bitnami/kubectl/bin/kubectl usr/bin/pbm usr/bin/pbm-agent usr/bin/pbm-agent-entrypoint; do
      ln -s /usr/bin/idle $program
    done
    mv syncer.py usr/bin/syncer
cluster:
  componentSpecs: [{name: mongodb, componentDef: mongodb-1, serviceVersion: 8.0.17}]
component: mongodb
account: root
service: mongodb-mongodb
roles: [primary, secondary]
healing: {source: Replica, keepsALeadersVolume: true}
client: |
  exec python3 -uc '
  import os, sys, pymongo
  server = pymongo.MongoClient(os.environ["HOST"], username="root", password=os.environ["PASSWORD"], w="majority",
                               directConnection=True, readPreference="nearest", serverSelectionTimeoutMS=3000)
  written = server.shop.written
  for line in sys.stdin: exec(line)'
prepare: written.find_one()
insert: written.insert_one(dict(_id={id})); print(1)
select: '[print(row["_id"]) for row in written.find()]'
