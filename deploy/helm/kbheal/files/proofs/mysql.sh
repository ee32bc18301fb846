# shellcheck shell=bash
# The instance follows the primary, has no transaction that the primary lacks, and within 30 seconds has every one that
# the primary has now. Running threads alone say nothing of the rows, and a stuck replica may report no lag.
action=$1

# A failure of this action says that waiting is useless, so only `never` may fail it.
hopeless=0
[[ $action != recoverable ]] || trap 'exit $hopeless' EXIT
never() {
  hopeless=1
  fail "$1"
}

host=$(host_of "$2" "$3" "$4")
primary=$(host_of "$2" "$3" "$5")

# Takes a host, a statement and more options. The client uses TLS wherever the server offers it.
ask() {
  MYSQL_PWD=${MYSQL_ROOT_PASSWORD:-} timeout 40 mysql --no-defaults --protocol=TCP --connect-timeout=10 \
    --user="${MYSQL_ROOT_USER:-root}" --host="$1" --port="${SERVICE_PORT:-3306}" --batch --execute="$2" \
    "${3:---skip-column-names}"
}

# Takes a host and the end of a variable's name. The sets go into statements, so each is checked.
gtids() {
  local set
  set=$(ask "$1" "SELECT REPLACE(@@global.gtid_$2, CHAR(10), '')" | sed -E 's/#[0-9]+//g') &&
    [[ $set =~ ^[-0-9a-z_:,]*$ ]] && echo "$set"
}

field() {
  sed -n -E "s/^ *($1): //p" <<< "$status"
}

# 5.7 knows only the second statement, and 8.4 only the first.
read_status() {
  status=$(ask "$host" "SHOW REPLICA STATUS" --vertical 2> /dev/null || ask "$host" "SHOW SLAVE STATUS" --vertical)
}

# The instance is read first, or the primary's newest transactions would look like extra ones.
own=$(gtids "$host" executed)
read_status
source=$(field 'Source_UUID|Master_UUID')

wanted=$(gtids "$primary" executed)
[[ $wanted ]] || fail "$primary has no GTIDs to compare with."
identity=$(ask "$primary" "SELECT @@server_uuid, @@read_only")
read -r uuid read_only <<< "$identity"
[[ $uuid =~ ^[-0-9a-f]+$ ]] || fail "$primary has no UUID."
# A role's label can be out of date. The primary of a standby cluster is read-only too, but its replicas follow it.
[[ $read_only == 0 || $source == "$uuid" ]] || fail "$primary is not the primary."
[[ $action != connect ]] || exit 0

# A replica can have a transaction that the primary is still committing, as while that waits for an acknowledgement.
committing=$(gtids "$primary" owned)
has_extra=$(ask "$primary" "SELECT WAIT_FOR_EXECUTED_GTID_SET(GTID_SUBTRACT('$own', '$committing'), 10)")
[[ $has_extra == 0 ]] || never "$host has transactions that $primary lacks."
if [[ $source == "$uuid" && $(field Last_IO_Error) == *"fatal error 1236"* ]]; then
  has_purged=$(ask "$primary" "SELECT GTID_SUBSET(@@global.gtid_purged, '$own')")
  [[ $has_purged == 1 ]] || never "$primary has purged the binlog that $host needs."
fi
# A replica skips what was written under its own server ID, as by the lost primary whose place it has taken.
if [[ $source == "$uuid" && $action == recoverable ]]; then
  position=$(ask "$primary" "SHOW BINARY LOG STATUS" 2> /dev/null || ask "$primary" "SHOW MASTER STATUS")
  read -r file offset _ <<< "$position"
  if [[ $(ask "$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$wanted', 2)") == 1 ]]; then
    read_status
    if [[ $(field 'Relay_[A-Za-z]+_Log_File') == "$file" && $(field 'Exec_[A-Za-z]+_Log_Pos') -ge $offset ]]; then
      [[ $(ask "$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$wanted', 2)") != 1 ]] || never "$host has skipped transactions of $primary."
    fi
  fi
fi
[[ $action != recoverable ]] || exit 0

online=$(ask "$host" "SELECT COUNT(*) FROM performance_schema.replication_group_members
                      WHERE MEMBER_STATE = 'ONLINE' AND MEMBER_ID IN (@@server_uuid, '$uuid')")
if [[ $online != 2 ]]; then
  threads="receiver '$(field '[A-Za-z]+_IO_Running')', applier '$(field '[A-Za-z]+_SQL_Running')'"
  [[ $threads == "receiver 'Yes', applier 'Yes'" ]] || fail "$host is in no group with $primary, and has $threads."
  # It may also follow a replica that is connected to the primary.
  relays=$(ask "$primary" "SHOW REPLICAS" 2> /dev/null || ask "$primary" "SHOW SLAVE HOSTS")
  [[ $source && "$uuid $relays" == *"$source"* ]] || fail "$host follows another server than $primary."
fi
[[ $(ask "$host" "SELECT WAIT_FOR_EXECUTED_GTID_SET('$wanted', 30)") == 0 ]] ||
  fail "$host lacks transactions that $primary had 30 seconds ago."
echo "$host is in step."
