package sqldb

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/internal/value"
)

// family is what a column's type holds, in any database.
type family int

const (
	others family = iota
	texts
	numbers
	booleans
	times
	binaries
)

func familyOf(typeName string) family {
	switch strings.TrimPrefix(typeName, "unsigned ") {
	case "text", "character varying", "character", "char", "varchar", "nchar", "nvarchar", "ntext", "tinytext", "mediumtext", "longtext",
		"varchar2", "nvarchar2", "clob", "nclob":
		return texts
	case "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "numeric", "decimal", "number", "real", "float", "double",
		"double precision", "binary_float", "binary_double":
		return numbers
	case "boolean":
		return booleans
	case "date", "datetime", "datetime2", "smalldatetime", "datetimeoffset", "timestamp", "timestamp with time zone", "timestamp without time zone":
		return times
	case "bytea", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "raw":
		return binaries
	}
	return others
}

// accepts is false where no value of the kind could be stored, or none with its meaning.
func (f family) accepts(kind column.Kind) bool {
	switch {
	case f == others, kind == column.Null, kind == column.String:
		return true
	case kind == column.Binary || f == binaries:
		return kind == column.Binary && f == binaries
	case f == times:
		return kind == column.Date || kind == column.Timestamp
	case f == numbers:
		return kind.Numeric() || kind == column.Boolean
	case f == booleans:
		return kind.Integral() || kind == column.Boolean
	}
	return true
}

// targetColumn is a column of the rows together with the table's column that it goes to.
type targetColumn struct {
	field
	name, quoted string
	// typeName is the database's, in lower case and without parameters.
	typeName string
	family   family
	// natural tells that the column has the type that weir would have given it.
	natural bool
	// whole tells that it holds integers.
	whole bool

	// json encodes a nested value, as the only member of an object; single is the batch for that.
	json   formats.Encoder
	single column.Batch
}

func baseType(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(name), "(")
	return name
}

func (d *dialect) newColumn(f field, name, typeName string) (c *targetColumn, err error) {
	c = &targetColumn{field: f, name: name, quoted: d.quote(name), typeName: baseType(typeName)}
	c.family, c.natural = familyOf(c.typeName), c.typeName == baseType(d.columnType(f))
	c.whole = c.family == numbers && strings.Contains(c.typeName, "int")
	if losesTime := f.Type.Kind() == column.Timestamp && c.typeName == "date" && !d.dateHasTime; losesTime || !c.family.accepts(f.Type.Kind()) {
		return nil, fmt.Errorf("column %q is %s and cannot hold the rows' %s; change it, or use CAST in a query", name, typeName, f.Type)
	}
	if f.Type.Kind().Nested() {
		format, err := json.Type().New(formats.Spec{})
		if err != nil {
			return nil, err
		}
		c.single = column.Batch{Schema: column.Schema{{Name: "v", Type: f.Type}}, Columns: make([]*column.Vector, 1)}
		if c.json, err = format.(formats.MessageWriter).NewEncoder(c.single.Schema); err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
		if _, err := c.json.Prepare(context.Background()); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// rowRef is one row of a Write.
type rowRef struct {
	rows                 *column.Batch
	delivery, batch, row int32
	deletes              bool
}

// at returns the vector and the row of the column's value, or nil if that is NULL.
func (c *targetColumn) at(r rowRef) (*column.Vector, int) {
	if v := r.rows.Columns[c.source]; c.Type.Kind() != column.Null && !v.IsNull(int(r.row)) {
		return v, int(r.row)
	}
	return nil, 0
}

// appendText appends a value in the form that every database reads.
func (c *targetColumn) appendText(dst []byte, v *column.Vector, row int) []byte {
	switch kind := c.Type.Kind(); kind {
	case column.String:
		return append(dst, v.Bytes(row)...)
	case column.Binary:
		return appendBytea(dst, v.Bytes(row))
	case column.Boolean:
		if c.family != texts {
			return append(dst, '0'+bit(v.Bools()[row]))
		}
		return strconv.AppendBool(dst, v.Bools()[row])
	case column.Float, column.Double:
		f := v.Float64s()[row]
		if c.whole {
			return strconv.AppendFloat(dst, f, 'f', 0, 64)
		} else if kind == column.Float {
			return value.AppendFloat(dst, f, 32)
		}
		return value.AppendFloat(dst, f, 64)
	case column.Decimal:
		if c.whole {
			integer, _, _ := value.Rescale(v.Decimals()[row], c.Type.Scale(), column.MaxPrecision, 0)
			return value.AppendDecimal(dst, integer, 0)
		}
		return value.AppendDecimal(dst, v.Decimals()[row], c.Type.Scale())
	case column.Date:
		return value.AppendDate(dst, v.Int64s()[row])
	case column.Timestamp:
		return value.AppendTimestamp(dst, v.Int64s()[row])
	case column.Array, column.Map, column.Struct:
		dst, _ = c.appendJSON(dst, v, row) // screen has refused what fails
		return dst
	}
	return strconv.AppendInt(dst, v.Int64s()[row], 10)
}

// content returns the bytes of a value whose length has no bound, and nil for any other.
func (c *targetColumn) content(v *column.Vector, row int) []byte {
	if isBytes(c.Type.Kind()) {
		return v.Bytes(row)
	} else if c.json != nil {
		return c.appendText(nil, v, row)
	}
	return nil
}

func appendBytea(dst, data []byte) []byte { return hex.AppendEncode(append(dst, `\x`...), data) }

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func (c *targetColumn) appendJSON(dst []byte, v *column.Vector, row int) ([]byte, error) {
	c.single.Columns[0], c.single.Rows = v, v.Len()
	object, err := c.json.AppendRow(dst, &c.single, row)
	if err != nil {
		return dst, err
	}
	return slices.Delete(object[:len(object)-1], len(dst), len(dst)+len(`{"v":`)), nil
}

// argument returns a value as a statement's parameter, and about how many bytes it takes at most.
func (d *dialect) argument(c *targetColumn, r rowRef) (any, int) {
	const small = 64
	v, row := c.at(r)
	switch kind := c.Type.Kind(); {
	case v == nil && c.family == binaries:
		return []byte(nil), small
	case v == nil:
		return nil, small
	case kind == column.Binary, kind == column.String && c.family == binaries:
		return append([]byte{}, v.Bytes(row)...), small + 2*len(v.Bytes(row))
	case c.family == texts, d.allText:
		// MySQL would compare a number with a column of text as numbers, and match too much.
	case kind.Integral():
		return v.Int64s()[row], small
	case kind == column.Boolean:
		return int64(bit(v.Bools()[row])), small
	case kind == column.Double, kind == column.Float:
		return v.Float64s()[row], small
	case kind == column.Timestamp && c.family == times && d.timeValue != nil:
		return d.timeValue(v.Int64s()[row]), small
	}
	text := c.appendText(nil, v, row)
	return string(text), small + 2*len(text)
}

// needs returns the columns that a row's statement uses.
func (t *table) needs(r rowRef) []*targetColumn {
	if r.deletes {
		return t.key
	}
	return t.columns
}
