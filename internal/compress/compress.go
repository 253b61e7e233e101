// Package compress puts gzip or zstd around text files, and takes it off again.
package compress

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/storage"
)

// Codec is a way to compress a whole file, as the setting `compression` names it.
type Codec uint8

// The codecs.
const (
	None Codec = iota
	Gzip
	Zstd
)

// maxWindow bounds the memory that a zstd file can ask of its reader. It is the zstd tool's own limit.
const maxWindow = 128 << 20

// UnmarshalText reads none, gzip or zstd.
func (c *Codec) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "none", "uncompressed":
		*c = None
	case "gzip":
		*c = Gzip
	case "zstd":
		*c = Zstd
	default:
		return fmt.Errorf("%q is not a compression for text files; use gzip, zstd or none", text)
	}
	return nil
}

// Extension returns what the codec adds to a file's name.
func (c Codec) Extension() string { return [...]string{"", ".gz", ".zst"}[c] }

// TrimExtension removes a codec's ending from a file's name.
func TrimExtension(name string) string {
	for _, ending := range [...]string{".gz", ".gzip", ".zst", ".zstd"} {
		if at := len(name) - len(ending); at >= 0 && strings.EqualFold(name[at:], ending) {
			return name[:at]
		}
	}
	return name
}

// Detect tells the codec from a file's first four bytes.
func Detect(start []byte) Codec {
	skippableFrame := len(start) >= 4 && start[0]&0xf0 == 0x50 && string(start[1:4]) == "\x2a\x4d\x18"
	switch {
	case bytes.HasPrefix(start, []byte{0x1f, 0x8b, 8}):
		return Gzip
	case bytes.HasPrefix(start, []byte{0x28, 0xb5, 0x2f, 0xfd}) || skippableFrame:
		return Zstd
	}
	return None
}

// NewReader returns a file's content, decompressed if its first bytes are those of gzip or zstd.
// Damage gives errors that wrap formats.ErrBrokenFile; the errors of stored pass unchanged.
// Closing the result closes stored, and so does a failure.
func NewReader(stored io.ReadCloser) (io.ReadCloser, error) {
	r := &reader{stored: storage.Reader{ReadCloser: stored}}
	buffered := bufio.NewReaderSize(&r.stored, 32<<10)
	start, _ := buffered.Peek(4)
	var err error
	switch Detect(start) {
	case None:
		r.content, err = buffered, r.stored.Err
	case Gzip:
		r.content, err = gzip.NewReader(buffered)
	case Zstd:
		r.zstd, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		r.content = r.zstd
	}
	if err != nil {
		return nil, errors.Join(r.blame(err), stored.Close())
	}
	return r, nil
}

type reader struct {
	stored  storage.Reader
	content io.Reader
	zstd    *zstd.Decoder
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	if err != nil && (r.stored.Err != nil || !errors.Is(err, io.EOF)) {
		err = r.blame(err)
	}
	return n, err
}

func (r *reader) blame(err error) error {
	if r.stored.Err != nil {
		return r.stored.Err
	}
	return fmt.Errorf("%w: its compressed data is damaged, cut short or past a limit (%s)", formats.ErrBrokenFile, err.Error())
}

func (r *reader) Close() error {
	if r.zstd != nil {
		r.zstd.Close()
	}
	return r.stored.Close()
}
