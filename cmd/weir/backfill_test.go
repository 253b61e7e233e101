package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var newYear = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

func minute(m int) string { return newYear.Add(time.Duration(m) * time.Minute).Format(time.RFC3339) }

// sendMinutes sends a record in each minute, whose n is that minute. It is dated a little before its event time.
func (s *site) sendMinutes(from, to int) {
	for m := from; m < to; m++ {
		record := &kgo.Record{Value: []byte(event(m, m)), Timestamp: newYear.Add(time.Duration(m-1) * time.Minute)}
		must(s.t, s.client.ProduceSync(s.t.Context(), record).FirstErr())
	}
}

func (s *site) backfill(status, from, to int, more ...string) (stdout, stderr string) {
	s.t.Helper()
	return weir(s.t, status, append([]string{"backfill", s.file, "--from", minute(from), "--to", minute(to)}, more...)...)
}

const sliding = `
sources:
  e: {type: kafka, topic: in, schema: "ts TIMESTAMP, n INT", watermark: {column: ts, delay: 0s, max_ahead: 2m}}
queries:
  q: {sql: "SELECT window.start AS at, sum(n) AS total FROM e GROUP BY window(ts, '3 minutes', '1 minute')"}
  all: {mode: update, sql: "SELECT count(*) AS n FROM e"}
sinks:
  windows: {from: q, type: files, url: windows, format: json}
  rows: {from: e, type: files, url: rows, format: json}
  counts: {from: all, type: console}
`

// windowsEnding returns the whole windows of sliding that end in these minutes.
func windowsEnding(first, last int) (rows []string) {
	for end := first; end <= last; end++ {
		rows = append(rows, total(end-3, 3*end-6))
	}
	return rows
}

func TestBackfillWritesWholeWindowsOnceBesideTheLivePipeline(t *testing.T) {
	onEachLog(t, func(t *testing.T, state string) {
		s := newSite(t, strings.Replace(sliding, "topic: in,", "topic: in, start: latest,", 1)+state)
		s.sendMinutes(0, 30)
		live := start(t, "run", s.file)
		live.stderr.await(t, "resuming")
		s.sendMinutes(30, 31)
		live.stdout.await(t, `{"n":1}`)

		stdout, _ := s.backfill(0, 10, 13, "--sink", "windows,rows", "--dry-run")
		contains(t, stdout, "dated "+minute(6), "the windows of query q that end after "+minute(10))
		sameLines(t, s.files("windows/part-*"))
		for range 2 {
			s.backfill(0, 10, 13, "--sink", "windows,rows")
			sameLines(t, s.files("windows/part-*"), windowsEnding(11, 13)...)
			sameLines(t, s.files("rows/part-*"), event(10, 10), event(11, 11), event(12, 12))
		}
		s.backfill(0, 13, 15, "--sink", "windows")
		sameLines(t, s.files("windows/part-*"), windowsEnding(11, 15)...)

		s.sendMinutes(31, 32)
		live.stdout.await(t, `{"n":2}`)
		if live.interrupt(); live.status() != 0 || strings.Contains(live.stderr.String(), "WARN") {
			t.Errorf("the live pipeline was disturbed:\n%s", &live.stderr)
		}
		sameLines(t, s.files("rows/part-*"), event(10, 10), event(11, 11), event(12, 12), event(30, 30), event(31, 31))
	})
}

func TestBackfillOfAnEditedFileNeedsForget(t *testing.T) {
	t.Parallel()
	s := newSite(t, sliding+oneShard)
	s.sendMinutes(0, 8)
	s.backfill(0, 4, 6, "--sink", "windows")
	s.write(strings.Replace(sliding, "sum(n)", "max(n)", 1) + oneShard)
	_, stderr := s.backfill(2, 4, 6, "--sink", "windows")
	contains(t, stderr, "--forget")
	s.backfill(0, 4, 6, "--sink", "windows", "--forget")
	s.backfill(0, 4, 6, "--sink", "windows")
	sameLines(t, s.files("windows/part-*"), slices.Concat(windowsEnding(5, 6), []string{total(2, 4), total(3, 5)})...)
}

