package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "build the engine with each invariant broken in turn, and expect a test to fail")

// mutant is the engine with one line changed, so that it breaks an invariant of docs/architecture.md.
type mutant struct {
	name string
	// file is relative to the module's root, and has before exactly once.
	file, before, after string
	// pkg has the tests that must notice, if they are not these.
	pkg string
}

const (
	inEngine = "stream/internal/engine/"
	inGroup  = "stream/internal/group/"
)

var mutants = []mutant{
	{name: "1 a file is published before its commit", file: inEngine + "publish.go", before: "if f.commit > s.committed {", after: "if false {"},
	{name: "1 a message is settled before its commit", file: inEngine + "queue.go", before: " && in.unsettled[done].commit <= s.committed", after: ""},
	{name: "1 a redelivery counts again", file: inEngine + "queue.go", before: "!repeat && i <", after: "i <"},
	{name: "1 a file is taken away before the sinks have passed it", file: inEngine + "finish.go", before: "lowestCursor(cp) >= file.End && ", after: ""},
	{name: "7 a partition is read before its parents have ended", file: inEngine + "task.go", before: "t.waiting && t.stop == stop {", after: "false && t.stop == stop {"},
	{name: "7 an ended partition lets go before its children hold the watermark", file: inEngine + "succession.go", before: " && s.succeededBy(t) {", after: " {"},
	{name: "1 a table gets rows before their commit", file: inEngine + "writing.go", before: "return p.commit > s.committed", after: "return false"},
	{name: "1 a table passes a refused row before its reject is committed", file: inEngine + "writing.go", before: "max(l.owner.firstCommit, l.refusedIn)", after: "l.owner.firstCommit"},
	{name: "1 a record read again is judged by the clock again", file: inEngine + "eventtime.go", before: "p.again && t.wasEarly(", after: "false && t.wasEarly("},
	{name: "2 a commit does not name its tasks", file: inEngine + "commit.go", before: "c.units[out.holding.unit] = true", after: "_ = c"},
	{name: "2 a task is given up before its commit", file: inEngine + "commit.go", before: "\ts.addOffsets(c)\n", after: "\ts.addOffsets(c)\n\ts.release(leaving)\n\tc.Offsets, c.leaving = nil, nil\n"},
	{name: "2 a task is given up with rows in an open file", file: inEngine + "lane.go", before: "return l.sink.staged != nil && (l.unrolled != nil || l.busy)", after: "return false"},
	{name: "3 a new owner does not catch up on the checkpoints", file: inEngine + "ownership.go", before: "adoption, err := s.log.Adopt(ctx, units)", after: "adoption, err := state.Adoption{}, error(nil)"},
	{name: "3 a new owner does not wait for stable offsets", file: inGroup + "adopt.go", before: "l.config.Group, true, places...", after: "l.config.Group, false, places...", pkg: inGroup},
	{name: "4 a commit of unknown outcome is taken for done", file: inEngine + "commit.go", before: `return func() error { return fmt.Errorf("commit: %w", err) }`, after: "receipt = state.Receipt{Mutations: make([]state.Span, len(c.Mutations)), Shuffle: make([]state.Span, len(c.Shuffle))}"},
	{name: "4 a write of unknown outcome is not looked into", file: inEngine + "writing.go", before: "d.claimed = false", after: "_ = d"},
	{name: "5 a read has no budget", file: inEngine + "fanout.go", before: "s.surplus.Add(p.surplus)", after: "_ = s"},
	{name: "5 a reader is polled while its chunks wait", file: inEngine + "read.go", before: "return t.source == src })", after: "return false })"},
	{name: "5 a commit that was too large is built again", file: inEngine + "session.go", before: "s.heedOversized()", after: "_ = s"},
	{name: "5 an emission has no budget", file: inEngine + "emit.go", before: "err == nil && sh.bytes < budget", after: "err == nil"},
	{name: "5 an emission that was cut short is not saved", file: inEngine + "emit.go", before: "keyed.Save(journal{sh.store, w.s.operators[i].Slot})", after: "if !more {\nkeyed.Save(journal{sh.store, w.s.operators[i].Slot})\n}"},
	{name: "6 the applied position is written before its data", file: "internal/state/store.go", before: "\tif err := disk.Write(data); err != nil {", after: "\tdata, marks = marks, data\n\tif err := disk.Write(data); err != nil {"},
	{name: "7 a watermark overtakes rows in the shuffle", file: inEngine + "shuffle.go", before: " && sh.shuffle >= max(sh.holding.shuffleEnd, s.sent[sh.number])", after: ""},
	{name: "7 a watermark moves back", file: inEngine + "eventtime.go", before: "t.watermark = max(t.watermark, follow)", after: "t.watermark = follow"},
	{name: "7 a new task starts below the shards' watermark", file: inEngine + "task.go", before: "watermark = max(watermark, acknowledged)", after: "_ = acknowledged"},
	{name: "7 an operator's watermark overtakes what it has yet to emit", file: inEngine + "emit.go", before: " && !keyed.Due(watermark) {", after: " {"},
	{name: "7 an operator's rows lie below the watermark that it gave", file: inEngine + "emit.go", before: "min(lowest, promised-up.Lag)", after: "min(lowest, promised)"},
	{name: "8 clean-up takes the files of a live writer", file: inEngine + "staging.go", before: "slices.Contains(live, f.Writer) ||", after: "live == nil ||"},
	{name: "8 clean-up takes a file that a checkpoint names", file: inEngine + "staging.go", before: "named(s.view, k.Name, f)", after: "false"},
	{name: "9 moved offsets go unnoticed", file: inEngine + "task.go", before: "h.foreign != nil &&", after: "false &&"},
	{name: "9 a topic that was created again goes unnoticed", file: inEngine + "source.go", before: "return a.ID == b.ID ||", after: "return true ||"},
	{name: "10 a cursor outlives a seek", file: inEngine + "seek.go", before: "m.cp.Incarnation, m.cp.Ended = e.cfg.Runtime.NewID(), false", after: "m.cp.Ended = false"},
	{name: "10 a block outlives a reset", file: "internal/state/restore.go", before: "b.incarnation != at.Incarnation || ", after: ""},
	{name: "10 a damaged copy is trusted", file: "internal/state/restore.go", before: "return errMismatch", after: "return nil"},
	{name: "11 sources do not pause for a sink", file: inEngine + "sink.go", before: "return k.queued.Load() >= int64(s.cfg.Limits.QueueBytes)", after: "return false"},
	{name: "11 an outbox forces no roll", file: inEngine + "staging.go", before: "outboxes > s.cfg.Limits.OutboxBytes", after: "outboxes < 0"},
	{name: "11 the state log is never swept", file: "internal/state/store.go", before: "s.summary.LogBytes > 2*s.summary.Bytes+slack", after: "false"},
}

