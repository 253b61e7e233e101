package window

import (
	"math"
	"time"
)

// None is the watermark before any row. Like every time here, watermarks count microseconds since the Unix epoch.
const None int64 = math.MinInt64

// Never turns off Policy.Idle or Policy.MaxAhead.
const Never time.Duration = math.MaxInt64

// Policy says how a source's watermarks move.
type Policy struct {
	// Delay is how far a watermark stays behind the greatest event time.
	Delay time.Duration
	// ByBatch moves it between micro-batches, not after every row.
	ByBatch bool
	// Idle is the silence after which a partition that is read to its end follows the others.
	Idle time.Duration
	// QuietAdvance lets it move with the clock once every partition is idle.
	QuietAdvance bool
	// MaxAhead is how far past its arrival a row may be dated.
	MaxAhead time.Duration

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}
