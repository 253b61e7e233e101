package connectors

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"
)

// Moment is when a hook runs, as the pipeline file names it.
type Moment string

// The moments of a file that a source reads. FileFinished follows both success and failure.
const (
	FileStarted   Moment = "file_started"
	FileSucceeded Moment = "file_succeeded"
	FileFailed    Moment = "file_failed"
	FileFinished  Moment = "file_finished"
)

// FileEvent is what a hook is told.
type FileEvent struct {
	// Name is relative to the source's or sink's URL, and Path is the whole path or URL.
	Name, Path        string
	Rows, Rejects     int64
	Started, Finished time.Time
	// Error is empty unless the file failed.
	Error string
	// Worker numbers the files that are in work at once, from 1.
	Worker int
	// Header has the fields of the header record as text, less those that are NULL.
	Header map[string]string
}

// Hooks runs the pipeline's hooks for one source or sink.
type Hooks interface {
	// Declare names the fields of the header record, so that the hooks' names can be checked. Call it in New.
	Declare(header []string)
	// Run runs the moment's hooks in order. It sits out what their policy retries, until ctx ends.
	// An error is ctx's, or wraps ErrPermanent or ErrFileRefused.
	Run(ctx context.Context, when Moment, file FileEvent) error
}

// ErrFileRefused is how a FileStarted hook makes its file fail, before any of its rows load.
var ErrFileRefused = errors.New("a hook refused the file")

// NewStatement makes the statement of a hook. It connects to nothing.
type NewStatement func(spec StatementSpec) (Statement, error)

// StatementSpec is what a statement is made from.
type StatementSpec struct {
	// Options has the hook's keys url, user, password and sql.
	Options Options
	// Timeout bounds one Exec.
	Timeout time.Duration

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// Statement is a hook's SQL, with its database. Check does not run it.
type Statement interface {
	Connector
	// Target names the database, without secrets.
	Target() string
	// Parameters lists each :name in the SQL.
	Parameters() []Parameter
	// Exec runs it with a value for each parameter: nil, a string, an int64 or a time.Time.
	// An error is an outage, unless it wraps ErrPermanent: then the database has refused the statement.
	Exec(ctx context.Context, values []driver.Value) error
}

// Parameter is a name, and the offset of its colon in the SQL.
type Parameter struct {
	Name   string
	Offset int
}
