package sqldb

import (
	"context"
	"database/sql"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/internal/sleep"
)

const (
	// pageRoom is how many bytes may wait for Poll when a page begins. Only a page of very long rows
	// reaches rowRoom, and so waits with its statement open.
	pageRoom, rowRoom = 1 << 20, 8 << 20
	envelopeBytes     = 256
	// retryPause is the longest wait after an error.
	retryPause = 2 * time.Second
)

// receiver holds what a poller has found.
type receiver struct {
	wake   func()
	cancel context.CancelFunc
	done   chan struct{}
	// polled is signalled by each Poll, and patience is how often a wait for that shows signs of life.
	polled   chan struct{}
	patience time.Duration

	mu        sync.Mutex
	envelopes []connectors.Envelope
	bytes     int
	token     string
	complete  bool
	err       error
}

func (s *source) NewReceiver(token string, wake func()) (connectors.Receiver, error) {
	r := &receiver{wake: wake, token: token, done: make(chan struct{}), polled: make(chan struct{}, 1), patience: s.config.Timeout / 2}
	p := &poller{source: s, out: r, seen: map[rowID]sighting{}}
	if err := p.restore(token); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(r.done)
		p.run(ctx)
	}()
	return r, nil
}

func (p *poller) run(ctx context.Context) {
	for told := false; ; {
		complete, err := p.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		p.out.conclude(complete, p.rows.explain(err))
		pause := p.config.Every
		switch {
		case errors.Is(err, connectors.ErrPermanent):
			return
		case err != nil:
			p.pager, pause = nil, min(pause, retryPause)
		case !complete && len(p.marks) > 0:
			pause = min(pause, time.Until(p.marks[0].Time.Add(p.config.Late)))
			if !told {
				p.logger.Info("watch_rows rows are being watched, so the next wait until none can commit below them; lower late if rows commit in order",
					"watch_rows", p.config.WatchRows, "late", p.config.Late)
			}
			told = true
		}
		if !sleep.For(ctx, pause) {
			return
		}
	}
}

func (r *receiver) add(e connectors.Envelope) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.envelopes, r.complete, r.err = append(r.envelopes, e), false, nil
	r.bytes += envelopeBytes
	for _, record := range e.Records {
		r.bytes += len(record.Value)
	}
}

func (r *receiver) setToken(token string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if token != r.token {
		r.token, r.envelopes = token, append(r.envelopes, connectors.Envelope{Token: token})
	}
}

// conclude ends a pass.
func (r *receiver) conclude(complete bool, err error) {
	r.mu.Lock()
	r.complete, r.err = complete && err == nil, err
	r.mu.Unlock()
	r.wake()
}

func (r *receiver) awaitRoom(ctx context.Context, room int, alive func()) error {
	for {
		r.mu.Lock()
		full := r.bytes > room
		if r.mu.Unlock(); !full {
			return nil
		}
		r.wake()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.polled:
		case <-time.After(r.patience):
		}
		alive()
	}
}

func (r *receiver) Poll() (connectors.Arrivals, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	arrivals := connectors.Arrivals{Envelopes: r.envelopes, Empty: r.complete}
	r.envelopes, r.bytes = nil, 0
	select {
	case r.polled <- struct{}{}:
	default:
	}
	return arrivals, r.err
}

func (r *receiver) Close() error {
	r.cancel()
	<-r.done
	return nil
}

// rowEncoder makes a record of a row: a JSON object, which is also what a reject shows of it.
type rowEncoder struct {
	row     *column.Batch
	cells   []*cell
	json    formats.Encoder
	scratch []byte
}

func newRowEncoder(ctx context.Context, schema column.Schema) (*rowEncoder, error) {
	format, err := json.Type().New(formats.Spec{})
	if err != nil {
		return nil, err
	}
	e := &rowEncoder{row: column.NewBatch(schema)}
	if e.json, err = format.(formats.MessageWriter).NewEncoder(schema); err != nil {
		return nil, connectors.Permanent(err)
	}
	_, err = e.json.Prepare(ctx)
	return e, err
}

func (e *rowEncoder) envelope(id rowID, types []*sql.ColumnType, values []any) (connectors.Envelope, error) {
	for i := len(e.cells); i < len(values); i++ {
		c, err := newCell(e.row.Columns[i], types[i].DatabaseTypeName())
		if err != nil {
			return connectors.Envelope{}, connectors.Permanent(fmt.Errorf("column %q: %w", e.row.Schema[i].Name, err))
		}
		e.cells = append(e.cells, c)
	}
	text, unusable := e.encode(values)
	if unusable != nil {
		text = e.asText(values)
	}
	record := formats.Record{Value: text, Timestamp: time.Now().UnixMicro()}
	return connectors.Envelope{ID: id.String(), Records: []formats.Record{record}, Unusable: unusable}, nil
}

func (e *rowEncoder) encode(values []any) (_ []byte, err error) {
	e.row.Reset()
	for i, v := range values {
		if err := e.cells[i].Scan(v); err != nil {
			f := e.row.Schema[i]
			return nil, fmt.Errorf("column %q holds %.60q, which cannot be read as %s: %w", f.Name, e.cells[i].text, f.Type, err)
		}
	}
	e.row.Rows = 1
	e.scratch, err = e.json.AppendRow(e.scratch[:0], e.row, 0)
	return slices.Clone(e.scratch), err
}

// asText keeps a row that does not fit the schema, with each value as a string.
func (e *rowEncoder) asText(values []any) []byte {
	object := map[string]*string{}
	for i, v := range values {
		var text sql.NullString
		if object[e.row.Schema[i].Name] = nil; text.Scan(v) == nil && text.Valid {
			object[e.row.Schema[i].Name] = &text.String
		}
	}
	data, _ := stdjson.Marshal(object) // strings cannot fail
	return data
}
