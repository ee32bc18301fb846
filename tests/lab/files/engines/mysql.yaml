addon:
  chart: mysql
  values: {image: {registry: lab.invalid, syncer: {tag: lab}}, metrics: {image: {tag: lab}}}
image:
  names:
    - mysql:8.0.33
    - mysql:8.0.44
    - apecloud/mysql_audit_log:8.0.33
    - apecloud/xtrabackup:8.0
    - apecloud/percona-xtrabackup:8.0
    - apecloud/jemalloc:5.3.0
    - apecloud/syncer
    - apecloud/mysqld-exporter
  packages: [mysql-server=8.0.33, mysql-client=8.0.33]
  # The addon preloads jemalloc into every process, and any library will do.
  setup: |
    mkdir -p xtrabackup jemalloc/lib usr/lib/mysql/plugin
    ln -s /opt/server/lib/libz.so.1 jemalloc/lib/libjemalloc.so.2
    ln -s /opt/server/bin/mysql usr/bin/mysql
    ln -s idle usr/bin/mysqld_exporter
cluster:
  componentSpecs: [{name: mysql, componentDef: mysql-8.0, serviceVersion: 8.0.33}]
component: mysql
account: root
service: mysql
roles: [primary, secondary]
backupMethod: xtrabackup
healing: {source: nightly, sourceOfALeader: NewBackup, requests: [kbheal-mysql]}
client: MYSQL_PWD=$PASSWORD exec mariadb --batch --unbuffered --skip-column-names --skip-reconnect --connect-timeout 3 -u root -h "$HOST"
prepare: create database if not exists shop; create table if not exists shop.written (id bigint primary key);
insert: insert into shop.written values ({id}); select 1;
select: select id from shop.written;
