// Package rejects reads a pipeline's rejects back from the topic or directory that they went to.
package rejects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/value"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/plan"
)

// Marks says how far each partition or file has been read. Marks that were handed out never change.
type Marks = map[string]int64

// Store is where rejects lie, as JSON. It belongs to one goroutine at a time.
type Store interface {
	// Next returns some of the rejects after the marks, and the marks after those. At the end it
	// returns none. It leaves out what was written after its first call.
	Next(ctx context.Context, marks Marks) ([][]byte, Marks, error)
	Close()
}

// Open returns the store of the first sink of rejects that weir can read.
func Open(a *assemble.Assembly) (Store, error) {
	var refusal error
	for _, sink := range a.Sinks {
		if sink.From != plan.RejectsName {
			continue
		}
		switch format := assemble.FormatName(sink.Format); {
		case sink.Type == "kafka" && (format == "" || format == assemble.JSON):
			t := &topic{wake: make(chan struct{}, 1)}
			var err error
			t.source, err = a.TopicSource(sink, t.report)
			return t, err
		case sink.Type == "files" && format == assemble.JSON:
			return openDirectory(sink.Options)
		}
		refusal = sink.Node.Errorf("", "the rejects go to this sink, and weir reads them back only from a kafka or files sink "+
			"with format: json; read these with the sink's own tools, or add such a sink from: _rejects")
	}
	return nil, refusal
}

// Print writes each reject as a line.
func Print(ctx context.Context, store Store, w io.Writer) error {
	var marks Marks
	for {
		lines, next, err := store.Next(ctx, marks)
		if err != nil || len(lines) == 0 {
			return err
		}
		for _, line := range lines {
			if _, err := w.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		marks = next
	}
}

// Reader returns the store in the form that the engine replays. It passes over the rejects from before a time,
// and calls skipped for each.
func Reader(store Store, since time.Time, skipped func()) engine.RejectReader {
	return func(ctx context.Context, marks Marks) (rejects []engine.Reject, _ Marks, err error) {
		for len(rejects) == 0 {
			var lines [][]byte
			if lines, marks, err = store.Next(ctx, marks); err != nil || len(lines) == 0 {
				return nil, marks, err
			}
			for _, line := range lines {
				reject, at, err := parse(line)
				switch {
				case err != nil:
					return nil, nil, connectors.Permanent(fmt.Errorf("something among the rejects is not one (%w): %.200s", err, line))
				case !at.IsZero() && at.UnixMicro() < since.UnixMicro():
					skipped()
				default:
					rejects = append(rejects, reject)
				}
			}
		}
		return rejects, marks, nil
	}
}

func parse(line []byte) (_ engine.Reject, at time.Time, _ error) {
	var row struct {
		Reason, Source, Query, Sink, Topic, Timestamp string
		Partition                                     int32
		Offset                                        int64
		Key, Value                                    []byte
		Headers                                       []formats.Header
		RejectedAt                                    time.Time `json:"rejected_at"`
	}
	err := json.Unmarshal(line, &row)
	if err == nil && row.Reason == "" {
		err = errors.New("it has no reason")
	}
	record := formats.Record{Key: row.Key, Value: row.Value, Headers: row.Headers, Offset: row.Offset, Timestamp: -1}
	if err == nil && row.Timestamp != "" {
		record.Timestamp, err = value.ParseTimestamp([]byte(row.Timestamp), nil)
	}
	return engine.Reject{Source: row.Source, Query: row.Query, Sink: row.Sink, Topic: row.Topic, Partition: row.Partition, Record: record}, row.RejectedAt, err
}
