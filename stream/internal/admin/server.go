// Package admin is a replica's HTTP side: health, status, metrics, the guard before them, and the
// way to other replicas.
package admin

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/telemetry"
	"github.com/weirstream/weir/stream/internal/admin/page"
	"github.com/weirstream/weir/stream/internal/engine"
)

// Options describes a server.
type Options struct {
	Pipeline string
	Listen   *Listen
	// Advertise is the host, or host and port, that others should use. It may be empty.
	Advertise string
	// Status returns the replica's status, without secrets.
	Status func() engine.Status
	TLS    TLS
	// Roster answers /v1/replicas, if it is set.
	Roster *Roster
	// Overview answers /v1/overview, which the page reads, if it is set.
	Overview http.HandlerFunc
	// Routes are further ones behind the guard, by their patterns.
	Routes map[string]http.HandlerFunc
	Logger *slog.Logger
}

// Server serves one replica's routes.
type Server struct {
	// Bound is the address that it listens on, and Advertised the one for other replicas.
	Bound, Advertised string

	options Options
	metrics *telemetry.Metrics
	http    *http.Server
	serving sync.WaitGroup
}

// Start binds the address and serves until Close.
func Start(options Options) (*Server, error) {
	metrics, err := telemetry.NewMetrics(options.Pipeline)
	if err != nil {
		return nil, err
	}
	if err := Observe(metrics.Meter, options.Status); err != nil {
		return nil, errors.Join(err, metrics.Close())
	}
	listener, err := options.Listen.bind()
	if err != nil {
		return nil, errors.Join(err, metrics.Close())
	}
	if options.TLS.config != nil {
		listener = tls.NewListener(listener, options.TLS.forServer())
	}
	s := &Server{
		Bound: listener.Addr().String(), Advertised: advertised(listener.Addr(), options.Advertise),
		options: options, metrics: metrics,
	}
	s.http = &http.Server{
		Handler: s.routes(), ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Logger.Error("HTTP has stopped", "error", err)
		}
	})
	return s, nil
}

// URL returns where it listens.
func (s *Server) URL() string { return s.options.TLS.scheme() + "://" + s.Bound }

// Close stops serving.
func (s *Server) Close() error {
	err := s.http.Close()
	s.serving.Wait()
	return errors.Join(err, s.metrics.Close())
}

func (s *Server) routes() http.Handler {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", s.metrics.Handler)
	guarded.HandleFunc("GET /v1/status", s.status)
	if s.options.Roster != nil {
		guarded.HandleFunc("GET /v1/replicas", s.replicas)
		guarded.HandleFunc("GET "+gonePath, func(w http.ResponseWriter, _ *http.Request) {
			Reply(w, http.StatusOK, listing{s.options.Roster.left()})
		})
	}
	for pattern, handler := range s.options.Routes {
		guarded.Handle(pattern, handler)
	}
	if s.options.Overview != nil {
		guarded.Handle("GET /v1/overview", s.options.Overview)
	}
	// A browser asks for the token as a password, and then sends it with the page's own requests.
	guarded.Handle("GET /{$}", page.Handler())
	guarded.Handle("GET /page/", page.Handler())

	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	all.HandleFunc("GET /readyz", s.ready)
	all.Handle("/", s.guard(guarded))
	return all
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if status := s.options.Status(); !status.Ready {
		http.Error(w, "not ready: "+status.Phase, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(s.options.Status()); err != nil {
		s.options.Logger.Debug("cannot send the status", "error", err)
	}
}

func (s *Server) replicas(w http.ResponseWriter, r *http.Request) {
	replicas, err := s.options.Roster.Replicas(r.Context())
	if err != nil {
		Reply(w, http.StatusServiceUnavailable, Refusal{Message: err.Error()})
		return
	}
	Reply(w, http.StatusOK, listing{replicas})
}
