# A Kinesis stream across a split, and a JMS topic. The sinks' files are still open, so their cursors are behind.
name: queues
batch: {interval: 20ms}
state: {dir: local, checkpoints: commits, shards: 1}
rejects: {max: never}
sources:
  e:
    type: kinesis
    stream: events
    aws: {endpoint: "http://${file:kinesis.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
    every: 200ms
    schema: ts TIMESTAMP, k STRING, n INT
    watermark: {column: ts, delay: 30s, advance: row, idle: never}
  mq: {type: jms, url: "amqp://${file:broker.address}", topic: orders, schema: n INT}
queries:
  sums: {sql: "SELECT window.start, k, sum(n) AS total FROM e GROUP BY window(ts, '5 minutes'), k"}
  records: {sql: "SELECT n, _partition AS shard, _offset AS at FROM e"}
  messages: {sql: "SELECT n, _offset AS at, _timestamp AS sent, CAST(_key AS STRING) AS key, header('colour') AS colour FROM mq"}
sinks:
  sums: {from: sums, type: files, url: out/sums, format: json}
  records: {from: records, type: files, url: out/records, format: json}
  messages: {from: messages, type: files, url: out/messages, format: json}
