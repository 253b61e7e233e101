package kafka

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/internal/sleep"
)

const (
	// produceTimeout is long because a service that throttles does so by holding its reply.
	produceTimeout = time.Minute
	// probeAfter is how long a send may stand still before the cluster is asked why.
	probeAfter = 2 * time.Second
	// requestOverhead is room for all of a request but its batches.
	requestOverhead = 16 << 10
)

// Appending says how an Appender writes.
type Appending struct {
	Topic string
	// Limit bounds a batch, and so nearly a whole request.
	Limit            int
	Idempotent, Gzip bool
	// LeaderOnly does not wait for replicas, which rules idempotence out.
	LeaderOnly bool
}

// Appender writes to one topic without transactions, each partition in order. After an error
// it is of no further use: close it, so that nothing it holds can overtake what the next one sends.
type Appender struct {
	client, plain *Client
	topic         string
}

// NewAppender returns an appender. Plain is a client from NewClient that outlives it.
func NewAppender(plain *Client, how Appending) (*Appender, error) {
	codec := kgo.NoCompression()
	if how.Gzip {
		codec = kgo.GzipCompression()
	}
	options := []kgo.Opt{
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32), // The caller's batch bounds them.
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(int32(how.Limit)),
		kgo.BrokerMaxWriteBytes(int32(how.Limit + requestOverhead)),
		kgo.ProduceRequestTimeout(produceTimeout),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
	}
	if how.LeaderOnly {
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()))
	}
	if !how.Idempotent || how.LeaderOnly {
		options = append(options, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(1))
	}
	client, err := plain.config.newClient(nil, options...)
	if err != nil {
		return nil, err
	}
	return &Appender{client: client, plain: plain, topic: how.Topic}, nil
}

// Send returns once every record is written. After an error the records may still be in use.
func (a *Appender) Send(ctx context.Context, records []kgo.Record) error {
	sending, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var written atomic.Int64
	done := func(_ *kgo.Record, err error) {
		if written.Add(1); err != nil {
			fail(a.explain(err))
		}
	}
	for i := range records {
		a.client.Produce(context.Background(), &records[i], done)
	}
	go func() { fail(a.watch(sending, &written)) }()
	err := a.client.Flush(sending)
	return a.client.Explain(cmp.Or(context.Cause(sending), err))
}

// watch returns why a send has come to a stop, since the client would retry for ever without a word.
func (a *Appender) watch(ctx context.Context, written *atomic.Int64) error {
	moved := time.Now()
	for before := written.Load(); sleep.For(ctx, probeAfter); before = written.Load() {
		if written.Load() != before {
			moved = time.Now()
		} else if _, err := a.plain.Topic(ctx, a.topic); err != nil {
			return err
		} else if _, err := a.client.dials.recentFailure(); err != nil || time.Since(moved) > produceTimeout+RequestTimeout {
			return a.client.Explain(cmp.Or(err, kgo.ErrRecordTimeout))
		}
	}
	return nil
}

func (a *Appender) explain(err error) error {
	told := a.client.Explain(err, OnTopic(Write, a.topic))
	switch {
	case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge):
		return explainf(err, "%v; lower the sink's max_message to what the topic takes", told)
	case errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.UnsupportedForMessageFormat) || errors.Is(err, kerr.UnsupportedCompressionType):
		return explainf(err, "%v; try the sink with idempotent: false and compression: none", told)
	}
	return told
}

// Close drops whatever is not written yet.
func (a *Appender) Close() { a.client.Close() }
