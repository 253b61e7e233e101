// Package dirlog is the state log of a pipeline whose commits go to a directory, on a local
// disk or in S3, ADLS or HDFS. One session at a time owns every unit, and there is no shuffle.
//
// The directory holds:
//
//	log/N.segment    commit number N: all current checkpoints, and that commit's mutations
//	marks/floor-N    segments below N do not count, and may be deleted
//	marks/claim-N    a new process lost the race for segment N: sessions older than that must stop
//	marks/ping-N     is anyone there? A live session answers by deleting it
//
// A segment is created only if absent, so of two sessions that follow the same segment one fails.
// That alone would let a process that slept through a cut write to a number that is free again.
// So the floor is raised before anything is deleted, and a segment counts, for its writer and for
// every reader, only if the floor read afterwards has not passed it.
package dirlog

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/state"
)

// watchEvery is how often a session looks for a successor, a ping and segments to delete.
const watchEvery = time.Second

// Open claims the log at a directory or URL, creating it if need be, and so fences every earlier
// session. stores is a mapping with the key s3, azure or hdfs, as beside a files sink's url, or nil.
//
// Once a later session has claimed the log, this one's errors match both state.ErrFenced and
// connectors.ErrPermanent: were it to open the log again, the two would take turns for ever.
func Open(ctx context.Context, url string, stores formats.Options, session state.Session) (state.Log, error) {
	dir, err := openDirectory(url, stores)
	if err != nil {
		return nil, err
	}
	w, err := claim(ctx, dir, session, watchEvery)
	if err != nil {
		dir.Close()
		return nil, err
	}
	return w, nil
}

// OpenReader returns a reader that has synced once. It writes nothing and fences no one.
// A log that does not exist has no checkpoints.
func OpenReader(ctx context.Context, url string, stores formats.Options) (state.Reader, error) {
	dir, err := openDirectory(url, stores)
	if err != nil {
		return nil, err
	}
	r := &reader{dir: dir}
	if err := r.Sync(ctx); err != nil {
		dir.Close()
		return nil, err
	}
	return r, nil
}

// Requirements checks the settings and lists the permissions that the log needs. It connects to nothing.
func Requirements(url string, stores formats.Options) ([]connectors.Requirement, error) {
	dir, err := openDirectory(url, stores)
	if err != nil || dir.Policy(true) == "" {
		return nil, err
	}
	return []connectors.Requirement{{Kind: "iam", Text: dir.Policy(true)}}, nil
}

// Destroy removes every checkpoint and mutation, damaged ones too. It refuses if a session shows
// itself alive within a few seconds. One empty segment stays, which fences a session that is only
// asleep and keeps positions from being used twice. Other files in the directory are left alone.
func Destroy(ctx context.Context, url string, stores formats.Options) error {
	dir, err := openDirectory(url, stores)
	if err != nil {
		return err
	}
	defer dir.Close()
	return destroy(ctx, dir, 3*watchEvery)
}

func destroy(ctx context.Context, dir directory, patience time.Duration) error {
	newest, err := dir.newestNumber(ctx)
	if err != nil {
		return err
	}
	seen, err := dir.marks(ctx)
	if err != nil || newest == 0 && seen.floor == 0 {
		return err
	}
	running := fmt.Errorf("a weir process is using %s: stop it first", dir)
	if answered, err := ping(ctx, dir, newest, patience); err != nil {
		return err
	} else if answered {
		return running
	}
	tombstone := index{Number: max(newest, seen.floor) + 1, Writer: rand.Text(), Final: true}
	if ours, err := dir.append(ctx, &tombstone, nil, nil); err != nil {
		return err
	} else if !ours {
		return running
	}
	if seen, err = dir.marks(ctx); err != nil {
		return err
	} else if seen.floor > tombstone.Number {
		return running
	}
	if err := dir.mark(ctx, floorMark, tombstone.Number); err != nil {
		return err
	}
	return dir.deleteBelow(ctx, tombstone.Number)
}

func openDirectory(url string, stores formats.Options) (directory, error) {
	var options blob.Options
	if stores != nil {
		if err := stores.Decode(&options); err != nil {
			return directory{}, err
		}
	}
	store, err := blob.Open(url, options)
	return directory{store}, err
}
