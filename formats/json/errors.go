package json

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
)

// misfit is a valid JSON value that its column cannot hold.
type misfit struct {
	path  string
	value string // empty if no one value is to blame
	typ   column.Type
	cause error
}

func (m *misfit) Error() string {
	if m.value == "" {
		return fmt.Sprintf("field %s: %v", strings.TrimPrefix(m.path, "."), m.cause)
	}
	return fmt.Sprintf("field %s: cannot read %s as %s: %v", strings.TrimPrefix(m.path, "."), m.value, m.typ, m.cause)
}

// within adds a step to the front of the path.
func (m *misfit) within(step string) *misfit {
	m.path = step + m.path
	return m
}

// excerpt returns the start of some input, safe to print.
func excerpt(input []byte) string {
	const most = 60
	var out strings.Builder
	for len(input) > 0 && out.Len() < most {
		c, size := utf8.DecodeRune(input)
		if unicode.IsPrint(c) && (c != utf8.RuneError || size > 1) {
			out.Write(input[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(string(input[:size])), `"`))
		}
		input = input[size:]
	}
	if len(input) > 0 {
		out.WriteString("...")
	}
	return out.String()
}

// explain says why the record text[start:size] gave no row. Broken JSON comes before a misfit.
func (d *decoder) explain(t text, start, size int) error {
	switch {
	case start == size:
		return errors.New("the record is empty; expected a JSON object")
	case t.at(0) == 0 && size > 5:
		return errors.New("not JSON: the record starts with a zero byte, as those framed for a Schema Registry do")
	}
	if err := checkSyntax(t, start, size); err != nil {
		return err
	}
	if t.at(start) != '{' {
		return fmt.Errorf("expected a JSON object, found %s", excerpt(t.slice(start, size)))
	}
	return d.misfit
}

// checkSyntax returns an error unless text[start:size] is one JSON value.
func checkSyntax(t text, start, size int) error {
	end := t.skip(start, 0)
	if end >= 0 {
		if end = t.space(end); end == size {
			return nil
		}
		return fmt.Errorf("invalid JSON at byte %d: %s follows the end of the value", end+1, excerpt(t.slice(end, size)))
	}
	at := ^end
	field, depth, inString := locate(t, start, at)
	where := fmt.Sprintf("invalid JSON at byte %d", at+1)
	if field != nil {
		where += ", after the name " + excerpt(field)
	}
	switch c := t.at(at); {
	case at == size:
		return fmt.Errorf("%s: the record ends too soon", where)
	case inString && c < ' ':
		return fmt.Errorf("%s: the control character %s must be escaped in a string", where, excerpt([]byte{c}))
	case inString:
		return fmt.Errorf("%s: a backslash starts no valid escape before %s", where, excerpt(t.slice(at, min(size, at+16))))
	case depth >= formats.MaxDepth && (c == '{' || c == '['):
		return fmt.Errorf("the record nests deeper than the limit of %d", formats.MaxDepth)
	}
	return fmt.Errorf("%s: unexpected %s", where, excerpt(t.slice(at, min(size, at+16))))
}

// locate walks the valid text[from:to] and returns the last name in it and the state at its end.
func locate(t text, from, to int) (field []byte, depth int, inString bool) {
	for i := from; i < to; i++ {
		switch t.at(i) {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			end := t.str(i)
			if end < 0 {
				return field, depth, true
			}
			if t.at(t.space(end)) == ':' {
				field = t.slice(i, end)
			}
			i = end - 1
		}
	}
	return field, depth, false
}
