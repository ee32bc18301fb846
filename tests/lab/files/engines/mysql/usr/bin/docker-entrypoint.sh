#!/bin/bash
# In place of the entry point of MySQL's image. The accounts are made outside the binlog, so a new server has no GTIDs.
set -euo pipefail
shift
install -d -o mysql /run/mysqld
mysqld=(/opt/server/bin/mysqld --defaults-file=/etc/mysql/conf.d/my.cnf --user=mysql --plugin-dir=/opt/server/lib/plugin)
if [[ ! -d /var/lib/mysql/data/mysql ]]; then
  {
    echo 'SET sql_log_bin = 0;'
    for account in "root $MYSQL_ROOT_PASSWORD" "kbadmin $MYSQL_ADMIN_PASSWORD" "kbreplicator $MYSQL_REPLICATION_PASSWORD"; do
      echo "CREATE USER ${account% *} IDENTIFIED WITH mysql_native_password BY '${account#* }';"
      echo "GRANT ALL ON *.* TO ${account% *} WITH GRANT OPTION;"
    done
  } > /tmp/accounts.sql
  "${mysqld[@]}" --initialize-insecure --skip-log-bin --skip-log-replica-updates --init-file=/tmp/accounts.sql
fi
exec "${mysqld[@]}" "$@" --plugin-load-add=mysql_clone.so --super-read-only --skip-name-resolve \
  --rpl-semi-sync-source-enabled --rpl-semi-sync-replica-enabled
