package rank

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
	"github.com/weirstream/weir/window"
)

// The first bytes of the entries' keys. They are a stored format.
const (
	keyProgress = 0
	keyWindow   = 1
)

// pane is one window's rows. Its log has the board's data, as far as saved.
type pane struct {
	end int64
	board
	log     rowblock.Log
	saved   int
	touched bool
}

// keyed is one shard's state.
type keyed struct {
	op *Operator
	// panes is in order of end, and touched has those, closed or not, whose entries are out of date.
	panes, touched []*pane
	// closed is the end of the last window that was begun. If that is the first pane, out counts its rows
	// that are out. Nothing more arrives for it, so a restore ranks them the same.
	closed int64
	out    int
	ranked []entry

	note     rowblock.Note
	arrivals rowblock.Arrivals
	keys     packed.Keys
	output   *rowblock.Output
}

// NewKeyed implements operator.Stateful.
func (o *Operator) NewKeyed() operator.Keyed {
	vectors := append(o.columns.Vectors(), column.NewVector(column.Int.Type()))
	return &keyed{op: o, closed: window.None, output: rowblock.NewOutput(o.schema, vectors, o.sizes)}
}

// pane finds a window's pane, or makes it.
func (k *keyed) pane(end int64) *pane {
	i, found := slices.BinarySearchFunc(k.panes, end, func(p *pane, end int64) int { return cmp.Compare(p.end, end) })
	if !found {
		prefix := binary.BigEndian.AppendUint64([]byte{keyWindow}, uint64(end)^1<<63)
		k.panes = slices.Insert(k.panes, i, &pane{
			end: end, board: board{function: k.op.spec.Function, limit: k.op.spec.Limit}, log: rowblock.NewLog(prefix, k.op.sizes.Block),
		})
	}
	return k.panes[i]
}

func (k *keyed) touch(p *pane) {
	if !p.touched {
		p.touched, k.touched = true, append(k.touched, p)
	}
}

// Load implements operator.Keyed.
func (k *keyed) Load(key, value []byte) error {
	if err := k.load(key, value); err != nil {
		return fmt.Errorf("load entry %x of a top-N: %w", key, err)
	}
	return nil
}

func (k *keyed) load(key, value []byte) error {
	if len(key) == 1 && key[0] == keyProgress {
		r, err := k.note.Load(value)
		if err != nil {
			return err
		}
		k.closed, k.out = r.Varint(), int(r.Uvarint()&(1<<62-1))
		return r.Close()
	}
	if len(key) < 9 || key[0] != keyWindow {
		return packed.ErrCorrupt
	}
	p := k.pane(int64(binary.BigEndian.Uint64(key[1:]) ^ 1<<63))
	return p.log.Load(key, value, func(block []byte) error {
		rows, err := k.op.columns.Rows(block)
		if err != nil {
			return err
		}
		k.arrivals.Add(rows)
		k.take(p, 0, k.arrivals.Len())
		k.arrivals.Reset()
		p.saved = len(p.data)
		return nil
	})
}

// Merge implements operator.Keyed.
func (k *keyed) Merge(block []byte) error {
	if err := k.merge(block); err != nil {
		return fmt.Errorf("merge a block of rows to rank: %w", err)
	}
	return nil
}

func (k *keyed) merge(block []byte) error {
	rows, err := k.op.columns.Rows(block)
	if err != nil {
		return err
	}
	a := &k.arrivals
	a.Add(rows)
	a.Sort()
	for from, to := 0, 0; from < a.Len(); from = to {
		for to < a.Len() && a.Time(to) == a.Time(from) {
			to++
		}
		if a.Time(from) <= k.closed {
			err = operator.ErrOvertaken
			continue
		}
		p := k.pane(a.Time(from))
		k.touch(p)
		if k.take(p, from, to); p.crowded(k.op.sizes.Batch / 256) {
			p.prune()
			p.forgetSaved()
		}
	}
	a.Reset()
	return err
}

func (p *pane) forgetSaved() {
	p.log.Trim(p.log.End())
	p.saved = 0
}

