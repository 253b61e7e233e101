package kinesis

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weirstream/weir/internal/awsconfig"
	"github.com/weirstream/weir/internal/sleep"
)

const (
	// heartbeat is how often a subscription to a quiet shard sends an event.
	heartbeat = 5 * time.Second
	// subscribeGap is the least time between two subscriptions of a consumer to a shard.
	subscribeGap = time.Second

	registerAction         = "kinesis:RegisterStreamConsumer"
	describeConsumerAction = "kinesis:DescribeStreamConsumer"
	subscribeAction        = "kinesis:SubscribeToShard"
)

// consumer is a registration for enhanced fan-out, which all replicas share.
type consumer struct {
	stream *stream
	name   string

	mu    sync.Mutex
	arn   string
	err   error
	errAt time.Time
}

func (c *consumer) describe(ctx context.Context, about summary) (*types.ConsumerDescription, error) {
	client, err := c.stream.Client(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := client.DescribeStreamConsumer(ctx, &kinesis.DescribeStreamConsumerInput{StreamARN: &about.arn, ConsumerName: &c.name})
	if err != nil {
		return nil, c.stream.Explain(describeConsumerAction, err)
	}
	if reply.ConsumerDescription == nil {
		return nil, fmt.Errorf("the reply for %s describes no consumer: check aws.endpoint", c.stream)
	}
	return reply.ConsumerDescription, nil
}

// ensure returns the consumer's ARN, having registered it if need be. It asks at most once a second, for all shards.
func (c *consumer) ensure(ctx context.Context, about summary) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.arn != "" || time.Since(c.errAt) < time.Second {
		return c.arn, c.err
	}
	arn, err := c.register(ctx, about)
	if ctx.Err() == nil {
		c.arn, c.err, c.errAt = arn, err, time.Now()
	}
	return arn, err
}

func (c *consumer) register(ctx context.Context, about summary) (string, error) {
	client, err := c.stream.Client(ctx)
	if err != nil {
		return "", err
	}
	status := types.ConsumerStatusCreating
	for range 20 {
		found, err := c.describe(ctx, about)
		switch {
		case awsconfig.Code(err) == notFound:
			_, err = client.RegisterStreamConsumer(ctx, &kinesis.RegisterStreamConsumerInput{StreamARN: &about.arn, ConsumerName: &c.name})
			if err != nil && awsconfig.Code(err) != "ResourceInUseException" { // or another replica was first
				return "", c.stream.Explain(registerAction, err)
			}
		case err != nil:
			return "", err
		case found.ConsumerStatus == types.ConsumerStatusActive:
			return aws.ToString(found.ConsumerARN), nil
		default:
			status = found.ConsumerStatus
		}
		if !sleep.For(ctx, time.Second/2) {
			return "", ctx.Err()
		}
	}
	return "", fmt.Errorf("the consumer %s of %s is still %s", c.name, c.stream, status)
}

// forget has the next ensure look again for a consumer that was deregistered.
func (c *consumer) forget(arn string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.arn == arn {
		c.arn, c.errAt = "", time.Time{}
	}
}

// subscribe reads through one subscription after another, until the shard ends or must be opened again.
func (f *follower) subscribe(ctx context.Context) error {
	from, err := f.startingPosition()
	for err == nil && !f.ended {
		if !sleep.For(ctx, time.Until(f.calledAt.Add(subscribeGap))) {
			return ctx.Err()
		}
		if _, err := f.reader.reserve(ctx, f, func() int { return 0 }); err != nil {
			return err
		}
		if f.overtaken() {
			return errReopen
		}
		err = f.listen(ctx, &from)
	}
	return err
}

// listen takes the events of one subscription, and moves from past each. Kinesis ends it after five minutes.
func (f *follower) listen(ctx context.Context, from *types.StartingPosition) error {
	s := f.source
	client, err := s.Client(ctx)
	if err != nil {
		return err
	}
	arn, err := s.consumer.ensure(ctx, f.about)
	if err != nil {
		return err
	}
	subscribed, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	reply, err := client.SubscribeToShard(subscribed, &kinesis.SubscribeToShardInput{ConsumerARN: &arn, ShardId: &f.shard.id, StartingPosition: from},
		func(o *kinesis.Options) { o.Retryer = aws.NopRetryer{} })
	if f.calledAt = time.Now(); awsconfig.Code(err) == notFound {
		s.consumer.forget(arn)
		return fmt.Errorf("the consumer %s of %s, or %s, does not exist", s.consumer.name, s, f.shard.id)
	} else if err != nil {
		return s.Explain(subscribeAction, err)
	}
	events := reply.GetStream()
	defer func() { _ = events.Close() }()
	// Kinesis pushes whether or not there is room, so a subscription that has to wait is given up.
	blocked := time.AfterFunc(time.Hour, unsubscribe)
	defer blocked.Stop()
	for {
		var message types.SubscribeToShardEventStream
		select {
		case <-subscribed.Done():
			return ctx.Err()
		case <-time.After(4 * heartbeat):
			return fmt.Errorf("the subscription to %s of %s has fallen silent", f.shard.id, s)
		case message = <-events.Events():
		}
		if message == nil {
			if subscribed.Err() != nil {
				return ctx.Err()
			}
			return s.Explain(subscribeAction, events.Err())
		}
		event, ok := message.(*types.SubscribeToShardEventStreamMemberSubscribeToShardEvent)
		if !ok {
			continue
		}
		e := event.Value
		got := page{records: e.Records, behind: millis(e.MillisBehindLatest), next: aws.ToString(e.ContinuationSequenceNumber)}
		blocked.Reset(subscribeGap)
		if err := f.take(ctx, got, s.now()); err != nil || f.ended {
			return err
		}
		blocked.Stop()
		if !f.seeking {
			*from = types.StartingPosition{Type: types.ShardIteratorTypeAfterSequenceNumber, SequenceNumber: &got.next}
		}
		if f.paused.Load() || f.overtaken() {
			return nil
		}
	}
}
