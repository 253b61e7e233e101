# Groups beyond state.memory, in buckets that have split.
name: spilled
batch: {interval: 20ms}
state: {dir: local, checkpoints: commits, shards: 1, memory: 64KiB}
sources:
  e: {type: files, url: in, settle: 0s, schema: "ts TIMESTAMP, k STRING, n INT", watermark: {column: ts, delay: 30s, advance: row, idle: never}}
queries:
  many: {sql: "SELECT ts, n, (n * 37 + i) % 500 AS g FROM e LATERAL VIEW explode(sequence(0, 19)) AS i"}
  sliding: {sql: "SELECT window, g, count(*) AS c, sum(n) AS total FROM many GROUP BY window(ts, '20 minutes', '10 minutes'), g"}
  # A group that is looked for in another bucket would come out in two parts.
  digest: {sql: "SELECT window.start, count(*) AS parts, sum(c * c) AS squares, sum(g * total) AS weighted FROM sliding GROUP BY window"}
  updated: {mode: update, sql: "SELECT g, count(*) AS c, sum(n) AS total FROM many GROUP BY g"}
sinks:
  digest: {from: digest, type: files, url: out/digest, format: json}
  updated: {from: updated, type: sql, url: "sqlite://out.db", table: updated, key: [g]}
