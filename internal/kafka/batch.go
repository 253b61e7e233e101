package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/formats"
)

// The places of the fields of a record batch, and its attributes.
const (
	atLength         = 8
	atLeaderEpoch    = 12
	atMagic          = 16
	atCRC            = 17
	atAttributes     = 21
	atLastOffset     = 23
	atFirstTimestamp = 27
	atMaxTimestamp   = 35
	atProducerID     = 43
	atCount          = 57
	atRecords        = 61

	codecMask     = 7
	appendTime    = 1 << 3
	transactional = 1 << 4
	control       = 1 << 5
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errBadRecord = errors.New("a record in it is malformed")
)

// batches steps over one partition's part of a fetch response, and keeps the committed records.
// It makes no object for a record, which is most of what the client's own poll loop costs.
type batches struct {
	data []byte
	// next is the offset to fetch from, and epoch the leader epoch of the batch before it, or -1.
	next  int64
	epoch int32
	// newest is the latest time of any batch that was passed, in milliseconds.
	newest int64
	// pending lists the aborted transactions that start further on, in order. Aborted has
	// the producers whose aborted transaction has started, and whose marker is still to come.
	pending []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborted map[int64]bool
}

func newBatches(p *kmsg.FetchResponseTopicPartition, next int64, epoch int32) *batches {
	slices.SortFunc(p.AbortedTransactions, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &batches{data: p.RecordBatches, next: next, epoch: epoch, pending: p.AbortedTransactions}
}

// more reports whether a whole batch is left. A broker may cut the last one short.
func (b *batches) more() bool {
	return len(b.data) > atMagic && uint64(binary.BigEndian.Uint32(b.data[atLength:])) <= uint64(len(b.data)-atLeaderEpoch)
}

// fill adds whole batches to the slab until it is full, and returns their records.
// Those that come with an error are good, and next is where the bad batch starts.
func (b *batches) fill(s *slab) ([]formats.Record, error) {
	first := len(s.records)
	for b.more() && !s.full() {
		batch := b.data[:atLeaderEpoch+binary.BigEndian.Uint32(b.data[atLength:])]
		good := len(s.records)
		if err := b.read(s, batch); err != nil {
			s.records = s.records[:good]
			return s.records[first:good:good], fmt.Errorf("the batch at offset %d cannot be read: %w", b.next, err)
		}
		b.data = b.data[len(batch):]
	}
	return s.records[first:len(s.records):len(s.records)], nil
}

func (b *batches) read(s *slab, batch []byte) error {
	if len(batch) > atMagic && batch[atMagic] < 2 {
		return b.readLegacy(s, batch)
	}
	if len(batch) < atRecords || batch[atMagic] != 2 {
		return errors.New("its format is unknown")
	}
	if crc32.Checksum(batch[atAttributes:], castagnoli) != binary.BigEndian.Uint32(batch[atCRC:]) {
		return errors.New("its checksum is wrong")
	}
	// Compaction keeps a batch's last offset even when it removes the record there.
	last := int64At(batch, 0) + int64(int32At(batch, atLastOffset))
	for len(b.pending) > 0 && b.pending[0].FirstOffset <= last {
		if b.aborted == nil {
			b.aborted = map[int64]bool{}
		}
		b.aborted[b.pending[0].ProducerID] = true
		b.pending = b.pending[1:]
	}
	attributes, producer := batch[atAttributes+1], int64At(batch, atProducerID)
	var err error
	switch {
	case attributes&control != 0:
		if b.aborted[producer] {
			b.aborted[producer], err = stillAborted(s, batch)
		}
	case attributes&transactional != 0 && b.aborted[producer]:
	case last >= b.next:
		err = s.addBatch(batch, b.next)
	}
	if err == nil && last >= b.next {
		b.next, b.epoch = last+1, int32At(batch, atLeaderEpoch)
		b.newest = max(b.newest, int64At(batch, atMaxTimestamp))
	}
	return err
}

// stillAborted reports whether a control batch is anything but the marker that ends an aborted transaction.
func stillAborted(s *slab, batch []byte) (bool, error) {
	first := len(s.records)
	err := s.addBatch(batch, math.MinInt64)
	markers := s.records[first:]
	s.records = s.records[:first]
	isAbort := len(markers) > 0 && len(markers[0].Key) >= 4 && binary.BigEndian.Uint16(markers[0].Key[2:]) == 0
	return !isAbort, err
}

// readLegacy leaves the message sets of Kafka before 0.11 to the client, whose records may point into what it is given.
func (b *batches) readLegacy(s *slab, batch []byte) error {
	options := kgo.ProcessFetchPartitionOpts{Offset: b.next}
	found, next := kgo.ProcessFetchPartition(options, &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Clone(batch)}, boundedDecompressor{}, nil)
	if found.Err != nil {
		return found.Err
	}
	for _, r := range found.Records {
		s.records = append(s.records, formats.Record{Key: r.Key, Value: r.Value, Offset: r.Offset, Timestamp: micros(max(r.Timestamp.UnixMilli(), -1))})
		s.size += len(r.Key) + len(r.Value) + recordBytes
	}
	b.next, b.epoch = next, -1
	return nil
}

type boundedDecompressor struct{}

func (boundedDecompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	return decompress(nil, src, codec)
}

func int64At(data []byte, at int) int64 { return int64(binary.BigEndian.Uint64(data[at:])) }
func int32At(data []byte, at int) int32 { return int32(binary.BigEndian.Uint32(data[at:])) }

// micros converts a timestamp. One too large for microseconds stays in the far future.
func micros(millis int64) int64 {
	return min(max(millis, math.MinInt64/1000), math.MaxInt64/1000) * 1000
}
