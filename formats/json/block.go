package json

import (
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/value"
)

// With a vector unit, records are decoded a block at a time, in two passes. The first, locate, validates
// each record and notes where its used values lie. The second converts those a column at a time.
//
// A block only ever accepts what the loop in object would, with the same values, and leaves all else
// to it: faults, names that are new or longer than 29 bytes, a used name that comes twice, and
// whatever is very long or deep. Where there is no vector unit, that loop does everything.
const (
	blockRows = 64
	// blockBytes keeps a block in the processor's cache, and a cell's size within its field.
	blockBytes = 32 << 10
	// maxRest is the most records that go to the loop before a block is tried again.
	maxRest = 1024
	// unorderedBlocks is how many blocks go without guesses at their names, once a third of the guesses have failed.
	unorderedBlocks = 32
)

// cell is where a value lies in a text. That of a negative number starts after the sign.
type cell struct {
	start uint32
	size  uint16
	form  uint8
	// point is the place of a number's decimal point, or at least size if it has none.
	point uint8
}

// The forms of a cell.
const (
	absentForm = iota
	nullForm
	otherForm
	asciiForm // a string with no escapes
	positiveForm
	negativeForm
)

// shortDigits is the most bytes of a number that readDigits takes.
const shortDigits = 16

func (c cell) short() bool { return c.form >= positiveForm && c.size <= shortDigits }
func (c cell) whole() bool { return c.short() && uint16(c.point) >= c.size }

func (c cell) signed(digits int64) int64 {
	minus := int64(c.form - positiveForm)
	return digits ^ -minus + minus
}

func (c cell) content(t text) []byte { return t.slice(int(c.start)+1, int(c.start)+int(c.size)-1) }

// block is a decoder's space for the records of a block.
type block struct {
	text    [blockBytes + padding]byte
	records [blockRows]cell
	digits  [blockRows]int64
	// rest is how many records the loop is to take next, and setback how many after the next short block.
	rest, setback int
}

// decodeBlock decodes some of the first records, perhaps none, and returns their number.
func (d *decoder) decodeBlock(records []formats.Record, out *column.Batch) int {
	b := d.block
	if b.rest > 0 {
		b.rest--
		return 0
	}
	count, size := 0, 0
	for ; count < min(len(records), blockRows) && size+len(records[count].Value) < blockBytes; count++ {
		record := records[count].Value
		if b.records[count] = (cell{start: uint32(size), size: uint16(len(record)), form: otherForm}); record == nil {
			b.records[count].form = absentForm
		}
		size += copy(b.text[size:], record)
		b.text[size] = 0
		size++
	}
	t := terminate(b.text[:], size)
	d.misfit, d.values = nil, 0
	found := d.row.locate(t, b.records[:count])
	if !d.fillFields(d.row, t, found) {
		out.Truncate(out.Rows)
		b.rest = found - 1
		return 0
	}
	out.Rows += found
	// Where most records are for the loop, trying blocks would only add to their cost.
	if found < min(count, 4) {
		b.rest, b.setback = b.setback, min(2*b.setback+1, maxRest)
	} else {
		b.rest, b.setback = min(count-found, 1), 0
	}
	return found
}

// locate fills in the cells of a struct's fields, and returns how many of the objects it got through.
func (n *node) locate(t text, objects []cell) int {
	if n.cells == nil {
		n.cells = make([][blockRows]cell, 1+len(n.children))
	}
	clear(n.cells)
	known := &n.names
	known.lookups = 0
	found := locateCells(t, objects, known, &n.cells[0][0])
	if known.unordered > 0 {
		known.unordered--
	} else if known.lookups > found*(known.known+1)/3 && found == blockRows {
		known.unordered = unorderedBlocks
	}
	return found
}

// fillFields appends the rows that were located. It fails on a value that does not fit its column.
func (d *decoder) fillFields(n *node, t text, rows int) bool {
	for _, f := range n.children {
		if rows > 0 && !d.fill(f, t, n.cells[f.slot][:rows]) {
			return false
		}
	}
	return true
}

func (d *decoder) fill(n *node, t text, cells []cell) bool {
	switch n.kind {
	case column.String:
		return d.fillStrings(n, t, cells)
	case column.TinyInt, column.SmallInt, column.Int, column.BigInt:
		return d.fillIntegers(n, t, cells)
	case column.Double:
		return d.fillDoubles(n, t, cells)
	case column.Timestamp:
		return d.fillTimestamps(n, t, cells)
	case column.Struct:
		if n.locate(t, cells) == len(cells) {
			return d.fillStructs(n, t, cells)
		}
	}
	for _, c := range cells {
		if !d.fillOne(n, t, c) {
			return false
		}
	}
	return true
}

func (d *decoder) fillOne(n *node, t text, c cell) bool {
	switch c.form {
	case absentForm, nullForm:
		n.vector.AppendNull()
		return true
	case negativeForm:
		c.start--
	}
	return d.value(n, t, int(c.start)) >= 0
}

func (d *decoder) fillStrings(n *node, t text, cells []cell) bool {
	for _, c := range cells {
		if c.form == asciiForm {
			n.vector.AppendBytes(c.content(t))
		} else if c.form == otherForm && t.at(int(c.start)) == '"' {
			s, _, ok := d.unescape(t, int(c.start))
			if !ok {
				return false
			}
			n.vector.AppendBytes(s)
		} else if !d.fillOne(n, t, c) {
			return false
		}
	}
	return true
}

func (d *decoder) fillIntegers(n *node, t text, cells []cell) bool {
	digits := readDigits(t, cells, &d.block.digits)
	for i, c := range cells {
		if x := c.signed(digits[i]); c.whole() && value.IntFits(n.kind, x) {
			n.vector.AppendInt64(x)
		} else if !d.fillOne(n, t, c) {
			return false
		}
	}
	return true
}

// divisors is indexed by a number's sign, and by its bytes from the decimal point on.
var divisors = func() (all [2][shortDigits + 1]float64) {
	for i := range all[0] {
		all[0][i] = float64(powersOfTen[max(i-1, 0)])
		all[1][i] = -all[0][i]
	}
	return all
}()

func (d *decoder) fillDoubles(n *node, t text, cells []cell) bool {
	digits := readDigits(t, cells, &d.block.digits)
	for i, c := range cells {
		if c.short() {
			// With a point there are at most 15 digits, which are exact, so either way there is one rounding.
			n.vector.AppendFloat64(float64(digits[i]) / divisors[c.form-positiveForm][max(int(c.size)-int(c.point), 0)])
		} else if !d.fillOne(n, t, c) {
			return false
		}
	}
	return true
}

func (d *decoder) fillTimestamps(n *node, t text, cells []cell) bool {
	digits := readDigits(t, cells, &d.block.digits)
	for i, c := range cells {
		micros, ok := int64(0), false
		if c.whole() {
			micros, ok = d.unit.Timestamp(c.signed(digits[i]))
		} else if c.form == asciiForm {
			var err error
			micros, err = value.ParseTimestamp(c.content(t), d.zone)
			ok = err == nil
		}
		if ok {
			n.vector.AppendInt64(micros)
		} else if !d.fillOne(n, t, c) {
			return false
		}
	}
	return true
}

func (d *decoder) fillStructs(n *node, t text, cells []cell) bool {
	if !d.fillFields(n, t, len(cells)) {
		return false
	}
	for _, c := range cells {
		if n.vector.EndRow(); c.form <= nullForm {
			n.vector.SetNull(n.vector.Len() - 1)
		}
	}
	return true
}
