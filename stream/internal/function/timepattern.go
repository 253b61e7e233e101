package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// timePattern is one of Spark's datetime patterns, which are those of Java's DateTimeFormatter.
type timePattern []patternItem

// patternItem is a run of one letter, a bracket, or else literal text.
type patternItem struct {
	letter byte
	count  int
	text   string
	hasEra bool // the year is that of its era
	// reserved is how many digits a number of varying width leaves to the fixed ones right after it.
	reserved int
}

// patternLetters gives the longest run of each letter.
var patternLetters = map[byte]int{
	'G': 4, 'y': 6, 'D': 3, 'M': 4, 'L': 4, 'd': 2, 'Q': 4, 'q': 4, 'E': 4, 'F': 1, 'a': 1,
	'h': 2, 'K': 2, 'k': 2, 'H': 2, 'm': 2, 's': 2, 'S': 9, 'V': 2, 'z': 3, 'X': 5, 'x': 5, 'Z': 5, 'O': 4,
}

func parseOutputPattern(text string) (timePattern, error) { return parsePattern(text, "z", "format") }
func parseInputPattern(text string) (timePattern, error)  { return parsePattern(text, "EFQq", "parse") }

// maxPatternBytes bounds a pattern, which may come from the data, and with it the recursion into optional parts.
const maxPatternBytes = 4096

func parsePattern(text, refused, verb string) (timePattern, error) {
	if len(text) > maxPatternBytes {
		return nil, fmt.Errorf("a time pattern may have at most %d bytes", maxPatternBytes)
	}
	var p timePattern
	depth := 0
	for rest := text; rest != ""; {
		item, size := nextPatternItem(rest)
		depth += int(bit(item.letter == '[') - bit(item.letter == ']'))
		c, n := item.letter, item.count
		if size == 0 || depth < 0 || strings.IndexByte(refused+"{}#", c) >= 0 ||
			isLetter(c) && (n > patternLetters[c] || c == 'V' && n != 2 || c == 'O' && n%3 != 1) {
			return nil, fmt.Errorf("the pattern %s cannot %s a time: %s is not supported there; put literal text in single quotes",
				excerpt(text), verb, excerpt(rest[:max(size, 1)]))
		}
		p, rest = append(p, item), rest[size:]
	}
	hasEra := slices.ContainsFunc(p, func(item patternItem) bool { return item.letter == 'G' })
	for i, reserved := len(p)-1, 0; i >= 0; i-- {
		p[i].hasEra, p[i].reserved = hasEra, reserved
		if least, most := p[i].digits(); least > 0 && least == most {
			reserved += least
		} else {
			reserved = 0
		}
	}
	return p, nil
}

// nextPatternItem returns size 0 for a quote that is not closed.
func nextPatternItem(text string) (item patternItem, size int) {
	switch c := text[0]; {
	case isLetter(c):
		size = len(text) - len(strings.TrimLeft(text, text[:1]))
		return patternItem{letter: c, count: size}, size
	case strings.IndexByte("[]{}#", c) >= 0:
		return patternItem{letter: c}, 1
	case c != '\'':
		return patternItem{text: text[:1]}, 1
	}
	for i := 1; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "''") {
			i++
		} else if text[i] == '\'' {
			return patternItem{text: cmp.Or(strings.ReplaceAll(text[1:i], "''", "'"), "'")}, i + 1
		}
	}
	return item, 0
}

// digits returns how many digits a number may have in input, or zeros for an item of another sort.
func (item patternItem) digits() (least, most int) {
	switch c, n := item.letter, item.count; {
	case strings.IndexByte("yDMLdhKkHmsS", c) < 0 || (c == 'M' || c == 'L') && n > 2:
		return 0, 0
	case c == 'S':
		return 1, n
	case n == 1 || c == 'y' && n > 2:
		return n, 18
	case c == 'D':
		return n, 3
	default:
		return n, n
	}
}

var (
	eraNames     = [2][]string{{"BC", "AD"}, {"Before Christ", "Anno Domini"}}
	halfNames    = []string{"AM", "PM"}
	quarterNames = []string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}
)

