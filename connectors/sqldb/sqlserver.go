package sqldb

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/value"
)

func sqlServer() *dialect {
	return &dialect{
		connect: func(db *database) (driver.Connector, error) {
			connector, err := mssql.NewConnector(db.urlWith("dial timeout", strconv.Itoa(int(connectTimeout.Seconds())), "app name", "weir"))
			if err != nil {
				return nil, err
			}
			connector.SessionInitSQL = "SET ANSI_WARNINGS ON; SET XACT_ABORT OFF; SET NOCOUNT OFF"
			return connector, nil
		},
		quotes: [2]string{"[", "]"}, maxName: 128,
		lexis: lexis{quotes: `'"[`, nested: true, marker: `^@p\d+\b`}, batches: true,
		types: map[column.Kind]string{
			column.Boolean: "BIT", column.TinyInt: "SMALLINT", column.SmallInt: "SMALLINT", column.Int: "INT", column.BigInt: "BIGINT",
			column.Float: "REAL", column.Double: "FLOAT", column.String: "NVARCHAR(MAX)", column.Binary: "VARBINARY(MAX)",
			column.Date: "DATE", column.Timestamp: "DATETIME2(6)", column.Struct: "NVARCHAR(MAX)",
		},
		decimalType: decimalNamed("DECIMAL"), keyWidth: 450, transactionalDDL: true,
		keyTypes: map[column.Kind]string{column.String: "NVARCHAR(%d) COLLATE Latin1_General_100_BIN2", column.Binary: "VARBINARY(%d)"},

		findTables: `SELECT SCHEMA_NAME(schema_id), name, IIF(object_id = OBJECT_ID(QUOTENAME(name)), 1, 0), IIF(type = 'V', 'slow', '')
			FROM sys.objects WHERE type IN ('U', 'V') AND LOWER(name) = LOWER(@p1)`,
		findColumns: `SELECT name, TYPE_NAME(system_type_id), IIF(is_nullable = 0 AND default_object_id = 0 AND is_identity = 0
				AND is_computed = 0 AND generated_always_type = 0 AND system_type_id <> 189, 1, 0)
			FROM sys.columns WHERE object_id = OBJECT_ID(QUOTENAME(@p1) + '.' + QUOTENAME(@p2)) ORDER BY column_id`,

		placeholder: func(n int) string { return "@p" + strconv.Itoa(n) },
		maxParams:   2000, maxRows: 1000,
		upsert: func(t *table, rows [][]string) string {
			return fmt.Sprintf("MERGE INTO %s WITH (HOLDLOCK) AS t USING (VALUES %s) AS s (%s) %s;", t.quoted, tuples(rows), list(t.columns, "%s"), mergeActions(t))
		},
		bulkInsert: bulkCopy,
		savepoint:  [3]string{"SAVE TRANSACTION weir", "ROLLBACK TRANSACTION weir", ""},
		timeValue:  func(micros int64) any { return time.UnixMicro(micros).UTC() },
		refuses:    sqlServerRefuses,

		// Bad syntax; an unknown variable, column, table or procedure; the wrong number of values or arguments.
		misspelt: func(err error) bool {
			e, ok := errors.AsType[mssql.Error](err)
			return ok && slices.Contains([]int32{102, 156, 137, 207, 208, 2812, 109, 110, 201, 213, 8144}, e.Number)
		},
		identity: "BIGINT IDENTITY PRIMARY KEY", nextValue: nextValueFor, lockTable: lockSQLServer,
	}
}

// bulkValueBytes is the longest value that fits a bounded column's 16-bit length as UTF-16. The driver panics on a longer one.
const bulkValueBytes = 1<<15 - 1

// hasLongValue reports whether some row's value is above bulkValueBytes.
func hasLongValue(c *targetColumn, rows []rowRef) bool {
	return slices.ContainsFunc(rows, func(r rowRef) bool {
		v, row := c.at(r)
		return v != nil && len(c.content(v, row)) > bulkValueBytes
	})
}

// bulkCopy serves only columns of weir's own types, since the driver narrows a number without a word.
func bulkCopy(tx *transaction, t *table, rows []rowRef) (bool, error) {
	var names []string
	for _, c := range t.columns {
		if names = append(names, c.name); !c.natural || hasLongValue(c, rows) {
			return false, nil
		}
	}
	load, err := tx.tx.PrepareContext(tx.ctx, mssql.CopyIn(t.quoted, mssql.BulkOptions{CheckConstraints: true, FireTriggers: true, KeepNulls: true}, names...))
	if err != nil {
		return true, tx.done(err)
	}
	defer load.Close()
	args := make([]any, len(t.columns))
	for i := 0; i < len(rows) && err == nil; i++ {
		for j, c := range t.columns {
			args[j] = bulkValue(tx.db.dialect, c, rows[i])
		}
		_, err = load.ExecContext(tx.ctx, args...)
		err = tx.done(err)
	}
	// The load is ended even after an error, or the connection could not roll back.
	if _, last := load.ExecContext(tx.ctx); err == nil {
		err = last
	}
	if err != nil {
		return true, fmt.Errorf("%w: %w", errUnclear, err)
	}
	return true, tx.done(nil)
}

func bulkValue(d *dialect, c *targetColumn, r rowRef) any {
	switch v, row := c.at(r); {
	case v == nil:
		return nil
	case c.Type.Kind() == column.Boolean:
		return v.Bools()[row]
	case c.Type.Kind() == column.Date:
		return d.timeValue(v.Int64s()[row] * value.Day)
	}
	arg, _ := d.argument(c, r)
	return arg
}

func sqlServerRefuses(err error) bool {
	e, ok := errors.AsType[mssql.Error](err)
	refusal := func(e mssql.Error) bool {
		return slices.Contains([]int32{
			220, 232, 241, 242, 244, 245, 248, 8114, 8115, 8169, // conversions and overflows
			511, 1946, 2628, 8152, // too long
			515, 547, 550, 2601, 2627, 8672, // constraints, and a key twice in a MERGE
		}, e.Number) || e.Number >= 50000 // a trigger's own
	}
	return ok && (refusal(e) || slices.ContainsFunc(e.All, refusal))
}
