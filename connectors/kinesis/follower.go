package kinesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/awsconfig"
	"github.com/weirstream/weir/internal/sleep"
)

const (
	maxBackoff = 5 * time.Second
	// throttlePatience outlasts the five seconds for which a shard refuses reads after a full reply.
	throttlePatience = 15 * time.Second
	// sureAfter is how many empty replies from a shard's tip count as its word that it has no more.
	sureAfter = 5
)

// errReopen asks for the shard to be opened again at the place, and is no fault.
var errReopen = errors.New("the shard must be opened again")

// follower reads one shard, in a goroutine that alone touches its fields, but for paused and cancel.
type follower struct {
	source    *source
	reader    *reader
	partition connectors.Partition
	cancel    context.CancelFunc
	paused    atomic.Bool

	shard shard
	about summary
	at    place
	// next is the offset of the next event to deliver. Those from at.Offset up to it are skipped.
	next int64
	// replayTo is the offset below which events were delivered before, and none may be missing.
	replayTo int64
	// graceEnds is the first place's Grace.
	graceEnds int64
	// seeking tells that the next record must be the anchor.
	seeking bool
	// foundAt is when the anchor was found, if no record has followed it since.
	foundAt time.Time
	// empties counts the replies in a row that came from the tip and had no records.
	empties int

	assignedAt int64
	// told is the Through of the last chunk.
	told         int64
	atEnd, ended bool
	// answeredAt is when the last reply came, and lastSize its size.
	answeredAt time.Time
	lastSize   int
	calledAt   time.Time
}

// page is one reply, or one event of a subscription.
type page struct {
	records []types.Record
	behind  time.Duration
	// next is the iterator or sequence number to go on from. It is empty at the end of a closed shard.
	next string
	// full tells that it has as many records as were asked for.
	full bool
}

// reached returns a time before which nothing after an empty page arrived.
func (p page) reached(asked time.Time) int64 { return asked.Add(-p.behind - time.Minute).UnixMilli() }

func arrival(r types.Record) int64 {
	if r.ApproximateArrivalTimestamp == nil {
		return 0
	}
	return r.ApproximateArrivalTimestamp.Round(time.Millisecond).UnixMilli()
}

func (f *follower) run(ctx context.Context, from connectors.Position) {
	var err error
	if f.at, err = placeOf(from); err != nil {
		f.reader.report(ctx, f, fmt.Errorf("%s: %w", f.partition, err))
		return
	}
	defer f.source.forgetEnd(f)
	f.graceEnds, f.told = f.at.Grace, f.at.Through
	assigned, follow := time.Now(), f.poll
	if f.source.consumer != nil {
		follow = f.subscribe
	}
	var failingSince time.Time
	maxAge := time.Second
	for failures := 0; ; {
		began := time.Now()
		if f.shard, f.about, err = f.source.find(ctx, f.partition, maxAge); err == nil {
			f.assignedAt = f.source.now().Add(-time.Since(assigned)).UnixMilli()
			err = follow(ctx)
		}
		if f.ended || ctx.Err() != nil {
			return
		}
		if failures++; failures == 1 || f.answeredAt.After(began) {
			failures, failingSince = 1, time.Now()
		}
		code := awsconfig.Code(err)
		switch {
		case isFinal(err):
			f.reader.report(ctx, f, err)
			return
		case errors.Is(err, errReopen):
		case awsconfig.Throttled(code) || code == "ResourceInUseException":
			if time.Since(failingSince) > throttlePatience {
				f.reader.report(ctx, f, err)
			}
		case failures > 1: // an expired iterator or a dropped connection is no outage
			f.source.forgetEnd(f)
			f.reader.report(ctx, f, err)
		}
		pause := min(callGap<<min(failures-1, 8), maxBackoff)
		if maxAge = pause; awsconfig.Throttled(code) { // any other fault may mean that the stream has just been deleted
			maxAge = maxBackoff
		}
		if !sleep.For(ctx, pause+rand.N(pause/2)) {
			return
		}
	}
}

func (f *follower) covered() bool { return f.at.covered(f.source.now(), f.about.retention) }

// graced reports whether records may expire unread just now.
func (f *follower) graced() bool {
	return f.source.now().UnixMilli() < f.graceEnds && f.at.Offset >= max(f.replayTo, f.next)
}

