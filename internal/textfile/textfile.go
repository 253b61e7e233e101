// Package textfile turns text as people save it into UTF-8: with a byte-order mark, in UTF-16 or in Windows-1252.
//
// What cannot be decoded stays invalid UTF-8, so that a format rejects the one record it lies in.
// Line endings are left as they are.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/storage"
)

// Encoding is a text encoding, as the setting `encoding` names it.
type Encoding uint8

// The encodings. Auto works it out from the content.
const (
	Auto Encoding = iota
	UTF8
	UTF16LE
	UTF16BE
	Windows1252
)

// UnmarshalText reads an encoding's name. ISO-8859-1 is read as Windows-1252, which has all its letters.
func (e *Encoding) UnmarshalText(text []byte) error {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(string(text))) {
	case "auto", "utf16":
		*e = Auto
	case "utf8", "ascii", "usascii":
		*e = UTF8
	case "utf16le":
		*e = UTF16LE
	case "utf16be":
		*e = UTF16BE
	case "windows1252", "cp1252", "latin1", "iso88591":
		*e = Windows1252
	default:
		return fmt.Errorf("%q is not an encoding that weir reads; use auto, utf-8, utf-16le, utf-16be or windows-1252", text)
	}
	return nil
}

// window is how much text is looked at to settle an encoding, and converted at a time.
const window = 64 << 10

// NewReader returns the content of r as UTF-8 without a byte-order mark. A mark overrides encoding.
//
// Under Auto, UTF-16 is known by its zero bytes. Otherwise the text that starts at the first byte
// beyond ASCII decides, however far into the file that is: it is Windows-1252 if more of its bytes
// are invalid than its characters are valid UTF-8.
func NewReader(r io.Reader, encoding Encoding) io.Reader {
	return &reader{in: bufio.NewReaderSize(r, window), encoding: encoding}
}

// Open returns a file's content as NewReader does.
func Open(file formats.File, encoding Encoding) (io.ReadCloser, error) {
	content, err := storage.Open(file)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{NewReader(content, encoding), content}, nil
}

// Decode is NewReader for text that is in memory.
func Decode(text []byte, encoding Encoding) ([]byte, error) {
	return io.ReadAll(NewReader(bytes.NewReader(text), encoding))
}

type reader struct {
	in       *bufio.Reader
	encoding Encoding
	started  bool
	ready    []byte // converted and not yet read; it may lie in the buffer of in
	buf      []byte
	err      error // from in, and due once its buffer is empty
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		size := window
		if r.err != nil {
			size = r.in.Buffered()
		}
		raw, err := r.in.Peek(size)
		if r.err == nil {
			r.err = err
		}
		// A window that the storage cut short could settle the encoding differently from a whole one.
		if len(raw) == 0 || r.encoding == Auto && r.err != nil && !errors.Is(r.err, io.EOF) && !errors.Is(r.err, formats.ErrBrokenFile) {
			return 0, r.err
		}
		_, _ = r.in.Discard(r.convert(raw)) // cannot fail: the bytes are in the buffer
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// convert sets ready from the start of raw, and returns how much of raw that took.
func (r *reader) convert(raw []byte) int {
	if !r.started {
		r.started = true
		return r.start(raw)
	}
	n := len(raw)
	switch r.encoding {
	case Auto:
		if n = asciiPrefix(raw); n == 0 {
			r.encoding = guess8Bit(raw)
		}
		r.ready = raw[:n]
	case UTF8:
		r.ready = raw
	case Windows1252:
		r.buf = append1252(r.buf[:0], raw)
		r.ready = r.buf
	default:
		r.buf, n = appendUTF16(r.buf[:0], raw, r.encoding == UTF16BE, r.err != nil)
		r.ready = r.buf
	}
	return n
}

func (r *reader) start(raw []byte) (skip int) {
	switch {
	case bytes.HasPrefix(raw, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(raw, []byte("\x00\x00\xfe\xff")):
		r.err = fmt.Errorf("%w: it is in UTF-32; save it as UTF-8", formats.ErrBrokenFile)
		return len(raw)
	case bytes.HasPrefix(raw, []byte("\xef\xbb\xbf")):
		r.encoding = UTF8
		return 3
	case bytes.HasPrefix(raw, []byte("\xff\xfe")):
		r.encoding = UTF16LE
		return 2
	case bytes.HasPrefix(raw, []byte("\xfe\xff")):
		r.encoding = UTF16BE
		return 2
	case r.encoding == Auto:
		r.encoding = guessUTF16(raw[:min(len(raw), 1024)])
	}
	return 0
}

// guessUTF16 looks for the ASCII characters that every text format has, each beside a zero byte.
func guessUTF16(raw []byte) Encoding {
	var little, big int
	for i := 0; i+1 < len(raw); i += 2 {
		if raw[i] != 0 && raw[i+1] == 0 {
			little++
		} else if raw[i] == 0 && raw[i+1] != 0 {
			big++
		}
	}
	switch enough := max(len(raw)/8, 2); {
	case little >= enough && little > 8*big:
		return UTF16LE
	case big >= enough && big > 8*little:
		return UTF16BE
	}
	return Auto
}

func asciiPrefix(raw []byte) int {
	i := 0
	for i+8 <= len(raw) && binary.LittleEndian.Uint64(raw[i:])&0x8080808080808080 == 0 {
		i += 8
	}
	for i < len(raw) && raw[i] < utf8.RuneSelf {
		i++
	}
	return i
}

func guess8Bit(raw []byte) Encoding {
	balance := 0
	for len(raw) > 0 {
		c, size := utf8.DecodeRune(raw)
		if size > 1 {
			balance++
		} else if c == utf8.RuneError {
			balance--
		}
		raw = raw[size:]
	}
	if balance < 0 {
		return Windows1252
	}
	return UTF8
}

// invalid stands for what has no character: it is never part of valid UTF-8.
const invalid = 0xff

// above127 holds the characters 0x80 to 0x9F of Windows-1252, with a space where there is none.
var above127 = []rune("€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ")

func append1252(dst, raw []byte) []byte {
	for _, c := range raw {
		switch {
		case c < 0x80:
			dst = append(dst, c)
		case c >= 0xa0:
			dst = utf8.AppendRune(dst, rune(c))
		case above127[c-0x80] == ' ':
			dst = append(dst, invalid)
		default:
			dst = utf8.AppendRune(dst, above127[c-0x80])
		}
	}
	return dst
}

// appendUTF16 converts raw and returns how much it took: all of it if it is the last, else whole characters.
func appendUTF16(dst, raw []byte, bigEndian, last bool) ([]byte, int) {
	unit := func(i int) rune {
		switch {
		case i+1 >= len(raw):
			return 0xdfff // half a unit is as broken as half a pair
		case bigEndian:
			return rune(raw[i])<<8 | rune(raw[i+1])
		}
		return rune(raw[i+1])<<8 | rune(raw[i])
	}
	i := 0
	for ; i+4 <= len(raw) || last && i < len(raw); i += 2 {
		c := unit(i)
		if utf16.IsSurrogate(c) {
			if c = utf16.DecodeRune(c, unit(i+2)); c == utf8.RuneError || i+4 > len(raw) {
				dst = append(dst, invalid)
				continue
			}
			i += 2
		}
		dst = utf8.AppendRune(dst, c)
	}
	return dst, min(i, len(raw))
}
