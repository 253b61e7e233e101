package sqldb

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/weirstream/weir/formats/column"
)

// pager selects ranges of a relation in the order of a cursor and a key. Only the database ever
// compares two values, since only it knows their collation.
type pager struct {
	*lookup
	from     string
	schema   column.Schema
	selected []string
	// order has the cursor first.
	order []orderColumn
}

type orderColumn struct {
	quoted, typeName string
	// collation is set for SQL Server's CHAR and VARCHAR.
	collation string
}

// point is a place in the order: a cursor's value, and perhaps those of the key. Each is a letter for its kind, and its text.
type point []string

// spell returns a driver's value as a point holds it. Bytes that are text are told by their column, when they are bound.
// Positions and ids are stored, so this must never change.
func spell(v any, typeName string) string {
	switch v := v.(type) {
	case nil:
		return "n"
	case int64:
		return "i" + strconv.FormatInt(v, 10)
	case float64:
		return "f" + strconv.FormatFloat(v, 'g', -1, 64)
	case string:
		return "s" + hex.EncodeToString([]byte(v))
	case []byte:
		return "b" + hex.EncodeToString(v)
	case time.Time:
		return "t" + inUTC(v, typeName).Format(time.RFC3339Nano)
	}
	return "s" + hex.EncodeToString(fmt.Append(nil, v))
}

// inUTC removes the zone that a driver chose, which may differ in the next process. Where the
// column has no zone the clock's reading is kept, and otherwise the instant.
func inUTC(t time.Time, typeName string) time.Time {
	switch baseType(typeName) {
	case "date", "time", "smalldatetime", "datetime", "datetime2", "timestamp", "timestampdty":
		_, offset := t.Zone()
		t = t.Add(time.Duration(offset) * time.Second)
	}
	return t.UTC()
}

// unspell is the reverse of spell.
func unspell(spelled string) (any, error) {
	n := min(1, len(spelled))
	switch text := spelled[n:]; spelled[:n] {
	case "i":
		return strconv.ParseInt(text, 10, 64)
	case "f":
		return strconv.ParseFloat(text, 64)
	case "s":
		data, err := hex.DecodeString(text)
		return string(data), err
	case "b":
		return hex.DecodeString(text)
	case "t":
		return time.Parse(time.RFC3339Nano, text)
	}
	return nil, fmt.Errorf("%.40q is no value of a cursor", spelled)
}

// show returns a point's cursor for people to read.
func (p point) show() string {
	v, _ := unspell(p[0]) // it came from spell
	if data, ok := v.([]byte); ok {
		v = string(data)
	}
	return fmt.Sprintf("%.60s", fmt.Sprint(v))
}

// limit is one end of a range: the rows that compare so with a point. With no point it is every row that has a cursor.
type limit struct {
	// op is <, <=, > or >=.
	op string
	at point
}

func (p *pager) isSQLServer() bool { return p.placeholder(1) == "@p1" }

// findCollations asks SQL Server for those of the order's CHAR and VARCHAR columns.
func (p *pager) findCollations(ctx context.Context) error {
	for i, c := range p.order {
		if !p.isSQLServer() || c.typeName != "char" && c.typeName != "varchar" {
			continue
		}
		rows, err := p.query(ctx, "SELECT collation_name FROM sys.dm_exec_describe_first_result_set(@p1, NULL, 0)", "SELECT "+c.quoted+" FROM "+p.from)
		if err != nil {
			return err
		}
		if len(rows) == 0 || rows[0][0] == "" {
			return fmt.Errorf("SQL Server does not tell the collation of %s; read it by a query that casts it to NVARCHAR", c.quoted)
		}
		p.order[i].collation = rows[0][0]
	}
	return nil
}

// selecting is a statement's parameters so far.
type selecting struct {
	*pager
	args []any
}

// marker binds a value so that it compares as the column's own type.
func (s *selecting) marker(c orderColumn, spelled string) string {
	v, _ := unspell(spelled) // a token's were tried when it was read
	marker, sqlServer := s.placeholder(len(s.args)+1), s.isSQLServer()
	switch x := v.(type) {
	case []byte:
		var id mssql.UniqueIdentifier
		if c.typeName == "uniqueidentifier" && id.Scan(x) == nil {
			v = id.String()
		} else if s.file == "" && familyOf(c.typeName) != binaries && c.typeName != "bit" {
			v = string(x)
		}
	case time.Time:
		if s.allText {
			v = x.Format("2006-01-02 15:04:05.999999Z07:00")
		} else if sqlServer {
			marker = "CAST(" + marker + " AS " + c.typeName + ")"
		}
	}
	// A string is sent as NVARCHAR, which a SQL_ collation orders by other rules than the column and its index.
	// COLLATE makes the conversion use the column's code page, and not the database's.
	if text, ok := v.(string); ok && c.collation != "" {
		length := "8000"
		if len(text) > 8000 {
			length = "MAX"
		}
		marker = fmt.Sprintf("CAST(%s COLLATE %s AS VARCHAR(%s))", marker, c.collation, length)
	}
	// Text would be compared with a number as a float.
	if text, ok := v.(string); ok && familyOf(c.typeName) == numbers && (sqlServer || s.quotes[0] == "`") {
		_, fraction, _ := strings.Cut(text, ".")
		marker = fmt.Sprintf("CAST(%s AS DECIMAL(%d, %d))", marker, max(38, len(text)-2), len(fraction))
	}
	s.args = append(s.args, v)
	return marker
}

