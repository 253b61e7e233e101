# What the option structs cannot say about their keys. Names, types, defaults and `required` come from the structs.
# Each entry is a section of docs/reference.md. source.NAME, table.NAME, sink.NAME and format.NAME are those of one type.
#
# An entry has:
#   title, about  its heading and its introduction
#   probe         where weir decodes it: `at` a path of a `pipeline` (whose other top-level keys are filled in) or of a `test`,
#                 and with `rest` after the common keys are split off. A block that is a struct's field needs none.
#   types, with   the probe of each type, and the keys that make one type's probe valid
#   open          other keys are allowed too
#   keys          a text, the meaning; or a mapping, with the meaning as `doc`. a.b is a key of the struct under a.
# A key may have:
#   default       one that is applied after decoding; or `unset`, the same in prose
#   words, also   the allowed words; other spellings, which also make letter case free
#   is            the kinds of value, where the field is undecoded, or also takes words
#   block, in     the entry that describes its mapping; the list or mapping around that, where the field is undecoded
#   by_hand       weir reads it without a struct
#   refused       it is in the struct only to be refused with a reason

shared:
  - &stores
    s3: {doc: For an s3:// URL., block: s3}
    azure: {doc: For an abfss:// URL., block: azure}
    hdfs: {doc: For an hdfs:// URL., block: hdfs}
  - &rolling
    partition_by: Columns that become directories.
    rollover: When the open files are closed and published.
    rollover.size: By the format's estimate; at most 64GiB.
    rollover.time: Counted from a file's first row.
    rollover.rows: No file has more rows.
    memory: What all open files of the sink may hold together, on each replica.
  - &complete
    complete: {doc: "Directories by time, each marked once it is complete.", block: complete}
  - &database
    url: "The database: postgres://, mysql://, sqlite://, sqlserver:// or oracle://. Parameters after `?` go to the driver."
    user: {doc: It needs no escaping., unset: the URL's}
    password: {doc: It needs no escaping., unset: the URL's}
  - &reading
    table: A table or view, as NAME or SCHEMA.NAME.
    query: In place of `table`, a SELECT in the database's own dialect.
    timeout: How long the database may be silent.
  - &columns
    format: {doc: A format's name or its mapping., block: format, unset: "by the ending of `glob`, `pattern` or `url`, else `json`"}
    schema: {doc: "The columns, as in `id BIGINT, pos STRUCT<lat DOUBLE, lon DOUBLE>`. Not needed if the format or the database knows them, or if the queries read only the `_` columns.", is: text}
    key_format: {doc: Decodes message keys too., block: format}
    key_schema: {doc: "The columns of a key. In a source, `_key` becomes a STRUCT of them.", is: text}
  - &topics
    topic: The topic to read.
    topics: In place of `topic`, several.
    pattern: In place of `topic`, a regular expression for whole names. It never matches Kafka's internal topics or this pipeline's own.
    start: {doc: "Where the first run starts: a word, a time such as `2026-01-01T00:00:00Z`, or a mapping.", is: text, words: [earliest, latest], block: start, default: earliest}
  - &cluster
    kafka: {doc: Another cluster., block: kafka, unset: the home cluster}
  - &registry_only
    kafka: Only for its registry.
    kafka.registry: {doc: The Schema Registry that the formats use., block: registry}
  - &tls {doc: "`true` trusts the system's authorities.", is: boolean, block: tls}
  - &eventhubs
    connection_string: That of a shared access policy. Its EntityPath is the default `topic`.
    namespace: In place of `connection_string`, for Entra ID. A name, or a whole host in another Azure cloud.
    azure: {doc: A service principal., unset: Azure's default credentials}
    azure.tenant_id: The principal's directory.
    azure.client_id: The principal's application.
    azure.client_secret: The principal's secret.
    azure.authority_host: The sign-in host of another Azure cloud.
    brokers: {doc: Another address for the namespace., unset: "the namespace, on port 9093"}
    tls: {<<: *tls, default: true}
  - &mapr
    brokers: The gateways, on port 9092 unless one is given.
    user: For SASL/PLAIN.
    password: For SASL/PLAIN.
    tls: {<<: *tls, default: false}
  - &message_key {doc: "The columns of a message's key: one as text, several as a JSON object.", unset: the column `_key`}
  - &service_sink
    topic: It must exist.
    key: *message_key
    compression: {doc: Of the batches sent., words: [none, gzip]}
    max_message: Bounds a message and a batch. A larger row is a reject.
  - &jms
    url: "amqp://HOST:5672 or amqps://HOST:5671, perhaps with USER:PASSWORD@. A list is tried in turn."
    queue: The destination, if it is a queue.
    topic: The destination, if it is a topic.
    tls: {<<: *tls, unset: on with amqps}
    sasl: How weir signs in.
    sasl.mechanism: {doc: "`external` signs in with the client certificate.", words: [plain, anonymous, external], also: [], unset: "`plain` with a user, else `anonymous`"}
    sasl.user: For `plain`.
    sasl.password: For `plain`.
    idle_timeout: {doc: A broker that sends nothing for so long is dialled again., default: 1m}
  - &aws {doc: The region and the credentials., block: aws}
  - &put_records
    aws: *aws
    key: *message_key
    id_column: {doc: "The field that is added for the row's stable id, or `none`.", unset: "`_id` for JSON, else `none`"}
    ordered: {doc: Keeps the rows of each key in order., default: true}
  - &credentials
    access_key_id: {doc: Fixed credentials., unset: the AWS SDK's default chain}
    secret_access_key: Goes with `access_key_id`.
    session_token: Goes with temporary credentials.
  - &timestamp_unit {doc: The unit of a plain number in a TIMESTAMP column. It is never guessed., words: [s, ms, us, ns]}
  - &text_files
    compression: {doc: Of files written. Files read are known by their first bytes., words: [none, gzip, zstd], also: [uncompressed]}
    encoding:
      doc: Of files read. Messages and written files are UTF-8.
      words: [auto, utf-8, utf-16le, utf-16be, windows-1252]
      also: [utf8, utf16, utf-16, utf16le, utf16be, ascii, us-ascii, cp1252, windows1252, latin1, latin-1, iso-8859-1]
  - &cells
    decimal: {doc: "The decimal mark, in reading and writing.", words: [".", ","], unset: found}
    date_order: {doc: Whether the day or the month comes first in a date such as 01/02/2026., words: [dmy, mdy], unset: found}
    timestamp_unit: *timestamp_unit
    null_value: A text that means NULL.
    <<: *text_files
  - &feed
    header_record: {doc: "A file's first record, whose fields are columns of every row.", block: record}
    footer_record: {doc: A file's last record., block: record}
  - &subjects
    subject: {doc: The subject in the Schema Registry., unset: "`TOPIC-value`, or `TOPIC-key` in `key_format`"}
    register: {doc: With `false` a sink only looks its schema up., default: true}
  - &framing {doc: Where a message has its schema's id. `none` leaves the registry out., words: [prefix, header, none], unset: "`prefix` with a registry, else `none`"}
  - &envelope {doc: Each record is a change event around a row. It adds the column `_op`., words: debezium}
  - &rate {doc: For the whole pipeline. 0 is off., is: integer}

pipeline:
  title: Pipeline file
  about: A pipeline has at least one source and one sink. A [module](modules.md) has only `params`, `include`, `sources`, `tables` and `queries`.
  probe: {at: ""}
  keys:
    name: A pipeline needs one. It is the consumer group, and the prefix of weir's own topics. Up to 100 letters, digits, `.`, `_` and `-`.
    kafka: {doc: "The home cluster, which takes the commits. Leave it out to run without Kafka.", block: kafka}
    sources: {doc: "Where rows come from, by name. A name has up to 100 letters, digits, `_` and `-`.", in: mapping, block: source}
    tables: {doc: "Look-ups, by name, which are read with JOIN.", in: mapping, block: table}
    queries: {doc: "The SQL, by name.", in: mapping, block: query}
    sinks: {doc: "Where rows go, by name.", in: mapping, block: sink}
    include: {doc: "Other files' sources, tables and queries. An item that is only a path means its `file`.", is: text, block: include}
    params: {doc: "Only in a module: its parameters with their defaults. One with `null` must be given.", by_hand: true, in: mapping, is: anything}
    hooks: {doc: SQL or commands that run at the start and around files., in: list, block: hook}
    settings: {doc: The directory of live settings., block: settings}
    timezone: {doc: "The zone of calendar functions, and of times written without one, such as `Europe/Berlin`.", default: UTC}
    batch: The micro-batches.
    batch.interval: The longest time between commits while rows arrive.
    state: Where state and commits are kept.
    state.dir: {doc: This replica's local copy of the state. It is safe to lose., unset: "`.weir/NAME`"}
    state.memory: Beyond this, a replica's groups [live in its state directory alone](large-state.md).
    state.shards: Keyed parallelism, from 1 to 4,096. It is read on the first run; `weir rescale` changes it.
    state.checkpoints: {doc: A directory or URL that takes the commits in place of Kafka. One replica then runs at a time., unset: "Kafka, or `NAME-checkpoints/` if all is local"}
    state.s3: {doc: For an s3:// URL in `checkpoints`., block: s3}
    state.azure: {doc: For an abfss:// URL in `checkpoints`., block: azure}
    state.hdfs: {doc: For an hdfs:// URL in `checkpoints`., block: hdfs}
    rejects: The records that cannot be used.
    rejects.max: {doc: "The pipeline stops when more of a source's or sink's last `over` records failed to decode, evaluate or write.", is: share, words: never}
    rejects.over: How many records `max` is judged on.
    rejects.retention: {doc: That of the topic `NAME-rejects` when weir creates it., is: duration, words: never}
    admin: Each replica's HTTP listener, with [its routes](monitoring.md).
    admin.listen: {doc: "HOST:PORT, HOST:FIRST-LAST for the first free port of a range, or `off`.", unset: "`127.0.0.1:4780`, or the next free port"}
    admin.token: The bearer token. A listener off loopback needs one, or the word `none`.
    admin.advertise: {doc: The host that the replica gives the group as its own., unset: the bound address}
    admin.name: {doc: What the replica is called in the list of replicas., unset: "`kafka.instance_id`, else its address"}
    admin.tls: {doc: "`cert` and `key` are the listener's; `ca` and `server_name` verify other replicas.", is: boolean, block: tls}
    admin.gone_for: How long a replica that has left is still listed.
    admin.query: SQL over the live state of all replicas.
    admin.query.timeout: The longest that a query may take, from 1ms to 1h.
    admin.query.retries: Without `wait_for_all`, more tries for a replica that does not answer.
    admin.query.retry_pause: The pause before another try.
    admin.query.max_result: The largest result, from 1KiB to 1GiB.
    admin.query.log_above: A larger result is logged. 0 is off.
    admin.query.max_concurrent: How many queries a replica answers at once, up to 1,024.
    admin.query.wait_for_all: With `false`, a query may be answered without the shards that cannot be reached.
    admin.query.pipelines: The files of other pipelines that a query may read.

include:
  title: Include
  about: See [modules](modules.md).
  probe: {at: "include[0]", pipeline: "include: [{file: m.yaml}]"}
  keys:
    file: The module.
    as: Puts `NAME_` before the name of each source, table and query of the module.
    with: {doc: Values for its parameters., in: mapping, is: anything}

settings:
  title: Settings directory
  about: See [live settings](settings.md).
  probe: {at: settings, pipeline: "settings: {dir: .}"}
  keys:
    dir: It holds `defaults.yaml`, and a `NAME.yaml` for any source or sink.
    reload: How often it is read again.
    group: A regular expression whose one pair of parentheses gives the group of a name.

source:
  title: Sources
  about: Every source takes these keys, and those of its type. See [the table of connectors](connectors.md).
  probe: {at: sources.s}
  types: "sources: {s: {schema: 'id INT, ts TIMESTAMP', KEYS}}"
  keys:
    type: The connector.
    watermark: {doc: "Event time, which windows need.", block: watermark}
    tombstones: {doc: "`keep` makes a message with no value a row of NULLs, with its key and headers.", words: [skip, keep]}
    on_error: {doc: "`fail` stops the pipeline at the first record that cannot be used.", words: [reject, fail]}
    <<: *columns

source.kafka:
  about: It needs one of `topic`, `topics` and `pattern`. See [Kafka](kafka.md).
  with: "topic: t"
  keys: {<<: [*topics, *cluster]}

source.files:
  about: See [the file source](file-source.md).
  with: "url: in"
  keys:
    url: A directory, or an s3://, abfss:// or hdfs:// URL.
    glob: {doc: "Which files. `*.csv` looks in the directory itself, and `**/*.csv` at every depth.", default: "**"}
    pattern: A regular expression (RE2) for the whole name below `url`.
    start: {doc: "`latest` or a time passes over the files that are there, or are older. First run only.", is: text, words: [earliest, latest]}
    every: The time between polls.
    settle: {doc: How long a file must have gone unchanged., unset: "`1s`; `0s` on S3 and HDFS"}
    archive: The directory or URL that a file moves to once its rows are in every sink.
    errors: The directory or URL that a broken file moves to.
    parallelism: {doc: "How many files are in work, and how many cores decode, at once.", unset: the number of cores}
    on_change: {doc: For a name that comes again with other content., words: [reject, read]}
    on_missing: {doc: For a file that vanishes before it has been read., words: [fail, reject]}
    <<: *stores

source.kinesis:
  about: See [Kinesis](kinesis.md).
  with: "stream: t, aws: {region: us-east-1}"
  keys:
    stream: A name, or an ARN for a stream in another account.
    aws: *aws
    start: {doc: "Where the first run starts: a word, or an arrival time.", is: text, words: [earliest, latest]}
    compression: {doc: Taken off each event. One without it is read as it is., words: [none, gzip, zstd], also: [uncompressed]}
    every: The pause between reads of a shard that has no backlog, from 200ms to 1m.
    fan_out: {doc: "`true` or a consumer's name for enhanced fan-out.", is: [boolean, text]}
    drop_strays: Skips an aggregate that has a key from outside its shard. Set it only if every producer is the KPL.

source.jms:
  about: It needs one of `queue` and `topic`. See [JMS](jms.md).
  with: "url: 'amqp://127.0.0.1:5672', queue: q"
  keys:
    <<: *jms
    selector: A JMS selector, which the broker applies.
    durable: {doc: "For a topic, the broker keeps messages while weir is away.", default: true}
    shared: For a topic, other consumers of the subscription take a share of its messages.
    subscription: {doc: The name of a durable or shared subscription., unset: "`PIPELINE-SOURCE`"}
    client_id: {doc: "With `subscription`, it identifies the subscription.", unset: "`weir-PIPELINE-SOURCE`; none if shared"}
    max_unacked: How many messages may wait for a commit.
    max_unacked_bytes: How much may wait for a commit.
    max_message: A larger message is a reject. At most 64MiB.
    remember: {doc: How many of the latest message ids are kept., default: 100000}

source.http:
  about: See [the HTTP source](http.md).
  with: "listen: '127.0.0.1:8080'"
  keys:
    listen: HOST:PORT, for this source alone.
    token: The bearer token. A listener off loopback needs one, or the word `none`.
    tls: {doc: The listener's `cert` and `key`., block: tls}
    advertise: {doc: HOST or HOST:PORT at which other replicas reach this one., unset: "the host of `listen`, or the machine's name"}
    lines: {doc: "`true` makes a record of each line, and `false` of each body.", unset: by the body}
    max_request: The largest body, after gzip is undone. At most 64MiB.
    max_waiting: {doc: The memory for requests that are being read or wait for a commit., unset: "`64MiB`, or twice `max_request`"}
    timeout: The longest time to send a request, and then to wait for its commit.
    remember: How many of the latest idempotency keys are kept.

source.sql:
  about: It needs one of `table` and `query`. See [the SQL source](sql-source.md).
  with: "url: 'sqlite://a.db', table: t, cursor: id"
  keys:
    cursor: The column that rises. An integer, a decimal, a date, a time or text.
    key: Columns that are never NULL, and that with the cursor tell rows apart.
    start: {doc: "`latest` passes over the rows that are there. First run only.", words: [earliest, latest]}
    every: The pause between polls.
    late: How late a transaction may commit.
    watch_rows: How many rows are read ahead while weir watches for late ones.
    <<: [*database, *reading]

source.eventhubs:
  about: See [Event Hubs](event-hubs.md).
  with: "namespace: n, topic: t"
  keys: {<<: [*eventhubs, *topics, *registry_only]}

source.mapr:
  about: See [MapR Streams](event-hubs.md).
  with: "brokers: '127.0.0.1:9092', topic: t"
  keys: {<<: [*mapr, *topics, *registry_only]}

source.bulk:
  about: Files that a `file_published` [hook](hooks.md) loads. It has no rows.
  with: "url: in"
  keys:
    url: A directory, or an s3://, abfss:// or hdfs:// URL.
    glob: Which files.
    settle: {doc: How long a file must be seen unchanged., unset: "`1s`; `0s` on S3 and HDFS"}
    every: The pause between listings.
    <<: *stores

watermark:
  title: Watermark
  about: A window closes when the lowest watermark of all partitions reaches its end.
  probe: {at: sources.s.watermark, pipeline: "sources: {s: {type: kafka, topic: t, schema: ts TIMESTAMP, watermark: {column: ts, delay: 1s}}}"}
  keys:
    column: A TIMESTAMP column, `_timestamp`, or an expression that adds one, such as `timestamp_millis(t) AS ts`.
    delay: How far a partition's watermark stays behind its greatest event time.
    advance: {doc: "`row` moves it after every row, so that results depend on the topic's content alone. `batch` moves it between micro-batches, as Spark does.", words: [row, batch], unset: "`row`; `batch` for files"}
    idle: {doc: A partition that is read to its end and silent for this long follows the others., is: duration, words: never}
    when_quiet: {doc: "`advance` lets the watermark move with the clock once all partitions are idle, so that the last window closes.", words: [hold, advance]}
    max_ahead: {doc: A row dated further past its arrival is a reject., is: duration, words: never}

start:
  title: Start in a topic
  about: One of these. A partition that it does not name starts at its earliest record.
  probe: {at: sources.s.start, pipeline: "sources: {s: {type: kafka, topic: t, start: {group: g}}}"}
  keys:
    group: The committed offsets of this consumer group.
    offsets: {doc: "Offsets by partition, as in `{0: 12}`, or by topic, as in `{rides: {0: 12}}`.", is: anything}
    spark: The end of the last committed batch in a local copy of a Spark query's checkpoint.

table:
  title: Tables
  about: Every [look-up table](tables.md) takes these keys, and those of its type. `id`, `on_change` and `version` are for a [dimension](dimensions.md).
  probe: {at: tables.t, pipeline: "tables: {t: {type: sql, url: 'sqlite://a.db', table: t, key: id, on_miss: insert, id: {column: n}}}"}
  types: "tables: {t: {schema: id INT, KEYS}}"
  keys:
    type: Where the rows come from.
    key: The columns that rows are fetched by, or a dimension's natural key.
    refresh: {doc: The pause between loads., is: duration, words: never, unset: "`10m`; `10s` for a topic"}
    on_miss: {doc: "For a row with no match. `none`: what the join says. `reject`: it is a reject. `fetch`: the database is asked first. `insert`: the table is a dimension.", words: [none, fetch, insert, reject]}
    preload: With `false` the table is never read whole, only fetched.
    memory: The limit on the rows with their indexes, up to 2GiB.
    cache: What was fetched, or a dimension's members.
    cache.memory: Its limit, up to 2GiB.
    cache.expire: How long a fetched key is kept.
    id: A dimension's surrogate key.
    id.column: An identity or auto-increment column.
    id.sequence: An existing sequence that ids are taken from.
    on_change: {doc: "`keep` never changes a member, `overwrite` updates it (type 1), and `version` adds a row (type 2).", words: [keep, overwrite, version], default: keep}
    version: The columns that date a version.
    version.from: {doc: When it starts., default: valid_from}
    version.to: {doc: When it ends., default: valid_to}
    version.current: {doc: A flag that weir keeps up., unset: "`is_current`, if there is one"}
    version.open: {doc: "What `to` holds in the current version, such as `9999-12-31`.", unset: "NULL"}
    <<: *columns

table.sql:
  about: It needs one of `table` and `query`.
  with: "url: 'sqlite://a.db', table: t"
  keys:
    <<: [*database, *reading]
    create: {doc: Creates a dimension's table if it is missing., unset: "`true` with a `schema`"}
    statements: Your own SQL for a dimension, in place of weir's.
    statements.precache: Fills the cache, at the start and at each refresh.
    statements.select: Finds every version of one member.
    statements.insert: Adds one row.

table.files:
  with: "url: t.csv"
  keys:
    url: A file or a directory, in any [store](stores.md).
    glob: {doc: Which files of a directory., unset: every file}
    <<: *stores

table.kafka:
  with: "topic: t"
  keys:
    topic: Usually a compacted one.
    <<: *cluster

query:
  title: Queries
  probe: {at: queries.q, pipeline: "queries: {q: {sql: SELECT * FROM s}}"}
  keys:
    sql: See [SQL](sql.md). A query that no sink reads is checked and does not run.
    mode: {doc: "`append` emits each window once, when it closes. `update` emits the groups that changed in a micro-batch. `complete` emits the whole result whenever it changed.", words: [append, update, complete]}
    dedupe: Keeps one row of the result for each key.
    dedupe.key: The columns that tell rows apart.
    dedupe.within: The others are dropped within this much event time of that row.
    ttl: For an aggregate with no window, a group is forgotten this long, in event time, after its last row.
    process: Gives the result to a keyed function of [your Go program](go.md).
    process.function: The function's name.
    process.key: Rows that agree in these columns share a state.
    process.with: {doc: The function's own keys., in: mapping, is: anything}
    on_error: {doc: "`fail` stops the pipeline at the first row that cannot be evaluated.", words: [reject, fail]}

sink:
  title: Sinks
  about: Every sink takes these keys, and those of its type. See [the table of connectors](connectors.md).
  probe: {at: sinks.o}
  types: "sinks: {o: {from: s, KEYS}}"
  keys:
    from: A query, a source, or `_rejects`.
    type: The connector.
    format: {doc: A format's name or its mapping. A database takes none., block: format, unset: "`parquet` for files, else `json`"}
    key_format: {doc: The format of message keys., block: format}
    changes: {doc: Lets a sink that can only append take an `update` or `complete` query. It then holds every version of a row., words: append}
    on_error: {doc: "`fail` stops the pipeline at the first row that the sink refuses.", words: [reject, fail]}

sink.kafka:
  about: See [Kafka](kafka.md).
  with: "topic: u"
  keys:
    topic: The topic to write.
    key: *message_key
    create: {doc: Creates the topic if it is missing., default: true}
    partitions: {doc: Used only to create the topic., unset: the cluster's}
    replication: {doc: Used only to create the topic., unset: the cluster's}
    retention: {doc: Used only to create the topic., is: duration, words: never, unset: the cluster's}
    topic_config: "Used only to create the topic, as in `{cleanup.policy: compact}`."
    <<: *cluster

sink.files:
  about: See [files](files.md).
  with: "url: out"
  keys:
    url: A directory, or an s3://, abfss:// or hdfs:// URL.
    <<: [*rolling, *complete, *stores]

sink.sql:
  about: It needs one of `table` and `statement`. See [databases](databases.md).
  with: "url: 'sqlite://a.db', table: t"
  keys:
    table: TABLE or SCHEMA.TABLE. A column can choose it.
    statement: In place of `table`, your own SQL, run for each row.
    key: With a key the sink upserts, and without one it inserts.
    create: Creates the table if it is missing.
    partition: In MySQL, MariaDB and Oracle, the partition to insert into. Not with `key`.
    cursor_table: {doc: "In the table's schema, and created if missing. Sinks may share it.", default: weir_cursors}
    timeout: The longest wait for one statement.
    batch_rows: {doc: The most rows in one INSERT or COPY., unset: what suits the database}
    connections: How many transactions a replica runs at once, up to 64.
    <<: *database

sink.delta:
  about: See [Delta Lake](delta.md).
  with: "url: out"
  keys:
    url: The table's directory, in any [store](stores.md).
    add_columns: Adds a column, or a field of a struct, that the table lacks.
    <<: [*rolling, *stores]

sink.hive:
  about: See [Hive](hive.md).
  with: "metastore: 'thrift://127.0.0.1:9083', table: t, url: out"
  keys:
    metastore: The metastore's URIs, tried in turn.
    table: DATABASE.NAME, or NAME in `default`. The database must exist.
    url: The table's directory, in any [store](stores.md).
    location: {doc: How the metastore and its readers spell that directory., unset: the `url`}
    create: Creates a missing table, with its first file.
    timeout: For one call to the metastore.
    <<: [*rolling, *complete, *stores]

sink.hbase:
  about: See [HBase](hbase.md).
  with: "url: 'http://127.0.0.1:8080', table: t, key: id"
  keys:
    url: The REST gateway.
    table: NAME or NAMESPACE:NAME. The namespace must exist.
    key: {doc: "The columns of the row key, as text, joined by `|`.", unset: the column `_key`}
    timestamp: {doc: The column of the cells' timestamp., unset: the column `_timestamp`}
    family: The family of each column that `columns` does not name.
    columns: From a column to FAMILY or FAMILY:QUALIFIER.
    encoding: {doc: How values become bytes., words: [text, binary]}
    nulls: {doc: A NULL deletes the column's older versions. With `skip` they stay., words: [delete, skip]}
    create: Creates the table if it is missing.
    user: For basic authentication.
    password: For basic authentication.
    tls: *tls
    timeout: For one request.

sink.snowflake:
  about: See [Snowflake](snowflake.md).
  with: "account: a, user: u, database: d, table: t"
  keys:
    account: What comes before `.snowflakecomputing.com`, such as `myorg-myaccount`.
    user: Who signs in, with a key pair.
    private_key: The user's key, as a path or PEM text. The sink needs one.
    passphrase: For an encrypted key.
    password: {doc: Only key pairs are taken., refused: true}
    role: {doc: The role that the sink works in., unset: the user's default}
    warehouse: {doc: The warehouse that loads the rows., unset: the user's default}
    database: The table's database.
    schema: The table's schema.
    table: The table's name.
    key: With a key the sink upserts, and without one it inserts.
    create: Creates the table if it is missing.
    cursor_table: The table of cursors, in the same schema.
    buffer: How long committed rows gather before a load.
    timeout: The longest wait for one statement or upload.
    url: {doc: "Another address, as a scheme and a host.", unset: the account's}
    tls: *tls

sink.kinesis:
  about: See [Kinesis](kinesis.md).
  with: "stream: t, aws: {region: us-east-1}"
  keys:
    stream: The stream's name or ARN.
    <<: *put_records

sink.firehose:
  about: See [Firehose](kinesis.md).
  with: "stream: t, aws: {region: us-east-1}"
  keys:
    stream: The stream's name. Its source must be Direct PUT.
    newline: {doc: "Ends each record with a line feed, since Firehose joins them.", unset: "`true`, but not for Avro, Protobuf and binary"}
    <<: *put_records

sink.jms:
  about: It needs one of `queue` and `topic`. See [JMS](jms.md).
  with: "url: 'amqp://127.0.0.1:5672', queue: q"
  keys:
    <<: *jms
    message: {doc: The kind of message. `map` has an entry for each column and no `format`., words: [text, bytes, map], unset: "`text` for a text format, else `bytes`"}
    key: {doc: The columns that make JMSXGroupID., unset: the column `_key`}
    properties: Columns that are also sent as properties, for selectors.
    priority: JMSPriority.
    ttl: How long the broker keeps a message.
    max_message: A larger row is a reject.
    timeout: A broker that takes nothing for so long is an outage.

sink.eventhubs:
  about: See [Event Hubs](event-hubs.md).
  with: "namespace: n, topic: u"
  keys:
    <<: [*eventhubs, *service_sink, *registry_only]
    idempotent: {doc: Lets the service drop the repeats of a retry., default: true}

sink.mapr:
  about: See [MapR Streams](event-hubs.md).
  with: "brokers: '127.0.0.1:9092', topic: u"
  keys:
    <<: [*mapr, *service_sink, *registry_only]
    idempotent: {doc: Lets the service drop the repeats of a retry., default: false}

sink.console:
  about: Prints rows to standard output. It has no keys of its own.

complete:
  title: Completion markers
  about: See [completion markers](completion.md).
  keys:
    every: {doc: "The length of a period, in whole minutes that divide a day.", default: 1h}
    marker: {doc: "A file name that starts with `_` or a dot, so that readers skip it.", default: _SUCCESS}
    column: {doc: The column that gives a row its period., unset: the first that fits}

format:
  title: Formats
  about: "A format is a name, such as `json`, or a mapping, such as `{type: csv, delimiter: \";\"}`."
  probe: {at: sources.s.format, pipeline: "sources: {s: {type: kafka, topic: t, format: {type: json}}}"}
  types: "sources: {s: {type: files, url: in, schema: id STRING, format: {KEYS}}}"
  keys:
    type: The format's name.

format.json:
  about: See [formats](formats.md) and [the Schema Registry](registry.md).
  keys:
    timestamp_unit: *timestamp_unit
    envelope: *envelope
    framing: {doc: Where a message has its schema's id. `none` leaves the registry out., words: [prefix, header, none]}
    <<: [*subjects, *text_files]

format.avro:
  about: See [Avro](avro-protobuf.md).
  keys:
    schema_file: The reader's schema. For bare messages it is the writer's too.
    writer_schemas: Other schema files that single-object messages may name by their fingerprint.
    framing: {<<: *framing, words: [prefix, header, none, single_object]}
    envelope: *envelope
    timestamp_unit: *timestamp_unit
    compression: {doc: Of files written., words: [snappy, deflate, none]}
    <<: *subjects

format.protobuf:
  about: See [Protobuf](avro-protobuf.md).
  keys:
    schema_file: A `.proto` file, or under any other ending a descriptor set.
    import_paths: Directories that imports start from, besides that of the file.
    message: {doc: "The type, by its full name or its last parts.", unset: "the one that no other uses, or a subject's first"}
    framing: *framing
    timestamp_unit: *timestamp_unit
    <<: *subjects

format.parquet:
  about: See [formats](formats.md).
  keys:
    compression: {doc: Of the pages written., words: [snappy, zstd, gzip, none], also: [uncompressed]}
    row_group_size: A row group is held in memory, compressed, up to this size. From 64KiB to 1GiB.

format.csv:
  about: See [text formats](text-formats.md). What is "found" is worked out from each file.
  keys:
    delimiter: {doc: "One character, or `tab`.", unset: "found; `,` in messages and output"}
    quote: {doc: "One character, or `none`.", default: '"'}
    header: {doc: "With `false`, columns go by position.", default: true}
    skip_rows: {doc: Lines above the header., unset: found}
    comment: Lines that start with this are passed over.
    trim: {doc: Drops spaces around unquoted text., unset: found}
    allow_missing: Reads a column that the header lacks as NULL. Otherwise the file is refused.
    total_row: {doc: For a row that starts with a word such as Total and has only numbers and gaps., words: [skip, keep], unset: it is a reject}
    escape_formulas: Writes `'` before text that a spreadsheet would run.
    crlf: Ends written lines with CRLF.
    <<: [*cells, *feed]

format.fixed:
  about: See [text formats](text-formats.md).
  with: "widths: 4"
  keys:
    widths: The width of each column, in characters.
    header: Whether a line of names comes first.
    skip_rows: Lines to pass over at the top.
    <<: [*cells, *feed]

format.xml:
  about: See [text formats](text-formats.md).
  keys:
    row_tag: {doc: "The element that is a row, at any depth.", unset: found; written as `row`}
    root_tag: {doc: The root of a written file., default: rows}
    <<: *cells

format.text:
  about: One column of text, a line or a message for each row.
  keys: {<<: *text_files}

format.binary:
  about: One column of bytes. It has no keys of its own.

record:
  title: Header and footer records
  about: See [the file source](file-source.md).
  keys:
    prefix: In `csv` the whole first field. In `fixed` the first characters.
    schema: {doc: "The fields after the prefix, all of them.", is: text}
    widths: In `fixed`, the width of each of those fields.
    count: {doc: The footer's field that has the number of rows. `true` if that is its only field., is: [boolean, text]}

hook:
  title: Hooks
  about: A hook has `sql` with its `url`, or else `exec`. It runs at least once. See [hooks](hooks.md).
  probe:
    - {at: "hooks[0]", pipeline: "hooks: [{when: load_started, exec: ['true']}]"}
    - {at: "hooks[0]", rest: true, pipeline: "hooks: [{when: startup, exec: ['true']}]"}
    - {at: "hooks[0]", rest: true, pipeline: "hooks: [{when: startup, url: 'sqlite://a.db', sql: SELECT 1}]"}
  keys:
    when:
      doc: The moment.
      words: [startup, file_started, file_succeeded, file_failed, file_finished, load_started, file_published, load_succeeded, load_failed, load_finished]
    source: {doc: Limits the hook to one source., unset: all that have the moment}
    sink: {doc: Limits the hook to one sink., unset: all that have the moment}
    sql: {doc: "Statements, in which a `:name` is bound and never spliced.", is: text, block: dialects}
    exec: {doc: The program and its arguments., in: list, is: text}
    env: More variables for the command.
    stdin: {doc: "Gives the command the file's content, at the moments of a load.", words: file}
    timeout: {doc: The limit on one try., unset: "`1m`; `1h` for `file_published`"}
    retries: {doc: More tries before `on_error` applies., default: 0}
    on_error: {doc: "What follows a failure. `reject` fails the file, at `file_started`, `load_started` and `file_published`.", words: [fail, retry, ignore, reject]}
    workers: For `file_published`, how many files a replica loads at once, up to 16.
    delete: For `file_published`, `false` keeps a sink's files after their load.
    errors: For `file_published`, where a rejected file is moved.
    <<: *database

dialects:
  title: SQL by database
  about: A hook's `sql` may have a text for each database. Its `url` chooses one.
  probe: {at: "hooks[0].sql", pipeline: "hooks: [{when: startup, url: 'sqlite://a.db', sql: {sqlite: SELECT 1}}]"}
  keys:
    postgres: For PostgreSQL.
    mysql: For MySQL and MariaDB.
    sqlite: For SQLite.
    sqlserver: For SQL Server.
    oracle: For Oracle.

kafka:
  title: Kafka cluster
  about: See [Kafka](kafka.md).
  probe: {at: kafka}
  keys:
    brokers: HOST:PORT items. One item may hold several, with commas between.
    tls: {<<: *tls, default: false}
    sasl: How weir signs in.
    sasl.mechanism: {doc: "`aws-msk-iam` finds credentials as the AWS CLI does.", words: [plain, scram-sha-256, scram-sha-512, oauthbearer, aws-msk-iam], also: []}
    sasl.user: For `plain` and SCRAM.
    sasl.password: For `plain` and SCRAM.
    sasl.token: For `oauthbearer`, a fixed token.
    sasl.token_file: In place of `token`, a file that is read for each connection.
    sasl.token_url: In place of `token`, an endpoint that grants tokens for client credentials.
    sasl.client_id: For `token_url`.
    sasl.client_secret: For `token_url`.
    sasl.scope: For `token_url`.
    sasl.extensions: For `oauthbearer`, SASL extensions.
    registry: {doc: The Schema Registry that the formats use., block: registry}
    group: {doc: "The consumer group, and the prefix of transactional ids.", unset: the pipeline's name}
    instance_id: Static membership. Of two processes with one id, the older stops.
    session_timeout: How long a silent replica keeps its tasks.
    transaction_timeout: The longest that one commit may take.
    client_id: {doc: For the brokers' logs and quotas., unset: "`weir-NAME`"}
    internal: Weir's own topics.
    internal.prefix: {doc: The start of their names., unset: the pipeline's name}
    internal.create: With `false` they must exist. `weir setup` creates them.
    internal.replication: {doc: For the topics that weir creates., unset: the cluster's}
    internal.min_insync: {doc: For the topics that weir creates., unset: the cluster's}

registry:
  title: Schema Registry
  about: See [the Schema Registry](registry.md).
  probe:
    at: kafka.registry
    pipeline: |
      kafka: {brokers: ['127.0.0.1:9092'], registry: {url: 'http://127.0.0.1:8081'}}
      sources: {s: {type: kafka, topic: t, format: avro}}
  keys:
    url: Its addresses, tried in order.
    user: For basic authentication.
    password: For basic authentication.
    token: A fixed bearer token.
    tls: *tls
    timeout: For one request to one address.

tls:
  title: TLS
  about: Each of `ca`, `cert` and `key` is a path or PEM text. Renewed files need no restart.
  keys:
    ca: {doc: The authority to trust., unset: the system's}
    cert: Weir's own certificate.
    key: That certificate's key, which must not be encrypted.
    server_name: {doc: The name to expect in the server's certificate., unset: its host}

aws:
  title: AWS
  keys:
    region: {doc: The stream's region., unset: "`AWS_REGION`, or that of the stream's ARN"}
    endpoint: Another server, such as `http://127.0.0.1:4567`.
    profile: A profile of the shared files.
    role_arn: A role to assume.
    external_id: For assuming that role.
    <<: *credentials

s3:
  title: S3
  about: See [stores](stores.md).
  keys:
    endpoint: Another server, such as `http://127.0.0.1:9000`, addressed path-style.
    region: {doc: The bucket's region., unset: "the AWS environment's, else `us-east-1`"}
    <<: *credentials

azure:
  title: Azure Data Lake Storage
  about: See [stores](stores.md).
  keys:
    account_key: One of the storage account's keys.
    sas_token: A SAS for the container.
    endpoint: {doc: "Another address, such as Azurite's.", unset: "the URL's host, with `blob` for `dfs`"}

hdfs:
  title: HDFS
  about: See [stores](stores.md).
  keys:
    config_dir: {doc: It has `core-site.xml` and `hdfs-site.xml`. The other keys overrule them., unset: "`HADOOP_CONF_DIR`, else below `HADOOP_HOME`, else `/etc/hadoop/conf`"}
    namenodes: {doc: RPC addresses. The port is 8020 unless given., unset: "those of the URL's name service, else its host"}
    user: {doc: "Who weir is, without Kerberos.", unset: "`HADOOP_USER_NAME`, else the process's"}
    use_datanode_hostname: {doc: "Reaches data nodes by name, not by IP address.", unset: "`dfs.client.use.datanode.hostname`"}
    data_transfer_protection: {doc: How traffic with data nodes is protected., words: [authentication, integrity, privacy], unset: "`dfs.data.transfer.protection`"}
    kerberos: {doc: Signs in with Kerberos., unset: on if `hadoop.security.authentication` says so}
    kerberos.principal: Who weir signs in as, with `keytab`.
    kerberos.keytab: The file of that principal's keys.
    kerberos.ticket_cache: {doc: "Without a keytab, the file that `kinit` fills.", unset: "`KRB5CCNAME`, else `/tmp/krb5cc_UID`"}
    kerberos.config: {doc: The Kerberos configuration file., unset: "`KRB5_CONFIG`, else `/etc/krb5.conf`"}
    kerberos.service_principal: {doc: The name nodes' principal. `_HOST` stands for each one's host., unset: "`dfs.namenode.kerberos.principal`"}

settings-file:
  title: Settings file
  about: See [live settings](settings.md).
  keys:
    limits: Rates, for each second. Above a soft limit weir warns, and at a hard one it slows the stream.
    limits.rows: In records or rows.
    limits.rows.soft: *rate
    limits.rows.hard: *rate
    limits.bytes: In bytes.
    limits.bytes.soft: {<<: *rate, is: size}
    limits.bytes.hard: {<<: *rate, is: size}
    read_ahead: For sources.
    read_ahead.records: {doc: The most records that a replica holds unread., is: integer, unset: the source's own}
    read_ahead.per_fetch: {doc: The most records asked for at once., is: integer, unset: the source's own}
    buffer: {doc: "For sinks, how long committed rows gather before a write. 0 sends at once.", is: duration, unset: the sink's own}
    durable: {doc: "`false` lets a `jms`, `eventhubs` or `mapr` sink write without waiting for durability.", is: boolean, default: true}
    rollover: For sinks, in place of the pipeline file's.
    rollover.size: {doc: By the format's estimate., is: size}
    rollover.rows: {doc: No file has more rows., is: integer}
    rollover.time: {doc: Counted from a file's first row., is: duration}
    topic: For sinks, only when weir creates the topic.
    topic.retention: {doc: How long it keeps records., is: duration, words: never, unset: the cluster's}
    topic.replication: {doc: Its replication factor., is: integer, unset: the cluster's}
    topic.min_insync: {doc: Its least number of replicas in sync., is: integer, unset: the cluster's}
    batch: In place of the pipeline file's.
    batch.interval: {doc: The lowest in any file holds., is: duration}
    log_level: {doc: The most detailed in any file holds., words: [data, debug, info, warn, error], also: [], unset: "`--log-level`"}

test-file:
  title: Test file
  about: See [testing](testing.md).
  probe: &test
    at: ""
    test: "{pipeline: {sources: {s: {schema: id INT}}, queries: {q: {sql: SELECT * FROM s}}}, steps: [{drain: true}]}"
  keys:
    name: What the report calls the test.
    pipeline: {doc: "A path, or the pipeline itself. A source there needs only `format`, `schema` and `watermark`.", is: anything}
    partitions: How many each source has. The default is 1.
    tables: {doc: "The rows of each look-up, as a list or as `{schema, rows}`.", is: anything}
    steps: {doc: "Each is one micro-batch, run until nothing more comes out.", block: step}

step:
  title: Step of a test
  probe: {<<: *test, at: "steps[0]"}
  keys:
    tables: {doc: "New rows for look-ups, in place of all that they had.", is: anything}
    send: {doc: "Rows, by source. `null` is a tombstone.", in: list, block: row}
    wait: Moves the test's clock.
    drain: Closes every open window.
    expect: {doc: "The rows that come out in this step, by query or `_rejects`. `[]` means none.", in: list, is: anything}

row:
  title: Row of a test
  about: Every other key is a field.
  open: true
  keys:
    _value: {doc: "Raw text in the source's format, in place of fields. `null` is a tombstone.", by_hand: true, is: anything}
    _key: {doc: "Text, or a mapping for a JSON key.", by_hand: true, is: anything}
    _headers: {doc: "A mapping, or where a name repeats a list of `{key, value}`.", by_hand: true, is: anything}
    _partition: {doc: The record's partition., by_hand: true, is: integer, default: 0}
    _timestamp: {doc: The message's time., by_hand: true, is: text, unset: the test's clock}
