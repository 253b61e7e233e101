# On Kafka: rejects that are partly replayed, an aggregate that an edit removed, and shards that a rescale left to be emptied.
name: fixture
kafka: {brokers: ["${file:home.address}"]}
batch: {interval: 20ms}
state: {dir: local, shards: 2}
rejects: {max: never}
sources:
  e: {type: kafka, topic: in, schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, idle: never}}
tables:
  known: {type: files, url: known.jsonl, schema: k STRING, key: [k], on_miss: reject}
queries:
  looked_up: {sql: "SELECT e.k, n FROM e JOIN known ON e.k = known.k"}
  sums: {sql: "SELECT window.start, k, sum(n) AS total FROM e GROUP BY window(ts, '1 hour'), k"}
sinks:
  looked_up: {from: looked_up, type: kafka, topic: out-looked-up}
  sums: {from: sums, type: kafka, topic: out-sums}
