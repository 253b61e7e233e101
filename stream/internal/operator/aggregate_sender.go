package operator

import (
	"encoding/binary"
	"errors"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/window"
)

var (
	errNullTime = errors.New("the event time is NULL")
	errNoWindow = errors.New("the time is too far from 1970 to have a window")
)

// spanBytes is the size of the number of a span, which follows each key in a sender's table.
const spanBytes = 4

// knownSlice is a slice of time, and the number of the span of its rows that are on time.
type knownSlice struct {
	window.Slice
	span int32
}

// aggregateSender folds each row once, into the group of its key and span. All spans share one
// table, so that rows in any order cost the same.
type aggregateSender struct {
	// Its Groups has for each row of the batch its span, and later its group.
	*Inputs
	op   *Aggregate
	time *function.Evaluator

	table     *groupTable
	shortcuts *shortcuts
	spans     []span
	numbers   map[span]int32
	recent    [8]knownSlice
	oldest    int
	sawRows   bool

	missed, ids []int32
	packedKeys  packed.Keys
	byShard     [][]int32
	writer      blockWriter
}

// NewSender implements Stateful.
func (a *Aggregate) NewSender(shards int) Sender {
	s := &aggregateSender{
		op: a, table: a.newTable(), shortcuts: newShortcuts(a.keyTypes), numbers: map[span]int32{}, byShard: make([][]int32, shards),
		writer: blockWriter{op: a, trim: spanBytes}, Inputs: NewInputs(a.spec.Keys, a.spec.Calls),
	}
	if w := a.spec.Window; w != nil {
		s.time = function.NewEvaluator(w.Time)
	}
	return s
}

// Add implements Sender.
func (s *aggregateSender) Add(rows Rows, records *Records, failed []Failure) []Failure {
	if rows.Rows == 0 {
		return failed
	}
	s.sawRows = true
	s.Begin(rows, records, failed)
	if s.time == nil {
		s.number(span{})
	} else {
		s.assign()
	}
	s.Evaluate()
	s.findGroups()
	if s.Ordered {
		s.Place()
	}
	for i, state := range s.table.states {
		s.Fold(i, state)
	}
	return s.End()
}

// assign gives each row the span of the windows that it is not late for.
func (s *aggregateSender) assign() {
	w, times := s.op.spec.Window, s.Eval(s.time)
	groups, origins, watermarks := s.Groups, s.Rows.Origins, s.Records.Watermarks
	judged := s.op.closes && watermarks != nil
	var slice knownSlice
	for i, t := range times.Int64s()[:len(groups)] {
		if groups[i] < 0 {
			continue
		}
		if times.IsNull(i) {
			if w.EventTime {
				s.SetAside(i, Failure{Err: errNullTime})
			}
			groups[i] = -1
			continue
		}
		if (t < slice.From || t >= slice.To) && !s.findSlice(t, &slice) {
			s.SetAside(i, Failure{Err: errNoWindow})
			continue
		}
		groups[i] = slice.span
		if !judged || watermarks[origins[i]] < slice.First {
			continue
		}
		if first, ok := w.Assigner.FirstOpen(slice.Slice, watermarks[origins[i]]); ok {
			groups[i] = s.number(span{first, slice.Last})
		} else {
			s.Miss(i, slice.Last)
		}
	}
}

func (s *aggregateSender) findSlice(t int64, found *knownSlice) bool {
	for i := range s.recent {
		if known := &s.recent[i]; t >= known.From && t < known.To {
			*found = *known
			return true
		}
	}
	slice, ok := s.op.spec.Window.Assigner.Slice(t)
	if !ok {
		return false
	}
	windows := span{slice.First, slice.Last}
	if _, known := s.numbers[windows]; !known && !s.op.validSpan(windows) {
		return false
	}
	*found = knownSlice{slice, s.number(windows)}
	s.recent[s.oldest], s.oldest = *found, (s.oldest+1)%len(s.recent)
	return true
}

func (s *aggregateSender) number(windows span) int32 {
	n, ok := s.numbers[windows]
	if !ok {
		n = int32(len(s.spans))
		s.numbers[windows], s.spans = n, append(s.spans, windows)
	}
	return n
}

// findGroups turns each row's span into its group.
func (s *aggregateSender) findGroups() {
	quick := s.shortcuts != nil && s.shortcuts.fit(s.table.keys.Len())
	if s.missed = s.missed[:0]; quick {
		s.missed = s.shortcuts.find(s.Keys[0], s.Groups, s.missed)
	} else {
		for row, number := range s.Groups {
			if number >= 0 {
				s.missed = append(s.missed, int32(row))
			}
		}
	}
	keys := &s.packedKeys
	keys.Reset()
	for _, row := range s.missed {
		data := keys.Data
		for _, v := range s.Keys {
			data = packed.AppendKey(data, v, int(row))
		}
		keys.Data = binary.LittleEndian.AppendUint32(data, uint32(s.Groups[row]))
		keys.End()
	}
	s.ids = s.table.intern(keys, s.ids[:0])
	for i, row := range s.missed {
		if quick {
			s.shortcuts.remember(s.Keys[0], int(row), s.Groups[row], s.ids[i])
		}
		s.Groups[row] = s.ids[i]
	}
}
