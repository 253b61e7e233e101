package jms

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/sleep"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// tickEvery is how often a queue that may be empty is asked.
	tickEvery = 100 * time.Millisecond
)

// receiver keeps a link to the broker, and holds what has arrived until it is settled.
type receiver struct {
	*source
	wake    func()
	started time.Time
	stop    context.CancelFunc
	running sync.WaitGroup
	// room tells the reading goroutine that memory was released.
	room chan struct{}

	mu sync.Mutex
	// live is the link that is attached now, or nil.
	live    *link
	arrived []connectors.Envelope
	// held and heldBytes count what is not settled, whichever connection it came by.
	held, heldBytes int
	// starved tells that the broker may be waiting for acknowledgements.
	empty, starved bool
	err            error
}

func (s *source) newReceiver(wake func()) *receiver {
	return &receiver{source: s, wake: wake, started: time.Now(), room: make(chan struct{}, 1)}
}

// NewReceiver implements connectors.Queue.
func (s *source) NewReceiver(_ string, wake func()) (connectors.Receiver, error) {
	r := s.newReceiver(wake)
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.running.Go(func() { r.run(ctx) })
	return r, nil
}

func (r *receiver) run(ctx context.Context) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		a, err := r.attach(ctx, r.subscription)
		if err == nil {
			since := time.Now()
			if err = r.explain(a.broker, r.receive(ctx, a)); time.Since(since) > longestPause {
				pause = firstPause
			}
		}
		if ctx.Err() != nil {
			return
		}
		r.setState(nil, err)
		if errors.Is(err, connectors.ErrPermanent) {
			return
		}
		if !sleep.For(ctx, pause/2+rand.N(pause/2)) {
			return
		}
	}
}

func (r *receiver) setState(live *link, err error) {
	r.mu.Lock()
	r.live, r.err, r.empty = live, err, false
	r.mu.Unlock()
	r.wake()
}

// receive sends acknowledgements and credit until the connection fails or ctx ends, and then closes it.
func (r *receiver) receive(ctx context.Context, a *attachment) error {
	if a.wire.patient.Load() && r.env.Logger != nil {
		r.warnOnce.Do(func() {
			r.env.Logger.Warn("the broker has no idle timeout, so it will not take its messages back from a replica that freezes; "+
				"on Artemis, set amqpIdleTimeout on the acceptor", "broker", a.broker.address)
		})
	}
	l := a.wire.link
	r.setState(l, nil)
	ended := make(chan error, 1)
	var watching sync.WaitGroup
	// The library is never shown a message, so this returns only when the link has ended.
	watching.Go(func() {
		_, err := a.link.Receive(context.Background(), nil)
		ended <- err
	})
	defer watching.Wait()
	defer a.Close()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	var frames []byte
	for tick := false; ; {
		stopping := ctx.Err()
		r.mu.Lock()
		if frames = l.appendOutcomes(frames[:0]); stopping == nil {
			frames = l.appendCredit(frames, tick)
		}
		r.mu.Unlock()
		if err := a.wire.send(frames); err != nil {
			return err
		} else if stopping != nil {
			return stopping
		}
		tick = false
		select {
		case <-l.work:
		case <-ticker.C:
			tick = true
		case err := <-ended:
			return err
		case <-ctx.Done():
		}
	}
}

// hold and release are called with the mutex held.
func (r *receiver) hold(e connectors.Envelope, size int) {
	pressed := r.pressed()
	r.arrived, r.empty = append(r.arrived, e), false
	r.held++
	r.heldBytes += size
	if len(r.arrived) == 1 || pressed != r.pressed() {
		r.wake()
	}
}

func (r *receiver) release(size int) {
	r.held--
	r.heldBytes -= size
	r.starved = false
	signal(r.room)
	if r.live != nil {
		signal(r.live.work)
	}
}

// pressed asks for a commit while the other half of the room can still be filled.
func (r *receiver) pressed() bool { return 2*r.held >= r.maxMessages || 2*r.heldBytes >= r.maxBytes }

// Poll implements connectors.Receiver.
func (r *receiver) Poll() (connectors.Arrivals, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	arrivals := connectors.Arrivals{Envelopes: r.arrived, Empty: r.empty, Waiting: r.pressed() || r.starved}
	if len(r.arrived) > 0 && r.live != nil {
		signal(r.live.work)
	}
	r.arrived = nil
	return arrivals, r.err
}

// Close sends the last acknowledgements and closes the connection, which leaves a durable subscription in place.
func (r *receiver) Close() error {
	r.stop()
	r.running.Wait()
	return nil
}
