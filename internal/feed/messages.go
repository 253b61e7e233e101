package feed

import (
	"context"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
)

// MessageDecoder returns a decoder of the whole schema, given a maker of decoders for the columns that records fill.
// A message has no header record, so those fields are NULL.
func (f *Framing) MessageDecoder(schema column.Schema, used []bool, newRest func(column.Schema, []bool) (formats.Decoder, error)) (formats.Decoder, error) {
	header := NewConstants(schema, f.HeaderFields())
	rest, err := newRest(header.Rest, header.Used(used))
	if err != nil || f.HeaderRecord == nil {
		return rest, err
	}
	return messages{header, rest}, nil
}

type messages struct {
	header *Constants
	rest   formats.Decoder
}

func (m messages) Decode(ctx context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	view := m.header.View(out)
	defer m.header.Fill(out, view)
	return m.rest.Decode(ctx, records, view)
}
