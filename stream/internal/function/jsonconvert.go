package function

import (
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/quota"
	"github.com/weirstream/weir/internal/value"
	"github.com/weirstream/weir/stream/internal/sql"
)

// parseSchema reads a type, or a list of fields as a STRUCT.
func parseSchema(text string) (column.Type, error) {
	if t, err := sql.ParseType(text); err == nil {
		return t, nil
	}
	fields, err := sql.ParseSchema(text)
	if err != nil {
		// The cause's position is in the schema's text, so it must not pass for one in the query.
		return column.Type{}, errors.New("in the schema, " + err.Error())
	}
	return column.StructOf(fields...), nil
}

// holds reports whether t or a type inside it passes the test.
func holds(t column.Type, test func(column.Type) bool) bool {
	return test(t) || slices.ContainsFunc(t.Fields(), func(f column.Field) bool { return holds(f.Type, test) })
}

func bindFromJSON(c *call) (Expr, error) {
	text, _ := c.constantText(1)
	t, err := parseSchema(text)
	switch {
	case err != nil:
		return nil, err
	case len(c.args) > 2:
		return nil, errOptions
	case !t.Kind().Nested() || holds(t, func(t column.Type) bool {
		return isInterval(t.Kind()) || t.Kind() == column.Map && element(t).Kind() != column.String
	}):
		return nil, errors.New("the schema must be a STRUCT, ARRAY or MAP, with no intervals and only STRING keys")
	}
	c.result, c.args[1] = t, Text(t.String())
	return c.strict(fromJSON)
}

func fromJSON(r *row) {
	j, t := r.jsonReader(r.text(0)), r.out.Type()
	j.nonFinite = true
	c := j.peek()
	text, ok := j.skip(), false
	switch {
	case j.bad || c == 'n':
	case c == '{' && t.Kind() == column.Array && element(t).Kind() == column.Struct:
		ok = r.readJSON(r.out.Child(0), text)
		r.out.EndRow()
	default:
		ok = r.readJSON(r.out, text)
	}
	if ok && !j.bad {
		return
	}
	if r.out.Truncate(r.i); c != 0 && t.Kind() == column.Struct {
		r.readJSON(r.out, "{}")
	} else {
		r.putNull()
	}
}

// readJSON appends a well-formed value to out. If it does not fit, out is left unfinished.
func (r *row) readJSON(out *column.Vector, text string) bool {
	j := jsonReader{scanner: scanner{text}, nonFinite: true, spare: r.spare}
	ok := true
	switch k := out.Type().Kind(); {
	case text == "" || text == "null":
		out.AppendNull()
		return true
	case k == column.Struct && text[0] == '{':
		r.readJSONFields(out, &j)
	case k == column.Array && text[0] == '[':
		for i, size := 0, elementSize(out.Type()); ok && j.more(i, ']'); i++ {
			ok = r.reserve(false, size) && r.readJSON(out.Child(0), j.skip())
		}
	case k == column.Map && text[0] == '{':
		for i, size := 0, elementSize(out.Type()); ok && j.more(i, '}'); i++ {
			out.Child(0).AppendText(j.key())
			ok = r.reserve(false, size) && r.readJSON(out.Child(1), j.skip())
		}
	case k == column.String && !j.atString():
		r.buf = j.copy(r.buf[:0])
		out.AppendBytes(r.buf)
		return true
	case j.atString():
		text, r.spare = j.string(), j.spare
		return r.readJSONString(out, text)
	default:
		return r.readJSONWord(out, text)
	}
	out.EndRow()
	return ok
}

// elementSize is about what an element of an ARRAY or MAP takes even if its text is `{}`.
func elementSize(t column.Type) int64 { return 8 * int64(quota.Width(t)) }

func (r *row) readJSONFields(out *column.Vector, j *jsonReader) {
	fields, n := out.Type().Fields(), out.Len()
	for i := 0; j.more(i, '}'); i++ {
		name := j.key()
		at, text := slices.IndexFunc(fields, func(f column.Field) bool { return f.Name == name }), j.skip()
		if at >= 0 {
			if out.Child(at).Truncate(n); !r.readJSON(out.Child(at), text) {
				out.Child(at).Truncate(n)
			}
		}
	}
	for at := range fields {
		if out.Child(at).Len() == n {
			out.Child(at).AppendNull()
		}
	}
}

