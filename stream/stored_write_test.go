package stream_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/stream"
)

var newFixtures = flag.String("stored.write", "", "add fixtures of the stored formats under this name, such as v2")

// fixtureScratch is where fixtures are written. A checkpoint names its sinks' directories, and this one tells nothing of the machine.
const fixtureScratch = "/tmp/weir-fixture"

// Each story brings a pipeline to the middle of its input, and leaves the rest below later/. With a crash
// function it calls that at the worst moment. Without, it takes the plainest way, for the result to compare with.
var fixtureStories = map[string]func(f *fixture, crash func()){
	"operators": operatorsStory, "connectors": connectorsStory, "kafka": kafkaStory, "spilled": spilledStory,
	"stores": storesStory, "queues": queuesStory, "files": filesStory, "backfill": backfillStory, "repairs": repairsStory,
	"secrets": secretsStory, "repeats": repeatsStory, "dropped": droppedStory, "rescaling": rescalingStory,
}

// addFixtures writes the archives that a version's directory lacks. It never changes one that exists.
func addFixtures(t *testing.T, version string) {
	target := filepath.Join(fixtures, version)
	missing := maps.Clone(fixtureStories)
	maps.DeleteFunc(missing, func(name string, _ func(*fixture, func())) bool {
		_, err := os.Stat(filepath.Join(target, name+".tar.gz"))
		return err == nil
	})
	if len(missing) == 0 || !regexp.MustCompile(`^v[1-9][0-9]*$`).MatchString(version) {
		t.Fatalf("-stored.write=%s: give the next free name, such as v2; a fixture is never written again", version)
	}
	for name, story := range missing {
		t.Run("writing "+name, func(t *testing.T) {
			plain := blankFixture(t, name, t.TempDir())
			story(plain, nil)
			plain.finish()

			plain.check(os.Mkdir(fixtureScratch, 0o700))
			t.Cleanup(func() { _ = os.RemoveAll(fixtureScratch) })
			f, files := blankFixture(t, name, fixtureScratch), map[string]storedFile{}
			story(f, func() { files = f.afterCrash() })
			files["want.txt"] = storedFile{[]byte(strings.Join(plain.results(), "\n") + "\n"), fixtureArrival}
			if out := (&fixture{T: t, dir: target}); !t.Failed() {
				out.put(name+".tar.gz", f.pack(files), time.Now())
			}
		})
	}
}

func blankFixture(t *testing.T, name, dir string) *fixture {
	f := &fixture{T: t, dir: dir}
	pipeline, err := os.ReadFile(fixtures + "/pipelines/" + name + ".yaml")
	f.check(err)
	f.put("p.yaml", pipeline, fixtureArrival)
	f.chooseAddress()
	f.startServers()
	return f
}

// afterCrash returns the files as a kill would leave them, but for the obstacles. The local copy is
// the one that keepLocalCopy saw, and so is behind the log.
func (f *fixture) afterCrash() map[string]storedFile {
	for name, c := range f.clusters {
		f.writeDump(name, c.dump())
	}
	f.saveServers()
	files := map[string]storedFile{}
	for name, file := range f.files(".") {
		if !strings.HasPrefix(name, "local") && !strings.HasSuffix(name, "address") && !strings.HasSuffix(name, "-shm") && string(file.content) != obstacle {
			files[strings.TrimPrefix(name, "kept/")] = file
		}
	}
	return files
}

func (f *fixture) keepLocalCopy() {
	f.check(os.CopyFS(f.path("kept/local"), os.DirFS(f.path("local"))))
}

func (f *fixture) pack(files map[string]storedFile) []byte {
	var packed bytes.Buffer
	zip, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	f.check(err)
	archive := tar.NewWriter(zip)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		f.check(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(file.content)), ModTime: file.modified, Format: tar.FormatPAX}))
		_, err := archive.Write(file.content)
		f.check(err)
	}
	f.check(archive.Close())
	f.check(zip.Close())
	return packed.Bytes()
}

// settle waits until the replicas have nothing more to commit.
func (f *fixture) settle(replicas ...interface{ Status() stream.Status }) {
	commits := func() (n int64) {
		for _, p := range replicas {
			n += p.Status().Commits
		}
		return n
	}
	f.await("the commits to cease", func() bool {
		before := commits()
		time.Sleep(3 * time.Second)
		return commits() == before
	})
}

// fixtureEvents returns a part of the input: 40 rows over 400 seconds, a little out of order. Each part brings a new key.
func fixtureEvents(part int) (lines []string) {
	random := rand.New(rand.NewPCG(1, uint64(part)))
	for n := 40 * part; n < 40*part+40; n++ {
		at := fixtureArrival.Add(-24*time.Hour + time.Duration(20+10*n-random.IntN(20))*time.Second)
		lines = append(lines, fmt.Sprintf(`{"k":"%c","ts":%q,"n":%d,"x":%g,"d":%.2f,"ok":%s,"tags":["t%d",null],"p":{"a":%d,"b":"w%d"}}`,
			'a'+random.IntN(3+part), at.Format(time.RFC3339), n+100, float64(random.IntN(400))/4, float64(random.IntN(9000)-1000)/100,
			[]string{"true", "false", "null"}[random.IntN(3)], n%4, random.IntN(6), random.IntN(9)))
	}
	return lines
}

