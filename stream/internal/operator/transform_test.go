package operator

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/window"
)

// transformInput returns rows of n, the row's number; list, which holds n twice; and absent, which is nil.
func transformInput(count int) Rows {
	bigint := column.BigInt.Type()
	in := Rows{Batch: column.NewBatch(column.Schema{
		{Name: "n", Type: bigint}, {Name: "list", Type: column.ArrayOf(bigint)}, {Name: "absent", Type: bigint},
	})}
	for n := range int64(count) {
		in.Columns[0].AppendInt64(n)
		in.Columns[1].Child(0).AppendInt64(n)
		in.Columns[1].Child(0).AppendInt64(n)
		in.Columns[1].EndRow()
		in.Origins = append(in.Origins, int32(n))
	}
	in.Columns[2], in.Rows = nil, count
	return in
}

func transformCall(t testing.TB, name string, args ...function.Expr) function.Expr {
	e, err := function.Call(function.Env{}, name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestTransformCopiesOnlyWhatItMust(t *testing.T) {
	in := transformInput(4)
	n := function.Column(0, in.Schema[0])
	out, _ := NewProject(in.Schema[:2], []function.Expr{n, nil}).NewRunner().Run(in, time.Time{}, nil)
	if out.Columns[0] != in.Columns[0] || out.Columns[1] != nil {
		t.Error("a projection copied a plain column, or made one that nothing reads")
	}
	out, _ = NewFilter(transformCall(t, ">", n, function.Int(1)), []bool{false, true, false}).NewRunner().Run(in, time.Time{}, nil)
	if out.Columns[0] != nil || out.Columns[1].Len() != 2 || !slices.Equal(out.Origins, []int32{2, 3}) {
		t.Errorf("a filter gave the origins %v and the columns %v", out.Origins, out.Columns)
	}
}

func TestTransformReportsAnOriginOnce(t *testing.T) {
	in := transformInput(4)
	in.Origins = []int32{3, 3, 5, 9}
	n := function.Column(0, in.Schema[0])
	inverse := transformCall(t, "div", function.Int(6), n)
	last := transformCall(t, "div", function.Int(6), transformCall(t, "-", n, function.Int(3)))
	runner := NewProject(column.Schema{in.Schema[0], in.Schema[0], in.Schema[0]}, []function.Expr{last, inverse, inverse}).NewRunner()
	out, failed := runner.Run(in, time.Time{}, []Failure{{Origin: 100}})
	var origins []int32
	for _, f := range failed {
		origins = append(origins, f.Origin)
	}
	if !slices.Equal(origins, []int32{100, 3, 9}) || !slices.Equal(out.Origins, []int32{5}) || !slices.Equal(out.Columns[1].Int64s(), []int64{3}) {
		t.Errorf("origins %v failed, and %v gave %v", origins, out.Origins, out.Columns[1].Int64s())
	}
}

// everyTransform filters the rows, and then gives each one's n followed by its list's elements.
func everyTransform(t testing.TB, schema column.Schema) *Transform {
	n := function.Column(0, schema[0])
	exploded := append(slices.Clone(schema), column.Field{Name: "pos", Type: column.Int.Type()}, schema[0])
	explode := NewExplode(ExplodeSpec{
		Schema: exploded, Keep: []bool{false, false, false, false, true}, Collection: function.Column(1, schema[1]),
	})
	return Chain(
		NewFilter(transformCall(t, ">", n, function.Int(1)), []bool{true, true, false}),
		NewUnion(schema[:1], []bool{true}, []*Transform{
			NewProject(schema[:1], []function.Expr{transformCall(t, "negative", n)}),
			Chain(explode, NewProject(schema[:1], []function.Expr{function.Column(4, exploded[4])})),
		}),
	)
}

func TestTransformReusesItsMemory(t *testing.T) {
	large := transformInput(100)
	runner := everyTransform(t, large.Schema).NewRunner()
	if allocs := testing.AllocsPerRun(5, func() { runner.Run(large, time.Time{}, nil) }); allocs > 0 {
		t.Errorf("a batch took %v allocations", allocs)
	}
	for count, want := range [][]int64{nil, nil, nil, {-2, 2, 2}, {-2, 2, 2, -3, 3, 3}} {
		if out, _ := runner.Run(transformInput(count), time.Time{}, nil); !slices.Equal(out.Columns[0].Int64s(), want) || len(out.Origins) != len(want) {
			t.Errorf("%d rows gave %v from %v, want %v", count, out.Columns[0].Int64s(), out.Origins, want)
		}
	}
}

func TestAStepThatWouldMakeTooMuchVoidsTheRun(t *testing.T) {
	in := transformInput(100)
	n, list := function.Column(0, in.Schema[0]), function.Column(1, in.Schema[1])
	after := func(more ...column.Field) column.Schema { return append(slices.Clone(in.Schema), more...) }
	keep := []bool{true, true, false, false, false}
	sliding, err := window.Sliding(2*time.Second, time.Second, 0)
	if err != nil {
		t.Fatal(err)
	}
	at := column.Field{Name: "at", Type: column.Timestamp.Type()}
	twoRows := Constants{Rows: transformInput(2).Batch}
	index, err := twoRows.Index(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, twice := range map[string]*Transform{
		"generator": NewExplode(ExplodeSpec{Schema: after(in.Schema[0], in.Schema[0]), Keep: keep, Collection: list}),
		"window":    NewLabel(after(column.Field{Type: column.StructOf(at, at)}), keep, sliding, function.Integer(column.Timestamp, 0), false),
		"union":     NewUnion(in.Schema, keep[:3], []*Transform{nil, nil}),
		"look-up": NewLookup(LookupSpec{
			Schema: after(in.Schema...), Width: 3, Keep: append(keep, false), Index: index, Table: in.Schema, Read: make([]bool, 3),
		}),
	} {
		runner := Chain(twice, NewProject(in.Schema[:1], []function.Expr{n})).NewRunner()
		runner.most = int64(in.Size()) * 3 / 2
		if out, failed := runner.Run(in, time.Time{}, nil); !errors.Is(runner.Err(), errStepSize) || out.Rows != 0 || failed != nil {
			t.Errorf("%s: gave %d rows, the failures %v and the error %v", name, out.Rows, failed, runner.Err())
		}
		if out, _ := runner.Run(transformInput(10), time.Time{}, nil); runner.Err() != nil || out.Rows != 20 {
			t.Errorf("%s: a smaller batch then gave %d rows and the error %v", name, out.Rows, runner.Err())
		}
		var got, want []int64
		whole := runner.RunInParts(in, time.Time{}, func(out Rows, failed []Failure) bool {
			got = append(got, out.Columns[0].Int64s()...)
			return failed == nil
		})
		for n := range int64(in.Rows) {
			want = append(want, n, n)
		}
		if !whole || !slices.Equal(got, want) {
			t.Errorf("%s: in parts it gave %v and the error %v", name, got, runner.Err())
		}
	}
}

func TestOnlyAnOriginThatIsTooMuchByItselfFails(t *testing.T) {
	in := transformInput(100)
	for row := range in.Origins {
		in.Origins[row] = int32(min(row, 2) + max(0, row-97))
	}
	runner := NewUnion(in.Schema, []bool{true, true, false}, []*Transform{nil, nil}).NewRunner()
	runner.most = int64(in.Size())
	var origins []int32
	var failures []Failure
	whole := runner.RunInParts(in, time.Time{}, func(out Rows, failed []Failure) bool {
		origins, failures = append(origins, out.Origins...), append(failures, failed...)
		return true
	})
	if !whole || !slices.Equal(origins, []int32{0, 0, 1, 1, 3, 3, 4, 4}) || len(failures) != 1 || failures[0].Origin != 2 || !errors.Is(failures[0].Err, errStepSize) {
		t.Errorf("gave the origins %v, the failures %v and the error %v", origins, failures, runner.Err())
	}
}

func BenchmarkTransform(b *testing.B) {
	in := transformInput(4096)
	runner := everyTransform(b, in.Schema).NewRunner()
	for b.Loop() {
		runner.Run(in, time.Time{}, nil)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*in.Rows), "ns/row")
}