var failedTest = regexp.MustCompile(`--- FAIL: (\S+)`)

// TestMutants always checks that each mutant still fits the code. Building them all takes minutes,
// and needs -mutants.
func TestMutants(t *testing.T) {
	root, err := filepath.Abs("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			path := filepath.Join(root, m.file)
			code, err := os.ReadFile(path)
			if n := strings.Count(string(code), m.before); err != nil || n != 1 {
				t.Fatalf("%s has %q %d times (%v)", m.file, m.before, n, err)
			}
			if *runMutants {
				m.expectCaught(t, root, path, strings.Replace(string(code), m.before, m.after, 1))
			}
		})
	}
}

func (m mutant) expectCaught(t *testing.T, root, path, code string) {
	changed, overlay := filepath.Join(t.TempDir(), "changed.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, _ := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	for name, content := range map[string][]byte{changed: []byte(code), overlay: replacements} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"test", "-overlay", overlay, "-vet=off", "-failfast", "./" + m.pkg}
	if m.pkg == "" {
		args = append(args[:len(args)-1], "./"+inEngine+"simulation", "-seeds", "3000")
	}
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = root
	out, _ := cmd.CombinedOutput()
	caught := failedTest.FindSubmatch(out)
	if caught == nil {
		t.Fatalf("no test noticed:\n%s", out)
	}
	t.Logf("caught by %s", caught[1])
}
