package finite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/sql"
	"github.com/weirstream/weir/stream/internal/sql/sqltest"
)

const rides = `SELECT * FROM VALUES
	('a', TIMESTAMP '2026-01-01 00:00:01', 100, 'oslo', named_struct('lat', 1, 'lon', 2), array('x', 'y')),
	('b', TIMESTAMP '2026-01-01 00:00:07', 0, 'oslo', NULL, array()),
	('a', TIMESTAMP '2026-01-01 00:00:12', 140, 'rome', named_struct('lat', 3, 'lon', 4), NULL),
	('c', TIMESTAMP '2026-01-02 00:00:00', NULL, NULL, named_struct('lat', 5, 'lon', NULL), array('y')),
	('a', TIMESTAMP '2026-01-02 00:00:03', 100, 'oslo', NULL, array('z'))
	AS t(id, ts, speed, city, pos, tags)`

// tableOf serves rows in batches of a size, with only the columns that are asked for.
func tableOf(name string, rows *column.Batch, size int) Table {
	return Table{name, rows.Schema, func(_ context.Context, used []bool, emit func(*column.Batch) error) error {
		part := column.NewBatch(rows.Schema)
		for i := range used {
			if !used[i] {
				part.Columns[i] = nil
			}
		}
		for from := 0; from < rows.Rows; from += size {
			part.Reset()
			part.AppendRange(rows, from, min(from+size, rows.Rows))
			if err := emit(part); err != nil {
				return err
			}
		}
		return nil
	}}
}

func collect(t *testing.T, text string, tables ...Table) *column.Batch {
	t.Helper()
	rows, err := Collect(t.Context(), text, Options{Tables: tables})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// TestScripts runs each query over the table rides in batches of several sizes, which must not matter.
func TestScripts(t *testing.T) {
	table := collect(t, rides)
	sqltest.Run(t, func(t *testing.T, input string) string {
		var results []string
		for _, size := range []int{1, 2, 100} {
			options := Options{Tables: []Table{tableOf("rides", table, size)}, Now: time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)}
			rows, err := Collect(t.Context(), input, options)
			if err != nil {
				results = append(results, "error: "+err.Error())
				continue
			}
			results = append(results, rows.Schema.String()+"\n"+strings.Join(sqltest.Lines(t, rows), "\n"))
		}
		return strings.Join(slices.Compact(results), "\nbut in other batches:\n")
	})
}

func numbers(count int) *column.Batch {
	rows := column.NewBatch(column.Schema{{Name: "n", Type: column.BigInt.Type()}})
	for i := range count {
		rows.Columns[0].AppendInt64(int64(i * 7919 % count))
	}
	rows.Rows = count
	return rows
}

func TestManyRows(t *testing.T) {
	table := tableOf("t", numbers(50_000), 1000)
	for text, want := range map[string]string{
		"SELECT n FROM t ORDER BY n DESC LIMIT 3 OFFSET 2":                                    "49997 49996 49995",
		"SELECT first(n), last(n), count(*) FROM (SELECT n FROM t ORDER BY n)":                "0 | 49999 | 50000",
		"SELECT count(*), max(c) FROM (SELECT count(*) AS c FROM t GROUP BY n % 20000)":       "20000 | 3",
		"SELECT count(*) FROM (SELECT n FROM t LIMIT 1500 OFFSET 999)":                        "1500",
		"SELECT count(*) FROM ((SELECT n FROM t LIMIT 10) UNION ALL TABLE t LIMIT 2000) AS u": "2000",
	} {
		if got := strings.Join(sqltest.Lines(t, collect(t, text, table)), " "); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestLimitStopsReading(t *testing.T) {
	batches := 0
	endless := Table{"t", numbers(1).Schema, func(_ context.Context, _ []bool, emit func(*column.Batch) error) error {
		for {
			batches++
			if err := emit(numbers(10)); err != nil {
				return fmt.Errorf("reading: %w", err)
			}
		}
	}}
	if rows := collect(t, "SELECT * FROM t LIMIT 25", endless); rows.Rows != 25 || batches != 3 {
		t.Errorf("got %d rows from %d batches, want 25 from 3", rows.Rows, batches)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Collect(ctx, "SELECT count(*) FROM t", Options{Tables: []Table{endless}}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled query gave %v", err)
	}
}

func TestPlansThatWouldExplodeAreRefused(t *testing.T) {
	aliases, ctes, cases := "SELECT id AS a0", "WITH c0 AS (SELECT 1 AS x)", "id"
	for i := range 60 {
		aliases += fmt.Sprintf(", coalesce(a%d, a%[1]d) AS a%d", i, i+1)
		ctes += fmt.Sprintf(", c%d AS (TABLE c%d UNION ALL TABLE c%[2]d)", i+1, i)
		cases = "CASE " + cases + " WHEN 'a' THEN 'b' WHEN 'b' THEN 'c' END"
	}
	tables := []Table{tableOf("rides", collect(t, rides), 1)}
	for _, text := range []string{aliases + " FROM rides", ctes + " TABLE c60", "SELECT " + cases + " FROM rides"} {
		_, err := Prepare(text, Options{Tables: tables})
		if _, ok := errors.AsType[*sql.Error](err); !ok {
			t.Errorf("%.40s... gave %v, want a refusal", text, err)
		}
	}
}

func TestATypeCannotDoubleWithoutEnd(t *testing.T) {
	const levels = 40
	text := strings.Repeat("SELECT struct(a AS x, a AS y) AS a FROM (", levels) + "SELECT 1 AS a" + strings.Repeat(")", levels)
	if _, err := Prepare(text, Options{}); err == nil || !strings.Contains(err.Error(), "more than 262144 fields") {
		t.Errorf("got %v", err)
	}
}
