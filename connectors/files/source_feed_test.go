package files_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/connectors/files"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/csv"
	"github.com/weirstream/weir/formats/fixed"
	"github.com/weirstream/weir/internal/columntest"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/stored"
	"github.com/weirstream/weir/internal/storetest"
	"github.com/weirstream/weir/internal/texttest"
)

// feed plays the engine's part for a source that reads in/ below a place. Each run is a new replica.
type feed struct {
	drop
	format formats.Format
	schema string
	// at is the position, and ended has the files up to it that are not finished.
	at    connectors.Position
	ended []connectors.EndedFile
	ends  []int64
	// polled is called after each chunk of records.
	polled func()
	live   connectors.Settings

	mu     sync.Mutex
	events []string
}

const framed = `header: false, header_record: {prefix: H, schema: day DATE}, footer_record: {prefix: T, count: true}`

func newFeed(t *testing.T, place *storetest.Place, settings string) *feed {
	return &feed{drop: drop{t, place, settings}, format: texttest.Format(t, csv.Type(), framed), schema: "n INT, day DATE", polled: func() {}}
}

func (*feed) Declare([]string) {}

func (f *feed) Run(_ context.Context, when connectors.Moment, e connectors.FileEvent) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.events = append(f.events, fmt.Sprintf("%s %s %d %s %s", when, e.Name, e.Rows, e.Header["day"], e.Error)); when == connectors.FileStarted && e.Name == "unwanted.csv" {
		return connectors.ErrFileRefused
	}
	return nil
}

func (f *feed) source() connectors.Source {
	source, err := files.SourceType().New(connectors.SourceSpec{Env: connectors.Env{Hooks: f, Live: func() connectors.Settings { return f.live }}, Name: "in", Format: f.format, MaxRejects: 0.5,
		Options: options.FromYAML("", fmt.Sprintf("{url: %q, s3: %s, settle: 0s, %s}", f.place.URL+"/in", f.place.S3, strings.ReplaceAll(f.settings, "$", f.place.URL)))})
	f.ok(err)
	f.Cleanup(func() { _ = source.Close() })
	return source
}

// load reads to the end or to the first error that stops a pipeline, and finishes nothing.
func (f *feed) load() (rows []string, _ error) {
	schema, finished := columntest.Schema(f.schema), f.at.Offset
	if len(f.ends) > 0 {
		finished = f.ends[0] - 1
	}
	reader, err := f.source().NewReader(connectors.Reading{Wake: func() {}, Schema: schema, Used: columntest.All(schema), Finished: func(connectors.Partition) int64 { return finished }})
	f.ok(err)
	defer reader.Close()
	reader.Assign(connectors.Partition{}, f.at, f.at)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		chunks, failure := reader.Poll()
		for _, c := range chunks {
			if f.at = c.Next; c.AtEnd {
				return rows, nil
			} else if c.File == nil {
				continue
			}
			for i, row := range columntest.Rows(c.File.Rows) {
				rows = append(rows, fmt.Sprintf("%s:%d %s", c.File.Name, c.File.Lines[i], row))
			}
			if f.polled(); c.File.Last {
				f.ended, f.ends = append(f.ended, connectors.EndedFile{Name: c.File.Name, Note: c.File.Note}), append(f.ends, c.Next.Offset)
			}
		}
		if err = failure; errors.Is(err, connectors.ErrPermanent) || errors.As(err, new(*connectors.LostInputError)) {
			return rows, err
		}
	}
	f.Fatalf("the reader never came to the end: %v", err)
	return nil, nil
}

func (f *feed) expectRows(want ...string) {
	f.Helper()
	rows, err := f.load()
	f.ok(err)
	texttest.Expect(f.T, rows, want...)
}

// finishAndCrash finishes the files, and keeps no record of that.
func (f *feed) finishAndCrash() {
	finisher := f.source().(connectors.Finisher)
	for _, file := range f.ended {
		f.ok(finisher.Finish(f.Context(), connectors.Partition{}, file))
	}
}

