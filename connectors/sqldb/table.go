package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/options"
)

// design is a table as the pipeline wants it.
type design struct {
	name   tableName
	fields []field
	// key has indexes of fields.
	key []int
	// partial tells that the fields are not those of an insert, and so may leave out any column.
	partial bool
	// numbered names a column that an insert takes from a sequence, and advice says how to give a column that is lacking.
	numbered, advice string
}

type field struct {
	column.Field
	// source is its index in the rows.
	source int
	// width bounds a string, if it is not 0.
	width int
}

// table is a design matched with what the database has, under the database's spelling.
type table struct {
	quoted  string
	columns []*targetColumn
	key     []*targetColumn
	// slow tells that the bulk path must not be used, and exactKey that keys are equal only if their bytes are.
	slow, exactKey bool
	// indexed tells that an index finds rows by the columns. It is known only where the dialect has findIndexed.
	indexed bool
	// partition follows the name in an insert, if it is not empty.
	partition string
	// numbered is the quoted name of a column that an insert sets to the expression next.
	numbered, next string
	// own is a user's statement that takes the place of all others. The columns are then its parameters.
	own *ownStatement
}

// mismatch says that a table cannot take the rows, whatever their content.
type mismatch string

func (m mismatch) Error() string { return string(m) }

func mismatchf(format string, args ...any) error { return mismatch(fmt.Sprintf(format, args...)) }

func missingTable(name tableName) error {
	return mismatchf("table %s does not exist; `weir setup` creates it, and `weir setup --print` shows how", name)
}

