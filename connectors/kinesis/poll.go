package kinesis

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weirstream/weir/internal/awsconfig"
	"github.com/weirstream/weir/internal/sleep"
)

// The limits of GetRecords, for each shard.
const (
	callGap     = time.Second / 5
	callRecords = 10_000
	replyBytes  = 10 << 20
)

const (
	iteratorAction = "kinesis:GetShardIterator"
	readAction     = "kinesis:GetRecords"
)

func (s *source) iterator(ctx context.Context, sh shard, from types.StartingPosition) (string, error) {
	client, err := s.Client(ctx)
	if err != nil {
		return "", err
	}
	asking := ctx
	if from.Timestamp != nil && client.Options().BaseEndpoint != nil {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
	}
	reply, err := client.GetShardIterator(asking, &kinesis.GetShardIteratorInput{
		StreamName: s.byName, StreamARN: s.byARN, ShardId: &sh.id,
		ShardIteratorType: from.Type, StartingSequenceNumber: from.SequenceNumber, Timestamp: from.Timestamp,
	})
	if err != nil && asking.Err() != nil && ctx.Err() == nil {
		// Kinesalite never answers for a time that no record follows. The reader skips what is too early.
		return s.iterator(ctx, sh, types.StartingPosition{Type: types.ShardIteratorTypeTrimHorizon})
	}
	if err != nil {
		return "", s.Explain(iteratorAction, err)
	}
	return aws.ToString(reply.ShardIterator), nil
}

func (s *source) getRecords(ctx context.Context, iterator string, limit int32) (page, error) {
	client, err := s.Client(ctx)
	if err != nil || iterator == "" { // a closed shard may have no iterator past its end
		return page{}, err
	}
	reply, err := client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: &iterator, StreamARN: s.byARN, Limit: &limit},
		func(o *kinesis.Options) { o.Retryer = aws.NopRetryer{} }) // the caller paces every attempt
	if err != nil {
		return page{}, s.Explain(readAction, err)
	}
	return page{
		records: reply.Records, behind: millis(reply.MillisBehindLatest), next: aws.ToString(reply.NextShardIterator), full: len(reply.Records) >= int(limit),
	}, nil
}

func millis(n *int64) time.Duration { return time.Duration(aws.ToInt64(n)) * time.Millisecond }

// poll reads with GetRecords until the shard ends or must be opened again.
func (f *follower) poll(ctx context.Context) error {
	from, err := f.startingPosition()
	if err != nil {
		return err
	}
	iterator, err := f.source.iterator(ctx, f.shard, from)
	for gap := callGap; err == nil && !f.ended; {
		if !sleep.For(ctx, time.Until(f.calledAt.Add(gap))) {
			return ctx.Err()
		}
		var got page
		got, err = f.fetch(ctx, iterator)
		if awsconfig.Throttled(awsconfig.Code(err)) && time.Since(f.answeredAt) < throttlePatience {
			gap, err = min(max(gap, callGap)*2, maxBackoff/2), nil
			continue
		}
		// A shard that keeps up leaves most of its reads to the stream's other consumers.
		if iterator, gap = got.next, callGap; f.atEnd && got.behind == 0 && f.lastSize < chunkBytes && !got.full {
			gap = f.source.interval
		}
	}
	return err
}

func (f *follower) fetch(ctx context.Context, iterator string) (page, error) {
	reserved, err := f.reader.reserve(ctx, f, func() int {
		if time.Since(f.answeredAt) > f.source.interval+heartbeat {
			return replyBytes
		}
		return min(max(2*f.lastSize, chunkBytes), replyBytes)
	})
	if err != nil {
		return page{}, err
	}
	defer f.reader.release(reserved)
	if f.overtaken() {
		return page{}, errReopen
	}
	asked := f.source.now()
	f.calledAt = time.Now()
	live := f.source.live()
	limit := min(callRecords, cmp.Or(live.PerFetch, callRecords), cmp.Or(live.ReadAhead, callRecords))
	got, err := f.source.getRecords(ctx, iterator, int32(limit))
	if err != nil {
		return got, err
	}
	f.lastSize = 0
	for _, r := range got.records {
		f.lastSize += len(r.Data) + eventOverhead
	}
	return got, f.take(ctx, got, asked)
}
