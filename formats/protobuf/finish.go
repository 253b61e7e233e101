package protobuf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/quota"
	"github.com/weirstream/weir/internal/value"
)

// reader runs nodes over bytes, and holds their scratch space.
type reader struct {
	text   []byte
	keys   coerce.Keys
	values quota.Values
}

var errRequired = errors.New("it is required, and the message lacks it")

// finish gives each column of a scanned message its row.
func (r *reader) finish(m *message) error {
	for _, n := range m.fields {
		if n.plain && n.set {
			switch {
			case n.kind == protoreflect.StringKind && utf8.Valid(n.data):
				n.vector.AppendBytes(n.data)
			case n.kind == protoreflect.DoubleKind:
				n.vector.AppendFloat64(math.Float64frombits(n.bits))
			case n.kind == protoreflect.Int64Kind:
				n.vector.AppendInt64(int64(n.bits))
			case n.kind == protoreflect.Int32Kind:
				n.vector.AppendInt64(int64(int32(n.bits)))
			default:
				if err := r.store(n, n.vector); err != nil {
					return coerce.Within(n.name, err)
				}
			}
			n.set = false
		} else if err := r.finishNode(n); err != nil {
			return coerce.Within(n.name, err)
		}
	}
	for _, c := range m.missing {
		c.vector.AppendNull()
	}
	return nil
}

func (r *reader) finishNode(n *node) (err error) {
	switch {
	case n.shape == listShape && n.vector.Type().Kind() == column.Map:
		r.keys.EndMap(n.vector)
		return nil
	case n.shape == listShape:
		n.vector.EndRow()
		return nil
	case n.set:
	case n.required:
		return errRequired
	case n.nullable:
		n.vector.AppendNull()
		return nil
	default:
		n.bits, n.data = n.defaultBits, n.defaultBytes
	}
	if n.set = false; n.shape == messageShape {
		if err = r.finish(&n.message); err == nil {
			n.vector.EndRow()
		}
		return err
	}
	v := n.vector
	if n.stage != nil {
		v = n.stage.Slot()
	}
	if n.shape == knownShape {
		err = r.storeKnown(n, v)
	} else {
		err = r.store(n, v)
	}
	if err == nil && n.stage != nil {
		err = n.stage.Flush(n.vector)
	}
	return err
}

// store appends a scalar to v, which is of its leafType.
func (r *reader) store(n *node, v *column.Vector) error {
	switch n.kind {
	case protoreflect.BoolKind:
		v.AppendBool(n.bits != 0)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		v.AppendInt64(int64(int32(n.bits)))
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		v.AppendInt64(int64(n.bits))
	case protoreflect.Sint32Kind:
		v.AppendInt64(protowire.DecodeZigZag(n.bits & math.MaxUint32))
	case protoreflect.Sint64Kind:
		v.AppendInt64(protowire.DecodeZigZag(n.bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		v.AppendInt64(int64(uint32(n.bits)))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		v.AppendDecimal(column.Int128{Lo: n.bits})
	case protoreflect.FloatKind:
		v.AppendFloat64(float64(math.Float32frombits(uint32(n.bits))))
	case protoreflect.DoubleKind:
		v.AppendFloat64(math.Float64frombits(n.bits))
	case protoreflect.EnumKind:
		if symbol, ok := n.symbols[int32(n.bits)]; ok {
			v.AppendText(symbol)
		} else {
			r.text = strconv.AppendInt(r.text[:0], int64(int32(n.bits)), 10)
			v.AppendBytes(r.text)
		}
	default:
		if v.AppendBytes(n.data); n.kind == protoreflect.StringKind && !utf8.Valid(n.data) {
			return coerce.ErrNotUTF8
		}
	}
	return nil
}

// The ranges that Timestamp and Duration allow: the years 1 to 9999, and 10,000 years.
const (
	minTimestamp = -62135596800
	maxTimestamp = 253402300799
	maxDuration  = 315576000000
	nanos        = 1_000_000_000
)

func (r *reader) storeKnown(n *node, v *column.Vector) error {
	var x [3]int64
	for i, part := range n.fields {
		if !part.set {
			part.bits, part.data = 0, nil
		}
		if part.set, x[i] = false, int64(part.bits); part.kind == protoreflect.Int32Kind {
			x[i] = int64(int32(part.bits))
		}
	}
	switch n.known {
	case marker:
		v.AppendBool(true)
	case wrapper:
		return r.store(n.fields[0], v)
	case jsonValue:
		return storeJSON(n, v)
	case decimal:
		return r.storeDecimal(v, n.fields[0].data, int(x[2]))
	case timestamp:
		if x[0] < minTimestamp || x[0] > maxTimestamp || x[1] < 0 || x[1] >= nanos {
			return fmt.Errorf("%d seconds and %d nanoseconds are no Timestamp", x[0], x[1])
		}
		v.AppendInt64(x[0]*value.Second + x[1]/1000)
	case duration:
		if x[0] < -maxDuration || x[0] > maxDuration || x[1] <= -nanos || x[1] >= nanos {
			return fmt.Errorf("%d seconds and %d nanoseconds are no Duration", x[0], x[1])
		}
		whole, _, _ := value.Rescale(column.Int128Of(x[0]), 0, column.MaxPrecision, secondsType.Scale())
		v.AppendDecimal(whole.Add(column.Int128Of(x[1])))
	case date:
		year, month, day := int(x[0]), int(x[1]), int(x[2])
		if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > value.DaysInMonth(year, month) {
			return fmt.Errorf("%d-%d-%d is no whole date; declare the column STRUCT<year INT, month INT, day INT>", year, month, day)
		}
		v.AppendInt64(value.DaysFromCivil(year, month, day))
	}
	return nil
}

func (r *reader) storeDecimal(v *column.Vector, unscaled []byte, scale int) error {
	x, fits := value.DecimalFromBytes(unscaled)
	if !fits && len(unscaled) > 0 || !value.DecimalFits(x, column.MaxPrecision) {
		return fmt.Errorf("the decimal has more than %d digits", column.MaxPrecision)
	}
	if scale >= 0 && scale <= column.MaxPrecision {
		r.text = value.AppendDecimal(r.text[:0], x, scale)
	} else {
		r.text = strconv.AppendInt(append(value.AppendDecimal(r.text[:0], x, 0), 'E'), -int64(scale), 10)
	}
	v.AppendBytes(r.text)
	return nil
}

// newJSON returns an empty Struct, ListValue or Value, and its role for checkDepth.
func newJSON(m protoreflect.MessageDescriptor) (proto.Message, byte) {
	switch m.Name() {
	case "Struct":
		return new(structpb.Struct), 's'
	case "ListValue":
		return new(structpb.ListValue), 'l'
	}
	return new(structpb.Value), 'v'
}

func storeJSON(n *node, v *column.Vector) error {
	m, role := newJSON(n.descriptor)
	if err := checkDepth(n.data, role, 0); err != nil {
		return err
	} else if err := proto.Unmarshal(n.data, m); err != nil {
		return err
	}
	if unset, ok := m.(*structpb.Value); ok && unset.Kind == nil {
		m = structpb.NewNullValue()
	}
	text, err := protojson.Marshal(m)
	if err != nil {
		return err
	}
	// The library's white space changes from build to build.
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	v.AppendBytes(compact.Bytes())
	return err
}
