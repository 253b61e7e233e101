package jms

import (
	"testing"

	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/internal/messagetest"
)

// awaitDrain ticks until the link asks for a drain, and returns the count up to which that gives credit.
func awaitDrain(t *testing.T, l *link) (limit uint32) {
	t.Helper()
	for range 1000 {
		var f [9]item
		if kind, _ := parseFrame(l.appendCredit(nil, true), f[:]); kind == frameFlow && f[8].bool() {
			return uint32(f[5].uint() + f[6].uint())
		}
	}
	t.Fatal("the link asks for no drain")
	return 0
}

func TestDrainThatTheBrokerPassesOverIsRepeated(t *testing.T) {
	queue, err := newSource(connectortest.SourceSpec(`{url: "amqp://a", queue: q}`))
	messagetest.Check(t, err)
	r := queue.(*source).newReceiver(func() {})
	l := r.newLink()
	first := awaitDrain(t, l)
	l.transfer(transfer{}, nil, nil)
	again := awaitDrain(t, l)
	if again != first {
		t.Errorf("the credit went up to %d, and the repeat has it go up to %d", first, again)
	}
	l.flowed(again)
	for range emptyDrains {
		l.flowed(awaitDrain(t, l))
	}
	if arrivals, _ := r.Poll(); len(arrivals.Envelopes) != 1 || !arrivals.Empty {
		t.Errorf("got %d messages, and empty is %t", len(arrivals.Envelopes), arrivals.Empty)
	}
}