func (f *feed) finish() {
	f.finishAndCrash()
	f.ended, f.ends = nil, nil
}

func (f *feed) expectFiles(want ...string) {
	f.Helper()
	texttest.Expect(f.T, f.place.Names(f.T, ""), want...)
}

func onEachPlace(t *testing.T, settings string, test func(*feed)) {
	for name, maker := range map[string]storetest.Maker{"disk": storetest.Disk, "s3": storetest.FakeS3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFeed(t, maker(t), settings))
		})
	}
}

func TestBrokenFilesLoadNothingAndAreSetAside(t *testing.T) {
	onEachPlace(t, `archive: "$/in/done", errors: "$/bad"`, func(f *feed) {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		fmt.Fprint(w, "H,20260101\n", strings.Repeat("7\n", 100_000), "T,100000\n")
		f.ok(w.Close())
		broken := [][3]string{
			{"a.csv", "1\n2\nT,2\n", "no header record"},
			{"b.csv", "H,20260101\n1\n2\nT,3\n", "footer counts 3 rows, and it has 2"},
			{"c.csv", "H,20260101\n1\n2", "cut short"},
			{"d.csv", "H,20260101\n1\nx\ny\nT,3\n", "2 of its 3 records cannot be decoded"},
			{"e.csv", "H,soon\n1\nT,1\n", "header record: column day"},
			{"f.csv.gz", zipped.String()[:zipped.Len()-20], "cut short"},
			{"g.csv", "", "no header record"},
			{"unwanted.csv", "H,20260101\n1\nT,1\n", "a hook refused"},
		}
		for _, b := range broken {
			f.put("in/"+b[0], b[1])
		}
		f.put("in/y.csv", "H,20260101\nT,0\n")
		f.put("in/z.csv", "\ufeffH;2026-01-02\r\n5\r\n\r\n6\r\nT;002\r\n\r\n")
		f.expectRows("z.csv:2 ...5", "z.csv:4 ...6")
		f.finishAndCrash()
		f.events = nil
		f.finish()
		for _, b := range broken {
			if why := string(f.place.Content(f.T, "bad/"+b[0]+".error.txt")); !strings.Contains(why, b[2]) || string(f.place.Content(f.T, "bad/"+b[0])) != b[1] {
				f.Errorf("%s: %s", b[0], why)
			}
		}
		texttest.Expect(f.T, f.place.Names(f.T, "in"), "in/done/y.csv", "in/done/z.csv")
		texttest.Expect(f.T, f.events[14:], "file_failed unwanted.csv 0 20260101 a hook", "file_finished unwanted.csv",
			"file_succeeded y.csv 0", "file_finished y.csv", "file_succeeded z.csv 2 2026-01-02", "file_finished z.csv 2")
		f.put("in/b.csv", "H,20260101\n1\nT,1\n")
		f.expectRows("b.csv:2") // none of its rows had loaded
	})
}

func TestNameComesAgainBeforeTheMove(t *testing.T) {
	onEachPlace(t, `archive: "$/done", errors: "$/bad", on_change: read`, func(f *feed) {
		f.put("done/a.csv", "older")
		f.put("in/a.csv", "H,20260101\n1\nT,1\n")
		f.expectRows("a.csv:2 ...1")
		f.finishAndCrash()
		f.put("in/a.csv", "H,20260101\n2\nT,1\n") // of the same size
		f.finish()
		f.expectFiles("done/a.2...Z.csv", "done/a.csv", "in/a.csv")
		f.expectRows("a.csv:2 ...2")
		f.finish()
		f.settings = `archive: "$/done", errors: "$/bad"`
		f.put("in/a.csv", "H,20260101\n3\nT,1\n")
		f.expectRows()
		f.finish()
		f.expectFiles("bad/a.csv", "bad/a.csv.error.txt", "done/a.2", "done/a.2", "done/a.csv")
	})
}

