package sqltest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/weirstream/weir/connectors"
)

// Runner runs a pipeline file once, and returns its standard output.
type Runner func(t *testing.T, path string) (string, error)

// feed is a case that loads lines of code, city and day through a dimension.
type feed struct {
	*Case
	run Runner
	// keys are the table's, and join is the query from its FROM on. In both $T is the table.
	keys, join string
}

const (
	onCode   = "JOIN d ON d.code = s.code AND d.city = s.city"
	onDay    = onCode + " AND s.day >= d.valid_from AND s.day < d.valid_to"
	plain    = `schema: "id BIGINT, code STRING, city STRING"`
	versions = `on_change: version, schema: "id BIGINT, code STRING, city STRING, valid_from DATE, valid_to DATE, is_current BOOLEAN"`
	// history shows each version by its days of January.
	history = "SELECT city, substr(CAST(valid_from AS CHAR(10)), 10), substr(CAST(valid_to AS CHAR(10)), 10), " +
		"CASE WHEN is_current THEN 'now' ELSE 'past' END FROM $T ORDER BY valid_from, id"
)

// RunDimensions tests what a dimension must do in every database.
func RunDimensions(t *testing.T, db Database, run Runner) {
	for name, scenario := range map[string]func(*feed){
		"dim_keep": keeps, "dim_overwrite": overwrites, "dim_version": keepsVersions, "dim_late": lateVersions, "dim_flags": ownValidity,
		"dim_nulls": nullKeys, "dim_collation": collations, "dim_refused": refusedMembers, "dim_sequence": sequences,
		"dim_own": ownMembers, "dim_unfit": unfitDimensions, "dim_race": racingMembers,
	} {
		t.Run(name, func(t *testing.T) { scenario(&feed{NewCase(t, db), run, plain, onCode}) })
	}
}

// try loads lines such as "a,Oslo,1", with no memory of any earlier load. It returns each row's id and city, and the rejects' errors.
func (f *feed) try(lines ...string) (rows string, rejects []string, err error) {
	dir, input := f.T.TempDir(), "code,city,day\n"
	for _, line := range lines {
		at := strings.LastIndex(line, ",") + 1
		if input += line[:at]; line[at:] != "" {
			input += "2026-01-0" + line[at:]
		}
		input += "\n"
	}
	pipeline := strings.ReplaceAll(fmt.Sprintf(`name: p
batch: {interval: 50ms}
sources: {s: {type: files, url: ., glob: "*.csv", settle: 0s, schema: "code STRING, city STRING, day DATE"}}
tables: {d: {type: sql, url: %q, table: $T, key: [code], on_miss: insert, %s}}
queries:
  q: {sql: "SELECT concat_ws(' ', d.id, d.city) AS v FROM s %s"}
  r: {sql: SELECT error FROM _rejects}
sinks: {out: {from: q, type: console}, bad: {from: r, type: console}}
`, f.URL, f.withID(), f.join), "$T", f.Table)
	path := filepath.Join(dir, "p.yaml")
	if err := errors.Join(os.WriteFile(path, []byte(pipeline), 0o600), os.WriteFile(filepath.Join(dir, "in.csv"), []byte(input), 0o600)); err != nil {
		return "", nil, err
	}
	out, err := f.run(f.T, path)
	var all []string
	for _, m := range regexp.MustCompile(`\{"(v|error)":"(.*)"\}`).FindAllStringSubmatch(out, -1) {
		if m[1] == "v" {
			all = append(all, m[2])
		} else {
			rejects = append(rejects, m[2])
		}
	}
	return strings.Join(all, ";"), rejects, err
}

func (f *feed) withID() string {
	if strings.Contains(f.keys, "id: {") {
		return f.keys
	}
	return "id: {column: id}, " + f.keys
}

// load is try, with so many rejects.
func (f *feed) load(rejected int, lines ...string) (rows, rejects string) {
	f.T.Helper()
	rows, errs, err := f.try(lines...)
	f.Must(err)
	f.Same(fmt.Sprint("rejects ", errs), len(errs), rejected)
	return rows, strings.Join(errs, "\n")
}

func (f *feed) gives(want string, lines ...string) {
	f.T.Helper()
	rows, _ := f.load(0, lines...)
	f.Same(fmt.Sprint(lines), rows, want)
}

// create makes the table with an id that numbers itself, and more columns.
func (f *feed) create(columns string) {
	id := map[string]string{"postgres": "serial", "mysql": "INT AUTO_INCREMENT", "sqlite": "INTEGER"}[f.Kind]
	f.Exec("CREATE TABLE $T (id " + id + " PRIMARY KEY, " + columns + ")")
}

