// Package quota bounds what one record decodes to. Its size does not: an empty element of an ARRAY
// takes a byte or two of the record, and a NULL in every field of its STRUCT.
package quota

import (
	"fmt"

	"github.com/weirstream/weir/formats/column"
)

// maxValues is for all arrays and maps of a record. A value takes at most 17 bytes, apart from its text.
const maxValues = 1 << 23

// Err is why a record past the limit is a reject.
var Err = fmt.Errorf("the record's arrays and maps hold more than the limit of %d values, counting each field of a STRUCT even if NULL; "+
	"declare only the fields that are needed, or send smaller records", maxValues)

// Values counts the values of one record.
type Values int64

// Add counts more, and reports whether they are all within the limit.
func (v *Values) Add(more Values) bool {
	*v += more
	return *v <= maxValues
}

// Width returns the values in one element of an ARRAY, one entry of a MAP or the fields of a STRUCT.
// What the arrays and maps within it hold is counted as it comes.
func Width(t column.Type) (width Values) {
	for _, f := range t.Fields() {
		if width++; f.Type.Kind() == column.Struct {
			width += Width(f.Type)
		}
	}
	return width
}
