package putrecords

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/awsconfig"
	"github.com/weirstream/weir/internal/sleep"
)

const (
	callRecords = 500
	// parallelCalls is how many calls one round makes at most.
	parallelCalls = 4
	// patience is how long every record may be turned away before that is an outage.
	patience   = 5 * time.Second
	firstPause = 50 * time.Millisecond
	// maxRemembered bounds the ids that are kept from Sends which failed.
	maxRemembered = 1 << 18
)

// Service is where the records go.
type Service struct {
	// CallBytes is the most that the sizes in one call may add up to. A larger record goes alone.
	CallBytes int
	// Fit adapts a record to the service, and returns the size that it counts for. An error refuses the row.
	Fit func(*Record) (size int, err error)
	// Put makes one call, and is called for several at once. It returns, for each record, why it was not taken, or nil.
	Put func(context.Context, []*Record) ([]error, error)
}

// Sender is the Send of a connectors.AppendSink.
type Sender struct {
	service Service
	encoder *encoder
	ordered bool
	// landed has the rows that were taken during a Send which then failed. They are left out when it is repeated.
	landed map[string]bool
}

// New checks the settings against the schema.
func New(spec connectors.SinkSpec, settings Settings, service Service) (*Sender, error) {
	e, err := newEncoder(spec, settings)
	if err != nil {
		return nil, err
	}
	return &Sender{service: service, encoder: e, ordered: settings.Ordered == nil || *settings.Ordered, landed: map[string]bool{}}, nil
}

// Guarantee is that of a connectors.Description.
func (s *Sender) Guarantee() string {
	if s.encoder.ids == nil {
		return "at least once; set id_column to give each record a stable id"
	}
	schema := s.encoder.value.rows.Schema
	return "at least once, with a stable id in the field " + schema[len(schema)-1].Name
}

// entry is a record in line. Neither service keeps order within a call, so a record is
// offered only once the one before it of the same key has been taken.
type entry struct {
	Record
	row, size int
	next      *entry
	taken     bool
}

// line holds the entries that may be offered now, the earliest row first.
type line []*entry

func (l *line) Len() int           { return len(*l) }
func (l *line) Less(i, j int) bool { return (*l)[i].row < (*l)[j].row }
func (l *line) Swap(i, j int)      { (*l)[i], (*l)[j] = (*l)[j], (*l)[i] }
func (l *line) Push(e any)         { *l = append(*l, e.(*entry)) }
func (l *line) Pop() any {
	e := (*l)[len(*l)-1]
	*l = (*l)[:len(*l)-1]
	return e
}

// Send implements connectors.AppendSink.
func (s *Sender) Send(ctx context.Context, rows *column.Batch, idOf connectors.RowIDs) ([]formats.Failure, error) {
	ids := make([]string, rows.Rows)
	for row := range ids {
		ids[row] = idOf(row)
	}
	if err := s.encoder.prepare(ctx, rows, ids); err != nil {
		return nil, err
	}
	var failures []formats.Failure
	var ready line
	entries, last := make([]entry, rows.Rows), map[string]*entry{}
	for row, id := range ids {
		if s.landed[id] {
			continue
		}
		e := &entries[row]
		e.ID, e.row = id, row
		key, err := s.fill(e)
		if err != nil {
			failures = append(failures, formats.Failure{Row: row, Err: err})
			continue
		}
		if before := last[key]; before != nil {
			before.next = e
		} else {
			ready = append(ready, e)
		}
		if s.ordered && key != "" {
			last[key] = e
		}
	}
	if err := s.deliver(ctx, &ready); err != nil {
		if len(s.landed) > maxRemembered {
			clear(s.landed)
		}
		for i := range entries {
			if entries[i].taken {
				s.landed[entries[i].ID] = true
			}
		}
		return nil, err
	}
	for _, id := range ids {
		delete(s.landed, id)
	}
	return failures, nil
}

// fill encodes an entry's row, and returns the row's own key.
func (s *Sender) fill(e *entry) (key string, err error) {
	if key, err = s.encoder.keyOf(e.row); err != nil {
		return "", err
	}
	if e.Data, err = s.encoder.value.encoder.AppendRow(make([]byte, 0, 256), &s.encoder.value.rows, e.row); err != nil {
		return "", err
	}
	if e.Key = key; e.Data == nil {
		e.Data = []byte{}
	}
	e.size, err = s.service.Fit(&e.Record)
	return key, err
}

func (s *Sender) deliver(ctx context.Context, ready *line) error {
	pause, progressed := firstPause, time.Now()
	for ready.Len() > 0 {
		var calls [][]*entry
		for len(calls) < parallelCalls && ready.Len() > 0 {
			calls = append(calls, s.nextCall(ready))
		}
		turnedAway, failed := make([]error, len(calls)), make([]error, len(calls))
		var running sync.WaitGroup
		for i, call := range calls {
			running.Go(func() { turnedAway[i], failed[i] = s.put(ctx, call) })
		}
		running.Wait()
		if err := firstOf(failed); err != nil {
			return err
		}
		for _, e := range slices.Concat(calls...) {
			if !e.taken {
				heap.Push(ready, e)
				continue
			}
			if pause, progressed = firstPause, time.Now(); e.next != nil {
				heap.Push(ready, e.next)
			}
		}
		if why := firstOf(turnedAway); why != nil {
			if time.Since(progressed) > patience {
				return why
			}
			if !sleep.For(ctx, pause+rand.N(pause)) {
				return ctx.Err()
			}
			pause = min(2*pause, time.Second)
		}
	}
	return nil
}

func (s *Sender) nextCall(ready *line) []*entry {
	var call []*entry
	for size := 0; ready.Len() > 0 && len(call) < callRecords; {
		if size += (*ready)[0].size; size > s.service.CallBytes && len(call) > 0 {
			break
		}
		call = append(call, heap.Pop(ready).(*entry))
	}
	return call
}

// put marks the entries that were taken, and says why some were turned away or why the call failed.
func (s *Sender) put(ctx context.Context, call []*entry) (turnedAway, err error) {
	records := make([]*Record, len(call))
	for i, e := range call {
		records[i] = &e.Record
	}
	results, err := s.service.Put(ctx, records)
	switch {
	case awsconfig.Throttled(awsconfig.Code(err)):
		return err, nil
	case err != nil:
		return nil, err
	case len(results) != len(call):
		return nil, fmt.Errorf("%w: %d for %d records", errResults, len(results), len(call))
	}
	for i, e := range call {
		e.taken = results[i] == nil
	}
	return firstOf(results), nil
}

var errResults = errors.New("the service's reply has the wrong number of results")

func firstOf(errs []error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
