package registry

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstream/weir/formats"
)

// Stamp is what marks a sink's messages with their schema. One of its fields is empty.
type Stamp struct {
	Prefix  []byte
	Headers []formats.Header
}

// Publish registers a schema under the subject, or only looks it up, and returns it with its id.
// Each reference goes under a subject of its own name, and imports names those that the schema
// needs directly. The error wraps ErrNoSubject if a look-up finds nothing.
func (c *Client) Publish(ctx context.Context, schema Schema, imports []string) (*Schema, error) {
	versions := map[string]int{}
	link := func(text string, imports []string) sr.Schema {
		linked := sr.Schema{Schema: text, Type: c.kind}
		for _, name := range imports {
			linked.References = append(linked.References, sr.SchemaReference{Name: name, Subject: name, Version: versions[name]})
		}
		return linked
	}
	for _, r := range schema.References {
		found, err := c.publish(ctx, r.Name, link(r.Text, r.Imports))
		if err != nil {
			return nil, err
		}
		versions[r.Name] = found.Version
	}
	found, err := c.publish(ctx, c.Subject, link(schema.Text, imports))
	schema.id, schema.guid = found.ID, found.GUID
	return &schema, err
}

// PublishOrFollow is Publish for a sink. One that may not register, and whose schema is not there, writes by the
// subject's latest version, which follow takes up. A sink that must keep to its own schema passes nil.
func (c *Client) PublishOrFollow(ctx context.Context, schema Schema, imports []string, follow func(latest *Schema) error) (*Schema, error) {
	published, err := c.Publish(ctx, schema, imports)
	if !errors.Is(err, ErrNoSubject) || follow == nil {
		return published, err
	}
	latest, err := c.Latest(ctx)
	if err != nil {
		return nil, err
	}
	if err := follow(latest); err != nil {
		return nil, Permanentf("the sink's columns do not fit subject %s: %w", c.Subject, err)
	}
	return latest, nil
}

// publish looks first, so that a schema that is there already needs no right to write.
func (c *Client) publish(ctx context.Context, subject string, schema sr.Schema) (sr.SubjectSchema, error) {
	found, err := c.api.LookupSchema(ctx, subject, schema)
	if absent(err) && c.LookUp {
		return found, fmt.Errorf("the sink's schema is %w under subject %s; register it, or remove register: false", ErrNoSubject, subject)
	}
	if absent(err) {
		if _, err = c.api.RegisterSchema(ctx, subject, schema, -1, -1); err == nil {
			found, err = c.api.LookupSchema(ctx, subject, schema)
		}
	}
	switch r := reply(err); {
	case err == nil:
		return found, nil
	case r.StatusCode == http.StatusConflict:
		return found, Permanentf("the sink's schema is incompatible with the earlier versions of subject %s; "+
			"change the query's columns, the subject or its compatibility level: %.1000s", subject, r.Message)
	case r.StatusCode == http.StatusUnprocessableEntity && r.ErrorCode != sr.ErrOperationNotPermitted.Code:
		return found, Permanentf("the Schema Registry refuses the sink's schema for subject %s: %.1000s", subject, r.Message)
	}
	return found, c.outage("register a schema under subject "+subject, err)
}

// Stamp returns the mark of a schema from Publish or Latest. Only Protobuf has a path.
func (c *Client) Stamp(schema *Schema, path []int64) *Stamp {
	mark := binary.BigEndian.AppendUint32([]byte{magicNumber}, uint32(schema.id))
	if guid, err := hex.DecodeString(strings.ReplaceAll(schema.guid, "-", "")); c.InHeader && err == nil && len(guid) == 16 {
		mark = append([]byte{magicGUID}, guid...)
	}
	if c.kind == Protobuf {
		mark = appendPath(mark, path)
	}
	if c.InHeader {
		return &Stamp{Headers: []formats.Header{{Key: c.header, Value: mark}}}
	}
	return &Stamp{Prefix: mark}
}
