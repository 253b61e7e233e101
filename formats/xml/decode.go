package xml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/lines"
	"github.com/weirstream/weir/internal/quota"
)

// reader fills one column, or one part of a nested column, from the nodes of a tree.
type reader struct {
	field    column.Field
	kind     column.Kind
	index    int
	parser   *cell.Parser
	children []*reader
	// found lists the nodes that belong to it within the element at hand.
	found []int32
	// byName remembers which child each name leads to: first for elements, then for attributes.
	byName [2]map[string]*reader
	// all is a struct's fields, the unused ones too.
	all   column.Schema
	keys  coerce.Keys  // of a map
	width quota.Values // of an array's element or a map's entry
}

// spellings gives the survey of the values at a path, or nil.
type spellings func(path []string) func() cell.Spelling

func (f *format) compile(field column.Field, used []bool, path []string, survey spellings) (r *reader, err error) {
	r = &reader{field: field, kind: field.Type.Kind(), all: field.Type.Fields(), width: quota.Width(field.Type), byName: [2]map[string]*reader{{}, {}}}
	if !r.kind.Nested() {
		r.parser, err = cell.NewParser(field, f.style, survey(path))
		return r, err
	}
	if r.kind == column.Map && r.all[0].Type.Kind().Nested() {
		return nil, fmt.Errorf("column %s: in XML the keys of a map cannot be %s", field.Name, r.all[0].Type)
	}
	for i, part := range r.all {
		if used != nil && !used[i] {
			continue
		}
		below := path
		if r.kind == column.Struct {
			below = append(slices.Clip(path), part.Name)
		} else {
			part.Name = field.Name
		}
		child, err := f.compile(part, nil, below, survey)
		if err != nil {
			return nil, err
		}
		child.index, r.children = i, append(r.children, child)
	}
	return r, nil
}

// maxNames bounds the names that a reader remembers.
const maxNames = 4096

// childFor returns the reader of an element or attribute, or nil. An attribute prefers the field _name.
func (r *reader) childFor(n *node) *reader {
	known := r.byName[0]
	if n.attribute {
		known = r.byName[1]
	}
	child, ok := known[string(n.name)]
	if ok {
		return child
	}
	names := []string{string(n.name), string(local(n.name))}
	if n.attribute {
		names = []string{"_" + names[0], "_" + names[1], names[0], names[1]}
	}
	at := -1
	for _, name := range names {
		if at < 0 {
			at = r.all.Index(name)
		}
	}
	if folded := cell.Fold(string(local(n.name))); at < 0 && folded != "" {
		at = slices.IndexFunc(r.all, func(f column.Field) bool { return !strings.HasPrefix(f.Name, "_") && cell.Fold(f.Name) == folded })
	}
	if i := slices.IndexFunc(r.children, func(c *reader) bool { return c.index == at }); i >= 0 && r.all[at].Name != textField {
		child = r.children[i]
	}
	if len(known) < maxNames {
		known[string(n.name)] = child
	}
	return child
}

