package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/formats"
)

const scanBytes = 8 << 20

// Scanner reads the committed records of one partition of weir's own, a fetch at a time.
// Where the log was cut past its position, it goes on at the cut. It belongs to one goroutine.
type Scanner struct {
	client *Client
	at     cursor
	slab   slab
	cut    int64
	// newest is the latest time of any batch that was passed, in milliseconds.
	newest int64
	// hollow is zero unless the last answer was hollow.
	hollow hollowEnd
}

// NewScanner connects to nothing.
func (c *Client) NewScanner(place Place, from int64) *Scanner {
	return &Scanner{client: c, at: cursor{Place: place, Position: Position{from, -1}, skipCut: true}}
}

// Next is the offset below which every record has been passed.
func (s *Scanner) Next() int64 { return s.at.Offset }

// Cut is where the log started when it was last fetched from.
func (s *Scanner) Cut() int64 { return s.cut }

// Step fetches once, waiting so long for something to arrive, and calls fn with
// runs of records that are valid during the call. Errors of fn are returned as they are.
func (s *Scanner) Step(ctx context.Context, wait time.Duration, fn func([]formats.Record) error) error {
	var found *batches
	err := s.client.Do(ctx, OnTopic(Read, s.at.Topic), func(ctx context.Context) (err error) {
		// The leader that was remembered may be gone, so a second try looks it up afresh.
		for range 2 {
			if found, err = s.fetch(ctx, wait); err == nil {
				break
			}
			s.at.routed = false
		}
		return err
	})
	if err != nil {
		return err
	}
	for found.more() {
		s.slab.reset()
		records, err := found.fill(&s.slab)
		if err != nil {
			return fmt.Errorf("%s: %w", s.at.Place, err)
		}
		if err := fn(records); err != nil {
			return err
		}
	}
	s.at.Position, s.newest = Position{found.next, found.epoch}, max(s.newest, found.newest)
	return nil
}

func (s *Scanner) fetch(ctx context.Context, wait time.Duration) (*batches, error) {
	if !s.at.routed {
		topic, err := s.client.Topic(ctx, s.at.Topic)
		if err != nil {
			return nil, err
		}
		if err := s.at.route(topic); err != nil {
			return nil, err
		}
	}
	got, err := s.client.fetch(ctx, []cursor{s.at}, scanBytes, 1<<20, wait)
	if err != nil {
		return nil, err
	}
	answer := got.answers[0]
	found, err := s.client.inspect(ctx, &s.at, answer)
	if err != nil {
		return nil, err
	}
	if answer != nil {
		s.cut = max(s.cut, answer.LogStartOffset)
	}
	cleaned, err := s.cleanedAway(ctx, answer, got.throttled)
	if cleaned {
		found.next, found.epoch = answer.LastStableOffset, -1
	}
	return found, err
}

// CatchUp steps until the scanner is past the high watermark of this moment, which takes
// until every transaction that is open below it has ended.
func (s *Scanner) CatchUp(ctx context.Context, fn func([]formats.Record) error) error {
	end, err := s.client.Offsets(ctx, End, s.at.Place)
	if err != nil {
		return err
	}
	for moved := time.Now(); s.at.Offset < end[0]; {
		before := s.at.Offset
		if err := s.Step(ctx, 20*time.Millisecond, fn); err != nil {
			return err
		}
		if s.at.Offset > before {
			moved = time.Now()
		} else if time.Since(moved) > s.client.config.StallTimeout() {
			if s.hollow != (hollowEnd{}) {
				return fmt.Errorf("%s cannot be read past offset %d, though it goes on to %d: see whether a quota or slow tiered storage holds the broker back",
					s.at.Place, before, s.hollow.stable)
			}
			return Stalled(s.at.Place, before)
		}
	}
	return nil
}

// StallTimeout is how long a reader waits for another's transaction. Brokers look for expired ones every 10 s.
func (c *Config) StallTimeout() time.Duration { return c.TransactionTimeout + 30*time.Second }

// Stalled is the error for a reader that has waited for StallTimeout.
func Stalled(place Place, offset int64) error {
	return fmt.Errorf("%s cannot be read past offset %d, where a transaction stays open: `kafka-transactions.sh find-hanging` can name it", place, offset)
}

// IsGap reports whether err is or wraps a GapError.
func IsGap(err error) bool {
	_, gap := errors.AsType[*GapError](err)
	return gap
}
