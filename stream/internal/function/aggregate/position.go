package aggregate

import (
	"cmp"
	"encoding/binary"

	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// Position places a row in the order that first, last and collect_list follow.
type Position struct {
	Time      int64
	Offset    int64
	Partition int32
	// Sibling counts the earlier rows that came from the same record.
	Sibling int32
}

// Compare orders two positions.
func (p Position) Compare(q Position) int {
	if p.Time != q.Time {
		return cmp.Compare(p.Time, q.Time)
	}
	return cmp.Or(cmp.Compare(p.Partition, q.Partition), cmp.Compare(p.Offset, q.Offset), cmp.Compare(p.Sibling, q.Sibling))
}

// Append appends the position's stored form, for ReadPosition.
func (p Position) Append(dst []byte) []byte {
	dst = binary.AppendVarint(binary.AppendVarint(dst, p.Time), int64(p.Partition))
	return binary.AppendVarint(binary.AppendVarint(dst, p.Offset), int64(p.Sibling))
}

// ReadPosition reads what Append wrote.
func ReadPosition(r *packed.Reader) Position {
	return Position{Time: r.Varint(), Partition: int32(r.Varint()), Offset: r.Varint(), Sibling: int32(r.Varint())}
}
