package registry

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstream/weir/formats/column"
)

const (
	// maxCached and maxCachedBytes bound a client's cache, which starts over when it is full.
	maxCached      = 4096
	maxCachedBytes = 64 << 20
	// maxReferences bounds the schemas that one refers to, directly or not.
	maxReferences = 1000
	// missLife is how long an id is taken not to exist, once the registry has said so.
	missLife = 10 * time.Second
	// missPause follows each such answer, so that garbage with ever new ids cannot flood the registry.
	missPause = 10 * time.Millisecond
)

// Schema is a schema's text, with all that it refers to.
type Schema struct {
	Text string
	// References has each schema after those that it needs itself.
	References []Reference
	id         int
	guid       string
}

// Reference is a schema under the name that another uses for it: an Avro type's full name,
// a Protobuf import path or a JSON Schema $ref.
type Reference struct {
	Name, Text string
	// Imports names the references that this one needs directly. Only Publish reads it.
	Imports []string
}

func (s *Schema) size() int {
	size := len(s.Text)
	for _, r := range s.References {
		size += len(r.Text)
	}
	return size
}

// store is a client's cache. Its lock is not held during a request, so that an outage costs each
// caller one timeout, and holds up nobody whose schema is cached.
type store struct {
	sync.Mutex
	byID   map[ID]entry
	bytes  int
	next   time.Time // when an id may next be asked for
	latest *Schema
}

type entry struct {
	schema *Schema
	reject error
	until  time.Time // the end of a reject's life
}

func (s *store) get(id ID) (e entry, ok bool, pause time.Duration) {
	s.Lock()
	defer s.Unlock()
	e, ok = s.byID[id]
	return e, ok && (e.reject == nil || time.Now().Before(e.until)), time.Until(s.next)
}

func (s *store) put(id ID, schema *Schema, reject error) {
	s.Lock()
	defer s.Unlock()
	if s.byID == nil || len(s.byID) >= maxCached || s.bytes > maxCachedBytes {
		s.byID, s.bytes = map[ID]entry{}, 0
	}
	s.byID[id] = entry{schema: schema, reject: reject, until: time.Now().Add(missLife)}
	if reject != nil {
		s.next = time.Now().Add(missPause)
	} else {
		s.bytes += schema.size()
	}
}

// ByID returns the schema that a frame names.
func (c *Client) ByID(ctx context.Context, id ID) (*Schema, error) {
	cached, ok, pause := c.store.get(id)
	if ok {
		return cached.schema, cached.reject
	}
	if id[0] == magicNumber && id.number() < 0 {
		return nil, errUnframed
	}
	time.Sleep(pause)
	schema, err := c.fetch(ctx, id)
	if err == nil || IsReject(err) {
		c.store.put(id, schema, err)
	}
	return schema, err
}

func (c *Client) fetch(ctx context.Context, id ID) (*Schema, error) {
	var found sr.SubjectSchema
	var err error
	if id[0] == magicNumber {
		found.Schema, err = c.api.SchemaByID(ctx, id.number())
	} else if found, err = c.api.SchemaByGUID(ctx, id.guid()); !absent(err) && reply(err).StatusCode == http.StatusNotFound {
		// A registry too old for GUIDs lacks the route. Its answer for an id tells it from a wrong address.
		if _, probe := c.api.SchemaByID(ctx, 0); absent(probe) {
			err = probe
		}
	}
	switch {
	case absent(err):
		return nil, rejectf("the message names %s, which the Schema Registry at %s does not have", id, c.address)
	case err != nil:
		return nil, c.outage("get "+id.String(), err)
	case found.Schema.Schema == "":
		return nil, fmt.Errorf("get %s: %s answered without a schema; check kafka.registry.url", id, c.address)
	case found.Type != c.kind:
		return nil, rejectf("the message names %s, which is %s and not %s; change the format", id, found.Type, c.kind)
	}
	return c.resolve(ctx, found)
}

// Latest returns the subject's latest version, as it was when it was first found.
// The error wraps ErrNoSubject if there is none.
func (c *Client) Latest(ctx context.Context) (*Schema, error) {
	c.store.Lock()
	latest := c.store.latest
	c.store.Unlock()
	if latest != nil {
		return latest, nil
	}
	if c.Subject == "" {
		return nil, ErrNoSubject
	}
	found, err := c.api.SchemaByVersion(ctx, c.Subject, -1)
	switch {
	case absent(err):
		return nil, fmt.Errorf("subject %s is %w at %s; register its schema, or set subject in the format", c.Subject, ErrNoSubject, c.address)
	case err != nil:
		return nil, c.outage("get subject "+c.Subject, err)
	case found.Type != c.kind:
		return nil, Permanentf("subject %s holds %s and not %s; change the format, or its subject", c.Subject, found.Type, c.kind)
	}
	if latest, err = c.resolve(ctx, found); IsReject(err) {
		return nil, Permanentf("subject %s: %s", c.Subject, err.Error())
	}
	c.store.Lock()
	defer c.store.Unlock()
	if c.store.latest == nil {
		c.store.latest = latest
	}
	return c.store.latest, err
}

// Columns returns what a format makes of the subject's latest version.
func (c *Client) Columns(ctx context.Context, of func(latest *Schema) (column.Schema, error)) (column.Schema, error) {
	latest, err := c.Latest(ctx)
	if err != nil {
		return nil, err
	}
	columns, err := of(latest)
	if err != nil {
		return nil, Permanentf("subject %s: %w", c.Subject, err)
	}
	return columns, nil
}

func (c *Client) resolve(ctx context.Context, found sr.SubjectSchema) (*Schema, error) {
	schema := &Schema{Text: found.Schema.Schema, id: found.ID, guid: found.GUID}
	// A version that was deleted softly still serves the schemas that refer to it.
	if err := c.follow(sr.WithParams(ctx, sr.ShowDeleted), found.References, schema, map[string]bool{}); err != nil {
		return nil, err
	}
	return schema, nil
}

func (c *Client) follow(ctx context.Context, references []sr.SchemaReference, into *Schema, seen map[string]bool) error {
	for _, r := range references {
		if seen[r.Name] {
			continue
		}
		if seen[r.Name] = true; len(seen) > maxReferences || into.size() > maxCachedBytes {
			return rejectf("the schema's references pass the limit of %d schemas or %d MiB", maxReferences, maxCachedBytes>>20)
		}
		found, err := c.api.SchemaByVersion(ctx, r.Subject, r.Version)
		if absent(err) {
			return rejectf("the schema refers to version %d of subject %s, which the Schema Registry does not have", r.Version, r.Subject)
		} else if err != nil {
			return c.outage("get subject "+r.Subject, err)
		}
		if err := c.follow(ctx, found.References, into, seen); err != nil {
			return err
		}
		into.References = append(into.References, Reference{Name: r.Name, Text: found.Schema.Schema})
	}
	return nil
}
