package engine

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// outageReminder is how often a lasting outage is logged again.
const outageReminder = 30 * time.Second

// Outage is a fault that is being retried.
type Outage struct {
	// What is "source NAME", "sink NAME" or "log".
	What  string    `json:"what"`
	Error string    `json:"error"`
	Since time.Time `json:"since"`

	logged time.Time

	_ growing
}

// Outages logs the start and end of each outage, and lists those that last. It is safe for concurrent use.
type Outages struct {
	logger  *slog.Logger
	mu      sync.Mutex
	current map[string]Outage
	// watch is told of each failure.
	watch atomic.Pointer[func(Outage, error)]
}

// NewOutages returns an empty list.
func NewOutages(logger *slog.Logger) *Outages {
	return &Outages{logger: logger, current: map[string]Outage{}}
}

// Report notes that something has failed, or with a nil error that it works.
func (o *Outages) Report(what string, err error) {
	outage := o.note(what, err)
	if watch := o.watch.Load(); watch != nil && err != nil {
		(*watch)(outage, err)
	}
}

func (o *Outages) note(what string, err error) Outage {
	o.mu.Lock()
	defer o.mu.Unlock()
	outage, known := o.current[what]
	if err == nil {
		if known {
			delete(o.current, what)
			o.logger.Info(what+" works again", "after", time.Since(outage.Since).Round(time.Millisecond))
		}
		return outage
	}
	if !known {
		outage = Outage{What: what, Since: time.Now()}
	}
	outage.Error = err.Error()
	if time.Since(outage.logged) >= outageReminder {
		outage.logged = time.Now()
		o.logger.Warn(what+" failed; retrying", "error", err)
	}
	o.current[what] = outage
	return outage
}

func (o *Outages) has(what string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, ok := o.current[what]
	return ok
}

func (o *Outages) list() []Outage {
	o.mu.Lock()
	defer o.mu.Unlock()
	var list []Outage
	for _, what := range slices.Sorted(maps.Keys(o.current)) {
		list = append(list, o.current[what])
	}
	return list
}

// forget drops an outage whose end nobody will report.
func (o *Outages) forget(what string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.current, what)
}

// partOutage is an outage in mid-batch, which ends the session though the log is not at fault.
type partOutage struct {
	what string
	err  error
}

func (o partOutage) Error() string { return o.what + ": " + o.err.Error() }
func (o partOutage) Unwrap() error { return o.err }
