# shellcheck shell=bash
# The instance's link is up, which it is only after it has loaded the keys. It has the primary's history, and within
# 30 seconds has reached the primary's present place in it.
action=$1
host=$(host_of "$2" "$3" "$4")
primary=$(host_of "$2" "$3" "$5")
# There each shard has a port of its own, and this pod's may lead to the wrong server.
[[ -z ${CLUSTER_BUS_PORT:-} || $HOSTNAME == "$3"-* ]] || fail "A Redis Cluster on the host's network cannot be judged."

client=$(command -v redis-cli || command -v valkey-cli) || fail "This container has no redis-cli or valkey-cli."
options=(-p "${SERVICE_PORT:-6379}")
# As the addons' own scripts do: each shard has a certificate authority of its own.
[[ ${TLS_ENABLED:-} != true ]] || options+=(--tls --insecure)
password=${REDIS_DEFAULT_PASSWORD:-${VALKEY_DEFAULT_PASSWORD:-}}
[[ -z $password ]] || export REDISCLI_AUTH=$password

read_info() {
  info=$(timeout 10 "$client" -h "$1" "${options[@]}" INFO replication | tr -d '\r')
  # The client exits with 0 after a refused login.
  [[ $info == *role:* ]] || fail "$1 did not accept the login."
}

field() {
  sed -n "s/^$1://p" <<< "$info"
}

read_info "$primary"
# A role's label can be out of date.
[[ $(field role) == master ]] || fail "$primary is not the primary."
history=$(field master_replid)
wanted=$(field master_repl_offset)
read_info "$host"
[[ $action != connect ]] || exit 0

while true; do
  [[ $(field master_link_status) == up ]] || fail "$host is no replica, or its link is down."
  [[ $(field master_replid) == "$history" ]] || fail "$host follows another server than $primary."
  test "$(field master_repl_offset)" -ge "$wanted" && break
  ((SECONDS < 30)) || fail "$host lacks writes that $primary had 30 seconds ago."
  sleep 1
  read_info "$host"
done
echo "$host is in step."
