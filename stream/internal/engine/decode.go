package engine

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/stream/internal/settings"
)

// decoding is one worker's means of turning a source's records into rows.
type decoding struct {
	source *source
	// payload is nil if no column of the payload is read, and key unless _key is a STRUCT that is.
	payload, key formats.Decoder
	eventTime    *function.Evaluator
	// rows has a row for each record. values and keys share its vectors, and kept is what is left of it.
	rows, values, keys, kept *column.Batch
	keyRecords               []formats.Record
	dropped                  []bool
	origins                  []int32
}

func newDecoding(src *source) (*decoding, error) {
	d := &decoding{source: src, rows: usedColumns(src.Source), kept: usedColumns(src.Source)}
	d.values = &column.Batch{Schema: src.Schema[:src.Payload], Columns: d.rows.Columns[:src.Payload]}
	var err error
	if used := src.Used[:src.Payload]; src.settings.Format != nil && slices.Contains(used, true) {
		d.payload, err = src.settings.Format.NewDecoder(d.values.Schema, used)
	}
	if key := d.meta(plan.MetaKey); err == nil && key != nil && src.settings.KeyFormat != nil {
		d.keys = &column.Batch{Schema: key.Type().Fields()}
		for i := range d.keys.Schema {
			d.keys.Columns = append(d.keys.Columns, key.Child(i))
		}
		d.key, err = src.settings.KeyFormat.NewDecoder(d.keys.Schema, slices.Repeat([]bool{true}, len(d.keys.Schema)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.what, err)
	}
	if src.EventTime != nil {
		d.eventTime = function.NewEvaluator(src.EventTime)
	}
	return d, nil
}

func usedColumns(src *plan.Source) *column.Batch {
	b := &column.Batch{Schema: src.Schema, Columns: make([]*column.Vector, len(src.Schema))}
	for i, f := range src.Schema {
		if src.Used[i] {
			b.Columns[i] = column.NewVector(f.Type)
		}
	}
	return b
}

func (d *decoding) meta(which int) *column.Vector { return d.rows.Columns[d.source.Payload+which] }

// decode turns the pass's records into rows. It changes nothing of their task.
func (w *worker) decode(p *pass) ([]formats.Failure, error) {
	d := w.decodings[p.out.task.source.index]
	failed, err := d.decode(w, p)
	if err != nil {
		return nil, decodeOutage{err}
	}
	d.describe(p)
	return failed, nil
}

// dispatch sends the rows that were just decoded down the source's flow.
func (w *worker) dispatch(p *pass, failed []formats.Failure) error {
	t := p.out.task
	d := w.decodings[t.source.index]
	d.dropped = zeroed(d.dropped, len(p.records))
	for _, f := range failed {
		if !d.dropped[f.Row] {
			d.dropped[f.Row] = true
			p.reject(int32(f.Row), cause{reason: reasonDecode, err: f.Err})
		}
	}
	if p.file != nil && p.file.Judged {
		p.failed = p.failed[:0]
	}
	d.count(p)
	if d.eventTime != nil {
		if d.judgeTimes(w, p); p.stop != nil {
			return p.stop
		}
	}
	rows := d.survivors()
	if w.s.sampled {
		w.s.sample(settings.Source, t.source.Name, t.source.what, rows.Batch)
	}
	err := w.run(t.source.Flow, rows, p, p.route)
	if !p.again {
		t.touched = true
		p.out.notes = append(p.out.notes, note{window: &t.source.recent, count: len(p.records), failed: p.failedOrigins(), cause: p.lastFailure})
	}
	return err
}

func zeroed[T bool | int64](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

func (d *decoding) decode(w *worker, p *pass) (failed []formats.Failure, err error) {
	d.rows.Reset()
	d.rows.Rows, d.values.Rows = len(p.records), 0
	if p.file != nil {
		d.values.AppendRange(p.file.Rows, p.first, p.first+len(p.records))
		return p.among(p.file.Failed), nil
	}
	if d.payload != nil {
		if failed, err = d.payload.Decode(w.s.ctx, p.records, d.values); err != nil {
			return nil, err
		}
	}
	if p.chunk != nil && len(p.chunk.Unusable) > 0 {
		failed = append(p.among(p.chunk.Unusable), failed...)
	}
	if d.key == nil {
		return failed, nil
	}
	d.keyRecords, d.keys.Rows = d.keyRecords[:0], 0
	for _, r := range p.records {
		d.keyRecords = append(d.keyRecords, formats.Record{Value: r.Key, Headers: r.Headers})
	}
	badKeys, err := d.key.Decode(w.s.ctx, d.keyRecords, d.keys)
	for _, f := range badKeys {
		failed = append(slices.Clip(failed), formats.Failure{Row: f.Row, Err: fmt.Errorf("the key: %w", f.Err)})
	}
	return failed, err
}

// among returns those of a chunk's failures that are of the pass's records.
func (p *pass) among(all []formats.Failure) (failed []formats.Failure) {
	for _, f := range all {
		if f.Row -= p.first; f.Row >= 0 && f.Row < len(p.records) {
			failed = append(failed, f)
		}
	}
	return failed
}

// describe fills in the columns that every source has, and those of its type.
func (d *decoding) describe(p *pass) {
	for i := range d.source.Own {
		switch v := d.meta(plan.MetaCount + i); {
		case v == nil:
		case p.chunk != nil && p.chunk.Columns != nil:
			v.AppendRange(p.chunk.Columns.Columns[i], p.first, p.first+len(p.records))
		default:
			for range p.records {
				v.AppendNull()
			}
		}
	}
	for which := range plan.MetaCount {
		v := d.meta(which)
		if v == nil {
			continue
		}
		for i := range p.records {
			switch r := &p.records[i]; which {
			case plan.MetaKey:
				if d.key == nil {
					appendBinary(v, r.Key)
				} else if v.EndRow(); r.Key == nil {
					v.SetNull(i)
				}
			case plan.MetaValue:
				appendBinary(v, r.Value)
			case plan.MetaHeaders:
				appendHeaders(v, r.Headers)
			case plan.MetaTopic:
				v.AppendText(p.topic())
			case plan.MetaPartition:
				v.AppendInt64(int64(p.info.Partition))
			case plan.MetaOffset:
				v.AppendInt64(p.shownOffset(i))
			case plan.MetaTimestamp:
				appendTimestamp(v, r.Timestamp)
			}
		}
	}
}

func appendBinary(v *column.Vector, b []byte) {
	if b == nil {
		v.AppendNull()
	} else {
		v.AppendBytes(b)
	}
}

func appendTimestamp(v *column.Vector, timestamp int64) {
	if timestamp < 0 {
		v.AppendNull()
	} else {
		v.AppendInt64(timestamp)
	}
}

func appendHeaders(v *column.Vector, headers []formats.Header) {
	entry := v.Child(0)
	for _, h := range headers {
		entry.Child(0).AppendText(h.Key)
		appendBinary(entry.Child(1), h.Value)
		entry.EndRow()
	}
	v.EndRow()
}

// count tallies the records, notes their offsets and drops the tombstones.
func (d *decoding) count(p *pass) {
	counts := sourceCounts{records: int64(len(p.records))}
	skip := p.file == nil && !d.source.settings.KeepTombstones
	for i := range p.records {
		r := &p.records[i]
		p.info.Offsets = append(p.info.Offsets, r.Offset)
		counts.bytes += int64(len(r.Key) + len(r.Value))
		if r.Value == nil && skip {
			d.dropped[i] = true
			counts.tombstones++
		}
	}
	if !p.again {
		t := p.out.task
		t.tally.sources[d.source.index].add(counts)
		t.activeAt, t.idle = p.info.Now.UTC(), false
	}
}

// survivors returns the rows that were not dropped.
func (d *decoding) survivors() operator.Rows {
	d.origins = d.origins[:0]
	for i, dropped := range d.dropped {
		if !dropped {
			d.origins = append(d.origins, int32(i))
		}
	}
	if len(d.origins) == d.rows.Rows {
		return operator.Rows{Batch: d.rows, Origins: d.origins}
	}
	d.kept.Reset()
	d.kept.AppendRows(d.rows, d.origins)
	return operator.Rows{Batch: d.kept, Origins: d.origins}
}
