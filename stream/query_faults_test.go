package stream_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/stream"
)

// door stands at a replica's advertised address. It fails so many requests for shards, or lets them hang.
type door struct {
	to    atomic.Pointer[url.URL]
	fail  atomic.Int64
	hangs atomic.Bool
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch shards := r.URL.Path == "/v1/query/shards"; {
	case shards && d.hangs.Load():
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	case d.to.Load() == nil || shards && d.fail.Add(-1) >= 0:
		http.Error(w, "shut", http.StatusServiceUnavailable)
	default:
		proxy := httputil.NewSingleHostReverseProxy(d.to.Load())
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		proxy.ServeHTTP(w, r)
	}
}

func TestQueryWithAReplicaMissing(t *testing.T) {
	t.Parallel()
	f, d := newFleet(t, totalsQuery), new(door)
	front := httptest.NewServer(d)
	t.Cleanup(front.Close)
	east := f.start("name: east", stream.RunOptions{})
	west := f.start(fmt.Sprintf("name: west, advertise: %q", front.Listener.Addr()), stream.RunOptions{})
	behind, err := url.Parse(west.url)
	kafkatest.Check(t, err)
	d.to.Store(behind)
	f.share(east, west)
	f.drive(100)
	const count = "SELECT count(*) AS n FROM totals"
	east.answers(count, `{"n":100}`)
	var wests []int
	for _, shard := range west.Status().Shards {
		wests = append(wests, shard.Shard)
	}
	slices.Sort(wests)

	// Two retries outlast two failures, and not three. To wait for all outlasts any number.
	lenient := f.load("query: {wait_for_all: false, retries: 2, retry_pause: 5ms}")
	d.fail.Store(2)
	answer, err := lenient.ask(count)
	if kafkatest.Check(t, err); answer.Partial || d.fail.Load() >= 0 {
		t.Errorf("after two failures: %+v", answer)
	}
	d.fail.Store(3)
	answer, err = lenient.ask(count)
	kafkatest.Check(t, err)
	if !answer.Partial || len(answer.Missing) != 1 || !slices.Equal(answer.Missing[0].Shards, wests) || answer.Missing[0].Pipeline != "fleet" {
		t.Fatalf("without the shards %v: %+v", wests, answer)
	}
	wantMatch(t, rowsOf(answer)+answer.Missing[0].Reason, `^{"n":[3-6]\d}west: 503`)
	d.fail.Store(6)
	f.load("query: {retries: 0, retry_pause: 5ms}").answers(count, `{"n":100}`)

	d.hangs.Store(true)
	hasty := f.load("query: {timeout: 300ms}")
	err = hasty.fails(stream.QueryRequest{SQL: count}, fmt.Sprintf("the shards %v within admin.query.timeout, 300ms (west: it did not answer in time)", wests))
	kafkatest.WantError(t, err, "--partial")
	kafkatest.Until(t, "a partial answer in time", func() bool {
		answer, err := hasty.Query(t.Context(), stream.QueryRequest{SQL: count, WaitForAll: new(false)})
		return err == nil && answer.Partial && slices.Equal(answer.Missing[0].Shards, wests)
	})

	// A member that left is listed, also by a command that starts afterwards, and its shards are answered for.
	states := func(m *fleetMember) string {
		overview, err := m.Overview(t.Context())
		kafkatest.Check(t, err)
		var all []string
		for _, r := range overview.Replicas {
			all = append(all, r.Name+" "+r.Phase)
		}
		return strings.Join(all, ", ")
	}
	kafkatest.Until(t, "both to be up", func() bool { return states(east) == "east running, west running" })
	west.stop()
	east.answers(count, `{"n":100}`)
	kafkatest.Until(t, "west to be gone", func() bool { return states(east) == "east running, west gone" })
	wantMatch(t, east.call(http.DefaultClient, "GET /v1/replicas", ""), `^200 .*"name":"west".*"state":"gone","gone_at":"2`)
	kafkatest.Until(t, "a new command to know", func() bool { return states(f.load("")) == "east running, west gone" })
	brief := f.load("gone_for: 200ms")
	kafkatest.Until(t, "west to be forgotten", func() bool { return states(brief) == "east running" })

	east.stop()
	_ = lenient.fails(stream.QueryRequest{SQL: count}, "no replica is running")
}

func TestQueryRefusesReplicasThatDisagree(t *testing.T) {
	t.Parallel()
	f := newFleet(t, totalsQuery)
	f.drive(3)
	old := f.start("", stream.RunOptions{})
	f.share(old)
	const sql = "SELECT sum(km) AS km FROM totals"
	old.answers(sql, `{"km":6}`)
	f.queries = strings.Replace(totalsQuery, "sum(km)", "sum(km) * 1000", 1)
	edited := f.start("", stream.RunOptions{})
	kafkatest.Until(t, "both to be members", func() bool { return len(old.Status().Members) == 2 && len(edited.Status().Members) == 2 })
	for _, m := range []*fleetMember{old, edited} {
		wantMatch(t, m.post(f.body(sql)), `^409 .*disagree on the plan`)
	}
	old.stop()
	f.share(edited)
	edited.answers(sql, `{"km":6000}`)
}

// selfSigned returns a certificate for 127.0.0.1 and its key, in PEM.
func selfSigned(t *testing.T) (cert, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	kafkatest.Check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	kafkatest.Check(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	kafkatest.Check(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestQueryWithATokenAndTLS(t *testing.T) {
	t.Parallel()
	f := newFleet(t, totalsQuery)
	cert, key := selfSigned(t)
	secure := fmt.Sprintf("tls: {ca: %q, cert: %[1]q, key: %q}, ", cert, key)
	east, west := f.start(secure+"token: s3cret-token", stream.RunOptions{}), f.start(secure+"token: s3cret-token", stream.RunOptions{})
	f.share(east, west)
	f.drive(100)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	const count = "SELECT count(*) AS n FROM totals"
	bearer := []string{"Authorization", "Bearer s3cret-token"}
	wantMatch(t, east.url+" "+east.call(client, "POST /v1/query", f.body(count), bearer...), `^https://\S+ 200 .*{"n":100}`)
	wantMatch(t, east.call(client, "POST /v1/query", f.body(count), append(bearer, "Sec-Fetch-Site", "cross-site")...), `^403`)
	wantMatch(t, east.call(client, "POST /v1/query", f.body("SELECT * FROM `s3cret-token`"), bearer...), `^400 .*unknown table \[redacted\]`)
	for _, route := range []string{
		"GET /", "GET /page/main.js", "GET /metrics", "GET /v1/status", "GET /v1/overview", "GET /v1/replicas", "GET /v1/replicas/gone",
		"POST /v1/query", "GET /v1/query/tables", "POST /v1/query/shards",
	} {
		wantMatch(t, route+" "+west.call(client, route, ""), `^\S+ \S+ 401`)
		wantMatch(t, route+" "+west.call(client, route, "", bearer...), `^(GET \S+ 200|POST \S+ 400)`)
	}
	wantMatch(t, west.call(client, "GET /healthz", "")+west.call(client, "GET /readyz", ""), `^200 ok200 ok$`)

	_, err := f.load(secure + "token: another-token").ask(count)
	kafkatest.WantError(t, err, "the token was refused")
	const brief = "token: s3cret-token, query: {wait_for_all: false, retries: 0}"
	_, err = f.load(fmt.Sprintf("tls: {cert: %q, key: %q}, ", cert, key) + brief).ask(count)
	kafkatest.WantError(t, err, "certificate")
	_, err = f.load("token: s3cret-token").ask(count)
	kafkatest.WantError(t, err, "admin.tls")
}