func TestBackfillKeepsItsStateBesideTheGivenDirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t, sliding+"state: {shards: 1, dir: blocked/state}\n")
	must(t, os.WriteFile(filepath.Join(filepath.Dir(s.file), "blocked"), nil, 0o600))
	s.sendMinutes(0, 8)
	live := t.TempDir()
	s.backfill(0, 4, 6, "--sink", "windows", "--state-dir", live+"/")
	sameLines(t, s.files("windows/part-*"), windowsEnding(5, 6)...)
	if left, _ := filepath.Glob(live + "*"); !slices.Equal(left, []string{live}) {
		t.Errorf("want only %s left, and found %v", live, left)
	}
}

func TestBackfillRefusesWhatCannotBeWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t, sliding)
	s.sendMinutes(0, 20)
	var cut kadm.Offsets
	cut.AddOffset("in", 0, 10, -1)
	_, err := kadm.NewClient(s.client).DeleteRecords(t.Context(), cut)
	must(t, err)
	soon := time.Now().Add(time.Hour).Format(time.RFC3339)
	for says, args := range map[string][]string{
		"sink counts cannot be backfilled": {minute(15), minute(17)},
		"has lost its offsets below 10":    {minute(11), minute(17), "--sink", "windows"},
		"is not whole before":              {minute(15), soon, "--sink", "windows"},
		"no window of query q ends":        {minute(15), "2025-01-01T00:15:30Z", "--sink", "windows"},
		"must be before":                   {minute(17), minute(15)},
		`did you mean "windows"`:           {minute(15), minute(17), "--sink", "window"},
	} {
		_, stderr := weir(t, 2, append([]string{"backfill", s.file, "--from", args[0], "--to"}, args[1:]...)...)
		contains(t, stderr, says)
	}
	s.backfill(0, 15, 17, "--sink", "windows")
	sameLines(t, s.files("windows/part-*"), windowsEnding(16, 17)...)
}

func TestBackfillRefusesAWindowThatAnEarlierStepMade(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(sliding, "FROM e GROUP BY window(ts, '3 minutes', '1 minute')",
		"FROM (SELECT n, window(ts, '1 day') AS window FROM e) GROUP BY window", 1))
	_, stderr := s.backfill(2, 15, 17, "--sink", "windows")
	contains(t, stderr, "sink windows cannot be backfilled")
}

func TestBackfillOfADirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(sliding, "type: kafka, topic: in", "type: files, url: ., glob: '*.jsonl', settle: 0s", 1)+oneShard)
	var lines strings.Builder
	for m := range 10 {
		fmt.Fprintln(&lines, event(m, m))
	}
	s.writeFile("day.jsonl", lines.String())
	s.backfill(0, 4, 6, "--sink", "windows,rows")
	sameLines(t, s.files("windows/part-*"), windowsEnding(5, 6)...)
	sameLines(t, s.files("rows/part-*"), event(4, 4), event(5, 5))
}

func TestBackfillLeavesTheLiveCursorsAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write(totals + "  table: {from: q, type: sql, url: 'sqlite://out.db', table: totals}\n" +
		"  far: {from: q, type: kafka, topic: far, kafka: {brokers: [" + s.broker + "], group: g, internal: {prefix: x}}}\n" + oneShard)
	s.sendMinutes(0, 4)
	weir(t, 0, "run", s.file, "--once")
	s.backfill(0, 1, 2, "--sink", "table,far")
	s.sendMinutes(4, 7)
	weir(t, 0, "run", s.file, "--once")

	// The window of minute 1 is there twice, from each of them, and no other is.
	want := []string{`{"total":0}`, `{"total":1}`, `{"total":1}`, `{"total":2}`, `{"total":3}`, `{"total":4}`}
	s.write("sources: {far: {type: kafka, topic: far, schema: total INT}}\nsinks: {out: {from: far, type: console}}\nstate: {checkpoints: reader}")
	stdout, _ := weir(t, 0, "run", s.file, "--once")
	sameLines(t, stdout, want...)
	db, err := sql.Open("sqlite", filepath.Join(filepath.Dir(s.file), "out.db"))
	must(t, err)
	defer db.Close()
	must(t, db.QueryRow(`SELECT group_concat('{"total":' || total || '}', char(10)) FROM totals`).Scan(&stdout))
	sameLines(t, stdout, want...)
}
