apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: kafka-broker}
spec:
  componentDefs: ["kafka-broker*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: [topics]
  check: {opsDefinition: kbheal-kafka-check, within: 5m}
  # A broker is Ready before it has fetched any message.
  proof: {opsDefinition: kbheal-kafka, within: 12h}
  advice: >-
    First run `kafka-topics.sh --describe --unavailable-partitions`. A blank broker empties each listed partition, on
    its other replicas too. If one has another replica, first save what that holds with `kafka-leader-election.sh
    --election-type unclean`. By the addon's default every topic has one copy, the consumers' offsets too. The rest
    refill, which is done when `--under-replicated-partitions` lists none.
  verified: >-
    Kafka 3.9.0 ran in the lab, from its addon. After two lost brokers the cluster had every message, and kbheal asked
    when a lost broker had the only copy of a partition. As processes, a wiped broker that was the last replica in step
    emptied all three copies. On 3.3.2, an unclean election beforehand kept every message.
---
# The brokers that keep their metadata in ZooKeeper, and the definition that does not say what its pods are.
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: kafka-older}
spec:
  componentDefs: [kafka, "kafka27-broker*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: [topics]
  advice: >-
    First run `kafka-topics.sh --describe --unavailable-partitions`. A blank broker empties each listed partition, on
    its other replicas too, and by the addon's default every topic has one copy. The other partitions refill, which is
    done when `--under-replicated-partitions` lists none.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: kafka-controller}
spec:
  componentDefs: ["kafka-controller*"]
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  # With no probe and no roles, a Ready controller is only one whose process runs.
  needsApproval: true
  advice: >-
    Approve once `kafka-metadata-quorum.sh --bootstrap-server BROKER describe --replication` shows a leader, and no lag
    on the other controllers. A blank controller can elect one that is behind, and the brokers then discard the topics
    that it missed. The blank one has caught up when its own lag is 0. Never blank the only controller, since it holds
    the only list of the topics.
  verified: >-
    Kafka 3.3.2 and 3.9.0 ran as processes. A wiped leader of three controllers came back to lag 0, and every topic was
    still listed. When it started beside only a controller that was behind, the newest topic was lost. On 3.3.2, wiping
    a lone controller lost the topic, and the restarted broker marked its files for deletion.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: kafka-combine}
spec:
  componentDefs: ["kafka-combine*"]
  peers: Spread
  quorum: true
  from:
    - {source: Replica}
  lastCopy: [topics]
  advice: >-
    Each pod is a broker and a controller. Approve once `kafka-metadata-quorum.sh describe --replication` shows a leader
    and no lag on the others. A partition that `kafka-topics.sh --describe --unavailable-partitions` lists loses its
    messages for good, and by the addon's default every topic has one copy. The other partitions refill. On Kafka 3.9,
    an emptied partition may have no leader until the pods restart.
  verified: >-
    Kafka 3.3.2 and 3.9.0 ran as three processes each. The wiped quorum leader came back to lag 0, and a topic with
    three copies kept every message. Its partition of a topic with one copy was empty, and on 3.9.0 had no leader until
    the nodes restarted.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: pulsar-bookkeeper}
spec:
  componentDefs: [pulsar, "pulsar-bookkeeper*"]
  peers: Spread
  from:
    - {source: Replica}
  lastCopy: []
  advice: >-
    Approve if `bin/pulsar-admin namespaces get-persistence`, or else the broker's default, gives each namespace a write
    quorum of 2 or more. A ledger with one copy is lost for good. The blank bookie may wait in its init container until
    the old one's ledgers are copied, which needs auto-recovery and a spare bookie. Afterwards, `bin/bookkeeper shell
    listunderreplicated` lists nothing.
  verified: Read from the addon's scripts; not run.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: rabbitmq}
spec:
  componentDefs: ["rabbitmq*"]
  peers: Spread
  quorum: true
  from:
    - {source: Replica}
  lastCopy: []
  check: {opsDefinition: kbheal-rabbitmq-check, within: 5m}
  # A blank node that the others still know may rejoin, and drop its classic queues without a word.
  before: {opsDefinition: kbheal-rabbitmq-forget}
  after: {opsDefinition: kbheal-rabbitmq-join, within: 20m}
  proof: {opsDefinition: kbheal-rabbitmq, within: 2h}
  advice: >-
    The management page lists each queue that is down. A classic queue on the lost node has no other copy, and is deleted
    when you approve. The steps need RabbitMQ 3.13 or later. Otherwise run `rabbitmqctl forget_cluster_node` on a healthy
    node, and rebuild the lost one by hand on an empty volume. If it is then alone, run `stop_app`, `reset`, `join_cluster`
    and `start_app` on it. Then run `rabbitmq-queues grow NODE all`, and `rabbitmq-streams add_replica` for each stream.
  verified: >-
    RabbitMQ 3.13.7 ran in the lab, from its addon. After two lost nodes a quorum queue had every message, and kbheal
    asked when a lost node had a classic queue.
---
apiVersion: kbheal.io/v1alpha1
kind: EngineRecipe
metadata: {name: rocketmq-broker}
spec:
  componentDefs: [rocketmq, "rocketmq-broker*"]
  from: []
  unsafe:
    emptyVolume: A blank master starts with no messages, and a blank slave copies only the newest commit log file.
  advice: >-
    Unless DLedger is on, pod 0 is always the master, and a blank one starts with no messages. Let the consumers drain a
    slave first, or copy a slave's commit log to the new volume. A slave or a DLedger member can be rebuilt by hand on an
    empty volume, but a blank slave copies only the master's newest commit log file. Check with `mqadmin brokerStatus`.
  verified: Read from the addon's scripts; not run.
