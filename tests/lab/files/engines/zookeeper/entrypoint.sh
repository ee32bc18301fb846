#!/bin/bash
# In place of the entry point of Bitnami's ZooKeeper.
set -f
conf=/opt/bitnami/zookeeper/conf
# shellcheck disable=SC2086 # The addon gives a list of flags.
exec java $JVMFLAGS -XX:TieredStopAtLevel=1 -Dzookeeper.admin.enableServer=false -cp "$conf:/opt/server/libs/*" \
  org.apache.zookeeper.server.quorum.QuorumPeerMain $conf/zoo.cfg
