# Each OpsDefinition runs one script of the folder proofs, once for each action. No container's name means the first,
# as the name differs among the relatives of Redis. `pods` is Any unless it says All.
kbheal-mysql: {script: mysql, container: mysql, actions: [connect, recoverable, replication]}
kbheal-redis: {script: redis, actions: [connect, replication]}
kbheal-sentinel: {script: sentinel, actions: [connect, membership]}
kbheal-sentinel-check: {script: sentinel, actions: [connect, copies]}
kbheal-sentinel-join: {script: sentinel, pods: All, actions: [join]}
# The agent's container has the same volume and tools, and stays up while a blank member keeps exiting.
kbheal-etcd: {script: etcd, container: kbagent, actions: [connect, membership]}
kbheal-etcd-check: {script: etcd, container: kbagent, actions: [connect, copies]}
kbheal-etcd-join: {script: etcd, container: kbagent, pods: All, actions: [join]}
kbheal-kafka: {script: kafka, container: kafka, actions: [connect, replication]}
kbheal-kafka-check: {script: kafka, container: kafka, actions: [connect, copies]}
kbheal-rabbitmq: {script: rabbitmq, container: rabbitmq, actions: [connect, membership]}
kbheal-rabbitmq-check: {script: rabbitmq, container: rabbitmq, actions: [connect, copies]}
kbheal-rabbitmq-forget: {script: rabbitmq, container: rabbitmq, actions: [forget]}
kbheal-rabbitmq-join: {script: rabbitmq, container: rabbitmq, actions: [join]}
kbheal-opensearch: {script: opensearch, container: opensearch, actions: [connect, membership]}
kbheal-opensearch-check: {script: opensearch, container: opensearch, actions: [connect, copies]}
kbheal-postgresql-restored: {script: restored, container: postgresql, actions: [connect, recoverable, rows]}
kbheal-mysql-restored: {script: restored, container: mysql, actions: [connect, rows]}
kbheal-redis-restored: {script: restored, actions: [connect, rows]}
