// Package polltest is the suite that the SQL source passes on every database.
package polltest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/formats/column"
)

const patience = time.Minute

// Target is a database.
type Target struct {
	Type connectors.SourceType
	URL  string
	// Address is the server's part of the URL, or empty if there is none.
	Address string
	// Timestamp is the name of that type.
	Timestamp string
	Exec      func(t *testing.T, statement string)
}

// Run runs the suite.
func Run(t *testing.T, db Target) {
	for name, test := range map[string]func(*testing.T, Target){
		"conformance": conformance, "cursor_types": cursorTypes, "late_rows": lateRows, "full_watch": fullWatch,
		"ties": ties, "short_runs": shortRuns, "bad_input": badInput, "busy_rows": busyRows, "latest_ties": latestTies,
		"overtaken": overtaken,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, db)
		})
	}
}

var tables atomic.Int64

// rig is a table of (c, id, v), and the engine's part: it keeps the token and the latest ids.
type rig struct {
	Target
	t           *testing.T
	table, keys string
	schema      column.Schema

	queue    connectors.Queue
	receiver connectors.Receiver
	token    string
	ids      []string
	rows     []string
}

func newRig(t *testing.T, db Target, cursorType, keys string) *rig {
	r := &rig{Target: db, t: t, table: fmt.Sprint("polled_", tables.Add(1)), keys: keys}
	r.schema = column.Schema{{Name: "id", Type: column.BigInt.Type()}}
	db.Exec(t, fmt.Sprintf("CREATE TABLE %s (c %s, id BIGINT, v VARCHAR(40))", r.table, cursorType))
	t.Cleanup(r.stop)
	return r
}

// insert adds the ids from..to-1, and returns them as they are to come out.
func (r *rig) insert(from, to int, cursor func(id int) string) (rows []string) {
	var values []string
	for id := from; id < to; id++ {
		values, rows = append(values, fmt.Sprintf("(%s, %d)", cursor(id), id)), append(rows, fmt.Sprintf(`{"id":%d}`, id))
	}
	r.Exec(r.t, "INSERT INTO "+r.table+" (c, id) VALUES "+strings.Join(values, ", "))
	return rows
}

func byID(id int) string            { return fmt.Sprint(id) }
func all(c string) func(int) string { return func(int) string { return c } }

func (r *rig) newQueue() (connectors.Queue, error) {
	spec := connectortest.SourceSpec(fmt.Sprintf("{url: %q, table: %s, every: 50ms, %s}", r.URL, r.table, r.keys))
	spec.Schema = r.schema
	return r.Type.NewQueue(spec)
}

func (r *rig) stop() {
	if r.receiver != nil {
		_, _ = r.receiver.Close(), r.queue.Close()
	}
	r.receiver = nil
}

func (r *rig) restart() (err error) {
	r.stop()
	if r.queue, err = r.newQueue(); err == nil {
		r.receiver, err = r.queue.NewReceiver(r.token, func() {})
	}
	return err
}

// receive polls until done, or an error.
func (r *rig) receive(done func(empty bool) bool) error {
	if r.receiver == nil {
		if err := r.restart(); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		arrivals, err := r.receiver.Poll()
		for _, e := range arrivals.Envelopes {
			if r.token = cmp.Or(e.Token, r.token); e.ID == "" {
				continue
			}
			repeat := slices.Contains(r.ids, e.ID)
			r.ids = slices.DeleteFunc(r.ids, func(id string) bool { return id == e.ID })
			if r.ids = append(r.ids[max(0, len(r.ids)+1-r.queue.Describe().Remember):], e.ID); repeat || len(e.Records) == 0 {
				continue
			}
			if r.rows = append(r.rows, string(e.Records[0].Value)); e.Unusable != nil {
				r.rows[len(r.rows)-1] += " is unusable"
			}
		}
		if err != nil || done(arrivals.Empty) {
			return err
		}
	}
	return fmt.Errorf("waited in vain, with %d rows", len(r.rows))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// expect wants exactly these rows next, and no more from a new receiver.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	r.must(r.receive(func(empty bool) bool { return empty && len(r.rows) >= len(want) }))
	r.stop()
	r.must(r.receive(func(empty bool) bool { return empty }))
	if slices.Sort(r.rows); !slices.Equal(r.rows, slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("got %d rows, want %d:\n%v\n%v", len(r.rows), len(want), r.rows, want)
	}
	r.rows = nil
}

func (r *rig) fails(permanent bool, want string) {
	r.t.Helper()
	r.stop()
	if err := r.receive(func(bool) bool { return false }); errors.Is(err, connectors.ErrPermanent) != permanent || !strings.Contains(err.Error(), want) {
		r.t.Fatalf("got %v, want %q", err, want)
	}
	r.stop()
}
