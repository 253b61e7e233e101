package connectors

import "github.com/weirstream/weir/formats"

// Queue is a source that cannot give a message twice on request. One replica at a time receives from it.
// The engine copies what arrives to an inbox in its state, and settles it after that commit.
type Queue interface {
	Connector
	Describe() QueueDescription
	// NewReceiver starts receiving in the background. Wake must be called whenever Poll has something new.
	// Token is the last that a committed envelope had, or empty.
	NewReceiver(token string, wake func()) (Receiver, error)
}

// QueueDescription is what the engine must know of a queue.
type QueueDescription struct {
	// Name is the queue's, as _topic shows it.
	Name string
	// Guarantee says how often a message counts, if that is not simply once. A sink can promise no more than this.
	Guarantee string
	// Unsettled is the most envelopes that a receiver hands over without their being settled.
	// A new owner keeps twice as many of the latest ids for a day, however many follow.
	Unsettled int
	// Remember is how many of the latest ids are kept in order to recognise a repeat.
	Remember int
	// Address is where other replicas can reach this one's receiver, for a Forwarder.
	Address string

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// Forwarder is a Queue that senders may reach on any replica.
type Forwarder interface {
	// SetReceiver gives the Address of the replica that receives now, whenever that changes.
	// It is first called, with "", when the replica starts to run.
	SetReceiver(address string)
}

// Receiver belongs to one goroutine, and none of its methods but Close waits for the network.
type Receiver interface {
	// Poll returns what has arrived, in order, and never touches it again. It may come with an error,
	// which the receiver retries by itself.
	Poll() (Arrivals, error)
	// Close gives back to the queue all that was not settled.
	Close() error
}

// Arrivals is the result of a Poll.
type Arrivals struct {
	Envelopes []Envelope
	// Empty tells that the queue is connected and has nothing more, as far as can be told now. Every Poll says so while it holds.
	Empty bool
	// Waiting tells that a sender or the queue waits for a settlement, so the commit should not.
	Waiting bool
}

// Envelope is records that are settled together.
type Envelope struct {
	// ID recognises a repeat. Without one, a repeat counts again. A repeat with no Settle makes
	// its id the latest again, and needs no records for that.
	ID string
	// Records get their offsets from the engine.
	Records []formats.Record
	// Token, unless it is empty, is kept for the next receiver. The envelope needs no records for that.
	Token string
	// Unusable, if set, makes rejects of the records.
	Unusable error
	// Settle may be nil. It is called at most once, when the records are durable, and must not wait.
	// Repeat tells that the id was known, and the records were dropped.
	Settle func(repeat bool)
}
