package stream_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstream/weir/stream"
)

// fixtures has a directory for each version of the stored formats. Each archive in it is a pipeline as a crash
// left it, with further input below later/, and in want.txt the result of a run that nothing interrupted.
const fixtures = "testdata/stored"

func TestEveryStoredVersionResumes(t *testing.T) {
	if *newFixtures != "" {
		addFixtures(t, *newFixtures)
	}
	t.Parallel()
	archives, _ := filepath.Glob(fixtures + "/v*/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(strings.TrimPrefix(archive, fixtures+"/"), ".tar.gz")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := unpackFixture(t, archive)
			if f.resume(); f.backfill() != nil || strings.HasSuffix(name, "/rescaling") {
				return // it has no local copy, or one of shards that never came to count
			}
			// A shard that had no state yet has no copy.
			firstRun := strings.Split(f.log.String(), "msg=starting")[1]
			if !strings.Contains(firstRun, "the local copy is good") || strings.Contains(firstRun, "rebuilt from the log, as the local copy") {
				t.Errorf("the local copy was not used:\n%s", firstRun)
			}
		})
		t.Run(name+" without the local copy", func(t *testing.T) {
			t.Parallel()
			f := unpackFixture(t, archive)
			f.check(os.RemoveAll(f.path("local")))
			f.resume()
		})
	}
}

// everyFixture runs a test on each version's archive of a name.
func everyFixture(t *testing.T, name, what string, test func(*fixture)) {
	archives, _ := filepath.Glob(fixtures + "/v*/" + name + ".tar.gz")
	if len(archives) == 0 {
		t.Fatalf("there is no fixture %s", name)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive))+"/"+what, func(t *testing.T) {
			t.Parallel()
			test(unpackFixture(t, archive))
		})
	}
}

// resume runs the fixture to the end of its further input, and compares the whole result.
func (f *fixture) resume() {
	f.startClusters()
	if f.startServers(); f.backfill() == nil {
		f.expectNoEdit()
	}
	f.finish()
	f.expectResults()
}

func (f *fixture) expectResults() {
	got, want := f.results(), f.lines("want.txt")
	for _, line := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(got, want)))) {
		if g, w := occurrences(got, line), occurrences(want, line); g != w {
			f.Errorf("%d times, want %d: %s", g, w, line)
		}
	}
}

func (f *fixture) expectNoEdit() {
	d, err := f.load().Check(f.Context(), stream.CheckOptions{Against: "live"})
	f.check(err)
	for _, v := range d.Against.Queries {
		if v.Outcome != "keeps its state" && v.Outcome != "has no state" || len(v.Warnings) > 0 {
			f.Errorf("the same file is taken for an edit: %+v", v)
		}
	}
}

// The checkpoint has a hash of each query's steps, which another version may word or order otherwise.
func TestOtherStepsForTheSameQueriesAreNoEdit(t *testing.T) {
	t.Parallel()
	f := latestFixture(t, "operators")
	f.forgeCheckpoints(func(key, text string) string {
		edited := strings.Replace(text, `"queries":{"chained":"`, `"queries":{"chained":"0`, 1)
		if key == "pipeline" && edited == text {
			t.Fatalf("no hash to change in %s", text)
		}
		return edited
	})
	f.expectNoEdit()
}

func occurrences(sorted []string, line string) int {
	from, _ := slices.BinarySearch(sorted, line)
	to, _ := slices.BinarySearch(sorted, line+"\x00")
	return to - from
}

// finish gives the pipeline what lies below later/, and runs it until every window has closed.
func (f *fixture) finish() {
	if b := f.backfill(); b != nil {
		ctx, cancel := context.WithTimeout(f.Context(), fixturePatience)
		defer cancel()
		f.check(b.Run(ctx))
		return
	}
	f.check(moveFiles(f.path("later"), f.dir))
	f.send("in", "messages.txt")
	f.kinesis.take(f.lines("kinesis.txt")...)
	if posts := f.lines("posts.txt"); posts != nil {
		stop := f.start(f.load(), "")
		f.post(posts...)
		stop()
	}
	f.run(stream.RunOptions{Drain: true})
	if f.lines("known.jsonl") != nil {
		f.check(f.load().Replay(f.Context(), stream.ReplayOptions{}))
	}
}

func (f *fixture) load() *stream.Pipeline {
	f.Helper()
	o := withFunctions(1)
	o.Logger = slog.New(slog.NewTextHandler(&f.log, nil))
	p, err := stream.Load(f.path("p.yaml"), o)
	f.check(err)
	return p
}

func (f *fixture) try(o stream.RunOptions) error {
	ctx, cancel := context.WithTimeout(f.Context(), fixturePatience)
	defer cancel()
	o.Listen = "off"
	return f.load().Run(ctx, o)
}

func (f *fixture) run(o stream.RunOptions) {
	f.Helper()
	f.check(f.try(o))
}

// start runs a replica until stop is called.
func (f *fixture) start(p *stream.Pipeline, stateDir string) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	done := make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = p.Run(ctx, stream.RunOptions{Listen: "off", StateDir: stateDir})
	}()
	f.Cleanup(func() { <-done })
	f.await("the replica to run", func() bool {
		select {
		case <-done:
			f.check(err)
		default:
		}
		return p.Status().Commits > 0
	})
	return func() {
		cancel()
		<-done
		f.check(err)
	}
}
