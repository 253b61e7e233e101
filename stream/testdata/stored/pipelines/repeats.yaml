# Rows that an at-least-once sink has taken without saying so: from a source's records, and from an outbox.
name: repeats
batch: {interval: 20ms}
state: {dir: local, checkpoints: commits, shards: 1}
sources:
  e: {type: files, url: in, settle: 0s, schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, advance: row, idle: never}}
queries:
  copies: {sql: "SELECT n, copy FROM e LATERAL VIEW explode(sequence(0, 2)) AS copy WHERE n % 4 = 0"}
  sums: {sql: "SELECT window.start, k, sum(n) AS total FROM e GROUP BY window(ts, '2 minutes'), k"}
sinks:
  copies:
    from: copies
    type: kinesis
    stream: events
    aws: {endpoint: "http://${file:kinesis.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
  sums:
    from: sums
    type: kinesis
    stream: events
    aws: {endpoint: "http://${file:kinesis.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
