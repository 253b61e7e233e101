package http

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
)

const (
	// forwardedHeader marks a request that a replica has passed on, so that none goes round in circles.
	forwardedHeader = "Weir-Forwarded"
	keyHeader       = "Idempotency-Key"
	maxKeyBytes     = 255
	// forwardBytes is the memory that passing a request on takes.
	forwardBytes = 64 << 10

	nothingStored = "; nothing was stored"
	maybeStored   = "; the records may have been stored, so send them again with the same " + keyHeader
)

// refusal is an answer other than 200.
type refusal struct {
	status int
	text   string
	// wait becomes Retry-After.
	wait time.Duration
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, text: fmt.Sprintf(format, args...)}
}

func unavailable(text string) *refusal {
	return &refusal{status: http.StatusServiceUnavailable, text: text, wait: time.Second}
}

func busy() *refusal { return unavailable("too much is waiting for a commit" + nothingStored) }

func (f *refusal) write(w http.ResponseWriter) {
	if f.wait > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(int64((f.wait+time.Second-1)/time.Second), 10))
	}
	text, _ := json.Marshal(f.text) // A string always has a JSON form.
	answer(w, f.status, `{"error":`+string(text)+`}`)
}

func answer(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintln(w, body)
}

func (s *source) serve(w http.ResponseWriter, r *http.Request) {
	if f := s.handle(w, r); f != nil {
		f.write(w)
	}
}

func (s *source) handle(w http.ResponseWriter, r *http.Request) *refusal {
	if f := s.guard(w, r); f != nil {
		return f
	}
	switch keys := r.Header.Values(keyHeader); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "send records with POST")
	case r.ContentLength > int64(s.MaxRequest):
		return s.tooLarge()
	case len(keys) > 1 || len(keys) == 1 && (keys[0] == "" || len(keys[0]) > maxKeyBytes):
		return refuse(http.StatusBadRequest, "give one %s, of 1 to %d bytes", keyHeader, maxKeyBytes)
	}
	s.mu.Lock()
	local, remote := s.local, s.remote
	s.mu.Unlock()
	var held share
	defer s.resize(&held, share{})
	switch {
	case local != nil:
		return s.receive(w, r, local, &held)
	case remote == "" || remote == s.address || r.Header.Get(forwardedHeader) != "":
		return unavailable("no replica is receiving at the moment" + nothingStored)
	case !s.resize(&held, share{1, min(forwardBytes, int64(s.MaxWaiting))}):
		return busy()
	}
	s.forward(w, r, remote)
	return nil
}

// guard asks for the token. Without one it refuses browsers, which name the page's origin in every POST, and on
// loopback also other host names, which a page on another site can point at 127.0.0.1.
func (s *source) guard(w http.ResponseWriter, r *http.Request) *refusal {
	if s.Token != "" && s.Token != noToken {
		scheme, sent, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got, want := sha256.Sum256([]byte(strings.TrimSpace(sent))), sha256.Sum256([]byte(s.Token))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
			return refuse(http.StatusUnauthorized, "send the source's token in the header Authorization: Bearer TOKEN")
		}
		return nil
	}
	if len(r.Header.Values("Origin")) > 0 || r.Header.Get("Sec-Fetch-Site") != "" {
		return refuse(http.StatusForbidden, "a web page may not post to a source that has no token")
	}
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	if s.Token == "" && !isLoopback(host) {
		return refuse(http.StatusForbidden, "use localhost or 127.0.0.1 as the host, or give the source a token")
	}
	return nil
}

func (s *source) receive(w http.ResponseWriter, r *http.Request, local *receiver, held *share) *refusal {
	body, f := s.readBody(r, held)
	if f != nil {
		return f
	}
	records, size, f := s.records(r, body)
	if f != nil {
		return f
	}
	if !s.resize(held, share{1, size}) {
		return busy()
	}
	if s.env.Admit != nil {
		if wait := s.env.Admit(int64(len(records)), int64(len(body))); wait > 0 {
			return &refusal{status: http.StatusTooManyRequests, text: "the source is at its hard limit" + nothingStored, wait: wait}
		}
	}
	p := local.submit(connectors.Envelope{ID: r.Header.Get(keyHeader), Records: records}, held)
	if p == nil {
		return unavailable("this replica has stopped receiving" + nothingStored)
	}
	limit := time.NewTimer(s.Timeout)
	defer limit.Stop()
	select {
	case v := <-p.verdict:
		if v == unknown {
			return unavailable("this replica has stopped receiving" + maybeStored)
		}
		answer(w, http.StatusOK, fmt.Sprintf(`{"records":%d,"repeat":%t}`, len(records), v == repeated))
		return nil
	case <-limit.C:
	case <-r.Context().Done():
	}
	if local.withdraw(p) {
		return unavailable("the pipeline is not reading, perhaps because a sink is behind" + nothingStored)
	}
	return unavailable(fmt.Sprintf("there was no commit within %v%s", s.Timeout, maybeStored))
}

// forward passes a request on as it comes, and the answer back.
func (s *source) forward(w http.ResponseWriter, r *http.Request, address string) {
	ctx, cancel := context.WithTimeout(r.Context(), s.Timeout+dialLimit)
	defer cancel()
	proxy := httputil.ReverseProxy{
		Transport: s.peers, ErrorLog: s.errorLog,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: s.scheme(), Host: address, Path: "/"}
			// The records must have the same headers whichever replica was asked.
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values := p.In.Header[name]; values != nil {
					p.Out.Header[name] = values
				}
			}
			p.Out.Header.Set(forwardedHeader, "1")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			unavailable(fmt.Sprintf("no answer from the replica that receives, at %s (%v)%s", address, err, maybeStored)).write(w)
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}
