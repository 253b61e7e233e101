// Package redact keeps secrets out of whatever weir prints: errors, logs and HTTP replies.
package redact

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// A secret shorter than this is hidden only where it stands as a word, or it would shred the text around it.
const shortSecret = 8

// secretParameter matches the names of a URL's parameters that hold credentials.
const secretParameter = `(?:(?:ssl|[\w-]+[_-])?(?:password|token|secret)|passwd|pwd|sig|api[_-]?key|sharedaccesskey|x-amz-signature)`

// urlSecrets finds a password in a URL's user part, and credentials among its parameters.
var urlSecrets = []*regexp.Regexp{
	regexp.MustCompile(`(://[^\s/:@]*:)((?:[^\s/]|[^\s/0-9][^\s@]*/)[^\s/]*)(@)`),
	regexp.MustCompile(`(?i)([?&;]` + secretParameter + `=)([^\s&;"']+)()`),
}

var sqlEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// Secrets is a set of texts to hide. The zero value hides passwords in URLs alone. It is safe for concurrent use.
type Secrets struct {
	mu    sync.RWMutex
	texts []string // longest first, so that no part of a longer secret survives a shorter one
}

// Add hides the text from now on, also in its quoted and URL-escaped forms, and as SQL's STRING and BINARY.
func (s *Secrets) Add(text string) {
	text = strings.TrimSpace(text)
	if text == "" {
		return
	}
	quoted := fmt.Sprintf("%q", text)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range []string{text, quoted[1 : len(quoted)-1], url.QueryEscape(text), sqlEscapes.Replace(text), fmt.Sprintf("X'%X'", text)} {
		if !slices.Contains(s.texts, form) {
			s.texts = append(s.texts, form)
		}
	}
	slices.SortStableFunc(s.texts, func(a, b string) int { return len(b) - len(a) })
}

// AddURL hides the credentials of any URL in the text, wherever they turn up later.
func (s *Secrets) AddURL(text string) {
	if !strings.Contains(text, "://") {
		return
	}
	for _, pattern := range urlSecrets {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			s.Add(match[2])
			if plain, err := url.PathUnescape(match[2]); err == nil {
				s.Add(plain)
			}
		}
	}
}

// Text returns the text without its secrets.
func (s *Secrets) Text(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, secret := range s.texts {
		// Going around earlier masks makes a second pass harmless.
		parts := strings.Split(text, Mask)
		for i, part := range parts {
			parts[i] = hide(part, secret)
		}
		text = strings.Join(parts, Mask)
	}
	if strings.Contains(text, "://") {
		for _, pattern := range urlSecrets {
			text = pattern.ReplaceAllString(text, "${1}"+Mask+"${3}")
		}
	}
	return text
}

func hide(text, secret string) string {
	if len(secret) >= shortSecret {
		return strings.ReplaceAll(text, secret, Mask)
	}
	var out strings.Builder
	for at := 0; ; {
		i := strings.Index(text[at:], secret)
		if i < 0 {
			return out.String() + text[at:]
		}
		from, to := at+i, at+i+len(secret)
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[to:])
		if inWord(before) || inWord(after) {
			out.WriteString(text[at:to])
		} else {
			out.WriteString(text[at:from] + Mask)
		}
		at = to
	}
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Error returns an error that matches what err matches, and whose text has no secrets.
func (s *Secrets) Error(err error) error {
	if err == nil {
		return nil
	}
	return hiddenError{err, s}
}

type hiddenError struct {
	err     error
	secrets *Secrets
}

func (e hiddenError) Error() string { return e.secrets.Text(e.err.Error()) }
func (e hiddenError) Unwrap() error { return e.err }

// Handler returns a log handler that hides the secrets and passes the records on.
func (s *Secrets) Handler(next slog.Handler) slog.Handler { return handler{next, s} }

type handler struct {
	slog.Handler
	secrets *Secrets
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.secrets.Text(record.Message), record.PC)
	record.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.attr(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(h.attrs(attrs)), h.secrets}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.secrets}
}

func (h handler) attrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return clean
}

func (h handler) attr(a slog.Attr) slog.Attr {
	value := a.Value.Resolve()
	switch value.Kind() {
	case slog.KindGroup:
		value = slog.GroupValue(h.attrs(value.Group())...)
	case slog.KindString, slog.KindAny:
		text := value.String()
		if clean := h.secrets.Text(text); clean != text {
			value = slog.StringValue(clean)
		}
	}
	return slog.Attr{Key: a.Key, Value: value}
}
