package files

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/stored"
)

const (
	ledgerVersion = 2
	// keptGone is how many files that have left the directory are still remembered, should they come back.
	keptGone = 1000
)

// identity tells files apart without their names: hashes of the name, and of the size and time.
type identity struct {
	name    uint64
	version uint32
}

func identify(o blob.Object) identity {
	name := sha256.Sum256([]byte(o.Name))
	// S3 gives milliseconds in a listing and seconds elsewhere, and only listings are identified.
	text := strconv.AppendInt(append(strconv.AppendInt(make([]byte, 0, 40), o.Size, 10), ' '), o.Modified.UnixMilli(), 10)
	return identity{binary.BigEndian.Uint64(name[:]), crc32.ChecksumIEEE(text)}
}

// fate is what became of a file.
type fate uint8

const (
	// refused: its one record is a reject that stands for all of it.
	refused fate = 1 << iota
	// hollow: it has no record, and takes up one offset so that its end can be committed.
	hollow
	// loaded: some of its rows were read, so another file of its name is a change.
	loaded
	toArchive
	toErrors
	fateBits = iota
)

// entry is a file that was taken. The zero identity stands for a run of forgotten ones.
type entry struct {
	identity
	// span counts its offsets.
	span int64
	fate fate
}

func (e entry) is(f fate) bool { return e.fate&f != 0 }

// ledger lists the files taken, in order. Each one's records have the offsets that follow those
// of the files before it. It is stored as a position's token:
//
//	version, length and name of the open file, its start in ms, length and bytes of the sketch, entries, CRC-32; in base64
//	entry: name hash (8 bytes), size and time hash (4), varint of span<<5 | fate
type ledger struct {
	entries []entry
	// open names the last entry while it is being read. Its span is not counted until then.
	open    string
	started time.Time
	// old sums up the files that are still there, and too many to list.
	old sketch
}

func appendSized(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

func (l *ledger) token() string {
	old := l.old.bytes()
	b := append(make([]byte, 0, 16*len(l.entries)+len(l.open)+len(old)+32), ledgerVersion)
	b = appendSized(binary.AppendUvarint(appendSized(b, []byte(l.open)), uint64(max(0, l.started.UnixMilli()))), old)
	for _, e := range l.entries {
		b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, e.name), e.version)
		b = binary.AppendUvarint(b, uint64(e.span)<<fateBits|uint64(e.fate))
	}
	return base64.RawStdEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

var errLedger = connectors.Permanent(errors.New("the checkpoint's list of files is damaged, or is from another type of source"))

// unpacker takes fields off stored bytes. Past their end it gives zeros, and is bad.
type unpacker struct {
	rest []byte
	bad  bool
}

func (u *unpacker) take(n uint64) (field []byte) {
	if n > uint64(len(u.rest)) {
		u.rest, u.bad = nil, true
		return make([]byte, 8)
	}
	field, u.rest = u.rest[:n], u.rest[n:]
	return field
}

func (u *unpacker) number() uint64 {
	x, n := binary.Uvarint(u.rest)
	if n <= 0 {
		n = len(u.rest) + 1
	}
	u.take(uint64(n))
	return x
}

func (u *unpacker) identity() identity {
	return identity{binary.BigEndian.Uint64(u.take(8)), binary.BigEndian.Uint32(u.take(4))}
}

func parseLedger(at connectors.Position) (*ledger, error) {
	l := new(ledger)
	if at.Token == "" && at.Offset == 0 {
		return l, nil
	}
	b, err := base64.RawStdEncoding.DecodeString(at.Token)
	end := len(b) - crc32.Size
	if err == nil && end >= 2 && b[0] > ledgerVersion {
		return nil, connectors.Permanent(fmt.Errorf("the checkpoint's list of files cannot be read: %w", stored.Check(int(b[0]), ledgerVersion)))
	}
	if err != nil || end < 2 || b[0] != ledgerVersion || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return nil, errLedger
	}
	u := &unpacker{rest: b[1:end]}
	l.open, l.started = string(u.take(u.number())), time.UnixMilli(int64(u.number()))
	if !l.old.parse(u.take(u.number())) {
		return nil, errLedger
	}
	for len(u.rest) > 0 {
		id, n := u.identity(), u.number()
		l.entries = append(l.entries, entry{id, int64(n >> fateBits), fate(n & (1<<fateBits - 1))})
	}
	if u.bad || l.open != "" && len(l.entries) == 0 {
		return nil, errLedger
	}
	return l, nil
}

// forget drops the oldest of the entries that are gone, beyond the keptGone latest, and joins the runs
// of forgotten ones. Their spans stay, so that no offset moves.
func (l *ledger) forget(gone []bool) {
	count := 0
	for i, e := range slices.Backward(l.entries) {
		if gone[i] && e.identity != (identity{}) {
			if count++; count > keptGone {
				l.entries[i] = entry{span: e.span}
			}
		}
	}
	kept := l.entries[:0]
	for _, e := range l.entries {
		if last := len(kept) - 1; last >= 0 && e.identity == (identity{}) && kept[last].identity == e.identity {
			kept[last].span += e.span
		} else {
			kept = append(kept, e)
		}
	}
	l.entries = kept
}
