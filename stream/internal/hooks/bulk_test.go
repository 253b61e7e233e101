package hooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/storetest"
	"github.com/weirstream/weir/stream/internal/config"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counted is a load that does nothing but count.
type counted struct {
	action
	loads int
}

func (c *counted) do(context.Context, *event) error {
	c.loads++
	return nil
}

// bulkAt returns a bulk source, which has connected to nothing.
func bulkAt(t *testing.T, url string) (*bulk, *counted) {
	node, load := options.FromYAML(".", fmt.Sprintf("url: %q", url)), &counted{}
	s, entry := &Set{pipeline: &config.Pipeline{}, options: Options{Logger: slog.New(slog.DiscardHandler)}}, &config.Source{}
	entry.Name, entry.Node, s.pipeline.Sources = "in", node, []*config.Source{entry}
	hook := &Hook{set: s, node: node, action: load}
	hook.When, hook.Timeout, hook.Workers, hook.Delete = published, new(time.Minute), 1, true
	s.owners = []*owner{{set: s, kind: "source", name: "in", hooks: []*Hook{hook}}}
	source, err := s.newBulk(connectors.SourceSpec{Name: "in", Options: node})
	check(t, err)
	t.Cleanup(func() { _ = source.Close() })
	return source.(*bulk), load
}

func TestBulkFilesSettleUnlessTheyAppearWhole(t *testing.T) {
	for url, want := range map[string]time.Duration{t.TempDir(): time.Second, "s3://bucket/in": 0, "hdfs://namenode.invalid:8020/in": 0} {
		if b, _ := bulkAt(t, url); *b.Settle != want {
			t.Errorf("in %s settle is %s, want %s", url, *b.Settle, want)
		}
	}
}

var errFault = errors.New("a fault")

// faulty is a store whose Put and Delete fail when fails says so.
type faulty struct {
	blob.Store
	fails func(name string) bool
}

func (f faulty) Put(ctx context.Context, name string, data []byte) error {
	if f.fails(name) {
		return errFault
	}
	return f.Store.Put(ctx, name, data)
}

func (f faulty) Delete(ctx context.Context, name string) error {
	if f.fails(name) {
		return errFault
	}
	return f.Store.Delete(ctx, name)
}

// The next file has the name, size and time of the first, as from an archive with fixed times.
func TestNoCrashLeavesAMarkForTheNextFile(t *testing.T) {
	for changes := range 4 {
		dir := t.TempDir()
		b, load := bulkAt(t, dir)
		drop := func() {
			check(t, os.WriteFile(filepath.Join(dir, "daily.csv"), []byte("1\n"), 0o600))
			check(t, os.Chtimes(filepath.Join(dir, "daily.csv"), time.Time{}, time.Unix(1, 0)))
		}
		drop()
		store, left := b.loader.store, changes
		b.loader.store = faulty{store, func(string) bool { left--; return left < 0 }}
		if err := b.loader.load(t.Context(), "daily.csv", 0); (left < 0) != errors.Is(err, errFault) {
			t.Fatalf("after %d changes the load gave %v", changes, err)
		}
		b.loader.store = store
		check(t, b.loader.load(t.Context(), "daily.csv", 0))
		load.loads = 0
		drop()
		if check(t, b.loader.load(t.Context(), "daily.csv", 0)); load.loads != 1 {
			t.Errorf("after a crash that followed %d changes, the next file was loaded %d times", changes, load.loads)
		}
	}
}

func TestAFileThatCannotBeDeletedIsLoadedOnce(t *testing.T) {
	b, load := bulkAt(t, t.TempDir())
	check(t, b.loader.store.Put(t.Context(), "1.csv", []byte("1\n")))
	b.loader.store = faulty{b.loader.store, func(name string) bool { return !strings.HasPrefix(name, marks) }}
	for range 2 {
		if err := b.loader.load(t.Context(), "1.csv", 0); !errors.Is(err, errFault) || load.loads != 1 {
			t.Fatalf("got %v after %d loads", err, load.loads)
		}
	}
}

// replacing is a load during the first of which another file takes the name.
type replacing struct {
	counted
	replace func() error
}

func (r *replacing) do(context.Context, *event) error {
	if r.loads++; r.loads > 1 {
		return nil
	}
	return r.replace()
}

// S3 tells a file's time in whole seconds.
func TestAFileReplacedWithinTheSecondIsLoadedToo(t *testing.T) {
	for _, markStays := range []bool{false, true} {
		place, ctx := storetest.FakeS3(t), t.Context()
		var refusing atomic.Bool
		refusing.Store(markStays)
		place.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			switch {
			case r.Method == http.MethodDelete && refusing.Load():
				storetest.Refuse(w, r, http.StatusForbidden, "ExpiredToken")
			case r.Method == http.MethodHead:
				reply := httptest.NewRecorder()
				server.ServeHTTP(reply, r)
				maps.Copy(w.Header(), reply.Header())
				w.Header().Set("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
				w.WriteHeader(reply.Code)
			default:
				server.ServeHTTP(w, r)
			}
		})
		b, _ := bulkAt(t, t.TempDir())
		store := place.Store(t)
		load := &replacing{replace: func() error { return store.Put(ctx, "a.csv", []byte("two")) }}
		b.loader.store, b.loader.hooks[0].action = store, load
		check(t, store.Put(ctx, "a.csv", []byte("one")))
		if err := b.loader.load(ctx, "a.csv", 0); (err != nil) != markStays {
			t.Fatalf("the first load gave %v", err)
		}
		refusing.Store(false)
		check(t, b.loader.load(ctx, "a.csv", 0))
		if load.loads != 2 {
			t.Errorf("%d loads of two files, where the first one's mark stays: %t", load.loads, markStays)
		}
	}
}
