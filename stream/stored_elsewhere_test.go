package stream_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/stream"
)

func without(part string) func([]storeWrite) []storeWrite {
	return func(writes []storeWrite) []storeWrite {
		return slices.DeleteFunc(writes, func(w storeWrite) bool { return strings.Contains(w.URL, part) })
	}
}

// A file that is staged in S3 has an upload and spare parts, and either would hide that the other is not found.
func TestAStoredUploadIsPublishedFromWhatIsLeftOfIt(t *testing.T) {
	t.Parallel()
	everyFixture(t, "stores", "the upload alone, as on AWS", func(f *fixture) {
		f.forgeWrites("s3", without(".staged.1"))
		f.resume()
	})
	everyFixture(t, "stores", "the spares alone", func(f *fixture) {
		f.forgeWrites("s3", func(writes []storeWrite) []storeWrite {
			for _, w := range writes {
				name, _, isPart := strings.Cut(w.URL, "?partNumber=")
				if isPart && !slices.ContainsFunc(writes, func(w storeWrite) bool { return strings.HasPrefix(w.URL, name+"?uploadId=") }) {
					writes = append(writes, storeWrite{Method: "DELETE", URL: name + "?" + w.URL[strings.Index(w.URL, "uploadId="):]})
				}
			}
			return writes
		})
		f.resume()
	})
	// Only the file's trace tells this from a file that a reader has taken.
	everyFixture(t, "stores", "nothing, as in Azure after a week", func(f *fixture) {
		f.forgeWrites("azure", without("comp=block"))
		f.startServers()
		if err := f.try(onceOnly); !errors.Is(err, connectors.ErrPermanent) || !strings.Contains(err.Error(), "cannot publish abfss://lake@fleet/out/azure/part-") {
			f.Errorf("got %v, want a stop that names the file", err)
		}
	})
}

// forgeText replaces a text in the latest checkpoints, from a mark on. It returns a check that they still have the new one.
func (f *fixture) forgeText(mark, old, now string) (expectKept func()) {
	count := func() (n int) {
		list, err := f.load().Checkpoints(f.Context())
		f.check(err)
		for _, checkpoint := range list {
			n += bytes.Count(checkpoint.Content, []byte(now))
		}
		return n
	}
	f.forgeCheckpoints(func(_, text string) string {
		if before, after, found := strings.Cut(text, mark); found {
			return before + mark + strings.ReplaceAll(after, old, now)
		}
		return text
	})
	forged := count()
	return func() {
		if kept := count(); forged == 0 || kept == 0 {
			f.Errorf("the checkpoints had %s %d times, and now %d", now, forged, kept)
		}
	}
}

func TestANewerTokenOrNoteIsRefused(t *testing.T) {
	t.Parallel()
	const token, newerToken = `"token":"1:`, `"token":"2:`
	for name, c := range map[string]struct {
		fixture, mark, old, now string
		// kept gives what must not change.
		kept func(*fixture) map[string]storedFile
	}{
		"a file staged in S3":    {"stores", `"s3":{"`, token, newerToken, func(f *fixture) map[string]storedFile { return f.s3.objects(f, "out/s3") }},
		"a file staged in Azure": {"stores", `"azure":{"`, token, newerToken, func(f *fixture) map[string]storedFile { return f.azure.objects(f, "out") }},
		"a Kinesis position":     {"queues", "", `{\"v\":1,`, `{\"v\":2,`, func(f *fixture) map[string]storedFile { return f.files("out/records") }},
		"the note of a file":     {"files", "", `{\"v\":1,`, `{\"v\":2,`, func(f *fixture) map[string]storedFile { return f.files("drops") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := latestFixture(t, c.fixture)
			f.startServers()
			expectKept, before := f.forgeText(c.mark, c.old, c.now), c.kept(f)
			f.refusedAsNewer(f.try(onceOnly))
			f.sameFiles(before, c.kept(f), true)
			expectKept()
		})
	}
}

func TestANewerInboxOrBucketIsRefused(t *testing.T) {
	t.Parallel()
	for name, forge := range map[string]func(*fixture){
		"queues": func(f *fixture) {
			f.forgeLog(func(segments []forgedSegment) {
				for _, s := range segments {
					for _, block := range s.blocks {
						if bytes.Contains(f.unframed(block), []byte("colour")) {
							block[0]++
						}
					}
				}
			})
		},
		"spilled": func(f *fixture) {
			// After the slot, an entry's key has its bucket, whose lowest bits count its splits, and its kind.
			f.forgeEntries(func(key, value []byte) {
				if key[0] == 'k' && key[6]&15 > 0 && key[7] == 1 {
					value[0]++
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := latestFixture(t, name)
			f.startServers()
			forge(f)
			f.check(os.RemoveAll(f.path("local")))
			before := f.neededSegments()
			f.refusedAsNewer(f.try(stream.RunOptions{Drain: true}))
			f.sameFiles(before, f.files("commits/log"), false)
		})
	}
}

func TestANewerBackfillIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := latestFixture(t, "backfill")
	f.forgeWrites("s3", func(writes []storeWrite) []storeWrite {
		for _, w := range writes {
			if bytes.HasPrefix(w.Body, []byte("weirlog")) {
				w.Body[len("weirlog")]++
			}
		}
		return writes
	})
	f.startServers()
	before := f.s3.objects(f, "")
	err := f.backfill().Run(t.Context())
	if f.refusedAsNewer(err); err != nil && strings.Contains(err.Error(), "--forget") {
		t.Errorf("%v would have the commits deleted", err)
	}
	f.sameFiles(before, f.s3.objects(f, ""), true)
}
