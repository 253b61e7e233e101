package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
)

// SourceType returns the source `type: sql`, which polls a table or a query for rows above a cursor.
// It is a queue, since a table that changes cannot give the same rows twice on request.
func SourceType() connectors.SourceType {
	return connectors.SourceType{Name: "sql", NewQueue: newSource}
}

const (
	// pageRows is how many rows one statement reads, besides those that equal its last.
	pageRows                  = 5000
	leastWatched, mostWatched = 4, 5_000_000
)

type sourceConfig struct {
	URL      string            `yaml:"url" required:"true"`
	User     string            `yaml:"user"`
	Password connectors.Secret `yaml:"password"`
	Table    string            `yaml:"table"`
	Query    string            `yaml:"query"`
	Cursor   string            `yaml:"cursor" required:"true"`
	// Key tells rows apart, together with the cursor.
	Key   []string      `yaml:"key"`
	Start string        `yaml:"start"`
	Every time.Duration `yaml:"every"`
	// Late is how long after a higher row a row may commit, and WatchRows how many rows are watched for those meanwhile.
	Late      time.Duration `yaml:"late"`
	WatchRows int           `yaml:"watch_rows"`
	Timeout   time.Duration `yaml:"timeout"`
}

func (c *sourceConfig) check(o connectors.Options) error {
	switch {
	case (c.Table == "") == (c.Query == ""):
		return o.Errorf("query", "a SQL source needs exactly one of table and query")
	case c.Start != "earliest" && c.Start != "latest":
		return o.Errorf("start", "a table is read from earliest or latest; to start elsewhere, give a query with a WHERE")
	case c.Every <= 0:
		return o.Errorf("every", "every must be above zero")
	case c.Timeout <= 0:
		return o.Errorf("timeout", "timeout must be above zero")
	case c.Late < 0:
		return o.Errorf("late", "late cannot be negative")
	case c.WatchRows < leastWatched || c.WatchRows > mostWatched:
		return o.Errorf("watch_rows", "watch_rows must be from %d to %d", leastWatched, mostWatched)
	}
	return nil
}

type source struct {
	rows   *lookup
	config sourceConfig
	name   string
	logger *slog.Logger
	live   func() connectors.Settings
	// order has the cursor and then the key.
	order []string
	page  int

	mu sync.Mutex
	// schema is the pipeline's, or else nil until the database has told it.
	schema column.Schema
}

func newSource(spec connectors.SourceSpec) (connectors.Queue, error) {
	c := sourceConfig{Start: "earliest", Every: 5 * time.Second, Late: time.Minute, WatchRows: 100_000, Timeout: time.Minute}
	if err := spec.Options.Decode(&c); err != nil {
		return nil, err
	}
	c.Query = strings.TrimRight(c.Query, "; \t\r\n")
	if err := c.check(spec.Options); err != nil {
		return nil, err
	}
	if spec.Format != nil && spec.Format.Name() != "json" {
		return nil, spec.Options.Errorf("", "a SQL source takes no format")
	}
	db, err := openDatabase(sinkConfig{URL: c.URL, User: c.User, Password: c.Password, Timeout: c.Timeout}, spec.Options.Path)
	if err != nil {
		return nil, spec.Options.Errorf("url", "%v", err)
	}
	s := &source{
		rows: &lookup{database: db, text: c.Query}, config: c, name: spec.Name, schema: spec.Schema, page: min(pageRows, c.WatchRows/4),
		live: spec.Settings, logger: cmp.Or(spec.Logger, slog.New(slog.DiscardHandler)).With("source", spec.Name),
	}
	for _, name := range append([]string{c.Cursor}, c.Key...) {
		if !slices.ContainsFunc(s.order, func(other string) bool { return strings.EqualFold(other, name) }) {
			s.order = append(s.order, name)
		}
	}
	if c.Table != "" {
		if s.rows.table, err = db.parseName(c.Table); err != nil {
			_ = db.Close()
			return nil, spec.Options.Errorf("table", "%v", err)
		}
	}
	return s, nil
}

func (s *source) Close() error { return s.rows.Close() }

// Describe has the engine remember every row that a new receiver can meet again. Between two renewals of an id come
// the other rows that are watched, and as many new ones. A new receiver may meet any of them last, so all count as unsettled.
func (s *source) Describe() connectors.QueueDescription {
	watched := 3 * (s.config.WatchRows + s.page)
	return connectors.QueueDescription{Name: s.name, Unsettled: (watched + 1) / 2, Remember: watched}
}

// pageSize is the rows of the next page, which the live settings may lower.
func (s *source) pageSize() int {
	live := s.live()
	return min(s.page, cmp.Or(live.PerFetch, s.page), cmp.Or(live.ReadAhead, s.page))
}

func (s *source) Check(ctx context.Context) error {
	_, err := s.prepare(ctx)
	return s.rows.explain(err)
}

// Remote implements formats.SchemaSource.
func (*source) Remote() bool { return true }

// Schema implements formats.SchemaSource. Once it has answered, it always gives the same.
func (s *source) Schema(ctx context.Context) (_ column.Schema, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schema == nil {
		s.schema, err = s.rows.Columns(ctx)
	}
	return s.schema, err
}

// prepare looks the columns up.
func (s *source) prepare(ctx context.Context) (*pager, error) {
	schema, err := s.Schema(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.rows.describe(ctx)
	if err != nil {
		return nil, err
	}
	p := &pager{lookup: s.rows, from: r.from, schema: schema}
	for _, f := range schema {
		c, err := r.column(f.Name)
		if err != nil {
			return nil, connectors.Permanent(fmt.Errorf("schema: %w", err))
		}
		p.selected = append(p.selected, s.rows.quote(c.Name()))
	}
	for i, name := range s.order {
		c, err := r.column(name)
		if err == nil {
			err = s.checkOrdered(c)
		}
		if err != nil {
			return nil, connectors.Permanent(fmt.Errorf("%s: %w", []string{"cursor", "key"}[min(i, 1)], err))
		}
		p.order = append(p.order, orderColumn{quoted: s.rows.quote(c.Name()), typeName: baseType(c.DatabaseTypeName())})
	}
	if err := p.findCollations(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// checkOrdered refuses a column whose values do not come back from a driver exactly as they are stored.
func (s *source) checkOrdered(c *sql.ColumnType) error {
	if name := baseType(c.DatabaseTypeName()); s.rows.file == "" && slices.Contains([]string{"float", "float4", "real", "bool", "enum", "set"}, name) {
		return fmt.Errorf("column %q is %s, which rows cannot be paged by; use an integer, a decimal, a time or text", c.Name(), name)
	}
	return nil
}
