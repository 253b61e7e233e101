package all

import (
	"slices"
	"testing"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/avro"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/csv"
	"github.com/weirstream/weir/formats/fixed"
	"github.com/weirstream/weir/formats/parquet"
	"github.com/weirstream/weir/formats/raw"
	"github.com/weirstream/weir/internal/columntest"
	mt "github.com/weirstream/weir/internal/messagetest"
)

func TestTextThatIsNotUTF8ReachesNoFile(t *testing.T) {
	rows := column.NewBatch(columntest.Schema("value STRING"))
	for _, text := range []string{"plain", "\xff", "é"} {
		rows.Columns[0].AppendText(text)
		rows.Rows++
	}
	for _, setup := range []mt.Setup{
		{Type: parquet.Type()}, {Type: avro.Type()}, {Type: csv.Type()}, {Type: csv.Type(), Settings: "quote: none"},
		{Type: fixed.Type(), Settings: "widths: [9]"}, {Type: raw.TextType()},
	} {
		var failures []formats.Failure
		if checker, ok := setup.Open(t).(formats.RowChecker); ok {
			failures = checker.CheckRows(rows)
		}
		if len(failures) != 1 || failures[0].Row != 1 {
			t.Errorf("%s {%s} refuses %v", setup.Type.Name, setup.Settings, failures)
			continue
		}
		mt.Refused(t, failures[0].Err, "make_valid_utf8")
	}
}

func TestTextThatIsNotUTF8ReachesNoAvroMessage(t *testing.T) {
	rows := column.NewBatch(columntest.Schema("s STRING, b BINARY"))
	for _, text := range []string{"é", "\xff"} {
		rows.Columns[0].AppendText(text)
		rows.Columns[1].AppendText("\xff")
		rows.Rows++
	}
	encoder, err := mt.Setup{Type: avro.Type()}.Open(t).(formats.MessageWriter).NewEncoder(rows.Schema)
	mt.Check(t, err)
	good, err := encoder.AppendRow(nil, rows, 0)
	mt.Check(t, err)
	after, err := encoder.AppendRow(good, rows, 1)
	if mt.Refused(t, err, "field s: the text is not valid UTF-8"); !slices.Equal(after, good) {
		t.Errorf("the refused row left %q", after)
	}
}
