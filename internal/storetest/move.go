package storetest

import (
	"bytes"
	"io/fs"
	"testing"

	"github.com/weirstream/weir/internal/blob"
)

func putReplaces(t *testing.T, p *Place) {
	store := p.Store(t)
	for _, content := range []string{"the first", "next", ""} {
		must(t, store.Put(t.Context(), "d/f", []byte(content)))
		same(t, "content", string(p.Content(t, "d/f")), content)
	}
	same(t, "files", p.Names(t, ""), "[d/f]")
}

func listAfter(t *testing.T, p *Place) {
	store := p.Store(t)
	for _, name := range []string{"log/1", "log/2", "log/3", "log/4/x", "logs"} {
		must(t, store.Put(t.Context(), name, nil))
	}
	for after, want := range map[string]string{"": "[log/1 log/2 log/3 log/4]", "log/2": "[log/3 log/4]", "log/25": "[log/3 log/4]", "log/5": "[]"} {
		objects, err := store.ListAfter(t.Context(), "log", after)
		must(t, err)
		var names []string
		for _, object := range objects {
			names = append(names, object.Name)
		}
		same(t, "after "+after, names, want)
	}
}

func moves(t *testing.T, p *Place) {
	ctx, store, disk := t.Context(), p.Store(t), Disk(t)
	must(t, store.Put(ctx, "in/a", []byte("one")))
	is(t, blob.Move(ctx, store, "in/a", p.Store(t), "in/a"), fs.ErrExist)
	must(t, blob.Move(ctx, store, "in/a", p.Store(t), "done/x/a"))
	is(t, blob.Move(ctx, store, "in/a", p.Store(t), "done/x/a"), fs.ErrNotExist)
	same(t, "moved", p.Names(t, ""), "[done/x/a]")
	is(t, blob.Move(ctx, store, "in/b", store, "done/b"), fs.ErrNotExist)

	must(t, store.Put(ctx, "in/a", []byte("two")))
	is(t, blob.Move(ctx, store, "in/a", store, "done/x/a"), fs.ErrExist)
	same(t, "both are kept", string(p.Content(t, "in/a"))+string(p.Content(t, "done/x/a")), "twoone")
	must(t, store.Put(ctx, "in/a", []byte("one"))) // as after a crash between copying and deleting
	must(t, blob.Move(ctx, store, "in/a", store, "done/x/a"))

	large := bytes.Repeat([]byte("0123456789abc"), 700_000)
	must(t, disk.Store(t).Put(ctx, "large", large))
	must(t, blob.Move(ctx, disk.Store(t), "large", store, "done/large"))
	same(t, "from a disk", []any{disk.Names(t, ""), p.Names(t, "")}, "[[] [done/large done/x/a]]")
	same(t, "content", bytes.Equal(p.Content(t, "done/large"), large), true)
}
