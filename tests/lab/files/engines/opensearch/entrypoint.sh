#!/bin/bash
# In place of the entry point of OpenSearch's image, which takes each variable with a dot in its name for a setting.
set -euo pipefail
home=/opt/server/libexec/opensearch
mkdir -p /tmp/home/{plugins,logs}
cp -rn $home/{bin,config} /tmp/home
ln -sf $home/{lib,modules} /tmp/home
# Beyond loopback the server demands more open files than a sandbox may have, so the nodes reach each other through relays.
own=127.0.0.$((${HOSTNAME##*-} + 1))
socat TCP-LISTEN:9301,fork,reuseaddr "TCP:$own:9300" &
for other in 0 1 2; do
  [[ $own == 127.0.0.$((other + 1)) ]] ||
    socat "TCP-LISTEN:9300,bind=127.0.0.$((other + 1)),fork,reuseaddr" "TCP:${HOSTNAME%-*}-$other.${HOSTNAME%-*}-headless:9301,connect-timeout=3" 2> /dev/null &
done
mapfile -t settings < <(env -u discovery.seed_hosts | sed -n -E 's/^([a-z]+\.[a-z_.]+=)/-E\1/p')
export OPENSEARCH_JAVA_HOME=/opt/server/lib/jvm OPENSEARCH_JAVA_OPTS+=' -XX:TieredStopAtLevel=1'
exec /tmp/home/bin/opensearch "${settings[@]}" -Epath.data=/usr/share/opensearch/data -Enode.store.allow_mmap=false \
  "-Etransport.host=$own" -Ediscovery.seed_hosts=127.0.0.1,127.0.0.2,127.0.0.3 -Ecluster.routing.allocation.disk.threshold_enabled=false