// compare spells a comparison of rows from the ith column on, in a form that every database can use an index for.
func (s *selecting) compare(l limit, i int) string {
	c, strict := s.order[i], strings.TrimSuffix(l.op, "=")
	if l.at == nil {
		return c.quoted + " IS NOT NULL"
	}
	term := func(op string) string { return c.quoted + " " + op + " " + s.marker(c, l.at[i]) }
	if i == len(l.at)-1 {
		return term(l.op)
	}
	return term(strict+"=") + " AND (" + term(strict) + " OR " + s.compare(l, i+1) + ")"
}

// statement selects the order's columns and then others, of the rows in a range.
func (p *pager) statement(others []string, lower, upper limit, also, direction string) (string, []any) {
	s := &selecting{pager: p}
	var names, order []string
	for i, c := range p.order {
		name := c.quoted
		if p.file != "" { // the driver would make a time of a column that is declared as one, and lose its spelling
			name = "+" + name
		}
		names, order = append(names, fmt.Sprintf("%s AS weir_%d", name, i)), append(order, c.quoted+direction)
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s AND %s%s ORDER BY %s", strings.Join(slices.Concat(names, others), ", "),
		p.from, s.compare(lower, 0), s.compare(upper, 0), also, strings.Join(order, ", ")), s.args
}

// nth returns the place of the row that follows so many in a range, or nil.
func (p *pager) nth(ctx context.Context, lower, upper limit, skip int) (point, error) {
	statement, args := p.statement(nil, lower, upper, "", "")
	return p.one(ctx, statement, args, skip)
}

// last returns the place of a range's last row, or nil.
func (p *pager) last(ctx context.Context, lower, upper limit) (point, error) {
	statement, args := p.statement(nil, lower, upper, "", " DESC")
	return p.one(ctx, statement, args, 0)
}

// nullKey returns the place of a row whose key has a NULL, or nil. No range is sure to hold such a row.
func (p *pager) nullKey(ctx context.Context, lower limit) (point, error) {
	var terms []string
	for _, c := range p.order[1:] {
		terms = append(terms, c.quoted+" IS NULL")
	}
	if terms == nil {
		return nil, nil
	}
	statement, args := p.statement(nil, lower, limit{}, " AND ("+strings.Join(terms, " OR ")+")", "")
	return p.one(ctx, statement, args, 0)
}

func (p *pager) hasNullCursor(ctx context.Context) (bool, error) {
	found, err := p.one(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NULL ORDER BY 1", p.from, p.order[0].quoted), nil, 0)
	return found != nil, err
}

func (p *pager) one(ctx context.Context, statement string, args []any, skip int) (found point, err error) {
	clause := " OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY"
	if p.placeholder(1) == "?" {
		clause = " LIMIT 1 OFFSET %d"
	}
	err = p.scanRaw(ctx, statement+fmt.Sprintf(clause, skip), args, func(types []*sql.ColumnType, row []any, _ func()) error {
		for i, v := range row {
			if t, ok := v.(time.Time); ok && (t.UTC().Year() < 0 || t.UTC().Year() > 9999) { // unspell could not read it back
				return fmt.Errorf("a row has the time %s in its cursor or key, outside the years 0 to 9999; mend it, or leave it out with a query", t.UTC())
			}
			found = append(found, spell(v, types[i].DatabaseTypeName()))
		}
		return nil
	})
	return found, err
}

// scanRaw hands over each row as the driver gives it.
func (p *pager) scanRaw(ctx context.Context, statement string, args []any, take func(types []*sql.ColumnType, row []any, alive func()) error) error {
	return p.each(ctx, statement, args, func(rows *sql.Rows, alive func()) error {
		types, err := rows.ColumnTypes()
		row, into := make([]any, len(types)), make([]any, len(types))
		for i := range row {
			into[i] = &row[i]
		}
		for n := 1; err == nil && rows.Next(); n++ {
			if err = rows.Scan(into...); err == nil {
				err = take(types, row, alive)
			}
			if n%readRows == 0 {
				alive()
			}
		}
		return err
	})
}
