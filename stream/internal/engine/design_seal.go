package engine

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/weirstream/weir/stream/internal/plan"
)

// The pipeline checkpoint names state by texts that may hold a secret. Such a text is stored sealed: what may be
// shown of it, and then the digest of the whole. Texts are compared by digest alone, so it makes no difference
// how much of one was hidden, or whether any was.
var sealMark = regexp.MustCompile(` sha256:[0-9a-f]{64}$`)

// seal returns what is stored for a text, of which only shown may be read.
func seal(text, shown string) string {
	if shown == text {
		return text
	}
	return shown + digestOf(text)
}

// digestOf identifies a text, sealed or not.
func digestOf(text string) string {
	if mark := sealMark.FindString(text); mark != "" {
		return mark
	}
	return fmt.Sprintf(" sha256:%x", sha256.Sum256([]byte(text)))
}

// alike reports whether two texts, sealed or not, stand for the same.
func alike(a, b string) bool { return a == b || digestOf(a) == digestOf(b) }

// readable returns a text for a message. Of a seal it keeps enough to tell two texts apart.
func readable(text string) string {
	mark := sealMark.FindString(text)
	if mark == "" {
		return text
	}
	return fmt.Sprintf("%s (digest %.8s)", unsealed(text), mark[len(" sha256:"):])
}

// unsealed returns what may be shown of a text.
func unsealed(text string) string { return sealMark.ReplaceAllString(text, "") }

// sealSQL seals canonical text, and sealName any other.
func (cfg *Config) sealSQL(text string) string  { return seal(text, cfg.Plan.Conceal(text)) }
func (cfg *Config) sealName(text string) string { return seal(text, cfg.Plan.Redact(text)) }

// partsOf returns an operator's parts as they are stored.
func (cfg *Config) partsOf(op *plan.Operator) []string {
	parts := slices.Clone(op.Stateful.Parts())
	for i, part := range parts {
		parts[i] = cfg.sealSQL(part)
	}
	return parts
}
