// Package blob is a directory of files, on a local disk or in S3, Azure Data Lake Storage or HDFS, behind one interface.
//
// Names are relative to the store's URL and use forward slashes. A store connects when it is
// first used, is safe for concurrent use, and does not sit out outages: its errors name the
// place and the cause, and the caller decides whether to try again.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// Store is a directory of files. A missing file is fs.ErrNotExist. No failure, of a call or of a file's
// reader, matches io.EOF or io.ErrUnexpectedEOF, which callers take for the end of the content.
type Store interface {
	// String returns the URL, without secrets.
	String() string
	// Check tries the connection and the permission to list, or also to write.
	Check(ctx context.Context, write bool) error
	// Policy returns the policy, role or command that grants what the store needs, or "" if it needs none.
	Policy(write bool) string
	// CheckName refuses a name that the store cannot hold.
	CheckName(name string) error

	// List returns what is in a directory ("" for the top), sorted by name. With deep it returns
	// the files at every depth, and no directories. A missing directory is empty.
	List(ctx context.Context, dir string, deep bool) ([]Object, error)
	// ListAfter is List, not deep, of the names that sort above after. That is a name as Object has
	// it, with its directory: "log/0009" in "log". It need not exist.
	ListAfter(ctx context.Context, dir, after string) ([]Object, error)
	Stat(ctx context.Context, name string) (Object, error)
	// Read returns up to length bytes from offset, or with ToEnd all that follow.
	Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// PutIfAbsent makes a file appear whole and durably, or fails with fs.ErrExist. The file that
	// exists may be the work of this very call, if a reply was lost.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Put makes a file appear whole and durably, in place of any that has its name.
	Put(ctx context.Context, name string, data []byte) error
	// Delete removes a file. It is no error if there is none.
	Delete(ctx context.Context, name string) error

	// Stage starts a file that stays out of sight until it is published. It does no I/O yet.
	Stage(draft Draft) Upload
	// Publish makes a finished upload visible, and never overwrites. It may be repeated. Its own
	// errors are ErrGone, ErrExpired, ErrLost and fs.ErrExist.
	Publish(ctx context.Context, draft Draft, size int64, token string) error
	// Discard removes what is staged of a draft, and never the published file.
	Discard(ctx context.Context, draft Draft) error

	// Close frees idle connections.
	Close()
}

// ToEnd is the length that reads the rest of a file.
const ToEnd int64 = -1

// Object is an entry of a listing. It may have been deleted since.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
	Dir      bool
	// Special marks a pipe, socket or device, which Read refuses.
	Special bool
	// Tag tells contents apart where times are in whole seconds. Only Stat sets it, and only on S3 and Azure.
	Tag string
}

// Same reports whether two results of Stat show one file, unchanged.
func (o Object) Same(other Object) bool {
	return o.Size == other.Size && o.Modified.Equal(other.Modified) && o.Tag == other.Tag
}

// above keeps the objects whose names sort above after.
func above(objects []Object, after string) []Object {
	return slices.DeleteFunc(objects, func(o Object) bool { return o.Name <= after })
}

// Draft names a staged file.
type Draft struct {
	// Area is the hidden directory that keeps track of it.
	Area string
	// Name is what it will be called once it is published.
	Name string
}

const draftSuffix = ".staged"

// Trace is the name of the file that exists for as long as anything of the draft is staged.
// Its ending keeps it from matching a reader's pattern.
func (d Draft) Trace() string { return d.Area + "/" + d.Name + draftSuffix }

// Drafts lists the drafts of every area directly below dir.
func Drafts(ctx context.Context, store Store, dir string) ([]Draft, error) {
	objects, err := store.List(ctx, dir, true)
	if err != nil {
		return nil, err
	}
	var drafts []Draft
	for _, object := range objects {
		area, trace, _ := strings.Cut(strings.TrimPrefix(object.Name, dir+"/"), "/")
		if name, ok := strings.CutSuffix(strings.TrimRight(trace, spareEnding), draftSuffix); ok {
			drafts = append(drafts, Draft{Area: dir + "/" + area, Name: name})
		}
	}
	return slices.Compact(drafts), nil
}

// Upload is a staged file being written, by one goroutine. A call that failed may be made again,
// with the bytes that it did not take, unless its error is ErrLost.
type Upload interface {
	Write(ctx context.Context, p []byte) (int, error)
	// Memory returns the bytes that the upload holds.
	Memory() int64
	// Finish makes the content durable, and returns the token that Publish needs.
	Finish(ctx context.Context) (token string, err error)
	// Close frees memory and handles. What is staged stays.
	Close()
}

// MaxUpload is the size that every store can stage, with room to spare.
const MaxUpload = 64 << 30

var (
	// ErrSpecial is the error for reading an object that is Special.
	ErrSpecial = errors.New("it is a pipe, socket or device, and only regular files are read")
	// ErrLost means that staged content is damaged or was removed.
	ErrLost = errors.New("the staged content is lost")
	// ErrGone means that neither the draft nor the file exists: it was published, and then taken.
	ErrGone = errors.New("the file was published and has been taken away")
	// ErrExpired is ErrGone for a draft so old that the store may have dropped it unpublished.
	ErrExpired = errors.New("its upload is gone, and is old enough for a lifecycle rule or the store itself to have dropped it")
)

// maxSegment is the longest file or directory name on common disks, and so also in MinIO.
const maxSegment = 255

func checkLength(path string, limit int) error {
	if len(path) > limit {
		return fmt.Errorf("the path would have %d bytes, and the store allows %d", len(path), limit)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) > maxSegment {
			return fmt.Errorf("the name %.40q... has %d bytes, and the store allows %d", segment, len(segment), maxSegment)
		}
	}
	return nil
}

// ReadAll is Store.Read into memory.
func ReadAll(ctx context.Context, store Store, name string, offset, length int64) ([]byte, error) {
	r, err := store.Read(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("read %s in %s: %w", name, store, err)
	}
	return data, nil
}
