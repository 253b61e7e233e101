// Package debezium holds what a change event means, whatever its encoding: the column that
// the envelope adds, and which row each operation carries.
package debezium

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
)

// opColumn tells what a change event did to its row: insert, update or delete.
const opColumn = "_op"

// ErrSink refuses the envelope in a sink's format.
var ErrSink = errors.New("weir reads Debezium envelopes and does not write them; remove `envelope` from the sink's format")

// AddColumns returns the schema with the envelope's own column.
func AddColumns(declared column.Schema) column.Schema {
	if declared.Index(opColumn) >= 0 {
		return declared
	}
	return append(slices.Clip(declared), column.Field{Name: opColumn, Type: column.String.Type()})
}

// Split returns the index of the envelope's own column, or -1 unless it is used, and flags the used columns of the row.
func Split(columns column.Schema, used []bool) (op int, ofRow []bool, err error) {
	op, ofRow = columns.Index(opColumn), slices.Clone(used)
	switch {
	case op >= 0 && columns[op].Type.Kind() != column.String:
		return -1, nil, fmt.Errorf("the Debezium envelope adds %s as a STRING; remove it from the schema", opColumn)
	case op < 0 || !used[op]:
		return -1, ofRow, nil
	}
	ofRow[op] = false
	return op, ofRow, nil
}

// Pick returns the name of an event's operation and the position of its row, given the positions
// of before and after. A negative one means that the event has no such row.
func Pick(code []byte, before, after int) (op string, row int, err error) {
	switch string(code) {
	case "c", "r":
		op = "insert"
	case "u":
		op = "update"
	case "d":
		if before < 0 {
			err = errors.New(`the Debezium delete has no row in "before"; give the table a primary key or a replica identity`)
		}
		return "delete", before, err
	case "t":
		return "", 0, errors.New("the Debezium event truncates its table, which no row can express; empty the target yourself")
	default:
		return "", 0, fmt.Errorf("the Debezium event has op %.20q; only c, r, u and d carry a row", code)
	}
	if after < 0 {
		err = fmt.Errorf(`the Debezium %s has no row in "after"`, op)
	}
	return op, after, err
}
