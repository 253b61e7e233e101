//go:build integration

// Package mart runs examples/sales-mart, and replicas that share dimensions, on each database.
package mart

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/sqltest"
	"github.com/weirstream/weir/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// eachDatabase runs a test on an empty database of each kind.
func eachDatabase(t *testing.T, test func(*sqltest.Case)) {
	server := func(t *testing.T, kind string, s *testenv.Database) sqltest.Database {
		return sqltest.Database{Kind: kind, URL: s.URL, Query: func(t *testing.T, sql string) string { return s.Query(t, sql) }}
	}
	for kind, start := range map[string]func(*testing.T) sqltest.Database{
		"sqlite":   func(t *testing.T) sqltest.Database { return sqltest.SQLite(t, filepath.Join(t.TempDir(), "mart.db")) },
		"postgres": func(t *testing.T) sqltest.Database { return server(t, "postgres", testenv.StartPostgres(t)) },
		"mysql":    func(t *testing.T) sqltest.Database { return server(t, "mysql", testenv.StartMySQL(t)) },
		"mariadb":  func(t *testing.T) sqltest.Database { return server(t, "mysql", testenv.StartMariaDB(t)) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(sqltest.NewCase(t, start(t)))
		})
	}
}

// example returns a copy of the example, with its sample files, for a database.
func example(t testing.TB, url string) testenv.Weir {
	from, dir := filepath.Join(testenv.Root(t), "examples", "sales-mart"), t.TempDir()
	pipeline, err := os.ReadFile(filepath.Join(from, "sales-mart.yaml"))
	testenv.Check(t, err)
	testenv.WriteFile(t, dir, "sales-mart.yaml", string(pipeline))
	for _, part := range []string{"in", "sql"} {
		testenv.Check(t, os.CopyFS(filepath.Join(dir, part), os.DirFS(filepath.Join(from, part))))
	}
	return testenv.Weir{Dir: dir, Env: []string{"DB=" + url}}
}

func generate(t testing.TB, dir string, flags ...string) {
	testenv.Run(t, "go", append([]string{"run", "-C", testenv.Root(t), "./examples/sales-mart/generate", "-dir", dir}, flags...)...)
}

func names(t testing.TB, dir, glob string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, glob))
	testenv.Check(t, err)
	return paths
}

// star puts the input's lines together again, less the role, which is overwritten.
const star = `SELECT booking_date, sale_id, p.name, model, c.code, city, badge, su.name, ch.name, coalesce(pr.code, ''), quantity,
	CAST(round(amount * 100) AS DECIMAL(12))
	FROM sales_fact JOIN product_dim p USING (product_id) JOIN customer_dim c USING (customer_id) JOIN employee_dim USING (employee_id)
	JOIN supplier_dim su USING (supplier_id) JOIN channel_dim ch USING (channel_id) LEFT JOIN promotion_dim pr USING (promotion_id)
	WHERE valid_from <= booking_date AND (booking_date < valid_to OR is_current)`

// verify compares the mart with the archived files, of which there must be so many, beside the one broken sample.
func verify(c *sqltest.Case, dir string, files int) {
	c.T.Helper()
	archived := names(c.T, dir, "archive/*.csv")
	c.Same("files archived, set aside and left", []int{len(archived), len(names(c.T, dir, "errors/*short.csv")), len(names(c.T, dir, "in/*.csv"))}, []int{files, 1, 0})
	var want []string
	products, versions, customers := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, path := range archived {
		text, err := os.ReadFile(path)
		c.Must(err)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		for _, line := range lines[1 : len(lines)-1] {
			f := strings.Split(line, ",")
			products[f[1]+f[2]], versions[f[3]+f[4]], customers[f[3]] = true, true, true
			f[11] = strings.Replace(f[11], ".", "", 1)
			want = append(want, lines[0][2:]+","+strings.Join(slices.Delete(f, 6, 7), ","))
		}
	}
	got := strings.Split(c.Exec(star), ";")
	slices.Sort(got)
	slices.Sort(want)
	c.Same("facts that have their members", len(got), len(want))
	for i := range want {
		c.Same("a fact", got[i], want[i])
	}
	c.Expect("SELECT count(*) FROM sales_fact", strconv.Itoa(len(want)))
	c.Expect("SELECT count(*) FROM product_dim", strconv.Itoa(len(products)))
	c.Expect("SELECT count(*), count(CASE WHEN is_current THEN 1 END) FROM customer_dim", fmt.Sprint(len(versions), ",", len(customers)))
	c.Expect("SELECT count(*), sum(row_count), count(booking_date) FROM load_metrics WHERE status = 'succeeded' AND started <= finished",
		fmt.Sprint(files, ",", len(want), ",", files))
	c.Expect("SELECT file FROM load_metrics WHERE status = 'failed' AND error <> ''", "sales-2026-01-01-short.csv")
}

func TestSalesMart(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(c *sqltest.Case) {
		t := c.T
		weir := example(t, c.URL)
		weir.Run(t, "check", "sales-mart.yaml", "--connect")
		weir.Run(t, "run", "sales-mart.yaml", "--once")
		verify(c, weir.Dir, 3)

		// Each process gets new files, and is killed within a second of its first new member.
		const rounds, days = 5, 3
		for round := range rounds {
			before := c.Exec("SELECT count(*) FROM customer_dim")
			generate(t, filepath.Join(weir.Dir, "in"), "-from", fmt.Sprintf("2026-02-%02d", 1+round*days), "-days", strconv.Itoa(days), "-rows", "9000", "-customers", "20000")
			p := weir.Start(t, "run", "sales-mart.yaml", "--listen", "off")
			p.Await(t, "a new customer", func() error {
				if c.Exec("SELECT count(*) FROM customer_dim") == before {
					return fmt.Errorf("still %s", before)
				}
				return nil
			})
			time.Sleep(rand.N(time.Second) * time.Duration(round) / (rounds - 1))
			p.Kill()
		}
		weir.Run(t, "run", "sales-mart.yaml", "--once")
		verify(c, weir.Dir, 3+rounds*days)
		c.Expect("SELECT role FROM employee_dim WHERE badge < 2 ORDER BY badge", "manager;clerk")
	})
}
