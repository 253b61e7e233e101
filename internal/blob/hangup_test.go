package blob_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/storetest"
)

func isOutage(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("%s gave %v, which passes for the end of a file", what, err)
	}
}

func TestHangUpIsNoEndOfFile(t *testing.T) {
	azure := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<EnumerationResults/>") }))
	defer azure.Close()
	for name, p := range map[string]*storetest.Place{"S3": storetest.FakeS3(t), "Azure": storetest.AzureServer(t, azure.URL+"/fleet", "lake", "abcd")} {
		store, ctx := p.Store(t), t.Context()
		if err := store.Put(ctx, "a", []byte("content")); err != nil {
			t.Fatal(err)
		}
		for _, cut := range storetest.Cuts() {
			p.Intercept(cut.HangUp)
			at := fmt.Sprintf("%s, cut %s: ", name, cut)
			_, err := blob.ReadAll(ctx, store, "a", 0, blob.ToEnd)
			isOutage(t, at+"Read", err)
			_, err = store.List(ctx, "", true)
			isOutage(t, at+"List", err)
			if cut == storetest.BeforeReply {
				_, err = store.Stat(ctx, "a")
				isOutage(t, at+"Stat", err)
				isOutage(t, at+"Put", store.Put(ctx, "b", nil))
			}
		}
	}
}

func TestHDFSFileEndsOnlyAtItsSize(t *testing.T) {
	for _, failure := range []error{io.EOF, io.ErrUnexpectedEOF, fmt.Errorf("data node: %w", io.EOF)} {
		_, err := io.ReadAll(blob.HDFSReader(io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(failure)), 3))
		isOutage(t, failure.Error(), err)
	}
	if data, err := io.ReadAll(blob.HDFSReader(iotest.DataErrReader(strings.NewReader("abc")), 3)); string(data) != "abc" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
}
