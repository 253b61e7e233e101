package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/options"
)

// TableType returns the table `type: sql`: the rows of a table, a view or a query.
func TableType() connectors.TableType { return connectors.TableType{Name: "sql", New: newLookup} }

const (
	// readRows is how many rows are handed over at a time.
	readRows = 1024
	// sampleRows is how many rows are looked at for the type of a column that SQLite does not declare.
	sampleRows = 1000
)

type lookup struct {
	*database
	// One of table and text is set.
	table tableName
	text  string
	// declared is the schema that the pipeline gives, or nil.
	declared column.Schema
	// known is what the last statement that worked was made from.
	known atomic.Pointer[relation]
}

// relation is what rows are selected from.
type relation struct {
	// from is what follows FROM.
	from    string
	columns []*sql.ColumnType
}

func newLookup(spec connectors.TableSpec) (connectors.Table, error) {
	config := struct {
		URL       string            `yaml:"url" required:"true"`
		User      string            `yaml:"user"`
		Password  connectors.Secret `yaml:"password"`
		Table     string            `yaml:"table"`
		Query     string            `yaml:"query"`
		Timeout   time.Duration     `yaml:"timeout"`
		Dimension dimensionConfig   `yaml:",inline"`
	}{Timeout: time.Minute}
	if err := spec.Options.Decode(&config); err != nil {
		return nil, err
	}
	l := &lookup{text: strings.TrimRight(config.Query, "; \t\r\n"), declared: spec.Schema}
	if (config.Table == "") == (l.text == "") {
		return nil, spec.Options.Errorf("query", "a SQL table needs exactly one of table and query")
	}
	if config.Timeout <= 0 {
		return nil, spec.Options.Errorf("timeout", "timeout must be above zero")
	}
	var err error
	l.database, err = openDatabase(sinkConfig{URL: config.URL, User: config.User, Password: config.Password, Timeout: config.Timeout}, spec.Options.Path)
	if err != nil {
		return nil, spec.Options.Errorf("url", "%v", err)
	}
	if config.Table != "" {
		if l.table, err = l.parseName(config.Table); err != nil {
			_ = l.Close()
			return nil, spec.Options.Errorf("table", "%v", err)
		}
	}
	table, err := newDimension(l, spec, config.Dimension)
	if err != nil {
		_ = l.Close()
	}
	return table, err
}

// explain names the database in an error, and has the table looked up afresh after it.
func (l *lookup) explain(err error) error {
	if err == nil {
		return nil
	}
	l.known.Store(nil)
	return explainAt(l.place, err)
}

// describe finds the relation and its columns, and reads no row.
func (l *lookup) describe(ctx context.Context) (*relation, error) {
	if l.file != "" { // connecting would create it
		if _, err := os.Stat(l.file); err != nil {
			return nil, err
		}
	}
	r := &relation{from: "(" + l.text + "\n) weir_rows"}
	if l.text == "" {
		name, err := l.spelling(ctx)
		if err != nil {
			return nil, err
		}
		r.from = l.quoteTable(name)
	}
	err := l.each(ctx, "SELECT * FROM "+r.from+" WHERE 1 = 0", nil, func(rows *sql.Rows, _ func()) (err error) {
		r.columns, err = rows.ColumnTypes()
		return err
	})
	if err == nil {
		l.known.Store(r)
	}
	return r, err
}

// spelling returns the table's name as the database has it. One that its catalog does not
// list, as a materialized view or a synonym, stays as it was written.
func (l *lookup) spelling(ctx context.Context) (tableName, error) {
	found, err := l.findTable(ctx, l.table)
	if found == nil {
		return l.table, err
	}
	return tableName{found[0], found[1]}, nil
}

