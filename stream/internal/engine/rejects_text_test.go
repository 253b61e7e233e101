package engine

import (
	"errors"
	"testing"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/validtext"
	"github.com/weirstream/weir/stream/internal/plan"
)

func TestEveryFormatCanHoldTheTextOfAReject(t *testing.T) {
	rows := column.NewBatch(plan.RejectsSchema())
	record := formats.Record{Value: []byte("\xff"), Headers: []formats.Header{{Key: "\xff"}}}
	appendReject(rows, cause{reason: reasonSink, err: errors.New("caf\xe9.csv")}, subject{Record: record, topic: "caf\xe9.csv"}, 0)
	if refused := validtext.Check(rows, nil); len(refused) > 0 {
		t.Error(refused)
	}
	if value := rows.Columns[rows.Schema.Index("value")].Text(0); value != "\xff" || record.Headers[0].Key != "\xff" {
		t.Errorf("the value is %q, and the record's header %q", value, record.Headers[0].Key)
	}
}
