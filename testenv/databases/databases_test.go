//go:build integration

// Package databases tests the SQL connectors on real servers.
package databases

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/sqldb"
	"github.com/weirstream/weir/internal/polltest"
	"github.com/weirstream/weir/internal/sqltest"
	"github.com/weirstream/weir/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type scenarios map[string]func(*sqltest.Case, *testenv.Database)

func run(t *testing.T, kind string, server *testenv.Database, own scenarios) {
	db := sqltest.Database{Kind: kind, URL: server.URL, Query: func(t *testing.T, sql string) string { return server.Query(t, sql) }}
	sqltest.Run(t, db)
	sqltest.RunDimensions(t, db, runOnce)
	own["lost_reply"], own["dropped"], own["frozen"], own["fractions"] = lostReply, dropped, frozenOwner, fractions
	for name, scenario := range own {
		t.Run(name, func(t *testing.T) { scenario(sqltest.NewCase(t, db), server) })
	}
	t.Run("crash", func(t *testing.T) { crash(sqltest.NewCase(t, db), server) })
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	run(t, "postgres", testenv.StartPostgres(t), scenarios{
		"own_types": ownTypes, "deferred": deferred, "denied": denied, "zones": zonesOnPostgres, "distant_cursor": distantCursor,
	})
}

// The server is lax, as old ones are by default, and weir must not be.
func TestMariaDB(t *testing.T) {
	t.Parallel()
	run(t, "mysql", testenv.StartMariaDB(t, "--sql-mode=", "--max-allowed-packet=1M"), scenarios{"packet": packet, "engines": engines, "narrow_key": narrowKey})
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, "--sql-mode=", "--max-allowed-packet=1M")
	t.Run("source", func(t *testing.T) {
		polltest.Run(t, polltest.Target{
			Type: sqldb.SourceType(), URL: server.URL, Address: server.Address, Timestamp: "DATETIME(6)",
			Exec: func(t *testing.T, statement string) { server.Query(t, statement) },
		})
	})
	t.Run("look_ups", func(t *testing.T) { looksUp(t, server) })
	run(t, "mysql", server, scenarios{"packet": packet, "engines": engines, "narrow_key": narrowKey, "zones": zonesOnMySQL})
}

// outage offers rows that must fail with nothing refused.
func outage(c *sqltest.Case, o *sqltest.Owner, texts map[int]any) {
	c.T.Helper()
	refusals, err := o.Offer(sqltest.Numbered(0, 100, texts))
	c.Same("refusals", refusals, "[]")
	c.Says(err, "://127.0.0.1:")
	c.Same("an outage: "+err.Error(), errors.Is(err, connectors.ErrPermanent) || strings.Contains(err.Error(), testenv.SecretKey), false)
}

func lostReply(c *sqltest.Case, server *testenv.Database) {
	p := startProxy(c.T, server)
	c.URL = p.URL
	o := c.Own(sqltest.Pair, "")
	p.arm("commit", loseReply)
	outage(c, o, nil)
	c.Must(o.Reclaim())
	c.Same("the cursor", o.Cursor, 0)
	c.Expect("SELECT count(*) FROM $T", "100")
}

func dropped(c *sqltest.Case, server *testenv.Database) {
	c.Exec("CREATE TABLE $T (id BIGINT, v VARCHAR(8) NOT NULL)")
	p := startProxy(c.T, server)
	c.URL = p.URL
	o := c.Own(sqltest.Pair, "")
	for text, texts := range map[string]map[int]any{"needle": {50: "needle"}, "commit": nil, "rollback to": {50: nil}} {
		sprung := p.arm(text, dropBefore)
		if text == "rollback to" { // a search outlives the loss of its connection
			refusals, err := o.Offer(sqltest.Numbered(0, 100, texts))
			c.Same("the search", []any{len(refusals), err}, "[1 <nil>]")
		} else {
			outage(c, o, texts)
		}
		<-sprung
		c.Must(o.Reclaim())
		c.Same("the cursor", o.Cursor, connectors.NoCursor)
	}
	o.Land(sqltest.Numbered(0, 100, nil))
	c.Expect("SELECT count(*) FROM $T", "100")
}

func frozenOwner(c *sqltest.Case, server *testenv.Database) {
	next := c.Open(sqltest.Pair, "")
	p := startProxy(c.T, server)
	c.URL = p.URL
	old := c.Own(sqltest.Pair, "")
	sprung, ended := p.arm("needle", freeze), make(chan error, 1)
	go func() {
		_, err := old.Offer(sqltest.Numbered(0, 100, map[int]any{50: "needle"}))
		ended <- err
	}()
	<-sprung
	next.Task.Epoch++
	testenv.Eventually(c.T, 90*time.Second, "the next owner's claim", next.Reclaim)
	next.Land(sqltest.Numbered(0, 100, nil))
	c.Same("the frozen write fails", <-ended != nil, true)
	c.Expect("SELECT count(*) FROM $T", "100")
}

