package jms

import (
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/formats/column"
)

// An inbox knows a message that comes again by this id, also after an upgrade.
func TestIDsAreAStoredFormat(t *testing.T) {
	m := amqp.Message{Value: "x", Properties: &amqp.MessageProperties{MessageID: "ID:a"}}
	if id := translate(encoded(t, m)).ID; id != "66d6dd8237cc78ca33cb25484a3f5905" {
		t.Errorf("got %s", id)
	}
}

// A broker or a consumer knows a row that is sent again by its message's id, also after an upgrade.
func TestTheSinksIDsAreAStoredFormat(t *testing.T) {
	const want = "ID:weir-bd94080f06ba738e15d6328785319858"
	spec := connectortest.SinkSpec(`{url: "amqp://127.0.0.1", queue: q}`)
	spec.Pipeline, spec.Name = "orders", "out"
	made, err := newSink(spec)
	if err != nil {
		t.Fatal(err)
	}
	rows := column.NewBatch(spec.Schema)
	for _, c := range rows.Columns {
		c.AppendNull()
	}
	rows.Rows = 1
	// With no broker, the row is passed over if it has the id, and is otherwise too large to send.
	d := &dispatch{sink: made.(*sink)}
	d.taken, d.maxMessage = map[string]bool{want: true}, -1
	if err = d.encoder.prepare(t.Context(), rows); err == nil {
		err = d.sendAll(t.Context(), rows, func(int) string { return "hnw2zbxe6gbn/shard/4/1.0" })
	}
	if err != nil || len(d.accepted) != 1 {
		t.Errorf("the message's id is not %s: %v", want, err)
	}
}
