//go:build unix

package hooks_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/files"
	"github.com/weirstream/weir/connectors/sqldb"
	"github.com/weirstream/weir/stream"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/hooks"
)

const feed = `sources:
  a: {type: files, url: in, settle: 0s, format: csv, schema: id INT}
sinks:
  out: {from: a, type: files, url: out, format: json, rollover: {rows: 1}}
hooks:
`

// ofSource returns the hooks as the source a is handed them, with a header record of two fields.
func (s site) ofSource() connectors.Hooks {
	root, err := config.Read(s.path("p.yaml"))
	must(s.t, err)
	p, err := config.Parse(root)
	must(s.t, err)
	set, err := hooks.New(p, hooks.Options{
		Sources: []connectors.SourceType{files.SourceType()}, NewStatement: sqldb.NewStatement,
		Logger: slog.New(slog.DiscardHandler), Outage: func(string, error) {},
	})
	must(s.t, err)
	s.t.Cleanup(set.Close)
	h := set.OfSource("a")
	h.Declare([]string{"bookingDate", "rows"})
	must(s.t, set.CheckNames())
	must(s.t, set.Startup(s.t.Context()))
	set.Arm()
	return h
}

func TestValuesAreOnlyValues(t *testing.T) {
	s := newSite(t, feed+`
- {when: startup, url: "sqlite://log.db", sql: "CREATE TABLE t (line); INSERT INTO t VALUES (:pipeline || ';'); -- done"}
- when: file_finished
  url: sqlite://log.db
  sql: INSERT INTO t SELECT concat_ws('|', :file, :rows + 1, :rejects, :started, :status, :error, :worker, :source, :BOOKINGDATE, :header_rows, ':file')
- when: file_finished
  exec: [sh, -c, 'printf "%s|" "$@" "$WEIR_FILE" "$WEIR_HEADER_BOOKINGDATE" "$OWN" >> args; echo >> args', sh, ":file", ":error", "::file", "--", ":file"]
  env: {OWN: own}
`)
	h, at := s.ofSource(), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	header := map[string]string{"bookingDate": "$(id)", "rows": "r"}
	must(t, h.Run(t.Context(), connectors.FileFinished, connectors.FileEvent{Name: hostile, Rows: 4, Rejects: 1, Started: at, Worker: 2, Header: header}))
	must(t, h.Run(t.Context(), connectors.FileFinished, connectors.FileEvent{Name: "-rf.csv", Error: "it's\x00bad", Worker: 1}))
	must(t, h.Run(t.Context(), connectors.FileSucceeded, connectors.FileEvent{Name: "other"}))
	same(t, s.query("SELECT line FROM t"), "p;\n"+hostile+"|5|1|2026-01-02T03:04:05Z|succeeded|2|a|$(id)|r|:file\n-rf.csv|1|0|failed|it's\uFFFDbad|1|a|:file")
	same(t, s.read("args"), fmt.Sprintf("%s||:file|--|%[1]s|%[1]s|$(id)|own|\n./-rf.csv|it's\uFFFDbad|:file|--|-rf.csv|-rf.csv||own|\n", hostile))
}

func TestPolicies(t *testing.T) {
	const thirdTime = `exec: [sh, -c, 'echo >> tries; echo "no $PASSWORD"; [ $(wc -l < tries) -gt 2 ] || exit %d'], env: {PASSWORD: opensesame}`
	for _, c := range []struct {
		keys          string
		status, tries int
		class         error
	}{
		{"on_error: fail", 1, 1, connectors.ErrPermanent},
		{"retries: 1", 1, 2, connectors.ErrPermanent},
		{"on_error: reject", 1, 1, connectors.ErrFileRefused},
		{"on_error: ignore", 75, 1, nil},
		{"on_error: retry", 1, 3, nil},
		{"on_error: reject", 75, 3, nil},
	} {
		t.Run(c.keys, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, feed+"- {when: file_started, "+c.keys+", "+fmt.Sprintf(thirdTime, c.status)+"}\n- {when: file_started, exec: [touch, next]}")
			err := s.ofSource().Run(t.Context(), connectors.FileStarted, connectors.FileEvent{Name: "f.csv"})
			if c.class == nil {
				must(t, err)
			} else {
				fails(t, err, c.class, "hook 1 (file_started)", "p.yaml:8", `"f.csv"`, "exit status 1: no [redacted]")
			}
			if tries, next := len(s.read("tries")), strings.Contains(s.list("."), "next"); tries != c.tries || next != (c.class == nil) {
				t.Errorf("%d tries; the next hook ran: %t", tries, next)
			}
		})
	}
}