func crash(c *sqltest.Case, server *testenv.Database) {
	o := c.Own(sqltest.Pair, "")
	o.Land(sqltest.Numbered(100, 110, nil))
	server.Crash()
	outage(c, o, nil)
	c.Says(o.Reclaim(), "refused")
	server.Start(c.T)
	testenv.Eventually(c.T, 30*time.Second, "a claim", o.Reclaim)
	c.Same("the cursor", o.Cursor, 0)
	o.Land(sqltest.Numbered(0, 100, nil))
	c.Expect("SELECT count(*) FROM $T", "110")
}

func fractions(c *sqltest.Case, _ *testenv.Database) {
	c.Exec("CREATE TABLE $T (n SMALLINT)")
	schema := sqltest.Schema("n:double")
	c.Same("refused", c.Own(schema, "").Land(sqltest.Rows(schema, 5.0, 5.5, 70000.0)), "[1 2]")
	c.Expect("SELECT n FROM $T", "5")
}

func ownTypes(c *sqltest.Case, _ *testenv.Database) {
	c.Exec("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE $T (serial BIGINT GENERATED ALWAYS AS IDENTITY, u UUID, m mood, v TEXT)")
	const id = "00000000-0000-0000-0000-000000000001"
	schema := sqltest.Schema("u:text", "m:text", "v:text")
	rows := sqltest.Rows(schema, id, "ok", `\.`, "no uuid", "ok", "", id, "sad", "", id, "ok", "a\x00b")
	c.Same("refused", c.Own(schema, "").Land(rows), "[1 2 3]")
	c.Expect("SELECT u, m, v FROM $T", id+`,ok,\.`)

	c.Exec("CREATE VIEW own_view AS SELECT v FROM $T")
	c.Table = "own_view"
	c.Own(schema[2:], "").Land(sqltest.Rows(schema[2:], "through a view"))
	c.Expect("SELECT count(*) FROM own_types", "2")
}

func deferred(c *sqltest.Case, _ *testenv.Database) {
	c.Exec("CREATE TABLE $T (id BIGINT, v TEXT UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	c.Same("refused", c.Own(sqltest.Pair, "").Land(sqltest.Rows(sqltest.Pair, 1, "a", 2, "a", 3, "b")), "[1]")
}

func denied(c *sqltest.Case, _ *testenv.Database) {
	c.Own(sqltest.Pair, "")
	c.Exec("CREATE ROLE guest LOGIN; GRANT SELECT, INSERT, UPDATE ON weir_cursors TO guest")
	o := c.Own(sqltest.Pair, "user: guest")
	c.Says(o.Check(c.T.Context()), "permission denied")
	outage(c, o, nil)
	c.Exec("GRANT INSERT ON $T TO guest")
	c.Must(o.Check(c.T.Context()))
	c.Same("refused", o.Land(sqltest.Numbered(0, 100, nil)), "[]")
}

func packet(c *sqltest.Case, _ *testenv.Database) {
	fits, quotes := strings.Repeat("x", 800_000), strings.Repeat("'", 600_000)
	c.Same("refused", c.Own(sqltest.Pair, "").Land(sqltest.Rows(sqltest.Pair, 1, fits, 2, quotes, 3, fits)), "[1]")
	c.Expect("SELECT sum(length(v)) FROM $T", "1600000")
}

func engines(c *sqltest.Case, _ *testenv.Database) {
	c.Exec("CREATE TABLE $T (id BIGINT, v TEXT) ENGINE=MyISAM")
	c.Says(c.Open(sqltest.Pair, "").Reclaim(), "no transactions")

	c.Table = "numbered"
	c.Exec("CREATE TABLE $T (serial BIGINT AUTO_INCREMENT PRIMARY KEY, id BIGINT UNIQUE, v VARCHAR(8) CHARACTER SET latin1)")
	c.Same("refused", c.Own(sqltest.Pair, "key: id").Land(sqltest.Rows(sqltest.Pair, 1, "a", 2, "😀", 1, "b")), "[1]")
	c.Expect("SELECT id, v FROM $T", "1,b")

	c.Says(c.Open(sqltest.Pair, "password: wrong").Check(c.T.Context()), "Access denied")
}

// narrowKey deletes by a key that its column's character set cannot hold, which the server will not even compare.
func narrowKey(c *sqltest.Case, _ *testenv.Database) {
	c.Exec("CREATE TABLE $T (k VARCHAR(8) CHARACTER SET latin1 PRIMARY KEY); INSERT INTO $T VALUES ('a'), ('b'), ('?')")
	schema := sqltest.Schema("k:text", "_op:text")
	c.Same("refused", c.Own(schema, "key: k").Land(sqltest.Rows(schema, "a", "delete", "😀", "delete")), "[1]")
	c.Expect("SELECT k FROM $T ORDER BY k", "?;b")

	c.Exec("CREATE TABLE $T_clash (a TEXT COLLATE utf8mb4_general_ci, b TEXT COLLATE utf8mb4_unicode_ci)")
	o := c.OpenWith(schema[:1], "statement: DELETE FROM $T_clash WHERE a = b AND a = :k")
	c.Must(o.Reclaim())
	_, err := o.Offer(sqltest.Rows(schema[:1], "a"))
	c.Says(err, "Illegal mix of collations")
}
