addon:
  chart: rabbitmq
  values:
    image: {registry: lab.invalid}
    versions: [{major: "3", componentDef: ^rabbitmq.*, minors: [[3.13.7, 3.13.7, lab, false]]}]
image:
  names: [rabbitmq]
  packages: [rabbitmq-server=3.13.7]
  env:
    - PATH=/opt/rabbitmq/sbin:/usr/sbin:/usr/bin:/opt/server/lib/erlang/bin
    - HOME=/var/lib/rabbitmq
    - ERL_ROOTDIR=/opt/server/lib/erlang
    - RABBITMQ_CONFIG_FILES=/etc/rabbitmq/conf.d
  setup: ln -s server/lib/rabbitmq opt/rabbitmq
cluster:
  componentSpecs:
    - name: rabbitmq
      componentDef: rabbitmq
      resources: {requests: {cpu: 100m, memory: 1Gi}, limits: {cpu: 500m, memory: 1Gi}}
component: rabbitmq
account: root
service: rabbitmq
healing: {source: Replica, requests: [kbheal-rabbitmq-check, kbheal-rabbitmq-forget, kbheal-rabbitmq-join, kbheal-rabbitmq]}
# Each row goes to a quorum queue and to a stream, and counts only if both have it. A node reads its own copy of the stream.
client: |
  exec python3 -uc '
  import os, sys, time, pika
  login = pika.PlainCredentials("root", os.environ["PASSWORD"])
  connection = pika.BlockingConnection(pika.ConnectionParameters(os.environ["HOST"], credentials=login))
  channel = connection.channel()
  channel.confirm_delivery()
  def create(kind):
      channel.queue_declare(kind, durable=True, arguments={"x-queue-type": kind, "x-queue-leader-locator": "client-local"})
  def write(queue, row):
      channel.basic_publish("", queue, row, pika.BasicProperties(delivery_mode=2), mandatory=True)
  def read(queue, until=None):
      time.sleep(1)
      reader, rows = connection.channel(), set()
      reader.basic_qos(prefetch_count=60000)
      count = reader.queue_declare(queue, passive=True).method.message_count
      for _, _, row in reader.consume(queue, arguments=until and {"x-stream-offset": "first"}, inactivity_timeout=3):
          if row: rows.add(int(row))
          if not row or (int(row) >= until if until else len(rows) >= count): break
      reader.close()
      return rows
  for line in sys.stdin: exec(line)'
prepare: create("quorum"); create("stream")
insert: write("quorum", "{id}"); write("stream", "{id}"); print(1)
select: 'rows = read("quorum"); [print(row) for row in rows & read("stream", max(rows))]'
onlyCopy:
  insert: channel.queue_declare("classic", durable=True, arguments={"x-queue-master-locator":"client-local"}); write("classic", "1")
  select: print(*read("classic"))
