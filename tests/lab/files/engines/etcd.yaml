addon:
  chart: etcd
  values:
    image: {registry: lab.invalid}
    images: {registry: lab.invalid, bashBusybox: {tag: lab}}
    etcdVersions: [{version: 3.4.23, imageTag: lab}]
cluster:
  componentSpecs: [{name: etcd, componentDef: etcd, services: [{name: client}]}]
component: etcd
service: etcd-client
roles: [leader, follower]
healing: {source: Replica, requests: [kbheal-etcd-check, kbheal-etcd-join, kbheal-etcd]}
# etcdctl has no session.
client: |
  while read -r line; do
    said=$(etcdctl --endpoints "$HOST:2379" --command-timeout 4s $line < /dev/null) || exit
    echo "$said" | sed -e 's/^OK$/1/' -e '/^$/d'
  done
prepare: get row
insert: put row/{id} {id}
# From the member's own copy.
select: get row/ --prefix --print-value-only --consistency s
