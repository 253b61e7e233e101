package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
)

// load is one lane's part in a job that writes to a sink where rows are visible at once.
// It has only rows that are committed.
type load struct {
	lane    *lane
	claim   connectors.Claim
	claimed bool
	stored  int64
	parcels []*parcel
	refused map[state.RowID]bool
	// picks has the rows of each parcel that the sink was offered.
	picks [][]int32
	done  int // parcels that need no more writing
	// void tells that its refusals make no rejects.
	void bool
}

// refusal is a row of a load that the sink would not take.
type refusal struct {
	load *load
	// at.Row is a row of the parcel.
	parcel *parcel
	at     formats.Failure
}

func (s *session) write(k *sink) {
	if k.writing.busy || s.gathering(k) {
		return
	}
	var loads []*load
	for _, l := range k.lanesInTurn() {
		if max(l.owner.firstCommit, l.refusedIn) > s.committed {
			continue
		}
		certain := slices.IndexFunc(l.queue, func(p *parcel) bool { return p.commit > s.committed })
		if certain < 0 {
			certain = len(l.queue)
		}
		if l.wary() {
			certain = l.portion(certain, s.cfg.Limits.RefusedRows)
		}
		if certain = s.admit(l, certain); certain > 0 {
			loads = append(loads, newLoad(l, certain))
		}
	}
	if len(loads) == 0 || !s.canStart(&k.writing) {
		return
	}
	k.gatheringSince = time.Time{}
	s.start(&k.writing, func(ctx context.Context) outcome {
		send := k.store
		if k.appended != nil {
			send = k.send
		}
		refusals, err := send(ctx, loads)
		return func() error { return s.takeWrite(k, loads, refusals, err) }
	})
}

// gathering reports whether the sink's rows should wait for more.
func (s *session) gathering(k *sink) bool {
	if k.buffer == 0 || k.queued.Load() == 0 {
		return false
	}
	if k.gatheringSince.IsZero() {
		k.gatheringSince = s.now
	}
	hurried := k.meter.holding() || slices.ContainsFunc(s.tasks, s.inboxFull) || k.writing.failures > 0 ||
		k.queued.Load() >= int64(s.cfg.Limits.QueueBytes/2) || s.crowded(k) ||
		slices.ContainsFunc(k.lanes, func(l *lane) bool { return l.owner.holding.leaving() || len(l.refused) > 0 || l.wary() })
	return !hurried && !s.due(k.gatheringSince.Add(k.buffer))
}

// wary reports whether the lane's rows go to the sink in small loads, so that its cursor passes
// those that are refused before more are.
func (l *lane) wary() bool {
	return len(l.queue) > 0 && l.queue[0].offsets[l.queue[0].from] < l.waryUntil
}

// portion returns how many of the lane's first n parcels have so many rows, and splits the one in which those end.
func (l *lane) portion(n, rows int) int {
	for i, p := range l.queue[:n] {
		if left := p.rows.Rows - p.from; left < rows {
			rows -= left
			continue
		}
		// A cursor cannot lie among the rows of one record.
		if end := p.rowAt(p.offsets[p.from+rows-1] + 1); end < p.rows.Rows {
			l.split(i, end)
		}
		return i + 1
	}
	return n
}

// growWary makes a lane wary of the rows of a load in which too many were refused. The sink has stored
// none of them, and refuses those again in the smaller loads.
func (s *session) growWary(loads []*load, refusals []refusal) {
	counts := map[*load]int{}
	for _, r := range refusals {
		counts[r.load]++
	}
	for _, d := range loads {
		if l := d.lane; counts[d] > 0 && !l.wary() && len(l.refused)+counts[d] > s.cfg.Limits.RefusedRows {
			l.waryUntil, d.void = d.end(), true
		}
	}
}

// end returns the offset after the load's last row.
func (d *load) end() int64 {
	last := d.parcels[len(d.parcels)-1]
	return last.offsets[len(last.offsets)-1] + 1
}

func newLoad(l *lane, parcels int) *load {
	o := l.owner
	d := &load{
		lane: l, claim: connectors.Claim{Task: o.key, Incarnation: o.incarnation, Epoch: o.epoch},
		claimed: l.claimed, stored: l.stored, parcels: slices.Clone(l.queue[:parcels]), refused: map[state.RowID]bool{},
	}
	for _, id := range l.refused {
		d.refused[id] = true
	}
	return d
}

// offer returns the parcel's rows that the sink neither has nor has refused.
func (d *load) offer(p *parcel) *column.Batch {
	var rows []int32
	for row := max(p.from, p.rowAt(d.stored)); row < p.rows.Rows; row++ {
		if len(d.refused) == 0 || !d.refused[p.id(row)] {
			rows = append(rows, int32(row))
		}
	}
	d.picks = append(d.picks, rows)
	if len(rows) == p.rows.Rows {
		return p.rows
	}
	some := column.NewBatch(p.rows.Schema)
	some.AppendRows(p.rows, rows)
	return some
}

