# Times are seconds since 1970. The expected rows follow from docs/stateful.md, and were not recorded from a run.
name: sessions merge across partitions, close once the watermark is past them, and feed a window
pipeline:
  sources:
    e: {schema: "k STRING, t INT", watermark: {column: timestamp_seconds(t) AS ts, delay: 0s}}
  queries:
    sessions: {sql: "SELECT session_window, k, count(*) AS n FROM e GROUP BY k, session_window(ts, '10 seconds')"}
    spans: {sql: "SELECT k, unix_seconds(session_window.start) AS s, unix_seconds(session_window.end) AS f, n FROM sessions"}
    ended: {sql: "SELECT unix_seconds(window.end) AS f, count(*) AS n FROM sessions GROUP BY window(session_window, '30 seconds')"}
partitions: {e: 2}
steps:
  - send: {e: [{k: a, t: 0}, {k: b, t: 5}, {k: a, t: 20}, {k: c, t: 30}, {k: a, t: 10, _partition: 1}]}
    expect: {spans: []}
  - send: {e: [{k: b, t: 29}, {k: c, t: 30, _partition: 1}]}
    expect: {spans: [{k: b, s: 5, f: 15, n: 1}], ended: [], _rejects: [{reason: late}]}
  - send: {e: [{k: d, t: 31}, {k: d, t: 31, _partition: 1}]}
    expect: {spans: [{k: a, s: 0, f: 30, n: 3}], ended: [{f: 30, n: 2}]}
  - drain: true
    expect: {spans: [{k: c, s: 30, f: 40, n: 2}, {k: d, s: 31, f: 41, n: 2}], ended: [{f: 60, n: 2}], _rejects: []}
---
name: each row has its own gap
pipeline:
  sources:
    e: {schema: "gap STRING, t INT", watermark: {column: timestamp_seconds(t) AS ts, delay: 0s}}
  queries:
    q: {sql: "SELECT unix_seconds(session_window.end) AS f, count(*) AS n FROM e GROUP BY session_window(ts, gap)"}
steps:
  - send: {e: [{gap: 1 minute, t: 0}, {gap: 1 second, t: 30}, {t: 31}, {gap: 0 seconds, t: 32}, {gap: soon, t: 33}, {gap: 2 seconds, t: 61}]}
    expect: {q: [{f: 60, n: 2}], _rejects: [{reason: eval, offset: 4}]}
  - drain: true
    expect: {q: [{f: 63, n: 1}]}
---
name: dedupe keeps the first row of a key for a span, and feeds a window
pipeline:
  sources:
    e: {schema: "k STRING, t INT", watermark: {column: timestamp_seconds(t) AS ts, delay: 5s}}
  queries:
    once: {sql: "SELECT k AS key, t FROM e", dedupe: {key: [key], within: 10s}}
    timed: {sql: "SELECT k, ts FROM e", dedupe: {key: [k], within: 10s}}
    counts: {sql: "SELECT unix_seconds(window.start) AS s, count(*) AS n FROM timed GROUP BY window(ts, '10 seconds')"}
partitions: {e: 2}
steps:
  - send: {e: [{k: a, t: 3}, {k: b, t: 4}, {k: a, t: 4, _partition: 1}]}
    expect: {once: [{key: a, t: 3}, {key: b, t: 4}], counts: []}
  - send: {e: [{k: a, t: 1}, {k: a, t: 12}, {k: b, t: 15}, {k: c, t: 9}]}
    expect: {once: [{key: b, t: 15}], counts: [], _rejects: [{reason: late, query: once}, {reason: late, query: timed}]}
  - send: {e: [{k: c, t: 9, _partition: 1}, {k: a, t: 15, _partition: 1}]}
    expect: {once: [{key: c, t: 9}, {key: a, t: 15}], counts: [{s: 0, n: 3}]}
---
name: a group starts afresh after its time to live
pipeline:
  sources:
    e: {schema: "k STRING, t INT", watermark: {column: timestamp_seconds(t) AS ts, delay: 0s}}
  queries:
    changed: {mode: update, ttl: 10s, sql: "SELECT k, count(*) AS n FROM e GROUP BY k"}
    whole: {mode: complete, ttl: 10s, sql: "SELECT k, count(*) AS n FROM e GROUP BY k"}
steps:
  - send: {e: [{k: a, t: 0}, {k: b, t: 1}, {k: a, t: 10}]}
    expect: {changed: [{k: a, n: 2}, {k: b, n: 1}], whole: [{k: a, n: 2}, {k: b, n: 1}]}
  - send: {e: [{k: b, t: 12}, {k: a, t: 20}]}
    expect: {changed: [{k: a, n: 3}, {k: b, n: 1}], whole: [{k: a, n: 3}, {k: b, n: 1}]}
  - send: {e: [{k: a, t: 23}]}
    expect: {changed: [{k: a, n: 4}]}
  - send: {e: [{k: a, t: 24}]}
    expect: {changed: [{k: a, n: 5}], whole: [{k: a, n: 5}]}