func keeps(f *feed) {
	f.gives("1 Oslo;2 Rome;1 Oslo", "a,Oslo,1", "b,Rome,1", "a,Bern,1")
	for _, cache := range []string{"", ", preload: false", ", cache: {memory: 1KiB}"} {
		f.keys = plain + cache
		f.gives("2 Rome;3 x'); --;1 Oslo", "b,Bern,1", "c'); --,x'); --,1", "a,,1")
	}
	f.Expect("SELECT * FROM $T ORDER BY id", "1,a,Oslo;2,b,Rome;3,c'); --,x'); --")
	f.join = onCode + " WHERE d.city = 'Rome' AND s.code <> 'e'"
	f.gives("2 Rome", "b,Oslo,1", "d,Bern,1", "e,Rome,1")
	f.Expect("SELECT code, city FROM $T WHERE id > 3", "d,Bern")
}

func overwrites(f *feed) {
	f.keys += ", on_change: overwrite"
	f.gives("1 Oslo", "a,Oslo,1")
	f.gives("1 Rome;1 Oslo", "a,Rome,1", "a,Oslo,1")
	f.Expect("SELECT * FROM $T", "1,a,Oslo")
	f.gives("1 Oslo;2 Bern;1;2 Rome", "a,Oslo,1", "b,Bern,1", "a,,1", "b,Rome,1")
	f.Expect("SELECT * FROM $T ORDER BY id", "1,a,NULL;2,b,Rome")
}

// keepsVersions reads the input again from every line on, as a crash could.
func keepsVersions(f *feed) {
	f.keys, f.join = versions, onDay
	lines := []string{"a,Oslo,1", "a,Oslo,2", "a,Rome,2", "a,Oslo,3", "a,Bern,4", "a,Rome,4", "a,Bern,4", "a,Bern,5"}
	rows := []string{"1 Oslo", "1 Oslo", "2 Rome", "3 Oslo", "4 Bern", "5 Rome", "4 Bern", "6 Bern"}
	f.gives(strings.Join(rows[:3], ";"), lines[:3]...)
	for from := range lines {
		f.keys = versions + fmt.Sprint(", preload: ", from%2 == 0)
		f.gives(strings.Join(rows[from:], ";"), lines[from:]...)
		f.Expect(history, "Oslo,1,2,past;Rome,2,3,past;Oslo,3,4,past;Bern,4,4,past;Rome,4,5,past;Bern,5,NULL,now")
	}
}

func lateVersions(f *feed) {
	f.keys, f.join = versions, onDay
	f.gives("2 Bern;1 Oslo", "a,Bern,8", "a,Oslo,3")
	f.gives("3 Rome;1 Oslo;2 Bern", "a,Rome,5", "a,Oslo,2", "a,Bern,7")
	f.gives("4 Riga", "a,Riga,1")
	f.join = "JOIN d ON d.code = s.code AND d.valid_from <= s.day"
	f.gives("3 Rome;2 Bern", "a,,5", "a,,9")
	f.Expect(history, "Riga,1,2,past;Oslo,2,5,past;Rome,5,7,past;Bern,7,NULL,now")
}

func ownValidity(f *feed) {
	f.create("code CHAR(4), city CHAR(8), since DATE NOT NULL, ends DATE NOT NULL, live CHAR(1), note INT DEFAULT 7")
	f.keys = "on_change: version, version: {from: since, to: ends, current: live, open: 9999-12-31}"
	f.join = onCode + " AND s.day BETWEEN d.since AND d.ends"
	for range 2 {
		f.load(0, "a,Oslo,1", "a,Rome,2")
		f.Expect("SELECT id, live, note FROM $T WHERE (ends = '9999-12-31') = (live = 'Y') ORDER BY id", "1,N,7;2,Y,7")
	}
}

func nullKeys(f *feed) {
	rows, rejects := f.load(1, ",Oslo,1", "a,,1")
	f.Same("rows", rows, "1")
	f.Says(errors.New(rejects), "code is NULL")
	f.join = "LEFT " + onCode + " AND s.city <> 'Bern'"
	f.gives(";;2 Rome", ",Oslo,1", "c,Bern,1", "b,Rome,1")
	f.Expect("SELECT count(*) FROM $T", "2")

	f.Table += "_dated"
	f.keys, f.join = versions, onDay
	_, rejects = f.load(1, "a,Oslo,")
	f.Says(errors.New(rejects), "valid_from is compared with is NULL")
}

