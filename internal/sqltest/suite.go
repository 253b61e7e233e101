package sqltest

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
)

// Run tests what every database must do.
func Run(t *testing.T, db Database) {
	for name, run := range map[string]func(*Case){
		"types": types, "upserts": upserts, "text_keys": textKeys, "stale_owner": staleOwner, "incarnations": incarnations,
		"several_tasks": severalTasks, "many_parameters": manyParameters, "poison": poison, "poison_upserts": poisonUpserts,
		"other_unique": otherUnique, "dailytotals": letterCase, "hostile": hostileNames, "unfit": unfitTables,
		"altered": alteredTable, "setup": setup, "decimals": decimals, "own_statement": ownStatement, "procedure": procedure,
		"chosen": chosenTables, "partitions": partitions, "connections": connections,
	} {
		t.Run(name, func(t *testing.T) { run(NewCase(t, db)) })
	}
}

func types(c *Case) {
	var schema column.Schema
	for i, t := range []column.Type{
		column.Int.Type(), column.Boolean.Type(), column.TinyInt.Type(), column.BigInt.Type(), column.Float.Type(), column.Double.Type(),
		column.String.Type(), column.Binary.Type(), column.Date.Type(), column.Timestamp.Type(), column.ArrayOf(column.Int.Type()), column.DecimalOf(38, 2),
	} {
		schema = append(schema, column.Field{Name: string(rune('a' + i)), Type: t})
	}
	const text = "é😀'\"\\N\t\r\n?"
	decimal := column.Int128Of(math.MaxInt64).Add(column.Int128Of(2))
	full := []any{1, true, -128, math.MinInt64, 1.5, 0.1, text, "\x00\xff", 20454, 1767225600_000_001, []int{1, 2}, decimal}
	empty := []any{2, false, nil, nil, nil, nil, "", "", nil, nil, nil, nil}
	hexOf := map[string]string{"postgres": "upper(encode(%s::bytea, 'hex'))", "mysql": "hex(%s)", "sqlite": "hex(%s)"}[c.Kind]
	textColumn := map[string]string{"postgres": "convert_to(g, 'UTF8')", "mysql": "g", "sqlite": "g"}[c.Kind]
	want := map[string]string{
		"postgres": "t,-128,-9223372036854775808,1.5,0.1,%X,00FF,2026-01-01,2026-01-01 00:00:00.000001+00,[1, 2];f,",
		"mysql":    "1,-128,-9223372036854775808,1.5,0.1,%X,00FF,2026-01-01,2026-01-01 00:00:00.000001,[1,2];0,",
		"sqlite":   "1,-128,-9223372036854775808,1.5,0.1,%X,00FF,2026-01-01,2026-01-01T00:00:00.000001Z,[1,2];0,",
	}[c.Kind] + "NULL,NULL,NULL,NULL,,,NULL,NULL,NULL"
	if c.isMySQL() { // it parses JSON, where MariaDB keeps the text
		want = strings.Replace(want, "[1,2]", "[1, 2]", 1)
	}
	// On PostgreSQL these are the three ways in: binary COPY without and with a decimal, and a statement.
	for i, way := range []struct {
		columns int
		more    string
	}{{11, ""}, {12, ""}, {12, "key: [a]"}} {
		c.Table = fmt.Sprint("types", i)
		n := way.columns
		c.Same("refused", c.Own(schema[:n], way.more).Land(Rows(schema[:n], append(full[:n:n], empty[:n]...)...)), []int{})
		c.Expect("SELECT b, c, d, e, f, "+fmt.Sprintf(hexOf+", "+hexOf, textColumn, "h")+", i, j, k FROM $T ORDER BY a", fmt.Sprintf(want, text))
		c.Expect("SELECT count(h) FROM $T", "2")
		if n == 12 {
			c.Expect("SELECT l FROM $T ORDER BY a", "92233720368547758.09;NULL")
		}
	}

	c.Table = "limits"
	limits := column.Schema{schema[5], schema[8]}
	refused := c.Own(limits, "").Land(Rows(limits, math.NaN(), 0, math.Inf(1), 0, 1.0, 3_000_000, 1.0, 2_932_896))
	c.Same("what it cannot hold", refused, map[string]string{"postgres": "[2]", "mysql": "[0 1 2]", "sqlite": "[0 2]"}[c.Kind])
}

