//go:build integration

package snowflake

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/connectors/snowflake"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/testenv"
)

var newFixture = flag.String("stored.write", "", "add a fixture of the sink's tables under this name, such as v2")

// In a fixture, this claim has written the rows 1 and 2. One from before a reset wrote row 0.
var storedClaim = connectors.Claim{Task: "source/e/e/0", Incarnation: "after", Epoch: 5}

const allCursors = "SELECT * FROM weir_cursors ORDER BY incarnation"

func storedSpec(db database) connectors.SinkSpec {
	spec := connectortest.SinkSpec("{" + db.keys(db.address) + "}")
	spec.Pipeline, spec.Name = "fixture", "warehouse"
	return spec
}

// load claims the task in a new sink, and writes one row for each id, each of which takes ten offsets. It returns the cursor that it found.
func (d database) load(claim connectors.Claim, ids ...int64) (int64, error) {
	spec := storedSpec(d)
	opened, err := snowflake.SinkType().New(spec)
	testenv.Check(d.t, err)
	defer opened.Close()
	sink, rows := opened.(connectors.CursorSink), column.NewBatch(spec.Schema)
	cursor, err := sink.Claim(d.t.Context(), claim)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		rows.Columns[0].AppendInt64(id)
		rows.Columns[1].AppendText(claim.Incarnation)
		rows.Rows++
	}
	_, err = sink.Write(d.t.Context(), []connectors.Delivery{{Claim: claim, From: cursor, To: max(cursor, 0) + 10*int64(len(ids)), Rows: []*column.Batch{rows}}})
	return cursor, err
}

// addFixture writes the statements that make the sink's tables again, one to a line.
func addFixture(db database, name string) {
	_, before := db.load(connectors.Claim{Task: storedClaim.Task, Incarnation: "before", Epoch: 9}, 0)
	_, after := db.load(storedClaim, 1, 2)
	testenv.Check(db.t, errors.Join(before, after))
	var script strings.Builder
	for _, table := range []string{"T", "WEIR_CURSORS"} {
		var columns []string
		for line := range strings.Lines(db.sql("DESCRIBE TABLE " + table)) {
			cells := strings.Split(line, "|") // name, type, kind, whether it may be NULL
			columns = append(columns, cells[0]+" "+cells[1]+map[string]string{"N": " NOT NULL"}[cells[3]])
		}
		fmt.Fprintf(&script, "CREATE TABLE %s (%s)\n", table, strings.Join(columns, ", "))
		for line := range strings.Lines(db.sql("SELECT * FROM " + table)) {
			fmt.Fprintf(&script, "INSERT INTO %s VALUES ('%s')\n", table, strings.ReplaceAll(strings.TrimSpace(line), "|", "', '"))
		}
	}
	file, err := os.OpenFile("testdata/stored/"+name+".sql", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		db.t.Fatalf("give the next free name, since a fixture is never written again: %v", err)
	}
	_, err = file.WriteString(script.String())
	testenv.Check(db.t, errors.Join(err, file.Close()))
}

func TestEveryStoredVersionResumes(t *testing.T) {
	if *newFixture != "" {
		addFixture(shared().database(t), *newFixture)
	}
	t.Parallel()
	files, _ := filepath.Glob("testdata/stored/v*.sql")
	if len(files) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			db, stale, next := shared().database(t), storedClaim, storedClaim
			stale.Epoch--
			next.Epoch++
			script, err := os.ReadFile(file)
			testenv.Check(t, err)
			for statement := range strings.Lines(string(script)) {
				db.sql(statement)
			}
			if _, err := db.load(stale, 8); !errors.Is(err, connectors.ErrFenced) {
				t.Errorf("an earlier owner got %v", err)
			}
			if cursor, err := db.load(next, 3); err != nil || cursor != 20 {
				t.Fatalf("the cursor is %d, want 20: %v", cursor, err)
			}
			db.expect("SELECT incarnation, epoch, reached, active FROM weir_cursors ORDER BY incarnation", "after|6|30|1\nbefore|9|10|0\n")

			db.sql("UPDATE weir_cursors SET version = version + 1")
			newer := db.sql(allCursors)
			next.Epoch++
			if _, err := db.load(next, 9); !errors.Is(err, connectors.ErrPermanent) || !strings.Contains(err.Error(), "written by a newer weir (format version") {
				t.Errorf("got %v, want a lasting refusal that names a newer weir", err)
			}
			db.expect(allCursors, newer)
			db.expect("SELECT * FROM t ORDER BY id", "0|before\n1|after\n2|after\n3|after\n")
		})
	}
}
