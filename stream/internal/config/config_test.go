package config

import (
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/window"
)

func TestDefaults(t *testing.T) {
	dir := t.TempDir()
	p, err := Parse(options.FromYAML(dir, `
name: local
sources:
  e: {type: files, url: in, schema: ts TIMESTAMP, watermark: {column: ts, delay: 1d}}
sinks:
  out: {from: e, type: console}
`))
	if err != nil {
		t.Fatal(err)
	}
	state := State{Dir: filepath.Join(dir, ".weir/local"), Memory: 512 << 20, Shards: 8, Checkpoints: filepath.Join(dir, "local-checkpoints")}
	if p.State != state || p.KafkaLog() || p.Batch.Interval != time.Second || p.Location != time.UTC {
		t.Errorf("got %+v", p)
	}
	if want := (Rejects{Max: 0.5, Over: 1000, Retention: orNever(720 * time.Hour)}); p.Rejects != want {
		t.Errorf("got %+v", p.Rejects)
	}
	for _, files := range []bool{false, true} {
		want := window.Policy{Delay: 24 * time.Hour, ByBatch: files, Idle: time.Minute, MaxAhead: time.Hour}
		if got := p.Sources[0].Watermark.Policy(files); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestSettings(t *testing.T) {
	p, err := Parse(options.FromYAML("/", `
name: set
timezone: Europe/Berlin
kafka: {brokers: [b:9092]}
sources:
  e:
    type: kafka
    tombstones: keep
    on_error: fail
    watermark: {column: _timestamp, delay: 0s, advance: row, idle: 5s, when_quiet: advance, max_ahead: never}
sinks:
  out: {from: e, type: console, changes: append}
state: {checkpoints: s3://b/p}
rejects: {max: 2.5%, retention: never}
`))
	if err != nil {
		t.Fatal(err)
	}
	source := p.Sources[0]
	if got, want := source.Watermark.Policy(true), (window.Policy{Idle: 5 * time.Second, QuietAdvance: true, MaxAhead: window.Never}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !source.Fail || !source.KeepTombstones || !p.Sinks[0].AppendChanges || p.Sinks[0].Fail {
		t.Errorf("got %+v and %+v", source, p.Sinks[0])
	}
	if p.KafkaLog() || p.State.Checkpoints != "s3://b/p" || p.Rejects.Max != 0.025 || p.Location.String() != "Europe/Berlin" {
		t.Errorf("got %+v", p)
	}
}
