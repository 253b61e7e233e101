//go:build unix

package files_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/files"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/csv"
	"github.com/weirstream/weir/internal/columntest"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/storetest"
	"github.com/weirstream/weir/internal/texttest"
)

// bury nests directories in top for as long as their path can be opened, and returns a name in the last
// whose path cannot. That stops root too, as no permission does.
func (d drop) bury(top string) (*os.Root, string) {
	root, err := os.OpenRoot(d.place.URL)
	d.ok(err)
	d.Cleanup(func() { _ = root.Close() })
	for name := top; ; name += "/" + strings.Repeat("d", 200) {
		if _, err := os.Stat(filepath.Join(d.place.URL, name)); errors.Is(err, syscall.ENAMETOOLONG) {
			return root, name
		}
		d.ok(root.Mkdir(name, 0o700))
	}
}

func (d drop) unreadable(top string) {
	root, name := d.bury(top)
	d.ok(root.Mkdir(name, 0o700))
}

// listing returns the error of a listing.
func (d drop) listing() error {
	source, err := files.SourceType().New(connectors.SourceSpec{Name: "in", Format: texttest.Format(d, csv.Type(), ""),
		Options: options.FromYAML("", fmt.Sprintf("{url: %q, %s}", d.place.URL, d.settings))})
	d.ok(err)
	defer source.Close()
	_, err = source.Locate(d.Context(), nil, "latest")
	return err
}

func (d drop) wantError(err error, phrases ...string) {
	d.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			d.Fatalf("got %.200v, want an error with %q", err, phrase)
		}
	}
}

func TestDirectoriesWithNothingToTakeAreNotOpened(t *testing.T) {
	for top, settings := range map[string]string{"lost+found": "", ".snapshot": "", "private": "glob: 'day*/**'", "day2": "glob: '*/*.csv'", "done": "archive: $/done"} {
		t.Run(top, func(t *testing.T) {
			d := drop{T: t, place: storetest.Disk(t)}
			d.settings = "settle: 0s, " + strings.ReplaceAll(settings, "$", d.place.URL)
			d.put("day1/a.csv", "n\n1")
			d.unreadable(top)
			d.ok(d.listing())
			d.expect(origin, origin, "0 day1/a.csv:2 1")
		})
	}
}

func TestLostAndFoundIsReadOnlyByName(t *testing.T) {
	d := drop{t, storetest.Disk(t), "settle: 0s"}
	d.put("a.csv", "n\n1")
	d.put("lost+found/#12", "n\n2")
	d.expect(origin, origin, "0 a.csv:2 1")
	d.settings = "settle: 0s, glob: 'lost+found/*'"
	d.expect(origin, origin, "0 lost+found/#12:2 2")
}

func TestWhatMayBeInputAndCannotBeSeenIsAnError(t *testing.T) {
	t.Run("a directory", func(t *testing.T) {
		d := drop{t, storetest.Disk(t), ""}
		d.put("a.csv", "n\n1")
		d.unreadable("private")
		d.wantError(d.listing(), filepath.Join(d.place.URL, "private"), "glob")
	})
	t.Run("a file", func(t *testing.T) {
		d := drop{t, storetest.Disk(t), ""}
		d.put("a.csv", "n\n1")
		root, name := d.bury("private")
		d.ok(root.WriteFile(name, []byte("n\n2"), 0o600))
		d.wantError(d.listing(), name, "glob")
		d.settings = "glob: '**/*.csv'"
		d.ok(d.listing())
	})
}

func TestAPipeIsPassedOverWithOneWarning(t *testing.T) {
	d := drop{T: t, place: storetest.Disk(t)}
	d.settings = "settle: 0s, archive: " + t.TempDir()
	d.put("a.csv", "n\n1")
	d.ok(syscall.Mkfifo(filepath.Join(d.place.URL, "pipe.csv"), 0o600))
	d.expect(origin, origin, "0 a.csv:2 1")

	var log strings.Builder
	source, err := files.SourceType().New(connectors.SourceSpec{Env: connectors.Env{Logger: slog.New(slog.NewTextHandler(&log, nil))},
		Format: texttest.Format(d, csv.Type(), ""), Options: options.FromYAML("", fmt.Sprintf("{url: %q}", d.place.URL))})
	d.ok(err)
	defer source.Close()
	for range 2 {
		_, err = source.Locate(t.Context(), nil, "latest")
		d.ok(err)
	}
	if strings.Count(log.String(), "pipe.csv") != 1 {
		t.Errorf("the log is %q", log.String())
	}
}

func TestAPipeIsNoTable(t *testing.T) {
	d := drop{T: t, place: storetest.Disk(t)}
	d.put("a.csv", "n\n1")
	pipe := filepath.Join(d.place.URL, "pipe.csv")
	d.ok(syscall.Mkfifo(pipe, 0o600))
	d.ok(os.Chtimes(pipe, time.Time{}, time.Unix(1, 0)))
	for _, url := range []string{pipe, d.place.URL} {
		table, err := files.TableType().New(connectors.TableSpec{Format: texttest.Format(d, csv.Type(), ""), Options: options.FromYAML("", fmt.Sprintf("{url: %q}", url))})
		d.ok(err)
		d.wantError(table.Read(t.Context(), columntest.Schema("n INT"), nil, func(*column.Batch) error { return nil }), "pipe.csv", "pipe, socket or device")
		d.ok(table.Close())
	}
}
