//go:build integration

package databases

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/testenv"
)

const lookUps = `name: %[1]s
kafka: {brokers: ["%[2]s"]}
batch: {interval: 100ms}
sources:
  orders: {type: kafka, topic: %[1]s-orders, schema: "n INT, shop BIGINT, card STRING, item STRING, tier STRING"}
tables:
  shops: {type: sql, url: "%[3]s", table: shops, refresh: 200ms}
  cards: {type: sql, url: "%[3]s", query: "SELECT id, holder FROM cards;", key: [id], on_miss: fetch, preload: false}
  items: {type: sql, url: "%[4]s", table: items, key: [code], on_miss: fetch, refresh: never}
  tiers: {type: kafka, topic: %[1]s-tiers, schema: "_key STRING, perk STRING", refresh: 200ms}
queries:
  joined:
    sql: |
      SELECT concat_ws('|', n, shops.name, fee, opened, open, holder, price, added, perk) AS line
      FROM orders LEFT JOIN shops ON shop = shops.id LEFT JOIN cards ON card = cards.id
      LEFT JOIN items ON item = code LEFT JOIN tiers ON tier = tiers._key
sinks:
  out: {from: joined, type: kafka, topic: %[1]s-out}
`

func TestLookUps(t *testing.T) {
	t.Parallel()
	looksUp(t, testenv.StartMariaDB(t))
}

// looksUp joins tables of PostgreSQL, Kafka, and MySQL or MariaDB.
func looksUp(t *testing.T, mysql *testenv.Database) {
	const card = "0b0e6b1c-6f0c-4c53-9a57-0d3f1f6f0a11"
	postgres, kafka, name := testenv.StartPostgres(t), testenv.SharedKafka(), testenv.Name("tables")
	postgres.Query(t, `CREATE TABLE shops (id integer, name varchar(20), fee numeric(5, 2), opened timestamptz, open boolean);
		INSERT INTO shops VALUES (1, 'corner', 1.5, '2026-01-02 04:04:05.25+01', true);
		CREATE TABLE cards (id uuid PRIMARY KEY, holder text); INSERT INTO cards VALUES ('`+card+`', 'holder')`)
	mysql.Query(t, `CREATE TABLE items (code VARCHAR(9) CHARACTER SET latin1 PRIMARY KEY, price DECIMAL(7, 3), added DATETIME(6));
		INSERT INTO items VALUES ('tea', 2.125, '2026-03-04 05:06:07')`)
	for _, topic := range []string{"-orders", "-tiers", "-out"} {
		kafka.CreateTopic(t, name+topic, 2)
	}
	client := kafka.Client(t)
	send := func(topic, key, value string) {
		r := &kgo.Record{Topic: name + topic, Key: []byte(key)}
		if value != "" {
			r.Value = []byte(value)
		}
		testenv.Check(t, client.ProduceSync(t.Context(), r).FirstErr())
	}
	send("-tiers", "gold", `{"perk": "lounge"}`)
	send("-tiers", "tin", `{"perk": "none"}`)
	send("-tiers", "tin", "")

	// shows sends an order until it comes out as wanted. With once, its first answer must be that.
	n := 0
	shows := func(once bool, fields, want string) {
		t.Helper()
		testenv.Eventually(t, time.Minute, want, func() error {
			n++
			send("-orders", "", fmt.Sprintf(`{"n": %d, %s}`, n, fields))
			var got string
			testenv.Eventually(t, time.Minute, "an answer", func() error {
				kafka.Consume(t, name+"-out", func(r *kgo.Record) {
					if rest, ok := strings.CutPrefix(string(r.Value), fmt.Sprintf(`{"line":"%d`, n)); ok && strings.ContainsAny(rest[:1], `|"`) {
						got = rest
					}
				})
				if got == "" {
					return fmt.Errorf("nothing for order %d", n)
				}
				return nil
			})
			if got == want+`"}` {
				return nil
			} else if once {
				t.Fatalf("got %s, want %s", got, want)
			}
			return fmt.Errorf("got %s", got)
		})
	}
	weir := testenv.Weir{Dir: t.TempDir()}
	testenv.WriteFile(t, weir.Dir, "p.yaml", fmt.Sprintf(lookUps, name, kafka.Bootstrap(), postgres.URL, mysql.URL))
	described := weir.Run(t, "check", "p.yaml", "--connect")
	for _, want := range []string{"id INT, name STRING, fee DECIMAL(5,2), opened TIMESTAMP, open BOOLEAN", "code STRING, price DECIMAL(7,3), added TIMESTAMP"} {
		if !strings.Contains(described, want) {
			t.Errorf("no %q in\n%s", want, described)
		}
	}
	logs := func(p *testenv.Process, texts ...string) {
		t.Helper()
		p.Await(t, texts[0], func() error {
			if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(p.Log(), text) }) {
				return fmt.Errorf("the log lacks one of %q", texts)
			}
			return nil
		})
	}

	replica := weir.Start(t, "run", "p.yaml", "--listen", "off")
	const shop = "|1.50|2026-01-02 03:04:05.25|true"
	shows(true, `"shop": 1, "card": "`+card+`", "item": "tea", "tier": "gold"`, "|corner"+shop+"|holder|2.125|2026-03-04 05:06:07|lounge")
	// Neither database can even compare these keys with its column.
	shows(true, `"shop": 9000000000, "card": "no uuid'; --\u0000", "item": "🍵", "tier": "tin"`, "")
	mysql.Query(t, "INSERT INTO items VALUES ('new', 1, NULL)")
	shows(true, `"item": "TEA"`, "")
	shows(true, `"item": "new"`, "|1.000")
	postgres.Query(t, "UPDATE shops SET name = 'market'")
	send("-tiers", "gold", "")
	shows(false, `"shop": 1, "tier": "gold"`, "|market"+shop)

	postgres.Crash()
	logs(replica, "table shops failed", "keeps the 1 rows")
	shows(true, `"shop": 1`, "|market"+shop)
	replica.Stop(t)

	replica = weir.Start(t, "run", "p.yaml", "--listen", "off")
	logs(replica, "table shops")
	postgres.Start(t)
	shows(true, `"shop": 1`, "|market"+shop)
	replica.Stop(t)
}
