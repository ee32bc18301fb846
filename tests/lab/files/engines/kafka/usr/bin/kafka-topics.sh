#!/bin/sh
# Maven Central has Kafka's jars, but not its scripts.
# shellcheck disable=SC2086 # Each variable is a list of flags.
exec "${KAFKA_PREFIX:-/opt/server}/bin/java" $KAFKA_HEAP_OPTS $KAFKA_JVM_PERFORMANCE_OPTS -cp "${KAFKA_PREFIX:-/opt/server}/libs/*" \
  org.apache.kafka.tools.TopicCommand "$@"