func (d *dialect) createTable(t design) string {
	lines, key := d.defineColumns(t)
	if key != nil {
		lines = append(lines, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return d.createStatement(t.name, lines)
}

func (d *dialect) createStatement(name tableName, lines []string) string {
	return fmt.Sprintf("CREATE TABLE %s (\n  %s\n)%s", d.quoteTable(name), strings.Join(lines, ",\n  "), d.tableOptions)
}

// defineColumns returns the definition of each field, and the quoted names of the key.
func (d *dialect) defineColumns(t design) (lines, key []string) {
	texts := 0
	for _, i := range t.key {
		if isBytes(t.fields[i].Type.Kind()) {
			texts++
		}
	}
	for i, f := range t.fields {
		null := ""
		if slices.Contains(t.key, i) {
			if null = " NOT NULL"; f.width == 0 && texts > 0 {
				f.width = min(255, (d.keyWidth-9*(len(t.key)-texts))/texts)
			}
		}
		lines = append(lines, d.quote(f.Name)+" "+d.columnType(f)+null)
	}
	for _, i := range t.key {
		key = append(key, d.quote(t.fields[i].Name))
	}
	return lines, key
}

func isBytes(kind column.Kind) bool { return kind == column.String || kind == column.Binary }

func (d *dialect) columnType(f field) string {
	switch kind := f.Type.Kind(); {
	case kind == column.Decimal:
		return d.decimalType(f.Type)
	case isBytes(kind) && f.width > 0 && d.keyTypes != nil:
		return fmt.Sprintf(d.keyTypes[kind], f.width)
	case kind.Nested():
		return d.types[column.Struct]
	case kind == column.Null:
		return d.types[column.String]
	default:
		return d.types[kind]
	}
}

// ensure looks a table up, and creates it if it is missing and that is allowed.
func (db *database) ensure(ctx context.Context, d design, create bool) (*table, error) {
	return db.ensureBy(ctx, d, create, db.createTable(d))
}

// ensureBy is ensure with the statement that creates the table.
func (db *database) ensureBy(ctx context.Context, d design, create bool, statement string) (*table, error) {
	t, err := db.lookUp(ctx, d)
	if t != nil || err != nil {
		return t, err
	} else if !create {
		return nil, missingTable(d.name)
	}
	brief, cancel := context.WithTimeout(ctx, db.timeout)
	defer cancel()
	// A failure does not matter if another replica was creating it too.
	_, failure := db.pool.ExecContext(brief, statement)
	if t, err = db.lookUp(ctx, d); t != nil || err != nil {
		return t, err
	} else if failure == nil {
		return nil, mismatchf("table %s was created and cannot be found; give it as SCHEMA.TABLE", d.name)
	}
	return nil, fmt.Errorf("cannot create table %s (`weir setup --print` shows the statement): %w", d.name, failure)
}

// pick is the one rule for names: the row whose name is exactly this, else the only one that
// differs in letter case alone. It returns nil if there is none.
func pick(rows [][]string, nameOf func([]string) string, name string) ([]string, error) {
	var near [][]string
	for _, row := range rows {
		if nameOf(row) == name {
			return row, nil
		} else if strings.EqualFold(nameOf(row), name) {
			near = append(near, row)
		}
	}
	if len(near) > 1 && nameOf(near[0]) != nameOf(near[1]) {
		return nil, mismatchf("%q could mean %q or %q; spell it exactly", name, nameOf(near[0]), nameOf(near[1]))
	} else if len(near) == 0 {
		return nil, nil
	}
	return near[0], nil
}

// findTable returns the row of findTables that a name means, or nil.
func (db *database) findTable(ctx context.Context, name tableName) ([]string, error) {
	candidates, err := db.query(ctx, db.findTables, name.table)
	if err != nil {
		return nil, err
	}
	return pick(candidates, func(row []string) string {
		if name.schema != "" {
			return row[0] + "." + row[1]
		} else if row[2] == "1" {
			return row[1]
		}
		return ""
	}, name.String())
}

// lookUp returns nil if there is no such table, and a mismatch if it does not fit the design.
func (db *database) lookUp(ctx context.Context, d design) (*table, error) {
	found, err := db.findTable(ctx, d.name)
	if found == nil {
		return nil, err
	}
	name, trait := tableName{found[0], found[1]}, found[3]
	if trait == "unsafe" {
		return nil, mismatchf("table %s has no transactions, so a crash could repeat rows; change its engine to InnoDB", name)
	}
	t := &table{quoted: db.quoteTable(name), slow: trait == "slow", exactKey: true}
	if err := db.matchColumns(ctx, t, name, d); err != nil {
		return nil, err
	}
	for _, i := range d.key {
		c := t.columns[i]
		t.key = append(t.key, c)
		t.exactKey = t.exactKey && (c.Type.Kind() != column.String || db.exactText != nil && db.exactText(c.typeName))
	}
	if t.key != nil && db.findUnique != "" {
		if err := db.checkIndexes(ctx, t, name); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (db *database) matchColumns(ctx context.Context, t *table, name tableName, d design) error {
	have, err := db.query(ctx, db.findColumns, name.schema, name.table)
	if err != nil {
		return err
	}
	var names []string
	for _, row := range have {
		names = append(names, row[0])
	}
	for _, f := range d.fields {
		row, err := pick(have, func(row []string) string { return row[0] }, f.Name)
		if err != nil {
			return err
		} else if row == nil {
			return mismatchf("table %s has no column %q: add it, or leave it out in a query; %s", name, f.Name, options.Suggest(f.Name, names))
		} else if t.writes(row[0]) {
			return mismatchf("two columns of the rows would go to column %q of table %s; rename one with AS", row[0], name)
		}
		c, err := db.newColumn(f, row[0], row[1])
		if err != nil {
			return mismatchf("table %s: %v", name, err)
		}
		t.columns = append(t.columns, c)
	}
	for _, row := range have {
		if d.numbered != "" && strings.EqualFold(row[0], d.numbered) {
			t.numbered = db.quote(row[0])
		} else if row[2] == "1" && !t.writes(row[0]) && !d.partial {
			return mismatchf("column %q of table %s is NOT NULL with no default, and the rows have no such column; %s",
				row[0], name, cmp.Or(d.advice, "select it in a query, or give it a default"))
		}
	}
	return nil
}

func (t *table) writes(name string) bool {
	return slices.ContainsFunc(t.columns, func(c *targetColumn) bool { return c.name == name })
}

// checkIndexes makes sure that an upsert finds its row by the key, and no other row.
func (db *database) checkIndexes(ctx context.Context, t *table, name tableName) error {
	rows, err := db.query(ctx, db.findUnique, name.schema, name.table)
	if err != nil {
		return err
	}
	type tally struct {
		columns, ofKey int
		numbered       bool
	}
	indexes := map[string]tally{}
	for _, row := range rows {
		index := indexes[row[0]]
		index.columns++
		if slices.ContainsFunc(t.key, func(c *targetColumn) bool { return c.name == row[1] }) {
			index.ofKey++
		}
		index.numbered = index.numbered || row[2] == "1" && !t.writes(row[1])
		indexes[row[0]] = index
	}
	exact := tally{columns: len(t.key), ofKey: len(t.key)}
	if !slices.ContainsFunc(rows, func(row []string) bool { return indexes[row[0]] == exact }) {
		return mismatchf("table %s has no primary key or unique index on exactly (%s), which an upsert needs; add one, or change `key`", name, list(t.key, "%s"))
	}
	for _, row := range rows {
		if index := indexes[row[0]]; db.upsertsOnAnyIndex && index.ofKey < len(t.key) && !index.numbered {
			return mismatchf("table %s has a second unique index, %q, by which this database would let an upsert overwrite a row of another key; "+
				"make that index non-unique, or write to a table without it", name, row[0])
		}
	}
	return nil
}
