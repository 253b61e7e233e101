package json

import (
	"context"
	"errors"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/registry"
)

// registered is the format in a pipeline that has a Schema Registry. Such a pipeline may still have
// topics of plain JSON, so it reads both, and frames what it writes only where the settings ask.
type registered struct {
	*format
	client *registry.Client
	asked  bool   // a setting names the registry
	lone   string // the column of a message that is no object
}

// withRegistry returns f, or f in front of the registry that is in force.
func (f *format) withRegistry(spec formats.Spec) (formats.Format, error) {
	keys := registry.Keys{Subject: f.Subject, Framing: f.Framing, Register: f.Register}
	client, err := keys.Connect(spec, registry.JSON, "none")
	if err != nil {
		return nil, err
	} else if client == nil {
		return f, nil
	}
	r := &registered{format: f, client: client, asked: keys.Set(), lone: "value"}
	if spec.Key {
		r.lone = "key"
	}
	return r, nil
}

func (r *registered) Remote() bool { return r.client.Subject != "" }

func (r *registered) Schema(ctx context.Context) (column.Schema, error) {
	columns, err := r.client.Columns(ctx, r.columns)
	if errors.Is(err, registry.ErrNoSubject) && !r.asked {
		return nil, nil
	}
	return columns, err
}

func (r *registered) columns(schema *registry.Schema) (column.Schema, error) {
	t, err := typeOfSchema(schema)
	switch after := t.Fields().Index("after"); {
	case err != nil:
		return nil, err
	case r.debezium() && (after < 0 || t.Fields()[after].Type.Kind() != column.Struct):
		return nil, errors.New("not a Debezium change event: it has no row in after; if the connector unwraps its events, remove the envelope setting")
	case r.debezium():
		return t.Fields()[after].Type.Fields(), nil
	case t.Kind() == column.Struct:
		return t.Fields(), nil
	}
	return column.Schema{{Name: r.lone, Type: t}}, nil
}

// framedDecoder takes the frames off, and leaves the rest to the plain decoder.
type framedDecoder struct {
	plain    formats.Decoder
	client   *registry.Client
	plans    *registry.Plans[string] // what goes before a payload to make it an object, if anything
	payloads []formats.Record
	wrapped  []byte
}

func (r *registered) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	plain, err := r.format.NewDecoder(schema, used)
	if err != nil {
		return nil, err
	}
	lone := r.lone
	if len(schema) == 1 {
		lone = schema[0].Name
	}
	opening := func(writer, _ *registry.Schema, _ []int64) (string, error) {
		// An object with no properties is the value of the one column only if that column is named for it.
		t, err := typeOfSchema(writer)
		if err != nil || t.Kind() == column.Struct || describesObject(writer) && (len(schema) != 1 || lone != r.lone) {
			return "", nil
		}
		return "{" + string(appendString(nil, []byte(lone))) + ":", nil
	}
	return &framedDecoder{plain: plain, client: r.client, plans: registry.NewPlans(r.client, false, opening)}, nil
}

func (d *framedDecoder) Decode(ctx context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	var refused []formats.Failure
	d.payloads, d.wrapped = append(d.payloads[:0], records...), d.wrapped[:0]
	defer clear(d.payloads)
	for i := range d.payloads {
		r := &d.payloads[i]
		if r.Value == nil || !d.client.Framed(r) {
			continue
		}
		opening, payload, err := d.plans.For(ctx, r)
		switch r.Value = payload; {
		case registry.IsReject(err):
			r.Value, refused = nil, append(refused, formats.Failure{Row: i, Err: err})
		case err != nil:
			return nil, err
		case opening != "":
			start := len(d.wrapped)
			d.wrapped = append(append(append(d.wrapped, opening...), payload...), '}')
			r.Value = d.wrapped[start:]
		}
	}
	failures, err := d.plain.Decode(ctx, d.payloads, out)
	if len(refused) > 0 {
		failures = append(failures, refused...)
		slices.SortFunc(failures, func(a, b formats.Failure) int { return a.Row - b.Row })
	}
	return failures, err
}

type framedEncoder struct {
	plain  formats.Encoder
	client *registry.Client
	schema string
	stamp  *registry.Stamp // nil until the registry has given the schema an id
}

func (r *registered) NewEncoder(schema column.Schema) (formats.Encoder, error) {
	plain, err := r.format.NewEncoder(schema)
	if err != nil || !r.asked {
		return plain, err
	}
	return &framedEncoder{plain: plain, client: r.client, schema: deriveSchema(schema, r.lone)}, r.client.NeedSubject()
}

func (e *framedEncoder) Prepare(ctx context.Context) ([]formats.Header, error) {
	if e.stamp == nil {
		// The plain encoder writes the same whichever version is named.
		published, err := e.client.PublishOrFollow(ctx, registry.Schema{Text: e.schema}, nil, func(*registry.Schema) error { return nil })
		if err != nil {
			return nil, err
		}
		e.stamp = e.client.Stamp(published, nil)
	}
	return e.stamp.Headers, nil
}

func (e *framedEncoder) AppendRow(dst []byte, rows *column.Batch, row int) ([]byte, error) {
	if e.stamp == nil {
		return dst, errors.New("json: AppendRow before Prepare has succeeded")
	}
	return e.plain.AppendRow(append(dst, e.stamp.Prefix...), rows, row)
}
