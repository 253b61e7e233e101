// Package sqltest holds the tests of the SQL sink and of dimensions, so that the same ones run on each database.
package sqltest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/sqldb"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/options"
)

// Database is where the tests run. Each has a table and a pipeline of its own.
type Database struct {
	// Kind is "sqlite", "postgres" or "mysql".
	Kind string
	URL  string
	// Query returns a line for each row, with tabs between the columns and NULL spelled out.
	Query func(t *testing.T, sql string) string
}

// Case is one test's table.
type Case struct {
	Database
	T     *testing.T
	Table string
}

// NewCase names a table after the test, and does not create it.
func NewCase(t *testing.T, db Database) *Case {
	name := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
	return &Case{Database: db, T: t, Table: strings.ToLower(name)}
}

// isMySQL tells MySQL itself from MariaDB, which is of the same Kind.
func (c *Case) isMySQL() bool {
	return c.Kind == "mysql" && !strings.Contains(c.Exec("SELECT version()"), "MariaDB")
}

// Exec runs SQL in which $T stands for the table, and returns rows as "a,b;c,d".
func (c *Case) Exec(sql string) string {
	c.T.Helper()
	text := c.Query(c.T, strings.ReplaceAll(sql, "$T", c.Table))
	return strings.NewReplacer("\t", ",", "\n", ";").Replace(strings.TrimSuffix(text, "\n"))
}

// Expect fails unless Exec gives this.
func (c *Case) Expect(sql, want string) {
	c.T.Helper()
	c.Same(sql, c.Exec(sql), want)
}

// Same compares two values as they print.
func (c *Case) Same(what string, got, want any) {
	c.T.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		c.T.Fatalf("%s:\n got %.1000s\nwant %.1000s", what, g, w)
	}
}

// Must ends the test on an error.
func (c *Case) Must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// Says ends the test unless the error has the phrase.
func (c *Case) Says(err error, phrase string) {
	c.T.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		c.T.Fatalf("got %v, want %q", err, phrase)
	}
}

// Owner is one replica's sink, with its claim on one task.
type Owner struct {
	connectors.CursorSink
	c      *Case
	Task   connectors.Claim
	Cursor int64
}

// Open makes a sink on the table, with more keys as YAML. It claims nothing.
func (c *Case) Open(schema column.Schema, more string) *Owner {
	c.T.Helper()
	return c.OpenWith(schema, fmt.Sprintf("table: %q\n%s", c.Table, more))
}

// OpenWith is Open with no table, in whose keys $T stands for it.
func (c *Case) OpenWith(schema column.Schema, keys string) *Owner {
	c.T.Helper()
	sink, err := sqldb.SinkType().New(connectors.SinkSpec{
		Env: connectors.Env{Pipeline: c.T.Name()}, Name: "db", Schema: schema,
		Options: options.FromYAML("", fmt.Sprintf("url: %q\n%s", c.URL, strings.ReplaceAll(keys, "$T", c.Table))),
	})
	c.Must(err)
	c.T.Cleanup(func() { _ = sink.Close() })
	return &Owner{CursorSink: sink.(connectors.CursorSink), c: c, Task: connectors.Claim{Task: "source/s/t/0", Incarnation: "i1", Epoch: 1}}
}

// Own is Open and a claim.
func (c *Case) Own(schema column.Schema, more string) *Owner {
	c.T.Helper()
	o := c.Open(schema, more)
	c.Must(o.Reclaim())
	return o
}

// Reclaim claims the task, and takes the stored cursor.
func (o *Owner) Reclaim() error {
	cursor, err := o.Claim(o.c.T.Context(), o.Task)
	if err == nil {
		o.Cursor = cursor
	}
	return err
}

// Offer writes the rows once, and moves the cursor by one if they land.
func (o *Owner) Offer(rows *column.Batch) ([]connectors.Refusal, error) {
	refusals, err := o.Write(o.c.T.Context(), []connectors.Delivery{{Claim: o.Task, From: o.Cursor, To: o.Cursor + 1, Rows: []*column.Batch{rows}}})
	if err == nil && len(refusals) == 0 {
		o.Cursor++
	}
	return refusals, err
}

// Land writes the rows as the engine does, and returns those refused. It allows one round of refusals.
func (o *Owner) Land(rows *column.Batch) (refused []int) {
	o.c.T.Helper()
	refusals, err := o.Offer(rows)
	if o.c.Must(err); len(refusals) == 0 {
		return nil
	}
	rest := column.NewBatch(rows.Schema)
	for row := range rows.Rows {
		if n := len(refused); n < len(refusals) && refusals[n].Row == row {
			refused = append(refused, row)
		} else {
			rest.AppendRange(rows, row, row+1)
		}
	}
	refusals, err = o.Offer(rest)
	o.c.Must(err)
	o.c.Same("a second round of refusals", refusals, []int{})
	return refused
}

// Schema reads "name:kind", where kind is int, text or double.
func Schema(fields ...string) (schema column.Schema) {
	kinds := map[string]column.Kind{"int": column.BigInt, "text": column.String, "double": column.Double}
	for _, f := range fields {
		i := strings.LastIndex(f, ":")
		schema = append(schema, column.Field{Name: f[:i], Type: kinds[f[i+1:]].Type()})
	}
	return schema
}

// Rows makes a batch of the values, row after row.
func Rows(schema column.Schema, values ...any) *column.Batch {
	rows := column.NewBatch(schema)
	for i, value := range values {
		switch v := rows.Columns[i%len(schema)]; value := value.(type) {
		case nil:
			v.AppendNull()
		case int:
			v.AppendInt64(int64(value))
		case float64:
			v.AppendFloat64(value)
		case bool:
			v.AppendBool(value)
		case string:
			v.AppendText(value)
		case column.Int128:
			v.AppendDecimal(value)
		case []int:
			for _, element := range value {
				v.Child(0).AppendInt64(int64(element))
			}
			v.EndRow()
		}
	}
	rows.Rows = len(values) / len(schema)
	return rows
}

// Pair is the schema of Numbered.
var Pair = Schema("id:int", "v:text")

// Numbered returns the rows from..to-1, whose text is "v" but for those given.
func Numbered(from, to int, texts map[int]any) *column.Batch {
	var values []any
	for id := from; id < to; id++ {
		text, special := texts[id]
		if !special {
			text = "v"
		}
		values = append(values, id, text)
	}
	return Rows(Pair, values...)
}
