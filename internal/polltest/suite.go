package polltest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/formats/column"
)

func conformance(t *testing.T, db Target) {
	connectortest.TestQueue(t, func(t *testing.T) connectortest.Queue {
		r, next := newRig(t, db, "BIGINT", "cursor: c"), 0
		r.schema = append(r.schema, column.Field{Name: "v", Type: column.String.Type()})
		// The ids are text here, so that the table can hold a bad one.
		db.Exec(t, fmt.Sprintf("DROP TABLE %s; CREATE TABLE %[1]s (c BIGINT, id VARCHAR(40), v VARCHAR(40))", r.table))
		h := connectortest.Queue{New: r.newQueue, Feed: func(values ...string) {
			var rows []string
			for _, value := range values {
				var row connectortest.Row
				id := "bad"
				if json.Unmarshal([]byte(value), &row) == nil {
					id = fmt.Sprint(row.ID)
				}
				rows, next = append(rows, fmt.Sprintf("(%d, '%s', '%s')", next, id, row.V)), next+1
			}
			db.Exec(t, "INSERT INTO "+r.table+" VALUES "+strings.Join(rows, ", "))
		}}
		if db.Address != "" {
			h.Proxy = connectortest.NewProxy(t)
			h.Proxy.Forward(db.Address)
			r.URL = strings.Replace(db.URL, db.Address, h.Proxy.Address(), 1)
		}
		return h
	})
}

// cursorTypes pages through values that a float or a careless format would blur, three rows to each, with a restart midway.
func cursorTypes(t *testing.T, db Target) {
	for cursorType, format := range map[string]string{
		"BIGINT": "90071992547409%02d", "DECIMAL(30,4)": "90071992547409.00%02d", "VARCHAR(40)": "'it''s é %02d'",
		db.Timestamp: "'2026-01-01 10:00:00.0000%02d'", "DATE": "'20%02d-01-01'",
	} {
		if db.Address == "" && strings.HasPrefix(cursorType, "DECIMAL") {
			format = "1.%02d" // SQLite keeps a float
		}
		cursor := func(id int) string { return fmt.Sprintf(format, id/3) }
		for _, key := range []string{"[]", "[id]"} {
			r := newRig(t, db, cursorType, "cursor: C, late: 0s, watch_rows: 8, key: "+key)
			want := r.insert(0, 40, cursor)
			r.must(r.receive(func(bool) bool { return len(r.rows) > 0 }))
			r.stop()
			r.expect(want...)
			r.expect(r.insert(40, 44, cursor)...)
			r.stop()
		}
	}
}

func lateRows(t *testing.T, db Target) {
	r := newRig(t, db, "BIGINT", "cursor: c, late: 1h")
	r.expect(r.insert(10, 20, byID)...)
	r.expect(r.insert(5, 7, byID)...)
	r.stop()
	r.expect(slices.Concat(r.insert(0, 2, byID), r.insert(30, 32, all("15")), r.insert(15, 16, byID), r.insert(15, 16, byID))...)

	r = newRig(t, db, "BIGINT", "cursor: c, key: id, start: latest")
	r.insert(0, 5, byID)
	r.expect()
	r.stop()
	r.expect(r.insert(5, 7, byID)...)
	r.stop()
	db.Exec(t, "UPDATE "+r.table+" SET v = 'changed'; UPDATE "+r.table+" SET c = 9 WHERE id = 1")
	r.expect(`{"id":1}`)
}

// fullWatch has rows wait, and so still finds one that commits below them.
func fullWatch(t *testing.T, db Target) {
	r := newRig(t, db, "BIGINT", "cursor: c, late: 1h, watch_rows: 8")
	want := r.insert(10, 100, byID)
	r.must(r.receive(func(bool) bool { return len(r.rows) >= 8 }))
	want = append(want, r.insert(1, 2, byID)...)
	r.must(r.receive(func(bool) bool { return slices.Contains(r.rows, `{"id":1}`) }))
	if len(r.rows) != 9 {
		t.Fatalf("watch_rows: 8 let through %v", r.rows)
	}
	r.keys = "cursor: c, late: 100ms, watch_rows: 8"
	r.stop()
	r.expect(want...)
}

func ties(t *testing.T, db Target) {
	r := newRig(t, db, "BIGINT", "cursor: c, late: 0s, watch_rows: 8")
	want := r.insert(0, 50, all("1"))
	r.fails(true, "more than 8 rows have c = 1")
	r.keys += ", key: id"
	r.expect(want...)
	r.expect(r.insert(50, 80, all("1"))...)
	r.expect(r.insert(0, 3, all("2"))...)
}

// busyRows has a row stay above the floor while its neighbours change more often than the engine remembers.
func busyRows(t *testing.T, db Target) {
	for keys, change := range map[string]string{"late: 1h, key: id": "c = c + 1, ", "late: 0s": ""} {
		r := newRig(t, db, "BIGINT", "cursor: c, watch_rows: 8, "+keys)
		r.expect(r.insert(0, 7, all("1"))...)
		for round := 1; len(r.rows) <= r.queue.Describe().Remember; round++ {
			db.Exec(t, "UPDATE "+r.table+" SET "+change+"id = id + 10 WHERE id > 0")
			r.must(r.receive(func(bool) bool { return len(r.rows) >= 6*round }))
		}
		r.rows = nil
		r.stop()
		r.expect()
	}
}

// overtaken has more new rows sort below the known ones than the engine remembers.
func overtaken(t *testing.T, db Target) {
	r := newRig(t, db, "BIGINT", "cursor: c, late: 0s, watch_rows: 8, key: id")
	r.expect(r.insert(1000, 1003, all("1"))...)
	r.expect(r.insert(0, 200, all("1"))...)
}

// latestTies passes over the rows that are there, and not over those that come to share their cursor.
func latestTies(t *testing.T, db Target) {
	for key, there := range map[string]int{"[]": 5, "[id]": 50} {
		r := newRig(t, db, "DATE", "cursor: c, start: latest, watch_rows: 8, key: "+key)
		r.insert(0, 20, all("'2026-01-01'"))
		r.insert(20, 20+there, all("'2026-01-02'"))
		r.expect()
		r.expect(r.insert(100, 102, all("'2026-01-02'"))...)
	}
}

// shortRuns are each over long before `late`, and still move on.
func shortRuns(t *testing.T, db Target) {
	r := newRig(t, db, "BIGINT", "cursor: c, late: 1s")
	r.expect(r.insert(0, 10, byID)...)
	r.stop()
	time.Sleep(time.Second)
	r.expect()
	r.stop()
	r.ids = nil
	r.expect(`{"id":9}`) // only the highest is still watched
	db.Exec(t, "DELETE FROM "+r.table+" WHERE c > 4")
	r.expect(r.insert(20, 21, byID)...)
}

func badInput(t *testing.T, db Target) {
	r := newRig(t, db, "BIGINT", "cursor: cc")
	r.fails(true, `cursor: there is no column "cc"; did you mean "c"?`)
	db.Exec(t, "INSERT INTO "+r.table+" VALUES (1, NULL, '7'), (2, 2, 'seven'), (NULL, 3, '8')")
	r.keys, r.schema = "cursor: c, key: id", column.Schema{{Name: "v", Type: column.Int.Type()}}
	r.fails(false, "a row whose c is 1 has a NULL in its key")
	r.keys = "cursor: c"
	r.expect(`{"v":7}`, `{"v":"seven"} is unusable`)
	r.keys = "cursor: id"
	r.fails(true, "its position is by c, and it now goes by id")
	r.token = `{"version":2}`
	r.fails(true, "a newer weir")
}
