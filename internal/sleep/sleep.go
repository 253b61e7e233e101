// Package sleep has the one wait that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For waits until d has passed or ctx has ended, and reports whether ctx still lives.
func For(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
