//go:build integration

package databases

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weirstream/weir/internal/sqltest"
	"github.com/weirstream/weir/testenv"
)

func zonesOnPostgres(c *sqltest.Case, _ *testenv.Database) { zones(c, "timestamptz", c.URL) }

func zonesOnMySQL(c *sqltest.Case, _ *testenv.Database) {
	zones(c, "DATETIME(6)", c.URL+"?parseTime=true&loc=Local")
}

// zones polls a table from processes in different time zones. A time is the cursor of one source, and part of a row's id in the other.
func zones(c *sqltest.Case, timestamp, url string) {
	c.Exec("CREATE TABLE $T (id BIGINT, at " + timestamp + ")")
	dir := c.T.TempDir()
	testenv.WriteFile(c.T, dir, "p.yaml", fmt.Sprintf(`name: zones
state: {checkpoints: commits}
sources:
  by_time: {type: sql, url: %[1]q, table: %[2]s, cursor: at, key: [id], late: 0s}
  by_id: {type: sql, url: %[1]q, table: %[2]s, cursor: id, late: 1h}
sinks:
  by_time_out: {from: by_time, type: sql, url: %[1]q, table: %[2]s_by_time}
  by_id_out: {from: by_id, type: sql, url: %[1]q, table: %[2]s_by_id}
`, url, c.Table))
	for i, zone := range []string{"America/New_York", "Asia/Kolkata", "UTC"} {
		c.Exec(fmt.Sprintf("INSERT INTO $T VALUES (%d, '2026-01-01 10:00:0%[1]d.5')", i))
		testenv.Weir{Dir: dir, Env: []string{"TZ=" + zone}}.Run(c.T, "run", "p.yaml", "--once", "--listen", "off")
	}
	for _, table := range []string{"$T_by_time", "$T_by_id"} {
		c.Expect("SELECT * FROM "+table+" ORDER BY id", c.Exec("SELECT * FROM $T ORDER BY id"))
	}
}

// distantCursor has a year of five digits, which a position cannot hold.
func distantCursor(c *sqltest.Case, _ *testenv.Database) {
	c.Exec("CREATE TABLE $T (id BIGINT, at timestamptz); INSERT INTO $T VALUES (1, '2026-01-01'), (2, '20260-01-01')")
	weir := testenv.Weir{Dir: c.T.TempDir()}
	testenv.WriteFile(c.T, weir.Dir, "p.yaml", fmt.Sprintf(`name: distant
state: {checkpoints: commits}
sources: {rows: {type: sql, url: %[1]q, table: %[2]s, cursor: at, late: 0s, every: 100ms}}
sinks: {copy: {from: rows, type: sql, url: %[1]q, table: %[2]s_copy}}
`, c.URL, c.Table))
	p := weir.Start(c.T, "run", "p.yaml", "--listen", "off")
	p.Await(c.T, "the error", func() error {
		if !strings.Contains(p.Log(), "outside the years 0 to 9999") {
			return errors.New("not in the log")
		}
		return nil
	})
	c.Exec("UPDATE $T SET at = '2026-01-02' WHERE id = 2")
	p.Stop(c.T)
	weir.Run(c.T, "run", "p.yaml", "--once", "--listen", "off")
	c.Expect("SELECT id FROM $T_copy ORDER BY id", "1;2")
}
