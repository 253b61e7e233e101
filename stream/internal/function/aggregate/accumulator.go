package aggregate

import (
	"encoding/binary"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// Accumulator holds one call's state for groups that are numbered from 0. It belongs to one goroutine.
type Accumulator interface {
	// Grow raises the number of groups to n. A new group has seen no rows.
	Grow(n int)
	// Reset drops every group and keeps the memory.
	Reset()
	// Add folds row i of the input into groups[i], or skips it if that is negative.
	Add(groups []int32, in Input)
	// Encode appends the state of each listed group, which is a stored format.
	Encode(dst []byte, groups []int32) []byte
	// Merge reads one state from r into each listed group. It fails r if the bytes are corrupt.
	Merge(r *packed.Reader, groups []int32)
	// Results appends each listed group's result to out. Where there is none it appends NULL, and calls
	// fail with that row of out.
	Results(out *column.Vector, groups []int32, fail func(row int, err error))
	// Size returns about how many bytes the state takes, without the room that it has to grow.
	Size() int
}

// Input is a batch of arguments.
type Input struct {
	Args []*column.Vector
	// Positions has one for each row if the call is Ordered.
	Positions []Position
}

func (in Input) anyNull(row int) bool {
	for _, v := range in.Args {
		if v.IsNull(row) || v.Type().Kind() == column.Null {
			return true
		}
	}
	return false
}

// states has a value for each group, whose zero means no rows.
type states[S any] struct{ of []S }

func (s *states[S]) Grow(n int) {
	if had := len(s.of); n > had {
		s.of = packed.Grow(s.of, n-had)[:n]
		clear(s.of[had:])
	}
}

func (s *states[S]) Reset() { s.of = s.of[:0] }

// readCount reads a number of rows. A corrupt one gives a wrong result, and does no other harm.
func readCount(r *packed.Reader) int64 { return int64(r.Uvarint()) }

func appendCount(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }
