package http_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/connectortest"
	source "github.com/weirstream/weir/connectors/http"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/messagetest"
)

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	messagetest.Check(t, err)
	defer l.Close()
	return l.Addr().String()
}

// replica is a source that listens, with a receiver if receive was called.
type replica struct {
	t *testing.T
	connectors.Queue
	address  string
	receiver connectors.Receiver
	woken    chan struct{}
}

func start(t *testing.T, keys string, admit func(records, bytes int64) time.Duration) *replica {
	r := &replica{t: t, address: freeAddress(t), woken: make(chan struct{}, 100)}
	spec := connectortest.SourceSpec(fmt.Sprintf("{listen: %q, %s}", r.address, keys))
	spec.Admit = admit
	var err error
	r.Queue, err = source.SourceType().NewQueue(spec)
	messagetest.Check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	r.point("")
	return r
}

func (r *replica) point(address string) { r.Queue.(connectors.Forwarder).SetReceiver(address) }

func (r *replica) receive() *replica {
	var err error
	r.receiver, err = r.NewReceiver("", func() { r.woken <- struct{}{} })
	messagetest.Check(r.t, err)
	return r
}

func (r *replica) next() connectors.Envelope {
	r.t.Helper()
	select {
	case <-r.woken:
	case <-time.After(time.Minute):
	}
	arrivals, err := r.receiver.Poll()
	if err != nil || len(arrivals.Envelopes) != 1 || !arrivals.Waiting {
		r.t.Fatalf("polled %+v, %v", arrivals, err)
	}
	return arrivals.Envelopes[0]
}

// post gives the status, Retry-After and the body as one text. Headers are names and values in turn.
func post(ctx context.Context, address string, body io.Reader, headers ...string) <-chan string {
	reply := make(chan string, 1)
	go func() {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/any", body)
		for pair := range slices.Chunk(headers, 2) {
			request.Header.Add(pair[0], pair[1])
		}
		request.Host = request.Header.Get("Host")
		response, err := (&http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}).RoundTrip(request)
		if err != nil {
			reply <- err.Error()
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		reply <- fmt.Sprintf("%d [%s] %s", response.StatusCode, response.Header.Get("Retry-After"), text)
	}()
	return reply
}

func (r *replica) post(body string, headers ...string) <-chan string {
	return post(r.t.Context(), r.address, strings.NewReader(body), headers...)
}

func expect(t *testing.T, reply <-chan string, parts ...string) {
	t.Helper()
	got := <-reply
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestBodies(t *testing.T) {
	for _, c := range []struct {
		keys, body    string
		headers, want []string
	}{
		{body: "{\n \"a\":\n{}\n}\n", want: []string{"{\n \"a\":\n{}\n}\n"}},
		{body: "\xef\xbb\xbf{}\r\n\n{\"a\":1}", want: []string{"{}", `{"a":1}`}},
		{body: "junk\n{}\n", want: []string{"junk", "{}"}},
		{body: "junk\nmore", headers: []string{"Content-Type", "application/x-ndjson; charset=utf-8"}, want: []string{"junk", "more"}},
		{body: "[ {\"a\": [1]} ,\n{} ]", want: []string{`{"a": [1]}`, "{}"}},
		{body: "\x00\x00\x00\x00\n{}", want: []string{"\x00\x00\x00\x00\n{}"}},
		{body: zipped("{}\n{}"), headers: []string{"Content-Encoding", "gzip"}, want: []string{"{}", "{}"}},
		{body: strings.Repeat("x", 100_000), want: []string{strings.Repeat("x", 100_000)}},
		{keys: "lines: false", body: "{}\n{}", want: []string{"{}\n{}"}},
		{keys: "lines: true", body: "a\nb", want: []string{"a", "b"}},
	} {
		r := start(t, c.keys, nil).receive()
		reply := r.post(c.body, c.headers...)
		envelope := r.next()
		var got []string
		for _, record := range envelope.Records {
			got = append(got, string(record.Value))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%.50q gives %.50q, want %.50q", c.body, got, c.want)
		}
		envelope.Settle(false)
		expect(t, reply, fmt.Sprintf(`200 [] {"records":%d,"repeat":false}`, len(c.want)))
	}
}

func TestRefusals(t *testing.T) {
	r := start(t, "max_request: 1MiB, max_waiting: 12MiB", nil).receive()
	huge := strings.Repeat(" ", 1<<20+1)
	expect(t, r.post(" \n"), "400", "no record")
	expect(t, r.post("{}", "Idempotency-Key", strings.Repeat("k", 256)), "400")
	expect(t, r.post("{}", "Content-Encoding", "gzip"), "400")
	expect(t, r.post("{}", "Content-Encoding", "br"), "415")
	expect(t, r.post(huge, "Expect", "100-continue"), "413", "1048576")
	expect(t, post(t.Context(), r.address, io.MultiReader(strings.NewReader(huge))), "413")
	expect(t, r.post(zipped(huge), "Content-Encoding", "gzip"), "413")
	expect(t, r.post(strings.Repeat("1\n", 100_001)), "413", "100000 records")
	expect(t, r.post(strings.Repeat("1\n", 5000), "X", strings.Repeat("h", 5000)), "413", "max_waiting")
	expect(t, r.post("{}", "Origin", "https://example.com"), "403")
	expect(t, r.post("{}", "Origin", "null"), "403")
	expect(t, r.post("{}", "Host", "example.com"), "403")
	if arrivals, _ := r.receiver.Poll(); len(arrivals.Envelopes) > 0 || arrivals.Waiting {
		t.Errorf("refused requests have arrived: %+v", arrivals)
	}
	open := start(t, "token: none", nil)
	expect(t, open.post("{}", "Origin", "https://example.com"), "403")
	expect(t, open.post("{}", "Host", "example.com"), "503 [1]", "no replica")
	guarded := start(t, "token: sesame", nil)
	expect(t, guarded.post("{}"), "401")
	expect(t, guarded.post("{}", "Authorization", "Bearer sesam"), "401")
}

func TestLimits(t *testing.T) {
	limited := start(t, "", func(records, bytes int64) time.Duration { return time.Duration(records*1000+bytes) * time.Millisecond }).receive()
	expect(t, limited.post("{}\n{}"), "429 [3]", "nothing was stored")

	r := start(t, "max_request: 1KiB, max_waiting: 1500B, timeout: 1s", nil).receive()
	body := strings.Repeat("x", 1000)
	expect(t, r.post(body), "503 [1]", "not reading", "nothing was stored")
	<-r.woken
	reply := r.post(body)
	held := r.next()
	expect(t, reply, "503 [1]", "may have been stored")
	expect(t, r.post(body), "503 [1]", "too much is waiting")
	held.Settle(false)
	reply = r.post(body)
	held = r.next()
	messagetest.Check(t, r.receiver.Close())
	expect(t, reply, "503 [1]", "may have been stored")
	held.Settle(false)
	expect(t, r.post(body), "503 [1]", "no replica")
}

func TestForwarding(t *testing.T) {
	owner, other := start(t, "token: sesame", nil).receive(), start(t, "token: sesame", nil)
	other.point(owner.Describe().Address)
	headers := []string{"Authorization", "Bearer sesame", "Cookie", "sesame", "Idempotency-Key", "k", "User-Agent", "test", "X-Forwarded-For", "a", "X-N", "1", "X-N", "2"}
	want := []formats.Header{{Key: "idempotency-key", Value: []byte("k")}, {Key: "user-agent", Value: []byte("test")},
		{Key: "x-forwarded-for", Value: []byte("a")}, {Key: "x-n", Value: []byte("1")}, {Key: "x-n", Value: []byte("2")}}
	for _, asked := range []*replica{owner, other} {
		reply := asked.post("{}", headers...)
		envelope := owner.next()
		if got := envelope.Records[0].Headers; envelope.ID != "k" || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got the id %q and the headers %s", envelope.ID, got)
		}
		envelope.Settle(true)
		expect(t, reply, `200 [] {"records":1,"repeat":true}`)
	}
	messagetest.Check(t, owner.receiver.Close())
	owner.point(other.address)
	expect(t, other.post("{}", headers...), "503 [1]", "no replica")
	messagetest.Check(t, owner.Close())
	expect(t, other.post("{}", headers...), "503 [1]", "no answer from the replica")
}

func TestSettings(t *testing.T) {
	for keys, want := range map[string]string{
		`listen: "0.0.0.0:80"`:                          "needs a token",
		`listen: ":80", token: ""`:                      "needs a token",
		`listen: ":80", token: " \n"`:                   "needs a token",
		`listen: "8080"`:                                "HOST:PORT",
		`listen: "localhost:80", tls: true`:             "cert and key",
		`listen: "localhost:80", advertise: "http://a"`: "HOST or HOST:PORT",
		`listen: "localhost:80", max_waiting: 1KiB`:     "at least max_request",
	} {
		_, err := source.SourceType().NewQueue(connectortest.SourceSpec("{" + keys + "}"))
		messagetest.Refused(t, err, want)
	}
	address := freeAddress(t)
	checked, err := source.SourceType().NewQueue(connectortest.SourceSpec(fmt.Sprintf("{listen: %q, advertise: pod-1}", address)))
	messagetest.Check(t, err)
	messagetest.Check(t, checked.Check(t.Context()))
	if got := checked.Describe().Address; got != strings.Replace(address, "127.0.0.1", "pod-1", 1) {
		t.Errorf("the address is %s", got)
	}
	taken, err := net.Listen("tcp", address)
	messagetest.Check(t, err) // Check has not listened.
	defer taken.Close()
	_, err = checked.NewReceiver("", func() {})
	messagetest.Refused(t, err, "another `listen`")
}

func TestConforms(t *testing.T) {
	connectortest.TestQueue(t, func(t *testing.T) connectortest.Queue {
		address, proxy, sent := freeAddress(t), connectortest.NewProxy(t), 0
		proxy.Forward(address)
		var senders sync.WaitGroup
		t.Cleanup(senders.Wait)
		return connectortest.Queue{
			New: func() (connectors.Queue, error) {
				return source.SourceType().NewQueue(connectortest.SourceSpec("listen: " + address))
			},
			Feed: func(values ...string) {
				for _, value := range values {
					sent++
					key := fmt.Sprint(sent)
					senders.Go(func() {
						for t.Context().Err() == nil && !strings.HasPrefix(<-post(t.Context(), proxy.Address(), strings.NewReader(value), "Idempotency-Key", key), "200") {
							time.Sleep(50 * time.Millisecond)
						}
					})
				}
			},
			Faults: connectortest.Faults{Proxy: proxy},
		}
	})
}