// fields fills a struct's fields from an element. vector returns each field's vector.
func (r *reader) fields(t *tree, at int32, vector func(int) *column.Vector) error {
	for _, c := range r.children {
		c.found = c.found[:0]
	}
	for i := at + 1; i < t.nodes[at].end; i = t.nodes[i].end {
		if c := r.childFor(&t.nodes[i]); c != nil {
			if len(c.found) == 1 && t.nodes[c.found[0]].attribute && !t.nodes[i].attribute {
				c.found = c.found[:0] // an element goes before an attribute of its name
			}
			c.found = append(c.found, i)
		}
	}
	for _, c := range r.children {
		var err error
		switch v := vector(c.index); {
		case c.field.Name == textField && c.parser != nil:
			err = c.parser.Append(v, cell.Trim(t.nodes[at].text), false)
		case len(c.found) == 0:
			v.AppendNull()
		case c.kind == column.Array:
			err = c.repeated(t, c.found, v)
		case len(c.found) > 1:
			err = fmt.Errorf("column %s: <%s> comes %d times; declare it an ARRAY, or name it with its prefix", c.field.Name, t.nodes[c.found[1]].name, len(c.found))
		default:
			err = c.value(t, c.found[0], v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// repeated reads an array from its repeated elements, or from one that wraps them.
func (r *reader) repeated(t *tree, found []int32, v *column.Vector) error {
	if len(found) == 1 && t.nodes[found[0]].parent && r.children[0].parser != nil {
		return r.value(t, found[0], v)
	}
	for _, at := range found {
		if !t.values.Add(r.width) {
			return r.tooMany()
		} else if err := r.children[0].value(t, at, v.Child(0)); err != nil {
			return err
		}
	}
	v.EndRow()
	return nil
}

func (r *reader) tooMany() error { return fmt.Errorf("column %s: %w", r.field.Name, quota.Err) }

// value reads one node.
func (r *reader) value(t *tree, at int32, v *column.Vector) (err error) {
	switch n := &t.nodes[at]; {
	case n.null:
		v.AppendNull()
		return nil
	case r.parser != nil && n.parent:
		return fmt.Errorf("column %s: <%s> has elements within it; declare it a STRUCT", r.field.Name, n.name)
	case r.parser != nil:
		return r.parser.Append(v, n.text, len(n.text) == 0)
	case len(cell.Trim(n.text)) > 0 && !n.parent && (r.kind != column.Struct || r.all.Index(textField) < 0) && n.end == at+1:
		return fmt.Errorf("column %s: <%s> holds the text %.40q, and not a %s", r.field.Name, n.name, n.text, r.kind)
	case r.kind == column.Struct:
		err = r.fields(t, at, v.Child)
	}
	for i := at + 1; r.kind != column.Struct && i < t.nodes[at].end && err == nil; i = t.nodes[i].end {
		switch n := &t.nodes[i]; {
		case n.attribute:
		case !t.values.Add(r.width):
			err = r.tooMany()
		case r.kind == column.Array:
			err = r.children[0].value(t, i, v.Child(0))
		default:
			err = r.entry(t, i, v)
		}
	}
	if err == nil && r.kind == column.Map {
		return r.endMap(v)
	}
	v.EndRow()
	return err
}

// endMap refuses a key that comes twice, as fields refuses an element that does.
func (r *reader) endMap(v *column.Vector) error {
	entries := v.Child(0).Len()
	if r.keys.EndMap(v); v.Child(0).Len() < entries {
		return fmt.Errorf("column %s: two entries have the same key; declare it a STRUCT with an ARRAY of them", r.field.Name)
	}
	return nil
}

// entry reads one of a map's entries: <entry key="k">v</entry>, or <k>v</k>.
func (r *reader) entry(t *tree, at int32, v *column.Vector) error {
	key, keys := local(t.nodes[at].name), v.Child(0)
	for i := at + 1; i < t.nodes[at].end && t.nodes[i].attribute; i++ {
		if string(t.nodes[i].name) == "key" {
			key, t.nodes[i].name = t.nodes[i].text, nil // so that the value does not take it for a field
		}
	}
	if err := r.children[0].parser.Append(keys, key, true); err != nil {
		return err
	}
	if keys.IsNull(keys.Len() - 1) {
		return fmt.Errorf("column %s: %.40q is not a key of type %s", r.field.Name, key, keys.Type())
	}
	return r.children[1].value(t, at, v.Child(1))
}

func (r *reader) row(t *tree, at int32, out *column.Batch) error {
	return r.fields(t, at, func(i int) *column.Vector { return out.Columns[i] })
}

// skipProlog steps over what may stand around a document's element.
func skipProlog(data []byte) ([]byte, error) {
	for data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")); len(data) > 0; {
		tok, err := scan(data)
		switch {
		case err != nil || tok.kind == startToken || tok.kind == emptyToken:
			return data, err
		case tok.kind != otherToken && (tok.kind != textToken || len(bytes.Trim(tok.body, " \t\r\n]>")) > 0):
			return nil, fmt.Errorf("%.40q is not within an XML element", data)
		}
		data = data[tok.size:]
	}
	return nil, nil
}

// message parses a document, and returns the element that is its row.
func (f *format) message(t *tree, data []byte) (int32, error) {
	data, err := skipProlog(data)
	if err == nil && len(data) == 0 {
		err = errors.New("the message has no XML element")
	}
	if err != nil {
		return 0, err
	}
	size, err := t.parse(data)
	if err != nil {
		return 0, err
	}
	if rest, err := skipProlog(data[size:]); err != nil || len(rest) > 0 {
		return 0, errors.New("something follows the message's element; each message must hold one")
	}
	if f.RowTag == "" {
		return 0, nil
	}
	row, count := int32(0), 0
	for i := int32(0); int(i) < len(t.nodes); i++ {
		if n := &t.nodes[i]; !n.attribute && hasName(n.name, f.RowTag) {
			row, count, i = i, count+1, n.end-1
		}
	}
	if count != 1 {
		return 0, fmt.Errorf("the message has %d <%s> elements, and must have one; for several, make their parent the row_tag and read them as an ARRAY", count, f.RowTag)
	}
	return row, nil
}

func (f *format) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	r, err := f.compile(column.Field{Type: column.StructOf(schema...)}, used, nil, func([]string) func() cell.Spelling { return nil })
	t := new(tree)
	return lines.Messages(func(data []byte, out *column.Batch) error {
		at, err := f.message(t, data)
		if err != nil {
			return err
		}
		return r.row(t, at, out)
	}), err
}
