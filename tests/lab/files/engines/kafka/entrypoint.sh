#!/bin/bash
# In place of the entry point of Bitnami's Kafka: makes the settings from the variables, and formats an empty volume.
set -euo pipefail
config=/opt/bitnami/kafka/config
{
  env | sed -n 's/^KAFKA_CFG_//p' | awk -F = '{ name = tolower($1); gsub("_", ".", name); print name substr($0, length($1) + 1) }'
  echo "log.dirs=$KAFKA_LOG_DIR"
} > $config/server.properties
java=(/opt/server/bin/java -Xmx400m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp '/opt/server/libs/*'
  "-Dlog4j.configuration=file:$config/log4j.properties")
"${java[@]}" kafka.tools.StorageTool format --ignore-formatted --config $config/server.properties "--cluster-id=$KAFKA_KRAFT_CLUSTER_ID"
exec "${java[@]}" kafka.Kafka $config/server.properties
