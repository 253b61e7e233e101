package blob

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"time"
)

// A file is staged as uncommitted blocks under its own name, which no reader sees, and committing
// them publishes it. Azure drops such blocks a week after the last was sent, or when another file gets
// the name. So that this is not mistaken for a file that a reader took, the draft's trace says how far it came.
const (
	// traceStaged means that the blocks were never committed.
	traceStaged = ""
	// tracePublishing means that they were all there, and about to be committed.
	tracePublishing = "1:publishing"
	// traceLost means that their loss was reported.
	traceLost = "1:lost"
)

// blockLife is just under the week for which Azure keeps uncommitted blocks.
const blockLife = 7*24*time.Hour - time.Hour

type azureUpload struct {
	partBuffer
	store *container
	draft Draft
	// id starts the id of each block.
	id     string
	blocks int
	size   int64
}

func (a *container) Stage(draft Draft) Upload {
	return &azureUpload{store: a, draft: draft, id: rand.Text()}
}

// blockID has one length for every upload, as Azure demands of the blocks of a name.
func blockID(upload string, n int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%26.26s%07d", upload, n))
}

func blockIDs(upload string, size int64) (ids []string) {
	for n := 0; int64(n)*partSize < size; n++ {
		ids = append(ids, blockID(upload, n))
	}
	return ids
}

func (u *azureUpload) Write(ctx context.Context, p []byte) (int, error) {
	return u.fill(ctx, p, u.sendBlock)
}

func (u *azureUpload) sendBlock(ctx context.Context) error {
	if u.blocks == 0 {
		if err := u.store.Put(ctx, u.draft.Trace(), []byte(traceStaged)); err != nil {
			return err
		}
	}
	if len(u.buffer) == 0 {
		return nil
	}
	query := url.Values{"comp": {"block"}, "blockid": {blockID(u.id, u.blocks)}}
	if _, err := u.store.do(ctx, azureCall{verb: "write", method: http.MethodPut, name: u.draft.Name, query: query, body: u.buffer}, nil); err != nil {
		return err
	}
	u.blocks++
	u.size += int64(len(u.buffer))
	u.buffer = u.buffer[:0]
	return nil
}

func (u *azureUpload) Finish(ctx context.Context) (string, error) {
	fresh := u.blocks == 0
	if err := u.sendBlock(ctx); err != nil {
		return "", err
	}
	if !fresh { // a loss that is found before the commit costs only a replay
		if _, staged, err := u.store.findBlocks(ctx, u.draft, u.id, u.size); err != nil {
			return "", err
		} else if !staged {
			return "", fmt.Errorf("%w: %s has dropped blocks of %s", ErrLost, u.store.place(), u.draft.Name)
		}
	}
	return fmt.Sprintf("1:%d:%s", time.Now().Unix(), u.id), nil
}

// findBlocks reports whether an upload's blocks make up the file, and whether they are all there uncommitted.
func (a *container) findBlocks(ctx context.Context, draft Draft, id string, size int64) (published, staged bool, err error) {
	type block struct {
		Name string
		Size int64
	}
	var list struct {
		Committed   []block `xml:"CommittedBlocks>Block"`
		Uncommitted []block `xml:"UncommittedBlocks>Block"`
	}
	if size == 0 { // it has no blocks, so its trace stands for them
		if _, err = a.Stat(ctx, draft.Trace()); errors.Is(err, fs.ErrNotExist) {
			return false, false, nil
		} else if err != nil {
			return false, false, err
		}
		file, err := a.Stat(ctx, draft.Name)
		return err == nil && file.Size == 0, true, nil
	}
	query := url.Values{"comp": {"blocklist"}, "blocklisttype": {"all"}}
	_, err = a.do(ctx, azureCall{verb: "read", method: http.MethodGet, name: draft.Name, query: query}, &list)
	if _, code := refusalOf(err); err != nil && code != "InvalidBlobType" && !errors.Is(err, fs.ErrNotExist) {
		return false, false, err
	}
	whole := func(blocks []block) bool {
		sizes := make(map[string]int64, len(blocks))
		for _, b := range blocks {
			sizes[b.Name] = b.Size
		}
		var total int64
		for _, name := range blockIDs(id, size) {
			total += sizes[name]
		}
		return total == size
	}
	return whole(list.Committed), whole(list.Uncommitted), nil
}

func (a *container) commit(ctx context.Context, name string, ids []string) error {
	body := []byte(`<?xml version="1.0" encoding="utf-8"?><BlockList>`)
	for _, id := range ids {
		body = fmt.Appendf(body, "<Uncommitted>%s</Uncommitted>", id)
	}
	_, err := a.do(ctx, azureCall{
		verb: "write", method: http.MethodPut, name: name, query: url.Values{"comp": {"blocklist"}},
		header: map[string]string{"If-None-Match": "*"}, body: append(body, "</BlockList>"...),
	}, nil)
	return err
}

func (a *container) Publish(ctx context.Context, draft Draft, size int64, token string) error {
	id, finished, err := parseToken(token)
	if err != nil {
		return err
	}
	// A commit is also refused if another replica, or a request whose reply was lost, has made it. A second look tells.
	for refusal := error(nil); ; {
		published, staged, err := a.findBlocks(ctx, draft, id, size)
		switch {
		case err != nil:
			return err
		case published:
			return a.Discard(ctx, draft)
		case !staged:
			return a.withoutBlocks(ctx, draft, finished)
		case refusal != nil:
			return errors.Join(refusal, a.Put(ctx, draft.Trace(), []byte(traceStaged)))
		}
		if err := a.Put(ctx, draft.Trace(), []byte(tracePublishing)); err != nil {
			return err
		}
		if refusal = a.commit(ctx, draft.Name, blockIDs(id, size)); refusal == nil {
			return a.Discard(ctx, draft)
		}
		if _, code := refusalOf(refusal); code != "InvalidBlockList" && !errors.Is(refusal, fs.ErrExist) {
			return refusal
		}
	}
}

// withoutBlocks finds out what became of a draft whose blocks are gone.
func (a *container) withoutBlocks(ctx context.Context, draft Draft, finished time.Time) error {
	_, err := a.Stat(ctx, draft.Name)
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The trace is read last: whoever committed the blocks had changed it before.
	trace, err := ReadAll(ctx, a, draft.Trace(), 0, ToEnd)
	traced := err == nil
	if !traced && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	old := time.Since(finished) >= blockLife
	var outcome error
	switch state := string(trace); {
	case exists && traced && state == traceStaged:
		return fmt.Errorf("%s in %s: %w", a.prefix+draft.Name, a.place(), fs.ErrExist)
	case exists:
		return a.Discard(ctx, draft)
	case !traced, state == tracePublishing && !old:
		if err := a.Discard(ctx, draft); err != nil {
			return err
		}
		return ErrGone
	case old:
		outcome = fmt.Errorf("%w (Azure drops uncommitted blocks after 7 days)", ErrExpired)
	default:
		outcome = fmt.Errorf("%w: %s has dropped its blocks", ErrLost, a.place())
	}
	if err := a.Put(ctx, draft.Trace(), []byte(traceLost)); err != nil {
		return err
	}
	return outcome
}

// Discard leaves the blocks to expire. Only deleting the name would drop them, and that could hit the published file.
func (a *container) Discard(ctx context.Context, draft Draft) error {
	if err := a.Delete(ctx, draft.Trace()); err != nil {
		return err
	}
	// A hierarchical namespace keeps directories, and refuses to delete one that is in use.
	Prune(ctx, a, path.Dir(draft.Trace()), path.Dir(draft.Area))
	return nil
}
