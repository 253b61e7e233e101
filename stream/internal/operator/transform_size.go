package operator

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

// maxStepBytes bounds what one step makes of a batch. Past it a vector's offsets, which have 32 bits, would wrap around.
const maxStepBytes int64 = math.MaxUint32

var errStepSize = fmt.Errorf("a step would make %d GiB or more at once; "+
	"select fewer or smaller columns beside a generator, a sliding window, a look-up or grouping sets", (maxStepBytes+1)>>30)

// Volume is an amount of rows.
type Volume struct{ Rows, Bytes int }

func (r *Runner) measure(made Rows) {
	r.peak = Volume{max(r.peak.Rows, made.Rows), max(r.peak.Bytes, made.Size())}
}

// Peak returns the most rows, and the most bytes, that the last run had after any of its stages.
func (r *Runner) Peak() Volume { return r.peak }

// RunInParts is Run for rows of which the step may make too much at once. It halves them until it does not, and gives
// each part's result to take, in order, until that returns false. Only an origin that is too much by itself fails for
// its size, so the outcome does not depend on which rows share a batch. It reports whether every part was taken; if not, see Err.
func (r *Runner) RunInParts(in Rows, now time.Time, take func(out Rows, failed []Failure) bool) bool {
	out, failed := r.Run(in, now, nil)
	if !errors.Is(r.outage, errStepSize) && !errors.Is(r.outage, function.ErrBatchLarge) {
		return r.outage == nil && take(out, failed)
	}
	first, last := in.Origins[0], in.Origins[in.Rows-1]
	if first == last {
		failed, r.outage = []Failure{{Origin: first, Err: r.outage}}, nil
		return take(out, failed)
	}
	middle, _ := slices.BinarySearch(in.Origins, first+(last-first)/2+1)
	rows := make([]int32, in.Rows)
	for i := range rows {
		rows[i] = int32(i)
	}
	var part gatherer
	return r.RunInParts(part.gather(in, nil, rows[:middle]), now, take) && r.RunInParts(part.gather(in, nil, rows[middle:]), now, take)
}

// holds reports whether a step may make so many bytes. If not, the run is void.
func (r *Runner) holds(bytes int64) bool {
	if bytes > r.most && r.outage == nil {
		r.outage = errStepSize
	}
	return r.outage == nil
}

// copyable returns rows, which lists some of in with their repeats, unless their copies are more than the step holds.
func (r *Runner) copyable(in Rows, keep []bool, rows []int32) []int32 {
	// No row has more copies than the longest run, which spares most batches a closer look.
	longest, run := 0, 0
	for i, row := range rows {
		if run++; i > 0 && row != rows[i-1] {
			run = 1
		}
		longest = max(longest, run)
	}
	if int64(longest)*int64(in.Size()) <= r.most {
		return rows
	}
	var total, size int64
	for i, row := range rows {
		if i == 0 || row != rows[i-1] {
			size = int64(rowBytes(in, keep, int(row)))
		}
		total += size
	}
	if !r.holds(total) {
		return nil
	}
	return rows
}

// rowBytes returns about how much memory a row takes in the columns flagged in keep.
func rowBytes(in Rows, keep []bool, row int) (size int) {
	for i, v := range in.Columns {
		if v != nil && keep[i] {
			size += rangeBytes(v, row, row+1)
		}
	}
	return size
}

// rangeBytes returns about how much memory the rows [from, to) take.
func rangeBytes(v *column.Vector, from, to int) int {
	if from == to {
		return 0
	}
	size := 8 * (to - from)
	switch v.Type().Kind() {
	case column.String, column.Binary:
		for row := from; row < to; row++ {
			size += len(v.Bytes(row))
		}
	case column.Array, column.Map:
		from, _ = v.Span(from)
		_, to = v.Span(to - 1)
	}
	for i := range v.Type().Fields() {
		size += rangeBytes(v.Child(i), from, to)
	}
	return size
}
