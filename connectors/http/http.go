// Package http is the source that producers post records to.
//
// Every replica listens. One of them receives, and the others pass their requests on to it.
// A request is answered once its records are committed.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
)

const (
	// maxRequests bounds the requests that a replica holds at once.
	maxRequests    = 4096
	maxHeaderBytes = 16 << 10
	// noToken is the token that leaves the listener open on purpose.
	noToken connectors.Secret = "none"
	// dialLimit bounds connecting to the replica that receives.
	dialLimit = 5 * time.Second
	// partingLimit is how long the last answers may take when the source closes.
	partingLimit = 2 * time.Second
)

// SourceType returns the source `type: http`.
func SourceType() connectors.SourceType {
	return connectors.SourceType{Name: "http", NewQueue: newSource}
}

type settings struct {
	Listen     string            `yaml:"listen" required:"true"`
	Advertise  string            `yaml:"advertise"`
	Token      connectors.Secret `yaml:"token"`
	TLS        *tlsSettings      `yaml:"tls"`
	Lines      *bool             `yaml:"lines"`
	MaxRequest formats.Bytes     `yaml:"max_request"`
	MaxWaiting formats.Bytes     `yaml:"max_waiting"`
	Timeout    time.Duration     `yaml:"timeout"`
	Remember   int               `yaml:"remember"`
}

type source struct {
	settings
	env  connectors.Env
	name string
	json bool
	// address is where other replicas reach this one.
	address  string
	peers    *http.Transport
	errorLog *log.Logger

	serving sync.WaitGroup
	done    chan struct{}

	mu      sync.Mutex
	server  *http.Server
	started bool
	closed  bool
	// local is this replica's receiver, if it has one, and remote the address of the replica that receives.
	local  *receiver
	remote string
	// requests and bytes are what is being read, passed on or waiting for a commit.
	requests, bytes int64
}

func newSource(spec connectors.SourceSpec) (connectors.Queue, error) {
	s := &source{env: spec.Env, name: spec.Name, json: spec.Format.Name() == "json", done: make(chan struct{})}
	s.settings = settings{MaxRequest: 4 << 20, MaxWaiting: -1, Timeout: 30 * time.Second, Remember: 100_000}
	options := spec.Options
	if err := options.Decode(&s.settings); err != nil {
		return nil, err
	}
	if s.MaxWaiting < 0 {
		s.MaxWaiting = max(64<<20, 2*s.MaxRequest)
	}
	s.Token = connectors.Secret(strings.TrimSpace(string(s.Token)))
	host, port, err := net.SplitHostPort(s.Listen)
	number, _ := strconv.ParseUint(port, 10, 32)
	switch {
	case err != nil || number < 1 || number > 65535:
		return nil, options.Errorf("listen", "listen must be HOST:PORT, as in 127.0.0.1:8080 or 0.0.0.0:8080")
	case s.Token == "" && !isLoopback(host):
		return nil, options.Errorf("listen", "other machines can reach %s, so the source needs a token; token: none leaves it open", s.Listen)
	case strings.ContainsFunc(string(s.Token), func(r rune) bool { return r < ' ' }):
		return nil, options.Errorf("token", "the token has a line break or another control character, so no request could bear it")
	case strings.ContainsAny(s.Advertise, "/@?# "):
		return nil, options.Errorf("advertise", "advertise must be HOST or HOST:PORT")
	case s.MaxRequest < 1 || s.MaxRequest > formats.MaxRecordBytes:
		return nil, options.Errorf("max_request", "max_request must be between 1 byte and 64MiB")
	case s.MaxWaiting < s.MaxRequest:
		return nil, options.Errorf("max_waiting", "max_waiting must be at least max_request")
	case s.Timeout < time.Second:
		return nil, options.Errorf("timeout", "timeout must be at least 1s")
	case s.Remember < 2*maxRequests || s.Remember > 10_000_000:
		return nil, options.Errorf("remember", "remember must be between %d and 10000000", 2*maxRequests)
	}
	s.address = advertised(host, port, s.Advertise)
	s.peers = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialLimit}).DialContext,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
	if s.env.Logger == nil {
		s.env.Logger = slog.New(slog.DiscardHandler)
	}
	s.errorLog = slog.NewLogLogger(s.env.Logger.Handler(), slog.LevelDebug)
	return s, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func advertised(host, port, advertise string) string {
	if _, _, err := net.SplitHostPort(advertise); err == nil {
		return advertise
	}
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host, _ = os.Hostname()
	}
	return net.JoinHostPort(cmp.Or(strings.Trim(advertise, "[]"), host), port)
}

// Describe implements connectors.Queue.
func (s *source) Describe() connectors.QueueDescription {
	return connectors.QueueDescription{
		Name: s.name, Unsettled: maxRequests, Remember: s.Remember, Address: s.address,
		Guarantee: "exactly once by Idempotency-Key; a request that is retried without one at least once",
	}
}

// Check has nothing to connect to. It does not try the port, which a running replica may hold.
func (*source) Check(context.Context) error { return nil }

// SetReceiver implements connectors.Forwarder.
func (s *source) SetReceiver(address string) {
	s.mu.Lock()
	s.remote = address
	first := !s.started && !s.closed
	s.started = true
	s.mu.Unlock()
	if first && s.listen() != nil {
		s.serving.Go(s.keepTrying)
	}
}

// keepTrying waits for the port, which a replica that is stopping may still hold.
func (s *source) keepTrying() {
	for {
		err := s.listen()
		if s.env.Outage != nil {
			s.env.Outage(err)
		}
		if err == nil {
			return
		}
		select {
		case <-s.done:
			return
		case <-time.After(time.Second):
		}
	}
}

func (s *source) listen() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil || s.closed {
		return nil
	}
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("%w; give the source another `listen`, and each replica on one machine its own", err)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.serve), ErrorLog: s.errorLog, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: s.Timeout, WriteTimeout: 2*s.Timeout + 10*time.Second, IdleTimeout: 2 * time.Minute,
	}
	serve := server.Serve
	if s.TLS != nil {
		server.TLSConfig, s.peers.DialTLSContext = s.TLS.forServer(), s.TLS.dialPeer
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	s.server = server
	s.env.Logger.Info("taking records", "source", s.name, "url", s.scheme()+"://"+s.Listen)
	s.serving.Go(func() {
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) && s.env.Outage != nil {
			s.env.Outage(fmt.Errorf("no longer listening on %s: %w", s.Listen, err))
		}
	})
	return nil
}

func (s *source) scheme() string {
	if s.TLS != nil {
		return "https"
	}
	return "http"
}

// Close implements connectors.Connector.
func (s *source) Close() error {
	s.mu.Lock()
	server, again := s.server, s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	close(s.done)
	if server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), partingLimit)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	s.serving.Wait()
	s.peers.CloseIdleConnections()
	return nil
}
