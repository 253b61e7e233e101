// Package storage tells a failure of a file's storage, which is an outage, from the file's end and
// from damage to its content.
//
// Only io.EOF itself is the end. An error that wraps it comes from a connection that closed, and
// whoever took that for the end would lose the rest of the file.
package storage

import (
	"errors"
	"io"

	"github.com/weirstream/weir/formats"
)

// Failure returns err in a form that errors.Is does not take for io.EOF or io.ErrUnexpectedEOF.
func Failure(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New(err.Error())
	}
	return err
}

// Failed reports whether a read's error is neither nil nor the end of the file.
func Failed(err error) bool {
	return err != nil && err != io.EOF //nolint:errorlint // only EOF itself is the end
}

// Reader passes on a file's bytes, and remembers if its storage failed.
type Reader struct {
	io.ReadCloser
	// Err is that failure, or nil.
	Err error
}

// Open returns a file's content from its start.
func Open(file formats.File) (*Reader, error) {
	content, err := file.Open()
	if err != nil {
		return nil, Failure(err)
	}
	return &Reader{ReadCloser: content}, nil
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if Failed(err) {
		r.Err = Failure(err)
		return n, r.Err
	}
	return n, err
}
