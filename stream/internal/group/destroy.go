package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
)

// ErrRunning is the refusal to change a pipeline whose group has members.
var ErrRunning = errors.New("the pipeline is running")

// Members lists the live sessions of the group, without joining it.
func Members(ctx context.Context, config *kafka.Config) ([]state.Member, error) {
	client, err := config.NewClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	group, err := client.DescribeGroup(ctx, config.Group)
	// A broker tells what members said of themselves only between rebalances.
	for try := 0; err == nil && len(group.Members) > 0 && group.State != "Stable" && try < 15 && sleep.For(ctx, kafka.Backoff(try)); try++ {
		group, err = client.DescribeGroup(ctx, config.Group)
	}
	if err != nil {
		return nil, err
	}
	var members []state.Member
	for _, m := range group.Members {
		member := state.Member{Writer: m.MemberID}
		if r, err := decodeRequest(m.ProtocolMetadata); err == nil {
			member = r.Member
		}
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b state.Member) int { return cmp.Compare(a.Writer, b.Writer) })
	return members, nil
}

// Destroy removes the pipeline's checkpoints, state, shuffle and group offsets. It refuses, with
// ErrRunning, while the group has members. If it is cut short, calling it again finishes the job.
func Destroy(ctx context.Context, config *kafka.Config) error {
	client, err := config.NewClient()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := deleteGroup(ctx, client); err != nil {
		return err
	}
	// The checkpoints go first: without them nothing refers to the rest.
	for _, spec := range topicSpecs(config, 0) {
		// Its settings tell weir's topic from another's of the same name.
		topic, _, err := client.Ensure(ctx, spec, false)
		switch {
		case err != nil:
			err = ignoreMissing(err)
		case config.Internal.Create:
			err = deleteTopic(ctx, client, topic)
		case topic.Name == config.CheckpointTopic():
			err = deleteCheckpoints(ctx, client)
		default:
			err = emptyTopic(ctx, client, topic)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func deleteGroup(ctx context.Context, client *kafka.Client) error {
	config := client.Config()
	running := fmt.Errorf("%w: stop every member of group %s first (one that was killed stays a member for %s)", ErrRunning, config.Group, config.SessionTimeout)
	group, err := client.DescribeGroup(ctx, config.Group)
	if err != nil {
		return err
	}
	if len(group.Members) > 0 {
		return running
	}
	offsets, err := client.GroupOffsets(ctx, config.Group, false)
	if err != nil {
		return err
	}
	if err := abortCommitters(ctx, client, offsets, func(string) bool { return false }); err != nil {
		return err
	}
	err = client.Do(ctx, kafka.OnGroup(kafka.Delete, config.Group), func(ctx context.Context) error {
		resp, err := (&kmsg.DeleteGroupsRequest{Groups: []string{config.Group}}).RequestWith(ctx, client)
		if err != nil || len(resp.Groups) == 0 {
			return err
		}
		return kerr.ErrorForCode(resp.Groups[0].ErrorCode)
	})
	switch {
	case errors.Is(err, kerr.NonEmptyGroup):
		return running
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil
	}
	return err
}

// deleteTopic returns once the metadata no longer shows the topic, so that the next run makes a new one.
func deleteTopic(ctx context.Context, client *kafka.Client, topic kafka.Topic) error {
	deleted := false
	return client.Do(ctx, kafka.OnTopic(kafka.Delete, topic.Name), func(ctx context.Context) error {
		if !deleted {
			req := kmsg.NewPtrDeleteTopicsRequest()
			req.TopicNames, req.Topics = []string{topic.Name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &topic.Name}}
			resp, err := req.RequestWith(ctx, client)
			if err == nil && len(resp.Topics) > 0 {
				err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
			}
			if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return err
			}
			deleted = true
		}
		now, err := client.Topic(ctx, topic.Name)
		if err == nil && now.ID == topic.ID {
			return kerr.RequestTimedOut
		}
		return ignoreMissing(err)
	})
}

// deleteCheckpoints writes tombstones, since a compacted topic cannot be cut.
func deleteCheckpoints(ctx context.Context, client *kafka.Client) error {
	config := client.Config()
	producer, err := kafka.NewProducer(ctx, client, config.Group+"-reset")
	if err != nil {
		return err
	}
	defer producer.Close()
	live := map[string]bool{}
	err = client.NewScanner(kafka.Place{Topic: config.CheckpointTopic()}, 0).CatchUp(ctx, func(records []formats.Record) error {
		for _, r := range records {
			if live[string(r.Key)] = true; r.Value == nil {
				delete(live, string(r.Key))
			}
		}
		return nil
	})
	if err != nil || len(live) == 0 {
		return err
	}
	var tombstones []kgo.Record
	for key := range live {
		tombstones = append(tombstones, kgo.Record{Topic: config.CheckpointTopic(), Key: []byte(key)})
	}
	ctx, cancel := context.WithTimeout(ctx, config.TransactionTimeout+kafka.RequestTimeout)
	defer cancel()
	if err := producer.Send(ctx, tombstones); err != nil {
		return err
	}
	return producer.Commit(ctx)
}

func emptyTopic(ctx context.Context, client *kafka.Client, topic kafka.Topic) error {
	const toHighWatermark = -1
	for partition := range int32(topic.Partitions) {
		if err := client.DeleteBefore(ctx, kafka.Place{Topic: topic.Name, Partition: partition}, toHighWatermark); err != nil {
			return err
		}
	}
	return nil
}
