package stream_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const fixturePatience = 2 * time.Minute

// fixture is a pipeline's directory, with its input, its stored data and its results.
type fixture struct {
	*testing.T
	dir      string
	log      fixtureLog
	clusters map[string]*fixtureCluster

	// servers has those of the stand-ins below that the pipeline uses.
	servers   map[string]fixtureServer
	s3        s3Server
	azure     azureServer
	metastore metastoreServer
	kinesis   kinesisServer
	broker    brokerServer
}

type fixtureLog struct {
	mu   sync.Mutex
	text bytes.Buffer
	// watch, if set, is given each line.
	watch func(line string)
}

func (l *fixtureLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watch != nil {
		l.watch(string(p))
	}
	return l.text.Write(p)
}

func (l *fixtureLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%v\nweir's log:\n%s", err, &f.log)
	}
}

func (f *fixture) await(what string, met func() bool) {
	f.Helper()
	for deadline := time.Now().Add(fixturePatience); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.check(errors.New("waited in vain for " + what))
		}
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) put(name string, content []byte, modified time.Time) {
	f.Helper()
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	f.check(os.WriteFile(f.path(name), content, 0o600))
	f.check(os.Chtimes(f.path(name), modified, modified))
}

// lines returns nil if there is no such file.
func (f *fixture) lines(name string) []string {
	content, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	f.check(err)
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// storedFile has its time of modification, since weir tells files apart by it.
type storedFile struct {
	content  []byte
	modified time.Time
}

// files reads all that lies at or below a name.
func (f *fixture) files(below string) map[string]storedFile {
	files := map[string]storedFile{}
	f.check(fs.WalkDir(os.DirFS(f.dir), below, func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || err == nil && entry.IsDir() {
			return nil
		} else if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := os.ReadFile(f.path(name))
		files[name] = storedFile{content, info.ModTime()}
		return err
	}))
	return files
}

func moveFiles(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(to, name), 0o700))
		}
		return os.Rename(filepath.Join(from, name), filepath.Join(to, name))
	})
}

func unpackFixture(t *testing.T, archive string) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	packed, err := os.ReadFile(archive)
	f.check(err)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	f.check(err)
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		f.check(err)
		content, err := io.ReadAll(files)
		f.check(err)
		f.put(header.Name, content, header.ModTime)
	}
	f.chooseAddress()
	return f
}

// chooseAddress finds a free port for the HTTP source.
func (f *fixture) chooseAddress() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.put("address", []byte(listener.Addr().String()), time.Now())
	f.check(listener.Close())
}

// post sends each body to the HTTP source, with itself as its idempotency key.
func (f *fixture) post(bodies ...string) {
	f.await("the HTTP source to listen", func() bool { return strings.Contains(f.log.String(), "taking records") })
	for _, body := range bodies {
		f.await("an answer to "+body, func() bool {
			request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, "http://"+f.lines("address")[0], strings.NewReader(body))
			f.check(err)
			request.Header.Set("Idempotency-Key", body)
			request.Close = true
			reply, err := http.DefaultClient.Do(request)
			return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
		})
	}
}

// query runs a statement on a SQLite file, and gives each row as a line.
func (f *fixture) query(file, statement string) (lines []string) {
	db, err := sql.Open("sqlite", "file:"+f.path(file)+"?_pragma=busy_timeout(60000)")
	f.check(err)
	defer db.Close()
	rows, err := db.QueryContext(f.Context(), statement)
	f.check(err)
	defer rows.Close()
	columns, err := rows.Columns()
	f.check(err)
	for rows.Next() {
		values, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		f.check(rows.Scan(targets...))
		lines = append(lines, strings.Join(values, " "))
	}
	f.check(rows.Err())
	return lines
}

// results lists, in order, all that the sinks hold. With it come the names of their cursors for source
// tasks, which would multiply if weir no longer found them. Which shards have cursors is a matter of timing.
func (f *fixture) results() (lines []string) {
	add := func(label string, rows ...string) {
		for _, row := range rows {
			lines = append(lines, label+": "+row)
		}
	}
	for name := range f.files("out") {
		switch {
		case strings.Contains(name, "/_weir/complete/"):
		case path.Base(name) == "_SUCCESS" || strings.Contains(name, "/_weir/"):
			add("file", name)
		default:
			add(path.Dir(name), f.lines(name)...)
		}
	}
	if len(f.files("out.db")) > 0 {
		for _, table := range f.query("out.db", "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'weir%'") {
			add(table, f.query("out.db", "SELECT * FROM "+table)...)
		}
		add("cursor", f.query("out.db", "SELECT id, sink, task FROM weir_cursors WHERE task LIKE 'source/%'")...)
	}
	if rows, series := f.deltaTable(); rows > 0 {
		add("delta", fmt.Sprintf("%d rows in %d series of transactions", rows, series))
	}
	for name, server := range f.servers {
		add(name, server.results(f)...)
	}
	for _, c := range f.clusters {
		for name, topic := range c.dump().Topics {
			var values, keys []string
			for _, p := range topic.Partitions {
				for _, r := range p.Records {
					values, keys = append(values, string(r.Value)), append(keys, string(r.Key))
				}
			}
			if strings.HasPrefix(name, "out-") {
				add(name, values...)
			} else if slices.Sort(keys); strings.HasSuffix(name, "-cursors") {
				add(name, slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return strings.Contains(key, "shard/") })...)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func (f *fixture) deltaTable() (rows, series int) {
	apps := map[string]bool{}
	for name := range f.files("delta/_delta_log") {
		if path.Ext(name) != ".json" {
			continue
		}
		for _, line := range f.lines(name) {
			var action struct {
				Add *struct{ Stats string }
				Txn *struct{ AppID string }
			}
			var stats struct{ NumRecords int }
			if f.check(json.Unmarshal([]byte(line), &action)); action.Add != nil {
				f.check(json.Unmarshal([]byte(action.Add.Stats), &stats))
			} else if action.Txn != nil {
				apps[action.Txn.AppID] = true
			}
			rows += stats.NumRecords
		}
	}
	return rows, len(apps)
}