// name shortens a month's or a day's name, unless the item has four letters.
func (item patternItem) name(full string) string {
	if item.count < 4 {
		return full[:3]
	}
	return full
}

func (p timePattern) format(b []byte, t int64, z zone) []byte {
	w := z.wall(t)
	c := civilOf(w.days)
	for _, item := range p {
		switch n := item.count; {
		case !isLetter(item.letter):
			b = append(b, item.text...)
		case item.letter == 'G':
			b = append(b, eraNames[n/4][bit(c.year > 0)]...)
		case item.letter == 'y':
			b = item.appendYear(b, c.year)
		case (item.letter == 'M' || item.letter == 'L') && n > 2:
			b = append(b, item.name(monthNames[c.month-1])...)
		case item.letter|0x20 == 'q' && n == 3:
			b = append(b, 'Q', byte('1'+(c.month-1)/3))
		case item.letter|0x20 == 'q' && n == 4:
			b = append(b, quarterNames[(c.month-1)/3]...)
		case item.letter == 'E':
			b = append(b, item.name(dayNames[weekday(w.days)])...)
		case item.letter == 'a':
			b = append(b, halfNames[w.micros/(12*microsPerHour)]...)
		case item.letter == 'S':
			b = appendPadded(b, w.micros%microsPerSecond*1000, 9)[:len(b)+n]
		case item.letter == 'V':
			b = append(b, z.location.String()...)
		case strings.IndexByte("XxZO", item.letter) >= 0:
			b = item.appendOffset(b, z.offsetAt(t))
		default:
			b = appendPadded(b, patternNumber(item.letter, c, w), n)
		}
	}
	return b
}

func patternNumber(letter byte, c civil, w wall) int64 {
	switch hour := w.micros / microsPerHour; letter {
	case 'M', 'L':
		return c.month
	case 'd':
		return c.day
	case 'H':
		return hour
	case 'm':
		return w.micros / microsPerMinute % 60
	case 's':
		return w.micros / microsPerSecond % 60
	case 'h':
		return (hour+11)%12 + 1
	case 'K':
		return hour % 12
	case 'k':
		return (hour+23)%24 + 1
	case 'D':
		return dayOfYear(w.days)
	case 'F':
		return (c.day-1)%7 + 1
	}
	return (c.month + 2) / 3
}

func (item patternItem) appendYear(b []byte, year int64) []byte {
	if item.hasEra && year <= 0 {
		year = 1 - year
	}
	if item.count == 2 {
		return appendPadded(b, max(year, -year)%100, 2)
	}
	return appendPadded(appendIf(b, item.count >= 4 && year >= int64(powersOfTen[item.count][0]), "+"), year, item.count)
}

// offsetStyle is how an offset is written.
type offsetStyle struct {
	prefix, zero       string // zero, if set, stands for no offset
	colon              bool
	hourDigits         int
	minutes, anySecond bool // whether minutes are always there, and whether seconds may be
}

func (item patternItem) offsetStyle() offsetStyle {
	switch c, n := item.letter, item.count; {
	case c == 'O' || c == 'Z' && n == 4:
		return offsetStyle{"GMT", "GMT", true, 1 + n/4, n == 4, true}
	case c == 'Z' && n < 4:
		return offsetStyle{hourDigits: 2, minutes: true}
	case c == 'x':
		return offsetStyle{"", "", n == 3 || n == 5, 2, n > 1, n > 3}
	default:
		return offsetStyle{"", "Z", n == 3 || n == 5, 2, n > 1, n > 3}
	}
}

func (item patternItem) appendOffset(b []byte, offset int64) []byte {
	style, abs := item.offsetStyle(), max(offset, -offset)
	if !style.anySecond {
		abs -= abs % 60
	}
	if abs == 0 && style.zero != "" {
		return append(b, style.zero...)
	}
	b = appendPadded(append(append(b, style.prefix...), "+-"[bit(offset < 0 && abs > 0)]), abs/3600, style.hourDigits)
	if style.minutes || abs%3600 != 0 {
		b = appendPadded(appendIf(b, style.colon, ":"), abs/60%60, 2)
	}
	if abs%60 != 0 {
		b = appendPadded(appendIf(b, style.colon, ":"), abs%60, 2)
	}
	return b
}
