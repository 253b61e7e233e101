package blob_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/storetest"
)

func TestAListingThatIsCutShortIsAnError(t *testing.T) {
	const start = "<ListBucketResult><Name>lake</Name><IsTruncated>true</IsTruncated><Contents><Key>some/prefix/a</Key></Contents>"
	for name, reply := range map[string]string{
		"an empty reply":              "",
		"a page of the first version": start + "<NextMarker>some/prefix/a</NextMarker></ListBucketResult>",
	} {
		p := storetest.FakeS3(t)
		p.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, reply) })
		if objects, err := p.Store(t).List(t.Context(), "", true); err == nil || !strings.Contains(err.Error(), "ListObjectsV2") {
			t.Errorf("%s gave %v and %v", name, objects, err)
		}
	}
}

func TestMoveDeletesNoFileThatCameMeanwhile(t *testing.T) {
	for _, next := range []string{"a longer one", "two"} {
		p := storetest.FakeS3(t)
		store, ctx := p.Store(t), t.Context()
		if err := store.Put(ctx, "in/a", []byte("one")); err != nil {
			t.Fatal(err)
		}
		var replaced atomic.Bool
		p.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "done/a") && replaced.CompareAndSwap(false, true) {
				if err := store.Put(ctx, "in/a", []byte(next)); err != nil {
					t.Error(err)
				}
			}
			server.ServeHTTP(w, r)
		})
		if err := blob.Move(ctx, store, "in/a", store, "done/a"); err != nil {
			t.Fatal(err)
		}
		if got := string(p.Content(t, "done/a")) + ", " + string(p.Content(t, "in/a")); got != "one, "+next {
			t.Errorf("the files hold %s", got)
		}
	}
}
