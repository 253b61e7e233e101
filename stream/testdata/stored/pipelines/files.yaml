# Files that are read and not yet moved away, and so many that a seek passed over that only a sketch has them.
name: files
batch: {interval: 20ms}
state: {dir: local, checkpoints: commits, shards: 1}
rejects: {max: never}
sources:
  drops: {type: files, url: drops, settle: 0s, archive: out/archive, schema: n INT}
  heap: {type: files, url: heap, settle: 0s, schema: n INT}
queries:
  counted: {mode: update, sql: "SELECT n % 2 AS odd, count(*) AS c FROM drops GROUP BY n % 2"}
sinks:
  drops: {from: drops, type: files, url: out/drops, format: json, rollover: {time: 100ms}}
  heap: {from: heap, type: files, url: out/heap, format: json, rollover: {time: 100ms}}
  counted: {from: counted, type: sql, url: "sqlite://out.db", table: counted, key: [odd]}
hooks:
  - when: file_succeeded
    source: drops
    exec: [sh, -c, 'test ! -e blocked && mkdir -p out/hooked && echo "$@" > "out/hooked/$1"', sh, ":file", ":rows", ":rejects"]
    on_error: retry
