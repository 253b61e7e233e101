package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Position is where to read in a partition.
type Position struct {
	Offset int64
	// Epoch is the leader epoch of the batch before Offset, or -1. With it, a broker
	// can tell that the log was truncated below Offset and has grown past it again.
	Epoch int32
}

// GapError says that a partition no longer continues at the position being read.
type GapError struct {
	Place Place
	Cause string
}

func (e *GapError) Error() string { return fmt.Sprintf("%s: %s", e.Place, e.Cause) }

// cursor is a position in one incarnation of a partition, and the way to its leader.
type cursor struct {
	Place
	Position
	// topicID is the id that the topic must have. If it is empty, the first one seen is kept.
	topicID string
	// skipCut moves a position below the log's start up to it, where that would otherwise be a gap.
	skipCut bool
	// uncommitted reads past open transactions.
	uncommitted bool

	routed bool
	leader leader
	rawID  [16]byte
}

// route finds the cursor's leader in its topic's metadata.
func (c *cursor) route(topic Topic) error {
	if topic.Err != nil {
		return topic.Err
	}
	if c.topicID != "" && topic.ID != "" && c.topicID != topic.ID {
		return &GapError{c.Place, fmt.Sprintf("the topic was deleted and created again (its id was %s and is %s), "+
			"so whatever the old one held from offset %d on is gone", c.topicID, topic.ID, c.Offset)}
	}
	c.topicID, c.rawID = topic.ID, topic.rawID
	if c.leader, c.routed = topic.leaders[c.Partition]; !c.routed {
		return fmt.Errorf("partition %d has no leader: %w", c.Partition, kerr.LeaderNotAvailable)
	}
	return nil
}

// fetched is a broker's response.
type fetched struct {
	// answers is in the cursors' order, with nil where the broker left a partition out. It is valid until release is called.
	answers   []*kmsg.FetchResponseTopicPartition
	release   func()
	throttled bool
}

// fetch asks the cursors' common leader for committed records.
func (c *Client) fetch(ctx context.Context, cursors []cursor, maxBytes, eachBytes int, wait time.Duration) (fetched, error) {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(wait.Milliseconds()), 1, int32(maxBytes)
	if req.SessionEpoch = -1; !cursors[0].uncommitted {
		req.IsolationLevel = 1
	}
	index, names := make(map[Place]int, len(cursors)), map[[16]byte]string{}
	for i, at := range cursors {
		if i == 0 || at.Topic != cursors[i-1].Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: at.Topic, TopicID: at.rawID})
			names[at.rawID] = at.Topic
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.LastFetchedEpoch = at.Partition, at.leader.epoch, at.Offset, at.Epoch
		p.PartitionMaxBytes = int32(max(maxBytes/len(cursors), eachBytes))
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
		index[at.Place] = i
	}
	answer, err := c.Broker(int(cursors[0].leader.broker)).Request(ctx, fetchRequest{req, c.spools})
	if err != nil {
		return fetched{}, err
	}
	resp := answer.(*fetchResponse)
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return fetched{}, err
	}
	answers := make([]*kmsg.FetchResponseTopicPartition, len(cursors))
	for _, topic := range resp.Topics {
		if topic.Topic == "" {
			topic.Topic = names[topic.TopicID]
		}
		for j := range topic.Partitions {
			if i, asked := index[Place{topic.Topic, topic.Partitions[j].Partition}]; asked {
				answers[i] = &topic.Partitions[j]
			}
		}
	}
	return fetched{answers, resp.release, resp.ThrottleMillis > 0}, nil
}

// inspect returns the batches of a partition's answer. It may move the cursor and return none.
func (c *Client) inspect(ctx context.Context, at *cursor, answer *kmsg.FetchResponseTopicPartition) (*batches, error) {
	if answer == nil {
		return &batches{next: at.Offset, epoch: at.Epoch}, nil
	}
	err := kerr.ErrorForCode(answer.ErrorCode)
	switch diverging := answer.DivergingEpoch; {
	case errors.Is(err, kerr.OffsetOutOfRange):
		return c.outOfRange(ctx, at)
	case err != nil:
		return nil, err
	case at.Epoch < 0 || diverging.Epoch < 0 || diverging.EndOffset < 0:
		return newBatches(answer, at.Offset, at.Epoch), nil
	case diverging.EndOffset < at.Offset:
		return nil, truncated(at, diverging.EndOffset)
	}
	return &batches{next: at.Offset, epoch: -1}, nil
}

func (c *Client) outOfRange(ctx context.Context, at *cursor) (*batches, error) {
	topic, err := c.Topic(ctx, at.Topic)
	if err != nil {
		return nil, err
	}
	if err := at.route(topic); err != nil {
		return nil, err
	}
	start, err := c.Offsets(ctx, Start, at.Place)
	if err != nil {
		return nil, err
	}
	end, err := c.Offsets(ctx, End, at.Place)
	switch {
	case err != nil:
		return nil, err
	case at.Offset < start[0] && at.skipCut:
		return &batches{next: start[0], epoch: -1}, nil
	case at.Offset < start[0]:
		return nil, &GapError{at.Place, fmt.Sprintf("offsets %d to %d were deleted, by retention or by hand, before they were read", at.Offset, start[0]-1)}
	case at.Offset > end[0]:
		return nil, truncated(at, end[0])
	case at.Epoch >= 0: // The broker no longer knows the epoch.
		return &batches{next: at.Offset, epoch: -1}, nil
	}
	return nil, kerr.OffsetNotAvailable
}

func truncated(at *cursor, end int64) error {
	return &GapError{at.Place, fmt.Sprintf("the log was truncated: offsets %d to %d are gone, and other records may take their place", end, at.Offset-1)}
}
