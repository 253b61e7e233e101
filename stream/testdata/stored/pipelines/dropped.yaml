# On Kafka: a seek has dropped all the tasks of a source, whose last bundles are still in the shuffle.
name: fixture
kafka: {brokers: ["${file:home.address}"]}
batch: {interval: 20ms}
state: {dir: local, shards: 2}
rejects: {max: never}
sources:
  e: {type: kafka, pattern: "old|in", schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, idle: never}}
queries:
  sums: {sql: "SELECT window.start, n % 5 AS m, sum(n) AS total FROM e GROUP BY window(ts, '2 minutes'), n % 5"}
sinks:
  sums: {from: sums, type: kafka, topic: out-sums}