func upserts(c *Case) {
	schema := Schema("a:int", "b:int", "v:text", "_op:text")
	o := c.Own(schema, "key: [a, b]")
	c.Same("append only", o.Describe().AppendOnly, false)
	o.Land(Rows(schema, 1, 1, "old", nil, 1, 2, "old", "insert", 2, 1, "old", nil, 3, 1, "old", nil))
	refused := o.Land(Rows(schema,
		1, 1, "first", "update", 1, 1, "second", "update",
		1, 2, "new", nil, 1, 2, nil, "delete",
		2, 1, nil, "delete", 2, 1, "again", nil,
		9, 9, nil, "delete", nil, 1, "no key", nil))
	c.Same("refused", refused, "[7]")
	c.Expect("SELECT * FROM $T ORDER BY a, b", "1,1,second;2,1,again;3,1,old")
}

func textKeys(c *Case) {
	schema := Schema("k:text", "_op:text")
	o := c.Own(schema, "key: k")
	o.Land(Rows(schema, "a", nil, "A", nil, "a ", nil, "á", nil, "a", nil))
	o.Land(Rows(schema, "a", nil, "A", "delete"))
	c.Expect("SELECT count(*) FROM $T", "3")

	// A number must not match every text that reads as that number.
	numbers := Schema("k:int", "_op:text")
	c.Own(numbers, "key: k").Land(Rows(numbers, 0, "delete"))
	c.Expect("SELECT count(*) FROM $T", "3")
}

func isFenced(c *Case, err error) {
	c.T.Helper()
	c.Same(fmt.Sprint("fenced: ", err), errors.Is(err, connectors.ErrFenced), true)
}

func staleOwner(c *Case) {
	old := c.Own(Pair, "")
	c.Same("the first cursor", old.Cursor, connectors.NoCursor)
	old.Land(Numbered(0, 3, nil))

	old.Cursor-- // as if the reply had been lost
	_, err := old.Offer(Numbered(0, 3, nil))
	isFenced(c, err)
	c.Must(old.Reclaim())
	c.Same("the cursor after a lost reply", old.Cursor, 0)

	next := c.Open(Pair, "")
	next.Task.Epoch++
	c.Must(next.Reclaim())
	_, err = old.Offer(Numbered(3, 5, nil))
	isFenced(c, err)
	isFenced(c, old.Reclaim())
	next.Land(Numbered(3, 6, nil))
	c.Expect("SELECT count(*), count(DISTINCT id) FROM $T", "6,6")
}

func incarnations(c *Case) {
	old := c.Open(Pair, "")
	old.Task.Epoch = 9
	c.Must(old.Reclaim())
	old.Land(Numbered(0, 1, nil))
	fresh := c.Open(Pair, "")
	fresh.Task.Incarnation = "i2"
	c.Must(fresh.Reclaim())
	c.Same("the cursor after a reset", fresh.Cursor, connectors.NoCursor)
	_, err := old.Offer(Numbered(1, 2, nil))
	isFenced(c, err)

	fresh.Land(Numbered(0, 1, nil))
	c.Must(old.Reclaim())
	c.Must(fresh.Reclaim())
	c.Same("the cursor after a visit from the past", fresh.Cursor, 0)
}

