# A backfill that has not finished, with the directory log in S3.
name: past
batch: {interval: 20ms}
state:
  dir: local
  checkpoints: s3://lake/commits
  s3: {endpoint: "http://${file:s3.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
  shards: 1
sources:
  e: {type: files, url: in, settle: 0s, schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, advance: row, idle: never}}
queries:
  sums: {sql: "SELECT window.start, k, sum(n) AS total FROM e GROUP BY window(ts, '2 minutes'), k"}
sinks:
  sums:
    from: sums
    type: files
    url: s3://lake/out/sums
    s3: {endpoint: "http://${file:s3.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
    format: json
    rollover: {rows: 8}
