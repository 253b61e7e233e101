package cell

import (
	"bytes"
	"context"
	"encoding/base64"
	"strconv"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/value"
)

// Printer writes the values of one column as JSON output spells them, without quotes.
type Printer struct {
	kind   column.Kind
	scale  int
	comma  bool
	nested formats.Encoder
	holder column.Batch
}

// NewPrinter returns the printer of a type.
func NewPrinter(t column.Type, style Style) (*Printer, error) {
	p := &Printer{kind: t.Kind(), scale: t.Scale(), comma: style.Decimal == ","}
	if !p.kind.Nested() {
		return p, nil
	}
	format, err := json.Type().New(formats.Spec{})
	if err != nil {
		return nil, err
	}
	p.holder = column.Batch{Schema: column.Schema{{Type: t}}, Columns: make([]*column.Vector, 1)}
	p.nested, err = format.(formats.MessageWriter).NewEncoder(p.holder.Schema)
	return p, err
}

// Append writes a value that is not NULL.
func (p *Printer) Append(dst []byte, v *column.Vector, row int) []byte {
	start := len(dst)
	switch p.kind {
	case column.Boolean:
		return strconv.AppendBool(dst, v.Bools()[row])
	case column.String:
		return append(dst, v.Bytes(row)...)
	case column.Binary:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes(row))
	case column.Date:
		return value.AppendDate(dst, v.Int64s()[row])
	case column.Timestamp:
		return value.AppendTimestamp(dst, v.Int64s()[row])
	case column.DayTime, column.YearMonth:
		return value.AppendInterval(dst, p.kind, v.Int64s()[row])
	case column.Array, column.Map, column.Struct:
		p.holder.Columns[0] = v
		dst, _ = p.nested.AppendRow(dst, &p.holder, row) // JSON refuses no row
		return append(dst[:start], dst[start+len(`{"":`):len(dst)-1]...)
	case column.Float:
		dst = value.AppendFloat(dst, v.Float64s()[row], 32)
	case column.Double:
		dst = value.AppendFloat(dst, v.Float64s()[row], 64)
	case column.Decimal:
		dst = value.AppendDecimal(dst, v.Decimals()[row], p.scale)
	default:
		return strconv.AppendInt(dst, v.Int64s()[row], 10)
	}
	if point := bytes.IndexByte(dst[start:], '.'); p.comma && point >= 0 {
		dst[start+point] = ','
	}
	return dst
}

// NoHeaders is embedded by an encoder whose messages need no preparation.
type NoHeaders struct{}

// Prepare does nothing.
func (NoHeaders) Prepare(context.Context) ([]formats.Header, error) { return nil, nil }

// CheckRows lists the rows that a format's encoder refuses.
func CheckRows(newEncoder func(column.Schema) (formats.Encoder, error), rows *column.Batch) []formats.Failure {
	encoder, err := newEncoder(rows.Schema)
	if err != nil {
		return nil // NewFile reports it
	}
	return coerce.Misfits(encoder, rows)
}
