package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/connectors"
)

// poller finds a relation's new rows.
//
// Rows below the floor are done with. Those above it are read on every pass, and told from new ones
// by their ids: here while the process lives, and by the engine after a restart. Each pass marks the
// highest row that it sees. Once a mark is `late` old, whatever lies below it has committed, so the
// floor rises to it. It stops just below the mark's cursor, which more rows may come to share.
//
// At most `watch_rows` rows above the floor are handed over, or the engine would forget their ids. Rows that
// change get new ids without end, so the ids of those that stay are renewed within each `watch_rows` of new ones.
type poller struct {
	*source
	out *receiver
	// pager and encoder are nil until the columns have been looked up.
	pager   *pager
	encoder *rowEncoder

	position
	// started tells that `start` has been applied, and warned that NULL cursors have been looked for.
	started, warned bool
	// marks are in the order of their times.
	marks []mark
	// seen has the rows above the floor, and found counts all that ever entered it.
	seen        map[rowID]sighting
	pass, found int
	// renewedAt is what found was at the last renewal.
	renewedAt int
}

type rowID [16]byte

func (id rowID) String() string { return hex.EncodeToString(id[:]) }

// sighting has the last pass that met a row, and how many rows had been found when the engine was last given its id.
type sighting struct{ pass, found int }

// mark is the highest row that was visible at a time.
type mark struct {
	At   point     `json:"at"`
	Time time.Time `json:"time"`
}

// poll makes one pass, and reports whether it has handed over every row.
func (p *poller) poll(ctx context.Context) (complete bool, err error) {
	if err := p.connect(ctx); err != nil {
		return false, err
	}
	p.pass++
	top, err := p.pager.last(ctx, p.floor(), limit{})
	if err != nil {
		return false, err
	}
	if top == nil {
		p.started = true
		p.save()
		return true, nil
	}
	from := limit{">=", p.Floor[:min(1, len(p.Floor))]}
	if p.passingOver() {
		from.at = top[:1]
	}
	if bad, err := p.pager.nullKey(ctx, from); err != nil {
		return false, err
	} else if bad != nil {
		return false, fmt.Errorf("a row whose %s is %s has a NULL in its key; mend it, or choose a key that is never NULL", p.config.Cursor, bad.show())
	}
	if p.passingOver() {
		err := p.passOver(ctx, top)
		return err == nil, err
	}
	if n := len(p.marks); n == 0 || !slices.Equal(p.marks[n-1].At, top) {
		p.marks = append(p.marks, mark{top, time.Now()})
	}
	if err := p.settle(ctx); err != nil {
		return false, err
	}
	if complete, err = p.readWatched(ctx, limit{"<=", top[:1]}); err != nil {
		return false, err
	}
	if complete || len(p.seen) > 2*p.config.WatchRows { // the others have been changed or deleted
		maps.DeleteFunc(p.seen, func(_ rowID, s sighting) bool { return s.pass != p.pass })
	}
	p.save()
	return complete, nil
}

func (p *poller) passingOver() bool { return !p.started && p.config.Start == "latest" }

// passOver applies `start: latest`. More rows may come to share the highest cursor, so the floor stays below
// it, and the engine is given the ids of those that have it now.
func (p *poller) passOver(ctx context.Context, top point) error {
	start, upper := position{Floor: top[:1], Open: true}, limit{"<=", top[:1]}
	if len(p.order) > 1 {
		statement, args := p.pager.statement(nil, start.floor(), upper, "", " DESC")
		below, err := p.pager.one(ctx, statement, args, p.config.WatchRows/2)
		if err != nil {
			return err
		} else if below != nil {
			p.warnOfTies(top)
			start = position{Floor: below}
		}
	}
	for lower := start.floor(); lower.at != nil; {
		end, _, err := p.readPage(ctx, lower, upper, false)
		if err != nil {
			return err
		}
		lower = limit{">", end}
	}
	p.position, p.started = start, true
	p.save()
	return nil
}

func (p *poller) warnOfTies(top point) {
	p.logger.Warn("more rows share one cursor than half of watch_rows; another with that cursor is found only if its key is among the highest",
		"cursor", top.show(), "watch_rows", p.config.WatchRows)
}

func (p *poller) connect(ctx context.Context) (err error) {
	if p.pager != nil {
		return nil
	}
	if p.pager, err = p.prepare(ctx); err != nil {
		return err
	}
	if p.encoder, err = newRowEncoder(ctx, p.pager.schema); err != nil || p.warned {
		return err
	}
	null, err := p.pager.hasNullCursor(ctx)
	if p.warned = err == nil; null {
		p.logger.Warn("some rows have no cursor; each is read once it has one", "cursor", p.config.Cursor)
	}
	return err
}

// settle raises the floor to the last mark that is old enough.
func (p *poller) settle(ctx context.Context) error {
	old := 0
	for old < len(p.marks) && time.Since(p.marks[old].Time) >= p.config.Late {
		old++
	}
	if old == 0 {
		return nil
	}
	// The marked row may have been deleted, and the floor must never fall.
	top, err := p.pager.last(ctx, p.floor(), limit{"<=", p.marks[old-1].At})
	if err == nil && top != nil {
		err = p.raise(ctx, top)
	}
	if err == nil {
		p.marks = p.marks[old:]
	}
	return err
}

