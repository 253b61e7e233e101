package session

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

var errTooFar = errors.New("the event time plus the gap is too far from 1970 for a TIMESTAMP; use a shorter gap")

// sender folds a row into the session that its key last had a row in, or else starts another. Sessions
// that overlap all the same are merged in the shard.
type sender struct {
	table
	inputs  *operator.Inputs
	gap     *function.Evaluator
	sawRows bool
	// recent has the session that each key last had a row in.
	recent []int32

	names   packed.Keys
	ends    []int64
	ids     []int32
	byShard [][]int32
}

// NewSender implements operator.Stateful.
func (o *Operator) NewSender(shards int) operator.Sender {
	s := &sender{table: o.newTable(), inputs: operator.NewInputs(o.spec.Keys, o.spec.Calls), byShard: make([][]int32, shards)}
	if o.ttl == 0 {
		s.gap = function.NewEvaluator(o.spec.Gap)
	}
	return s
}

// Add implements operator.Sender.
func (s *sender) Add(rows operator.Rows, records *operator.Records, failed []operator.Failure) []operator.Failure {
	if rows.Rows == 0 {
		return failed
	}
	in := s.inputs
	s.sawRows = true
	in.Begin(rows, records, failed)
	in.RefuseUntimed()
	s.findEnds(rows.Origins, records.Times)
	if s.op.expires() {
		in.RefuseLate()
	}
	if in.Evaluate(); in.Ordered {
		in.Place()
	}
	in.PackKeys(&s.names)
	s.ids = s.keys.InternAll(&s.names, s.ids[:0])
	keys := s.ids
	for row, group := range in.Groups {
		if group >= 0 {
			in.Groups[row] = s.sessionOf(keys[0], min(records.Times[rows.Origins[row]], lastTime), s.ends[row])
			keys = keys[1:]
		}
	}
	s.growStates()
	for i, state := range s.states {
		in.Fold(i, state)
	}
	return in.End()
}

// findEnds adds each row's gap to its time, and leaves out the rows that have none.
func (s *sender) findEnds(origins []int32, times []int64) {
	in := s.inputs
	s.ends = slices.Grow(s.ends[:0], len(in.Groups))[:len(in.Groups)]
	if s.gap == nil {
		for row, group := range in.Groups {
			if group >= 0 {
				s.ends[row] = min(times[origins[row]], lastTime-s.op.ttl) + s.op.ttl
			}
		}
		return
	}
	gaps := in.Eval(s.gap)
	for row, gap := range gaps.Int64s()[:len(in.Groups)] {
		switch {
		case in.Groups[row] < 0:
		case gap <= 0 || gaps.IsNull(row):
			in.Groups[row] = -1
		case times[origins[row]] > lastTime-gap:
			in.SetAside(row, operator.Failure{Err: errTooFar})
		default:
			s.ends[row] = times[origins[row]] + gap
		}
	}
}

func (s *sender) sessionOf(key int32, start, end int64) int32 {
	if int(key) == len(s.recent) {
		s.recent = append(packed.Grow(s.recent, 1), 0)
	} else if known := &s.sessions[s.recent[key]]; start <= known.end && end >= known.start {
		known.start, known.end = min(known.start, start), max(known.end, end)
		return s.recent[key]
	}
	s.recent[key] = s.add(session{start: start, end: end, key: key})
	return s.recent[key]
}

// Size implements operator.Sender. States take about half as much in a block as in memory.
func (s *sender) Size() int {
	if len(s.sessions) == 0 {
		return 0
	}
	return len(s.sessions)*(8+len(s.keys.Keys().Data)/s.keys.Len()) + s.stateSize()/2
}

// Flush implements operator.Sender.
func (s *sender) Flush(send func(shard int, block []byte)) {
	if !s.sawRows {
		return
	}
	s.ids = s.ids[:0]
	for id := range s.sessions {
		s.ids = append(s.ids, int32(id))
	}
	// A shard walks from one of a key's sessions to the next, which is slow for many in no order.
	if len(s.sessions) > 4*s.keys.Len() {
		slices.SortFunc(s.ids, func(a, b int32) int { return cmp.Compare(s.sessions[a].start, s.sessions[b].start) })
	}
	s.distribute(arrived, s.ids, s.byShard, send)
	for shard, ids := range s.byShard {
		if len(ids) == 0 && s.op.spec.Mode == operator.Complete {
			send(shard, emptyBlock())
		}
	}
	s.reset()
	s.recent, s.sawRows = s.recent[:0], false
}
