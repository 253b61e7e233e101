package redact

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	var s Secrets
	for _, secret := range []string{"red", `long "secret" one`, "", "long", "it's"} {
		s.Add(secret)
	}
	s.AddURL("postgres://u:p%40ssw0rd@db/x")
	for text, want := range map[string]string{
		`f('it\'s', X'726564')`:                "f('[redacted]', [redacted])",
		"a red shredder":                       "a [redacted] shredder",
		`x=long "secret" one.`:                 "x=[redacted].",
		`"long \"secret\" one"`:                `"[redacted]"`,
		"wrong password p@ssw0rd":              "wrong password [redacted]",
		"dial mysql://root:un@known@db:1/x":    "dial mysql://root:[redacted]@db:1/x",
		"GET https://h/x?a=1&sig=abc&b=2":      "GET https://h/x?a=1&sig=[redacted]&b=2",
		"postgres://db/x?sslpassword=a&b=2":    "postgres://db/x?sslpassword=[redacted]&b=2",
		"https://h/?client_secret=a&api_key=b": "https://h/?client_secret=[redacted]&api_key=[redacted]",
		"mysql://h/?allowOldPasswords=1":       "mysql://h/?allowOldPasswords=1",
		"Endpoint=sb://n/;SharedAccessKey=k=":  "Endpoint=sb://n/;SharedAccessKey=[redacted]",
		"http://127.0.0.1:9000/lake/a@b.json":  "http://127.0.0.1:9000/lake/a@b.json",
	} {
		if got := s.Text(s.Text(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestErrorsAndLogs(t *testing.T) {
	var s Secrets
	s.Add("hunter22")
	err := s.Error(fmt.Errorf("hunter22: %w", io.EOF))
	if !errors.Is(err, io.EOF) || err.Error() != "[redacted]: EOF" {
		t.Error(err)
	}
	var out strings.Builder
	slog.New(s.Handler(slog.NewJSONHandler(&out, nil))).With("a", "hunter22").WithGroup("g").
		Info("hunter22", "b", errors.New("hunter22"), slog.Group("c", "d", []string{"hunter22"}), "n", 7)
	if got := out.String(); strings.Count(got, Mask) != 4 || strings.Contains(got, "hunter22") || !strings.Contains(got, `"n":7`) {
		t.Error(got)
	}
}