func TestStatementsOfAHookShareATransaction(t *testing.T) {
	s := newSite(t, feed+`
- {when: startup, url: "sqlite://log.db", sql: "CREATE TABLE t (line)"}
- {when: file_started, url: "sqlite://log.db", sql: "INSERT INTO t VALUES (:file); INSERT INTO nowhere VALUES (:path)"}
- {when: file_failed, url: "sqlite://log.db", sql: "BEGIN; INSERT INTO t VALUES (:file); INSERT INTO t VALUES (:path); COMMIT"}
`)
	h, file := s.ofSource(), connectors.FileEvent{Name: "name", Path: "path"}
	fails(t, h.Run(t.Context(), connectors.FileStarted, file), connectors.ErrPermanent, "statement 2", "nowhere")
	must(t, h.Run(t.Context(), connectors.FileFailed, file))
	same(t, s.query("SELECT line FROM t"), "name\npath")
}

func TestTimeoutEndsTheWholeProcessGroup(t *testing.T) {
	s := newSite(t, feed+`- {when: file_started, timeout: 2s, exec: [sh, -c, 'sleep 100 & echo $! > child; wait']}`)
	fails(t, s.ofSource().Run(t.Context(), connectors.FileStarted, connectors.FileEvent{}), connectors.ErrPermanent, "did not end within 2s")
	child := strings.TrimSpace(s.read("child"))
	if child == "" {
		t.Fatal("the command started no child")
	}
	await(t, "the child to end", func() bool {
		return exec.Command("sh", "-c", `! kill -0 "$1" || grep -q ') Z' "/proc/$1/stat"`, "sh", child).Run() == nil
	})
}

func TestARetryEndsWithItsContext(t *testing.T) {
	s := newSite(t, feed+`- {when: file_started, on_error: retry, exec: ["false"]}`)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	fails(t, s.ofSource().Run(ctx, connectors.FileStarted, connectors.FileEvent{}), context.DeadlineExceeded)
}

func TestMistakes(t *testing.T) {
	const db, load = `url: "sqlite://log.db"`, "when: file_published, exec: [x]"
	for hook, want := range map[string]string{
		`{when: file_finished, ` + db + `, sql: "SELECT 1::x, :rowz"}`: `p.yaml:8:68: hooks[0].sql: file_finished has no value named :rowz; did you mean "rows"?`,
		`{when: startup, exec: [x, ":file"]}`:                          "p.yaml:8:29: hooks[0].exec[1]: startup has no value named :file",
		`{when: startup, ` + db + `, sql: "SELECT ?"}`:                 "as in :name",
		`{when: startup, sql: "SELECT 1"}`:                             `"url" is missing`,
		`{when: file_finshed, exec: [x]}`:                              `did you mean "file_finished"`,
		`{when: startup}`:                                              "exactly one of sql",
		`{when: startup, exce: [x]}`:                                   `did you mean "exec"`,
		`{when: startup, exec: "./x.sh a"}`:                            "there is no shell",
		`{when: file_started, exec: [x, "--in=:path"]}`:                "WEIR_PATH",
		`{when: file_started, exec: [sh, -c, ":file"]}`:                "would run this value",
		`{when: file_started, exec: [bash, -euc, ":file"]}`:            "would run this value",
		`{when: file_started, exec: [":file"]}`:                        "the program cannot",
		`{when: file_started, exec: [x], source: b}`:                   `the source "b" is none`,
		`{when: file_started, exec: [x], sink: out}`:                   `the sink "out" is none`,
		`{when: file_started, exec: [x], stdin: file}`:                 "stdin: file, for file_published",
		`{when: file_failed, exec: [x], on_error: reject}`:             "can reject a file",
		`{when: file_failed, exec: [x], workers: 3}`:                   "belongs to the first file_published",
		`{when: load_failed, exec: [x]}`:                               "no file_published hook",
		`{` + load + `, on_error: ignore}`:                             "would be deleted",
		`{` + load + `, on_error: reject}`:                             "add errors: DIR",
		`{` + load + `, errors: out/bad}`:                              "outside its url",
		`{` + load + `, timeout: 0s}`:                                  "above zero",
	} {
		_, err := newSite(t, feed+"- "+hook).load()
		fails(t, err, stream.ErrInvalid, want)
	}
}

