package stream_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/stream"
)

// registered is JSON whose columns come from a registry.
type registered struct {
	formats.MessageReader
	url, topic string
	password   formats.Secret
	// fault is called at each request, and fails it by returning true.
	fault func() bool
}

func (*registered) Name() string { return "registered" }
func (*registered) Remote() bool { return true }

func (r *registered) Schema(context.Context) (column.Schema, error) {
	if r.fault() {
		return nil, errors.New(r.url + " refuses " + string(r.password))
	}
	return column.Schema{{Name: r.topic + "_id", Type: column.BigInt.Type()}}, nil
}

func loadRegistered(t *testing.T, logger *slog.Logger, fault func() bool) *stream.Pipeline {
	o := everything()
	o.Logger = logger
	o.Formats = append(o.Formats, formats.Type{Name: "registered", New: func(spec formats.Spec) (formats.Format, error) {
		var registry struct {
			URL   string         `yaml:"url"`
			Login formats.Secret `yaml:"login"`
		}
		plain, err := json.Type().New(formats.Spec{})
		err = errors.Join(err, spec.Registry.Decode(&registry))
		return &registered{plain.(formats.MessageReader), registry.URL, spec.Topic, registry.Login, fault}, err
	}})
	unused := httptest.NewServer(nil)
	t.Cleanup(unused.Close)
	t.Setenv("UNUSED", unused.Listener.Addr().String())
	p, err := stream.Load(write(t, `
name: p
kafka: {brokers: ["${UNUSED}"], registry: {url: "http://${UNUSED}"}}
sources:
  e: {type: kafka, topic: orders, format: registered, kafka: {brokers: ["${UNUSED}"], registry: {url: own, login: hunter22}}}
queries: {q: {sql: SELECT orders_id FROM e}}
sinks: {out: {from: q, type: console}}
`), o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSchemaFromARegistry(t *testing.T) {
	asked := 0
	p := loadRegistered(t, nil, func() bool { asked++; return false })
	d, err := p.Check(t.Context(), stream.CheckOptions{})
	if err != nil || asked > 0 || len(d.Unchecked) != 1 {
		t.Fatalf("offline: asked %d times, got %+v, %v", asked, d, err)
	}
	// With the context over, the brokers are not tried.
	over, cancel := context.WithCancel(t.Context())
	cancel()
	d, err = p.Check(over, stream.CheckOptions{Connect: true})
	if err != nil || len(d.Unchecked) > 0 || d.Queries[0].Schema[0].Name != "orders_id" || d.Queries[0].Schema[0].Type != "BIGINT" {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestRegistryThatIsDownIsAnOutage(t *testing.T) {
	var log strings.Builder
	p := loadRegistered(t, slog.New(slog.NewTextHandler(&log, nil)), func() bool { return true })
	_, err := p.Check(t.Context(), stream.CheckOptions{Connect: true})
	if err == nil || errors.Is(err, stream.ErrInvalid) || !strings.HasSuffix(err.Error(), "own refuses [redacted]") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if err := p.Run(ctx, stream.RunOptions{Listen: "off"}); err != nil {
		t.Error(err)
	}
	if got := log.String(); !strings.Contains(got, "retrying") || strings.Contains(got, "hunter22") {
		t.Error(got)
	}
}
