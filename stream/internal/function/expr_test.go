package function

import (
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirstream/weir/formats/column"
)

type builder struct{ *testing.T }

func (b builder) must(e Expr, err error) Expr {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
	return e
}

func (b builder) call(name string, args ...Expr) Expr { return b.must(Call(Env{}, name, args...)) }

var columnN = Column(0, column.Field{Name: "n", Type: intType})

// The texts below are stored with a pipeline's state, so they must never change.
func TestCanonicalText(t *testing.T) {
	b := builder{t}
	s := Column(1, column.Field{Name: "my col", Type: stringType})
	pos := Column(2, column.Field{Name: "pos", Type: column.StructOf(column.Field{Name: "Lat", Type: doubleType})})
	x := Parameter("x", intType)
	for want, e := range map[string]Expr{
		"(n + 3)":                       b.call("+", columnN, b.call("+", Int(1), Int(2))),
		"(CAST(n AS DOUBLE) > 1.5D)":    b.call(">", columnN, Double(1.5)),
		"(CAST(n AS BIGINT) != 4L)":     b.call("<>", columnN, b.must(Number("4L"))),
		"lower(`my col`)":               b.call("LCASE", s),
		"concat(`my col`, 'it\\'s')":    b.call("||", s, Text("it's")),
		"TRY_CAST(`my col` AS DATE)":    b.must(Cast(Env{}, s, dateType, true)),
		"pos.Lat":                       b.must(Field(Env{}, pos, "lat")),
		"array(n)[0]":                   b.must(Index(Env{}, b.call("array", columnN), Int(0))),
		"transform(array(n), (x) -> x)": b.call("transform", b.call("array", columnN), Lambda([]Expr{x}, x)),
		"(true AND isnull(n))":          b.call("and", Bool(true), b.call("isnull", columnN)),
		"CASE WHEN true THEN n ELSE CAST(NULL AS INT) END": b.must(Case(Env{}, []Expr{Bool(true)}, []Expr{columnN}, nil)),
		"-1.50BD":                               b.must(Number("-1.50")),
		"CAST('7' AS DECIMAL(10,0))":            b.call("decimal", Int(7)),
		"INTERVAL '05' MINUTE":                  b.must(Interval("'5 minutes'")),
		"TIMESTAMP '2026-01-01 00:00:00Z'":      b.must(Typed(Env{Location: time.FixedZone("", 3600)}, "timestamp", "2026-01-01 01:00:00")),
		"X'0A'":                                 b.must(Typed(Env{}, "x", "a")),
		"CAST(map('a', 1) AS MAP<STRING, INT>)": b.call("map", Text("a"), Int(1)),

		"aes_decrypt(CAST(`my col` AS BINARY), #6bc990900ff0199482ff3ae85f861949, 'GCM', 'DEFAULT', X'')": b.call("aes_decrypt", s, Text("a")),
	} {
		if got := e.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func intBatch(values ...int64) *column.Batch {
	rows := column.NewBatch(column.Schema{{Name: "n", Type: intType}})
	for _, x := range values {
		rows.Columns[0].AppendInt64(x)
	}
	rows.Rows = len(values)
	return rows
}

func TestFailedRowsAreNullAndListedOnceInOrder(t *testing.T) {
	b := builder{t}
	// The first division fails the last row, and the second the first row and the last again.
	e := b.call("array", b.call("div", Int(1), columnN), b.call("div", Int(1), b.call("%", columnN, Int(2))))
	ev := NewEvaluator(e)
	v, failures := ev.Eval(intBatch(2, 1, 0), time.Time{})
	if len(failures) != 2 || failures[0].Row != 0 || failures[1].Row != 2 || !v.IsNull(0) || v.IsNull(1) || !v.IsNull(2) {
		t.Errorf("got failures %v and NULLs %v", failures, v.Nulls())
	}
	for _, rows := range []*column.Batch{intBatch(), intBatch(1, 1, 1, 1, 1)} {
		if v, failures = ev.Eval(rows, time.Time{}); len(failures) > 0 || v.Len() != rows.Rows || v.IsNull(0) {
			t.Errorf("a later batch of %d rows gave %d, and %v", rows.Rows, v.Len(), failures)
		}
	}
}

func TestRewriteAndPure(t *testing.T) {
	b := builder{t}
	sum := b.call("+", columnN, Int(1))
	e := Rewrite(b.call("*", sum, Int(10)), func(e Expr) Expr {
		if e.String() == sum.String() {
			return columnN
		}
		return nil
	})
	if v, _ := NewEvaluator(e).Eval(intBatch(4), time.Time{}); v.Int64s()[0] != 40 || !Pure(e) {
		t.Errorf("%s = %v", e, v.Int64s())
	}
	now := b.call("unix_seconds", b.call("now"))
	if v, _ := NewEvaluator(now).Eval(intBatch(0), time.Unix(77, 0)); v.Int64s()[0] != 77 || Pure(now) {
		t.Errorf("%s = %v", now, v.Int64s())
	}
}

func TestDivideAgreesWithBigIntegers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func() *big.Int {
		x := column.Int128{Hi: int64(r.Uint64()) >> 2, Lo: r.Uint64()}.Big()
		return x.Rsh(x, r.UintN(126))
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	for range 5000 {
		x, y, shift := random(), random(), r.IntN(45)
		a, _ := column.Int128FromBig(x)
		b, _ := column.Int128FromBig(y)
		got, ok := Divide(a, b, shift)
		if y.Sign() == 0 {
			if ok {
				t.Fatalf("%v / 0 = %v", x, got.Big())
			}
			continue
		}
		// FloatString rounds halves away from zero.
		want, _ := new(big.Int).SetString(new(big.Rat).SetFrac(new(big.Int).Mul(x, power(shift)), y).FloatString(0), 10)
		if fits := want.CmpAbs(power(38)) < 0; ok != fits || ok && got.Big().Cmp(want) != 0 {
			t.Fatalf("%v * 10^%d / %v = %v, %v; want %v", x, shift, y, got.Big(), ok, want)
		}
	}
}