func severalTasks(c *Case) {
	c.Exec("CREATE TABLE $T (id BIGINT, v VARCHAR(8) NOT NULL)")
	o := c.Own(Pair, "")
	other := connectors.Claim{Task: strings.Repeat("t", 400), Incarnation: "i1", Epoch: 1}
	_, err := o.Claim(c.T.Context(), other)
	c.Must(err)
	deliveries := []connectors.Delivery{
		{Claim: o.Task, From: -1, To: 10},
		{Claim: other, From: -1, To: 20, Rows: []*column.Batch{Numbered(0, 2, nil), Numbered(2, 5, map[int]any{4: nil})}},
	}
	refusals, err := o.Write(c.T.Context(), deliveries)
	c.Must(err)
	c.Same("the refusal", []int{len(refusals), refusals[0].Delivery, refusals[0].Batch, refusals[0].Row}, "[1 1 1 2]")
	c.Expect("SELECT count(*) FROM $T", "0")
	deliveries[1].Rows[1].Truncate(2)
	refusals, err = o.Write(c.T.Context(), deliveries)
	c.Same("the second offer", []any{refusals, err}, "[[] <nil>]")
	c.Must(o.Reclaim())
	c.Same("the cursor of a task with no rows", o.Cursor, 10)
	c.Expect("SELECT count(*) FROM $T", "4")
}

func manyParameters(c *Case) {
	var fields []string
	for i := range 120 {
		fields = append(fields, fmt.Sprintf("c%d:int", i))
	}
	values := make([]any, 72_000)
	for i := range values {
		values[i] = i
	}
	for _, schema := range []column.Schema{Schema(fields[:12]...), Schema(fields...)} {
		c.Table = fmt.Sprint("wide", len(schema))
		c.Own(schema, "key: c0").Land(Rows(schema, values...))
		c.Expect("SELECT count(*), max(c11 - c0), min(c11 - c0) FROM $T", fmt.Sprint(len(values)/len(schema), ",11,11"))
	}
}

func poison(c *Case) {
	check := ""
	if c.Kind == "sqlite" {
		check = " CHECK (length(v) <= 8)"
	}
	c.Exec("CREATE TABLE $T (id BIGINT PRIMARY KEY, v VARCHAR(8) NOT NULL" + check + ")")
	o := c.Own(Pair, "")
	long := strings.Repeat("x", 20)
	refusals, err := o.Offer(Numbered(0, 100, map[int]any{57: long}))
	c.Must(err)
	c.Says(refusals[0].Err, map[string]string{"postgres": "too long", "mysql": "too long", "sqlite": "CHECK"}[c.Kind])
	c.Same("refused", o.Land(Numbered(0, 100, map[int]any{57: long})), "[57]")
	c.Expect("SELECT count(*), max(length(v)) FROM $T", "99,1")

	rows := Numbered(99, 3000, map[int]any{1122: nil, 1123: long, 2999: nil})
	rows.AppendRange(Numbered(500, 501, nil), 0, 1)
	c.Same("refused together", o.Land(rows), "[0 1023 1024 2900 2901]")
	c.Expect("SELECT count(*) FROM $T", "2996")
}

func poisonUpserts(c *Case) {
	c.Exec("CREATE TABLE $T (id BIGINT PRIMARY KEY, v VARCHAR(8) NOT NULL)")
	refused := c.Own(Pair, "key: id").Land(Rows(Pair, 1, "good", 1, nil, 1, nil, 2, "a", 2, "b"))
	c.Same("refused", refused, "[1 2]")
	c.Expect("SELECT * FROM $T ORDER BY id", "1,good;2,b")
}

func otherUnique(c *Case) {
	c.Exec("CREATE TABLE $T (id BIGINT PRIMARY KEY, v VARCHAR(8) UNIQUE)")
	c.Exec("INSERT INTO $T VALUES (1, 'B-10')")
	if c.Kind == "mysql" {
		c.Says(c.Open(Pair, "key: id").Reclaim(), "second unique index")
		return
	}
	o := c.Own(Pair, "key: id")
	c.Same("refused", o.Land(Rows(Pair, 2, "B-10", 3, "B-30")), "[0]")
	// Only in their own order do these rows swap the values without a clash.
	c.Same("refused", o.Land(Rows(Pair, 1, "spare", 3, "B-10", 1, "B-30")), "[]")
	c.Expect("SELECT * FROM $T ORDER BY id", "1,B-30;3,B-10")
}

func letterCase(c *Case) {
	c.Exec("CREATE TABLE dailytotals (storeid BIGINT PRIMARY KEY)")
	c.Table = "DailyTotals"
	schema := Schema("storeId:int")
	c.Own(schema, "key: STOREID").Land(Rows(schema, 7, 7))
	c.Expect("SELECT storeid FROM dailytotals", "7")
}

