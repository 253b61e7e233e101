package files_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/storetest"
)

// Each request of a reading fails in turn, at each point of its reply.
func TestHangUpsLoseNoRecord(t *testing.T) {
	// tries is how often the S3 client sends a request before it reports a failure.
	const tries = 3
	// Only a small file is fetched whole before it is read.
	for size, padding := range map[string]int{"small": 1, "large": 400_000} {
		for _, cut := range storetest.Cuts() {
			t.Run(fmt.Sprint(size, " file, cut ", cut), func(t *testing.T) {
				t.Parallel()
				d := drop{t, storetest.FakeS3(t), ""}
				d.put("a.csv", "n,padding\n"+strings.Repeat("1,"+strings.Repeat("x", padding)+"\n", 3))
				all, places, err := d.read(origin, origin)
				if d.ok(err); len(all) != 3 {
					t.Fatalf("%d records", len(all))
				}
				// The first position that has the file was committed before any of its records.
				entered := places[slices.IndexFunc(places, func(p connectors.Position) bool { return p.Offset > 0 })-1]
				for name, from := range map[string]connectors.Position{"new": origin, "entered": entered, "half read": {Offset: 1, Token: entered.Token}} {
					for first := int64(1); ; first++ {
						var requests atomic.Int64
						d.place.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
							if n := requests.Add(1); n >= first && n < first+tries {
								cut.HangUp(w, r, server)
							}
							w.Header().Set("Connection", "close") // a failure on a connection that was kept is retried unseen
							server.ServeHTTP(w, r)
						})
						if got, _, err := d.read(from, from); !slices.Equal(got, all[from.Offset:]) {
							t.Errorf("%s, from request %d: %d records of %d, and %v", name, first, len(got), len(all[from.Offset:]), err)
						}
						if requests.Load() < first {
							break
						}
					}
				}
			})
		}
	}
}