// The old owner sleeps before each of its requests in turn, and the new one moves the file meanwhile.
func TestLateMoveBringsNoOlderFileBack(t *testing.T) {
	for asleep := int64(1); ; asleep++ {
		f := newFeed(t, storetest.FakeS3(t), `archive: "$/done", on_change: read`)
		f.put("done/a.csv", "read long ago")
		f.put("in/a.csv", "H,20260101\n1\nT,1\n")
		f.expectRows("a.csv:2 ...1")
		old, next := f.source().(connectors.Finisher), f.source().(connectors.Finisher)
		var requests atomic.Int64
		f.place.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if requests.Add(1) == asleep {
				if err := next.Finish(f.Context(), connectors.Partition{}, f.ended[0]); err != nil {
					t.Error(err)
				}
			}
			server.ServeHTTP(w, r)
		})
		f.ok(old.Finish(f.Context(), connectors.Partition{}, f.ended[0]))
		f.place.Intercept(nil)
		if f.expectFiles("done/a.2...Z.csv", "done/a.csv"); requests.Load() < asleep || t.Failed() {
			return
		}
	}
}

func TestFilePutBackFromTheArchiveIsNoticed(t *testing.T) {
	f := newFeed(t, storetest.Disk(t), `archive: "$/done"`)
	f.put("in/a.csv", "H,20260101\n1\nT,1\n")
	f.expectRows("a.csv:2")
	f.expectRows() // it only waits for its move
	f.finish()
	f.ok(os.Rename(filepath.Join(f.place.URL, "done/a.csv"), filepath.Join(f.place.URL, "in/a.csv")))
	f.expectRows("a.csv:1")
	f.finish()
	f.expectRows()
	texttest.Expect(t, f.events[3:], "file_started", "file_failed a.csv...read before", "file_finished")
}

func TestFileWhoseNameIsNotUTF8IsMovedAfterACrash(t *testing.T) {
	f := newFeed(t, storetest.Disk(t), `archive: "$/done", on_change: read`)
	f.put("in/k\xf6ln.csv", "H,20260101\n1\nT,1\n")
	f.expectRows("k\xf6ln.csv:2")
	checkpoint, err := json.Marshal(f.ended)
	f.ok(err)
	f.ok(json.Unmarshal(checkpoint, &f.ended))
	f.finish()
	f.expectRows()
	f.expectFiles("done/k\xf6ln.csv")
}

func TestNoteOfANewerWeirIsNotTakenForDamage(t *testing.T) {
	f := newFeed(t, storetest.Disk(t), `archive: "$/done"`)
	err := f.source().(connectors.Finisher).Finish(t.Context(), connectors.Partition{}, connectors.EndedFile{Name: "a.csv", Note: `{"v":2,"size":"1"}`})
	if !errors.Is(err, stored.ErrNewer) || !errors.Is(err, connectors.ErrPermanent) {
		t.Error(err)
	}
}

func TestNameAndHeaderFillColumnsOfFixedWidths(t *testing.T) {
	f := newFeed(t, storetest.Disk(t), `pattern: '(?P<shop>\w+)-x\.txt', errors: "$/bad"`)
	f.format = texttest.Format(t, fixed.Type(), `widths: [3, 2], header_record: {prefix: HDR, schema: "day DATE, rate DECIMAL(3,1)", widths: [8, 4]},
		footer_record: {prefix: TRL, schema: "sum INT, rows INT", widths: [3, 4], count: rows}`)
	f.schema = "n INT, shop INT, s STRING, rate DOUBLE"
	for _, name := range []string{"77-x.txt", "north-x.txt", "77-x.txt.old", "sub/77-x.txt"} {
		f.put("in/"+name, "HDR20260101 2.5\n  1ab\nTRL  10001\n")
	}
	f.expectRows("77-x.txt:2 ...1...77...ab...2.5")
	f.finish()
	f.expectFiles("bad/north-x.txt", "bad/north-x.txt.error.txt", "in/77-x.txt", "in/77-x.txt.old", "in/sub/77-x.txt")
}

