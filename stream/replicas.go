package stream

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/state/dirlog"
	"github.com/weirstream/weir/stream/internal/admin"
	"github.com/weirstream/weir/stream/internal/group"
)

func (p *Pipeline) newRoster() *admin.Roster {
	a := p.config.Admin
	return &admin.Roster{
		Pipeline: p.Name(), Client: admin.NewClient(a.Token, a.TLS), GoneFor: a.GoneFor,
		Find: func(ctx context.Context) ([]state.Member, error) {
			if members := p.status().Members; len(members) > 0 {
				return members, nil
			}
			members, err := p.log.members(ctx)
			return members, p.secrets.Error(err)
		},
	}
}

func (l kafkaLog) members(ctx context.Context) ([]state.Member, error) {
	return group.Members(ctx, l.config)
}

func (l directoryLog) members(ctx context.Context) ([]state.Member, error) {
	return dirlog.Members(ctx, l.Checkpoints, l.stores)
}

// replicaName is empty where the address has to do.
func (p *Pipeline) replicaName() string {
	if p.config.Kafka == nil {
		return p.config.Admin.Name
	}
	return cmp.Or(p.config.Admin.Name, p.config.Kafka.InstanceID)
}

// watchMembers notes who leaves the group, also while nobody asks.
func (p *Pipeline) watchMembers(ctx context.Context) (stop func()) {
	return every(ctx, time.Second, func(context.Context) {
		if members := p.status().Members; len(members) > 0 {
			p.roster.Note(members)
		}
	})
}

func every(ctx context.Context, pause time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			do(ctx)
			sleep.For(ctx, pause)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
