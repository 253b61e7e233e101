package sqldb

import (
	"context"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	lite "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
)

func sqlite() *dialect {
	return &dialect{
		connect: connectSQLite, beforeUse: createSQLite, unborn: noSQLiteFile,
		quotes: [2]string{`"`, `"`}, maxName: 1024,
		lexis: lexis{quotes: "'\"`[", marker: `^(\?\d*|[$:]\d+)`},
		types: map[column.Kind]string{
			column.Boolean: "BOOLEAN", column.TinyInt: "BIGINT", column.SmallInt: "BIGINT", column.Int: "BIGINT", column.BigInt: "BIGINT",
			column.Float: "REAL", column.Double: "REAL", column.String: "TEXT", column.Binary: "BLOB",
			column.Date: "TEXT", column.Timestamp: "TEXT", column.Struct: "TEXT",
		},
		decimalType: func(t column.Type) string {
			if t.Precision() > 15 { // a numeric column would keep only a float's digits
				return "TEXT"
			}
			return decimalNamed("DECIMAL")(t)
		},
		transactionalDDL: true,

		findTables: `SELECT 'main', name, 1, '' FROM sqlite_schema WHERE type IN ('table', 'view') AND lower(name) = lower(?)`,
		// Any column holds any value, so none has a type to check.
		findColumns: `SELECT name, '', "notnull" AND dflt_value IS NULL AND NOT (pk = 1 AND upper(type) = 'INTEGER') FROM pragma_table_info(?2, ?1)`,
		findUnique: `SELECT '', name, 0 FROM pragma_table_info(?2, ?1) WHERE pk > 0 UNION ALL
			SELECT i.name, c.name, 0 FROM pragma_index_list(?2, ?1) i, pragma_index_info(i.name, ?1) c WHERE i."unique" AND NOT i.partial`,

		// The driver's time to bind grows faster than the number of parameters.
		placeholder: questionMark, maxParams: 256, maxRows: 256,
		upsert: onConflict, savepoint: standardSavepoint,
		holdsInfinity: true, refuses: sqliteRefuses,

		misspelt: func(err error) bool {
			e, ok := errors.AsType[*lite.Error](err)
			return ok && e.Code() == codes.SQLITE_ERROR
		},
		identity: "INTEGER PRIMARY KEY AUTOINCREMENT", // and every transaction locks the whole file
	}
}

func connectSQLite(db *database) (driver.Connector, error) {
	path, err := filepath.Abs(db.file)
	if err != nil {
		return nil, err
	}
	u := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)"}
	return lite.NewConnector(u.String())
}

// turns has a channel for each file that this process writes, which is full during a transaction.
var turns sync.Map

// takeTurn queues the process's writers of a file. SQLite lets one that waits only poll, so a busy sink would starve a dimension.
func takeTurn(ctx context.Context, file string) (release func(), err error) {
	stored, _ := turns.LoadOrStore(filepath.Clean(file), make(chan struct{}, 1))
	select {
	case stored.(chan struct{}) <- struct{}{}:
		return func() { <-stored.(chan struct{}) }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// noSQLiteFile also checks that a missing file could be made.
func noSQLiteFile(ctx context.Context, db *database) (bool, error) {
	if _, err := os.Stat(db.file); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	dir, err := blob.Open(filepath.Dir(db.file), blob.Options{})
	if err != nil {
		return true, err
	}
	return true, dir.Check(ctx, true)
}

// createSQLite gives a new file a write-ahead log, so that people can read it while weir writes.
func createSQLite(ctx context.Context, db *database, create bool) error {
	if _, err := os.Stat(db.file); !errors.Is(err, fs.ErrNotExist) || !create {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(db.file), 0o777); err != nil {
		return err
	}
	// This fails if another sink is at the same work, and the file is good either way.
	_, _ = db.query(ctx, "PRAGMA journal_mode = WAL")
	return nil
}

func sqliteRefuses(err error) bool {
	e, ok := errors.AsType[*lite.Error](err)
	if !ok {
		return false
	}
	code := e.Code() & 0xff
	return code == codes.SQLITE_CONSTRAINT || code == codes.SQLITE_MISMATCH || code == codes.SQLITE_TOOBIG
}
