package function_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/function/functiontest"
)

var errorWords = regexp.MustCompile(`![^|]*`)

func TestOnlyTheRowsThatReachAnErrorFail(t *testing.T) {
	table := newTable(t, "UTC",
		functiontest.Column{Name: "n", Values: "array(2, 0, NULL, 2147483647)"},
		functiontest.Column{Name: "s", Values: "array('1', 'x', 'x', NULL)"})
	for expr, want := range map[string]string{
		"(n, s) IN ((2, '1'), (7L, 'x'))": "true|false|false|false",
		"10 div n":                        "5|!|NULL|0",
		"n + 1":                           "3|1|NULL|!",
		"n + int(s)":                      "3|!|NULL|NULL",
		"isnull(int(s))":                  "false|!|!|true",
		"if(n = 0, -1, 10 div n)":         "5|-1|NULL|0",
		"CASE WHEN n = 2 THEN 1 div 0 ELSE 7 END":          "!|7|7|7",
		"n = 0 OR 10 div n > 1":                            "true|true|NULL|false",
		"n != 0 AND 10 div n > 1":                          "true|false|NULL|false",
		"coalesce(n, int(s))":                              "2|0|!|2147483647",
		"try_cast(s AS INT)":                               "1|NULL|NULL|NULL",
		"try_add(n, 1 div n)":                              "2|!|NULL|2147483647",
		"transform(array(1, n), x -> 4 div x)":             "[4, 2]|!|[4, null]|[4, 0]",
		"exists(array(1, n), x -> 4 div x = 4)":            "true|true|true|true",
		"aggregate(array(n, 1), 0, (a, x) -> a+x)":         "3|1|NULL|!",
		"map(s, 1, 'x', 2)":                                "{1 -> 1, x -> 2}|!|!|!",
		"named_struct('a', s, 'b', 4 div n).a":             "1|!|x|NULL",
		"transform(array(1), x -> rand() BETWEEN 0 AND x)": "[true]|[true]|[true]|[true]",
	} {
		if got := errorWords.ReplaceAllString(show(table, expr), "!"); got != want {
			t.Errorf("%s = %s, want %s", expr, got, want)
		}
	}
}

