package sqldb

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
)

// unionKeys bounds the SELECTs of one UNION. SQLite takes 500.
const unionKeys = 200

// editor is a transaction that holds a dimension's lock.
type editor struct {
	*dimension
	tx *transaction
}

// Find has the database say which key each row answers, since only it knows what its collations take for equal.
func (e editor) Find(keys, rows *column.Batch) (owners []int32, err error) {
	t, err := e.shape(e.tx.ctx, "select", e.ownSelect, keys.Schema)
	if err != nil {
		return nil, err
	}
	refs, err := e.screened(t, keys)
	if err != nil {
		return nil, err
	} else if t.own != nil {
		return e.findEach(t, refs, rows)
	}
	all, err := e.shape(e.tx.ctx, "read", nil, untyped(rows.Schema))
	if err != nil {
		return nil, err
	}
	var selected []string
	for _, c := range all.columns {
		selected = append(selected, "t."+c.quoted)
	}
	find, limit := e.findByUnion, unionKeys
	if e.findByValues != nil {
		find, limit = e.findByValues, e.maxRows
	}
	limit = max(1, min(limit, e.maxParams/len(t.columns)))
	for len(refs) > 0 {
		var args []any
		var markers [][]string
		for size := 0; len(refs) > 0 && len(markers) < limit; refs = refs[1:] {
			more, n := e.arguments(args, t.columns, refs[0])
			if size += n; size > min(statementBytes, cmp.Or(e.maxBytes, statementBytes))/2 && markers != nil {
				break
			}
			row := []string{strconv.Itoa(int(refs[0].row))}
			for i, c := range t.columns {
				row = append(row, e.marker(len(args)+i+1, c))
			}
			args, markers = more, append(markers, row)
		}
		var owner int32
		if err := e.read(find(t, selected, markers), args, rows, &owner, func() { owners = append(owners, owner) }); err != nil {
			return nil, err
		}
	}
	return owners, nil
}

// untyped returns columns that match those of a table whatever their types.
func untyped(schema column.Schema) column.Schema {
	names := make(column.Schema, len(schema))
	for i, f := range schema {
		names[i].Name = f.Name
	}
	return names
}

// findByUnion returns a search for rows of markers, each of which starts with its key's number. That is the last column of the result.
func (d *dialect) findByUnion(t *table, selected []string, rows [][]string) string {
	selects := make([]string, len(rows))
	for i, row := range rows {
		equals := make([]string, len(t.columns))
		for j, c := range t.columns {
			equals[j] = "t." + c.quoted + " = " + row[j+1]
		}
		selects[i] = fmt.Sprintf("SELECT %s, %s AS weir_key FROM %s t WHERE %s", strings.Join(selected, ", "), row[0], t.quoted, strings.Join(equals, " AND "))
	}
	return strings.Join(selects, " UNION ALL ")
}

// joinValues is findByUnion for PostgreSQL. Its first row of values matches nothing, and gives the parameters the columns' types.
func joinValues(t *table, selected []string, rows [][]string) string {
	types, equals := []string{"-1"}, make([]string, len(t.columns))
	for j, c := range t.columns {
		types = append(types, fmt.Sprintf("(SELECT %s FROM %s WHERE false)", c.quoted, t.quoted))
		equals[j] = fmt.Sprintf("t.%s = k.column%d", c.quoted, j+2)
	}
	join := "JOIN %s t ON %s"
	if t.indexed { // The planner would read the whole of a table that has grown since it was last analysed.
		join = "CROSS JOIN LATERAL (SELECT * FROM %s t WHERE %s OFFSET 0) t"
	}
	return fmt.Sprintf("SELECT %s, k.column1 AS weir_key FROM (VALUES %s) k "+join,
		strings.Join(selected, ", "), tuples(append([][]string{types}, rows...)), t.quoted, strings.Join(equals, " AND "))
}

// findEach runs the user's SELECT for each key.
func (e editor) findEach(t *table, keys []rowRef, rows *column.Batch) (owners []int32, err error) {
	text := e.ownText(t)
	for _, key := range keys {
		args, _ := e.arguments(nil, t.columns, key)
		if err := t.own.judge(e.dialect, e.read(text, args, rows, nil, func() { owners = append(owners, key.row) })); err != nil {
			return nil, fmt.Errorf("statements.select: %w", err)
		}
	}
	return owners, nil
}

// read appends a statement's rows to a batch, and calls each after every one. If last is not nil, the last column goes there.
func (e editor) read(statement string, args []any, batch *column.Batch, last *int32, each func()) error {
	scan := func(rows *sql.Rows) error {
		cells, err := cellsFor(rows, batch)
		if err != nil {
			return err
		} else if last != nil {
			cells[len(cells)-1] = last
		}
		for rows.Next() {
			if err := scanRow(rows, cells, batch); err != nil {
				return err
			}
			each()
		}
		return rows.Err()
	}
	rows, err := e.tx.tx.QueryContext(e.tx.ctx, statement, args...)
	if err != nil {
		return e.tx.done(err)
	}
	defer rows.Close()
	return e.tx.done(scan(rows))
}

func (e editor) Insert(batch *column.Batch) error {
	t, err := e.shape(e.tx.ctx, "insert", e.ownInsert, batch.Schema)
	if err != nil {
		return err
	}
	rows, err := e.screened(t, batch)
	if err != nil {
		return err
	}
	switch err = e.tx.apply(t, rows); {
	case err != nil && t.own != nil:
		return fmt.Errorf("statements.insert: %w", err)
	case t.numbered != "" && isMySQLSyntaxError(err):
		return connectors.Permanent(fmt.Errorf("MySQL has no sequences; remove id.sequence, and make the column AUTO_INCREMENT: %w", err))
	case err != nil && t.numbered != "" && e.misspelt != nil && e.misspelt(err):
		return connectors.Permanent(fmt.Errorf("take an id from sequence %s, which must exist and be spelled exactly: %w", e.Sequence, err))
	}
	return err
}

func (e editor) Update(batch *column.Batch) error {
	t, err := e.shape(e.tx.ctx, "update", nil, batch.Schema)
	if err != nil {
		return err
	}
	rows, err := e.screened(t, batch)
	if err != nil {
		return err
	}
	// It runs as a user's statement does, by the fastest way that the database has for one row at a time.
	each := &table{columns: slices.Concat(t.columns[1:], t.columns[:1]), own: &ownStatement{}}
	for i, c := range each.columns {
		before := ", "
		if i == 0 {
			before = "UPDATE " + t.quoted + " SET "
		} else if i == len(each.columns)-1 {
			before = " WHERE "
		}
		each.own.pieces, each.own.uses = append(each.own.pieces, before+c.quoted+" = "), append(each.own.uses, nameUse{name: c.Name})
	}
	each.own.pieces = append(each.own.pieces, "")
	return e.tx.runOwn(each, rows)
}
