# Loads sales files into a star schema. DB may name a SQLite, PostgreSQL or MariaDB database.
name: sales-mart
state: {checkpoints: sales-mart-checkpoints}

sources:
  sales:
    type: files
    url: in
    glob: "*.csv"
    archive: archive
    errors: errors
    format:
      type: csv
      header: false
      header_record: {prefix: H, schema: booking_date DATE}
      footer_record: {prefix: T, schema: row_count BIGINT, count: row_count}
    schema: >
      sale_id BIGINT, product STRING, model STRING, customer STRING, city STRING, employee INT, role STRING,
      supplier STRING, channel STRING, promotion STRING, quantity INT, amount DECIMAL(12,2)

tables:
  product:
    type: sql
    url: "${DB:-sqlite://mart.db}"
    table: product_dim
    schema: product_id BIGINT, name STRING, model STRING
    key: [name, model]
    id: {column: product_id}
    on_miss: insert
  customer:
    type: sql
    url: "${DB:-sqlite://mart.db}"
    table: customer_dim
    schema: customer_id BIGINT, code STRING, city STRING, valid_from DATE, valid_to DATE, is_current BOOLEAN
    key: [code]
    id: {column: customer_id}
    on_miss: insert
    on_change: version      # a customer who moves gets a new row, and old sales keep the old one
  employee:
    type: sql
    url: "${DB:-sqlite://mart.db}"
    table: employee_dim
    schema: employee_id BIGINT, badge INT, role STRING
    key: [badge]
    id: {column: employee_id}
    on_miss: insert
    on_change: overwrite    # only the role that was seen last is kept
  supplier:
    type: sql
    url: "${DB:-sqlite://mart.db}"
    table: supplier_dim
    schema: supplier_id BIGINT, name STRING
    key: [name]
    id: {column: supplier_id}
    on_miss: insert
  channel:
    type: sql
    url: "${DB:-sqlite://mart.db}"
    table: channel_dim
    schema: channel_id BIGINT, name STRING
    key: [name]
    id: {column: channel_id}
    on_miss: insert
  promotion:
    type: sql
    url: "${DB:-sqlite://mart.db}"
    table: promotion_dim
    schema: promotion_id BIGINT, code STRING
    key: [code]
    id: {column: promotion_id}
    on_miss: insert

queries:
  facts:
    sql: |
      SELECT sale_id, booking_date, product_id, customer_id, employee_id, supplier_id, channel_id, promotion_id,
             quantity, amount
      FROM sales s
      JOIN product p ON p.name = s.product AND p.model = s.model
      JOIN customer c ON c.code = s.customer AND c.city = s.city AND c.valid_from <= s.booking_date
      JOIN employee e ON e.badge = s.employee AND e.role = s.role
      JOIN supplier su ON su.name = s.supplier
      JOIN channel ch ON ch.name = s.channel
      LEFT JOIN promotion pr ON pr.code = s.promotion

sinks:
  mart: {from: facts, type: sql, url: "${DB:-sqlite://mart.db}", table: sales_fact}

hooks:
  - when: startup
    url: "${DB:-sqlite://mart.db}"
    sql: >
      CREATE TABLE IF NOT EXISTS load_metrics (
        file VARCHAR(255) PRIMARY KEY, booking_date DATE, status VARCHAR(16), row_count BIGINT, reject_count BIGINT,
        started TIMESTAMP(6) NULL, finished TIMESTAMP(6) NULL, error TEXT)
  - when: startup
    url: "${DB:-sqlite://mart.db}"
    sql:
      postgres: "${file:sql/postgres.sql}"
      mysql: "${file:sql/mysql.sql}"
      sqlite: SELECT 1      # it has no stored procedures
  # A hook can run twice after a crash, so a file's second entry replaces its first.
  - when: file_finished
    url: "${DB:-sqlite://mart.db}"
    sql:
      postgres: CALL log_load(:file, :booking_date, :status, :rows, :rejects, :started, :finished, :error)
      mysql: CALL log_load(:file, :booking_date, :status, :rows, :rejects, :started, :finished, :error)
      sqlite: REPLACE INTO load_metrics VALUES (:file, :booking_date, :status, :rows, :rejects, :started, :finished, :error)
