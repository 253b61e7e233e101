package kinesis

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/awsconfig"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/value"
)

const (
	startForms = "earliest, latest or a time such as 2026-01-01T00:00:00Z"
	// grace is how long after a start at the oldest record, records may still expire unread.
	grace = 10 * time.Minute
)

func (s *source) parseTime(text string) (millis int64, ok bool) {
	if _, err := strconv.ParseInt(text, 10, 64); err == nil { // It could be a year, a sequence number or an epoch time.
		return 0, false
	}
	micros, err := value.ParseTimestamp([]byte(text), cmp.Or(s.zone, time.UTC))
	return (micros + 999) / 1000, err == nil
}

func (s *source) Locate(ctx context.Context, partitions []connectors.Partition, where string) ([]connectors.Position, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	about, err := s.describe(ctx, time.Second)
	if err != nil {
		return nil, err
	}
	now, target := s.now(), cmp.Or(where, s.start)
	horizon := now.Add(-about.retention).UnixMilli()
	from, isTime := s.parseTime(target)
	switch {
	case target == "latest":
		// An iterator of type LATEST would mean something else after every restart. A time does not.
		from = now.UnixMilli() + 1
		time.Sleep(time.Millisecond)
	case !isTime && target != "earliest":
		return nil, connectors.Permanent(fmt.Errorf("%q is not %s", target, startForms))
	case isTime && where != "" && from < horizon && about.created.UnixMilli() < horizon:
		return nil, connectors.Permanent(fmt.Errorf("%s keeps only the records since %s: give a later time than %s", s, formatMillis(horizon), where))
	case !isTime || from <= about.created.UnixMilli() && from < horizon:
		return s.eachShard(ctx, partitions, func(ctx context.Context, _ int, sh shard) (connectors.Position, error) {
			oldest, err := s.oldest(ctx, sh)
			return oldest.position(), err
		})
	}
	at := place{From: from, Through: max(from, horizon), Grace: now.Add(grace).UnixMilli()}
	positions := make([]connectors.Position, len(partitions))
	for i := range positions {
		positions[i] = at.position()
	}
	return positions, nil
}

func (s *source) eachShard(ctx context.Context, partitions []connectors.Partition,
	locate func(ctx context.Context, i int, sh shard) (connectors.Position, error),
) ([]connectors.Position, error) {
	positions := make([]connectors.Position, len(partitions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, p := range partitions {
		group.Go(func() error {
			sh, _, err := s.find(ctx, p, time.Minute)
			if err == nil {
				positions[i], err = locate(ctx, i, sh)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return positions, nil
}

// first reads at most one record.
func (s *source) first(ctx context.Context, sh shard, from types.StartingPosition) (page, error) {
	for attempt := 1; ; attempt++ {
		iterator, err := s.iterator(ctx, sh, from)
		var got page
		if err == nil {
			got, err = s.getRecords(ctx, iterator, 1)
		}
		if !awsconfig.Throttled(awsconfig.Code(err)) || attempt == 6 || !sleep.For(ctx, time.Duration(attempt)*2*callGap) {
			return got, err
		}
	}
}

// oldest returns the place before all that a shard has.
func (s *source) oldest(ctx context.Context, sh shard) (place, error) {
	asked := s.now()
	got, err := s.first(ctx, sh, types.StartingPosition{Type: types.ShardIteratorTypeTrimHorizon})
	at := place{Through: got.reached(asked), Grace: asked.Add(grace).UnixMilli()}
	if len(got.records) > 0 {
		r := got.records[0]
		at.Sequence, at.Before, at.Arrived, at.Through = aws.ToString(r.SequenceNumber), true, arrival(r), arrival(r)
	} else if got.next == "" {
		at.Through = asked.UnixMilli()
	}
	return at, err
}

// Available implements connectors.Uncounted.
func (s *source) Available(ctx context.Context, partitions []connectors.Partition, positions []connectors.Position) ([]connectors.Position, error) {
	about, err := s.describe(ctx, time.Second)
	if err != nil && len(partitions) > 0 {
		return nil, err
	}
	return s.eachShard(ctx, partitions, func(ctx context.Context, i int, sh shard) (connectors.Position, error) {
		was, err := placeOf(positions[i])
		if err != nil {
			return positions[i], fmt.Errorf("%s: %w", partitions[i], err)
		}
		oldest, err := s.oldest(ctx, sh)
		if err != nil {
			return positions[i], err
		}
		if was.Sequence != "" && oldest.Sequence != "" && compareSequences(oldest.Sequence, was.Sequence) <= 0 {
			return positions[i], nil
		}
		if now := s.now(); was.Arrived < now.Add(-about.retention).UnixMilli() && was.covered(now, about.retention) {
			return positions[i], nil // the shard was quiet while its anchor, if it has one, expired
		}
		if was.Sequence != "" && oldest.Sequence == "" { // an empty reply does not show that the anchor is gone
			got, err := s.first(ctx, sh, was.atAnchor())
			if err != nil || len(got.records) > 0 && aws.ToString(got.records[0].SequenceNumber) == was.Sequence {
				return positions[i], err
			}
		}
		oldest.Offset = positions[i].Offset
		return oldest.position(), nil
	})
}

func (p place) atAnchor() types.StartingPosition {
	return types.StartingPosition{Type: types.ShardIteratorTypeAtSequenceNumber, SequenceNumber: &p.Sequence}
}
