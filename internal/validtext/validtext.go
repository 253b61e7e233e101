// Package validtext finds the rows whose STRING values are not UTF-8. A column carries any bytes, but
// other programs refuse a whole file for one such value.
package validtext

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
	"unsafe"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
)

// Err is why such a row is not written.
var Err = errors.New("the text is not valid UTF-8; use make_valid_utf8, or write it as BINARY")

// Check adds those rows to the failures that are known. The result is in order, and has a row only once.
func Check(rows *column.Batch, failures []formats.Failure) []formats.Failure {
	for i, v := range rows.Columns {
		if v == nil || allValid(v) {
			continue
		}
		err := fmt.Errorf("column %s: %w", rows.Schema[i].Name, Err)
		for row := range rows.Rows {
			if !valid(v, row) {
				failures = append(failures, formats.Failure{Row: row, Err: err})
			}
		}
	}
	return coerce.OnePerRow(failures)
}

// allValid looks at each vector's bytes at once, and so also at any that lie under a NULL.
func allValid(v *column.Vector) bool {
	if v.Type().Kind() != column.String {
		for i := range v.Type().Fields() {
			if !allValid(v.Child(i)) {
				return false
			}
		}
		return true
	}
	all := joined(v)
	if ascii(all) {
		return true
	}
	for row := range v.Len() {
		if text := v.Bytes(row); len(text) > 0 && !utf8.RuneStart(text[0]) { // a character is split between two rows
			return false
		}
	}
	return utf8.Valid(all)
}

// joined returns the bytes of all rows, which a vector keeps one after another in a single array.
func joined(v *column.Vector) []byte {
	first, last := 0, v.Len()-1
	for first <= last && len(v.Bytes(first)) == 0 {
		first++
	}
	if first > last {
		return nil
	}
	for len(v.Bytes(last)) == 0 {
		last--
	}
	start, end := &v.Bytes(first)[0], v.Bytes(last)
	return unsafe.Slice(start, int(uintptr(unsafe.Pointer(&end[0]))-uintptr(unsafe.Pointer(start)))+len(end))
}

func ascii(b []byte) bool {
	var seen uint64
	for ; len(b) >= 32; b = b[32:] {
		seen |= binary.LittleEndian.Uint64(b) | binary.LittleEndian.Uint64(b[8:]) | binary.LittleEndian.Uint64(b[16:]) | binary.LittleEndian.Uint64(b[24:])
	}
	for _, c := range b {
		seen |= uint64(c)
	}
	return seen&0x8080808080808080 == 0
}

func valid(v *column.Vector, row int) bool {
	from, to := row, row+1
	switch kind := v.Type().Kind(); {
	case v.IsNull(row):
		return true
	case kind == column.String:
		return utf8.Valid(v.Bytes(row))
	case kind == column.Array || kind == column.Map:
		from, to = v.Span(row)
	}
	for i := range v.Type().Fields() {
		for at := from; at < to; at++ {
			if !valid(v.Child(i), at) {
				return false
			}
		}
	}
	return true
}