// store writes to a sink that keeps its own cursors.
func (k *sink) store(ctx context.Context, loads []*load) ([]refusal, error) {
	var deliveries []connectors.Delivery
	var delivered []*load
	for _, d := range loads {
		if !d.claimed {
			stored, err := k.cursored.Claim(ctx, d.claim)
			if err != nil {
				return nil, err
			}
			d.claimed, d.stored = true, stored
		}
		delivery := connectors.Delivery{Claim: d.claim, From: d.stored, To: d.end()}
		if delivery.To > d.stored {
			for _, p := range d.parcels {
				delivery.Rows = append(delivery.Rows, d.offer(p))
			}
			deliveries, delivered = append(deliveries, delivery), append(delivered, d)
		}
	}
	if len(deliveries) > 0 {
		refused, err := k.cursored.Write(ctx, deliveries)
		if err != nil {
			// It may have gone through. The next claim tells.
			for _, d := range delivered {
				d.claimed = false
			}
			// A claim that a late request of an earlier owner has disturbed can be made again. If that fails, it is lost.
			if errors.Is(err, connectors.ErrFenced) {
				err = errors.New(err.Error())
			}
			return nil, err
		}
		var refusals []refusal
		for _, r := range refused {
			d := delivered[r.Delivery]
			refusals = append(refusals, refusal{d, d.parcels[r.Batch], formats.Failure{Row: int(d.picks[r.Batch][r.Row]), Err: r.Err}})
		}
		if len(refusals) > 0 {
			return refusals, nil
		}
	}
	for i, d := range delivered {
		d.stored = deliveries[i].To
	}
	for _, d := range loads {
		d.done = len(d.parcels)
	}
	return nil, nil
}

// send writes to a sink that has no transactions.
func (k *sink) send(ctx context.Context, loads []*load) (refusals []refusal, err error) {
	for _, d := range loads {
		for ; d.done < len(d.parcels); d.done++ {
			p := d.parcels[d.done]
			rows, picked := d.offer(p), d.picks[d.done]
			failed, err := k.appended.Send(ctx, rows, func(row int) string {
				id := p.id(int(picked[row]))
				return fmt.Sprintf("%s/%s/%d.%d", d.claim.Incarnation, d.claim.Task, id.Offset, id.Rank)
			})
			if err != nil {
				return refusals, err
			}
			for _, f := range failed {
				refusals = append(refusals, refusal{d, p, formats.Failure{Row: int(picked[f.Row]), Err: f.Err}})
			}
		}
	}
	return refusals, nil
}

func (s *session) takeWrite(k *sink, loads []*load, refusals []refusal, err error) error {
	if k.cursored != nil {
		s.growWary(loads, refusals)
	}
	notes := map[*parcel]*note{}
	for _, r := range refusals {
		if err := s.takeRefusal(k, r); err != nil {
			return err
		}
		if notes[r.parcel] == nil {
			notes[r.parcel] = &note{}
		}
		n := notes[r.parcel]
		n.failed, n.cause = append(n.failed, int32(r.at.Row)), cause{reason: reasonSink, err: r.at.Err}
	}
	for _, d := range loads {
		for i, p := range d.parcels {
			if n := notes[p]; !p.counted && (n != nil || i < d.done || len(refusals) > 0) {
				if err := k.countParcel(p, n); err != nil {
					return err
				}
			}
			if i < d.done && i < len(d.picks) {
				s.totals.sinks[k.Index].rows += int64(len(d.picks[i]))
				if n := notes[p]; n != nil {
					s.totals.sinks[k.Index].rows -= int64(len(n.failed))
				}
			}
		}
		if l := d.lane; !l.owner.holding.released {
			l.claimed, l.stored = d.claimed, d.stored
			l.pop(d.done)
		}
	}
	if err != nil {
		return s.retryLater(&k.writing, k.what, k.blame(err))
	}
	s.succeeded(&k.writing, k.what)
	return nil
}

func (k *sink) countParcel(p *parcel, n *note) error {
	if n == nil {
		n = &note{}
	}
	slices.Sort(n.failed)
	p.counted, n.count = true, p.rows.Rows
	return k.recent.add(*n)
}

func (s *session) takeRefusal(k *sink, r refusal) (err error) {
	l, p := r.load.lane, r.parcel
	if l.owner.holding.released || r.load.void {
		return nil // the next owner, or a smaller load, meets the row again
	}
	if t := l.owner.task; p.originals != nil {
		what := subject{t.source.Name, p.topic, t.entry.Partition.Number, p.originals[r.at.Row]}
		if hasSiblings(p.offsets, r.at.Row) {
			what = s.oneRowOf(what, p.rows, r.at.Row)
		}
		_, err = s.setAside(l.owner, cause{reason: reasonSink, err: r.at.Err, sink: k.Name}, what)
	} else {
		err = s.refuseRow(l.owner, k, p.rows, r.at)
	}
	if k.cursored != nil {
		l.refused, l.refusedIn, s.urgent = append(l.refused, p.id(r.at.Row)), s.built+1, true
	}
	return err
}