// Only some blocks are decoded at first, which must not sway the verdict.
func TestShareOfBadLinesIsExact(t *testing.T) {
	for bad, loads := range map[int]bool{50_000: true, 50_001: false} {
		f := newFeed(t, storetest.Disk(t), `errors: "$/bad"`)
		f.put("in/a.csv", "H,20260101\n"+strings.Repeat("1\n", 100_000-bad)+strings.Repeat("x\n", bad)+"T,100000\n")
		if rows, err := f.load(); err != nil || (len(rows) == 100_000) != loads || !loads && len(rows) > 0 {
			t.Errorf("%d bad lines gave %d rows, %v", bad, len(rows), err)
		}
		if f.at, f.settings = (connectors.Position{}), ""; !loads {
			if rows, err := f.load(); len(rows) > 0 || !errors.Is(err, connectors.ErrPermanent) {
				t.Errorf("without errors: %d rows, %v", len(rows), err)
			}
		}
	}
}

func TestLiveSettingsShortenTheChunks(t *testing.T) {
	f, chunks := newFeed(t, storetest.Disk(t), ""), 0
	f.live, f.polled = connectors.Settings{PerFetch: 10}, func() { chunks++ }
	f.put("in/a.csv", "H,20260101\n"+strings.Repeat("1\n", 100)+"T,100\n")
	if rows, err := f.load(); len(rows) != 100 || chunks != 10 {
		t.Errorf("%d rows in %d chunks, %v", len(rows), chunks, err)
	}
}

func TestBlocksGiveWhatOneReaderGives(t *testing.T) {
	pieces := []string{"1,a\n", "2,\"b\nc\"\n", "3,\"d\n", "4,e\"f\n", "\n", "n,s\n", "5,\"g\"\"\"\r\n", "x,y\n", "6,\"\n\n7,h\n\"\n", "8,é\n", "9,z\n", "9,z\n"}
	random, content := rand.New(rand.NewPCG(1, 2)), []byte("n,s\n")
	for range 60_000 {
		content = append(content, pieces[random.IntN(len(pieces))]...)
	}
	f := newFeed(t, storetest.Disk(t), "parallelism: 4")
	f.format, f.schema = texttest.Format(t, csv.Type(), ""), "n INT, s STRING"
	f.put("in/a.csv", string(content))
	schema := columntest.Schema(f.schema)
	decoder, err := f.format.(formats.FileReader).OpenFile(t.Context(), columntest.File(content), schema, columntest.All(schema))
	f.ok(err)
	var want []string
	for rows := columntest.Random(1, schema, 0); err == nil; rows.Reset() {
		var records []formats.Record
		records, _, err = decoder.Next(rows, 1000)
		for i, row := range columntest.Rows(rows) {
			want = append(want, fmt.Sprintf("a.csv:%d %s", records[i].Offset, row))
		}
	}
	got, err := f.load()
	if f.ok(err); len(want) < 30_000 || !slices.Equal(got, want) {
		t.Error(len(want), columntest.Diff(got, want))
	}
}

