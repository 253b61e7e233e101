package sqldb

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/value"
)

// The days of 0001-01-01 and 10000-01-01, between which every database can count.
const firstDay, endDay = -719162, 2932897

var (
	errNullKey  = errors.New("it is part of the key, and is NULL")
	errFraction = errors.New("it holds integers, and the value has a fraction")
	errYear     = errors.New("its year is not between 1 and 9999")
)

// screenValue refuses what a database would store as something else, or fail on without saying why.
func (d *dialect) screenValue(c *targetColumn, v *column.Vector, row int) error {
	switch c.Type.Kind() {
	case column.Float, column.Double:
		f := v.Float64s()[row]
		if c.family != texts && (math.IsNaN(f) && !d.holdsNaN || math.IsInf(f, 0) && !d.holdsInfinity) {
			return fmt.Errorf("this database cannot hold %v", f)
		} else if c.family != texts && d.sendsFloat != nil && !d.sendsFloat(f) {
			return fmt.Errorf("%v is too large or too small for this database's driver to send; make it a STRING in a query", f)
		} else if c.whole && f != math.Trunc(f) {
			return errFraction
		}
	case column.Decimal:
		if c.whole {
			if _, exact, _ := value.Rescale(v.Decimals()[row], c.Type.Scale(), column.MaxPrecision, 0); !exact {
				return errFraction
			}
		}
	case column.Date:
		if day := v.Int64s()[row]; day < firstDay || day >= endDay {
			return errYear
		}
	case column.Timestamp:
		if at := v.Int64s()[row]; at < firstDay*value.Day || at >= endDay*value.Day {
			return errYear
		}
	case column.Array, column.Map, column.Struct:
		_, err := c.appendJSON(nil, v, row)
		return err
	}
	return nil
}

// sound reports whether screen would pass every row. It goes by column, which is several times faster,
// and that counts because the database waits meanwhile.
func (db *database) sound(t *table, rows *column.Batch) bool {
	if db.maxBytes > 0 {
		return false
	}
	for _, c := range t.key {
		if c.Type.Kind() == column.Null || slices.Contains(rows.Columns[c.source].Nulls(), true) {
			return false
		}
	}
	for _, c := range t.columns {
		switch kind := c.Type.Kind(); {
		case kind == column.Null, kind == column.Boolean, kind.Integral(), isBytes(kind):
			continue
		case (kind == column.Float || kind == column.Double) && db.holdsNaN && db.holdsInfinity && !c.whole:
			continue
		}
		for row, v := 0, rows.Columns[c.source]; row < rows.Rows; row++ {
			if !v.IsNull(row) && db.screenValue(c, v, row) != nil {
				return false
			}
		}
	}
	return true
}

// screen refuses a row without asking the database.
func (db *database) screen(t *table, r rowRef) error {
	for _, c := range t.key {
		if v, _ := c.at(r); v == nil {
			return fmt.Errorf("column %q: %w", c.name, errNullKey)
		}
	}
	size := 0
	for _, c := range t.needs(r) {
		v, row := c.at(r)
		if v == nil {
			continue
		}
		if err := db.screenValue(c, v, row); err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
		if db.maxBytes > 0 {
			size += c.quotedSize(v, row)
		}
	}
	if size > db.maxBytes {
		return fmt.Errorf("the row takes %d bytes in a statement, and max_allowed_packet leaves room for %d", size, db.maxBytes)
	}
	return nil
}

// quotedSize bounds the length of a value as a literal.
func (c *targetColumn) quotedSize(v *column.Vector, row int) int {
	text := c.content(v, row)
	size := 80 + len(text)
	for _, b := range text {
		if b < ' ' || b == '\'' || b == '"' || b == '\\' {
			size++
		}
	}
	return size
}
