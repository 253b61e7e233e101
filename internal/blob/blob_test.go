package blob_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/storetest"
)

func TestDisk(t *testing.T)   { storetest.Store(t, storetest.Disk) }
func TestFakeS3(t *testing.T) { storetest.Store(t, storetest.FakeS3) }

func says(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, phrase)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for url, want := range map[string]string{
		"":                                    "empty",
		"adl://a.azuredatalakestore.net/x":    "retired in February 2024; use a Gen2 account, as abfss://",
		"wasbs://c@a.blob.core.windows.net/x": "write abfss://",
		"abfss://a.dfs.core.windows.net/c/x":  "CONTAINER@ACCOUNT",
		"abfss://c@a.dfs.core.windows.net/x?sig=hunter2": "azure.sas_token",
		"abfss://c:hunter2@a/x":                          "no credentials",
		"abfss://c@a/x/../y":                             "does not resolve",
		"abfss://c@a/x./y":                               "ends in a dot",
		"hdfs://me:hunter2@namenode/x":                   "hdfs.user",
		"hdfs://nn1:8020,nn2:8020/x":                     "hdfs.namenodes",
		"hdfs://namenode/12:00":                          "colon",
		"hdfs:/x":                                        "two slashes",
		"gs://b/x":                                       "unknown kind",
		"s3:/lake":                                       "two slashes",
		"s3:///x":                                        "BUCKET",
		"s3://minio:9000/lake":                           "s3.endpoint",
		"s3://me:hunter2@lake/x":                         "no credentials",
		"s3://lake/a/../b":                               "does not resolve",
		"file://out":                                     "absolute",
	} {
		_, err := blob.Open(url, blob.Options{})
		says(t, err, want)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	p := storetest.FakeS3(t)
	for code, want := range map[string]string{
		"NoSuchBucket":          "does not exist",
		"SignatureDoesNotMatch": "refused the credentials",
		"AccessDenied":          "denied the permission to list",
		"PermanentRedirect":     "set s3.region",
	} {
		p.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { storetest.Refuse(w, r, 403, code) })
		says(t, p.Store(t).Check(t.Context(), true), want, `bucket "lake" at http://127.0.0.1:`)
	}

	p.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	silent := p.Store(t)
	blob.SetStall(silent, 50*time.Millisecond)
	says(t, silent.Check(t.Context(), false), `cannot reach bucket "lake"`, "timeout")
}

func TestDefaultCredentials(t *testing.T) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		storetest.Refuse(w, r, 400, strings.Fields(r.Header.Get("Authorization"))[1])
	}))
	defer server.Close()
	store, _ := blob.Open("s3://lake", blob.Options{S3: blob.S3Options{Endpoint: server.URL}})
	says(t, store.Check(t.Context(), false), `no credentials for bucket "lake" at `+server.URL, "AWS_ACCESS_KEY_ID")

	t.Setenv("AWS_ACCESS_KEY_ID", "someone")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	says(t, store.Check(t.Context(), false), "Credential=someone/", "/us-east-1/")
}

func TestPublishAfterACrashBetweenLinkAndRemove(t *testing.T) {
	p := storetest.Disk(t)
	store, draft := p.Store(t), blob.Draft{Area: "_weir/w", Name: "a.jsonl"}
	staged, final := filepath.Join(p.URL, draft.Trace()), filepath.Join(p.URL, draft.Name)
	if err := errors.Join(store.PutIfAbsent(t.Context(), draft.Trace(), []byte("abc")), os.Link(staged, final)); err != nil {
		t.Fatal(err)
	}
	if err := blob.LinkAndRemove(staged, final); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a link over a file: %v", err)
	}
	if err := store.Publish(t.Context(), draft, 4, ""); !errors.Is(err, blob.ErrLost) {
		t.Errorf("a file cut short: %v", err)
	}
	if err := store.Publish(t.Context(), draft, 3, ""); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(p.URL); len(left) != 1 || left[0].Name() != draft.Name {
		t.Errorf("left: %v", left)
	}
}

func TestAFileStandsInForOneThatIsLost(t *testing.T) {
	p := storetest.Disk(t)
	store, draft := p.Store(t), blob.Draft{Area: "_weir/w", Name: "a.jsonl"}
	if err := store.Put(t.Context(), draft.Trace(), []byte("abc")); err != nil {
		t.Fatal(err)
	}
	if err := store.Publish(t.Context(), draft, 4, ""); !errors.Is(err, blob.ErrLost) {
		t.Errorf("a file cut short: %v", err)
	}
	if err := errors.Join(store.Put(t.Context(), draft.Name, nil), store.Publish(t.Context(), draft, 4, "")); err != nil {
		t.Fatal(err)
	}
	if left := p.Names(t, ""); len(left) != 1 || len(p.Content(t, draft.Name)) > 0 {
		t.Errorf("left: %v", left)
	}
}