func (f *fixture) putLines(name string, lines ...string) {
	f.put(name, []byte(strings.Join(lines, "\n")+"\n"), fixtureArrival)
}

func (f *fixture) putEvents(dir string, part int) {
	f.putLines(fmt.Sprintf("%s/%d.jsonl", dir, part), fixtureEvents(part)...)
}

var onceOnly = stream.RunOptions{Once: true}

func operatorsStory(f *fixture, crash func()) {
	f.putEvents("later/in", 3)
	if crash == nil {
		for part := range 3 {
			f.putEvents("in", part)
		}
		return
	}
	f.putEvents("in", 0)
	f.run(onceOnly)
	_, err := f.load().Rescale(f.Context(), stream.RescaleOptions{Shards: 2, Apply: true})
	f.check(err)
	f.putEvents("in", 1)
	f.run(onceOnly)
	f.keepLocalCopy()
	f.putEvents("in", 2)
	p := f.load()
	defer f.start(p, "")()
	f.settle(p)
	crash()
}

// obstacle is the content of a file that keeps weir from finishing something.
const obstacle = "in the way\n"

// Posts that the table does not know yet are rejects, and are replayed once it does.
func connectorsStory(f *fixture, crash func()) {
	numbers := func(from, to int) (rows []string) {
		for n := from; n <= to; n++ {
			rows = append(rows, fmt.Sprintf(`{"n":%d}`, n))
		}
		return rows
	}
	f.putEvents("later/in", 2)
	f.putLines("later/posts.txt", numbers(1, 5)...)
	f.putLines("later/known.jsonl", numbers(1, 5)...)
	f.query("later/in.db", "CREATE TABLE numbers AS SELECT column1 + 0 AS n FROM (VALUES (1), (2), (3), (4))")

	f.putEvents("in", 0)
	f.query("in.db", "CREATE TABLE numbers AS SELECT 1 AS n")
	f.putLines("known.jsonl", numbers(1, 1)...)
	stop := f.start(f.load(), "")
	f.post(numbers(1, 3)...)
	stop()
	f.run(onceOnly)
	f.putLines("known.jsonl", numbers(1, 2)...)
	f.check(f.load().Replay(f.Context(), stream.ReplayOptions{}))
	f.keepLocalCopy()

	obstacles := []string{"blocked", "out/staged/k=d", "delta/_weir/held"}
	if crash == nil {
		obstacles = nil
	}
	for _, name := range obstacles {
		f.check(os.RemoveAll(f.path(name)))
		f.put(name, []byte(obstacle), fixtureArrival)
	}
	f.putEvents("in", 1)
	f.query("in.db", "INSERT INTO numbers VALUES (2), (3)")
	p := f.load()
	defer f.start(p, "")()
	f.post(numbers(4, 4)...)
	if f.settle(p); crash != nil {
		crash()
	}
	for _, name := range obstacles {
		f.check(os.Remove(f.path(name)))
	}
}

// putMessages writes a part of the input for the two partitions of a topic.
func (f *fixture) putMessages(name string, part int) {
	lines := fixtureEvents(part)
	for i := range lines {
		lines[i] = fmt.Sprint(i%2, lines[i])
	}
	f.putLines(name, lines...)
}

func (f *fixture) sendEvents(part int) { f.sendEventsTo("in", part) }

func (f *fixture) sendEventsTo(topic string, part int) {
	f.putMessages("sent.txt", part)
	f.send(topic, "sent.txt")
	f.check(os.Remove(f.path("sent.txt")))
}

// blockShuffle keeps in the shuffle topic what the replicas send each other from now on.
func (c *fixtureCluster) blockShuffle() (unblock func()) {
	return c.fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch}, Topic: fixtureGroup + "-shuffle", Err: kerr.LeaderNotAvailable, Count: -1,
		When: func(r kmsg.Request) bool {
			fetch, ok := r.(*kmsg.FetchRequest)
			return ok && fetch.Rack != dumpRack
		},
	}).Remove
}

func kafkaStory(f *fixture, crash func()) {
	home := f.startCluster("home")
	f.startCluster("far")
	f.check(home.fake.CreateTopic("in", 2, map[string]string{"retention.ms": "-1"}))
	f.putMessages("later/messages.txt", 3)
	if f.sendEvents(0); crash == nil {
		f.sendEvents(1)
		f.sendEvents(2)
		return
	}
	f.run(onceOnly)
	f.keepLocalCopy()
	a, b := f.load(), f.load()
	defer f.start(a, "")()
	defer f.start(b, f.path("local-b"))()
	f.settle(a, b)
	f.sendEvents(1)
	f.settle(a, b)
	defer home.blockShuffle()()
	f.settle(a, b)
	f.sendEvents(2)
	f.settle(a, b)
	crash()
}
