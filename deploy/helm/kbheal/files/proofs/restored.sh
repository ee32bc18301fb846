# shellcheck shell=bash
# Looks at the data of a trial cluster, in its only pod. The query comes from the pod's variables, which only kbheal has set.
action=$1 query=${KBHEAL_QUERY:-}
[[ $2 == kbtrial-* ]] || fail "This is no trial cluster."

postgresql() {
  PGDATABASE=${2:-postgres} psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
    --host "${PGHOST:-127.0.0.1}" <<< "SET default_transaction_read_only = on; $1"
}

# The image's own tables belong to extensions, or hold no rows themselves.
postgresql_has_rows() {
  local databases database
  databases=$(postgresql "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate") || return
  while read -r database; do
    postgresql "SELECT format('SELECT 1 FROM ONLY %s LIMIT 1', oid::regclass) FROM pg_class
      WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'kb_health_check' AND pg_relation_size(oid) > 0
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
      ORDER BY pg_relation_size(oid) DESC LIMIT 100 \\gexec" "$database"
  done <<< "$databases"
}

# Each recovery that stops at its time says so in the history of the next timeline. PostgreSQL 12 also starts if it does not.
postgresql_reached_its_time() {
  local reason
  while read -r reason; do
    (($(date -d "$reason" +%s) < $(date -d "$KBHEAL_RECOVERS_TO" +%s))) || return 0
  done < <(sed -n 's/.*\tbefore \([0-9]\{4\}-\)/\1/p' "$PGROOT"/data/pg_wal/*.history)
  return 1
}

mysql_says() {
  MYSQL_PWD=${MYSQL_ROOT_PASSWORD:-} mysql --no-defaults --protocol=TCP --user="${MYSQL_ROOT_USER:-root}" \
    --host="${MYSQL_HOST:-127.0.0.1}" --port="${SERVICE_PORT:-3306}" --batch --raw --skip-column-names ${2:+"--database=$2"} <<< "$1"
}

mysql_has_rows() {
  local statements
  statements=$(mysql_says "SELECT CONCAT('SELECT 1 FROM ', sys.quote_identifier(table_schema), '.', sys.quote_identifier(table_name), ' LIMIT 1;')
    FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_name <> 'kb_health_check'
    AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') ORDER BY table_rows DESC LIMIT 1000") || return
  mysql_says "$statements"
}

redis_says() {
  REDISCLI_AUTH=${REDIS_DEFAULT_PASSWORD:-} redis-cli -h "${REDIS_HOST:-127.0.0.1}" -p "${SERVICE_PORT:-6379}" -n "${KBHEAL_DATABASE:-0}" <<< "$1"
}

case $0:$action in
  *:connect) ;;
  *-postgresql-*:recoverable)
    [[ ${KBHEAL_RECOVERS_TO:-} ]] || exit 0
    ! grep -qs 'recovery ended before configured recovery target was reached' "$PGROOT"/pg_log/* || fail "A log is missing."
    [[ $(postgresql "SELECT pg_is_in_recovery()" 2> /dev/null) != f ]] || postgresql_reached_its_time || fail "A log is missing."
    ;;
  *:rows)
    case $0:${query:+own} in
      *-postgresql-*:own) found=$(postgresql "$query" "${KBHEAL_DATABASE:-}") ;;
      *-postgresql-*) found=$(postgresql_has_rows) ;;
      *-mysql-*:own) found=$(mysql_says "$query" "${KBHEAL_DATABASE:-}") ;;
      *-mysql-*) found=$(mysql_has_rows) ;;
      *:own) found=$(redis_says "$query") ;;
      *) found=$(redis_says "INFO keyspace" | sed -n 's/^db[0-9]*:keys=\([0-9]*\).*/\1/p') ;;
    esac
    [[ ${found%%[$'\n\t|']*} =~ ^(t|true|[0-9]*\.?[0-9]*[1-9][0-9]*\.?[0-9]*)$ ]] || fail "The data is not there."
    ;;
  *) fail "There is no such action." ;;
esac
