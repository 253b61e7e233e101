package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

// A budget of fanOutBudget bytes has room for about 200 messages.
const fanOutBudget, fanOutMessages = 100_000, 300

func always(int) bool { return true }

// edit replaces a part of the queries' text.
func (s *story) edit(before, after string) {
	s.rewrite = func(spec *plan.Spec) {
		for i := range spec.Queries {
			spec.Queries[i].SQL = strings.Replace(spec.Queries[i].SQL, before, after, 1)
		}
	}
}

// fanOut has partsQuery make 20 rows of each event from an id on, and lets a poll give a whole backlog.
func (s *story) fanOut(from int) {
	s.edit("array(0, 1)", fmt.Sprintf("sequence(0, if(id < %d, 0, 19))", from))
	s.parts = func(id int) int {
		if id < from {
			return 1
		}
		return 20
	}
	s.limits.CommitBytes, s.limits.BatchRows, s.longestRead = fanOutBudget, 128, 1<<20
}

func TestABacklogThatFansOutKeepsToTheBudgetThroughCrashes(t *testing.T) {
	for _, input := range []inputKind{logInput, queueInput, shardedInput, fileInput} {
		tell(t, func(s *story) {
			s.input, s.home = input, input == logInput
			s.in.Home = s.home
			s.fanOut(0)
			out := s.addTarget(partsQuery, topicSink)
			s.addTarget(partsQuery, filesSink)
			s.addTarget(partsQuery, tableSink)
			s.sendMany(300, ordinary)
			for _, rows := range []int{500, 2000} {
				p := s.start(s.a, engine.Until{})
				for deadline := s.now.Add(time.Minute); len(s.cluster.Messages(out.name)) < rows && s.now.Before(deadline); {
					s.sleep(time.Millisecond)
				}
				p.die()
			}
			s.drain()
			if s.verify(always); s.mostMessages > fanOutMessages {
				s.fail("input %d: a commit had %d messages", input, s.mostMessages)
			}
		})
	}
}

func TestMaxRowsCountsWhatTheBudgetLeftForLater(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(0)
		out := s.addTarget(partsQuery, topicSink)
		s.sendMany(200, ordinary)
		s.ok(s.runToEnd(s.a, engine.Until{MaxRows: 100}))
		s.expect("rows", len(s.held(out)), 80*20)
		s.once()
		if s.verify(always); s.mostMessages > fanOutMessages {
			s.fail("a commit had %d messages", s.mostMessages)
		}
	})
}

func TestPartitionsTakeTurnsAtTheBudget(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(0)
		s.addTarget(partsQuery, topicSink)
		s.addPartition()
		s.addPartition()
		for i := range 600 {
			s.send(s.partitions[i%3], 0)
		}
		position := func(p *partition) int64 {
			if cp := s.committed.Tasks[state.TaskEntry{Source: "e", Partition: p.Partition}.Key()]; cp != nil {
				return cp.Position.Offset
			}
			return 0
		}
		s.start(s.a, engine.Until{})
		for deadline := s.now.Add(time.Minute); s.now.Before(deadline) && !slices.ContainsFunc(s.partitions, func(p *partition) bool { return position(p) > 100 }); {
			s.sleep(time.Millisecond)
		}
		for _, p := range s.partitions {
			if at := position(p); at < 50 || at > 150 {
				s.fail("%s is at %d when the first has passed 100", p.Partition, at)
			}
		}
	})
}

func TestASuddenFanOutCannotFailACommitForEver(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(100)
		s.largestCommit = 2 * fanOutMessages
		s.addTarget(partsQuery, topicSink)
		s.sendMany(300, ordinary)
		s.drain()
		if s.verify(always); s.counts["commits that were too large"] == 0 {
			s.fail("no commit was too large")
		}
	})
}

func TestNoRowIsRejectedForTheSizeOfItsBatch(t *testing.T) {
	// It is 600. It claims 60 MB for each row, and takes none of that.
	costly := "size(transform(sequence(id, id + 599), x -> if(x < 0, '" + strings.Repeat("x", 100_000) + "', '')))"
	for _, c := range []struct{ query, before, after string }{
		{partsQuery, "id % 5 <> 0", "id % 5 <> 0 AND " + costly + " = 600"},
		{partsQuery, "id % 5 <> 0", "id % 5 <> 0 AND try_add(" + costly + ", 1) = 601"},
		{totalsQuery, "count(*)", "count(" + costly + ")"},
	} {
		tell(t, func(s *story) {
			s.edit(c.before, c.after)
			s.longestRead = 1 << 20
			s.addTarget(c.query, topicSink)
			s.sendMany(100, ordinary)
			s.drain()
			s.expect("rejects of "+c.after[:min(30, len(c.after))], len(s.reasons()), 0)
			s.verify(always)
		})
	}
}

// downTable is a look-up that never answers.
type downTable struct{}

func (d downTable) Index([]int) (operator.Index, error)               { return d, nil }
func (downTable) Find(_, _ *column.Batch, _ []int32) ([]int32, error) { return nil, errOutage }

func TestADumpFailsWhileALookUpIsDown(t *testing.T) {
	tell(t, func(s *story) {
		s.rewrite = func(spec *plan.Spec) {
			spec.Tables = []plan.TableSpec{{Name: "names", Schema: column.Schema{{Name: "k", Type: column.String.Type()}}, Rows: downTable{}}}
			spec.Queries[0].SQL = "SELECT w.* FROM (" + spec.Queries[0].SQL + ") w JOIN names ON names.k = w.k"
		}
		s.addTarget(windowsQuery, topicSink)
		s.send(s.in, 0.1)
		s.once()
		ctx, cfg := s.tool()
		if err := engine.Dump(ctx, cfg, s.cluster.Reader(), windowsQuery, func(*column.Batch) error { return nil }); !errors.Is(err, errOutage) {
			s.fail("got %v, want the look-up's outage", err)
		}
	})
}
