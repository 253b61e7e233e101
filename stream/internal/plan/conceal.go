package plan

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// constants finds the strings, binaries and numbers of a canonical text. Its first group has the numbers that
// are no constants: those of a type, and a layout's version and spans of time.
var constants = regexp.MustCompile(`(DECIMAL\(\d+,\d+\)|\bversion \d+|\b\d+(?: to -?\d+)? microseconds)|(?s:(?:\bX|\B)'(?:[^'\\]|\\.)*')|\b\d+(?:\.\d+)?(?:E-?\d+)?(?:[YSLFD]|BD)?\b`)

// Redact returns the text without the file's secrets.
func (p *Plan) Redact(text string) string {
	if p.spec.Secrets == nil {
		return text
	}
	return p.spec.Secrets.Text(text)
}

// Conceal returns a canonical text without secrets. If any SQL of the pipeline holds one, it puts a ? for every
// constant, since folding turns upper('secret') or unbase64('c2VjcmV0') into a constant that no search would find.
func (p *Plan) Conceal(text string) string {
	if !p.holdsSecret() {
		return text
	}
	return constants.ReplaceAllStringFunc(p.Redact(text), func(found string) string {
		if constants.FindStringSubmatch(found)[1] != "" {
			return found
		}
		return "?"
	})
}

// holdsSecret is worked out each time, since the sinks add their secrets after the plan is built.
func (p *Plan) holdsSecret() bool {
	return slices.ContainsFunc(p.spec.Queries, func(q QuerySpec) bool { return p.Redact(q.SQL) != q.SQL }) ||
		slices.ContainsFunc(p.spec.Sources, func(s SourceSpec) bool { return p.Redact(s.EventTime) != s.EventTime })
}

// CheckNames refuses a sink's column that is named after an expression with a secret in it.
// The name would be stored with the rows that wait for the sink, and then written to it.
func (p *Plan) CheckNames() error {
	for _, k := range p.Sinks {
		for _, field := range k.Schema {
			if name := p.Redact(field.Name); name != field.Name && strings.ContainsAny(field.Name, "([ ") && p.holdsSecret() {
				return &Error{Section: "sinks", Name: k.Name, Key: "from",
					Err: errors.New("the column " + name + " has a secret in its name; give it another with AS")}
			}
		}
	}
	return nil
}
