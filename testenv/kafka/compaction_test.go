//go:build integration

package kafka_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/testenv"
)

// The engine ends --once, and counts a partition as idle, when the reader's position is the partition's end.
func TestReadersReachAnEndThatWasCleanedAway(t *testing.T) {
	dir := t.TempDir()
	broker := testenv.StartKafka(t, testenv.KafkaOptions{Dir: dir, Properties: map[string]string{
		"log.cleaner.backoff.ms": "100",
		// The cleaner spares the last batch of a producer that the broker remembers.
		"producer.id.expiration.ms": "1000", "producer.id.expiration.check.interval.ms": "200",
	}})
	t.Setenv(kafkatest.BrokersVariable, broker.Bootstrap())
	for name, ending := range map[string]func(*testing.T, *kafkatest.Cluster, string){
		"tombstones": func(t *testing.T, c *kafkatest.Cluster, topic string) {
			producer := c.Kgo(kgo.DisableIdempotentWrite())
			for _, value := range [][]byte{[]byte("deleted"), nil} {
				testenv.Check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("b"), Value: value}).FirstErr())
			}
		},
		"an aborted transaction": func(t *testing.T, c *kafkatest.Cluster, topic string) {
			producer := c.Kgo(kgo.TransactionalID(c.Name))
			testenv.Check(t, producer.BeginTransaction())
			testenv.Check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("b"), Value: []byte("aborted")}).FirstErr())
			testenv.Check(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := kafkatest.Any(t)
			place := kafka.Place{Topic: c.NewTopic("in", 1, kafka.Settings{
				"cleanup.policy": "compact", "segment.ms": "600000", "delete.retention.ms": "100", "min.cleanable.dirty.ratio": "0",
			})}
			// A broker starts a new segment before it finds that a batch is a repeat. That leaves
			// the active segment empty, so the cleaner may work up to the end of the log.
			sendKept(t, c, place, 20*time.Minute)
			ending(t, c, place.Topic)
			const end = 3
			atEnd := func() bool {
				ends, err := c.Client.Offsets(t.Context(), kafka.Stable, place)
				testenv.Check(t, err)
				return ends[0] == end
			}
			kafkatest.Until(t, "the last offset", atEnd)
			sendKept(t, c, place, 40*time.Minute)
			testenv.Eventually(t, 2*time.Minute, "the cleaner", func() error {
				if left := recordsFrom(t, c, place, 1); left > 0 {
					forgetCleaning(t, dir)
					return fmt.Errorf("%d records are left", left)
				}
				return nil
			})
			if !atEnd() {
				t.Fatal("the repeated batch was appended")
			}

			var scanned, tailed string
			testenv.Check(t, c.Client.NewScanner(place, 0).CatchUp(kafkatest.Context(t), func(records []formats.Record) error {
				scanned += valuesOf(records)
				return nil
			}))
			tail, err := c.Config("").NewTail(kafka.TailOptions{Wake: func() {}, Outage: func(error) {}})
			testenv.Check(t, err)
			defer tail.Close()
			tail.Assign(place, "", kafka.Position{Epoch: -1}, false)
			kafkatest.Until(t, "the tail to reach the end", func() bool {
				runs, err := tail.Poll()
				testenv.Check(t, err)
				for _, run := range runs {
					tailed += valuesOf(run.Records)
				}
				return len(runs) > 0 && runs[len(runs)-1].Next.Offset == end
			})
			if scanned != "kept" || tailed != "kept" {
				t.Errorf("the scanner read %q and the tail %q", scanned, tailed)
			}
		})
	}
}

// forgetCleaning has the cleaner go over logs that have not grown, as it does on a new replica. A tombstone or marker takes several rounds.
func forgetCleaning(t *testing.T, dir string) {
	empty := testenv.WriteFile(t, dir, "empty", "0\n0\n")
	testenv.Check(t, os.Rename(empty, filepath.Join(dir, "0", "data", "cleaner-offset-checkpoint")))
}

func valuesOf(records []formats.Record) (values string) {
	for _, r := range records {
		values += string(r.Value)
	}
	return values
}

// byName returns a client whose requests name a topic, and need not know its id.
func byName(c *kafkatest.Cluster) *kgo.Client { return c.Kgo(kgo.MaxVersions(kversion.V2_8_0())) }

// sendKept sends the first batch of one idempotent producer. It is dated ahead, so that the broker remembers that producer.
func sendKept(t *testing.T, c *kafkatest.Cluster, place kafka.Place, ahead time.Duration) {
	const atLength, atLeaderEpoch, atCRC, atAttributes = 8, 12, 17, 21
	record, at := kmsg.Record{Key: []byte("a"), Value: []byte("kept")}, time.Now().Add(ahead).UnixMilli()
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := (&kmsg.RecordBatch{Magic: 2, FirstTimestamp: at, MaxTimestamp: at, ProducerID: 1 << 40, NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[atLength:], uint32(len(batch)-atLeaderEpoch))
	binary.BigEndian.PutUint32(batch[atCRC:], crc32.Checksum(batch[atAttributes:], crc32.MakeTable(crc32.Castagnoli)))
	req, client := kmsg.NewPtrProduceRequest(), byName(c)
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: place.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}
	testenv.Eventually(t, time.Minute, "the batch to be taken", func() error {
		resp, err := req.RequestWith(t.Context(), client)
		testenv.Check(t, err)
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
}

// recordsFrom counts the records and markers that one fetch finds, committed or not.
func recordsFrom(t *testing.T, c *kafkatest.Cluster, place kafka.Place, offset int64) int {
	req, partition, client := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition(), byName(c)
	defer client.Close()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	req.Topics = []kmsg.FetchRequestTopic{{Topic: place.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	resp, err := req.RequestWith(t.Context(), client)
	testenv.Check(t, err)
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: offset}
	found, _ := kgo.ProcessFetchPartition(options, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	testenv.Check(t, found.Err)
	return len(found.Records)
}
