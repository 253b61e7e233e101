package engine

import (
	"errors"
	"sync/atomic"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
)

const (
	// A round of reading may have a surplus of one part in roundShare of a commit's budget, and a batch one in batchShare.
	roundShare = 4
	batchShare = 8
	// batchGrowth is the factor by which a task's batches grow, and by which a lost session shrinks them.
	batchGrowth = 4
	// A task's first batch, of which nothing is known, has one part in firstShare of the records that a batch may have.
	firstShare = 64
	// easeEvery is how many commits it takes to undo one such shrinking.
	easeEvery = 64
)

// fanOut holds queries that make more than they are given to the commit's budget. A reader bounds what it
// gives, so only the surplus counts, and a filter or a copy takes each read whole.
type fanOut struct {
	// unfinishedReads has the tasks with chunks left, the longest waiting first.
	unfinishedReads []*task
	// surplus is that of the current round.
	surplus atomic.Int64
	// oversizedIn is the last commit that has a batch which was too large.
	oversizedIn atomic.Int64
}

// weight is about the most memory that rows take on their way into a commit.
func weight(v operator.Volume) int64 { return int64(v.Bytes) + int64(v.Rows)*messageOverhead }

// roundSpent reports whether no further batch may begin before the budget is checked. Any worker may call it.
func (s *session) roundSpent() bool {
	return s.surplus.Load() > int64(s.cfg.Limits.CommitBytes/roundShare)
}

// batchRows returns how many records the task's next batch may have.
func (s *session) batchRows(t *task) int {
	return max(1, min(t.fitting, s.cfg.Limits.BatchRows/s.caution))
}

// weigh charges a batch to the round, and sizes the task's next by it.
func (s *session) weigh(t *task, p *pass) {
	records, budget := len(p.records), int64(s.cfg.Limits.CommitBytes)
	t.fitting = max(t.fitting, batchGrowth*records)
	if p.surplus == 0 {
		return
	}
	s.surplus.Add(p.surplus)
	t.fitting = int(min(int64(t.fitting), int64(records)*budget/batchShare/p.surplus))
	if records > 1 && p.surplus > budget {
		s.oversizedIn.Store(s.built + 1)
	}
}

// crowded reports whether a row has failed only for the size of its batch, at a place where the batch cannot be
// taken apart. That ends the session, and the next one reads smaller batches.
func (p *pass) crowded(what string, err error) bool {
	if len(p.records) < 2 || !errors.Is(err, function.ErrBatchLarge) {
		return false
	}
	if p.s.oversizedIn.Store(p.s.built + 1); p.stop == nil {
		p.stop = partOutage{what, err}
	}
	return true
}

// heedOversized keeps the next session from building the same commit, if a batch that was too large may have ended this one.
func (s *session) heedOversized() {
	if s.oversizedIn.Load() > s.committed {
		s.caution = min(s.caution*batchGrowth, s.cfg.Limits.BatchRows)
	}
}

// easeCaution lets the batches grow back while commits succeed.
func (s *session) easeCaution() {
	if s.committed%easeEvery == 0 {
		s.caution = max(1, s.caution/batchGrowth)
	}
}
