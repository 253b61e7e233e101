package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	// idleTimeout is well below what a server is told to allow a silent session.
	idleTimeout = 10 * time.Second
)

// database is a pool of connections that opens when it is first used.
type database struct {
	*dialect
	// url is set for a server, and file for SQLite.
	url  *url.URL
	file string
	// place names the database, without secrets.
	place   string
	timeout time.Duration
	pool    *sql.DB
	// maxBytes bounds one statement, where the server has such a limit.
	maxBytes int
}

const urlForms = "postgres://, mysql://, sqlite://, sqlserver:// or oracle://"

func openDatabase(config sinkConfig, resolve func(string) string) (*database, error) {
	db := &database{timeout: config.Timeout}
	scheme, rest, _ := strings.Cut(config.URL, "://")
	switch scheme = strings.ToLower(scheme); scheme {
	case "postgres", "postgresql":
		db.dialect = postgres()
	case "mysql", "mariadb":
		db.dialect = mySQL()
	case "sqlserver":
		db.dialect = sqlServer()
	case "oracle":
		db.dialect = oracle()
	case "sqlite":
		if rest == "" || rest == ":memory:" || strings.Contains(rest, "?") {
			return nil, errors.New("sqlite:// is followed by a file's path and nothing else, as in sqlite://out.db or sqlite:///data/out.db")
		}
		db.dialect, db.file = sqlite(), resolve(rest)
		db.place = "sqlite://" + db.file
	default:
		if strings.HasPrefix(scheme, "jdbc:") {
			return nil, errors.New("leave out jdbc: and start the URL with " + urlForms)
		}
		return nil, errors.New("the URL must start with " + urlForms)
	}
	if db.file == "" {
		if err := db.parseURL(config); err != nil {
			return nil, err
		}
	}
	connector, err := db.connect(db)
	if err != nil {
		return nil, err
	}
	db.pool = sql.OpenDB(connector)
	db.pool.SetConnMaxIdleTime(idleTimeout)
	return db, nil
}

func (db *database) parseURL(config sinkConfig) (err error) {
	// The parser's own error would quote the password.
	if db.url, err = url.Parse(config.URL); err != nil || db.url.Fragment != "" || strings.Contains(db.url.Path, "@") {
		return errors.New("the URL must look like SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; give a password with special characters in the key `password`")
	}
	user := db.url.User.Username()
	if config.User != "" {
		user = config.User
	}
	if password, has := db.url.User.Password(); config.Password != "" {
		db.url.User = url.UserPassword(user, string(config.Password))
	} else if has {
		db.url.User = url.UserPassword(user, password)
	} else if user != "" {
		db.url.User = url.User(user)
	}
	db.place = db.url.Scheme + "://" + db.url.Host + db.url.Path
	return nil
}

// urlWith returns the URL with the parameters, name then value, that it does not set itself.
func (db *database) urlWith(defaults ...string) string {
	u, query := *db.url, db.url.Query()
	for i := 0; i < len(defaults); i += 2 {
		set := false
		for name := range query {
			set = set || strings.EqualFold(name, defaults[i])
		}
		if !set {
			u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+url.PathEscape(defaults[i])+"="+url.PathEscape(defaults[i+1]), "&")
		}
	}
	return u.String()
}

// explain names the database in an error.
func (db *database) explain(err error) error {
	if err == nil {
		return nil
	}
	return explainAt(db.place, err)
}

func (db *database) Close() error { return db.pool.Close() }

// query returns every row of a small result, as text. NULL is the empty string.
func (db *database) query(ctx context.Context, statement string, args ...any) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, db.timeout)
	defer cancel()
	rows, err := db.pool.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var result [][]string
	for rows.Next() {
		cells, into := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			into[i] = &cells[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// transaction ends if any one statement outlasts the timeout.
type transaction struct {
	db       *database
	conn     *sql.Conn
	tx       *sql.Tx
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	// after runs when the transaction has ended, and still has its connection.
	after func()
}

func (db *database) begin(ctx context.Context) (_ *transaction, err error) {
	t := &transaction{db: db}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.watchdog = time.AfterFunc(db.timeout, func() {
		t.cancel(fmt.Errorf("no answer within %s; raise `timeout` if the database is only slow", db.timeout))
	})
	if db.file != "" {
		t.after, err = takeTurn(t.ctx, db.file)
	}
	if err == nil {
		t.conn, err = db.pool.Conn(t.ctx)
	}
	if err == nil {
		t.tx, err = t.conn.BeginTx(t.ctx, nil)
	}
	if err = t.done(err); err != nil {
		t.end()
		return nil, err
	}
	return t, nil
}

// done follows each statement: it winds up the watchdog, and says if that was the cause of an error.
func (t *transaction) done(err error) error {
	t.watchdog.Reset(t.db.timeout)
	if err != nil && t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	return err
}

// exec runs a statement, unless it is empty, and returns how many rows it matched.
func (t *transaction) exec(statement string, args ...any) (int64, error) {
	if statement == "" {
		return 0, nil
	}
	result, err := t.tx.ExecContext(t.ctx, statement, args...)
	if err = t.done(err); err != nil {
		return 0, err
	}
	matched, _ := result.RowsAffected() // it fails only for statements that match none
	return matched, nil
}

func (t *transaction) commit() error { return t.done(t.tx.Commit()) }

// end rolls back whatever is not committed.
func (t *transaction) end() {
	if t.tx != nil {
		_ = t.tx.Rollback()
	}
	if t.after != nil {
		t.after()
		t.after = nil
	}
	t.watchdog.Stop()
	t.cancel(nil)
	if t.conn != nil {
		_ = t.conn.Close()
	}
}
