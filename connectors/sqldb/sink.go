// Package sqldb connects weir to SQL databases: PostgreSQL, MySQL and MariaDB, SQLite, SQL Server and Oracle.
// It has the sink, the source, look-up tables, dimensions and the SQL of hooks. What sets one database apart
// from the others is in its dialect.
//
// The sink writes rows and moves their task's cursor in one transaction, so a row is stored
// exactly once however often it is offered.
package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/options"
)

// SinkType returns the sink `type: sql`.
func SinkType() connectors.SinkType { return connectors.SinkType{Name: "sql", New: newSink} }

type sinkConfig struct {
	URL string `yaml:"url" required:"true"`
	// User and Password replace the URL's, and need no escaping.
	User      string            `yaml:"user"`
	Password  connectors.Secret `yaml:"password"`
	Table     string            `yaml:"table"`
	Partition string            `yaml:"partition"`
	Statement string            `yaml:"statement"`
	// BatchRows bounds the rows that are sent together, unless it is 0.
	BatchRows   int      `yaml:"batch_rows"`
	Connections int      `yaml:"connections"`
	Key         []string `yaml:"key"`
	Create      bool     `yaml:"create"`
	CursorTable string   `yaml:"cursor_table"`
	// Timeout bounds one statement.
	Timeout time.Duration `yaml:"timeout"`
}

// opColumn says, in a sink with a key, whether a row deletes.
const opColumn = "_op"

type sink struct {
	*database
	pipeline, name string
	create         bool
	rows, cursors  design
	// op is the index of opColumn in the rows, or -1.
	op int
	// statement is the user's own, and routing names each row's table. Either may be nil.
	statement *ownStatement
	routing   *routing
	batchSize int

	// mu guards what follows, for the whole of a call.
	mu sync.Mutex
	// cursorTable is nil until the tables have been looked up.
	cursorTable *table
	// writers has one for each connection.
	writers []*writer
	// alone makes the next Write use one connection.
	alone bool
	// started tells that the tables were once found good. From then on a fault in one is an outage.
	started bool
}

func newSink(spec connectors.SinkSpec) (connectors.Sink, error) {
	config := sinkConfig{Create: true, Connections: 1, Timeout: time.Minute}
	if err := spec.Options.Decode(&config); err != nil {
		return nil, err
	}
	switch {
	case config.Timeout <= 0:
		return nil, spec.Options.Errorf("timeout", "timeout must be above zero")
	case (config.Table == "") == (config.Statement == ""):
		return nil, spec.Options.Errorf("table", "a SQL sink needs exactly one of table and statement")
	case config.BatchRows < 0:
		return nil, spec.Options.Errorf("batch_rows", "batch_rows is a number of rows above zero")
	case config.Connections < 1 || config.Connections > maxConnections:
		return nil, spec.Options.Errorf("connections", "connections must be from 1 to %d", maxConnections)
	}
	db, err := openDatabase(config, spec.Options.Path)
	if err != nil {
		return nil, spec.Options.Errorf("url", "%v", err)
	}
	s := &sink{database: db, pipeline: spec.Pipeline, name: spec.Name, create: config.Create, op: -1, batchSize: config.BatchRows}
	if db.file != "" {
		config.Connections = 1 // SQLite has one writer at a time
	}
	for range config.Connections {
		s.writers = append(s.writers, &writer{sink: s})
	}
	db.pool.SetMaxIdleConns(config.Connections + 1)
	if s.batchSize > 0 {
		db.maxRows = min(db.maxRows, s.batchSize)
	}
	if key, err := s.plan(config, spec.Schema); err != nil {
		_ = db.Close()
		return nil, spec.Options.Errorf(key, "%v", err)
	}
	return s, nil
}

// plan works out the two tables. With an error it returns the key that is at fault.
func (s *sink) plan(config sinkConfig, schema column.Schema) (key string, err error) {
	if config.Table != "" {
		if s.rows.name, err = s.parseName(config.Table); err != nil {
			return "table", err
		}
	}
	s.cursors = cursorDesign()
	if s.cursors.name, err = s.parseName(cmp.Or(config.CursorTable, defaultCursorTable)); err != nil {
		return "cursor_table", err
	}
	s.cursors.name.schema = cmp.Or(s.cursors.name.schema, s.rows.name.schema)
	if s.cursors.name == s.rows.name {
		return "table", fmt.Errorf("%s holds the sink's cursors; choose another table", s.rows.name)
	}
	if config.Statement != "" {
		return s.planStatement(config, schema)
	}
	if key, err := s.planRouting(config, schema); err != nil {
		return key, err
	}
	if len(config.Key) > 0 {
		s.op = schema.Index(opColumn)
	}
	for i, f := range schema {
		switch kind := f.Type.Kind(); {
		case i == s.op && kind != column.String:
			return "from", fmt.Errorf("%s must be a STRING, and is %s", opColumn, f.Type)
		case i == s.op, s.routing.hides(i, f):
			continue
		case kind == column.DayTime, kind == column.YearMonth:
			return "from", fmt.Errorf("column %q is an interval, which a table cannot hold; make it a number in a query", f.Name)
		}
		if err := s.checkName(f.Name); err != nil {
			return "from", fmt.Errorf("%w; rename the column with AS", err)
		}
		s.rows.fields = append(s.rows.fields, field{Field: f, source: i})
	}
	if s.rows.fields == nil {
		return "from", errors.New("the rows have no column to store")
	}
	for _, name := range config.Key {
		source := schema.Index(name)
		i := slices.IndexFunc(s.rows.fields, func(f field) bool { return f.source == source })
		switch {
		case source < 0:
			return "key", fmt.Errorf("the rows have no column %q; %s", name, options.Suggest(name, schema.Names()))
		case i < 0 || schema[source].Type.Kind().Nested():
			return "key", fmt.Errorf("column %q cannot be part of a key; select plain values for it in a query", name)
		case slices.Contains(s.rows.key, i):
			return "key", fmt.Errorf("key names %q twice", name)
		}
		s.rows.key = append(s.rows.key, i)
	}
	return "", nil
}

