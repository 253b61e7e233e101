package jms

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	outcomeAccepted = 0x24
	outcomeRejected = 0x25
	// sessionWindow, in frames, is so wide that only the link's credit holds the broker back.
	sessionWindow = 1 << 30
	// firstGuess is the size taken for a message before any was seen.
	firstGuess = 64 << 10
	// oversizedBytes is how much of a message above the limit its reject shows.
	oversizedBytes = 16 << 10
	// emptyDrains is how many drains in a row must bring nothing for the queue to count as empty.
	emptyDrains = 3
	// Artemis fetches no more of a backlog from disk while much is unacknowledged, and drains as if it had none.
	// So a fruitless drain with that much held asks for a commit, and then for pagingDrains more.
	manyHeld, manyHeldBytes = 32, 256 << 10
	pagingDrains            = 5
	// busyTick is so many messages between two ticks that there is no point in a drain.
	busyTick = 1000
	// drainPatience is after how many ticks a drain is asked for again. Artemis passes over one that comes while it
	// winds up the last, and then neither answers nor starts on the messages that it has.
	drainPatience = 20
)

// link is the receiving end on one connection. Its counts wrap around, as AMQP's do.
type link struct {
	*receiver
	// work tells the connection's loop that there may be something to send.
	work chan struct{}

	// These belong to the goroutine that reads.
	translator translator
	current    transfer
	partial    []byte
	length     int

	// The rest is guarded by the receiver's mutex.
	channel      uint16
	handle       uint32
	nextTransfer uint32
	// count is the deliveries so far, and limit the count up to which there is credit.
	count, limit uint32
	// topUp is the remaining credit at which more is asked for.
	topUp    int32
	typical  int
	outcomes []outcome
	// A drain asks the broker to send what it has now, and to give up the rest of the credit.
	draining              bool
	sinceDrain, sinceTick int
	fruitless             int
	// unanswered counts the ticks for which the drain has lasted.
	unanswered int
	// recent tells that the last message was sent after the receiver started, so that no older backlog is behind it.
	recent bool
}

// transfer is what a frame says of the message that it is a part of.
type transfer struct {
	id                     uint32
	settled, more, aborted bool
}

type outcome struct {
	id    uint32
	state byte
}

func (r *receiver) newLink() *link {
	return &link{receiver: r, work: make(chan struct{}, 1), typical: firstGuess, translator: translator{format: r.format, names: map[string]string{}}}
}

func (l *link) named(channel uint16, handle uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.channel, l.handle = channel, handle
}

func (l *link) begin(nextTransfer uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextTransfer = nextTransfer
}

func (l *link) attached(count uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count, l.limit = count, count
}

func (l *link) credit() int32 { return max(int32(l.limit-l.count), 0) }

// flowed takes the broker's count of deliveries, which runs ahead of ours when it has given up credit.
func (l *link) flowed(count uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Some brokers also count messages that they have yet to send.
	if int32(count-l.count) <= 0 || !l.draining || int32(count-l.limit) < 0 {
		return
	}
	l.count, l.draining = count, false
	switch {
	case l.sinceDrain > 0:
		l.fruitless = min(l.fruitless, 0)
	case !l.recent && (l.held >= manyHeld || l.heldBytes >= manyHeldBytes):
		l.fruitless, l.starved = -pagingDrains, true
		l.wake()
	default:
		l.fruitless++
		l.empty = l.fruitless >= emptyDrains
		l.wake()
	}
	signal(l.work)
}

// transfer takes one frame of a message. Before a message's first, it waits for memory.
func (l *link) transfer(t transfer, payload []byte, closing <-chan struct{}) {
	if !l.current.more {
		l.awaitRoom(closing)
		l.current, l.partial, l.length = t, nil, 0
	}
	l.current.more, l.current.settled = t.more && !t.aborted, l.current.settled || t.settled
	if l.length += len(payload); l.length <= l.maxMessage || len(l.partial) < oversizedBytes {
		l.partial = append(l.partial, payload...)
	}
	select {
	case <-closing:
		return // It goes back to the queue.
	default:
	}
	if l.current.more || t.aborted {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.nextTransfer++; t.aborted {
			l.delivered()
		}
		return
	}
	l.deliver()
}