func (p *poller) raise(ctx context.Context, top point) error {
	for p.Floor == nil || p.Floor[0] != top[0] {
		end, _, err := p.readPage(ctx, p.floor(), limit{"<", top[:1]}, true)
		if err != nil {
			return err
		}
		if p.Floor, p.Open = end, end == nil; p.Open {
			p.Floor = top[:1]
		}
		p.save()
	}
	// Rows that share the top's cursor must leave room for others to be watched, and a key lets the floor rise among them.
	for len(p.order) > 1 {
		if more, err := p.pager.nth(ctx, p.floor(), limit{"<=", top}, p.config.WatchRows/2+p.page); err != nil || more == nil {
			return err
		}
		end, _, err := p.readPage(ctx, p.floor(), limit{"<=", top}, true)
		if err != nil {
			return err
		}
		if p.Open {
			p.warnOfTies(top)
		}
		if p.Floor, p.Open = end, false; end == nil {
			p.Floor = top
		}
		p.save()
	}
	return nil
}

func (p *poller) readWatched(ctx context.Context, upper limit) (complete bool, err error) {
	lower := p.floor()
	for count := 0; count < p.config.WatchRows; {
		end, rows, err := p.readPage(ctx, lower, upper, false)
		if err != nil || end == nil {
			return err == nil, err
		}
		lower, count = limit{">", end}, count+rows
	}
	next, err := p.pager.nth(ctx, lower, upper, 0)
	return next == nil, err
}

// readPage hands over the new rows among the first of a range. It returns where it ended, or nil at the range's end.
// A page never parts rows that are equal in the order. With last, the page will not be read again.
func (p *poller) readPage(ctx context.Context, lower, upper limit, last bool) (end point, rows int, err error) {
	if err := p.out.awaitRoom(ctx, pageRoom, func() {}); err != nil {
		return nil, 0, err
	}
	if end, err = p.pager.nth(ctx, lower, upper, p.pageSize()-1); err != nil {
		return nil, 0, err
	} else if end != nil {
		upper = limit{"<=", end}
		if err := p.checkTies(ctx, lower, upper); err != nil {
			return nil, 0, err
		}
	}
	// Rows that are alike in every way are numbered, so that each has an id of its own.
	alike, ids := map[rowID]uint64{}, []rowID(nil)
	defer p.out.wake()
	statement, args := p.pager.statement(p.pager.selected, lower, upper, "", "")
	err = p.pager.scanRaw(ctx, statement, args, func(types []*sql.ColumnType, row []any, alive func()) error {
		id := p.identify(types, row)
		alike[id]++
		binary.BigEndian.PutUint64(id[8:], binary.BigEndian.Uint64(id[8:])+alike[id])
		ids = append(ids, id)
		s, known := p.seen[id]
		if !known {
			envelope, err := connectors.Envelope{}, p.out.awaitRoom(ctx, rowRoom, alive)
			if p.passingOver() {
				envelope.ID = id.String()
			} else if err == nil {
				envelope, err = p.encoder.envelope(id, types[len(p.order):], row[len(p.order):])
			}
			if err != nil {
				return err
			}
			p.out.add(envelope)
			p.found++
			s.found = p.found
		}
		p.seen[id] = sighting{p.pass, s.found}
		return nil
	})
	for i := 0; err == nil && last && i < len(ids); i++ {
		delete(p.seen, ids[i])
	}
	if err == nil {
		err = p.renew(ctx)
	}
	return end, len(ids), err
}

// renew gives the engine the older ids again, also of rows that this pass has yet to reach.
func (p *poller) renew(ctx context.Context) error {
	age := p.config.WatchRows / 2
	if p.found-p.renewedAt < age {
		return nil
	}
	for id, s := range p.seen {
		if p.found-s.found < age {
			continue
		}
		if err := p.out.awaitRoom(ctx, rowRoom, func() {}); err != nil {
			return err
		}
		p.out.add(connectors.Envelope{ID: id.String()})
		p.seen[id] = sighting{s.pass, p.found}
	}
	p.renewedAt = p.found
	return nil
}

// checkTies refuses a page with more rows than could be recognised after a restart, before any is handed over.
func (p *poller) checkTies(ctx context.Context, lower, upper limit) error {
	beyond, err := p.pager.nth(ctx, lower, upper, p.config.WatchRows+p.page-1)
	if beyond == nil {
		return err
	}
	return connectors.Permanent(fmt.Errorf("more than %d rows have %s = %s, and cannot be told apart; raise `watch_rows`, or name the columns that do so in `key`",
		p.config.WatchRows, p.config.Cursor, beyond.show()))
}

// identify hashes a row's cursor and key, or without a key all of it. Ids are stored, so this must never change.
func (p *poller) identify(types []*sql.ColumnType, row []any) rowID {
	if len(p.config.Key) > 0 {
		row = row[:len(p.order)]
	}
	text := p.encoder.scratch[:0]
	for i, v := range row {
		text = append(append(text, spell(v, types[i].DatabaseTypeName())...), 0)
	}
	p.encoder.scratch = text
	sum := sha256.Sum256(text)
	return rowID(sum[:len(rowID{})])
}
