package validtext

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/columntest"
)

func refused(rows *column.Batch, known ...formats.Failure) string {
	var list []int
	for _, f := range Check(rows, known) {
		list = append(list, f.Row)
	}
	return fmt.Sprint(list)
}

func texts(values ...string) *column.Batch {
	rows := column.NewBatch(columntest.Schema("s STRING"))
	for _, text := range values {
		rows.Columns[0].AppendText(text)
	}
	rows.Rows = len(values)
	return rows
}

func TestFlatColumns(t *testing.T) {
	hidden := texts("a", "\xff")
	hidden.Columns[0].SetNull(1)
	for rows, want := range map[*column.Batch]string{
		texts():                     "[]",
		texts("", ""):               "[]",
		texts("", "é", "日本", ""):    "[]",
		texts("", "\xff", "a", ""):  "[1]",
		texts("a\xc3", "", "\xa9b"): "[0 2]",
		texts("é", "\xed\xa0\x80"):  "[1]",
		hidden:                      "[]",
	} {
		if got := refused(rows); got != want {
			t.Errorf("%q: got %s, want %s", columntest.Rows(rows), got, want)
		}
	}
	for at := range 70 {
		if got := refused(texts(strings.Repeat("a", at), "\x80", strings.Repeat("b", 69-at))); got != "[1]" {
			t.Errorf("at byte %d: got %s", at, got)
		}
	}
	known := errors.New("known")
	if got := refused(texts("\xff", "\xff", "a"), formats.Failure{Row: 1, Err: known}, formats.Failure{Row: 2, Err: known}); got != "[0 1 2]" {
		t.Errorf("with known failures: got %s", got)
	}
}

func TestNestedColumns(t *testing.T) {
	rows := column.NewBatch(columntest.Schema("m MAP<STRING, STRUCT<b BINARY, a ARRAY<STRING>>>"))
	m := rows.Columns[0]
	for _, entry := range [][2]string{{"k", "é"}, {"\xff", "v"}, {"k", "v"}, {"k", "\xff"}} {
		item := m.Child(1)
		m.Child(0).AppendText(entry[0])
		item.Child(0).AppendText("\xff")
		item.Child(1).Child(0).AppendText("first")
		item.Child(1).Child(0).AppendText(entry[1])
		item.Child(1).EndRow()
		item.EndRow()
		m.EndRow()
		rows.Rows++
	}
	if got := refused(rows); got != "[1 3]" {
		t.Errorf("got %s", got)
	}
}
