# Files that are staged in S3 and Azure, and a Hive table.
name: stores
batch: {interval: 20ms}
state: {dir: local, checkpoints: commits, shards: 1}
sources:
  e: {type: files, url: in, settle: 0s, schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, advance: row, idle: never}}
queries:
  sums: {sql: "SELECT window.start, sum(n) AS total FROM e GROUP BY window(ts, '2 minutes')"}
sinks:
  s3:
    from: e
    type: files
    url: s3://lake/out/s3
    s3: {endpoint: "http://${file:s3.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
    format: json
    rollover: {time: 100ms}
  azure:
    from: sums
    type: files
    url: abfss://lake@fleet/out/azure
    azure: {endpoint: "http://${file:azure.address}/fleet", account_key: dGVzdGtleQ==}
    format: json
    rollover: {time: 100ms}
  hive:
    from: e
    type: hive
    metastore: "thrift://${file:metastore.address}"
    table: events
    url: s3a://lake/out/hive
    s3: {endpoint: "http://${file:s3.address}", region: us-east-1, access_key_id: user, secret_access_key: hunter2}
    partition_by: [k]
    rollover: {time: 100ms}
