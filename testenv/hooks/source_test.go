//go:build integration

package hooks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstream/weir/connectors/sqldb"
	"github.com/weirstream/weir/internal/polltest"
	"github.com/weirstream/weir/testenv"
)

const patience = 2 * time.Minute

func TestMain(m *testing.M) { testenv.Main(m) }

func newSite(t *testing.T, url string, files map[string]string) testenv.Weir {
	w := testenv.Weir{Dir: t.TempDir(), Env: []string{"DB=" + url}}
	testenv.Check(t, os.Mkdir(filepath.Join(w.Dir, "in"), 0o700))
	for name, content := range files {
		testenv.WriteFile(t, w.Dir, name, content)
	}
	return w
}

func awaitAnswer(t *testing.T, db *testenv.Database, query, want string) {
	t.Helper()
	testenv.Eventually(t, patience, query, func() error {
		if got := strings.TrimSpace(db.Query(t, query)); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

func numbers(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%d,%d.25\n", id, id%7)
	}
	return text.String()
}

func TestOnEachServer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start           func(testenv.T, ...string) *testenv.Database
		timestamp, call string
	}{
		"postgres": {testenv.StartPostgres, "timestamp", `CREATE OR REPLACE PROCEDURE note(f text, n bigint, e text, s timestamptz) LANGUAGE plpgsql AS
      $$ BEGIN INSERT INTO log VALUES (f, n::int, e, s); COMMIT; END $$`},
		"mariadb": {testenv.StartMariaDB, "DATETIME(6)", `CREATE OR REPLACE PROCEDURE note(f text, n bigint, e text, s datetime(6))
      BEGIN INSERT INTO log VALUES (f, n, e, s); SELECT 'done'; END`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := c.start(t)
			t.Run("source", func(t *testing.T) {
				polltest.Run(t, polltest.Target{
					Type: sqldb.SourceType(), URL: db.URL, Address: db.Address, Timestamp: c.timestamp,
					Exec: func(t *testing.T, statement string) { db.Query(t, statement) },
				})
			})
			t.Run("chain", func(t *testing.T) { chain(t, db) })
			t.Run("procedure", func(t *testing.T) { procedure(t, db, c.timestamp, c.call) })
		})
	}
}

// chain has one feed's table as the next one's input, which is killed as it reads.
func chain(t *testing.T, db *testenv.Database) {
	w := newSite(t, db.URL, map[string]string{"in/1.csv": numbers(0, 12000), "first.yaml": `name: first
state: {checkpoints: first-commits}
sources: {sales: {type: files, url: in, settle: 0s, format: {type: csv, header: false}, schema: "id BIGINT, price DECIMAL(9,2)"}}
queries: {q: {sql: "SELECT *, id DIV 10 AS batch, timestamp_micros(id) AS sold, DATE '2026-01-02' AS day FROM sales"}}
sinks: {out: {from: q, type: sql, url: "${DB}", table: staged}}
`, "second.yaml": `name: second
state: {checkpoints: second-commits}
batch: {interval: 50ms}
sources: {staged: {type: sql, url: "${DB}", query: SELECT * FROM staged, cursor: batch, every: 100ms, late: 500ms, watch_rows: 2000}}
queries: {q: {sql: "SELECT id, price * 2 AS twice FROM staged WHERE unix_micros(sold) = id AND day = DATE '2026-01-02'"}}
sinks: {out: {from: q, type: sql, url: "${DB}", table: final}}
`})
	w.Run(t, "run", "first.yaml", "--once", "--listen", "off")
	w.Run(t, "setup", "second.yaml")
	for _, rows := range []int{1, 4000} {
		p := w.Start(t, "run", "second.yaml", "--listen", "off")
		awaitAnswer(t, db, fmt.Sprintf("SELECT least(count(*), %d) FROM final", rows), fmt.Sprint(rows))
		p.Kill()
	}
	testenv.WriteFile(t, w.Dir, "in/2.csv", numbers(12000, 14000))
	w.Run(t, "run", "first.yaml", "--once", "--listen", "off")
	w.Run(t, "run", "second.yaml", "--once", "--listen", "off")
	awaitAnswer(t, db, "SELECT count(*), count(DISTINCT id), sum(twice) FROM final", "14000\t14000\t91000.00")
	if got := w.Run(t, "schema", "second.yaml", "--source", "staged"); !strings.Contains(got, "DECIMAL(9,2)") {
		t.Errorf("the schema is %s", got)
	}
}

func TestATransactionThatCommitsLate(t *testing.T) {
	t.Parallel()
	db := testenv.StartPostgres(t)
	db.Query(t, "CREATE TABLE orders (id bigserial PRIMARY KEY, v text)")
	w := newSite(t, db.URL, map[string]string{"p.yaml": `name: p
state: {checkpoints: commits}
sources: {orders: {type: sql, url: "${DB}", table: orders, cursor: id, every: 100ms, late: 1h}}
sinks: {out: {from: orders, type: sql, url: "${DB}", table: seen}}
`})
	w.Run(t, "setup", "p.yaml")
	slow, err := pgx.Connect(t.Context(), db.URL)
	testenv.Check(t, err)
	defer slow.Close(t.Context())
	_, err = slow.Exec(t.Context(), "BEGIN; INSERT INTO orders (v) VALUES ('slow')")
	testenv.Check(t, err)
	db.Query(t, "INSERT INTO orders (v) VALUES ('fast')")
	p := w.Start(t, "run", "p.yaml", "--listen", "off")
	awaitAnswer(t, db, "SELECT * FROM seen", "2\tfast")
	p.Kill()
	_, err = slow.Exec(t.Context(), "COMMIT")
	testenv.Check(t, err)
	w.Run(t, "run", "p.yaml", "--once", "--listen", "off")
	awaitAnswer(t, db, "SELECT * FROM seen ORDER BY id", "1\tslow\n2\tfast")
}
