package sqldb

import (
	"database/sql"
	"slices"
	"testing"
	"time"
)

// Positions and ids are stored formats. Add those of later versions, and never change these.
// They are in no archive, since SQLite gives no cursor as a time.

// storedTime is as a driver two hours east of UTC gives it.
var storedTime = time.Date(2025, 1, 2, 0, 30, 0, 123456000, time.FixedZone("", 2*3600))

func TestAStoredPositionWithATimeResumes(t *testing.T) {
	for _, c := range []struct{ typeName, token, bound string }{
		{
			"timestamptz",
			`{"version":1,"order":["at","id"],"floor":["t2025-01-01T22:30:00.123456Z"],"open":true,"mark":{"at":["t2025-01-01T22:30:01.123456Z","i7"],"time":"2025-01-02T01:00:00Z"}}`,
			"2025-01-01T22:30:00.123456Z",
		},
		{
			"timestamp",
			`{"version":1,"order":["at","id"],"floor":["t2025-01-02T00:30:00.123456Z"],"open":true,"mark":{"at":["t2025-01-02T00:30:01.123456Z","i7"],"time":"2025-01-02T01:00:00Z"}}`,
			"2025-01-02T00:30:00.123456Z",
		},
	} {
		p := &poller{source: &source{order: []string{"at", "id"}}}
		if err := p.restore(c.token); err != nil {
			t.Fatal(err)
		}
		// The poller compares these texts with those of the rows that it reads.
		top := point{spell(storedTime.Add(time.Second), c.typeName), spell(int64(7), "bigint")}
		if !slices.Equal(p.Floor, point{spell(storedTime, c.typeName)}) || len(p.marks) != 1 || !slices.Equal(p.marks[0].At, top) {
			t.Errorf("%s: the floor is %v and the marks are %v", c.typeName, p.Floor, p.marks)
		}
		from, err := unspell(p.Floor[0])
		if at, _ := from.(time.Time); err != nil || p.floor().op != ">=" || at.Format(time.RFC3339Nano) != c.bound {
			t.Errorf("%s: it reads what is %s %v: %v", c.typeName, p.floor().op, from, err)
		}
	}
}

func TestTheIDsOfRowsAreAStoredFormat(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	// Only a driver can describe a column.
	rows, err := db.QueryContext(t.Context(), "CREATE TABLE t (at TIMESTAMPTZ, id BIGINT, day DATETIME, x DOUBLE, s TEXT, b BLOB, ok BOOL, n INT); SELECT * FROM t")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil || rows.Err() != nil {
		t.Fatal(err, rows.Err())
	}
	row := []any{storedTime, int64(7), storedTime, 1.5, "é", []byte{0xff}, true, nil}
	for want, key := range map[string][]string{"71b18b5c2a5a150f94b46bd7d2261ac9": {"id"}, "75d312353788d5d43d2e2e29fb71c6a6": nil} {
		p := &poller{source: &source{config: sourceConfig{Key: key}, order: append([]string{"at"}, key...)}, encoder: &rowEncoder{}}
		if got := p.identify(types, row).String(); got != want {
			t.Errorf("with the key %v: got %s, want %s", key, got, want)
		}
	}
}
