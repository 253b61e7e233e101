package stream_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	fixtureGroup = "fixture"
	// dumpRack tells the fetches of a dump from weir's.
	dumpRack = "dump"
)

// fixtureArrival dates the input, a day after its event time.
var fixtureArrival = time.Date(2025, 1, 2, 0, 0, 0, 0, time.UTC)

// clusterDump is what a Kafka cluster has committed. A fixture keeps one in NAME.json for each of its clusters.
type (
	clusterDump struct {
		Topics  map[string]*topicDump
		Offsets []offsetDump
	}
	offsetDump struct {
		Topic     string
		Partition int32
		At        int64
		Metadata  string
	}
	topicDump struct {
		ID         []byte
		Configs    map[string]string
		Partitions []partitionDump
	}
	partitionDump struct {
		Start, End int64
		Records    []recordDump
	}
	recordDump struct {
		Offset     int64
		Key, Value []byte
	}
)

type fixtureCluster struct {
	*fixture
	fake   *kfake.Cluster
	client *kgo.Client
	// ids has, for each restored topic, the id that the broker made up and the one that clients are told.
	ids atomic.Pointer[[][2][]byte]
}

type (
	idListener struct {
		net.Listener
		cluster *fixtureCluster
	}
	idConn struct {
		net.Conn
		cluster *fixtureCluster
		request bytes.Reader
	}
)

func (l idListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &idConn{Conn: conn, cluster: l.cluster}, err
}

// translate gives the topics their old ids, which kfake cannot be told, or takes those back.
func (c *idConn) translate(message []byte, from, to int) []byte {
	if ids := c.cluster.ids.Load(); ids != nil {
		for _, id := range *ids {
			message = bytes.ReplaceAll(message, id[from], id[to])
		}
	}
	return message
}

// Write gets one whole response at a time.
func (c *idConn) Write(response []byte) (int, error) {
	return c.Conn.Write(c.translate(response, 0, 1))
}

func (c *idConn) Read(p []byte) (int, error) {
	if c.request.Len() == 0 {
		request := make([]byte, 4)
		if _, err := io.ReadFull(c.Conn, request); err != nil {
			return 0, err
		}
		request = append(request, make([]byte, binary.BigEndian.Uint32(request))...)
		if _, err := io.ReadFull(c.Conn, request[4:]); err != nil {
			return 0, err
		}
		c.request.Reset(c.translate(request, 1, 0))
	}
	return c.request.Read(p)
}

func (f *fixture) startCluster(name string) *fixtureCluster {
	c := &fixtureCluster{fixture: f}
	var err error
	c.fake, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return idListener{listener, c}, err
	}))
	f.check(err)
	f.Cleanup(c.fake.Close)
	c.client = c.connect()
	f.Cleanup(c.client.Close)
	f.put(name+".address", []byte(c.fake.ListenAddrs()[0]), time.Now())
	if f.clusters == nil {
		f.clusters = map[string]*fixtureCluster{}
	}
	f.clusters[name] = c
	return c
}

// connect returns a client that names topics by name alone.
func (c *fixtureCluster) connect(more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(more, kgo.SeedBrokers(c.fake.ListenAddrs()...), kgo.MaxVersions(kversion.V3_0_0()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))...)
	c.check(err)
	return client
}

func (f *fixture) readDump(name string) (d clusterDump, found bool) {
	found = f.readJSON(name, &d)
	return d, found
}

func (f *fixture) writeDump(name string, d clusterDump) {
	text, err := json.Marshal(d)
	f.check(err)
	f.put(name+".json", text, fixtureArrival)
}

func (f *fixture) startClusters() {
	for _, name := range []string{"home", "far"} {
		if d, found := f.readDump(name); found {
			f.startCluster(name).restore(d)
		}
	}
}

// send writes a file's lines to a topic. Each has a partition's digit, and then the value.
func (f *fixture) send(topic, name string) {
	var records []*kgo.Record
	for _, line := range f.lines(name) {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(line[0] - '0'), Value: []byte(line[1:]), Timestamp: fixtureArrival})
	}
	if records != nil {
		f.check(f.clusters["home"].client.ProduceSync(f.Context(), records...).FirstErr())
	}
}

