package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/sijms/go-ora/v2/network"
	lite "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/value"
)

// hookSQL is the statements of one hook.
type hookSQL struct {
	db         *database
	steps      []hookStep
	parameters []connectors.Parameter
}

// hookStep is one statement, which takes the next so many values.
type hookStep struct {
	text   string
	values int
}

// NewStatement is the connectors.NewStatement of every database.
func NewStatement(spec connectors.StatementSpec) (connectors.Statement, error) {
	o := spec.Options
	var config struct {
		URL      string            `yaml:"url" required:"true"`
		User     string            `yaml:"user"`
		Password connectors.Secret `yaml:"password"`
		SQL      *options.Node     `yaml:"sql" required:"true"`
	}
	if err := o.Decode(&config); err != nil {
		return nil, err
	}
	if config.SQL.Kind() == options.Mapping {
		var err error
		if config.SQL, err = forDatabase(config.SQL, config.URL); err != nil {
			return nil, err
		}
	}
	text, ok := config.SQL.Text()
	if !ok {
		return nil, o.Errorf("sql", "write the SQL as one text, with semicolons between its statements")
	}
	db, err := openDatabase(sinkConfig{URL: config.URL, User: config.User, Password: config.Password, Timeout: spec.Timeout}, o.Path)
	if err != nil {
		return nil, o.Errorf("url", "%v", err)
	}
	h := &hookSQL{db: db}
	if err = h.parse(text); err == nil {
		return h, nil
	}
	_ = db.Close()
	if mistake, ok := errors.AsType[*syntaxError](err); ok {
		return nil, config.SQL.ErrorAt(mistake.offset, mistake)
	}
	return nil, o.Errorf("sql", "%v", err)
}

// parse cuts the text at its semicolons, unless they may belong to a block or to a batch of SQL Server.
func (h *hookSQL) parse(text string) error {
	whole, err := h.db.parseNamed(text)
	if err != nil {
		return err
	}
	if whole.empty {
		return errors.New("there is no statement here")
	}
	for _, use := range whole.uses {
		h.parameters = append(h.parameters, connectors.Parameter{Name: use.name, Offset: use.offset})
	}
	marker := h.db.placeholder
	if h.db.file != "" { // the driver would count from 1 again after each semicolon
		marker = func(n int) string { return "?" + strconv.Itoa(n) }
	}
	if whole.block || h.db.batches {
		whole.ends = nil
	}
	from := 0
	for _, end := range append(whole.ends, len(text)) {
		s, err := h.db.parseNamed(text[from:end])
		if err != nil {
			return err
		}
		if from = end + 1; !s.empty {
			h.steps = append(h.steps, hookStep{s.render(marker), len(s.uses)})
		}
	}
	return nil
}

func (h *hookSQL) Target() string                     { return h.db.place }
func (h *hookSQL) Parameters() []connectors.Parameter { return h.parameters }
func (h *hookSQL) Close() error                       { return h.db.Close() }

func (h *hookSQL) Check(ctx context.Context) error {
	if h.db.unborn != nil {
		if unborn, err := h.db.unborn(ctx, h.db); unborn || err != nil {
			return h.db.explain(err)
		}
	}
	return h.db.explain(h.db.pool.PingContext(ctx))
}

func (h *hookSQL) Exec(ctx context.Context, values []driver.Value) error {
	if h.db.file != "" {
		if err := createSQLite(ctx, h.db, true); err != nil {
			return h.db.explain(err)
		}
	}
	conn, err := h.db.pool.Conn(ctx)
	if err != nil {
		return h.db.explain(err)
	}
	defer conn.Close()
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = h.argument(v)
	}
	if err = h.run(ctx, conn, args); err == nil {
		return nil
	}
	if ctx.Err() != nil || !passes(err) && conn.PingContext(ctx) == nil {
		err = connectors.Permanent(err)
	}
	// A block may have left its transaction open.
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	return h.db.explain(err)
}

// run leaves a lone statement outside any transaction, so that a procedure may commit.
func (h *hookSQL) run(ctx context.Context, conn *sql.Conn, args []any) error {
	if len(h.steps) == 1 {
		_, err := conn.ExecContext(ctx, h.steps[0].text, args...)
		return err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for i, step := range h.steps {
		if _, err := tx.ExecContext(ctx, step.text, args[:step.values]...); err != nil {
			_ = tx.Rollback()
			return fmt.Errorf("statement %d: %w", i+1, err)
		}
		args = args[step.values:]
	}
	return tx.Commit()
}

// argument sends a time as the sink does.
func (h *hookSQL) argument(v driver.Value) any {
	at, isTime := v.(time.Time)
	switch {
	case !isTime:
		return v
	case h.db.dateHasTime: // Oracle reads text by the session's own format
		return at.UTC()
	case h.db.timeValue != nil:
		return h.db.timeValue(at.UnixMicro())
	}
	return string(value.AppendTimestamp(nil, at.UnixMicro()))
}

// passes reports whether an error is a deadlock, a lock that was not granted or a server that is shutting down.
func passes(err error) bool {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return slices.Contains([]uint16{1053, 1205, 1213}, e.Number)
	}
	if e, ok := errors.AsType[*lite.Error](err); ok {
		return e.Code()&0xff == codes.SQLITE_BUSY || e.Code()&0xff == codes.SQLITE_LOCKED
	}
	if e, ok := errors.AsType[mssql.Error](err); ok {
		return e.Number == 1205
	}
	if e, ok := errors.AsType[*network.OracleError](err); ok {
		return e.ErrCode == 60 || e.ErrCode == 8177
	}
	return slices.Contains([]string{"40001", "40P01", "57P01"}, postgresCode(err))
}
