package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/validtext"
	"github.com/weirstream/weir/internal/value"
)

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }

func appendBool(dst []byte, yes bool) []byte {
	if yes {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendLeaf writes a row of v, which is of the schema's leafType or, for any decimal, a DECIMAL.
func (w *writer) appendLeaf(dst []byte, v *column.Vector, row int) ([]byte, error) {
	switch s := w.schema; {
	case s.kind == booleanKind:
		return appendBool(dst, v.Bools()[row]), nil
	case s.kind == intKind || s.kind == longKind:
		x, err := w.number(v, row)
		return binary.AppendVarint(dst, x), err
	case s.kind == floatKind:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float64s()[row]))), nil
	case s.kind == doubleKind:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float64s()[row])), nil
	case s.kind == enumKind:
		index, ok := w.symbols[v.Text(row)]
		if !ok {
			return dst, fmt.Errorf("%.60q is no symbol of enum %s", v.Text(row), s)
		}
		return binary.AppendVarint(dst, index), nil
	case s.meaning == uuid:
		return appendUUIDBytes(dst, v.Bytes(row))
	case s.meaning == duration:
		return appendDuration(dst, v, row)
	case s.meaning != plain:
		return appendDecimal(dst, s, v.Decimals()[row], v.Type().Scale())
	case s.kind == fixedKind && len(v.Bytes(row)) != s.size:
		return dst, fmt.Errorf("it has %d bytes, and fixed %s holds %d", len(v.Bytes(row)), s, s.size)
	case s.kind == fixedKind:
		return append(dst, v.Bytes(row)...), nil
	case s.kind == stringKind && !utf8.Valid(v.Bytes(row)):
		return dst, validtext.Err
	}
	return appendBytes(dst, v.Bytes(row)), nil
}

func (w *writer) number(v *column.Vector, row int) (x int64, err error) {
	s := w.schema
	switch s.meaning {
	case timeOfDay:
		var buffer [40]byte
		if x, err = value.ParseTimestamp(append(append(buffer[:0], "1970-01-01T"...), v.Bytes(row)...), nil); err != nil || x < 0 || x >= value.Day {
			return 0, fmt.Errorf("%.60q is not a time of day such as 09:30:00", v.Text(row))
		}
	case localTime:
		x = value.ToLocal(v.Int64s()[row], w.rules.Zone)
	default:
		x = v.Int64s()[row]
	}
	fits := true
	if s.unit != 0 {
		x, fits = coerce.Count(x, s.unit)
	}
	if !fits || s.kind == intKind && x != int64(int32(x)) {
		return 0, errTime
	}
	return x, nil
}

func appendUUIDBytes(dst, text []byte) ([]byte, error) {
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		out := dst
		for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
			out, _ = hex.AppendDecode(out, group) // a bad digit leaves the result short
		}
		if len(out) == len(dst)+16 {
			return out, nil
		}
	}
	return dst, fmt.Errorf("%.60q is not a UUID", text)
}

func appendDuration(dst []byte, v *column.Vector, row int) ([]byte, error) {
	for part := range 3 {
		x := v.Child(part).Int64s()[row]
		if v.Child(part).IsNull(row) || x < 0 || x > math.MaxUint32 {
			return dst, errors.New("each part of a duration is a number from 0 to 4294967295")
		}
		dst = binary.LittleEndian.AppendUint32(dst, uint32(x))
	}
	return dst, nil
}

func appendDecimal(dst []byte, s *schema, x column.Int128, scale int) ([]byte, error) {
	if s.meaning == decimal && scale != s.scale {
		exact := false
		if s.scale <= column.MaxPrecision {
			x, exact, _ = value.Rescale(x, scale, column.MaxPrecision, s.scale)
		}
		if !exact {
			return dst, fmt.Errorf("it does not fit %d digits with %d after the point", column.MaxPrecision, s.scale)
		}
	}
	var buffer, inner [24]byte
	raw := value.AppendDecimalBytes(buffer[:0], x, 0)
	switch {
	case s.meaning == variableDecimal:
		return appendBytes(binary.AppendVarint(dst, int64(scale)), raw), nil
	case s.meaning == bigDecimal:
		return appendBytes(dst, binary.AppendVarint(appendBytes(inner[:0], raw), int64(scale))), nil
	case s.kind == bytesKind:
		return appendBytes(dst, raw), nil
	case len(raw) > s.size:
		return dst, fmt.Errorf("the decimal does not fit the %d bytes of fixed %s", s.size, s)
	}
	dst = slices.Grow(dst, s.size)
	for range s.size - len(raw) {
		dst = append(dst, byte(x.Hi>>63))
	}
	return append(dst, raw...), nil
}
