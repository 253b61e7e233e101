package kafka_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

// withhold answers each fetch with no records and the stable end that end gives, until release is called.
func withhold(c *kafkatest.Cluster, throttle int32, end func() int64) (release func()) {
	var released atomic.Bool
	c.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if c.KeepControl(); released.Load() {
			return nil, nil, false
		}
		resp, answer := req.ResponseKind().(*kmsg.FetchResponse), kmsg.NewFetchResponseTopicPartition()
		answer.LastStableOffset = end()
		answer.HighWatermark, resp.ThrottleMillis = answer.LastStableOffset, throttle
		resp.Topics = []kmsg.FetchResponseTopic{{TopicID: req.(*kmsg.FetchRequest).Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return resp, nil, true
	})
	return func() { released.Store(true) }
}

func TestScannerStepsOnlyOverWhatWasCleanedAway(t *testing.T) {
	for name, test := range map[string]struct {
		policy   string
		throttle int32
		// withheld is how much later than the first record the second is dated. With 0 there is none.
		withheld time.Duration
		growing  bool
		want     int64
	}{
		"a cleaned end":                 {policy: "compact", want: 2},
		"an end that moves":             {policy: "compact", growing: true, want: 1},
		"a record that is withheld":     {policy: "compact", withheld: time.Second, want: 1},
		"a throttled fetch":             {policy: "compact", withheld: -time.Second, throttle: 1, want: 1},
		"a topic that is not compacted": {policy: "delete", withheld: -time.Second, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c, ctx, now := kafkatest.Fake(t), kafkatest.Context(t), time.Now()
			place := kafka.Place{Topic: c.NewTopic("own", 1, kafka.Settings{"cleanup.policy": test.policy})}
			send := func(value string, at time.Time) {
				check(t, c.Kgo().ProduceSync(ctx, &kgo.Record{Topic: place.Topic, Key: []byte(value), Value: []byte(value), Timestamp: at}).FirstErr())
			}
			scanner, read := c.Client.NewScanner(place, 0), ""
			take := func(records []formats.Record) error {
				for _, r := range records {
					read += string(r.Value)
				}
				return nil
			}
			send("a", now)
			check(t, scanner.CatchUp(ctx, take))
			if test.withheld != 0 {
				send("b", now.Add(test.withheld))
			}
			var growth atomic.Int64
			release := withhold(c, test.throttle, func() int64 {
				if test.growing {
					growth.Add(1)
				}
				return 2 + growth.Load()
			})
			for range 10 {
				check(t, scanner.Step(ctx, 0, take))
			}
			if scanner.Next() != test.want {
				t.Fatalf("the scanner is at %d, want %d", scanner.Next(), test.want)
			}
			if release(); test.withheld != 0 {
				if check(t, scanner.CatchUp(ctx, take)); read != "ab" {
					t.Fatalf("read %q", read)
				}
			}
		})
	}
}

func TestScannerStepsOverNoMoreOfTheStateLogThanItsLastMarker(t *testing.T) {
	c := kafkatest.Fake(t)
	place := kafka.Place{Topic: c.NewTopic("state", 1, nil)}
	withhold(c, 0, func() int64 { return 5 })
	for from, want := range map[int64]int64{3: 3, 4: 5} {
		scanner := c.Client.NewScanner(place, from)
		for range 10 {
			check(t, scanner.Step(t.Context(), 0, nil))
		}
		if scanner.Next() != want {
			t.Errorf("from %d the scanner went to %d, want %d", from, scanner.Next(), want)
		}
	}
}

func TestTailReportsOffsetsThatAreWithheldAndSkipsNone(t *testing.T) {
	c := kafkatest.Fake(t)
	place := kafka.Place{Topic: c.NewTopic("in", 1, nil)}
	c.Send(place.Topic, 0, "a", "b")
	release := withhold(c, 0, func() int64 { return 2 })
	var outage atomic.Pointer[error]
	tail, err := c.Config("").NewTail(kafka.TailOptions{Wake: func() {}, Outage: func(err error) { outage.Store(&err) }})
	check(t, err)
	defer tail.Close()
	tail.Assign(place, "", kafka.Position{Epoch: -1}, false)
	kafkatest.Until(t, "the outage", func() bool { return outage.Load() != nil })
	wantError(t, *outage.Load(), place.String(), "offsets 0 to 1", "write any record")

	release()
	var read []string
	kafkatest.Until(t, "the records, and the outage's end", func() bool {
		runs, err := tail.Poll()
		check(t, err)
		for _, run := range runs {
			for _, r := range run.Records {
				read = append(read, string(r.Value))
			}
		}
		return strings.Join(read, "") == "ab" && *outage.Load() == nil
	})
}
