package packed

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// AppendTag appends the number that stands for a part of a state, such as an aggregate call, in a block.
// Two parts can read alike, as when their columns share a name, and still get one each.
func AppendTag(tags []uint64, part string) []uint64 {
	tag := xxh3.HashString(part)
	for slices.Contains(tags, tag) {
		tag++
	}
	return append(tags, tag)
}

// AppendColumns appends a column for each tag, whose bytes come from encode.
func AppendColumns(dst []byte, tags []uint64, encode func(dst []byte, i int) []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(tags)))
	for i, tag := range tags {
		dst = binary.LittleEndian.AppendUint64(dst, tag)
		at := len(dst)
		dst = encode(binary.LittleEndian.AppendUint64(dst, 0), i)
		binary.LittleEndian.PutUint64(dst[at:], uint64(len(dst)-at-8))
	}
	return dst
}

// Columns reads what AppendColumns wrote. It fills columns with that of each tag, or nil where there is none.
// It also reports whether it passed over one with another tag, which belongs to a part that the query no longer has.
func (r *Reader) Columns(columns [][]byte, tags []uint64) (_ [][]byte, others bool) {
	columns = append(columns[:0], make([][]byte, len(tags))...)
	for range r.Count() {
		if i, data := slices.Index(tags, r.Uint64()), r.Take(r.Uint64()); i >= 0 {
			columns[i] = data
		} else {
			others = true
		}
	}
	return columns, others
}
