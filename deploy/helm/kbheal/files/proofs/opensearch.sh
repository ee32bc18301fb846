# shellcheck shell=bash
# A node's data is its shards, and the elected manager knows which copies of each have started.
action=$1 instance=$4
host=$(host_of "$2" "$3" "$4")
peer=$(host_of "$2" "$3" "$5")
[[ $host != "$peer" ]] || fail "A node cannot vouch for itself."

# The addon leaves the image's demo certificates and its user admin. The password stays off the command line.
scheme=https password=${OPENSEARCH_INITIAL_ADMIN_PASSWORD:-admin}
ask() {
  curl --silent --show-error --fail --insecure --noproxy '*' --max-time 45 "$scheme://$1:${SERVICE_PORT:-9200}/$2" \
    --header @<([[ $scheme == http ]] || echo "Authorization: Basic $(printf 'admin:%s' "$password" | base64 -w 0)")
}
# This status means that the server speaks no TLS.
ask "$peer" '' &> /dev/null || (($? != 35)) || scheme=http

cluster_of() {
  ask "$1" '?filter_path=cluster_uuid'
}

case $action in
  connect)
    ask "$peer" _cluster/health > /dev/null
    [[ $0 == *-check ]] || cluster_of "$host" > /dev/null
    ;;
  copies)
    [[ $(ask "$peer" '_cat/health?h=status') == @(green|yellow)* ]] || fail "Some shard has no copy that has started."
    ask "$peer" '_cat/shards?h=index,shard,state,node' | awk -v instance="$instance" '
      { copies[$1 "/" $2] += $3 ~ /^(STARTED|RELOCATING)$/ && $4 != instance }
      END { for (shard in copies) if (!copies[shard]) { print "No other node has " shard "."; exit 1 } }'
    ;;
  membership)
    # A node that is alone is green too, and one that has joined is no copy until its shards have started.
    [[ $(cluster_of "$host") == "$(cluster_of "$peer")" ]] || fail "$host is in another cluster."
    grep -qx "$instance *" <<< "$(ask "$peer" '_cat/nodes?h=name')" || fail "$peer does not list $instance."
    ask "$peer" '_cluster/health?wait_for_status=green&timeout=5s' > /dev/null || fail "Some shard still lacks a copy."
    ;;
  *) fail "There is no such action." ;;
esac