// take adds the arrivals [from, to) to a pane.
func (k *keyed) take(p *pane, from, to int) {
	var rows [4 * ahead]rowblock.Row
	for ; from < to; from += len(rows) {
		k.keys.Reset()
		for i := range min(len(rows), to-from) {
			k.arrivals.Read(from+i, &rows[i])
			k.keys.Add(rows[i].Key)
		}
		for i, id := range p.intern(&k.keys) {
			if p.admits(id, rows[i].Order) {
				p.add(id, &rows[i])
			}
		}
	}
}

// Emit implements operator.Keyed.
func (k *keyed) Emit(watermark int64, out func(*column.Batch, []operator.Failure) bool) bool {
	goOn := true
	for goOn && k.Due(watermark) {
		p := k.panes[0]
		if k.closed = p.end; k.ranked == nil {
			k.ranked = p.ranked()
		}
		for ; goOn && k.out < len(k.ranked); k.out++ {
			goOn = !k.unpack(p, k.ranked, k.out) || k.output.Send(out)
		}
		if k.out >= len(k.ranked) {
			p.forgetSaved()
			p.board = board{}
			k.touch(p)
			k.panes[0], k.panes, k.ranked, k.out = nil, k.panes[1:], nil, 0
		}
	}
	k.output.Send(out)
	if len(k.panes) == 0 {
		k.arrivals = rowblock.Arrivals{}
	}
	return k.Due(watermark)
}

// unpack adds a row to the output, and reports whether that is full.
func (k *keyed) unpack(p *pane, ranked []entry, i int) bool {
	var row rowblock.Row
	p.read(ranked, i, &row)
	k.op.columns.Unpack(k.output.Columns, row.Values)
	k.output.Columns[len(k.op.spec.Schema)].AppendInt64(int64(ranked[i].number))
	return k.output.End(len(row.Values))
}

// Due implements operator.Keyed.
func (k *keyed) Due(watermark int64) bool {
	return len(k.panes) > 0 && k.panes[0].end <= max(watermark, k.closed)
}

// Save implements operator.Keyed.
func (k *keyed) Save(j operator.Journal) {
	var progress []byte
	if len(k.panes) > 0 {
		progress = binary.AppendUvarint(binary.AppendVarint([]byte{rowblock.Format}, k.closed), uint64(k.out))
	}
	k.note.Save(j, keyProgress, progress)
	var row rowblock.Row
	for _, p := range k.touched {
		for p.saved < len(p.data) {
			rows, size := p.data[p.saved:], 0
			for size < min(len(rows), k.op.sizes.Block) {
				size = len(rows) - len(row.Read(rows[size:]))
			}
			p.log.Append(append(k.op.columns.Begin(nil, 0), rows[:size]...))
			p.saved += size
		}
		p.log.Save(j)
		p.touched = false
	}
	k.touched = nil
}

// Open implements operator.Keyed.
func (k *keyed) Open() (first, last int64, ok bool) {
	if len(k.panes) == 0 {
		return 0, 0, false
	}
	return k.panes[0].end, k.panes[len(k.panes)-1].end, true
}

// Dump implements operator.Keyed. It gives the rows that would come out if every window closed now.
func (k *keyed) Dump(out func(*column.Batch, []operator.Failure)) {
	send := operator.Always(out)
	from := k.out
	for _, p := range k.panes {
		for ranked := p.ranked(); from < len(ranked); from++ {
			if k.unpack(p, ranked, from) {
				k.output.Send(send)
			}
		}
		from = 0
	}
	k.output.Send(send)
}

// Memory implements operator.Keyed.
func (k *keyed) Memory() int64 {
	const paneBytes = 512
	size := k.arrivals.Memory() + 24*cap(k.ranked)
	for _, p := range k.panes {
		size += paneBytes + p.memory()
	}
	return int64(size)
}

// Split implements operator.Keyed.
func (k *keyed) Split(shards int, send func(shard int, block []byte)) {
	w := rowblock.NewWriter(k.op.columns, 0, shards, k.op.sizes.Block)
	var row rowblock.Row
	for _, p := range k.panes {
		ranked := p.ranked()
		for i := range ranked {
			p.read(ranked, i, &row)
			w.Add(&row)
			w.FlushFull(send)
		}
	}
	w.Flush(send)
}
