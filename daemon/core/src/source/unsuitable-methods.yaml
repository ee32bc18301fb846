# Backup methods that look fit for a rebuild, being Full with a prepareData stage, and are not.
# `engine` is compared with the start of the component's serviceKind and of the ActionSet's name.
# A policy can use one all the same by naming it: `where: backup.method == "datafile"`.
- engine: redis
  sharded: false
  method: backup-for-rebuild-instance
  why: holds only ACLs and node configuration, no keys
- engine: redis
  sharded: true
  method: datafile
  why: loads its keys into the running cluster, over newer ones
- engine: mongodb
  method: pbm-physical
  why: rolls back the whole replica set
- engine: etcd
  method: datafile
  why: starts the member as a new cluster
