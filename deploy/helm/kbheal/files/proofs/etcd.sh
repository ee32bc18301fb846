# shellcheck shell=bash
# A member that has lost its volume has forgotten its votes, so it may only come back under a new ID.
action=$1 instance=$4
host_of "$2" "$3" "$4" > /dev/null
host_of "$2" "$3" "$5" > /dev/null
[[ $4 != "$5" ]] || fail "A member cannot vouch for itself."
[[ $action != join || ${CURRENT_POD_NAME:-$HOSTNAME} == "$instance" ]] || exit 0

setting() {
  sed -n "s/^$1: *//p" "$CONFIG_FILE_PATH"
}

# The certificates have only the full names.
endpoint_of() {
  local own name
  own=$(setting advertise-client-urls)
  name=$(tr , '\n' <<< "$PEER_FQDNS" | grep "^$1\.") || fail "$1 is no pod of this component."
  echo "${own%%:*}://$name:${own##*:}"
}

host=$(endpoint_of "$instance")
peer=$(endpoint_of "$5")
options=(--command-timeout 20s)
[[ $peer != https:* ]] ||
  options+=(--cacert "$TLS_MOUNT_PATH/ca.pem" --cert "$TLS_MOUNT_PATH/cert.pem" --key "$TLS_MOUNT_PATH/key.pem")

ask() {
  ETCDCTL_API=3 etcdctl --endpoints "$1" "${options[@]}" "${@:2}"
}

field() {
  ask "$1" "${@:3}" --write-out fields | sed -n "s/^\"$2\" : //p"
}

# It answers only with the majority's word, and once it has applied all that the leader has committed.
is_in_step() {
  ask "$1" get kbheal --keys-only --consistency l > /dev/null
}

# Sets id, state and is_learner. A member that has not started has no name yet.
read_members() {
  members=$(ask "$peer" member list | tr -d ' ')
  IFS=, read -r id state _ _ _ is_learner <<< "$(awk -F, -v name="$instance" -v url="${own_url:-}" '$3 == name || $4 == url' <<< "$members")"
}

# The addon switches off etcd's own guard against a removal that costs the quorum.
require_the_others() {
  local other url count=0
  while IFS=, read -r other _ _ _ url _; do
    [[ $other != "$id" ]] || continue
    [[ -n $url ]] || fail "Member $other has not started."
    is_in_step "$url" || fail "Member $other is not well."
    count=$((count + 1))
  done <<< "$members"
  ((count >= 2)) || fail "Fewer than two other members are left."
}

has_a_log() {
  local folder logs
  folder=$(setting wal-dir | tr -d "\"'")
  logs=("${folder:-$DATA_DIR/member/wal}"/*.wal)
  [[ -e ${logs[0]} ]]
}

is_listening() {
  local address=${own_url#*//}
  (: < "/dev/tcp/${address%:*}/${address##*:}") 2> /dev/null
}

join() {
  own_url=$(setting initial-advertise-peer-urls)
  [[ $own_url == *://* ]] || fail "$instance has not written its settings yet."
  read_members
  if [[ $state == started ]] && ! has_a_log; then
    ! ask "$host" endpoint status --command-timeout 3s &> /dev/null || fail "$instance still answers."
    require_the_others
    ask "$peer" member remove "$id"
    read_members
  fi
  if [[ -z $id ]]; then
    require_the_others
    ask "$peer" member add "$instance" --learner --peer-urls "$own_url" > /dev/null
    read_members
  fi
  while [[ $state != started ]]; do
    # The folder goes last: a start since the removal has written the old ID into it. A member that runs under that ID
    # hangs, and exits once its folder is gone. One that runs under the new ID may be loading a large snapshot.
    if [[ $(setting initial-cluster-state) != existing ]] || ! is_listening; then
      sed -i "s/^initial-cluster-state:.*/initial-cluster-state: existing/" "$CONFIG_FILE_PATH"
      rm -rf "${DATA_DIR:?}"
    fi
    ((SECONDS < 90)) || fail "$instance has not started yet."
    sleep 2
    read_members
  done
  has_a_log || fail "$instance has lost its log."
  # The leader refuses this until the learner has caught up.
  while [[ $is_learner == true ]] && ! ask "$peer" member promote "$id"; do
    ((SECONDS < 120)) || fail "$instance has not caught up yet."
    sleep 2
  done
}

case $action in
  connect)
    is_in_step "$peer"
    [[ $0 == *-check ]] || ask "$host" endpoint status > /dev/null
    ;;
  copies) read_members && require_the_others ;;
  join) join ;;
  membership)
    read_members
    [[ $state == started && $is_learner == false ]] || fail "$instance is no member that votes."
    [[ $(field "$host" ClusterID endpoint status) == "$(field "$peer" ClusterID endpoint status)" ]] ||
      fail "$instance is in another cluster."
    revision=$(field "$peer" Revision endpoint status)
    is_in_step "$host" || fail "$instance does not follow the leader."
    own_hash=$(field "$host" Hash endpoint hashkv --rev "$revision")
    [[ -n $own_hash && $own_hash == "$(field "$peer" Hash endpoint hashkv --rev "$revision")" ]] ||
      fail "$instance has other keys than $5."
    ;;
  *) fail "There is no such action." ;;
esac
