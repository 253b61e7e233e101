package stream

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/config"
)

// connectLimit bounds one try of a connection.
const connectLimit = 15 * time.Second

// CheckOptions says how far a check goes.
type CheckOptions struct {
	// Connect tries every connection, and fetches the schemas that a registry holds. It changes nothing.
	// It logs a warning if a topic's newest records do not fit their source.
	Connect bool
	// Against is "live" or the path of an earlier version of the file, whose state this one is to take over.
	Against string

	_ growing
}

// Description is what a pipeline will do.
type Description struct {
	Name string `json:"name"`
	// Commits says where the commits go.
	Commits string              `json:"commits"`
	Sources []SourceDescription `json:"sources"`
	Tables  []TableDescription  `json:"tables,omitempty"`
	Queries []QueryDescription  `json:"queries"`
	Sinks   []SinkDescription   `json:"sinks"`
	Hooks   []HookDescription   `json:"hooks,omitempty"`
	// Unchecked says what only a connection could tell.
	Unchecked   []string     `json:"unchecked,omitempty"`
	Connections []Connection `json:"connections,omitempty"`
	// Against is set if the check was against something.
	Against *Review `json:"against,omitempty"`
}

// Column is a name and a SQL type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`

	_ growing
}

// SourceDescription describes a source.
type SourceDescription struct {
	Name   string   `json:"name"`
	Type   string   `json:"type"`
	Schema []Column `json:"schema"`
	// Watermark is its policy in words, or empty.
	Watermark string `json:"watermark,omitempty"`
	// Guarantee is set for a source that limits what the sinks after it can promise.
	Guarantee string `json:"guarantee,omitempty"`
}

// QueryDescription describes a query and its result.
type QueryDescription struct {
	Name string `json:"name"`
	Mode string `json:"mode"`
	// Steps is its plan, for people to read.
	Steps  []string `json:"steps"`
	Schema []Column `json:"schema"`
	// Unused tells that no sink reads it, so that it does not run.
	Unused bool `json:"unused,omitempty"`
}

// SinkDescription describes a sink and what it promises.
type SinkDescription struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	From      string `json:"from"`
	Target    string `json:"target"`
	Guarantee string `json:"guarantee"`

	_ growing
}

// Connection is the outcome of trying one.
type Connection struct {
	// What is "commits", "source NAME", "table NAME" or "sink NAME".
	What string `json:"what"`
	// Error is empty if it works.
	Error string `json:"error,omitempty"`

	_ growing
}

// Check describes the pipeline. A connection that fails or an edit that is refused is part of the description, and no error.
func (p *Pipeline) Check(ctx context.Context, o CheckOptions) (_ *Description, err error) {
	defer p.finish(&err)
	if err := p.readSettings(); err != nil {
		return nil, err
	}
	a, err := p.assemble(ctx, o.Connect || o.Against == againstLive)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	d := p.describe(a)
	if o.Against != "" {
		if d.Against, err = p.review(ctx, a, o); err != nil {
			return nil, err
		}
	}
	if o.Connect {
		d.Connections = p.connect(ctx, a)
	}
	return d, nil
}

func (p *Pipeline) describe(a *assemble.Assembly) *Description {
	d := &Description{Name: p.Name(), Commits: p.secrets.Text(p.log.String()), Queries: []QueryDescription{}, Sinks: []SinkDescription{}}
	planned := a.Engine.Plan
	d.Tables, d.Hooks = p.describeTables(a), p.describeHooks(a)
	for i, s := range p.config.Sources {
		source := SourceDescription{Name: s.Name, Type: s.Type, Schema: columnsOf(s.Schema), Watermark: describeWatermark(s.Watermark)}
		if planned != nil {
			source.Schema = columnsOf(planned.Sources[i].Schema[:planned.Sources[i].Payload])
			if queue := a.Engine.Sources[i].Queue; queue != nil {
				source.Guarantee = queue.Describe().Guarantee
			}
		}
		d.Sources = append(d.Sources, source)
	}
	for _, name := range slices.Compact(a.Unknown) {
		d.Unchecked = append(d.Unchecked, fmt.Sprintf("the schema of %s needs a connection, and the queries and sinks that read it need that schema", p.config.Title(name)))
	}
	if planned == nil {
		return d
	}
	for _, q := range planned.Queries {
		d.Queries = append(d.Queries, QueryDescription{
			Name: q.Name, Mode: q.Mode.String(), Steps: p.hideEach(q.Steps), Schema: columnsOf(q.Schema), Unused: q.Unused,
		})
	}
	for i, s := range a.Sinks {
		promise := a.Engine.Sinks[i].Connector.Describe()
		d.Sinks = append(d.Sinks, SinkDescription{
			Name: s.Name, Type: s.Type, From: s.From, Target: p.secrets.Text(promise.Target), Guarantee: promise.Guarantee,
		})
	}
	return d
}

func columnsOf(schema column.Schema) []Column {
	columns := make([]Column, len(schema))
	for i, f := range schema {
		columns[i] = Column{Name: f.Name, Type: f.Type.String()}
	}
	return columns
}

func describeWatermark(w *config.Watermark) string {
	if w == nil {
		return ""
	}
	return fmt.Sprintf("%s behind %s", w.Delay, w.Column)
}

// party is the log, a source, a table or a sink.
type party struct {
	what string
	to   interface{ Check(context.Context) error }
}

func (p *Pipeline) parties(a *assemble.Assembly) []party {
	parties := []party{{"commits", p.log}}
	for i, source := range a.Engine.Sources {
		parties = append(parties, party{"source " + p.config.Sources[i].Name, source.Connector})
	}
	for i, table := range a.Tables {
		parties = append(parties, party{"table " + p.config.Tables[i].Name, table.Connector})
	}
	for i, sink := range a.Engine.Sinks {
		parties = append(parties, party{"sink " + a.Sinks[i].Name, sink.Connector})
	}
	for _, hook := range a.Hooks.Hooks() {
		parties = append(parties, party{hook.Title(), hook})
	}
	return parties
}

// connect tries all connections at once, so that the slowest alone sets the time.
func (p *Pipeline) connect(ctx context.Context, a *assemble.Assembly) []Connection {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	parties := p.parties(a)
	connections := make([]Connection, len(parties))
	var tries sync.WaitGroup
	for i, party := range parties {
		connections[i].What = party.what
		tries.Go(func() {
			if err := party.to.Check(ctx); err != nil {
				connections[i].Error = p.secrets.Text(err.Error())
			}
		})
	}
	tries.Wait()
	for i := range a.Engine.Sources {
		if connections[1+i].Error == "" && a.Engine.Plan != nil { // The first is the log's.
			tries.Go(func() {
				if err := p.checkStart(ctx, a, i); err != nil {
					connections[1+i].Error = p.secrets.Text(err.Error())
				}
			})
			tries.Go(func() { p.tryRecords(ctx, a, i) })
		}
	}
	tries.Wait()
	return connections
}
