package engine

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/window"
)

// maxRetired bounds how many removed parts of one operator are remembered.
const maxRetired = 100

// Described is a source with what the pipeline file says of it, so that an edit of that can be judged.
type Described struct {
	connectors.Source
	// Input says what it reads, and Format how. Neither holds a secret.
	Input, Format string
	// Topics is all that it reads, if the file lists that.
	Topics []string
}

func (cfg *Config) described(source int) Described {
	d, _ := cfg.Sources[source].Connector.(Described)
	return d
}

// design describes the pipeline as it is now, but for what is retired.
func (cfg *Config) design() *state.Design {
	d := &state.Design{
		Zone: cfg.Plan.Location.String(), Sources: map[string]state.SourceDesign{}, Queries: map[string]string{},
		Sinks: map[string]state.SinkDesign{}, Retired: map[uint32][]string{}, Plan: cfg.PlanID,
	}
	for i, src := range cfg.Plan.Sources {
		source := state.SourceDesign{Input: cfg.described(i).Input, Format: cfg.described(i).Format, Columns: map[string]string{}}
		for c, field := range src.Schema[:src.Payload] {
			if src.Used[c] {
				source.Columns[field.Name] = field.Type.String()
			}
		}
		if src.EventTime != nil {
			source.EventTime, source.Policy = cfg.sealSQL(src.EventTime.String()), describePolicy(src.Policy)
		}
		d.Sources[src.Name] = source
	}
	for _, q := range cfg.Plan.Queries {
		if !q.Unused {
			d.Queries[q.Name] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", q.Steps)))
		}
	}
	for i, k := range cfg.Plan.Sinks {
		d.Sinks[k.Name] = state.SinkDesign{
			From: k.From, Target: cfg.sealName(cfg.Sinks[i].Connector.Describe().Target), Columns: cfg.sealName(k.Schema.String()),
		}
	}
	return d
}

func describePolicy(p window.Policy) string {
	orNever := func(d time.Duration) string {
		if d == window.Never {
			return "never"
		}
		return d.String()
	}
	advance, quiet := "row", "hold"
	if p.ByBatch {
		advance = "batch"
	}
	if p.QuietAdvance {
		quiet = "advance"
	}
	return fmt.Sprintf("{delay: %s, advance: %s, idle: %s, when_quiet: %s, max_ahead: %s}", p.Delay, advance, orNever(p.Idle), quiet, orNever(p.MaxAhead))
}

// designAfter returns the design that follows the checkpoint's.
func (cfg *Config) designAfter(p *state.Pipeline) *state.Design {
	d := cfg.design()
	for _, op := range cfg.Plan.Operators {
		if stored, ok := p.Operators[op.ID]; ok {
			if retired := lacking(slices.Concat(retiredOf(p, op), stored.Parts), op.Stateful.Parts()); len(retired) > 0 {
				d.Retired[stored.Slot] = retired[max(0, len(retired)-maxRetired):]
			}
		}
	}
	return d
}

func retiredOf(p *state.Pipeline, op *plan.Operator) []string {
	if p.Design == nil {
		return nil
	}
	return p.Design.Retired[p.Operators[op.ID].Slot]
}

// lacking returns those of some that others does not have.
func lacking(some, others []string) []string {
	has := map[string]bool{}
	for _, other := range others {
		has[digestOf(other)] = true
	}
	return slices.DeleteFunc(slices.Clone(some), func(s string) bool { return has[digestOf(s)] })
}

// sameText reports whether two designs come from the same queries, letter for letter.
func sameText(a, b *state.Design) bool { return a.Plan != "" && a.Plan == b.Plan }

// Began reports whether the checkpoint was last run by this very pipeline.
func Began(cfg Config, p *state.Pipeline) bool {
	now := cfg.designAfter(p)
	if was := p.Design; was != nil && (sameText(was, now) || maps.Equal(was.Queries, now.Queries)) {
		now.Plan, now.Queries = was.Plan, was.Queries
	}
	return p.Design != nil && reflect.DeepEqual(digested(*p.Design), digested(*now)) && !slices.ContainsFunc(cfg.Plan.Operators, func(op *plan.Operator) bool {
		stored, ok := p.Operators[op.ID]
		return !ok || !slices.EqualFunc(stored.Parts, op.Stateful.Parts(), alike)
	})
}

// digested returns the design with a digest for each text that may be sealed. What is retired is copied as it was stored.
func digested(d state.Design) state.Design {
	d.Sources, d.Sinks = maps.Clone(d.Sources), maps.Clone(d.Sinks)
	for name, source := range d.Sources {
		source.EventTime = digestOf(source.EventTime)
		d.Sources[name] = source
	}
	for name, sink := range d.Sinks {
		sink.Target, sink.Columns = digestOf(sink.Target), digestOf(sink.Columns)
		d.Sinks[name] = sink
	}
	return d
}

// Imagine returns the checkpoint that the pipeline would have after a first run, with one task for each topic.
func Imagine(cfg Config) *state.Pipeline {
	p := &state.Pipeline{Shards: cfg.Shards, Operators: map[string]state.OperatorEntry{}, Design: cfg.design()}
	p.Sources = slices.Sorted(maps.Keys(p.Design.Sources))
	for i, src := range cfg.Plan.Sources {
		for _, topic := range cfg.described(i).Topics {
			p.Tasks = append(p.Tasks, state.TaskEntry{Source: src.Name, Partition: connectors.Partition{Topic: topic}})
		}
	}
	for _, op := range cfg.Plan.Operators {
		p.Slots++
		p.Operators[op.ID] = cfg.entryOf(op, state.OperatorEntry{Slot: p.Slots})
	}
	return p
}
