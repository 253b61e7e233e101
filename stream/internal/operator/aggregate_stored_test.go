package operator

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/stored"
)

var newBuckets = flag.String("stored.write", "", "add a fixture of spilled buckets under this name, such as v2")

// storedBuckets is a shard that has spilled, and was stopped in the middle of an emission.
type storedBuckets struct {
	// Entries has each key and value.
	Entries [][2][]byte
	// Emitted has the rows until then, and Want the result of a shard that neither spilled nor stopped.
	Emitted, Want []string
}

const bucketsWatermark = 10 * second

func bucketsOperator(mode Mode) *Aggregate {
	op := byKey(mode, slidingSeconds(20, 10, 0), callOf("sum", false, eventColumn("n")))
	op.emitRows = 2
	return op
}

// bucketsInput returns one of four parts. Each of the last two leaves most groups as they are.
func bucketsInput(op *Aggregate, part int64) [][]byte {
	var events []event
	for key := int64(0); key < 200; key += []int64{1, 2, 3, 7}[part] {
		events = append(events, event{ts: 5 * part * second, key: fmt.Sprint(key), n: 1 + key<<part, offset: 1000*part + key, watermark: math.MinInt64})
	}
	return blocksOf(op, events...)
}

// finalRows sorts rows, and but in append mode keeps only the last of each group.
func finalRows(mode Mode, rows []string) []string {
	if mode == Append {
		return slices.Sorted(slices.Values(rows))
	}
	last := map[string]string{}
	for _, row := range rows {
		last[row[:strings.LastIndexByte(row, '|')]] = row
	}
	return slices.Sorted(maps.Values(last))
}

// emitSaving emits until nothing is due, or until it has so many rows.
func emitSaving(s *shelvedShard, watermark int64, most int) (rows []string) {
	for more := true; more && len(rows) < most && s.Err() == nil; s.Save(s) {
		more = s.Emit(watermark, func(batch *column.Batch, _ []Failure) bool {
			rows = append(rows, groupLines(batch)...)
			return len(rows) < most
		})
	}
	return rows
}

func spillAndStop(t *testing.T, mode Mode) (b storedBuckets) {
	op := bucketsOperator(mode)
	plain, s := op.NewKeyed(), newShelvedShard(op)
	for part := range int64(4) {
		mergeAll(t, plain, bucketsInput(op, part))
	}
	b.Want = finalRows(mode, emitAll(plain, math.MaxInt64))

	s.Limit(0, 150)
	mergeAll(t, s, bucketsInput(op, 0))
	for range 400 { // each commit splits a little
		s.Save(s)
		b.Emitted = append(b.Emitted, emitSaving(s, math.MinInt64, math.MaxInt)...)
	}
	b.Emitted = finalRows(mode, b.Emitted)
	mergeAll(t, s, bucketsInput(op, 1))
	b.Emitted = append(b.Emitted, emitSaving(s, bucketsWatermark, 25)...)
	mergeAll(t, s, bucketsInput(op, 2))
	s.Save(s)
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		b.Entries = append(b.Entries, [2][]byte{[]byte(key), s.entries[key]})
	}
	return b
}

func addBuckets(t *testing.T, name string) {
	all := map[string]storedBuckets{}
	for _, mode := range []Mode{Append, Update, Complete} {
		all[mode.String()] = spillAndStop(t, mode)
	}
	file, err := os.OpenFile("testdata/stored/"+name+".json.gz", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		t.Fatalf("give the next free name, since a fixture is never written again: %v", err)
	}
	zip := gzip.NewWriter(file)
	surely(0, errors.Join(json.NewEncoder(zip).Encode(all), zip.Close(), file.Close()))
}

// resumeBuckets returns the rows that follow, with the last part of the input.
func resumeBuckets(t *testing.T, mode Mode, entries [][2][]byte) ([]string, error) {
	op := bucketsOperator(mode)
	s := newShelvedShard(op)
	for _, e := range entries {
		s.Put(e[0], e[1])
		if err := s.Index(e[0], len(e[1])); err != nil {
			return nil, err
		}
	}
	mergeAll(t, s, bucketsInput(op, 3))
	rows := emitSaving(s, math.MaxInt64, math.MaxInt)
	return rows, s.Err()
}

func TestStoredBucketsResume(t *testing.T) {
	if *newBuckets != "" {
		addBuckets(t, *newBuckets)
	}
	files, _ := filepath.Glob("testdata/stored/v*.json.gz")
	kinds, deepest := map[byte]bool{}, 0
	for _, file := range files {
		var all map[string]storedBuckets
		surely(0, json.NewDecoder(surely(gzip.NewReader(bytes.NewReader(surely(os.ReadFile(file)))))).Decode(&all))
		for _, mode := range []Mode{Append, Update, Complete} {
			b := all[mode.String()]
			rows, err := resumeBuckets(t, mode, b.Entries)
			if got := finalRows(mode, slices.Concat(b.Emitted, rows)); err != nil || !slices.Equal(got, b.Want) {
				t.Errorf("%s, %s: %v\n got %q\nwant %q", file, mode, err, got, b.Want)
			}
			// The last entry of each kind is given a version from the far future.
			last := map[byte]int{}
			for i, e := range b.Entries {
				last[e[0][2]], kinds[e[0][2]], deepest = i, true, max(deepest, int(e[0][1]&15))
			}
			for kind, i := range last {
				newer := slices.Clone(b.Entries)
				newer[i][1] = slices.Concat([]byte{100}, newer[i][1][1:])
				if _, err := resumeBuckets(t, mode, newer); !errors.Is(err, stored.ErrNewer) {
					t.Errorf("%s, %s, a newer entry of kind %d: got %v", file, mode, kind, err)
				}
			}
		}
	}
	if len(kinds) < 4 || deepest < 2 {
		t.Errorf("the fixtures have only entries of the kinds %v, in buckets that split %d times", kinds, deepest)
	}
}
