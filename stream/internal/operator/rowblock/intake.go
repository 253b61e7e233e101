package rowblock

import (
	"errors"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

var errFarTime = errors.New("the time is too far from 1970")

// Intake is a Screen that packs the rows which are not Out. What it packs is valid until the same method's next call.
type Intake struct {
	operator.Screen
	columns *Columns
	keys    []*function.Evaluator

	keyValues []*column.Vector
	// siblings counts, for each row, the earlier rows of its record, which may have begun in the last batch.
	siblings []int64
	previous record
	sibling  int64

	key, position, values []byte
}

type record struct {
	time, offset int64
	partition    int32
}

// NewIntake returns an intake for rows with these stored columns and keys.
func NewIntake(columns *Columns, keys []function.Expr) *Intake {
	in := &Intake{columns: columns, sibling: -1}
	for _, key := range keys {
		in.keys = append(in.keys, function.NewEvaluator(key))
	}
	return in
}

// Begin takes the arguments of operator.Sender's Add.
func (in *Intake) Begin(rows operator.Rows, records *operator.Records, failed []operator.Failure) {
	in.Screen.Begin(rows, records, failed)
	in.siblings = in.siblings[:0]
	for row := range rows.Rows {
		if in.sibling++; in.record(row) != in.previous {
			in.previous, in.sibling = in.record(row), 0
		}
		in.siblings = append(in.siblings, in.sibling)
	}
}

func (in *Intake) record(row int) record {
	return record{in.Time(row), in.Records.Offsets[in.Rows.Origins[row]], in.Records.Partition}
}

// CheckTime sets the row aside if t cannot be a Row's Time.
func CheckTime(s *operator.Screen, row int, t int64) {
	if t < -MaxTime || t > MaxTime {
		s.SetAside(row, operator.Failure{Err: errFarTime})
	}
}

// JudgeTimes sets aside the rows whose event time is missing, below their partition's watermark, or unusable.
func JudgeTimes(s *operator.Screen) {
	s.RefuseUntimed()
	s.RefuseLate()
	if times := s.Records.Times; times != nil {
		for row, origin := range s.Rows.Origins[:len(s.Groups)] {
			CheckTime(s, row, times[origin])
		}
	}
}

// EvalKeys evaluates the keys. It sets aside the rows on which one fails, if the filter Holds for them.
func (in *Intake) EvalKeys(filter *column.Vector) {
	in.keyValues = in.keyValues[:0]
	for _, key := range in.keys {
		in.keyValues = append(in.keyValues, in.EvalWhere(key, filter))
	}
}

// NullKey reports whether any of the row's keys is NULL.
func (in *Intake) NullKey(row int) bool {
	for _, v := range in.keyValues {
		if v.IsNull(row) || v.Type().Kind() == column.Null {
			return true
		}
	}
	return false
}

// Time returns the row's event time, or 0 if it has none.
func (in *Intake) Time(row int) int64 {
	if in.Records.Times == nil {
		return 0
	}
	return in.Records.Times[in.Rows.Origins[row]]
}

// Key packs the row's keys.
func (in *Intake) Key(row int) []byte {
	in.key = in.key[:0]
	for _, v := range in.keyValues {
		in.key = packed.AppendKey(in.key, v, row)
	}
	return in.key
}

// Position packs the row's event time, partition, offset and rank among the rows of its record, so
// that positions compare as bytes.
func (in *Intake) Position(row int) []byte {
	r := in.record(row)
	in.position = appendInt(appendInt(in.position[:0], r.time), int64(r.partition))
	in.position = appendInt(appendInt(in.position, r.offset), in.siblings[row])
	return in.position
}

// Values packs the row's stored columns.
func (in *Intake) Values(row int) []byte {
	in.values = in.columns.Pack(in.values[:0], in.Rows.Columns, row)
	return in.values
}
