package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// isHollow reports whether an answer has nothing at an offset, though the partition's stable end lies beyond it.
//
// Either the offsets up to there were compacted away, or the broker holds records back, as it does under a quota
// and when tiered storage is slow. The two look alike. Since 4.0, Kafka's cleaner leaves an empty batch at the log's end.
func isHollow(answer *kmsg.FetchResponseTopicPartition, offset int64) bool {
	return answer != nil && answer.ErrorCode == 0 && len(answer.RecordBatches) == 0 && answer.LastStableOffset > offset
}

// withheld is the fault of a tail's hollow answer. Nothing proves of another's topic that the offsets are empty, so a tail waits.
func withheld(at *cursor, stable int64) error {
	return fmt.Errorf("%s: the broker returns nothing for offsets %d to %d. Either it holds them back, for a quota or for slow tiered storage, "+
		"or compaction removed them: then write any record to the partition, and reading goes on", at.Place, at.Offset, stable-1)
}

// hollowEnd is what a hollow answer said, and who gave it.
type hollowEnd struct {
	leader         leader
	offset, stable int64
}

// cleanedAway reports whether a hollow answer means that no record is left below the stable end.
// One leader must have given it twice in a row, unthrottled, and something else must bear it out.
func (s *Scanner) cleanedAway(ctx context.Context, answer *kmsg.FetchResponseTopicPartition, throttled bool) (bool, error) {
	before := s.hollow
	if s.hollow = (hollowEnd{}); throttled || !isHollow(answer, s.at.Offset) {
		return false, nil
	}
	if s.hollow = (hollowEnd{s.at.leader, s.at.Offset, answer.LastStableOffset}); s.hollow != before {
		return false, nil
	}
	// The state log is written in transactions alone, so while none is open its last offset is a marker.
	if s.at.Topic == s.client.config.StateTopic() && s.at.Offset == answer.HighWatermark-1 {
		return true, nil
	}
	// Kafka keeps no compacted topic in tiered storage. And the time index would know a record that is
	// there, since what weir appends is later than what was read before it, unless a clock was behind.
	settings, err := s.client.Settings(ctx, s.at.Topic)
	if err != nil || settings["cleanup.policy"] != "compact" {
		return false, err
	}
	later, err := s.client.Offsets(ctx, AtTime(s.newest+1), s.at.Place)
	return err == nil && (later[0] < 0 || later[0] >= answer.LastStableOffset), err
}
