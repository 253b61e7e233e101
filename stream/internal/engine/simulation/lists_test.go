package simulation

import (
	"testing"
	"time"

	"github.com/weirstream/weir/stream/internal/engine"
)

func TestACheckpointListsFewRefusedRows(t *testing.T) {
	for _, from := range []string{partsQuery, stampedQuery} {
		tell(t, func(s *story) {
			out := s.addTarget(from, tableSink)
			out.picky, out.downUntil = true, s.now.Add(5*time.Second)
			s.limits.RefusedRows = 5
			s.sendMany(600, ordinary)
			s.drain()
			s.verify(func(int) bool { return true })
			if s.mostRefused > 2*s.limits.RefusedRows {
				s.fail("a checkpoint listed %d refused rows", s.mostRefused)
			}
		})
	}
}

func TestACheckpointListsFewEarlyOffsetsWhileASinkIsDown(t *testing.T) {
	for _, kind := range []sinkKind{tableSink, filesSink} {
		tell(t, func(s *story) {
			out := s.addTarget(partsQuery, kind)
			out.downUntil = s.now.Add(10 * time.Second)
			s.limits.EarlyOffsets, s.limits.BatchRows = 5, 5
			s.send(s.in, 0)
			for range 300 { // from a producer whose clock is a day ahead
				e := &event{key: "k", divisor: 1, at: s.now.Add(24 * time.Hour).UnixMicro()}
				e.Timestamp = e.at
				s.produce(s.in, e)
			}
			s.send(s.in, 0)
			p := s.start(s.a, engine.Until{})
			s.sleep(5 * time.Second)
			p.die()
			s.drain()
			s.expect("rows", s.ids(out), "[1 1 302 302]")
			s.expect("rejects", len(s.reasons()), 300)
			if s.mostEarly > 25 {
				s.fail("a checkpoint listed %d early offsets", s.mostEarly)
			}
		})
	}
}
