# On Kafka: a rescale to four shards has written three, and has not replaced the checkpoints.
name: fixture
kafka: {brokers: ["${file:home.address}"]}
batch: {interval: 20ms}
state: {dir: local, shards: 2}
sources:
  e: {type: kafka, topic: in, schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, idle: never}}
queries:
  sums: {sql: "SELECT n % 20 AS m, count(*) AS c, sum(n) AS total FROM e GROUP BY window(ts, '1 hour'), n % 20"}
sinks:
  sums: {from: sums, type: kafka, topic: out-sums}