func (r *row) readJSONString(out *column.Vector, text string) bool {
	switch k := out.Type().Kind(); {
	case k == column.Binary:
		b, err := base64.StdEncoding.AppendDecode(r.buf[:0], bytesOf(text))
		out.AppendBytes(b)
		if r.buf = b; err != nil {
			state[jsonReader](r).fail() // Spark gives up on the whole text
		}
		return err == nil
	case isFloat(k):
		return slices.Contains(nonFiniteWords, text) && putParsed(out, text, r.zone)
	case k == column.Decimal:
		r.buf = appendReplaced(r.buf[:0], text, ",", "")
		return text == trimBlank(text) && putParsed(out, view(r.buf), r.zone)
	case k == column.Date && len(text) != 4 && strings.Trim(text, "0123456789") == "":
		days, err := value.ParseInt(bytesOf(text)) // as the first versions of Spark wrote a date
		return putIf(out, days, err == nil)
	case k == column.String || isTime(k):
		return putParsed(out, text, r.zone)
	}
	return false
}

// readJSONWord takes a value of any other sort.
func (r *row) readJSONWord(out *column.Vector, text string) bool {
	switch k := out.Type().Kind(); {
	case k == column.Timestamp:
		seconds, err := value.ParseInt(bytesOf(text))
		return putIf(out, seconds*microsPerSecond, err == nil)
	case k == column.Boolean:
		return isLetter(text[0]) && putParsed(out, text, r.zone)
	case k.Numeric():
		return putParsed(out, text, r.zone)
	}
	return false
}

func bindToJSON(c *call) (Expr, error) {
	if len(c.args) > 1 {
		return nil, errOptions
	}
	if holds(c.args[0].typ, func(t column.Type) bool {
		return t.Kind() == column.Map && element(t).Kind() > column.String
	}) {
		return nil, errors.New("weir does not support keys other than strings, numbers and booleans here")
	}
	times, _ := parseOutputPattern(isoPattern)
	return c.strict(func(r *row) { r.putGrown(r.appendJSON(r.buf, r.args[0].Vector, r.at(0), times)) })
}

// isoPattern is how to_json and to_csv write a timestamp.
const isoPattern = "yyyy-MM-dd'T'HH:mm:ss.SSSXXXXX"

func (r *row) appendJSON(b []byte, v *column.Vector, i int, times timePattern) []byte {
	switch k := v.Type().Kind(); {
	case v.IsNull(i) || k == column.Boolean || k.Integral():
		return appendValue(b, v, i, r.zone, units{})
	case isFloat(k):
		return appendJSONFloat(b, v.Float64s()[i], k)
	case k == column.Decimal:
		return appendScientific(b, v.Decimals()[i], v.Type().Scale())
	case k == column.String:
		return appendJSONString(b, v.Text(i))
	case k == column.Binary:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.Bytes(i)), '"')
	case k == column.Timestamp:
		return append(times.format(append(b, '"'), v.Int64s()[i], r.zone), '"')
	case k == column.Struct:
		b = append(b, '{')
		start := len(b)
		for at, f := range v.Type().Fields() {
			if !v.Child(at).IsNull(i) {
				b = r.appendJSON(append(appendJSONString(appendIf(b, len(b) > start, ","), f.Name), ':'), v.Child(at), i, times)
			}
		}
		return append(b, '}')
	case k.Nested():
		values := int(bit(k == column.Map))
		b = append(b, "[{"[values])
		from, to := v.Span(i)
		for j := from; j < to; j++ {
			if b = appendIf(b, j > from, ","); k == column.Map {
				r.spare = appendValue(r.spare[:0], v.Child(0), j, r.zone, units{})
				b = append(appendJSONString(b, view(r.spare)), ':')
			}
			b = r.appendJSON(b, v.Child(values), j, times)
		}
		return append(b, "]}"[values])
	}
	return append(appendValue(append(b, '"'), v, i, r.zone, units{}), '"')
}

// appendScientific writes a decimal as Java does: with an exponent if it is below 0.000001.
func appendScientific(b []byte, x column.Int128, scale int) []byte {
	digits := countDigits(x)
	if exponent := digits - 1 - scale; exponent < -6 {
		return strconv.AppendInt(append(value.AppendDecimal(b, x, digits-1), 'E'), int64(exponent), 10)
	}
	return value.AppendDecimal(b, x, scale)
}