func (l *link) awaitRoom(closing <-chan struct{}) {
	for {
		l.mu.Lock()
		full := l.heldBytes >= l.maxBytes
		l.mu.Unlock()
		if !full {
			return
		}
		select {
		case <-l.room:
		case <-closing:
			return
		}
	}
}

func (l *link) deliver() {
	message, result, settled := l.partial, outcome{l.current.id, outcomeAccepted}, l.current.settled
	l.partial = nil
	oversized := l.length > l.maxMessage
	if oversized {
		message = slices.Clone(message[:min(len(message), oversizedBytes)])
	}
	envelope, size := l.translator.envelope(message)
	if oversized {
		result.state = outcomeRejected
		envelope.Unusable = fmt.Errorf("the message takes %d bytes, and max_message is %d; this is its start, "+
			"and the broker was told to move it to its dead letters", l.length, l.maxMessage)
	}
	envelope.Settle = func(bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !settled && l.live == l {
			l.outcomes = append(l.outcomes, result)
		}
		l.release(size)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextTransfer++
	l.recent = l.translator.millis > l.started.UnixMilli()
	l.typical += (size - l.typical) / 8
	l.delivered()
	l.hold(envelope, size)
}

func (l *link) delivered() {
	l.count++
	l.sinceDrain++
	l.sinceTick++
	if l.draining && l.credit() == 0 {
		l.draining, l.fruitless = false, min(l.fruitless, 0)
	}
	if l.credit() == l.topUp || l.credit() == 0 {
		signal(l.work)
	}
}

// appendOutcomes acknowledges what is settled, a run of ids to a frame.
func (l *link) appendOutcomes(dst []byte) []byte {
	var fields [24]byte
	for rest := l.outcomes; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == (outcome{rest[0].id + uint32(n), rest[0].state}) {
			n++
		}
		f := appendUints(append(fields[:0], codeTrue), rest[0].id, rest[n-1].id)
		dst = appendFrame(dst, l.channel, frameDisposition, 5, append(f, codeTrue, codeDescribed, 0x53, rest[0].state, codeList0))
		rest = rest[n:]
	}
	l.outcomes = l.outcomes[:0]
	return dst
}

// appendCredit grants what there is room for. At a tick it may also ask whether the queue is empty.
func (l *link) appendCredit(dst []byte, tick bool) []byte {
	drain := tick && !l.empty && l.sinceTick < busyTick
	if tick {
		l.sinceTick = 0
	}
	if l.draining {
		if tick {
			l.unanswered++
		}
		if l.unanswered < drainPatience {
			return dst
		}
		return l.appendFlow(dst)
	}
	room := 0
	if free := l.maxBytes - l.heldBytes; free > 0 {
		room = min(l.maxMessages-l.held, cmp.Or(free/l.typical, 1))
	}
	live := l.env.Settings()
	if live.ReadAhead > 0 {
		room = min(room, live.ReadAhead-len(l.arrived))
	}
	if live.PerFetch > 0 {
		room = min(room, live.PerFetch)
	}
	credit := max(l.credit(), int32(room))
	if credit == 0 || !drain && credit-l.credit() <= l.credit()/4 {
		return dst
	}
	l.limit, l.topUp, l.draining, l.sinceDrain = l.count+uint32(credit), credit/2, drain, 0
	return l.appendFlow(dst)
}

// appendFlow tells the broker the credit as it stands, so a repeat grants nothing more.
func (l *link) appendFlow(dst []byte) []byte {
	flag := byte(codeFalse)
	if l.unanswered = 0; l.draining {
		flag = codeTrue
	}
	fields := appendUints(nil, l.nextTransfer, sessionWindow, 0, sessionWindow, l.handle, l.count, uint32(l.credit()))
	return appendFrame(dst, l.channel, frameFlow, 9, append(fields, codeNull, flag))
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
