package dirlog

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
)

// Members returns the session that wrote last, unless it has left. One that crashed is listed
// until another starts. It writes nothing.
func Members(ctx context.Context, url string, stores formats.Options) ([]state.Member, error) {
	dir, err := openDirectory(url, stores)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for try := 1; ; try++ {
		newest, err := dir.newestNumber(ctx)
		if err != nil || newest == 0 {
			return nil, err
		}
		last, err := dir.readHead(ctx, newest)
		switch {
		case err != nil && try < 3: // a busy session may have deleted it by now
		case err != nil || last.index.Final:
			return nil, err
		default:
			return []state.Member{{Writer: last.index.Writer, Name: last.index.Name, Address: last.index.Address}}, nil
		}
	}
}

// Running reports whether a session shows itself alive within a few seconds. It fences no one.
func Running(ctx context.Context, url string, stores formats.Options) (bool, error) {
	dir, err := openDirectory(url, stores)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	newest, err := dir.newestNumber(ctx)
	if err != nil || newest == 0 {
		return false, err
	}
	return ping(ctx, dir, newest, 3*watchEvery)
}

// ping reports whether a session answers, unless the last one has left. It reads no clock of another machine.
func ping(ctx context.Context, dir directory, newest int64, patience time.Duration) (bool, error) {
	if last, err := dir.readHead(ctx, newest); err == nil && last.index.Final {
		return false, nil
	}
	if err := dir.mark(ctx, pingMark, newest); err != nil {
		return false, err
	}
	const looks = 15
	for range looks {
		if !sleep.For(ctx, patience/looks) {
			return false, ctx.Err()
		}
		if _, err := dir.Stat(ctx, markName(pingMark, newest)); errors.Is(err, fs.ErrNotExist) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}