func collations(f *feed) {
	lines := []string{"acme,Oslo,1", "ACME,Rome,1", "acme ,Bern,1"}
	f.gives("1 Oslo;2 Rome;3 Bern", lines...)

	// This key ignores case, or trailing spaces, and no index keeps twins out.
	f.Table += "_loose"
	f.create("city TEXT, code " + map[string]string{"postgres": "CHAR(8)", "mysql": "VARCHAR(8) COLLATE utf8mb4_general_ci", "sqlite": "TEXT COLLATE NOCASE"}[f.Kind])
	f.keys += ", on_change: overwrite"
	for range 2 {
		f.load(0, lines...)
		f.Expect("SELECT city FROM $T ORDER BY city", map[string]string{"postgres": "Bern;Rome", "mysql": "Bern", "sqlite": "Bern;Rome"}[f.Kind])
	}
}

func refusedMembers(f *feed) {
	f.create("code VARCHAR(4) NOT NULL UNIQUE CHECK (length(code) <= 4), city VARCHAR(9) NOT NULL")
	f.keys = "on_change: overwrite"
	rows, rejects := f.load(4, "a,Oslo,1", "too long,Rome,1", "b,,1", "b,Bern,1", "a,,1", "too long,Rome,1")
	f.Same("rows", regexp.MustCompile(`\d+ `).ReplaceAllString(rows, ""), "Oslo;Bern")
	f.Says(errors.New(rejects), "table d cannot hold this member")
	f.Expect("SELECT code, city FROM $T ORDER BY code", "a,Oslo;b,Bern")
}

func sequences(f *feed) {
	f.keys += ", id: {column: id, sequence: $T_ids}"
	_, _, err := f.try("a,Oslo,1")
	if f.Kind == "sqlite" || f.isMySQL() {
		f.Says(err, "has no sequences; remove id.sequence")
		return
	}
	f.Says(err, "which must exist")
	f.Exec("CREATE SEQUENCE $T_ids START WITH 100 INCREMENT BY 10")
	f.gives("100 Oslo;110 Rome;100 Oslo", "a,Oslo,1", "b,Rome,1", "a,Oslo,1")
}

func ownMembers(f *feed) {
	f.create("code VARCHAR(9), city VARCHAR(9), origin VARCHAR(9) NOT NULL")
	f.Exec("INSERT INTO $T (code, city, origin) VALUES ('a', 'Oslo', 'feed'), ('b', 'Riga', 'other')")
	f.keys += `, statements: {precache: "SELECT * FROM $T WHERE origin = 'feed'",
  select: "SELECT city, code, id FROM $T WHERE code = lower(:code) AND origin = 'feed'",
  insert: "INSERT INTO $T (code, city, origin) VALUES (lower(:code), upper(:city), 'feed')"}`
	f.gives("1 Oslo;1 Oslo;3 ROME", "a,Bern,1", "A,Bern,1", "B,Rome,1")
	f.Expect("SELECT * FROM $T WHERE id > 2", "3,b,ROME,feed")
	f.keys = strings.Replace(f.keys, "SELECT city, code, id", "SELECT id", 1)
	_, _, err := f.try("c,Bern,1")
	f.Says(err, `statements.select: the statement gives no column "code"`)
}

func unfitDimensions(f *feed) {
	f.keys += ", create: false"
	for _, c := range [][2]string{
		{"", "does not exist"},
		{"id INT, code TEXT, city TEXT, more INT NOT NULL", "give it a value in the join's ON"},
		{"id INT, code TEXT, city TEXT", "a row has no id"},
	} {
		if c[0] != "" {
			f.Exec("DROP TABLE IF EXISTS $T; CREATE TABLE $T (" + c[0] + ")")
		}
		_, _, err := f.try("a,Oslo,1")
		f.Says(err, c[1])
		f.Same("permanent", errors.Is(err, connectors.ErrPermanent), true)
	}
	f.Expect("SELECT count(*) FROM $T", "0")
}

// racingMembers has pipelines meet the same members at once, in a table where only the lock keeps twins out.
func racingMembers(f *feed) {
	f.create("code VARCHAR(9), city VARCHAR(9)")
	f.Exec("CREATE INDEX $T_code ON $T (code)")
	var lines []string
	for i := range 6000 {
		lines = append(lines, fmt.Sprintf("c%d,Oslo,1", i/3))
	}
	rows, errs := make([]string, 3), make([]error, 3)
	var racing sync.WaitGroup
	for i := range rows {
		racing.Go(func() { rows[i], _, errs[i] = f.try(lines...) })
	}
	racing.Wait()
	f.Must(errors.Join(errs...))
	f.Same("all have the same ids", rows[0] == rows[1] && rows[1] == rows[2] && strings.Count(rows[0], "Oslo") == len(lines), true)
	f.Expect("SELECT count(*), count(DISTINCT code) FROM $T", "2000,2000")
}
