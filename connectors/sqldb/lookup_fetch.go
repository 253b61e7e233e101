package sqldb

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/weirstream/weir/formats/column"
)

// fetchKeys bounds the keys of one statement. Oracle takes lists of 1,000, and SQLite nests an OR as deep.
const fetchKeys = 500

// fetching is one call's search for rows by their keys.
type fetching struct {
	*lookup
	selection string
	schema    column.Schema
	keys      *column.Batch
	columns   []*targetColumn
	take      func(*column.Batch) error
}

func (l *lookup) fetch(ctx context.Context, r *relation, selection string, schema column.Schema, keys *column.Batch, take func(*column.Batch) error) error {
	f := &fetching{lookup: l, selection: selection, schema: schema, keys: keys, take: take}
	for i, key := range keys.Schema {
		found, err := r.column(key.Name)
		if err != nil {
			return err
		}
		c, err := l.newColumn(field{Field: key, source: i}, found.Name(), l.keyTypeName(found))
		if err != nil {
			return err
		}
		f.columns = append(f.columns, c)
	}
	var rows []int
	for row := range keys.Rows {
		// A value that the database cannot hold is in none of its rows.
		if !slices.ContainsFunc(f.columns, func(c *targetColumn) bool { return l.screenValue(c, keys.Columns[c.source], row) != nil }) {
			rows = append(rows, row)
		}
	}
	for some := range slices.Chunk(rows, max(1, min(fetchKeys, l.maxParams/len(f.columns)))) {
		if err := f.ask(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// keyTypeName is the name that decides how a value is bound for a column.
func (l *lookup) keyTypeName(c *sql.ColumnType) string {
	switch name := c.DatabaseTypeName(); {
	case l.file != "":
		return "" // any column holds any value
	case strings.HasPrefix(strings.ToUpper(name), "TIMESTAMP"):
		return "timestamp"
	default:
		return name
	}
}

// condition returns the statement for some rows of the keys, and its parameters.
func (f *fetching) condition(rows []int) (statement string, args []any, size int) {
	terms := make([]string, len(rows))
	for i, row := range rows {
		parts := make([]string, len(f.columns))
		for j, c := range f.columns {
			arg, bytes := f.argument(c, rowRef{rows: f.keys, row: int32(row)})
			args, size = append(args, arg), size+bytes
			if parts[j] = f.marker(len(args), c); len(f.columns) > 1 {
				parts[j] = c.quoted + " = " + parts[j]
			}
		}
		terms[i] = strings.Join(parts, " AND ")
	}
	if len(f.columns) == 1 {
		return f.selection + " WHERE " + f.columns[0].quoted + " IN (" + strings.Join(terms, ", ") + ")", args, size
	}
	return f.selection + " WHERE (" + strings.Join(terms, " OR ") + ")", args, size
}

// ask reads the rows of some keys. A key that the database refuses to compare, as text that is no UUID
// with a column of those, has no rows: it must not hold up the pipeline for ever.
func (f *fetching) ask(ctx context.Context, rows []int) error {
	// A statement stays well within any server's packet, and no index holds a longer key.
	const mostBytes = 512 << 10
	statement, args, size := f.condition(rows)
	if size <= mostBytes {
		// Where a comparison ignores letter case, another statement may give the same row.
		asked, handed := f.askedFor(rows), false
		err := f.scan(ctx, statement, args, f.schema, func(batch *column.Batch) error {
			handed = true
			return f.take(asked.only(batch))
		})
		if err == nil || handed || !f.refuses(err) && !mixesCollations(err) {
			return err
		}
		if len(rows) == 1 {
			return f.blame(ctx, statement, args, err)
		}
	} else if len(rows) == 1 {
		return nil
	}
	if err := f.ask(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return f.ask(ctx, rows[len(rows)/2:])
}

// blame returns the error unless the key caused it: unless it comes with no row read, and only with the key.
func (f *fetching) blame(ctx context.Context, statement string, args []any, err error) error {
	nothing := func(*sql.Rows, func()) error { return nil }
	withKey := f.each(ctx, statement+" AND 1 = 0", args, nothing)
	if withKey != nil && withKey.Error() == err.Error() && f.each(ctx, f.selection+" WHERE 1 = 0", nil, nothing) == nil {
		return nil
	}
	return err
}

// mixesCollations is MySQL's answer to text that a column's character set cannot hold.
func mixesCollations(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{1267, 1270, 1271, 3854, 3988}, e.Number)
}

// asked is the keys of one statement, as text.
type asked struct {
	*fetching
	texts map[string]bool
}

func (f *fetching) askedFor(rows []int) asked {
	a := asked{f, map[string]bool{}}
	for _, row := range rows {
		a.texts[a.text(f.keys.Columns, row)] = true
	}
	return a
}

func (a asked) text(vectors []*column.Vector, row int) string {
	var text []byte
	for i, c := range a.columns {
		if vectors[i].IsNull(row) {
			return ""
		}
		part := c.appendText(nil, vectors[i], row)
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return string(text)
}

// only returns the rows whose key is exactly one of those asked for.
func (a asked) only(batch *column.Batch) *column.Batch {
	var vectors []*column.Vector
	for _, c := range a.columns {
		vectors = append(vectors, batch.Columns[batch.Schema.Index(c.Name)])
	}
	var rows []int32
	for row := range batch.Rows {
		if a.texts[a.text(vectors, row)] {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == batch.Rows {
		return batch
	}
	exact := column.NewBatch(batch.Schema)
	exact.AppendRows(batch, rows)
	return exact
}