func TestOnlyARunRunsHooks(t *testing.T) {
	s := newSite(t, feed+`
- {when: startup, exec: [touch, ran]}
- {when: file_started, exec: [touch, ran]}
- {when: file_published, exec: [./missing.sh, "postgres://u:opensesame@h/d"]}
- {when: startup, url: "sqlite://log.db", sql: "SELECT 1"}
`)
	s.write("in/1.csv", "id\n1\n")
	p := s.pipeline()
	d, err := p.Check(t.Context(), stream.CheckOptions{Connect: true})
	must(t, err)
	hook := d.Hooks[2]
	same(t, strings.Join([]string{hook.Name, hook.For, hook.Runs, hook.Policy}, " "), "hook 3 (file_published) sink out ./missing.sh postgres://u:[redacted]@h/d "+
		"at least once; timeout 1h0m0s; on error: fail; 2 at a time; a loaded file is deleted")
	for _, c := range d.Connections {
		if (c.Error != "") != (c.What == "hook 3 (file_published)") {
			t.Errorf("%+v", c)
		}
	}
	summary, err := p.Peek(t.Context(), stream.PeekOptions{Query: "a", From: "earliest", Limit: 1, Duration: patience}, io.Discard)
	if must(t, err); summary.Records != 1 {
		t.Errorf("peek read %d records", summary.Records)
	}
	same(t, s.list("."), "in/1.csv|p.yaml")
}

func TestStartupComesBeforeSchemas(t *testing.T) {
	s := newSite(t, `sources: {a: {type: files, url: in, settle: 0s, format: csv, schema: id INT}}
tables: {names: {type: sql, url: "sqlite://log.db", table: names}}
queries: {q: {sql: SELECT name FROM a JOIN names ON a.id = names.id}}
sinks: {out: {from: q, type: files, url: out, format: json}}
hooks:
- {when: startup, url: "sqlite://log.db", sql: "CREATE TABLE names (id INT, name TEXT); INSERT INTO names VALUES (1, 'one')"}
`)
	s.write("in/1.csv", "id\n1\n")
	must(t, s.once())
	same(t, s.read("out/"+s.list("out")), `{"name":"one"}`+"\n")
	fails(t, s.once(), connectors.ErrPermanent, "hook 1 (startup)", "already exists")
}

func TestTheMomentsOfAFeed(t *testing.T) {
	const log = `url: "sqlite://log.db", sql: "INSERT INTO t VALUES (:file, concat_ws(' ', MOMENT, :status, :day, :rows, :rejects, :error IS NOT NULL))"`
	pipeline := `sources:
  a: {type: files, url: in, settle: 0s, archive: done, errors: bad, schema: id INT,
      format: {type: csv, header: false, header_record: {prefix: "1", schema: day INT}}}
sinks: {out: {from: a, type: files, url: out, format: json}}
hooks:
- {when: startup, url: "sqlite://log.db", sql: "CREATE TABLE t (file, line)"}
- {when: file_started, exec: [test, ":day", "!=", "13"], on_error: reject}
`
	for _, when := range []string{"started", "succeeded", "failed", "finished"} {
		pipeline += fmt.Sprintf("- {when: file_%s, %s}\n", when, strings.Replace(log, "MOMENT", "'"+when+":'", 1))
	}
	s := newSite(t, pipeline)
	s.write("in/"+hostile, "1,11\n5\n6\nseven\n")
	s.write("in/-headless.csv", "5\n")
	s.write("in/unlucky.csv", "1,13\n5\n")
	must(t, s.once())
	same(t, s.query("SELECT file || '|' || group_concat(line, '|') FROM t GROUP BY file"),
		"-headless.csv|started: started 0|failed: failed 0 0 1|finished: failed 0 0 1\n"+
			"unlucky.csv|failed: failed 13 0 0 1|finished: failed 13 0 0 1\n"+
			hostile+"|started: started 11 0|succeeded: succeeded 11 2 1 0|finished: succeeded 11 2 1 0")
	same(t, s.list("done"), hostile)
	same(t, s.read("out/"+s.list("out")), `{"id":5,"day":11}`+"\n"+`{"id":6,"day":11}`+"\n")
}