func TestBetweenDrawsOneRandomNumber(t *testing.T) {
	table := newTable(t, "UTC", functiontest.Column{Name: "n", Values: "sequence(1, 200)"})
	if got := show(table, "rand() BETWEEN 0.6 AND 0.4"); strings.Contains(got, "true") {
		t.Error("a number lies in an empty range")
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	table := newTable(t, "UTC", functiontest.Column{Name: "s", Values: "array('12x')"})
	for expr, want := range map[string]string{
		"int(s)":                              `!cast: "12x" cannot be converted from STRING to INT; use try_cast`,
		"lower(s, s)":                         "lower(STRING, STRING): it takes 1 argument",
		"year(1)":                             "year(INT): argument 1 (date) must be DATE",
		"true + 1":                            "BOOLEAN + INT: BOOLEAN and INT have no common type",
		"round(1.5, length(s))":               "argument 2 (places) must be a constant",
		"CAST(DATE '2026-01-01' AS INT)":      "use unix_date",
		"xpath(s, s)":                         "weir does not support Spark's function xpath",
		"s RLIKE 'a(?=b)'":                    "weir has no look-around",
		"s RLIKE '[a-z&&[^b]]'":               "a class inside a class",
		"date_format(now(), 'YYYY')":          `"YYYY" is not supported`,
		"from_utc_timestamp(now(), 'Mars')":   `"Mars" is not a time zone`,
		"from_json(s, 'a INTT')":              "in the schema",
		"transform(array(1), (a, b, c) -> a)": "has 3 parameters",
		"INTERVAL 1 MONTH 1 DAY":              "do not mix",
		"300Y":                                "out of range for TINYINT",
		"aes_encrypt(s, 'secret')":            "!an AES key must have 16, 24 or 32 bytes",
		"rand(7)":                             "seed",
	} {
		if got := show(table, expr); !strings.Contains(got, want) {
			t.Errorf("%s = %s, want %s", expr, got, want)
		}
	}
}

func TestOneRowCannotTakeAllMemory(t *testing.T) {
	table := newTable(t, "UTC", functiontest.Column{Name: "n", Values: "array(2000000000, 2)"})
	for _, expr := range []string{
		"repeat('ab', n)", "space(n)", "lpad('a', n)", "rpad(X'00', n)", "sequence(1, n)", "array_repeat(1, n)",
		"array_insert(array(1), n, 1)", "format_number(1, n)", "replace(space(least(n, 9000)), ' ', space(9000))",
		"array_repeat(space(100000), least(n, 10000))", "regexp_replace(space(least(n, 9000)), ' ', space(9000))",
		"sequence(timestamp(0), timestamp(n), INTERVAL 1 SECOND)", "array_join(array_repeat('', least(n, 9000)), space(9000))",
		"aggregate(sequence(1, least(n, 60)), 'a', (s, x) -> s || s)", "aggregate(sequence(1, least(n, 60)), array(1), (s, x) -> flatten(array(s, s)))",
		"transform(sequence(1, least(n, 100000)), x -> space(1000000))",
		"transform(sequence(1, least(n, 100000)), x -> sequence(1, 100000))",
	} {
		rows := strings.Split(show(table, "isnull("+expr+")"), "|")
		if len(rows) != 2 || !strings.Contains(rows[0], "would exceed") || rows[1] != "false" {
			t.Errorf("%s = %.200q", expr, rows)
		}
	}
}

func TestAPatternFromTheDataCannotExhaustTheStack(t *testing.T) {
	table := newTable(t, "UTC", functiontest.Column{Name: "n", Values: "array(8000000, 2)"})
	rows := strings.Split(show(table, "year(to_timestamp('2026', repeat('[', n) || 'yyyy'))"), "|")
	if len(rows) != 2 || !strings.Contains(rows[0], "at most") || rows[1] != "2026" {
		t.Errorf("%.200q", rows)
	}
}

func TestRepeatedArgumentsCannotExplode(t *testing.T) {
	table := newTable(t, "UTC", functiontest.Column{Name: "n", Values: "array(1)"})
	expr := strings.Repeat("nullif(", 40) + "n" + strings.Repeat(", 0)", 40)
	if got := show(table, expr); !strings.Contains(got, "compute some in a subquery") {
		t.Errorf("got %.200s", got)
	}
}

func TestNoNameIsBothThereAndLacking(t *testing.T) {
	for _, name := range function.Names() {
		if function.Unsupported(name) {
			t.Errorf("%s is listed as unsupported", name)
		}
	}
}

var everyday = []string{
	"d > 100", "n = 7", "n + 1", "d * 2.5 + n", "s = 'v7'", "n > 10 AND d < 500", "s IN ('v1', 'v2', 'v3')", "s LIKE 'v%7'",
	"CASE WHEN n % 2 = 0 THEN d ELSE 0 END", "coalesce(nullif(n, 3), 0)", "m * 1.19", "m / 3", "round(d, 2)", "CAST(d AS DECIMAL(12,2))", "CAST(m AS DOUBLE)",
	"CAST(n AS STRING)", "try_cast(s AS INT)", "upper(s)", "concat(s, '-', n)", "substring(s, 2, 2)", "split(s, 'v')[1]",
	"to_date(ts)", "date_trunc('hour', ts)", "date_format(ts, 'yyyy-MM-dd HH:mm')", "to_timestamp(string(ts), 'yyyy-MM-dd HH:mm:ss')",
	"ts + INTERVAL 5 MINUTES", "xxhash64(s, n)", "get_json_object(j, '$.b.c')", "from_json(j, 'a INT').a", "to_json(struct(n, s, ts))",
	"sort_array(array(n, 5, 3))", "map('a', n)['a']", "filter(array(n, 5), x -> x > n)", "array_distinct(array(s, s))",
}

const everydayRows = 4096

func everydayTable(t testing.TB) *functiontest.Table {
	var columns []functiontest.Column
	for name, expr := range map[string]string{
		"n": "i", "d": "i / 7", "m": "CAST(i / 7 AS DECIMAL(10,2))", "s": "'v' || i", "ts": "timestamp_seconds(1767225600 + i * 60)",
		"j": `'{"a": ' || i || ', "b": {"c": "text"}}'`,
	} {
		columns = append(columns, functiontest.Column{Name: name, Values: fmt.Sprintf("transform(sequence(1, %d), i -> %s)", everydayRows, expr)})
	}
	return newTable(t, "UTC", columns...)
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	table := everydayTable(t)
	for _, expr := range everyday {
		run, err := table.Prepare(expr)
		if err != nil {
			t.Fatal(err)
		}
		if n := testing.AllocsPerRun(2, func() { run() }); n > 0 {
			t.Errorf("%s allocates %v times for %d rows", expr, n, everydayRows)
		}
	}
}

func BenchmarkEveryday(b *testing.B) {
	table := everydayTable(b)
	for _, expr := range everyday {
		b.Run(expr, func(b *testing.B) {
			run, err := table.Prepare(expr)
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*everydayRows), "ns/row")
		})
	}
}

func TestEmptyObjectsCannotMultiplyInFromJSON(t *testing.T) {
	table := newTable(t, "UTC", functiontest.Column{Name: "n", Values: "array(70000, 2)"})
	var fields []string
	for i := range 127 {
		fields = append(fields, fmt.Sprintf("f%d: BOOLEAN", i))
	}
	wide := "STRUCT<" + strings.Join(fields, ", ") + ">"
	for _, expr := range []string{
		`size(from_json('[' || repeat('{},', n) || '{}]', 'ARRAY<` + wide + `>'))`,
		`size(from_json('{"m":{' || repeat('"k":{},', n) || '"k":{}}}', 'm MAP<STRING, ` + wide + `>').m)`,
	} {
		if rows := strings.Split(show(table, expr), "|"); len(rows) != 2 || !strings.Contains(rows[0], "would exceed") || rows[1] != "3" {
			t.Errorf("%.40s gives %.200q", expr, rows)
		}
	}
}
