package stream_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	connectors "github.com/weirstream/weir/connectors/all"
	formats "github.com/weirstream/weir/formats/all"
	"github.com/weirstream/weir/stream"
)

func everything() stream.Options {
	return stream.Options{
		Sources: connectors.Sources(), Tables: connectors.Tables(), Sinks: connectors.Sinks(), Formats: formats.Formats(),
		NewStatement: connectors.NewStatement(),
	}
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const valid = `name: p
kafka: {brokers: ["127.0.0.1:1"]}
sources:
  rides:
    type: kafka
    topic: rides
    format: json
    schema: id STRING, ts TIMESTAMP, speed DOUBLE
    watermark: {column: ts, delay: 10s}
queries:
  top:
    sql: |
      SELECT id, max(speed) AS top
      FROM rides GROUP BY window(ts, '1 minute'), id
sinks:
  lake:
    from: top
    type: files
    url: out
`

func TestLoadRefusesMistakes(t *testing.T) {
	if _, err := stream.Load(write(t, valid), everything()); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, new, want string }{
		{"name: p\n", "", `:1:1: the pipeline needs a name`},
		{"name: p", "name: a/b", `:1:7: name: a name has`},
		{"queries:", "querys:", `:10:1: unknown key "querys"; did you mean "queries"\?`},
		{"topic:", "topc:", `:6:5: unknown key "topc" in sources.rides; did you mean "topic"\?`},
		{"watermark:", "watermrak:", `:9:5: .*did you mean "watermark"\?`},
		{"type: kafka", "type: kafak", `:5:11: .*no source called "kafak"; did you mean "kafka"\?`},
		{"    type: kafka\n", "", `:4:3: sources.rides: the key "type" is missing`},
		{"format: json", "format: jsno", `:7:13: .*did you mean "json"\?`},
		{"format: json", "format: {type: json, timestamp_units: s}", `:7:26: .*did you mean "timestamp_unit"\?`},
		{"format: json", "format: parquet", `:7:13: .*a message at a time`},
		{"format: json", "key_format: json", `:7:17: .*key_schema`},
		{"format: json", "on_error: stop", `:7:15: .*expected reject or fail`},
		{"speed DOUBLE", "speed DUBLE", `:8:44: sources.rides.schema: .*DOUBLE`},
		{"speed DOUBLE", "p STRUCT<a: INT>", `:8:48: .*in quotes`},
		{"column: ts", "column: tz", `:9:25: sources.rides.watermark.column: `},
		{"delay: 10s", "delay: 10", `:9:36: .*expected a duration`},
		{"max(speed)", "max(sped)", `:13:22: queries.top.sql: .*speed`},
		{"FROM rides", "FROM ride", `:14:12: queries.top.sql: .*rides`},
		{"    sql:", "    mode: upsert\n    sql:", `:12:11: .*expected append or update or complete`},
		{"    sql:", "    mode: update\n    sql:", `:18:11: sinks.lake.from: .*changes: append`},
		{"    sql:", "    dedupe: {key: [id]}\n    sql:", `:12:5: .*"within" is missing`},
		{"from: top", "from: tpo", `:17:11: sinks.lake.from: .*top`},
		{"  lake:\n    from: top\n    type: files\n    url: out", "  from: top", `:16:3: .*indented further`},
		{"sinks:\n  lake:\n    from: top\n    type: files\n    url: out\n", "", `no sink`},
		{"sinks:", "hoks: []\nsinks:", `:15:1: .*did you mean "hooks"`},
		{"sinks:", "timezone: Berlin\nsinks:", `:15:11: .*not a time zone`},
		{"sinks:", "rejects: {max: 0.5}\nsinks:", `:15:16: .*%`},
		{"sinks:", "state: {shards: 0}\nsinks:", `:15:17: .*shards`},
		{"sinks:", "state: {checkpoints: \"ftp://x/y\"}\nsinks:", `:15:22: state.checkpoints: `},
		{"sinks:", "admin: {listen: \"0.0.0.0:4780\"}\nsinks:", `:15:17: .*admin.token`},
		{"sinks:", "state: {dir: data, checkpoints: data/commits}\nsinks:", `:15:14: .*may be wiped`},
		{"sinks:", "state: {dir: /data, checkpoints: \"file:///data/\"}\nsinks:", `:15:14: .*may be wiped`},
		{"sinks:", "admin: {advertise: \"http://east\"}\nsinks:", `:15:20: .*HOST or HOST:PORT`},
		{"sinks:", "---\nsinks:", `one pipeline`},
		{`kafka: {brokers: ["127.0.0.1:1"]}`, "", `:4:3: .*state: \{checkpoints`},
		{`["127.0.0.1:1"]`, `["${WEIR_UNSET}"]`, `:2:20: .*WEIR_UNSET is not set`},
	} {
		_, err := stream.Load(write(t, strings.Replace(valid, c.old, c.new, 1)), everything())
		if !errors.Is(err, stream.ErrInvalid) || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("%q: got %v\nwant %s", c.new, err, c.want)
		}
	}
}

func TestAStateDirectoryGivenToRunCannotHoldTheCheckpoints(t *testing.T) {
	path := write(t, "name: p\nsources: {in: {type: files, url: ., glob: none.jsonl, schema: n INT}}\nsinks: {out: {from: in, type: console}}")
	p, err := stream.Load(path, everything())
	if err != nil {
		t.Fatal(err)
	}
	err = p.Run(t.Context(), stream.RunOptions{StateDir: filepath.Dir(path), Listen: "off", Once: true})
	if !errors.Is(err, stream.ErrInvalid) || !strings.Contains(err.Error(), "may be wiped") {
		t.Errorf("got %v", err)
	}
}

func TestEnvelopeColumnsNeedNoSchema(t *testing.T) {
	p, err := stream.Load(write(t, `
name: p
kafka: {brokers: ["127.0.0.1:1"]}
sources: {in: {type: kafka, topic: in}}
queries: {eu: {sql: "SELECT _key, _value FROM `+"`in`"+` WHERE header('region') = 'eu'"}}
sinks: {out: {from: eu, type: console}}
`), everything())
	if err != nil {
		t.Fatal(err)
	}
	d, err := p.Check(t.Context(), stream.CheckOptions{})
	if err != nil || len(d.Queries[0].Schema) != 2 || d.Sinks[1].Target != "topic p-rejects" {
		t.Errorf("got %+v, %v", d, err)
	}
}

// TestExamples loads each pipeline and runs each test, but for those of a program with functions, which tests itself.
func TestExamples(t *testing.T) {
	pipelines, _ := filepath.Glob("../examples/*/*.yaml")
	if len(pipelines) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range pipelines {
		if strings.Contains(path, "silent-vehicles") {
			continue
		}
		if strings.HasSuffix(path, "_test.yaml") {
			passes(t, path)
		} else if _, err := stream.Load(path, everything()); err != nil {
			t.Error(err)
		}
	}
}
