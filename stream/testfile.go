package stream

import (
	"context"

	"github.com/weirstream/weir/internal/redact"
	"github.com/weirstream/weir/stream/internal/testrun"
)

// TestResult is the outcome of one test of a test file.
type TestResult struct {
	// Name is empty if the test has none.
	Name string `json:"name"`
	// Where is the test's file and line.
	Where string `json:"where"`
	Steps int    `json:"steps"`
	// Failure describes the first step that went wrong. It is empty if the test passed.
	Failure string `json:"failure,omitempty"`

	_ growing
}

// Test runs each test of a test file twice, in memory: straight through, and with a crash and a
// restore after every step. A test that fails is no error. With an error come the results so far.
func Test(ctx context.Context, path string, o Options) ([]TestResult, error) {
	outcomes, err := testrun.File(ctx, path, o.assembling(new(redact.Secrets)))
	results := make([]TestResult, len(outcomes))
	for i, r := range outcomes {
		results[i] = TestResult{Name: r.Name, Where: r.Where, Steps: r.Steps, Failure: r.Failure}
	}
	if err != nil && ctx.Err() == nil {
		err = invalidError{err}
	}
	return results, err
}
