package operator

import "github.com/weirstream/weir/formats/column"

// Output gathers a batch of results to emit, with those that have no value.
type Output struct {
	*column.Batch
	failed []Failure
}

// Fail notes that a row has no value in some column.
func (o *Output) Fail(row int, err error) {
	o.failed = append(o.failed, Failure{Origin: int32(row), Err: err})
}

// Flush gives out the rows, if there are any, and reports whether to go on.
func (o *Output) Flush(out func(*column.Batch, []Failure) bool) bool {
	if o.Batch == nil || o.Rows == 0 {
		return true
	}
	goOn := out(o.Batch, onePerOrigin(o.failed))
	o.Reset()
	o.failed = o.failed[:0]
	return goOn
}

// Always returns, for a Dump, a taker of batches that never asks to stop.
func Always(out func(*column.Batch, []Failure)) func(*column.Batch, []Failure) bool {
	return func(rows *column.Batch, failed []Failure) bool {
		out(rows, failed)
		return true
	}
}
