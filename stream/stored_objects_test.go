package stream_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/stream"
)

// objectStore is kept as the writes that it took. Nothing else shows what an unfinished upload holds.
type objectStore struct {
	serving
	Writes []storeWrite
	store  blob.Store
}

type storeWrite struct {
	Method, URL string
	Body        []byte
}

func (w storeWrite) replay(server http.Handler) int {
	request, reply := httptest.NewRequest(w.Method, w.URL, bytes.NewReader(w.Body)), httptest.NewRecorder()
	request.Header.Set("Content-Length", strconv.Itoa(len(w.Body)))
	server.ServeHTTP(reply, request)
	return reply.Code
}

// serve repeats the writes on an empty server, and notes those that follow. Settings has a %s for the server's URL.
func (s *objectStore) serve(f *fixture, server http.Handler, publishes func(*http.Request) bool, url, settings string) string {
	for _, w := range s.Writes {
		if status := w.replay(server); status >= http.StatusMultipleChoices {
			f.Fatalf("%s %s: status %d", w.Method, w.URL, status)
		}
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || s.blocked.Load() && publishes(r) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		s.Lock()
		defer s.Unlock()
		reply := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		if server.ServeHTTP(reply, r); reply.Code < http.StatusMultipleChoices && r.Method != http.MethodGet && r.Method != http.MethodHead {
			s.Writes = append(s.Writes, storeWrite{r.Method, r.URL.RequestURI(), body})
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // the client may have gone
	}))
	f.Cleanup(front.Close)
	var o blob.Options
	f.check(options.FromYAML("", fmt.Sprintf(settings, front.URL)).Decode(&o))
	var err error
	s.store, err = blob.Open(url, o)
	f.check(err)
	f.Cleanup(s.store.Close)
	return front.Listener.Addr().String()
}

// objects reads all that lies below a directory.
func (s *objectStore) objects(f *fixture, dir string) map[string]storedFile {
	listed, err := s.store.List(f.Context(), dir, true)
	f.check(err)
	files := map[string]storedFile{}
	for _, object := range listed {
		content, err := blob.ReadAll(f.Context(), s.store, object.Name, 0, blob.ToEnd)
		f.check(err)
		files[object.Name] = storedFile{content: content}
	}
	return files
}

func (s *objectStore) results(f *fixture) (lines []string) {
	for name, file := range s.objects(f, "out") {
		text := bytes.NewBuffer(file.content)
		switch {
		case strings.Contains(name, "/_weir/"):
			text = bytes.NewBufferString("left over: " + path.Base(name))
		case path.Ext(name) == ".parquet":
			f.put("rows.parquet", file.content, time.Now())
			text = new(bytes.Buffer)
			f.check(stream.SQL(f.Context(), text, "SELECT * FROM t", []string{"t=" + f.path("rows.parquet")}, stream.FileOptions{Formats: everything().Formats}))
		}
		for line := range strings.Lines(text.String()) {
			lines = append(lines, path.Dir(name)+" "+strings.TrimSpace(line))
		}
	}
	return lines
}

type s3Server struct{ objectStore }

func (s *s3Server) start(f *fixture) string {
	backend := s3mem.New()
	f.check(backend.CreateBucket("lake"))
	// Hive's files get through, and are held up at the metastore.
	publishes := func(r *http.Request) bool {
		return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") && !strings.Contains(r.URL.Path, "/hive/")
	}
	return s.serve(f, gofakes3.New(backend).Server(), publishes, "s3://lake", "s3: {endpoint: %q, region: us-east-1, access_key_id: user, secret_access_key: hunter2}")
}

type azureServer struct{ objectStore }

func (s *azureServer) start(f *fixture) string {
	publishes := func(r *http.Request) bool { return r.URL.Query().Get("comp") == "blocklist" }
	return s.serve(f, azureContainer{}, publishes, "abfss://lake@fleet", `azure: {endpoint: "%s/fleet", account_key: dGVzdGtleQ==}`)
}

// azureContainer has the calls of the Blob service that a files sink makes, for the container lake of the account fleet.
type azureContainer map[string]azureBlob

type (
	azureBlob struct {
		exists                 bool
		content                []byte
		committed, uncommitted []azureBlock
	}
	azureBlock struct {
		Name    string
		Size    int
		content []byte
	}
)

func (c azureContainer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, query := strings.TrimPrefix(r.URL.Path, "/fleet/lake/"), r.URL.Query()
	body, _ := io.ReadAll(r.Body) // it is in memory
	refuse := func(status int, code string) {
		w.Header().Set("x-ms-error-code", code)
		w.WriteHeader(status)
	}
	switch b, call := c[name], r.Method+" "+query.Get("comp"); {
	case call == "GET list":
		c.list(w, query.Get("prefix"))
	case call == "PUT block":
		b.uncommitted = append(b.uncommitted, azureBlock{query.Get("blockid"), len(body), body})
		c[name] = b
	case r.Method == http.MethodPut && b.exists && r.Header.Get("If-None-Match") == "*":
		refuse(http.StatusConflict, "BlobAlreadyExists")
	case call == "PUT blocklist":
		if whole, ok := b.commit(body); ok {
			c[name] = whole
		} else {
			refuse(http.StatusBadRequest, "InvalidBlockList")
		}
	case r.Method == http.MethodPut:
		c[name] = azureBlob{exists: true, content: body}
	case call == "GET blocklist" && (b.exists || b.uncommitted != nil):
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName     xml.Name     `xml:"BlockList"`
			Committed   []azureBlock `xml:"CommittedBlocks>Block"`
			Uncommitted []azureBlock `xml:"UncommittedBlocks>Block"`
		}{Committed: b.committed, Uncommitted: b.uncommitted}) // to memory
	case !b.exists:
		refuse(http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		delete(c, name)
	default:
		http.ServeContent(w, r, "", fixtureArrival, bytes.NewReader(b.content))
	}
}

func (b azureBlob) commit(request []byte) (whole azureBlob, ok bool) {
	var list struct{ Uncommitted []string }
	whole.exists = xml.Unmarshal(request, &list) == nil
	for _, id := range list.Uncommitted {
		i := slices.IndexFunc(b.uncommitted, func(block azureBlock) bool { return block.Name == id })
		if i < 0 {
			return whole, false
		}
		whole.committed, whole.content = append(whole.committed, b.uncommitted[i]), append(whole.content, b.uncommitted[i].content...)
	}
	return whole, whole.exists
}

func (c azureContainer) list(w io.Writer, prefix string) {
	type entry struct {
		Name string
		Size int `xml:"Properties>Content-Length"`
	}
	var listing struct {
		XMLName xml.Name `xml:"EnumerationResults"`
		Blobs   []entry  `xml:"Blobs>Blob"`
	}
	for name, b := range c {
		if b.exists && strings.HasPrefix(name, prefix) {
			listing.Blobs = append(listing.Blobs, entry{name, len(b.content)})
		}
	}
	_ = xml.NewEncoder(w).Encode(listing) // to memory
}

// forgeWrites changes what a store that has not started yet will hold.
func (f *fixture) forgeWrites(name string, change func([]storeWrite) []storeWrite) {
	var s objectStore
	f.readJSON(name, &s)
	s.Writes = change(s.Writes)
	f.put(name+".json", f.marshal(&s), fixtureArrival)
}
