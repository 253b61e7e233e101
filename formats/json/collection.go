package json

import (
	"hash/maphash"
	"math"
	"slices"
	"strconv"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/quota"
)

func (d *decoder) array(n *node, t text, i int) int {
	element, count := n.children[0], 0
	i = t.elements(i, func(at int) int {
		if count++; !d.values.Add(n.width) {
			return d.tooMany(at)
		}
		return d.value(element, t, at)
	})
	if i >= 0 {
		n.vector.EndRow()
	} else if d.misfit != nil {
		d.misfit = d.misfit.within("[" + strconv.Itoa(count-1) + "]")
	}
	return i
}

// tooMany fails the scan at i, where the record has passed its quota.
func (d *decoder) tooMany(i int) int {
	d.misfit = &misfit{cause: quota.Err}
	return ^i
}

// mapping reads the object at i as a MAP.
func (d *decoder) mapping(n *node, t text, i int) int {
	keys, values := n.children[0], n.children[1]
	first := keys.vector.Len()
	i = t.members(i, func(key, at int) int {
		if !d.values.Add(n.width) {
			return d.tooMany(key)
		}
		end := d.value(keys, t, key)
		if end >= 0 {
			end = d.value(values, t, at)
		}
		if end < 0 && d.misfit != nil {
			d.misfit = d.misfit.within("[" + excerpt(t.slice(key, t.str(key))) + "]")
		}
		return end
	})
	if i < 0 {
		return i
	}
	if d.mayRepeat(keys.vector, first) {
		keepLast(keys, values, first)
	}
	n.vector.EndRow()
	return i
}

var keySeed = maphash.MakeSeed()

// mayRepeat reports whether two keys from row first on have the same hash.
func (d *decoder) mayRepeat(keys *column.Vector, first int) bool {
	hashes := d.hashes[:0]
	for i := first; i < keys.Len(); i++ {
		switch keys.Type().Kind() {
		case column.String, column.Binary:
			hashes = append(hashes, maphash.Bytes(keySeed, keys.Bytes(i)))
		case column.Float, column.Double:
			hashes = append(hashes, math.Float64bits(keys.Float64s()[i]))
		case column.Decimal:
			hashes = append(hashes, keys.Decimals()[i].Lo)
		case column.Boolean:
			return keys.Len() > first+1
		default:
			hashes = append(hashes, uint64(keys.Int64s()[i]))
		}
	}
	d.hashes = hashes
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) < keys.Len()-first
}

// keepLast leaves one entry for each key from row first on: the last value, in the first one's place.
func keepLast(keys, values *node, first int) {
	spell := compileMembers(column.Schema{keys.field})[0]
	places := map[string]int{}
	var kept []int32
	for i := first; i < keys.vector.Len(); i++ {
		key := string(spell.append(nil, keys.vector, i))
		if place, seen := places[key]; seen {
			kept[place] = int32(i)
		} else {
			places[key], kept = len(kept), append(kept, int32(i))
		}
	}
	for _, v := range []*column.Vector{keys.vector, values.vector} {
		rows := column.NewVector(v.Type())
		rows.AppendRows(v, kept)
		v.Truncate(first)
		v.AppendRange(rows, 0, len(kept))
	}
}