// startingPosition says how to open the shard so that it yields the place, or something before it.
func (f *follower) startingPosition() (types.StartingPosition, error) {
	now, oldest := f.source.now(), types.StartingPosition{Type: types.ShardIteratorTypeTrimHorizon}
	horizon := now.Add(-f.about.retention)
	f.seeking, f.empties = false, 0
	switch {
	case f.at.Sequence == "" && !f.covered() && !f.graced():
		return oldest, f.lost()
	case f.at.Sequence == "" && f.at.From > max(horizon.UnixMilli(), f.about.created.UnixMilli()):
		// Kinesis refuses a time in its future. What comes before From is skipped.
		at := time.UnixMilli(min(f.at.From, now.UnixMilli())).Add(-time.Second)
		return types.StartingPosition{Type: types.ShardIteratorTypeAtTimestamp, Timestamp: &at}, nil
	case f.at.Sequence == "":
		return oldest, nil
	case f.at.Arrived < horizon.UnixMilli() && (f.covered() || f.graced()):
		return oldest, nil // an iterator at an expired record may never move
	}
	f.seeking = true
	return f.at.atAnchor(), nil
}

// overtaken reports whether retention may have passed the place since the shard was opened.
func (f *follower) overtaken() bool {
	return !f.seeking && !f.covered() && !f.graced() && time.Since(f.foundAt) > time.Minute
}

// findAnchor returns lost input if a page shows that the anchor has expired, and what followed it may have too.
func (f *follower) findAnchor(got page) error {
	switch {
	case len(got.records) > 0:
		if f.seeking = false; compareSequences(aws.ToString(got.records[0].SequenceNumber), f.at.Sequence) <= 0 {
			f.foundAt = time.Now()
			return nil
		}
	case got.next != "" && f.empties < sureAfter && f.covered():
		return nil
	}
	f.seeking = false
	now := f.source.now()
	// Retention may have been shorter once, but never below the minimum.
	wasQuiet := !f.at.Before && f.at.Arrived < now.Add(grace-minRetention).UnixMilli() && f.at.covered(now, minRetention)
	expiring := f.at.Arrived < now.Add(grace-f.about.retention).UnixMilli()
	if wasQuiet || expiring && f.graced() {
		return nil
	}
	return f.lost()
}

func (f *follower) lost() error {
	what := "its records"
	if f.at.Before {
		what += " from sequence number " + f.at.Sequence
	} else if f.at.Sequence != "" {
		what += " after sequence number " + f.at.Sequence
	}
	return &connectors.LostInputError{Partition: f.partition, Cause: fmt.Sprintf(
		"%s was read up to %s, and the stream keeps only %.0f hours, so %s may have expired unread",
		f.shard.id, formatMillis(f.at.Through), f.about.retention.Hours(), what)}
}

// take delivers a page that was asked for at the given time, by the service's clock.
func (f *follower) take(ctx context.Context, got page, asked time.Time) error {
	f.answeredAt = time.Now()
	if f.empties++; len(got.records) > 0 || got.behind > 0 {
		f.empties = 0
	}
	if f.seeking {
		if err := f.findAnchor(got); err != nil || f.seeking {
			return err
		}
	}
	before := f.at
	b, err := f.unpackAll(ctx, got.records)
	if err != nil {
		return err
	}
	if len(got.records) == 0 {
		f.at.Through = max(f.at.Through, got.reached(asked))
	} else if f.at.Sequence != before.Sequence {
		f.foundAt = time.Time{}
	}
	ended := got.next == ""
	// A closed shard must be seen to end, so that a run which stops at the end goes on to its children. On moto none ever does.
	caughtUp := f.empties >= 4*sureAfter || f.empties > 0 && !f.shard.closed
	atEnd := !f.atEnd && (ended || f.next >= f.replayTo && (caughtUp || f.at.Arrived > f.assignedAt && !f.shard.closed))
	if ended && f.at.Offset < max(f.next, f.replayTo) {
		return f.lost()
	}
	b.chunk.AtEnd, b.chunk.Ended = atEnd, ended
	// A quiet shard moves its place now and then, which is worth a commit only rarely.
	if atEnd || ended || f.at.Offset > before.Offset || f.at.Through-f.told > grace.Milliseconds() {
		if err := f.flush(ctx, b); err != nil {
			return err
		}
	}
	f.atEnd, f.ended = f.atEnd || atEnd, ended
	f.source.setEnd(f, f.next+estimate(got, f.at.Offset-before.Offset))
	return nil
}

// estimate guesses how many events lie beyond a page that had so many, from the pace at which those arrived.
func estimate(got page, events int64) int64 {
	if got.next == "" || got.behind == 0 && !got.full {
		return 0
	}
	if len(got.records) == 0 {
		return 1
	}
	span := max(arrival(got.records[len(got.records)-1])-arrival(got.records[0]), 1000)
	return max(1, events*got.behind.Milliseconds()/span)
}
