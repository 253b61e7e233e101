package config

import (
	"strings"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/stream/internal/admin"
)

// Admin is the `admin` block.
type Admin struct {
	Listen    string         `yaml:"listen"`
	Advertise string         `yaml:"advertise"`
	Name      string         `yaml:"name"`
	Token     formats.Secret `yaml:"token"`
	TLS       admin.TLS      `yaml:"tls"`
	// GoneFor is how long a member that left is still listed.
	GoneFor time.Duration `yaml:"gone_for"`
	Query   LiveQuery     `yaml:"query"`
}

// LiveQuery is the `admin.query` block.
type LiveQuery struct {
	Timeout       time.Duration `yaml:"timeout"`
	Retries       int           `yaml:"retries"`
	RetryPause    time.Duration `yaml:"retry_pause"`
	MaxResult     formats.Bytes `yaml:"max_result"`
	LogAbove      formats.Bytes `yaml:"log_above"`
	MaxConcurrent int           `yaml:"max_concurrent"`
	WaitForAll    bool          `yaml:"wait_for_all"`
	// Pipelines has the files of the others that a query may read.
	Pipelines []string `yaml:"pipelines"`
}

var defaultAdmin = Admin{GoneFor: 5 * time.Minute, Query: LiveQuery{
	Timeout: 30 * time.Second, Retries: 2, RetryPause: 250 * time.Millisecond,
	MaxResult: 32 << 20, LogAbove: 4 << 20, MaxConcurrent: 4, WaitForAll: true,
}}

func (a Admin) check(root *options.Node) error {
	switch q := a.Query; {
	case len(a.Name) > 253:
		return root.Errorf("admin.name", "a name has at most 253 bytes")
	case strings.ContainsAny(a.Advertise, "/@ "):
		return root.Errorf("admin.advertise", "write HOST or HOST:PORT, and no URL; admin.tls chooses the scheme")
	case a.GoneFor < 0:
		return root.Errorf("admin.gone_for", "this cannot be negative")
	case q.Timeout < time.Millisecond || q.Timeout > time.Hour:
		return root.Errorf("admin.query.timeout", "the timeout must be from 1ms to 1h")
	case q.Retries < 0:
		return root.Errorf("admin.query.retries", "this cannot be negative")
	case q.RetryPause < time.Millisecond:
		return root.Errorf("admin.query.retry_pause", "the pause must be at least 1ms")
	case q.MaxResult < 1<<10 || q.MaxResult > 1<<30:
		return root.Errorf("admin.query.max_result", "the size must be from 1KiB to 1GiB; write it with a unit, as in 32MiB")
	case q.MaxConcurrent < 1 || q.MaxConcurrent > 1024:
		return root.Errorf("admin.query.max_concurrent", "this must be from 1 to 1024")
	case a.Listen == "":
		return nil
	}
	if _, err := admin.ParseListen(a.Listen, a.Token); err != nil {
		return root.Errorf("admin.listen", "%w", err)
	}
	return nil
}
