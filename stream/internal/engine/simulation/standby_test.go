package simulation

import (
	"context"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
)

// slowReplay takes longer over a shard's log than a standby leaves between its rounds.
type slowReplay struct {
	state.Log
	world *world
}

func (l slowReplay) Replay(ctx context.Context, shard int, from int64, fn func([]byte, state.Span) error) error {
	l.world.sleep(6 * time.Second)
	return l.Log.Replay(ctx, shard, from, fn)
}

func TestAStandbyThatIsSlowToFollowOthersStillStartsItsOwnShard(t *testing.T) {
	tell(t, func(s *story) {
		s.addTarget(totalsQuery, topicSink)
		s.start(s.a, engine.Until{})
		sendToAll := func() {
			for _, key := range "abcdefgh" {
				e := &event{key: string(key), divisor: 1, at: s.epoch.UnixMicro()}
				e.Timestamp = s.now.UnixMicro()
				s.produce(s.in, e)
			}
		}
		sendToAll()
		s.await("the input", s.caughtUp)

		s.adjust = func(cfg *engine.Config) {
			open := cfg.OpenLog
			cfg.OpenLog = func(ctx context.Context, session state.Session) (state.Log, error) {
				log, err := open(ctx, session)
				return slowReplay{log, s.world}, err
			}
		}
		m := s.addMachine()
		m.standby = true
		standby := s.start(m, engine.Until{})
		s.await("the standby's shard", func() bool {
			sendToAll()
			return len(standby.replica.Status().Shards) == 1
		})
	})
}
