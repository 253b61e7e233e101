package hooks

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/sleep"
)

const firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second

// Hook is one entry of `hooks`.
type Hook struct {
	settings
	set    *Set
	node   *options.Node
	number int
	action action
	owners []*owner
}

// action is a statement or a command.
type action interface {
	connectors.Connector
	fmt.Stringer
	checkNames(scope) error
	// do tries once. An error is an outage, unless it wraps connectors.ErrPermanent.
	do(ctx context.Context, e *event) error
}

// Check tries the hook's database or looks for its program, and does not run it.
func (h *Hook) Check(ctx context.Context) error { return h.action.Check(ctx) }

// run tries the hook for as long as its policy says. An error is ctx's, or wraps ErrPermanent or ErrFileRefused.
func (h *Hook) run(ctx context.Context, e *event) error {
	failures, reported := 0, false
	defer func() {
		if reported {
			h.set.options.Outage(h.Title(), nil)
		}
	}()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := h.try(ctx, e)
		failed := errors.Is(err, connectors.ErrPermanent)
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return ctx.Err()
		case failed || h.OnError == ignore:
			failures++
		}
		if err == nil || failures > h.Retries && h.OnError != retry {
			return h.conclude(e, err)
		}
		outage := errors.New(h.explain(e, err))
		if failed || h.OnError == ignore {
			outage = connectors.Permanent(outage) // The hook's own policy says how often this is tried.
		}
		h.set.options.Outage(h.Title(), outage)
		reported = true
		if !sleep.For(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (h *Hook) try(ctx context.Context, e *event) error {
	if e.work != nil {
		ctx = e.work
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	late := fmt.Errorf("it did not end within %s; raise `timeout` if it is only slow", *h.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, *h.Timeout, late)
	defer cancel()
	err := h.action.do(ctx, e)
	if errors.Is(err, connectors.ErrPermanent) && errors.Is(context.Cause(ctx), late) {
		return connectors.Permanent(late)
	}
	return err
}

// explain names the file in an error, and hides its secrets, since the text may go to a note or another hook.
func (h *Hook) explain(e *event, err error) string {
	text := err.Error()
	if e.owner != nil {
		text = fmt.Sprintf("file %q: %s", e.Name, text)
	}
	return h.node.Secrets().Text(text)
}

// conclude applies the policy to the outcome of the last try.
func (h *Hook) conclude(e *event, err error) error {
	switch {
	case err == nil:
		h.set.options.Logger.Debug(h.Title()+" ran", "file", e.Name)
		return nil
	case h.OnError == ignore:
		h.set.options.Logger.Warn(h.Title()+" failed; going on", "error", h.explain(e, err))
		return nil
	}
	text := fmt.Sprintf("%s at %s: %s", h.Title(), h.node.Where(), h.explain(e, err))
	if h.OnError == reject {
		return failure{text, connectors.ErrFileRefused}
	}
	return fmt.Errorf("%w. Mend the cause and start again, or give the hook another on_error", failure{text, connectors.ErrPermanent})
}

// failure is a hook's last error, of the class that its policy gives it.
type failure struct {
	text  string
	class error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.class }

// statement is the action of a hook with `sql`.
type statement struct {
	connectors.Statement
	sql *options.Node
}

func newStatement(node *options.Node, create connectors.NewStatement, timeout time.Duration) (action, error) {
	s, err := create(connectors.StatementSpec{Options: node, Timeout: timeout})
	text := node.Get("sql")
	if chooses, ok := s.(interface{ Variant() string }); ok && text.Kind() == options.Mapping {
		text = text.Get(chooses.Variant())
	}
	return statement{s, text}, node.Wrap(err)
}

func (s statement) String() string {
	text, _ := s.sql.Text()
	return fmt.Sprintf("in %s: %s", s.Target(), strings.Join(strings.Fields(s.sql.Secrets().Text(text)), " "))
}

func (s statement) checkNames(known scope) error {
	for _, p := range s.Parameters() {
		if err := known.check(p.Name); err != nil {
			return s.sql.ErrorAt(p.Offset, err)
		}
	}
	return nil
}

func (s statement) do(ctx context.Context, e *event) error {
	var values []driver.Value
	for _, p := range s.Parameters() {
		v := e.value(p.Name)
		if text, ok := v.(string); ok { // a database would refuse a name in another encoding, on every try
			v = withoutNUL(strings.ToValidUTF8(text, "\uFFFD"))
		}
		values = append(values, v)
	}
	return s.Exec(ctx, values)
}

func withoutNUL(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }
