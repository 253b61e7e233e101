package options

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/tlsconfig"
)

type login struct {
	User     string         `yaml:"user" required:"true"`
	Password formats.Secret `yaml:"password"`
	Phrase   formats.Secret `yaml:"phrase"`
}

type settings struct {
	Topic   string          `yaml:"topic"`
	Schema  string          `yaml:"schema"`
	URL     string          `yaml:"url"`
	Brokers []string        `yaml:"brokers"`
	Port    int16           `yaml:"port"`
	Create  bool            `yaml:"create"`
	Every   time.Duration   `yaml:"every"`
	Size    formats.Bytes   `yaml:"size"`
	Since   time.Time       `yaml:"since"`
	Offsets map[int32]int64 `yaml:"offsets"`
	Login   *login          `yaml:"login"`
	Other   *login          `yaml:"other"`
}

func load(dir, text string) (settings, error) {
	s := settings{Create: true}
	documents, err := Parse(filepath.Join(dir, "p.yaml"), []byte(text))
	if err != nil {
		return s, err
	}
	return s, documents[0].Decode(&s)
}

func TestDecode(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("s3cret: ${X}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WEIR_PORT", "9092")
	got, err := load(dir, `
topic: 010
schema: $${kept} ${WEIR_UNSET:-a:b}
brokers: one
port: "${WEIR_PORT}"
create:
every: 1d12h
size: 1.5KiB
since: 2026-01-01T00:00:00Z
offsets: {0: 12, 3: 1_000}
login: &login {user: no, password: "${file:secret}"}
other:
  <<: *login
  user: v
`)
	if err != nil {
		t.Fatal(err)
	}
	want := settings{
		Topic: "010", Schema: "${kept} a:b", Brokers: []string{"one"}, Port: 9092, Create: true, Every: 36 * time.Hour, Size: 1536,
		Since: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Offsets: map[int32]int64{0: 12, 3: 1000},
		Login: &login{User: "no", Password: "s3cret: ${X}"}, Other: &login{User: "v", Password: "s3cret: ${X}"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEditorsEncodings(t *testing.T) {
	text := "topic: größe\r\nschema: |\r\n  a\r\n  \tb\r\n"
	little, big := []byte{0xff, 0xfe}, []byte{0xfe, 0xff}
	for _, u := range utf16.Encode([]rune(text)) {
		little, big = append(little, byte(u), byte(u>>8)), append(big, byte(u>>8), byte(u))
	}
	for _, data := range []string{text, "\ufeff" + text, string(little), string(big), string(little[2:])} {
		if got, err := load(".", data); err != nil || got.Topic != "größe" || got.Schema != "a\n\tb\n" {
			t.Errorf("%q: got %q, %q, %v", data, got.Topic, got.Schema, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 8) + "x]\n"
	}
	for _, c := range []struct{ text, want string }{
		{"port: 1\ntopci: a", "2:1: unknown key \"topci\"; did you mean \"topic\"?\n  2 | topci: a\n    | ^"},
		{"login: {user: u, zzz: 1}", `1:18: unknown key "zzz" in login; choose from user, password, phrase`},
		{"login:\n  password: x", `1:1: login: the key "user" is missing`},
		{"every: 10", `1:8: every: expected a duration such as`},
		{"every: -1s", `expected a duration`},
		{"every: 999999d", `expected a duration`},
		{"size: 12 parsecs", `expected a size`},
		{"port: 70000", `fits 16 bits`},
		{"topic: [a, b]", `1:1: topic: expected a single value, found a list`},
		{"offsets: {x: 1}", `1:11: offsets: expected a whole number`},
		{"since: today", `1:8: since: `},
		{"topic: a ${WEIR_UNSET}", `1:10: topic: the variable WEIR_UNSET is not set`},
		{"topic: ${file:missing}", `no such file`},
		{"topic: ${A", `has no }`},
		{"schema: pos STRUCT<a: INT>", `1:21: YAML reads this ": "`},
		{"schema:\n  pos STRUCT<a: INT>", `put the whole value in quotes`},
		{"{schema: pos STRUCT<a: INT>}", `put the whole value in quotes`},
		{"{schema: a INT, b INT}", `1:17: inside {...} a comma ends a value`},
		{"login: {user: ${V}}", `1:15: inside {...} or [...] a value with a variable needs quotes`},
		{"brokers: [${V}]", `1:11: inside {...} or [...] a value with a variable needs quotes`},
		{"brokers: [${V:-a:9092}]", `a value with a variable needs quotes`},
		{"topic: *.jsonl", `put the value in quotes`},
		{"login:\n\tuser: u", `2:1: this line is indented with a tab`},
		{"login:\n\u00a0 user: u", `2:1: this line is indented with a no-break space`},
		{"topic: “rides”", `1:8: these are typographic quotes`},
		{"topic: a\nport: 1\ntopic: b", `3:1: the key "topic" is given twice, first on line 1`},
		{"login:\n    user: u\n  password: p", `check the indentation`},
		{"topic: a\n  port: 1", `check the indentation`},
		{"port: 1\ntopic:a\nsize: 1", `2:6: a key needs a space after its colon`},
		{"login: {user:u}", `needs a space after its colon`},
		{"topic: gr\xf6\xdfe", `1:10: this is not UTF-8`},
		{"topic: &a [*a]", `deep`},
		{"topic: " + strings.Repeat("[", 100_000), `nested more than 100 deep`},
		{bomb, `more than`},
	} {
		if _, err := load(".", c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %.400v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestKeyThatTurnsSomethingOnNeedsAValue(t *testing.T) {
	type period struct {
		Every time.Duration `yaml:"every"`
	}
	const defaults, keys = ": {} to turn it on", "give its keys"
	for text, want := range map[string]string{
		"complete:": "1:1: complete: this has no value, and would do nothing; write complete" + defaults, "complete: null": defaults,
		"tls:": "write tls" + defaults, "login:\n  # user: u": keys, "watermark:": keys,
		"complete: {}": "", "rollover:": "", "since:": "", "create:": "", "queries:": "",
	} {
		var into struct {
			Complete  *period       `yaml:"complete"`
			TLS       tlsconfig.TLS `yaml:"tls"`
			Login     *login        `yaml:"login"`
			Watermark *Node         `yaml:"watermark"`
			Rollover  period        `yaml:"rollover"`
			Since     *time.Time    `yaml:"since"`
			Create    *bool         `yaml:"create"`
			Queries   *Node         `yaml:"queries"`
		}
		if err := FromYAML(".", text).Decode(&into); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestErrorsHideSecrets(t *testing.T) {
	t.Setenv("WEIR_URL", "postgres://u:hunter22@db/x")
	for _, text := range []string{
		"login: {usr: u, password: hunter22}",
		`login: {password: "hunter22", user: u`,
		"login: {user: u, pasword: hunter22}",
		"login: {user: u, password: hunter22, port: 1}",
		"login: {user: ${V}, password: 'hunter22'}",
		"login:\n  password: hunter22: x",
		"login:\n  password: *hunter22",
		"login:\n  password:hunter22",
		"login: {password:hunter22}",
		`login: {usr: u, password: "${V:-hunter22}"}`,
		"login:\n  password = hunter22",
		"uri: host=db password=hunter22",
		"uri: postgres://u:hunter22@db/x",
		"uri: postgres://u:a/hunter22@db/x",
		"uri: sqlserver://db?user=u&password=hunter22",
		"port: ${WEIR_URL}",
		"{login: {user: u, phrase: hunter22}, other: 5}",
	} {
		if _, err := load(".", text); err == nil || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestErrorAtFindsTheCharacter(t *testing.T) {
	t.Setenv("WEIR_LONG", "a, b, c, d, e, f")
	for _, c := range []struct {
		text         string
		line, column int
	}{
		{"sql: SELECT é, X", 1, 16},
		{"sql:   SELECT a,\n   b,\n   X", 3, 4},
		{"sql:\n  SELECT a,\n   b, X\nnext: 1", 3, 7},
		{"sql: |  # note\n  SELECT a\n\n    FROM X\n", 4, 10},
		{"sql: >-\n  SELECT a\n  FROM X\n", 3, 8},
		{"{é: 1, sql: 'a ''b'' X'}", 1, 22},
		{`sql: "a\n\"b\" \u00e9 X"`, 1, 23},
		{"sql: \"a\n  b X\"", 2, 5},
		{"sql: ${WEIR_LONG} $${ X", 1, 23},
		{"sql: &q a X", 1, 11},
		{"sql: a X   # note\nnext: 1", 1, 8},
	} {
		node := FromYAML(".", c.text).Get("sql")
		text, _ := node.Text()
		var got *Error
		if !errors.As(node.ErrorAt(strings.Index(text, "X"), errors.New("here")), &got) {
			t.Fatal("no position")
		}
		if _, line, column := got.Position(); line != c.line || column != c.column {
			t.Errorf("%q: got %d:%d, want %d:%d", c.text, line, column, c.line, c.column)
		}
	}
}

func TestSplitSuggestsTheKeysItTook(t *testing.T) {
	var common struct {
		Format string `yaml:"format"`
	}
	rest, err := FromYAML(".", "fromat: json").Split(&common)
	if err != nil {
		t.Fatal(err)
	}
	if err := rest.Decode(new(settings)); err == nil || !strings.Contains(err.Error(), `did you mean "format"?`) {
		t.Error(err)
	}
}

func TestColonsWithinFlowValues(t *testing.T) {
	got, err := load(".", "{brokers: [localhost:9092, 127.0.0.1:1], url: s3://a:1/b, since: 2026-01-01T00:00:00Z, topic: a:b}")
	want := settings{
		Brokers: []string{"localhost:9092", "127.0.0.1:1"}, URL: "s3://a:1/b", Topic: "a:b", Create: true,
		Since: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
