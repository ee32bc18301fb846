#!/bin/sh
# Prints the rows on the PostgreSQL volume at /volume. Recovery writes, so the server runs on a copy.
set -eu
as_postgres() { setpriv --reuid postgres --regid postgres --init-groups "$@"; }

cp -r /volume/pgroot/data /tmp/data
cd /tmp/data
rm -f postmaster.pid standby.signal
echo "unix_socket_directories = '/tmp'" > postgresql.conf
echo 'local all all trust' > pg_hba.conf
chown -R postgres: .
chmod 700 .
as_postgres pg_ctl start -D . --silent --timeout 240 --log /tmp/server.log || { cat /tmp/server.log && exit 1; }
as_postgres psql --host /tmp --no-align --tuples-only --command 'select id from written'
