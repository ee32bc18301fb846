# shellcheck shell=bash
# A Sentinel's data is the list of primaries that it watches, which every other Sentinel has too.
action=$1
host=$(host_of "$2" "$3" "$4")
peer=$(host_of "$2" "$3" "$5")
[[ $host != "$peer" ]] || fail "A Sentinel cannot vouch for itself."

options=(-p "${SENTINEL_SERVICE_PORT:-26379}")
[[ ${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
[[ -z ${SENTINEL_PASSWORD:-} ]] || export REDISCLI_AUTH=$SENTINEL_PASSWORD

ask() {
  timeout 10 redis-cli -h "$1" "${options[@]}" "${@:2}" | tr -d '\r'
}

# A reply alternates between names and values.
field() {
  awk -v name="$1" 'NF == 0 && NR % 2 { next } previous == name && NR % 2 == 0 { print } { previous = $0 }'
}

about() {
  ask "$1" SENTINEL MASTER "$name" | field "$2"
}

settings_of() {
  for setting in down-after-milliseconds failover-timeout parallel-syncs; do
    echo "SENTINEL SET $name $setting $(about "$1" "$setting")"
  done
}

# The IDs of the other Sentinels that this one can reach.
others_of() {
  ask "$1" SENTINEL SENTINELS "$name" | awk 'last == "runid" { id = $0 } last == "flags" && !/down/ { print id } { last = $0 }'
}

# The client exits with 0 after a refused login.
[[ $(ask "$peer" PING) == PONG ]] || fail "$peer did not accept the login."
mapfile -t names < <(ask "$peer" SENTINEL MASTERS | field name)

case $action in
  connect)
    [[ $0 == *-check || $(ask "$host" PING) == PONG ]] || fail "$host did not accept the login."
    ;;
  copies)
    ((${#names[@]})) || fail "$peer watches no primary."
    ;;
  join)
    # No command gives away a primary's password, so this runs where the peer's file is.
    [[ ${CURRENT_POD_NAME:-$HOSTNAME} == "$5" ]] || exit 0
    file=$(ask "$peer" INFO server | sed -n 's/^config_file://p')
    for name in "${names[@]}"; do
      known=$(about "$host" num-other-sentinels)
      # The others greet it even while it lacks the password. Only the primary can tell it the run ID.
      [[ ${known:-0} == 0 || -z $(about "$host" runid) || $(settings_of "$host") != "$(settings_of "$peer")" ]] || continue
      [[ $(about "$peer" flags) == master ]] || fail "$peer does not find the primary of $name well."
      {
        # An earlier try may have been cut short, and the primary may have changed since.
        [[ -z $known ]] || echo "SENTINEL REMOVE $name"
        echo "SENTINEL MONITOR $name $(about "$peer" ip) $(about "$peer" port) $(about "$peer" quorum)"
        settings_of "$peer"
        # The password stays off every command line. The file has it bare, or quoted as the client would read it.
        sed -nE "s/^sentinel (auth-user|auth-pass) $name /\1 /p" "$file" | while read -r setting value; do
          [[ $value == \"*\" ]] || value="'${value//\'/\\\'}'"
          echo "SENTINEL SET $name $setting $value"
        done
      } | ask "$host" | awk '$0 != "OK" { refused = 1 } END { exit refused || !NR }' || fail "$host has refused a setting of $name."
    done
    ;;
  membership)
    ((${#names[@]})) || fail "$peer watches no primary."
    own_id=$(ask "$host" SENTINEL MYID)
    for name in "${names[@]}"; do
      [[ $(about "$host" flags) == master ]] || fail "$host does not watch $name, or cannot reach its primary."
      [[ $(about "$host" runid) == "$(about "$peer" runid)" ]] || fail "$host takes another server for the primary of $name."
      (($(about "$host" num-slaves) > 0 || $(about "$peer" num-slaves) == 0)) || fail "$host knows no replica of $name."
      # Each lists the whole group but itself.
      seen_by_host=$( (others_of "$host" && echo "$own_id") | sort)
      seen_by_peer=$( (others_of "$peer" && ask "$peer" SENTINEL MYID) | sort)
      [[ $seen_by_host == "$seen_by_peer" ]] || fail "$host and $peer do not see the same Sentinels."
    done
    ;;
  *) fail "There is no such action." ;;
esac
