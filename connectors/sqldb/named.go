package sqldb

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// namedSQL is a user's statement, cut at each :name that stands outside quotes and comments.
type namedSQL struct {
	// pieces has the text before each use, and then the rest.
	pieces []string
	// uses has one entry for each place, so a name may recur. Each is a parameter of its own,
	// which lets the database find a type for each.
	uses []nameUse
	// ends has the offset of each semicolon, and block tells that BEGIN or DECLARE occurs.
	ends  []int
	block bool
	// empty tells that there is nothing but space, comments and semicolons.
	empty bool
}

// nameUse is a name without its colon, and the colon's offset in the text.
type nameUse struct {
	name   string
	offset int
}

// syntaxError is a mistake at an offset in a statement.
type syntaxError struct {
	offset int
	text   string
}

func (e *syntaxError) Error() string { return e.text }

// render returns the statement with a marker for each use, counted from 1. A dialect's placeholder will do.
func (s namedSQL) render(marker func(n int) string) string {
	var text strings.Builder
	for i := range s.uses {
		text.WriteString(s.pieces[i] + marker(i+1))
	}
	return text.String() + s.pieces[len(s.uses)]
}

// lexis is how one database spells what hides a colon.
type lexis struct {
	// quotes has the characters that open a string or a name.
	quotes string
	// backslash escapes in every string, and hash starts a comment as "-- " does.
	backslash, hash bool
	// nested comments count their depth.
	nested bool
	// dollars allows $tag$ and E'' strings, and alternative Oracle's q'[]'.
	dollars, alternative bool
	// marker matches the database's own parameters.
	marker string
}

// parseNamed finds the names of a statement. A colon that follows a colon or a word starts none,
// which leaves casts, slices and labels alone. Its error is a *syntaxError.
func (d *dialect) parseNamed(text string) (namedSQL, error) {
	l, s, from := d.lexis, namedSQL{empty: true}, 0
	marker := regexp.MustCompile(l.marker)
	for at := 0; at < len(text); {
		rest := text[at:]
		n, comment := l.comment(rest), true
		if n == 0 {
			n, comment = l.quoted(rest), false
		}
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		first, width := utf8.DecodeRuneInString(rest)
		switch {
		case n < 0:
			return s, &syntaxError{at, "this quote or comment is never closed"}
		case n > 0:
		case strings.HasPrefix(rest, "::"):
			n = 2
		case marker.MatchString(rest) && !inName(before):
			return s, &syntaxError{at, fmt.Sprintf("write a name with a colon, as in :name, in place of %s", marker.FindString(rest))}
		case first == ':' && !inName(before) && nameLength(rest[1:]) > 0:
			n = 1 + nameLength(rest[1:])
			s.pieces, s.uses = append(s.pieces, text[from:at]), append(s.uses, nameUse{rest[1:n], at})
			from = at + n
		case nameLength(rest) > 0:
			n = len(rest) - len(strings.TrimLeftFunc(rest, func(r rune) bool { return inName(r) || r == '$' }))
			s.block = s.block || strings.EqualFold(rest[:n], "begin") || strings.EqualFold(rest[:n], "declare")
		case first == ';':
			n, s.ends = 1, append(s.ends, at)
		default:
			n = width
		}
		s.empty = s.empty && (comment || first == ';' || unicode.IsSpace(first))
		at += n
	}
	s.pieces = append(s.pieces, text[from:])
	return s, nil
}

func inName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// nameLength returns the length of the name that text starts with, or 0.
func nameLength(text string) int {
	if first, _ := utf8.DecodeRuneInString(text); unicode.IsDigit(first) {
		return 0
	}
	return len(text) - len(strings.TrimLeftFunc(text, inName))
}

// comment returns the length of the comment that text starts with: 0 for none, and -1 if it never ends.
func (l lexis) comment(text string) int {
	dashes := strings.HasPrefix(text, "--") && (!l.hash || len(text) == 2 || text[2] <= ' ')
	if dashes || l.hash && text[0] == '#' {
		line, _, _ := strings.Cut(text, "\n")
		return len(line)
	}
	if !strings.HasPrefix(text, "/*") {
		return 0
	}
	for at, depth := 2, 1; at < len(text); at++ {
		if strings.HasPrefix(text[at:], "*/") {
			if at, depth = at+1, depth-1; depth == 0 {
				return at + 1
			}
		} else if l.nested && strings.HasPrefix(text[at:], "/*") {
			at, depth = at+1, depth+1
		}
	}
	return -1
}

// quoted is comment for a string or a quoted name.
func (l lexis) quoted(text string) int {
	head := strings.ToLower(text[:min(3, len(text))])
	switch {
	case strings.IndexByte(l.quotes, text[0]) >= 0:
		return quoteEnd(text, 0, l.backslash && text[0] != '`')
	case l.dollars && strings.HasPrefix(head, "e'"):
		return quoteEnd(text, 1, true)
	case l.dollars && text[0] == '$':
		if n := 1 + nameLength(text[1:]); strings.HasPrefix(text[n:], "$") {
			return endOf(text, n+1, text[:n+1])
		}
	case l.alternative && (strings.HasPrefix(head, "q'") || head == "nq'"):
		at := strings.IndexByte(text, '\'') + 1
		opening, width := utf8.DecodeRuneInString(text[at:])
		return endOf(text, at+width, string(closing(opening))+"'")
	}
	return 0
}

func closing(opening rune) rune {
	if i := strings.IndexRune("[({<", opening); i >= 0 {
		return rune("])}>"[i])
	}
	return opening
}

// quoteEnd returns the offset after the quote that opens at an offset, or -1.
func quoteEnd(text string, at int, backslash bool) int {
	end := byte(closing(rune(text[at])))
	for at++; at < len(text); at++ {
		switch {
		case backslash && text[at] == '\\', text[at] == end && at+1 < len(text) && text[at+1] == end:
			at++
		case text[at] == end:
			return at + 1
		}
	}
	return -1
}

func endOf(text string, from int, end string) int {
	i := strings.Index(text[from:], end)
	if i < 0 {
		return -1
	}
	return from + i + len(end)
}