// each runs a statement for visit, which calls alive as it gets on. Silence for as long as the timeout ends it.
func (l *lookup) each(ctx context.Context, statement string, args []any, visit func(rows *sql.Rows, alive func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(l.timeout, func() {
		cancel(fmt.Errorf("no answer within %s; raise `timeout` if the database is only slow", l.timeout))
	})
	defer watchdog.Stop()
	rows, err := l.pool.QueryContext(ctx, statement, args...)
	if err == nil {
		defer rows.Close()
		if err = visit(rows, func() { watchdog.Reset(l.timeout) }); err == nil {
			err = rows.Err()
		}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		cancel(nil) // or closing would read the rest
	}
	return err
}

// column finds a column by the rule for names.
func (r *relation) column(name string) (*sql.ColumnType, error) {
	var names []string
	var schema column.Schema
	for _, c := range r.columns {
		names, schema = append(names, c.Name()), append(schema, column.Field{Name: c.Name()})
	}
	if i := schema.Index(name); i >= 0 {
		return r.columns[i], nil
	}
	return nil, fmt.Errorf("there is no column %q; %s", name, options.Suggest(name, names))
}

// selection returns the statement that reads every row.
func (l *lookup) selection(r *relation, schema column.Schema) (string, error) {
	var names []string
	for _, f := range schema {
		c, err := r.column(f.Name)
		if err != nil {
			return "", err
		}
		names = append(names, l.quote(c.Name()))
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + r.from, nil
}

func (l *lookup) Check(ctx context.Context) error {
	r, err := l.describe(ctx)
	if err == nil {
		_, err = l.selection(r, l.declared)
	}
	return l.explain(err)
}

func (l *lookup) Columns(ctx context.Context) (column.Schema, error) {
	r, err := l.describe(ctx)
	if err != nil {
		return nil, l.explain(err)
	}
	schema := make(column.Schema, len(r.columns))
	for i, c := range r.columns {
		if schema[i] = (column.Field{Name: c.Name(), Type: l.typeOf(c)}); schema[i].Type.Kind() != column.Null {
			continue
		}
		statement := fmt.Sprintf("SELECT DISTINCT typeof(%s) FROM (SELECT * FROM %s LIMIT %d)", l.quote(c.Name()), r.from, sampleRows)
		classes, err := l.query(ctx, statement)
		if err != nil {
			return nil, l.explain(err)
		}
		schema[i].Type = typeOfClasses(classes)
	}
	return schema, nil
}

func (l *lookup) Read(ctx context.Context, schema column.Schema, keys *column.Batch, take func(*column.Batch) error) (err error) {
	r := l.known.Load()
	if r == nil || keys == nil {
		if r, err = l.describe(ctx); err != nil {
			return l.explain(err)
		}
	}
	statement, err := l.selection(r, schema)
	if err == nil && keys == nil {
		err = l.scan(ctx, statement, nil, schema, take)
	} else if err == nil {
		err = l.fetch(ctx, r, statement, schema, keys, take)
	}
	return l.explain(err)
}

// scan hands over the rows of a statement that selects the schema's columns.
func (l *lookup) scan(ctx context.Context, statement string, args []any, schema column.Schema, take func(*column.Batch) error) error {
	return l.each(ctx, statement, args, func(rows *sql.Rows, alive func()) error {
		batch := column.NewBatch(schema)
		cells, err := cellsFor(rows, batch)
		if err != nil {
			return err
		}
		for rows.Next() {
			if err := scanRow(rows, cells, batch); err != nil {
				return err
			}
			if batch.Rows == readRows {
				if err := take(batch); err != nil {
					return err
				}
				batch.Reset()
				alive()
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
		return take(batch)
	})
}

// cellsFor returns where each column of a result goes: to the batch's column of that name, or nowhere.
func cellsFor(rows *sql.Rows, batch *column.Batch) ([]any, error) {
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	cells, result := make([]any, len(types)), make(column.Schema, len(types))
	for i, t := range types {
		cells[i], result[i].Name = new(any), t.Name()
	}
	for i, f := range batch.Schema {
		at := i
		if i >= len(result) || result[i].Name != f.Name {
			at = result.Index(f.Name)
		}
		if at < 0 {
			return nil, mismatchf("the statement gives no column %q; select it, or leave it out of the table's `schema`", f.Name)
		}
		if cells[at], err = newCell(batch.Columns[i], types[at].DatabaseTypeName()); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return cells, nil
}

// scanRow appends the present row to the batch that the cells are for.
func scanRow(rows *sql.Rows, cells []any, batch *column.Batch) error {
	err := rows.Scan(cells...)
	if bad, ok := errors.AsType[*badValue](err); ok {
		return bad.in(batch.Schema, batch)
	} else if err == nil {
		batch.Rows++
	}
	return err
}
