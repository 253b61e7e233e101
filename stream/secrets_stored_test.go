package stream_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream"
)

const (
	storedSalt = "pepper-4711"
	salted     = "sha2(concat('SALT', k), 256)"
	saltedRow  = `{"k": "a", "n": 1, "at": "2026-01-01T00:00:00Z"}`
)

// saltedQueries has each kind of stateful operator, with a secret in its keys and its parts: as it is, and folded into other constants.
var saltedQueries = map[string]string{
	"grouped": `sql: "SELECT count(DISTINCT HASH) AS c, count(*) FILTER (WHERE k <> upper('SALT')) AS d, listagg(k, 'SALT') AS l
		FROM e GROUP BY window(ts, '1 day'), HASH, md5(concat(CAST('SALT' AS BINARY), CAST(k AS BINARY))), n % CAST(right('SALT', 4) AS BIGINT)"`,
	"sessions": `sql: "SELECT max(HASH) AS c FROM e GROUP BY session_window(ts, '1 hour'), HASH"`,
	"expiring": `mode: update, ttl: 1h, sql: "SELECT max(HASH) AS c FROM e GROUP BY HASH"`,
	"joined": `sql: "SELECT a.h FROM (SELECT ts, HASH AS h FROM e) a JOIN (SELECT ts, HASH AS h FROM e) b
		ON a.h = b.h AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 HOUR"`,
	"deduped": `sql: "SELECT ts, HASH AS h FROM e", dedupe: {key: [h], within: 1h}`,
	"ranked":  `sql: "SELECT * FROM (SELECT HASH AS h, rank() OVER (PARTITION BY window(ts, '1 day'), HASH ORDER BY md5(HASH)) AS r FROM e) WHERE r <= 2"`,
	"running": `sql: "SELECT lag(HASH) OVER w AS l, max(HASH) OVER w AS m FROM e WINDOW w AS (PARTITION BY HASH ORDER BY ts)"`,
	"tallied": `sql: "SELECT HASH AS k, n, nullif(HASH, HASH) AS do FROM e", process: {function: tally, key: [k]}`,
}

// loadSalted loads all of saltedQueries. Head has the keys that say where it commits, and input those of the source.
func loadSalted(t *testing.T, head, input, salt string) *stream.Pipeline {
	t.Helper()
	queries, sinks := "queries:\n", "sinks:\n"
	for name, keys := range saltedQueries {
		queries += fmt.Sprintf("  %s: {%s}\n", name, strings.NewReplacer("HASH", salted, "\n\t\t", " ").Replace(keys))
		sinks += fmt.Sprintf("  %s_out: {from: %[1]s, type: console, changes: append}\n", name)
	}
	text := fmt.Sprintf(`name: salted
%s
sources:
  e: {%s, format: json, schema: "k STRING, n BIGINT, at TIMESTAMP", watermark: {column: "if(k = 'SALT', NULL, at) AS ts", delay: 1h}}
`, head, input)
	o := withFunctions(1)
	o.Stdout = io.Discard
	p, err := stream.Load(write(t, strings.ReplaceAll(text+queries+sinks, "SALT", salt)), o)
	kafkatest.Check(t, err)
	return p
}

func secretFile(t *testing.T, secret string) string { return "${file:" + write(t, secret) + "}" }

// wantNoSalt searches decoded frames for each form that the queries give the secret.
func wantNoSalt(t *testing.T, contents [][]byte) {
	t.Helper()
	var all string
	for _, content := range contents {
		all += string(content)
		for _, form := range []string{"pepper", "PEPPER", fmt.Sprintf("%X", storedSalt), "4711L"} {
			if strings.Contains(string(content), form) {
				t.Fatalf("%s is stored in %q", form, content)
			}
		}
	}
	for query := range saltedQueries {
		if !strings.Contains(all, `"query":"`+query+`"`) {
			t.Errorf("the frames lack the operator of %s", query)
		}
	}
}

