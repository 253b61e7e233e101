package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
)

// assembler fills a vector from a field of the file.
type assembler struct {
	path     string
	from     *node        // nil if the file lacks the field
	children []*assembler // one for each child of the vector
	cursors  []*cursor    // of all the leaves read below it; the first tells its shape
	convert  converter    // of a leaf
	// probe is set for a struct that has none of the wanted fields. It has one cursor, read only for that shape.
	probe bool
}

func (n *node) child(name string) *node {
	if i := n.typ.Fields().Index(name); i >= 0 {
		return n.children[i]
	}
	return nil
}

func (r *reader) newCursor(n *node) []*cursor {
	for len(n.children) > 0 {
		n = n.children[0]
	}
	c := &cursor{leaf: n}
	r.cursors = append(r.cursors, c)
	return []*cursor{c}
}

// match plans the reading of a field as the wanted type. Only the leaves that it needs get cursors.
func (r *reader) match(from *node, want column.Type, path string) (*assembler, error) {
	a := &assembler{path: path, from: from}
	switch {
	case from == nil:
		return a, nil
	case from.typ.Kind() == column.Null:
		a.convert = func(v *column.Vector, _ []byte) error { v.AppendNull(); return nil }
	case !want.Kind().Nested():
		a.convert = converterFor(from, want, r.zone)
	}
	if a.convert != nil {
		a.cursors = r.newCursor(from)
		return a, nil
	}
	if !want.Kind().Nested() || want.Kind() != from.typ.Kind() {
		return nil, fmt.Errorf("column %s is %s in the file and cannot be read as %s; declare it as it is, and CAST it in a query", path, from.typ, want)
	}
	for _, part := range want.Fields() {
		child, err := r.match(from.child(part.Name), part.Type, path+"."+part.Name)
		if err != nil {
			return nil, err
		}
		a.children, a.cursors = append(a.children, child), append(a.cursors, child.cursors...)
	}
	if a.probe = len(a.cursors) == 0; a.probe {
		a.cursors = r.newCursor(from)
	}
	return a, nil
}

// ready reports whether the cursor has the entry that the row needs, and stops the reader if not.
func (r *reader) ready(c *cursor) bool {
	if r.err == nil && !c.more() {
		r.fail(c, cmp.Or(c.err, errors.New("it has fewer values than its row group has rows")))
	}
	return r.err == nil
}

func (r *reader) fail(c *cursor, err error) {
	r.err = r.file.blame(fmt.Errorf("column %s, row %d: %w", c.leaf.name, r.row+1, err))
}

// read appends one value to v, unless it sets r.err.
func (r *reader) read(a *assembler, v *column.Vector) {
	if r.rowBytes += 8; a.from == nil {
		v.AppendNull()
		return
	}
	lead := a.cursors[0]
	if !r.ready(lead) {
		return
	}
	switch def := lead.def(); {
	case def < a.from.def:
		r.pass(a)
		v.AppendNull()
	case a.convert != nil:
		stored := lead.take()
		r.rowBytes += len(stored)
		if err := a.convert(v, stored); err != nil {
			r.misfit = cmp.Or(r.misfit, fmt.Errorf("column %s: %w", a.path, err))
			v.AppendNull()
		}
	case a.from.typ.Kind() == column.Struct:
		r.readChildren(a, v)
		if a.probe {
			r.pass(a)
		}
		v.EndRow()
	case def == a.from.def:
		r.pass(a)
		v.EndRow()
	default:
		r.readElements(a, v)
	}
}

func (r *reader) readChildren(a *assembler, v *column.Vector) {
	for i, child := range a.children {
		r.read(child, v.Child(i))
	}
}

func (r *reader) readElements(a *assembler, v *column.Vector) {
	lead, first := a.cursors[0], v.Child(0).Len()
	for more := true; more && r.err == nil; more = lead.continues(a.from.rep + 1) {
		r.readChildren(a, v)
		if r.rowBytes > formats.MaxRecordBytes {
			r.fail(lead, fmt.Errorf("the row is larger than the limit of %d MiB", formats.MaxRecordBytes>>20))
		}
	}
	if lead.err != nil { // the page that could not be read may have held more elements
		r.ready(lead)
	}
	if nulls := v.Child(0).Nulls(); a.from.typ.Kind() == column.Map && len(nulls) > first && r.misfit == nil && slices.Contains(nulls[first:], true) {
		r.misfit = fmt.Errorf("column %s: a key of the map is NULL", a.path)
	}
	v.EndRow()
}

// pass steps over one value of the field in each of its leaves.
func (r *reader) pass(a *assembler) {
	for _, c := range a.cursors {
		for more := r.ready(c); more; more = c.continues(a.from.rep + 1) {
			c.take()
		}
	}
}
