package join

import (
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// half is one row of a pair.
type half struct {
	ref    rowblock.Ref
	node   *node
	values []byte
}

// pair is a left and a right row that agree in their keys and times.
type pair [2]half

// results turns pairs and unmatched rows into batches. It stops only when it holds nothing, so that
// all that it was given is out by then.
type results struct {
	op    *Operator
	sides [2]*side
	// condition is nil if the join has none. Otherwise pairs wait for it, and candidates has their columns.
	condition  *function.Evaluator
	pairs      []pair
	candidates *rowblock.Output

	batch         *rowblock.Output
	out           func(*column.Batch, []operator.Failure) bool
	full, stopped bool
	// halted, if it is set, is asked each time that pairs are judged.
	halted func() bool
}

func (o *Operator) newResults(sides [2]*side) *results {
	r := &results{op: o, sides: sides}
	both := func() []*column.Vector { return append(o.columns[0].Vectors(), o.columns[1].Vectors()...) }
	r.batch = rowblock.NewOutput(o.schema, both()[:len(o.schema)], o.sizes)
	if o.spec.Condition != nil {
		r.condition, r.candidates = function.NewEvaluator(o.spec.Condition), rowblock.NewOutput(o.pair, both(), o.sizes)
	}
	return r
}

func (r *results) begin(out func(*column.Batch, []operator.Failure) bool) {
	r.out, r.stopped = out, false
}

func (r *results) end() {
	r.send()
	r.out = nil
}

func (r *results) send() {
	r.judge()
	r.full, r.stopped = false, !r.batch.Send(r.out) || r.stopped
}

// sendIfFull reports whether to go on.
func (r *results) sendIfFull() bool {
	if r.full {
		r.send()
	}
	return !r.stopped
}

// unpack adds a row to a batch, and reports whether that is full. A side with no values is NULL.
func (r *results) unpack(to *rowblock.Output, left, right []byte) bool {
	r.op.columns[0].Unpack(to.Columns, left)
	if first := len(r.op.spec.Left.Schema); first < len(to.Columns) {
		r.op.columns[1].Unpack(to.Columns[first:], right)
	}
	return to.End(len(left) + len(right))
}

func (r *results) add(left, right []byte) { r.full = r.unpack(r.batch, left, right) }

// alone gives out an unmatched row, and reports whether to go on.
func (r *results) alone(input int, values []byte) bool {
	if input == 0 {
		r.add(values, nil)
	} else {
		r.add(nil, values)
	}
	return r.sendIfFull()
}

func (r *results) meet(p *pair) {
	if r.condition == nil {
		r.match(p)
		return
	}
	if r.pairs = append(r.pairs, *p); r.unpack(r.candidates, p[0].values, p[1].values) {
		r.judge()
	}
}

func (r *results) match(p *pair) {
	r.sides[0].settle(p[0].ref, p[0].node)
	r.sides[1].settle(p[1].ref, p[1].node)
	if r.op.spec.Kind != Anti {
		r.add(p[0].values, p[1].values)
	}
}

// judge applies the condition to the pairs that wait for it.
func (r *results) judge() {
	if len(r.pairs) == 0 {
		return
	}
	holds, bad := r.condition.Eval(&r.candidates.Batch, time.Time{})
	for i := range r.pairs {
		var err error
		if len(bad) > 0 && bad[0].Row == i {
			err, bad = bad[0].Err, bad[1:]
		}
		switch p := &r.pairs[i]; {
		case r.sides[0].once && p[0].node.settled:
		case err != nil:
			r.batch.Failed = append(r.batch.Failed, operator.Failure{Origin: int32(r.batch.Rows), Err: err})
			r.add(p[0].values, p[1].values)
		case operator.Holds(holds, i):
			r.match(p)
		}
	}
	clear(r.pairs)
	r.pairs = r.pairs[:0]
	r.candidates.Clear()
	r.stopped = r.stopped || r.halted != nil && r.halted()
}
