addon:
  chart: postgresql
  values:
    image: {registry: lab.invalid, dbctl: {tag: lab}, init: {tag: lab}}
    metrics: {image: {tag: lab}}
    pgbouncer: {image: {tag: lab}}
    versions:
      - major: "15"
        componentDef: postgresql-15
        serviceVersion: 15.13.0
        minors: [{version: 15.13.0, tag: lab, isDefault: true}]
cluster:
  clusterDef: postgresql
  topology: replication
  componentSpecs: [{name: postgresql}]
component: postgresql
account: postgres
service: postgresql-postgresql
roles: [primary, secondary]
backupMethod: pg-basebackup
healing: {source: Replica}
client: PGPASSWORD=$PASSWORD exec psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 -U postgres -h "$HOST"
prepare: create table if not exists written (id bigint primary key);
insert: insert into written values ({id}) returning 1;
select: select id from written;
