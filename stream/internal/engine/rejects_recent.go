package engine

import (
	"slices"
	"strings"
	"time"
)

const (
	// keptRejects is how many rejects of each reason the status shows, so that a flood of one hides no other.
	keptRejects = 5
	// keptRejectBytes is much more than is shown, so that a secret is still whole when it is looked for.
	keptRejectBytes = 8 << 10
)

// RejectSample is the start of a reject that was committed.
type RejectSample struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
	Error  string    `json:"error"`
	Source string    `json:"source,omitempty"`
	Query  string    `json:"query,omitempty"`
	Sink   string    `json:"sink,omitempty"`
	// Place is the partition and offset, in words.
	Place string `json:"place,omitempty"`
	Value string `json:"value"`

	_ growing
}

// sampleReject keeps the first few rejects of each reason in a micro-batch, which have just been tallied.
func (t *tally) sampleReject(c cause, what subject, now time.Time) {
	if t.rejects[c.reason] > keptRejects {
		return
	}
	message := c.err.Error()
	t.samples = append(t.samples, RejectSample{
		At: now.UTC(), Reason: c.reason.String(), Source: what.source, Query: c.query, Sink: c.sink, Place: c.place,
		Error: strings.Clone(message[:min(len(message), keptRejectBytes)]), Value: string(what.Value[:min(len(what.Value), keptRejectBytes)]),
	})
}

// takeSamples moves another tally's samples into a new list, since a published status may share the old.
func (t *tally) takeSamples(o *tally) {
	if len(o.samples) == 0 {
		return
	}
	var kept []RejectSample
	seen := map[string]int{}
	for _, sample := range slices.Backward(slices.Concat(t.samples, o.samples)) {
		if seen[sample.Reason]++; seen[sample.Reason] <= keptRejects {
			kept = append(kept, sample)
		}
	}
	slices.Reverse(kept)
	t.samples, o.samples = kept, nil
}
