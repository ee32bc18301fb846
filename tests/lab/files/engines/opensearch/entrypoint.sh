#!/bin/bash
# In place of the entry point of OpenSearch's image, which takes each variable with a dot in its name for a setting.
set -euo pipefail
home=/opt/server/libexec/opensearch
mkdir -p /tmp/home/{plugins,logs}
cp -rn $home/{bin,config} /tmp/home
ln -sf $home/{lib,modules} /tmp/home
mapfile -t settings < <(env | sed -n -E 's/^([a-z]+\.[a-z_.]+=)/-E\1/p')
export OPENSEARCH_JAVA_HOME=/opt/server/lib/jvm OPENSEARCH_JAVA_OPTS+=' -XX:TieredStopAtLevel=1'
exec /tmp/home/bin/opensearch "${settings[@]}" -Epath.data=/usr/share/opensearch/data -Enode.store.allow_mmap=false \
  -Ecluster.routing.allocation.disk.threshold_enabled=false
