package operator

import (
	"slices"

	"github.com/weirstream/weir/formats/column"
)

// NewUnion runs each branch on the same rows and merges the results, of which it keeps the columns
// flagged in keep. The rows of one origin come together, in the order of the branches.
func NewUnion(schema column.Schema, keep []bool, branches []*Transform) *Transform {
	impure := slices.ContainsFunc(branches, func(t *Transform) bool { return !t.Pure() })
	return &Transform{impure: impure, start: func() stage {
		u := &unionStage{keep: keep, all: column.NewBatch(schema)}
		for i := range keep {
			if !keep[i] {
				u.all.Columns[i] = nil
			}
		}
		for _, branch := range branches {
			u.branches = append(u.branches, branch.newStage())
		}
		return u.run
	}}
}

type unionStage struct {
	branches []stage
	keep     []bool
	// all and origins have the branches' rows end to end.
	all     *column.Batch
	origins []int32

	places, order []int32
	merged        gatherer
}

func (u *unionStage) run(r *Runner, in Rows) Rows {
	u.all.Reset()
	u.origins = u.origins[:0]
	for _, branch := range u.branches {
		out := branch(r, in)
		if !r.holds(int64(u.all.Size()) + int64(out.Size())) {
			return out
		}
		u.all.AppendRange(out.Batch, 0, out.Rows)
		u.origins = append(u.origins, out.Origins...)
	}
	all := Rows{u.all, u.origins}
	if slices.IsSorted(u.origins) {
		return all
	}
	u.sort(in.Origins[0], in.Origins[in.Rows-1])
	return u.merged.gather(all, u.keep, u.order)
}

// sort orders the rows by origin with a counting sort, which is stable.
func (u *unionStage) sort(first, last int32) {
	span := int(last-first) + 2
	u.places = slices.Grow(u.places[:0], span)[:span]
	clear(u.places)
	for _, origin := range u.origins {
		u.places[origin-first+1]++
	}
	for i := 1; i < span; i++ {
		u.places[i] += u.places[i-1]
	}
	u.order = slices.Grow(u.order[:0], len(u.origins))[:len(u.origins)]
	for row, origin := range u.origins {
		u.order[u.places[origin-first]] = int32(row)
		u.places[origin-first]++
	}
}
