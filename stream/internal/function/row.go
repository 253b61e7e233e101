package function

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
)

// What a function that grows its input may make.
const (
	maxValueBytes = 16 << 20 // of one string
	maxElements   = 1 << 20  // of one array
	maxRowBytes   = 64 << 20 // for one row, with all that it passes to a lambda
	maxBatchBytes = 1 << 30  // for all rows of a batch; a vector's offsets have 32 bits
)

var (
	errTooLarge = fmt.Errorf("the result would exceed %d MiB for a string, %d elements, or %d MiB for the row", maxValueBytes>>20, maxElements, maxRowBytes>>20)
	errOverflow = errors.New("arithmetic overflow; use a wider type, or a try_ function to get NULL")
	errZero     = errors.New("division by zero; use try_divide or try_mod to get NULL")
)

// ErrBatchLarge fails a row for the company that it is in, so no try_ function hides it. The caller should evaluate fewer rows at once.
var ErrBatchLarge = fmt.Errorf("a function would make more than %d MiB at once", maxBatchBytes>>20)

func batchLarge(f formats.Failure) bool { return errors.Is(f.Err, ErrBatchLarge) }

// kernel computes one row: it appends one value to r.out, or fails.
type kernel func(r *row)

// loop is a kernel's fast path. It fills out, which has its rows already, ignoring NULLs. It
// returns false if any row might fail or be NULL, and then the kernel does the batch instead.
type loop func(out *column.Vector, args []operand) bool

// row is a kernel's view of its arguments, and the memory it keeps from row to row.
type row struct {
	i     int
	args  []operand
	out   *column.Vector
	frame *frame
	zone  zone
	name  string
	try   bool
	err   error
	grown growth

	buf, spare []byte
	picks      []int32
	ints       []int64
	set        valueSet
	memos      [2]memo
	state      any
}

// strict binds a kernel that gives NULL for any NULL argument, and is not run for such rows.
func strict(k kernel) binder { return func(c *call) (Expr, error) { return c.strict(k) } }

// lenient binds a kernel that sees NULL arguments.
func lenient(k kernel) binder { return func(c *call) (Expr, error) { return c.kernel(0, k, nil) } }

func (c *call) strict(k kernel) (Expr, error) { return c.kernel(len(c.args), k, nil) }

func (c *call) vectorised(k kernel, fast loop) (Expr, error) { return c.kernel(len(c.args), k, fast) }

// kernel finishes a call that is NULL where one of its first strict arguments is.
func (c *call) kernel(strict int, k kernel, fast loop) (Expr, error) {
	return c.node(func(e Expr) step {
		args, r := newArguments(e.args), c.newRow()
		r.args, args.order = args.values, c.order
		return func(f *frame, skip mask) operand {
			before := len(f.failures)
			idle := args.eval(f, skip, strict)
			if c.catch && len(f.failures) > before && !slices.ContainsFunc(f.failures[before:], batchLarge) {
				args.idle.fill(f.rows, idle)
				idle = args.idle
				f.forgive(before, idle)
			}
			if fast != nil {
				if r.out.Resize(f.rows); fast(r.out, r.args) {
					setNulls(r.out, idle)
					return varying(r.out)
				}
			}
			return r.each(f, idle, k)
		}
	})
}

func (c *call) newRow() *row {
	return &row{out: column.NewVector(c.result), zone: zoneOf(c.env.Location), name: c.name, try: c.try}
}

func (r *row) each(f *frame, idle mask, k kernel) operand {
	r.out.Reset()
	r.frame, r.grown = f, growth{}
	for i := range f.rows {
		if idle.has(i) {
			r.out.AppendNull()
			continue
		}
		r.i = i
		if k(r); r.err != nil {
			r.out.Truncate(i)
			r.out.AppendNull()
			if !r.try || errors.Is(r.err, ErrBatchLarge) {
				f.fail(i, r.err)
			}
			r.err = nil
		}
	}
	return varying(r.out)
}

func (r *row) at(k int) int                { return r.i & r.args[k].rowBits }
func (r *row) has(k int) bool              { return k < len(r.args) }
func (r *row) kind(k int) column.Kind      { return r.args[k].Type().Kind() }
func (r *row) scale(k int) int             { return r.args[k].Type().Scale() }
func (r *row) null(k int) bool             { return r.args[k].IsNull(r.at(k)) }
func (r *row) bool(k int) bool             { return r.args[k].Bools()[r.at(k)] }
func (r *row) int(k int) int64             { return r.args[k].Int64s()[r.at(k)] }
func (r *row) float(k int) float64         { return r.args[k].Float64s()[r.at(k)] }
func (r *row) decimal(k int) column.Int128 { return r.args[k].Decimals()[r.at(k)] }
func (r *row) bytes(k int) []byte          { return r.args[k].Bytes(r.at(k)) }
func (r *row) text(k int) string           { return r.args[k].Text(r.at(k)) }