---
name: the first rows of each window, of rows and of groups
pipeline:
  sources:
    e: {schema: "k STRING, t INT, v INT", watermark: {column: timestamp_seconds(t) AS ts, delay: 0s}}
  queries:
    numbered:
      sql: SELECT t, r FROM (SELECT t, row_number() OVER (PARTITION BY window(ts, '10 seconds') ORDER BY v DESC) AS r FROM e) WHERE r <= 2
    ranked:
      sql: SELECT t, r FROM (SELECT t, rank() OVER (PARTITION BY window(ts, '10 seconds') ORDER BY 60 DIV v) AS r FROM e) WHERE r < 3
    busiest:
      sql: |
        SELECT s, k, n FROM (
          SELECT unix_seconds(window.start) AS s, k, count(*) AS n, dense_rank() OVER (PARTITION BY window ORDER BY count(*) DESC) AS r
          FROM e GROUP BY window(ts, '10 seconds', '5 seconds'), k)
        WHERE r = 1
partitions: {e: 2}
steps:
  - send: {e: [{k: a, t: 1, v: 5}, {k: a, t: 3, v: 6}, {k: b, t: 6, v: 1}, {k: c, t: 10, v: 1}, {k: b, t: 2, v: 5, _partition: 1}]}
    expect: {numbered: [], ranked: [], busiest: []}
  - send: {e: [{k: b, t: 7, v: 0, _partition: 1}, {k: c, t: 10, v: 2, _partition: 1}]}
    expect:
      numbered: [{t: 3, r: 1}, {t: 1, r: 2}]
      ranked: [{t: 3, r: 1}, {t: 1, r: 2}, {t: 2, r: 2}]
      busiest: [{s: -5, k: a, n: 2}, {s: 0, k: b, n: 3}]
      _rejects: [{reason: eval, query: ranked}]
  - send: {e: [{k: d, t: 9, v: 60}]}
    drain: true
    expect:
      numbered: [{t: 10, r: 1}, {t: 10, r: 2}]
      busiest: [{s: 5, k: b, n: 2}, {s: 5, k: c, n: 2}, {s: 10, k: c, n: 2}]
      _rejects: [{reason: late, query: numbered}, {reason: late, query: ranked}]
---
name: lag and running aggregates go by event time, and not by arrival
pipeline:
  sources:
    e: {schema: "k STRING, t INT, v INT", watermark: {column: timestamp_seconds(t) AS ts, delay: 5s}}
  queries:
    q:
      sql: |
        SELECT t, v - lag(v, 1, 0) OVER w AS step, row_number() OVER w AS i, sum(v) OVER w AS total,
               sum(v) OVER (PARTITION BY k ORDER BY ts ROWS 1 PRECEDING) AS two,
               count(*) OVER (ORDER BY ts RANGE BETWEEN INTERVAL 1 SECOND PRECEDING AND CURRENT ROW) AS near
        FROM e WINDOW w AS (PARTITION BY k ORDER BY ts)
    forgetful: {ttl: 3s, sql: "SELECT t, lag(t) OVER (PARTITION BY k ORDER BY ts) AS before FROM e WHERE k = 'a'"}
    growth:
      sql: SELECT sum(v) - lag(sum(v)) OVER (ORDER BY window_time(window)) AS more FROM e GROUP BY window(ts, '4 seconds')
partitions: {e: 2}
steps:
  - send: {e: [{k: a, t: 4, v: 4}, {k: a, t: 1, v: 1}, {k: a, t: 9, v: 16}, {k: b, t: 2, v: 100, _partition: 1}]}
    expect: {q: []}
  - send: {e: [{k: a, t: 3, v: 0}, {k: a, t: 4, v: 8, _partition: 1}, {k: b, t: 9, v: 200, _partition: 1}]}
    expect:
      q: [{t: 1, step: 1, i: 1, total: 1, two: 1, near: 1}, {t: 2, step: 100, i: 1, total: 100, two: 100, near: 2}]
      growth: [{more: null}]
      _rejects: [{reason: late, query: q}, {reason: late, query: forgetful}, {reason: late, query: growth}]
  - drain: true
    expect:
      q:
        - {t: 4, step: 3, i: 2, total: 13, two: 5, near: 2}
        - {t: 4, step: 4, i: 3, total: 13, two: 12, near: 2}
        - {t: 9, step: 8, i: 4, total: 29, two: 24, near: 2}
        - {t: 9, step: 100, i: 2, total: 300, two: 300, near: 2}
      forgetful: [{t: 4, before: 1}, {t: 4, before: 4}, {t: 9, before: null}]
      growth: [{more: -89}, {more: 204}]
---
name: a key that is given as text is read by the source's key_format
pipeline:
  sources:
    e: {schema: n INT, key_format: csv, key_schema: "shop STRING, till INT"}
  queries:
    q: {sql: "SELECT _key.shop AS shop, _key.till AS till, n FROM e"}
steps:
  - send: {e: [{n: 1, _key: "oslo,2"}, {n: 2, _key: {shop: bergen, till: 3}}]}
    expect:
      q: [{shop: oslo, till: 2, n: 1}, {shop: bergen, till: 3, n: 2}]