func TestNoSecretIsStoredInADirectory(t *testing.T) {
	f := &fixture{T: t, dir: t.TempDir()}
	head := fmt.Sprintf("state: {dir: %q, checkpoints: %q, shards: 2}", f.path("local"), f.path("commits"))
	input := fmt.Sprintf("type: files, url: %q, settle: 0s", f.path("in"))
	f.check(os.Mkdir(f.path("in"), 0o700))
	f.check(os.WriteFile(filepath.Join(f.path("in"), "a.jsonl"), []byte(saltedRow+"\n"), 0o600))
	once := stream.RunOptions{Once: true, Listen: "off"}
	f.check(loadSalted(t, head, input, secretFile(t, storedSalt)).Run(t.Context(), once))

	var contents [][]byte
	blocks := 0
	f.forgeLog(func(segments []forgedSegment) {
		for _, s := range segments {
			contents, blocks = append(contents, f.marshal(s.index)), blocks+len(s.blocks)
			for _, frames := range []map[string][]byte{s.blocks, s.checkpoints} {
				for _, frame := range frames {
					contents = append(contents, f.unframed(frame))
				}
			}
		}
	})
	if wantNoSalt(t, contents); blocks == 0 {
		t.Error("no state was stored")
	}

	review := func(salt string) *stream.Review {
		d, err := loadSalted(t, head, input, salt).Check(t.Context(), stream.CheckOptions{Against: "live"})
		f.check(err)
		return d.Against
	}
	// The state is the same whether or not the text is known for a secret.
	for _, salt := range []string{secretFile(t, storedSalt), storedSalt} {
		r := review(salt)
		for _, v := range r.Queries {
			if v.Outcome != "keeps its state" || len(v.Warnings)+len(r.Warnings) > 0 {
				t.Errorf("with the same salt: %+v, %q", v, r.Warnings)
			}
		}
	}
	for _, v := range review(secretFile(t, "pepper-4712")).Queries {
		if v.Outcome != "refused" || strings.Contains(strings.ToLower(v.Reason), "pepper") {
			t.Errorf("with another salt: %+v", v)
		}
		wantMatch(t, v.Reason, `(?s)stored: .*concat\(\?, k\).* \(digest \w{8}\)\n  now: .*they differ in a secret`)
	}
	f.check(loadSalted(t, head, input, storedSalt).Run(t.Context(), once))
	kafkatest.WantError(t, loadSalted(t, head, input, secretFile(t, "pepper-4712")).Run(t.Context(), once), "cannot follow")
}

func TestNoSecretIsStoredInKafka(t *testing.T) {
	kafka := kafkatest.Fake(t)
	topic := kafka.NewTopic("in", 1, nil)
	kafka.Send(topic, 0, saltedRow)
	head := fmt.Sprintf("kafka: {brokers: [%q]}\nstate: {shards: 2}", kafka.Brokers[0])
	p := loadSalted(t, head, "type: kafka, topic: "+topic, secretFile(t, storedSalt))
	kafkatest.Check(t, p.Run(t.Context(), stream.RunOptions{Once: true, Listen: "off"}))

	var contents [][]byte
	for _, name := range []string{"salted-checkpoints", "salted-state"} {
		frames := 0
		for _, record := range kafka.Committed(name) {
			contents = append(contents, record.Key, record.Value)
			if content, err := state.Unframe(record.Value); err == nil {
				contents, frames = append(contents, content), frames+1
			} else if len(record.Value) > 0 {
				t.Errorf("%s, key %q: %v: %q", name, record.Key, err, record.Value)
			}
		}
		if frames == 0 {
			t.Errorf("%s has no frames", name)
		}
	}
	wantNoSalt(t, contents)
}

func TestAnEditedSecretInAnAggregateIsANewPart(t *testing.T) {
	file := func(secret string) string {
		return strings.Replace(valid, "max(speed)", "max(concat(id, '"+secretFile(t, secret)+"'))", 1)
	}
	p, err := stream.Load(write(t, file("new-pepper")), everything())
	kafkatest.Check(t, err)
	d, err := p.Check(t.Context(), stream.CheckOptions{Against: write(t, file("old-pepper"))})
	kafkatest.Check(t, err)
	const part = `max\(concat\(id, \?\) STRING\) \(digest \w{8}\)`
	wantMatch(t, strings.Join(d.Against.Queries[0].Warnings, "\n"), `^`+part+` is new: .*\n`+part+` is no longer kept`)
}

func TestAColumnCannotBeNamedAfterASecret(t *testing.T) {
	text := strings.Replace(valid, "max(speed) AS top", "max(concat(id, '"+secretFile(t, storedSalt)+"'))", 1)
	_, err := stream.Load(write(t, text), everything())
	kafkatest.WantError(t, err, "max(concat(id, [redacted])) has a secret in its name", "AS")
}

func TestARejectsErrorHidesASecret(t *testing.T) {
	f := &fixture{T: t, dir: t.TempDir()}
	f.check(os.Mkdir(f.path("in"), 0o700))
	f.check(os.WriteFile(filepath.Join(f.path("in"), "a.jsonl"), []byte(saltedRow+"\n"), 0o600))
	p, err := stream.Load(write(t, fmt.Sprintf(`name: salted
state: {dir: %q, checkpoints: %q}
sources: {e: {type: files, url: %q, settle: 0s, format: json, schema: k STRING}}
queries: {q: {sql: "SELECT CAST(concat('%s', k) AS INT) AS n FROM e"}}
sinks: {out: {from: q, type: console}}
`, f.path("local"), f.path("commits"), f.path("in"), secretFile(t, storedSalt))), withFunctions(1))
	f.check(err)
	f.check(p.Run(t.Context(), stream.RunOptions{Once: true, Listen: "off"}))
	var rejects strings.Builder
	f.check(p.Rejects(t.Context(), &rejects))
	wantMatch(t, rejects.String(), `"reason":"eval","error":"[^p]*\[redacted\]a`)
}
