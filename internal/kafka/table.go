package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/formats"
)

// Table is the latest committed value of each key in a compacted partition. It belongs to one goroutine.
type Table struct {
	scanner *Scanner
	// values covers the records below the scanner's position.
	values map[string][]byte
}

// NewTable connects to nothing.
func (c *Client) NewTable(place Place) *Table {
	return &Table{scanner: c.NewScanner(place, 0), values: map[string][]byte{}}
}

// Get returns a key's value, or nil, as of every transaction that ended before the call.
// It does not wait for those still open, so the caller must have fenced the key's writers.
func (t *Table) Get(ctx context.Context, key string) ([]byte, error) {
	client, place := t.scanner.client, t.scanner.at.Place
	stable, err := client.Offsets(ctx, Stable, place)
	for err == nil && t.scanner.Next() < stable[0] {
		err = t.scanner.Step(ctx, briefWait, func(records []formats.Record) error {
			for _, r := range records {
				t.values[string(r.Key)] = bytes.Clone(r.Value)
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	end, err := client.Offsets(ctx, End, place)
	if err != nil {
		return nil, err
	}
	value := t.values[key]
	// Another's open transaction hides all that follows it from a committed read.
	// Nothing there has been compacted, so the markers tell what was committed.
	written := map[int64][]byte{}
	err = t.readRaw(ctx, end[0], func(r *kgo.Record) {
		last, wrote := written[r.ProducerID]
		switch {
		case r.Attrs.IsControl():
			if wrote && len(r.Key) >= 4 && binary.BigEndian.Uint16(r.Key[2:]) == 1 {
				value = last
			}
			delete(written, r.ProducerID)
		case string(r.Key) != key:
		case r.Attrs.IsTransactional():
			written[r.ProducerID] = r.Value
		default:
			value = r.Value
		}
	})
	return value, err
}

// readRaw passes every record and marker from the scanner's position up to end, and leaves the scanner where it is.
func (t *Table) readRaw(ctx context.Context, end int64, fn func(*kgo.Record)) error {
	client, at := t.scanner.client, t.scanner.at
	at.uncommitted, at.Epoch = true, -1
	for at.Offset < end {
		err := client.Do(ctx, OnTopic(Read, at.Topic), func(ctx context.Context) error {
			topic, err := client.Topic(ctx, at.Topic)
			if err == nil {
				err = at.route(topic)
			}
			if err != nil {
				return err
			}
			got, err := client.fetch(ctx, []cursor{at}, scanBytes, 1<<20, briefWait)
			if err != nil {
				return err
			}
			if got.answers[0] == nil {
				return kerr.RequestTimedOut
			}
			options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: at.Offset}
			found, next := kgo.ProcessFetchPartition(options, got.answers[0], boundedDecompressor{}, nil)
			if found.Err == nil && next == at.Offset {
				return fmt.Errorf("offset %d cannot be fetched: %w", next, kerr.OffsetNotAvailable)
			}
			for _, r := range found.Records {
				fn(r)
			}
			at.Offset = next
			return found.Err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