func TestFileChangesWhileItLoads(t *testing.T) {
	content := "H,20260101\n" + strings.Repeat("1"+strings.Repeat(" ", 60)+"\n", 200_000) + "T,200000\n"
	for how, lost := range map[string]bool{"rewritten": true, "cut": true, "replaced": false, "removed": false} {
		f := newFeed(t, storetest.Disk(t), "parallelism: 2")
		f.put("in/a.csv", content)
		name := filepath.Join(f.place.URL, "in/a.csv")
		f.polled = sync.OnceFunc(func() {
			switch how {
			case "rewritten":
				file, err := os.OpenFile(name, os.O_WRONLY, 0)
				f.ok(err)
				_, err = file.WriteAt([]byte("2"), int64(len(content)-71))
				f.ok(errors.Join(err, file.Close()))
			case "cut":
				f.ok(os.Truncate(name, int64(len(content)-100)))
			case "replaced":
				f.ok(f.place.Store(t).Put(t.Context(), "in/a.csv", []byte("other")))
			default:
				f.ok(os.Remove(name))
			}
		})
		if rows, err := f.load(); errors.As(err, new(*connectors.LostInputError)) != lost || (len(rows) == 200_000) == lost || (len(f.ended) == 0) != lost {
			t.Errorf("%s: %d rows, %v", how, len(rows), err)
		}
	}
}

func (f *feed) write(name string, modified time.Time) {
	name = filepath.Join(f.place.URL, "in", name)
	f.ok(os.MkdirAll(filepath.Dir(name), 0o777))
	f.ok(os.WriteFile(name, []byte("H,20260101\n1\nT,1\n"), 0o666))
	f.ok(os.Chtimes(name, modified, modified))
}

func TestManyFilesStayAndNoneIsMissed(t *testing.T) {
	f := newFeed(t, storetest.Disk(t), "")
	for i := range 2500 {
		f.write(fmt.Sprint(i, ".csv"), time.Unix(int64(1000+i), 0))
	}
	if rows, err := f.load(); len(rows) != 2500 {
		t.Fatal(len(rows), err)
	}
	f.finish()
	f.write("new.csv", time.Now())
	if f.expectRows("new.csv"); len(f.at.Token) > 24<<10 {
		t.Errorf("the token has %d bytes", len(f.at.Token))
	}
	f.write("late.csv", time.Unix(5, 0))
	f.write("7.csv", time.Now())
	f.remove("in/8.csv")
	f.expectRows("late.csv:2", "7.csv:1")
	f.expectRows()
}

func TestLargeDirectoryIsWatched(t *testing.T) {
	f := newFeed(t, storetest.Disk(t), "start: latest, every: 5ms")
	for i := range 2500 {
		f.write(fmt.Sprint(i), time.Unix(1000, 0))
	}
	source, schema := f.source(), columntest.Schema("n INT")
	start, err := source.Locate(t.Context(), make([]connectors.Partition, 1), "")
	f.ok(err)
	reader, err := source.NewReader(connectors.Reading{Wake: func() {}, Schema: schema, Used: []bool{true}})
	f.ok(err)
	defer reader.Close()
	reader.Assign(connectors.Partition{}, start[0], start[0])
	want, got := []string{"a", "sub/dir/b", "77"}, []string{}
	for deadline := time.Now().Add(time.Minute); len(got) < len(want) && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		chunks, _ := reader.Poll()
		for _, c := range chunks {
			if c.File != nil {
				got = append(got, c.File.Name)
			}
			if (c.AtEnd || c.File != nil) && len(got) < len(want) {
				f.ok(f.place.Store(t).Put(t.Context(), "in/"+want[len(got)], []byte("H,20260101\n1\nT,1\n")))
			}
		}
	}
	texttest.Expect(t, got, want...)
}

func TestSourceConforms(t *testing.T) {
	connectortest.TestSource(t, func(t *testing.T) connectortest.Source {
		d, count := drop{t, storetest.Disk(t), ""}, 0
		dir := filepath.Join(d.place.URL, "in")
		d.ok(os.MkdirAll(dir, 0o777))
		return connectortest.Source{
			New: func() (connectors.Source, error) {
				return files.SourceType().New(connectortest.SourceSpec(fmt.Sprintf("{url: %q, settle: 0s, every: 10ms}", dir)))
			},
			Feed: func(values ...string) {
				count++
				d.put(fmt.Sprintf("in/%04d.jsonl", count), strings.Join(values, "\n")+"\n")
			},
		}
	})
}
