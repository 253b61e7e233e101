package xml

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/lines"
	"github.com/weirstream/weir/internal/quota"
)

// maxNodes bounds the elements and attributes of a record.
const maxNodes = 1 << 20

var (
	errMore    = errors.New("the XML is cut short")
	errTooDeep = fmt.Errorf("the elements nest more than the limit of %d deep", formats.MaxDepth)
	errTooMany = fmt.Errorf("the record has more than the limit of %d elements and attributes", maxNodes)
)

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func isNameByte(c byte, first bool) bool {
	return c|0x20-'a' < 26 || c == '_' || c >= utf8.RuneSelf || !first && (c-'0' <= 9 || c == '-' || c == '.' || c == ':')
}

func nameEnd(data []byte, from int) int {
	i := from
	for i < len(data) && isNameByte(data[i], i == from) {
		i++
	}
	return i
}

func isName(name string) bool { return name != "" && nameEnd([]byte(name), 0) == len(name) }

func skipSpaces(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

// local returns a name without its namespace prefix.
func local(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

// hasName reports whether a tag has the wanted name, which need not give the prefix.
func hasName(tag []byte, want string) bool { return string(tag) == want || string(local(tag)) == want }

type tokenKind uint8

const (
	textToken tokenKind = iota
	dataToken           // a CDATA section
	startToken
	emptyToken
	endToken
	otherToken // a comment, a processing instruction or a declaration
)

type token struct {
	kind tokenKind
	// body is the text, or what follows the name within a tag.
	name, body []byte
	size       int
}

// scan returns the token that data starts with.
func scan(data []byte) (token, error) {
	switch {
	case len(data) > 0 && data[0] != '<':
		n := bytes.IndexByte(data, '<')
		if n < 0 {
			n = len(data)
		}
		return token{body: data[:n], size: n}, nil
	case len(data) < 2:
		return token{}, errMore
	case data[1] == '?':
		return delimited(data, otherToken, "<?", "?>")
	case data[1] != '!':
		return scanTag(data)
	case bytes.HasPrefix(data, []byte("<!--")):
		return delimited(data, otherToken, "<!--", "-->")
	case bytes.HasPrefix(data, []byte("<![CDATA[")):
		return delimited(data, dataToken, "<![CDATA[", "]]>")
	case len(data) < len("<![CDATA["):
		return token{}, errMore
	}
	// A document type ends here at its bracket. The declarations within are tokens of their own.
	size, err := tagEnd(data, '[')
	return token{kind: otherToken, size: size}, err
}

func delimited(data []byte, kind tokenKind, open, closing string) (token, error) {
	n := bytes.Index(data[len(open):], []byte(closing))
	if n < 0 {
		return token{}, errMore
	}
	return token{kind: kind, body: data[len(open) : len(open)+n], size: len(open) + n + len(closing)}, nil
}

// tagEnd returns the size of a tag, which ends at a bracket or at also, outside quotes.
func tagEnd(data []byte, also byte) (int, error) {
	var quote byte
	for i := 1; i < len(data); i++ {
		switch c := data[i]; {
		case c == '<' && (quote == 0 || also == '>'):
			return 0, fmt.Errorf("the tag %.40q is not closed", data[:i])
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '>' || c == also:
			return i + 1, nil
		}
	}
	return 0, errMore
}

func scanTag(data []byte) (t token, err error) {
	if t.size, err = tagEnd(data, '>'); err != nil {
		return t, err
	}
	inside := data[1 : t.size-1]
	if t.kind = startToken; bytes.HasPrefix(inside, []byte("/")) {
		t.kind, inside = endToken, inside[1:]
	} else if bytes.HasSuffix(inside, []byte("/")) {
		t.kind, inside = emptyToken, inside[:len(inside)-1]
	}
	n := nameEnd(inside, 0)
	if t.name, t.body = inside[:n], inside[n:]; n == 0 || len(t.body) > 0 && !isSpace(t.body[0]) {
		return t, fmt.Errorf("%.40q is not a tag; within text, < is written &lt;", data[:t.size])
	}
	return t, nil
}

// node is an element or an attribute. Those within an element follow it, up to end.
type node struct {
	name, text      []byte
	end             int32
	attribute, null bool
	// parent tells that it has child elements.
	parent bool
}

// tree is one record, parsed. Its slices lie in the record's bytes or in its own arena.
type tree struct {
	nodes []node
	arena []byte
	// values counts those that have been read from the nodes.
	values quota.Values
	// pending has the text so far of each open element.
	pending [formats.MaxDepth][]byte
}

// parse reads the element that data starts with, and returns its size.
func (t *tree) parse(data []byte) (int, error) {
	t.nodes, t.arena, t.values = t.nodes[:0], t.arena[:0], 0
	var open [formats.MaxDepth]int32
	for at, depth := 0, 0; ; {
		tok, err := scan(data[at:])
		switch at += tok.size; {
		case err != nil:
		case tok.kind == dataToken:
			t.pending[depth-1] = append(t.pending[depth-1], tok.body...)
		case tok.kind == textToken && at == len(data):
			err = errMore
		case tok.kind == textToken:
			t.pending[depth-1], err = unescape(t.pending[depth-1], tok.body)
		case tok.kind == endToken && !bytes.Equal(tok.name, t.nodes[open[depth-1]].name):
			err = fmt.Errorf("<%.40s> is not closed before </%.40s>", t.nodes[open[depth-1]].name, tok.name)
		case tok.kind == endToken || tok.kind == otherToken:
		case depth == formats.MaxDepth:
			err = errTooDeep
		default:
			if depth > 0 {
				t.nodes[open[depth-1]].parent = true
			}
			open[depth], t.pending[depth] = int32(len(t.nodes)), t.pending[depth][:0]
			depth++
			err = t.start(tok)
		}
		if err != nil {
			return 0, err
		}
		if tok.kind == endToken || tok.kind == emptyToken {
			depth--
			n, from := &t.nodes[open[depth]], len(t.arena)
			t.arena = append(t.arena, t.pending[depth]...)
			n.text, n.end = t.arena[from:], int32(len(t.nodes))
		}
		if depth == 0 && !utf8.Valid(data[:at]) {
			return 0, lines.ErrEncoding
		} else if depth == 0 {
			return at, nil
		}
	}
}

// start adds an element and its attributes, less those that only describe it.
func (t *tree) start(tok token) (err error) {
	self, body := len(t.nodes), tok.body
	t.nodes = append(t.nodes, node{name: tok.name})
	for i := skipSpaces(body, 0); i < len(body) && len(t.nodes) <= maxNodes; i = skipSpaces(body, i) {
		name := body[i:nameEnd(body, i)]
		equals := skipSpaces(body, i+len(name))
		quote, size := skipSpaces(body, equals+1), -1
		if len(name) > 0 && quote < len(body) && body[equals] == '=' && (body[quote] == '"' || body[quote] == '\'') {
			size = bytes.IndexByte(body[quote+1:], body[quote])
		}
		if size < 0 {
			return fmt.Errorf(`in <%.40s>, %.40q is not an attribute of the form name="value"`, tok.name, body[i:])
		}
		from := len(t.arena)
		if t.arena, err = unescape(t.arena, body[quote+1:quote+1+size]); err != nil {
			return err
		}
		switch text := t.arena[from:]; {
		case len(name) > len("nil") && string(local(name)) == "nil":
			t.nodes[self].null = string(text) == "true" || string(text) == "1"
		case string(name) == "xmlns", bytes.HasPrefix(name, []byte("xmlns:")), bytes.HasPrefix(name, []byte("xsi:")), string(name) == "xml:space":
		default:
			t.nodes = append(t.nodes, node{name: name, text: text, attribute: true, end: int32(len(t.nodes) + 1)})
		}
		i = quote + size + 2
	}
	if len(t.nodes) > maxNodes {
		return errTooMany
	}
	return nil
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

// unescape appends text with its references replaced, and its line endings made line feeds.
func unescape(dst, text []byte) ([]byte, error) {
	for {
		n := bytes.IndexAny(text, "&\r")
		if n < 0 {
			return append(dst, text...), nil
		}
		if dst, text = append(dst, text[:n]...), text[n:]; text[0] == '\r' {
			dst, text = append(dst, '\n'), bytes.TrimPrefix(text[1:], []byte("\n"))
			continue
		}
		name, _, closed := bytes.Cut(text[1:min(len(text), 40)], []byte(";"))
		c, ok := entities[string(name)]
		if digits, numeric := bytes.CutPrefix(name, []byte("#")); numeric {
			base := 10
			if hex, found := bytes.CutPrefix(digits, []byte("x")); found {
				digits, base = hex, 16
			}
			code, err := strconv.ParseUint(string(digits), base, 21)
			c, ok = rune(code), err == nil && code != 0 && utf8.ValidRune(rune(code))
		}
		if !ok || !closed {
			return dst, fmt.Errorf("%.20q is none of XML's own five entities or a character reference, and weir expands no other; a plain & is written &amp;",
				text[:min(len(text), len(name)+2)])
		}
		dst, text = utf8.AppendRune(dst, c), text[len(name)+2:]
	}
}
