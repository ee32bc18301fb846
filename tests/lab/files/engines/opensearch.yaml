addon:
  chart: opensearch
  values: {image: {registry: lab.invalid}}
image:
  names: [opensearchproject/opensearch:2.7.0, apecloud/alpine:3.16]
  packages: [opensearch=2.19.1, openjdk=21]
  user: "1000"
  entrypoint: /entrypoint.sh
cluster:
  componentSpecs: [{name: opensearch, componentDef: opensearch-core}]
component: opensearch
service: opensearch
healing: {source: Replica, requests: [kbheal-opensearch-check, kbheal-opensearch], firstIsHeldBy: UnsafeForEngine}
client: |
  exec python3 -uc '
  import http.client, json, os, sys
  server = http.client.HTTPConnection(os.environ["HOST"], 9200, timeout=20)
  def ask(method, path, **body):
      server.request(method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"})
      reply = server.getresponse()
      assert reply.status < 300, reply.read()
      return json.load(reply)
  def read(index):
      ask("POST", index + "/_refresh")
      [print(hit["_id"]) for hit in ask("POST", index + "/_search", size=99999, _source=False)["hits"]["hits"]]
  for line in sys.stdin: exec(line)'
prepare: ask("GET", "/_cluster/health?wait_for_nodes=3"); ask("PUT", "/written", settings=dict(number_of_shards=3, number_of_replicas=1, max_result_window=99999))
insert: ask("PUT", "/written/_doc/{id}", id={id}); print(1)
select: read("/written")
onlyCopy:
  insert: ask("PUT", "/single", settings={"number_of_replicas":0, "max_result_window":99999, "routing.allocation.require._name":"*-{ordinal}"}); ask("PUT", "/single/_doc/1", id=1)
  select: read("/single")
