# shellcheck shell=bash
# The start of every proof and step. KubeBlocks cannot pick a pod by name, so most run in any Ready pod of the component,
# which has a client and the password, and dial the instance and the peer from there. One that needs a certain pod's
# files runs in every pod, and ends at once in the others.
# $0 is the OpsDefinition. Arguments: the action, the cluster, the full name of this pod's component, the instance, the peer.
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 1
}

# Prints the instance's DNS name, under a Service of the cluster. Whoever writes the request can set each argument.
host_of() {
  local cluster=$1 component=$2 instance=$3 name
  for name in "$@"; do
    [[ $name =~ ^[a-z0-9][-a-z0-9]*$ ]] || fail "An argument is not a Kubernetes name."
  done
  if [[ $instance != "$component"-* ]]; then
    # A shard's name is the sharding's and one more word.
    local sharding=${component%-*}
    [[ $sharding == "$cluster"-* && $instance == "$sharding"-*-* ]] || fail "The instance is not in $component."
    name=${instance#"$sharding"-}
    component=$sharding-${name%%-*}
  fi
  echo "$instance.$component-headless"
}