func hostileNames(c *Case) {
	c.Exec("CREATE TABLE victim (id BIGINT)")
	c.Table = "x\"`'; DROP TABLE victim; -- %s {} ? $1"
	schema := Schema("a\"`); DROP TABLE victim; -- ?:int", "select:text", "%d {id}:text")
	for _, more := range []string{"key: select", ""} {
		o := c.Own(schema, more)
		c.Same("refused", o.Land(Rows(schema, 1, "'); DROP TABLE victim; --"+more, "\\'")), "[]")
	}
	quote := map[bool]string{true: "`", false: `"`}[c.Kind == "mysql"]
	c.Expect("SELECT count(*) FROM "+quote+strings.ReplaceAll(c.Table, quote, quote+quote)+quote, "2")
	c.Expect("SELECT count(*) FROM victim", "0")
}

func unfitTables(c *Case) {
	cases := [][3]string{
		{"", "create: false", "does not exist"},
		{"id BIGINT, w TEXT", "", `no column "v"`},
		{"id BIGINT, v TEXT, must BIGINT NOT NULL", "", "NOT NULL with no default"},
		{"id BIGINT, v VARCHAR(8), PRIMARY KEY (id, v)", "key: id", "unique index on exactly"},
	}
	if c.Kind != "sqlite" {
		cases = append(cases, [3]string{"id DATE, v TEXT", "", "cannot hold the rows' BIGINT"})
	}
	for i, unfit := range cases {
		if c.Table = fmt.Sprint("unfit", i); unfit[0] != "" {
			c.Exec("CREATE TABLE $T (" + unfit[0] + ")")
		}
		o := c.Open(Pair, unfit[1])
		c.Says(o.Check(c.T.Context()), unfit[2])
		err := o.Reclaim()
		c.Says(err, unfit[2])
		c.Same("permanent", errors.Is(err, connectors.ErrPermanent), true)
	}
}

func alteredTable(c *Case) {
	o := c.Own(Pair, "")
	paused := func(why string) {
		refusals, err := o.Offer(Numbered(0, 3, nil))
		c.Same("refusals", refusals, []int{})
		c.Same(fmt.Sprint("an outage: ", err), err != nil && !errors.Is(err, connectors.ErrPermanent), true)
		c.Says(o.Reclaim(), why)
	}
	c.Exec("DROP TABLE $T")
	c.Exec("CREATE TABLE $T (id BIGINT, v TEXT, must BIGINT NOT NULL)")
	paused("NOT NULL with no default")
	c.Exec("DROP TABLE $T")
	paused("does not exist")
	c.Exec("CREATE TABLE $T (extra BIGINT DEFAULT 5 NOT NULL, v TEXT, id BIGINT)")
	c.Must(o.Reclaim())
	o.Land(Numbered(0, 1, nil))
	c.Expect("SELECT * FROM $T", "5,v,0")
}

func setup(c *Case) {
	ctx := c.T.Context()
	c.Must(c.Open(Pair, "cursor_table: setup_cursors").Check(ctx))
	o := c.Open(Pair, "create: false\ncursor_table: setup_cursors")
	c.Says(o.Check(ctx), "does not exist")
	for _, requirement := range o.CursorSink.(connectors.Provisioner).Requirements() {
		c.Exec(requirement.Text)
	}
	c.Must(o.Check(ctx))
	c.Expect("SELECT count(*) FROM $T", "0")

	c.Table = map[string]string{"postgres": "public", "mysql": "weir", "sqlite": "main"}[c.Kind] + ".provisioned"
	o = c.Open(Pair, "create: false")
	c.Must(o.CursorSink.(connectors.Provisioner).Provision(ctx))
	c.Expect("SELECT count(*) FROM provisioned", "0")

	c.Must(o.Reclaim())
	c.Exec("UPDATE weir_cursors SET version = 2 WHERE pipeline = '" + c.T.Name() + "'")
	c.Says(o.Reclaim(), "a newer weir")
}
