package connectors

import "time"

// Settings is what the live settings ask of one connector. A zero value leaves the connector's own in force.
type Settings struct {
	// ReadAhead bounds the records that a source holds unread, and PerFetch those that it asks for at once.
	ReadAhead, PerFetch int
	// These take the place of a sink's `rollover`.
	RolloverSize, RolloverRows int64
	RolloverTime               time.Duration
	// Volatile lets a sink that is at least once write without waiting for durability.
	Volatile bool
	// These are for a topic that the sink creates. A negative Retention is for ever.
	Retention              time.Duration
	Replication, MinInsync int

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// Settings returns the live settings as they are now. It is cheap, and any goroutine may call it.
func (e Env) Settings() Settings {
	if e.Live == nil {
		return Settings{}
	}
	return e.Live()
}