// list returns an array's elements or a map's keys, and which of them belong to the row.
func (r *row) list(k int) (v *column.Vector, from, to int) {
	from, to = r.args[k].Span(r.at(k))
	return r.args[k].Child(0), from, to
}

func (r *row) compare(a, b int) int {
	return Compare(r.args[a].Vector, r.at(a), r.args[b].Vector, r.at(b))
}

func (r *row) putNull()           { r.out.AppendNull() }
func (r *row) putBool(x bool)     { r.out.AppendBool(x) }
func (r *row) putInt(x int64)     { r.out.AppendInt64(x) }
func (r *row) putCount(x int)     { r.out.AppendInt64(int64(x)) }
func (r *row) putFloat(x float64) { r.out.AppendFloat64(x) }
func (r *row) putText(x string)   { r.out.AppendText(x) }
func (r *row) putArg(k int)       { r.appendArg(r.out, k) }

func (r *row) appendArg(to *column.Vector, k int) { to.AppendRow(r.args[k].Vector, r.at(k)) }

// putBuf appends text that was built on r.buf, and keeps the memory.
func (r *row) putBuf(b []byte) {
	r.out.AppendBytes(b)
	r.buf = b[:0]
}

// putChecked appends an integer, unless computing it overflowed or it does not fit the result.
func (r *row) putChecked(x int64, ok bool) {
	if !ok || !fitsKind(x, r.out.Type().Kind()) {
		r.fail(errOverflow)
		return
	}
	r.putInt(x)
}

// putDecimal appends digits that have the result's scale.
func (r *row) putDecimal(w wide) {
	x, ok := w.narrow()
	if !ok || !Fits(x, r.out.Type().Precision()) {
		r.fail(errOverflow)
		return
	}
	r.out.AppendDecimal(x)
}

func (r *row) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// errQuiet stands for an error that nobody will read.
var errQuiet = errors.New("failed")

// bad fails the row, quoting argument k.
func (r *row) bad(k int, why string) {
	if r.try {
		r.fail(errQuiet)
		return
	}
	text := appendValue(nil, r.args[k].Vector, r.at(k), r.zone, units{})
	r.fail(fmt.Errorf("%s: %s %s", r.name, excerpt(view(text)), why))
}

func excerpt(text string) string {
	if len(text) > 80 {
		text = strings.ToValidUTF8(text[:80], "") + "..."
	}
	return fmt.Sprintf("%q", text)
}

// room reports whether a string of that size may be made, and fails the row if not.
func (r *row) room(bytes int64) bool { return r.reserve(bytes > maxValueBytes, bytes) }

// roomFor is room for an array of count elements of a given size.
func (r *row) roomFor(count, size int64) bool {
	return r.reserve(count > maxElements, count*size)
}

// growth counts the bytes that a step has reserved, for the batch and for its latest row.
type growth struct {
	batch, row int64
	origin     int32
}

func (r *row) reserve(tooLarge bool, bytes int64) bool {
	g := &r.grown
	if origin := r.frame.origin(r.i); origin != g.origin {
		g.origin, g.row = origin, 0
	}
	switch {
	case tooLarge || g.row+bytes > maxRowBytes:
		r.fail(errTooLarge)
	case g.batch+bytes > maxBatchBytes:
		r.fail(ErrBatchLarge)
	default:
		g.row, g.batch = g.row+bytes, g.batch+bytes
	}
	return r.err == nil
}

// memo is the outcome of parsing the text that an argument had last.
type memo struct {
	text   string
	parsed any
	err    error
}

// parsed returns what parse makes of argument k, and fails the row if that is an error. It parses
// again only when the text changes. A kernel may use it on two adjacent arguments.
func parsed[T any](r *row, k int, parse func(string) (T, error)) (T, bool) {
	m := &r.memos[k%2]
	if m.parsed == nil || !r.args[k].constant() && m.text != r.text(k) {
		m.text = strings.Clone(r.text(k))
		m.parsed, m.err = parse(m.text)
	}
	if m.err != nil {
		r.fail(m.err)
	}
	return m.parsed.(T), m.err == nil
}

// state returns memory of the kernel's own, which starts as zero.
func state[T any](r *row) *T {
	if r.state == nil {
		r.state = new(T)
	}
	return r.state.(*T)
}

// view returns b as a string that is valid while b is unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf returns text as bytes that must not be changed.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
