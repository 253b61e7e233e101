// Package kinesis reads and writes Amazon Kinesis data streams.
//
// The source makes a partition of each shard, and keeps its place in the pipeline's checkpoints,
// so it needs no lease table. The sink is at least once.
package kinesis

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/awsconfig"
)

const (
	notFound = "ResourceNotFoundException"
	// minRetention is the least that any stream keeps.
	minRetention = 24 * time.Hour
)

// stream is the stream that a source or sink talks to.
type stream struct {
	*awsconfig.Session[kinesis.Client]
	name string
	// Calls name the stream by one of these, and leave the other nil.
	byName, byARN *string
	// resource is its ARN for a policy.
	resource string
	// skew is how far the service's clock is ahead of ours.
	skew atomic.Int64

	describing sync.Mutex
	last       summary
	lastErr    error
	lastAt     time.Time
}

// summary is what the service says of a stream.
type summary struct {
	// id tells the stream from an earlier one of the same name.
	id, arn     string
	created     time.Time
	retention   time.Duration
	recordBytes int
	ignoresKeys bool
}

func newStream(options connectors.Options, name string, settings awsconfig.Options) (*stream, error) {
	s := &stream{name: name, byName: &name, resource: settings.ARN("kinesis", "stream/"+name)}
	if parsed, err := arn.Parse(name); err == nil && parsed.Service == "kinesis" {
		if settings.Region != "" && settings.Region != parsed.Region {
			return nil, options.Errorf("stream", "the stream's ARN is in %s, and aws.region is %s: leave the region out", parsed.Region, settings.Region)
		}
		settings.Region = parsed.Region
		s.name, s.byName, s.byARN, s.resource = strings.TrimPrefix(parsed.Resource, "stream/"), nil, &name, name
	}
	if !validName(s.name) {
		return nil, options.Errorf("stream", "stream is a stream's ARN, or its name: %s", nameRule)
	}
	s.Session = awsconfig.NewSession(settings, "Kinesis stream "+s.name, func(c aws.Config) *kinesis.Client { return kinesis.NewFromConfig(c) })
	return s, nil
}

const nameRule = "up to 128 letters, digits, dots, hyphens and underscores"

func validName(name string) bool { return regexp.MustCompile(`^[\w.-]{1,128}$`).MatchString(name) }

// now is the time by the service's clock, which dates the records and expires them.
func (s *stream) now() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }

// describe reuses an answer up to maxAge old, since a whole account may ask only 20 times a second.
func (s *stream) describe(ctx context.Context, maxAge time.Duration) (summary, error) {
	called := time.Now()
	s.describing.Lock()
	defer s.describing.Unlock()
	if s.lastErr != nil {
		maxAge = min(maxAge, time.Second)
	}
	if s.lastAt.After(called.Add(-maxAge)) {
		return s.last, s.lastErr
	}
	asked := time.Now()
	about, err := s.askSummary(ctx)
	if ctx.Err() == nil {
		s.last, s.lastErr, s.lastAt = about, err, asked
	}
	return about, err
}

func (s *stream) askSummary(ctx context.Context) (summary, error) {
	const action = "kinesis:DescribeStreamSummary"
	client, err := s.Client(ctx)
	if err != nil {
		return summary{}, err
	}
	asked := time.Now()
	reply, err := client.DescribeStreamSummary(ctx, &kinesis.DescribeStreamSummaryInput{StreamName: s.byName, StreamARN: s.byARN})
	if err != nil {
		return summary{}, s.Explain(action, err)
	}
	if date, ok := awsmiddleware.GetServerTime(reply.ResultMetadata); ok {
		// The header has whole seconds, and a server may use one for a second more. A clock that agrees with it is the finer.
		var skew time.Duration
		if now := time.Now(); date.After(now) || date.Add(2*time.Second).Before(asked) {
			skew = date.Sub(now)
		}
		s.skew.Store(int64(skew))
	}
	d := reply.StreamDescriptionSummary
	switch {
	case d == nil:
		return summary{}, fmt.Errorf("the reply for %s describes no stream: check aws.endpoint", s)
	case d.StreamStatus == types.StreamStatusDeleting:
		return summary{}, s.Explain(action, &types.ResourceNotFoundException{})
	case d.StreamStatus == types.StreamStatusCreating:
		return summary{}, fmt.Errorf("%s is still being created", s)
	}
	created := aws.ToTime(d.StreamCreationTimestamp)
	return summary{
		id: created.UTC().Format(time.RFC3339Nano), arn: aws.ToString(d.StreamARN), created: created,
		retention:   max(minRetention, time.Duration(aws.ToInt32(d.RetentionPeriodHours))*time.Hour),
		recordBytes: max(1<<20, int(aws.ToInt32(d.MaxRecordSizeInKiB))<<10),
		ignoresKeys: d.RecordDistributionStrategy == types.RecordDistributionStrategyAuto,
	}, nil
}
