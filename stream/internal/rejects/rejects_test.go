package rejects

import "testing"

// A timestamp of 0 would be taken for 1970, and the replayed row for one that is dated too far ahead.
func TestARecordKeepsItsTimestampOrItsLackOfOne(t *testing.T) {
	for line, want := range map[string]int64{
		`{"reason":"decode","timestamp":"1970-01-01T00:00:01Z"}`: 1_000_000,
		`{"reason":"decode","timestamp":null}`:                   -1,
		`{"reason":"decode"}`:                                    -1,
	} {
		if reject, _, err := parse([]byte(line)); err != nil || reject.Record.Timestamp != want {
			t.Errorf("%s: got %d, %v; want %d", line, reject.Record.Timestamp, err, want)
		}
	}
}
