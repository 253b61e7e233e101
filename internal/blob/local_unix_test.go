//go:build unix

package blob_test

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weirstream/weir/internal/blob"
)

func TestReadDoesNotWaitForAPipe(t *testing.T) {
	dir := t.TempDir()
	store, err := blob.Open(dir, blob.Options{})
	if err = errors.Join(err, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Read(t.Context(), "pipe", 0, blob.ToEnd); !errors.Is(err, blob.ErrSpecial) {
		t.Errorf("got %v", err)
	}
}
