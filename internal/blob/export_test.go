package blob

import (
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// SetStall shortens how long an S3 store waits for a silent server.
func SetStall(store Store, stall time.Duration) { store.(*bucket).stall = stall }

// LinkAndRemove is what stands in where a rename cannot refuse to overwrite.
var LinkAndRemove = linkAndRemove

// Trust makes an Azure store accept a test server's certificate.
func Trust(store Store, server *httptest.Server) {
	transport := store.(*container).httpClient().Transport.(*http.Transport)
	transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
}

// Endpoint returns where an Azure store's requests go.
func Endpoint(store Store) string { return store.(*container).endpoint.String() }

// HDFSReader reads size bytes of a file, for which content stands in.
func HDFSReader(content io.Reader, size int64) io.Reader {
	explain := func(err error) error { return new(cluster).explain(new(session), "read", "a", err) }
	return &hdfsReader{rest: io.LimitedReader{R: content, N: size}, explain: explain}
}
