package kafka

import (
	"context"
	"sync"
)

// Signal wakes every goroutine that waits for a change. Its owner's lock guards it.
type Signal struct{ next chan struct{} }

// Wait returns a channel that the next Notify closes.
func (s *Signal) Wait() <-chan struct{} {
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify ends every wait.
func (s *Signal) Notify() {
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Await is called with mu held, and returns with it held, once ready reports true or ctx has ended.
func (s *Signal) Await(ctx context.Context, mu *sync.Mutex, ready func() bool) error {
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		changed := s.Wait()
		mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		mu.Lock()
	}
	return nil
}
