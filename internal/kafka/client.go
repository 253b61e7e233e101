package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstream/weir/internal/sleep"
)

const (
	dialTimeout = 4 * time.Second
	// RequestTimeout bounds one attempt of a request that a healthy broker answers at once.
	RequestTimeout = 10 * time.Second
	// settleTimeout is how long Do retries while a cluster says that it is electing or loading.
	settleTimeout = 20 * time.Second
	// MaxMessageBytes is the largest batch that weir writes, whatever a topic allows.
	MaxMessageBytes = 96 << 20
)

// Client is a connection to a cluster, made on first use. It is safe for concurrent use,
// but its fetches from one broker wait for each other.
type Client struct {
	*kgo.Client
	config *Config
	dials  *dialLog
	// spools is nil unless the client is a tail's.
	spools *spools
}

// NewClient returns a client for requests that are written by hand.
func (c *Config) NewClient() (*Client, error) { return c.newPlainClient(nil) }

func (c *Config) newPlainClient(spools *spools) (*Client, error) {
	// Later versions name topics by id alone, or belong to one transaction protocol. These suit both.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 7)
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	return c.newClient(spools, kgo.MaxVersions(versions))
}

func (c *Config) newClient(spools *spools, extra ...kgo.Opt) (*Client, error) {
	dials := &dialLog{}
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID(c.ClientID),
		kgo.DisableClientMetrics(),
		kgo.WithHooks(dials),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if err := dials.silence(address); err != nil {
				return nil, err
			}
			conn, err := c.dial(ctx, network, address)
			if err == nil && !c.greeted.Load() {
				conn = &greetingConn{Conn: conn, config: c}
			}
			if err == nil && spools != nil {
				conn = &spoolingConn{Conn: conn, spools: spools}
			}
			return conn, err
		}),
		kgo.RetryTimeout(2 * time.Second),
		kgo.RetryBackoffFn(Backoff),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.BrokerMaxReadBytes(maxBatchBytes),
	}
	if c.SASL != nil {
		options = append(options, kgo.SASL(c.SASL.mechanism))
	}
	if options = append(options, extra...); c.service != nil {
		options = append(options, c.service.options...)
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &Client{Client: client, config: c, dials: dials, spools: spools}, nil
}

func (c *Config) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if c.TLS.Config() == nil {
		return dialer.DialContext(ctx, network, address)
	}
	conn, err := (&tls.Dialer{NetDialer: dialer, Config: c.TLS.Config()}).DialContext(ctx, network, address)
	if _, dialing := errors.AsType[*net.OpError](err); !dialing && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && !c.greeted.Load() {
		err = errNoHandshake
	}
	return conn, err
}

// Config returns the block that the client was made from.
func (c *Client) Config() *Config { return c.config }

// Do calls request until it gives something other than a code that asks for patience, and
// explains its error. Need is the permission that the request takes.
func (c *Client) Do(ctx context.Context, need ACL, request func(context.Context) error) error {
	start := time.Now()
	for try := 0; ; try++ {
		attempt, cancel := context.WithTimeout(ctx, RequestTimeout)
		err := request(attempt)
		cancel()
		if !isTransient(err) || time.Since(start) > settleTimeout || !sleep.For(ctx, Backoff(try)) {
			return c.Explain(err, need)
		}
	}
}

func isTransient(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
}

// Backoff is the pause after a number of failed tries.
func Backoff(tries int) time.Duration { return 5 * time.Millisecond << min(tries, 6) }

// dialLog remembers how the latest connection went, since a request that
// merely times out says nothing of the failures behind it.
type dialLog struct {
	mu      sync.Mutex
	address string
	err     error
	at      time.Time
	// silentUntil is how long the requests that queued behind a first contact share its failure.
	silentUntil time.Time
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (d *dialLog) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.address, d.err, d.at = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), err, time.Now()
	if isSilence(err) && d.at.Sub(d.silentUntil) > silenceShared {
		d.silentUntil = d.at.Add(silenceShared)
	}
}

// silence returns the error of a first contact that has just failed. Otherwise each request would wait for its own.
func (d *dialLog) silence(address string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.address == address && isSilence(d.err) && time.Now().Before(d.silentUntil) {
		return d.err
	}
	return nil
}

func (d *dialLog) recentFailure() (address string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil || time.Since(d.at) > RequestTimeout {
		return "", nil
	}
	return d.address, d.err
}
