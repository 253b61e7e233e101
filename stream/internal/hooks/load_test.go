//go:build unix

package hooks_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/stream"
)

const logLoads = `
- {when: startup, url: "sqlite://log.db", sql: "CREATE TABLE IF NOT EXISTS t (file, line)"}
- {when: load_started, url: "sqlite://log.db", sql: "INSERT INTO t VALUES (:file, 'started')"}
- {when: load_succeeded, url: "sqlite://log.db", sql: "INSERT INTO t VALUES (:file, 'succeeded')"}
- {when: load_failed, url: "sqlite://log.db", sql: "INSERT INTO t VALUES (:file, 'failed')"}
- {when: load_finished, url: "sqlite://log.db", sql: "INSERT INTO t VALUES (:file, concat_ws(' ', :status, :rows, :finished IS NOT NULL))"}
`

const bulk = "sources: {drops: {type: bulk, url: in, settle: 50ms, every: 50ms}}\nhooks:\n"

func sorted(text string) string {
	return strings.Join(slices.Sorted(slices.Values(strings.Fields(text))), " ")
}

func TestPublishedFilesAreLoadedSideBySideAndDeleted(t *testing.T) {
	// Each load waits until both workers have been busy.
	s := newSite(t, feed+logLoads+`
- {when: file_published, stdin: file, exec: [sh, -c, 'touch "w$1"; until [ -e w1 -a -e w2 ]; do sleep 0.05; done; cat > "$$.rows"; cat "$$.rows" >> loaded', sh, ":worker"]}
`)
	s.write("in/1.csv", "id\n1\n2\n3\n")
	must(t, s.once())
	same(t, sorted(s.read("loaded")), `{"id":1} {"id":2} {"id":3}`)
	same(t, s.query("SELECT DISTINCT group_concat(line) FROM t GROUP BY file"), "started,succeeded,succeeded 1 1")
	same(t, s.list("out"), "")
}

func TestAFailedLoadIsRepeatedAndAGoodOneIsNot(t *testing.T) {
	s := newSite(t, feed+`
- {when: file_published, exec: [sh, -c, '[ -e up ] && cat "$1" >> loaded', sh, ":path"]}
- {when: load_succeeded, exec: [test, -e, logging]}
`)
	s.write("in/1.csv", "id\n1\n")
	fails(t, s.once(), connectors.ErrPermanent, "hook 1 (file_published)")
	s.write("up", "")
	fails(t, s.once(), connectors.ErrPermanent, "hook 2 (load_succeeded)")
	s.write("logging", "")
	must(t, s.once())
	must(t, s.once())
	same(t, s.read("loaded"), `{"id":1}`+"\n")
	same(t, s.list("out"), "")
}

func TestAFileMayBeKept(t *testing.T) {
	s := newSite(t, feed+`- {when: file_published, delete: false, exec: [cp, ":path", copy]}`)
	s.write("in/1.csv", "id\n1\n")
	must(t, s.once())
	same(t, s.read("out/"+s.list("out"))+s.read("copy"), strings.Repeat(`{"id":1}`+"\n", 2))
}

func TestBulkFilesOfAnotherProgram(t *testing.T) {
	s := newSite(t, bulk+logLoads+`
- {when: file_published, on_error: reject, errors: bad, exec: [sh, -c, 'cd in && grep good "$1" >> ../loaded', sh, ":file"]}
`)
	for name, content := range map[string]string{hostile: "good1\n", "-v.csv": "good2\n", "b.csv": "first\n", ".hidden": "good\n", "c.csv.tmp": "good\n"} {
		s.write("in/"+name, content)
	}
	must(t, s.once())
	s.write("in/b.csv", "second\n")
	s.write("in/-v.csv", "good3\n")
	must(t, s.once())
	same(t, sorted(s.read("loaded")), "good1 good2 good3")
	same(t, s.list("in"), ".hidden|c.csv.tmp")
	same(t, s.list("bad"), "b.2.csv|b.2.csv.error.txt|b.csv|b.csv.error.txt")
	same(t, s.read("bad/b.csv")+s.read("bad/b.2.csv"), "first\nsecond\n")
	if note := s.read("bad/b.csv.error.txt"); !strings.Contains(note, "exit status 1") {
		t.Errorf("the note is %q", note)
	}
	same(t, s.query("SELECT file || ': ' || group_concat(line) FROM t WHERE file <> '-v.csv' GROUP BY file"),
		"b.csv: started,failed,failed 1,started,failed,failed 1\n"+hostile+": started,succeeded,succeeded 1")
}

func TestAStopLetsABulkLoadFinish(t *testing.T) {
	s := newSite(t, bulk+`- {when: file_published, stdin: file, exec: [sh, -c, 'echo > began; sleep 1; cat >> loaded']}`)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	p, done := s.pipeline(), make(chan error, 1)
	go func() { done <- p.Run(ctx, stream.RunOptions{Listen: "off"}) }()
	s.write("one", "1\n")
	must(t, os.Rename(s.path("one"), s.path("in/1.csv")))
	await(t, "the load to begin", func() bool { return s.read("began") != "" })
	stop()
	must(t, <-done)
	same(t, s.read("loaded")+s.list("in"), "1\n")
}

func TestABulkSourceStopsAtAFailedLoad(t *testing.T) {
	s := newSite(t, bulk+`- {when: file_published, exec: [./missing.sh]}`)
	s.write("in/1.csv", "1\n")
	fails(t, s.once(), connectors.ErrPermanent, "missing.sh")
	same(t, s.list("in"), "1.csv")
	_, err := newSite(t, bulk).load()
	fails(t, err, stream.ErrInvalid, "nothing loads these files")
}

func TestABulkSourceLeavesAPipeAlone(t *testing.T) {
	s := newSite(t, bulk+`- {when: file_published, exec: [sh, -c, 'echo "$1" >> loaded', sh, ":file"]}`)
	s.write("in/1.csv", "1\n")
	must(t, syscall.Mkfifo(s.path("in/pipe"), 0o600))
	must(t, s.once())
	same(t, s.read("loaded")+s.list("in"), "1.csv\npipe")
}

func TestAMarkDoesNotOutliveAFileThatAHookTook(t *testing.T) {
	s := newSite(t, bulk+`
- {when: file_published, stdin: file, exec: [sh, -c, 'cat >> loaded']}
- {when: load_succeeded, exec: [mv, ":path", kept]}
- {when: load_finished, exec: [test, -e, logging]}
`)
	drop := func(content string) {
		s.write("in/daily.csv", content)
		must(t, os.Chtimes(s.path("in/daily.csv"), time.Time{}, time.Unix(1, 0)))
	}
	drop("1\n")
	fails(t, s.once(), connectors.ErrPermanent, "hook 3 (load_finished)")
	s.write("logging", "")
	drop("2\n")
	must(t, s.once())
	same(t, s.read("loaded")+s.list("in"), "1\n2\n")
}
