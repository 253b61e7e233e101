package sqldb

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestATimeIsSpelledWithoutItsDriversZone(t *testing.T) {
	at := time.Date(2026, 1, 1, 0, 30, 0, 500, time.FixedZone("", 2*3600))
	for want, typeNames := range map[string][]string{
		"t2025-12-31T22:30:00.0000005Z": {"TIMESTAMPTZ", "DATETIMEOFFSET", "TimeStampTZ_DTY", "TimeStampLTZ_DTY"},
		"t2026-01-01T00:30:00.0000005Z": {"DATE", "TIME", "SMALLDATETIME", "DATETIME", "DATETIME2", "TIMESTAMP", "TimeStampDTY"},
	} {
		for _, typeName := range typeNames {
			if got := spell(at, typeName); got != want {
				t.Errorf("%s: got %s, want %s", typeName, got, want)
			}
		}
	}
}

func TestSQLServerComparesInTheColumnsOwnType(t *testing.T) {
	const collation = "SQL_Latin1_General_CP1_CI_AS"
	at, long := time.Date(2026, 1, 1, 10, 0, 0, 0, time.FixedZone("", 3600)), strings.Repeat("x", 8001)
	for _, c := range []struct {
		typeName, collation string
		value               any
		marker, bound       string
	}{
		{"varchar", collation, "a-é", "CAST(@p1 COLLATE " + collation + " AS VARCHAR(8000))", "a-é"},
		{"varchar", collation, long, "CAST(@p1 COLLATE " + collation + " AS VARCHAR(MAX))", long},
		{"nvarchar", "", "a-é", "@p1", "a-é"},
		{"datetime2", "", at, "CAST(@p1 AS datetime2)", "2026-01-01 10:00:00 +0000 UTC"},
		{"datetimeoffset", "", at, "CAST(@p1 AS datetimeoffset)", "2026-01-01 09:00:00 +0000 UTC"},
	} {
		p := &pager{lookup: &lookup{database: &database{dialect: sqlServer()}}, from: "[t]", order: []orderColumn{{"[c]", c.typeName, c.collation}}}
		got, args := p.statement(nil, limit{">", point{spell(c.value, c.typeName)}}, limit{}, "", "")
		want := "SELECT [c] AS weir_0 FROM [t] WHERE [c] > " + c.marker + " AND [c] IS NOT NULL ORDER BY [c]"
		if got != want || fmt.Sprint(args...) != c.bound {
			t.Errorf("got %s with %.40v\nwant %s with %.40s", got, args, want, c.bound)
		}
	}
}