func (c *fixtureCluster) restore(d clusterDump) {
	ctx := c.Context()
	var ids [][2][]byte
	for name, topic := range d.Topics {
		c.check(c.fake.CreateTopic(name, int32(len(topic.Partitions)), topic.Configs))
		ids = append(ids, [2][]byte{c.fake.TopicInfo(name).TopicID[:], topic.ID})
	}
	c.ids.Store(&ids)
	for name, topic := range d.Topics {
		for number, p := range topic.Partitions {
			partition := int32(number)
			for _, r := range p.Records {
				c.skipTo(name, partition, r.Offset)
				record := &kgo.Record{Topic: name, Partition: partition, Key: r.Key, Value: r.Value}
				if name == "in" {
					record.Timestamp = fixtureArrival
				}
				c.check(c.client.ProduceSync(ctx, record).FirstErr())
			}
			c.skipTo(name, partition, p.End)
			c.check(c.fake.DeleteRecords(name, partition, p.Start))
		}
	}
	var offsets kadm.Offsets
	for _, o := range d.Offsets {
		offsets.Add(kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: o.At, LeaderEpoch: -1, Metadata: o.Metadata})
	}
	if len(offsets) > 0 {
		c.check(kadm.NewClient(c.client).CommitAllOffsets(ctx, fixtureGroup, offsets))
	}
}

// skipTo fills the offsets that transaction markers had with those of empty transactions.
func (c *fixtureCluster) skipTo(topic string, partition int32, offset int64) {
	id := "filler"
	for range offset - c.fake.PartitionInfo(topic, partition).HighWatermark {
		producer, err := (&kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1}).
			RequestWith(c.Context(), c.client)
		c.check(err)
		_, err = (&kmsg.AddPartitionsToTxnRequest{
			TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{partition}}},
		}).RequestWith(c.Context(), c.client)
		c.check(err)
		ended, err := (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Commit: true}).
			RequestWith(c.Context(), c.client)
		c.check(err)
		c.check(kerr.ErrorForCode(ended.ErrorCode))
	}
	if end := c.fake.PartitionInfo(topic, partition).HighWatermark; end != offset {
		c.check(fmt.Errorf("%s/%d ends at %d, not at %d", topic, partition, end, offset))
	}
}

func (c *fixtureCluster) dump() clusterDump {
	ctx, cancel := context.WithTimeout(c.Context(), fixturePatience)
	defer cancel()
	fresh := c.connect()
	defer fresh.Close()
	admin := kadm.NewClient(fresh)
	topics, err := admin.ListTopics(ctx)
	c.check(err)
	d, from, unread := clusterDump{Topics: map[string]*topicDump{}}, map[string]map[int32]kgo.Offset{}, 0
	for name, detail := range topics {
		topic := &topicDump{ID: detail.ID[:], Configs: map[string]string{}}
		for key, value := range c.fake.TopicInfo(name).Configs {
			topic.Configs[key] = *value
		}
		d.Topics[name], from[name] = topic, map[int32]kgo.Offset{}
		for number := range int32(len(detail.Partitions)) {
			info := c.fake.PartitionInfo(name, number)
			topic.Partitions = append(topic.Partitions, partitionDump{Start: info.LogStartOffset, End: info.LastStableOffset})
			if info.LogStartOffset < info.LastStableOffset {
				from[name][number], unread = kgo.NewOffset().AtStart(), unread+1
			}
		}
	}
	reader := c.connect(kgo.ConsumePartitions(from), kgo.KeepControlRecords(), kgo.Rack(dumpRack),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	defer reader.Close()
	for unread > 0 {
		fetches := reader.PollFetches(ctx)
		c.check(fetches.Err())
		for _, r := range fetches.Records() {
			p := &d.Topics[r.Topic].Partitions[r.Partition]
			if !r.Attrs.IsControl() && r.Offset < p.End {
				p.Records = append(p.Records, recordDump{r.Offset, r.Key, r.Value})
			}
			if r.Offset == p.End-1 {
				unread--
			}
		}
	}
	if c.fake.GroupInfo(fixtureGroup) != nil {
		offsets, err := admin.FetchOffsets(ctx, fixtureGroup)
		c.check(err)
		for _, o := range offsets.Sorted() {
			if d.Topics[o.Topic] != nil {
				d.Offsets = append(d.Offsets, offsetDump{o.Topic, o.Partition, o.At, o.Metadata})
			}
		}
	}
	return d
}

// records lists those of the topics whose names end so.
func (d clusterDump) records(suffix string) (records []recordDump) {
	for name, topic := range d.Topics {
		if strings.HasSuffix(name, suffix) {
			for _, p := range topic.Partitions {
				records = append(records, p.Records...)
			}
		}
	}
	return records
}
