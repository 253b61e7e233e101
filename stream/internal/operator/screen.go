package operator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

var errNoEventTime = errors.New("the row has no event time")

// Screen helps a Sender decide which rows of a batch count. Call Begin, then whatever can set rows aside, then End.
// A row is set aside with the others of its origin: the record is rejected whole, and may be replayed.
type Screen struct {
	// Rows and Records are those of the batch in hand.
	Rows    Rows
	Records *Records
	// Groups has -1 for each row that is left out. The others start at 0, and are the Sender's to number.
	Groups []int32

	failed []Failure
	before int
}

// Begin takes the arguments of a Sender's Add.
func (s *Screen) Begin(rows Rows, records *Records, failed []Failure) {
	s.Rows, s.Records, s.failed, s.before = rows, records, failed, len(failed)
	s.Groups = slices.Grow(s.Groups[:0], rows.Rows)[:rows.Rows]
	clear(s.Groups)
}

// End lets go of the batch, and returns what Add should.
func (s *Screen) End() []Failure {
	failed := s.failed
	slices.SortFunc(failed[s.before:], byOrigin)
	s.Rows, s.Records, s.failed = Rows{}, nil, nil
	return failed
}

func byOrigin(a, b Failure) int { return cmp.Compare(a.Origin, b.Origin) }

// onePerOrigin sorts failures, and keeps each origin's first, of which the others may be echoes.
func onePerOrigin(failures []Failure) []Failure {
	slices.SortStableFunc(failures, byOrigin)
	return slices.CompactFunc(failures, func(a, b Failure) bool { return a.Origin == b.Origin })
}

// Out reports whether the row is left out.
func (s *Screen) Out(row int) bool { return s.Groups[row] < 0 }

// SetAside leaves out a row and the others of its origin, unless it is out already.
func (s *Screen) SetAside(row int, failure Failure) {
	if s.Out(row) {
		return
	}
	origins := s.Rows.Origins
	failure.Origin = origins[row]
	for row > 0 && origins[row-1] == failure.Origin {
		row--
	}
	for ; row < len(s.Groups) && origins[row] == failure.Origin; row++ {
		s.Groups[row] = -1
	}
	s.failed = append(s.failed, failure)
}

// Miss leaves out a row that is late for the last of its windows, which has this end. An earlier step may have made
// a row for each sliding window, so the record is set aside only if they are all out. Call it for the rows in order.
func (s *Screen) Miss(row int, end int64) {
	if s.Out(row) {
		return
	}
	origins := s.Rows.Origins[:len(s.Groups)]
	origin := origins[row]
	if s.Groups[row] = -1; row+1 < len(origins) && origins[row+1] == origin {
		return
	}
	for ; row >= 0 && origins[row] == origin; row-- {
		if !s.Out(row) {
			return
		}
	}
	late := &lateError{"the row's last window ends at", end, s.Records.Watermarks[origin]}
	s.failed = append(s.failed, Failure{Origin: origin, Late: true, Err: late})
}

// RefuseUntimed sets aside every row if the records have no event times.
func (s *Screen) RefuseUntimed() {
	for row := 0; s.Records.Times == nil && row < len(s.Groups); row++ {
		s.SetAside(row, Failure{Err: errNoEventTime})
	}
}

// RefuseLate sets aside the rows whose event time is below their partition's watermark.
func (s *Screen) RefuseLate() {
	times, watermarks := s.Records.Times, s.Records.Watermarks
	if times == nil || watermarks == nil {
		return
	}
	for row, origin := range s.Rows.Origins[:len(s.Groups)] {
		if times[origin] < watermarks[origin] {
			s.SetAside(row, Failure{Late: true, Err: &lateError{"the row's event time is", times[origin], watermarks[origin]}})
		}
	}
}

// Eval evaluates an expression, and sets aside the rows on which it fails.
func (s *Screen) Eval(e *function.Evaluator) *column.Vector { return s.EvalWhere(e, nil) }

// EvalWhere is Eval, but a failure counts only in a row for which the filter Holds.
func (s *Screen) EvalWhere(e *function.Evaluator, filter *column.Vector) *column.Vector {
	v, bad := e.Eval(s.Rows.Batch, s.Records.Now)
	for _, f := range bad {
		if Holds(filter, f.Row) {
			s.SetAside(f.Row, Failure{Err: f.Err})
		}
	}
	return v
}

// Holds reports whether a condition is true for the row. A nil one always is.
func Holds(condition *column.Vector, row int) bool {
	return condition == nil || condition.Type().Kind() == column.Boolean && !condition.IsNull(row) && condition.Bools()[row]
}

// lateError is worded only if someone reads it.
type lateError struct {
	what            string
	time, watermark int64
}

func (e *lateError) Error() string {
	at, watermark := time.UnixMicro(e.time).UTC().Format(time.RFC3339Nano), time.UnixMicro(e.watermark).UTC()
	if watermark.Year() > 9999 {
		return fmt.Sprintf("%s %s, and the watermark was already past every time", e.what, at)
	}
	return fmt.Sprintf("%s %s, and the watermark was already %s", e.what, at, watermark.Format(time.RFC3339Nano))
}