func (s *sink) planStatement(config sinkConfig, schema column.Schema) (key string, err error) {
	if len(config.Key) > 0 {
		return "key", errors.New("key is for a table; a statement decides by itself what a row replaces")
	} else if config.Partition != "" {
		return "partition", errors.New("partition is for a table")
	}
	if s.statement, err = s.parseOwn(config.Statement); err == nil {
		s.rows.fields, err = s.statement.fields(schema)
	}
	return "statement", err
}

func (s *sink) Describe() connectors.Description {
	if s.statement != nil {
		return connectors.Description{Target: "a statement in " + s.place, Guarantee: "exactly once: the statement and the cursor share a transaction"}
	}
	return connectors.Description{
		Target:     fmt.Sprintf("table %s in %s", s.rows.name, s.place),
		Guarantee:  "exactly once: rows and cursor share a transaction",
		AppendOnly: len(s.rows.key) == 0,
	}
}

func (s *sink) Requirements() []connectors.Requirement {
	cursors := connectors.Requirement{Kind: "ddl", Text: s.createTable(s.cursors) + ";"}
	if !s.oneTable() {
		return []connectors.Requirement{cursors}
	}
	return []connectors.Requirement{{Kind: "ddl", Text: s.createTable(s.rows) + ";"}, cursors}
}

// oneTable reports whether the rows go to a table that is known before any of them.
func (s *sink) oneTable() bool {
	return s.statement == nil && (s.routing == nil || s.routing.table.constant())
}

// Provision creates the table even under `create: false`, which only keeps a run from doing so.
func (s *sink) Provision(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(s.prepare(ctx, true))
}

// prepare looks the tables up, unless that is done. It creates missing ones only at the start:
// one that vanishes later took rows with it, which an empty twin would hide.
func (s *sink) prepare(ctx context.Context, create bool) (err error) {
	if s.cursorTable != nil {
		return nil
	}
	if s.beforeUse != nil {
		if err := s.beforeUse(ctx, s.database, !s.started); err != nil {
			return err
		}
	}
	for _, w := range s.writers {
		if err == nil {
			err = w.prepare(ctx, create && !s.started)
		}
	}
	if err == nil {
		s.cursorTable, err = s.ensure(ctx, s.cursors, !s.started)
	}
	if _, unfit := errors.AsType[mismatch](err); unfit && !s.started {
		return connectors.Permanent(err)
	} else if err != nil {
		return err
	}
	s.started = true
	return nil
}

func (s *sink) Check(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unborn != nil {
		if unborn, err := s.unborn(ctx, s.database); err != nil {
			return s.explain(err)
		} else if unborn && s.create {
			return nil
		} else if unborn {
			return s.explain(missingTable(cmp.Or(s.rows.name, s.cursors.name)))
		}
	}
	if s.oneTable() {
		if err := s.tryTable(ctx, s.rows, s.create); err != nil {
			return s.explain(err)
		}
	}
	return s.explain(s.tryTable(ctx, s.cursors, true))
}

// tryTable tries the permission to create a table or to insert into it, and rolls back.
func (s *sink) tryTable(ctx context.Context, d design, create bool) error {
	t, err := s.lookUp(ctx, d)
	var statement string
	switch {
	case err != nil:
		return err
	case t != nil:
		nulls := "NULL" + strings.Repeat(", NULL", len(t.columns)-1)
		statement = fmt.Sprintf("INSERT INTO %s (%s) SELECT %s%s WHERE 1 = 0", t.quoted, list(t.columns, "%s"), nulls, s.fromNothing)
	case !create:
		return missingTable(d.name)
	case s.transactionalDDL:
		statement = s.createTable(d)
	default:
		return nil
	}
	tx, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.end()
	_, err = tx.exec(statement)
	return err
}
