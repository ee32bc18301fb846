addon:
  chart: kafka
  values:
    images:
      registry: lab.invalid
      kafka: {versions: {v3: [{version: 3.9.0, tag: lab}]}}
      jmxExporter: {tag: lab}
      kafkatool: {tag: lab}
image:
  names: [apecloud/kafka, apecloud/jmx-exporter, apecloud/kafkatools]
  packages: [openjdk=21, "org.apache.kafka:kafka_2.13:3.9.0", "org.apache.kafka:kafka-tools:3.9.0", "ch.qos.reload4j:reload4j:1.2.25"]
  # The only java on PATH is the exporter's.
  setup: |
    mkdir sasl
    install -d -m 777 opt/bitnami/kafka/config
    echo log4j.rootLogger=INFO | install -m 666 /dev/stdin opt/bitnami/kafka/config/log4j.properties
    ln -s idle usr/bin/java
cluster:
  clusterDef: kafka
  topology: separated
  componentSpecs:
    - name: kafka-broker
      serviceVersion: 3.9.0
      volumeClaimTemplates: [{name: data}, {name: metadata}]
    - name: kafka-controller
      serviceVersion: 3.9.0
      replicas: 1
      volumeClaimTemplates: [{name: metadata}]
component: kafka-broker
service: kafka-broker-headless
healing: {source: Replica, requests: [kbheal-kafka-check, kbheal-kafka]}
# The reader is in no group, since the addon would keep one copy of its offsets.
client: |
  exec python3 -uc '
  import os, sys, kafka, kafka.admin
  server = dict(bootstrap_servers=os.environ["HOST"] + ":9092", api_version=(2, 5, 0))
  producer = kafka.KafkaProducer(acks="all", max_block_ms=4000, request_timeout_ms=4000, **server)
  def create(topic, *places):
      kafka.KafkaAdminClient(**server).create_topics([kafka.admin.NewTopic(topic, -1, -1, dict(enumerate(places)))])
  def read(topic):
      reader = kafka.KafkaConsumer(auto_offset_reset="earliest", **server)
      reader.assign([kafka.TopicPartition(topic, number) for number in reader.partitions_for_topic(topic)])
      ends = reader.end_offsets(list(reader.assignment()))
      while any(reader.position(partition) < end for partition, end in ends.items()):
          [print(int(message.value)) for batch in reader.poll(1000).values() for message in batch]
  for line in sys.stdin: exec(line)'
prepare: create("written", [100, 101, 102], [101, 102, 100], [102, 100, 101])
insert: producer.send("written", b"{id}").get(5); print(1)
select: read("written")
onlyCopy:
  insert: create("single", [100 + {ordinal}]); producer.send("single", b"1").get(10)
  select: read("single")
