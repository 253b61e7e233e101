package engine

import (
	"context"
	"time"

	"github.com/weirstream/weir/internal/state"
)

const warmEvery = 5 * time.Second

// keepWarm lets a standby's local copy follow the shards that others own.
func (s *session) keepWarm() {
	if !s.cfg.Standby || s.pipeline == nil || s.restoring.busy || s.preparing.busy || !s.canStart(&s.warming) {
		return
	}
	var locations []state.Location
	var wanted []state.Summary
	for number := range s.pipeline.Shards {
		if cp := s.view.Shards[number]; cp != nil && s.held[state.ShardUnit(number)] == nil {
			locations, wanted = append(locations, s.location(number)), append(wanted, cp.State)
		}
	}
	s.start(&s.warming, func(ctx context.Context) outcome {
		for i, at := range locations {
			// The owner may cut the log meanwhile. The next round makes up for it, as would a restore.
			if _, err := state.CatchUp(ctx, at, wanted[i]); err != nil {
				s.cfg.Logger.Debug("could not update the local copy", "shard", at.Shard, "error", err)
			}
		}
		return func() error {
			// The pause counts from the end of a round, since a shard can be restored only between two.
			s.warming.next = s.now.Add(warmEvery)
			return nil
		}
	})
}

const (
	// largeShard is the size from which rebuilding a shard would pause it for too long.
	largeShard = 16 << 20
	// warmEnough is how quick a round of catching up must be for the next, with the shard paused, to be too.
	warmEnough = 400 * time.Millisecond
)

// patientLog is a log whose group can leave a shard with its owner until the next one is ready for it.
type patientLog interface {
	// SetCold lists the shards that the session is not ready for.
	SetCold(units []state.Unit)
	// Incoming lists those that it gets as soon as it is.
	Incoming() []state.Unit
}

// readiness is a session's part in moving large shards.
type readiness struct {
	preparing job
	// prepared is the shard of that job, and warm has those whose local copy is about up to date.
	prepared  state.Unit
	warm      map[state.Unit]bool
	lastRound time.Duration
}

// declareCold tells the group which shards would take long to start here.
func (s *session) declareCold() {
	log, ok := s.log.(patientLog)
	if !ok {
		return
	}
	var cold []state.Unit
	for number, cp := range s.view.Shards {
		if u := state.ShardUnit(number); s.held[u] != nil {
			delete(s.warm, u)
		} else if cp.State.Bytes >= largeShard && !s.warm[u] {
			cold = append(cold, u)
		}
	}
	log.SetCold(cold)
}

// prepare brings the local copy of one incoming shard up to date, while its owner goes on working.
func (s *session) prepare() {
	log, ok := s.log.(patientLog)
	if !ok || s.pipeline == nil || s.warming.busy || !s.canStart(&s.preparing) {
		return
	}
	for _, u := range log.Incoming() {
		cp := s.view.Shards[int(u.Partition)]
		if cp == nil || s.warm[u] || s.held[u] != nil {
			continue
		}
		at, began := s.location(int(u.Partition)), s.now
		s.prepared = u
		s.start(&s.preparing, func(ctx context.Context) outcome {
			_, err := state.CatchUp(ctx, at, cp.State)
			return func() error {
				if err != nil { // the owner may have cut the log meanwhile
					s.cfg.Logger.Debug("could not update the local copy", "shard", at.Shard, "error", err)
					s.preparing.fail(s.now)
					return nil
				}
				// Rounds that get no shorter will not, and the shard's move is what would take load off its owner.
				took := s.now.Sub(began)
				if s.warm[u] = took < warmEnough || s.lastRound > 0 && took >= s.lastRound; s.warm[u] {
					took = 0
					s.cfg.Logger.Info("ready to take over", "shard", at.Shard, "bytes", cp.State.Bytes)
				}
				s.lastRound, s.preparing.failures = took, 0
				return nil
			}
		})
		return
	}
}
