package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/window"
)

// checkOperators refuses a plan that would drop or misread stored state.
func (cfg *Config) checkOperators(p *state.Pipeline) error {
	if refusals := Judge(*cfg, p).refusals(); refusals != "" {
		return connectors.Permanent(errors.New(refusals))
	}
	return nil
}

// entryOf describes an operator as the plan has it now, with what its entry must keep.
func (cfg *Config) entryOf(op *plan.Operator, entry state.OperatorEntry) state.OperatorEntry {
	entry.Query, entry.Layout, entry.Parts, entry.Reads = op.Query, cfg.sealSQL(op.Layout()), cfg.partsOf(op), nil
	for _, up := range op.Upstream {
		if up.Operator != nil && !slices.Contains(entry.Reads, up.Operator.ID) {
			entry.Reads = append(entry.Reads, up.Operator.ID)
		}
	}
	return entry
}

// enterOperators gives each new operator a slot, and records the parts that an edit has added or removed.
func (s *session) enterOperators() {
	if s.unpopulated { // as it is when shard 0 has just been adopted
		s.enterDesign()
	}
	for _, op := range s.cfg.Plan.Operators {
		stored, known := s.latest().Operators[op.ID]
		if known && slices.EqualFunc(stored.Parts, s.parts[op.Index], alike) {
			continue
		}
		s.amend(func(p *state.Pipeline) {
			if !known {
				p.Slots++
				stored = state.OperatorEntry{Slot: p.Slots, Drained: window.None}
			}
			p.Operators[op.ID] = s.cfg.entryOf(op, stored)
		})
	}
}

// enterDesign records an edit, and logs what `weir check --against` says of it.
func (s *session) enterDesign() {
	stored := s.latest()
	if Began(s.cfg, stored) {
		return
	}
	review := Judge(s.cfg, stored)
	for _, v := range review.Queries {
		for _, warning := range v.Warnings {
			s.cfg.Logger.Warn("after an edit: query " + v.Name + " " + v.Outcome + "; " + warning)
		}
	}
	for _, warning := range review.Warnings {
		s.cfg.Logger.Warn("after an edit: " + warning)
	}
	s.amend(func(p *state.Pipeline) { p.Design = s.cfg.designAfter(stored) })
}

// ResetQuery drops a query's state. The query goes on, empty, from where the sources stand.
func ResetQuery(ctx context.Context, cfg Config, query string, apply bool) ([]string, error) {
	return edit(ctx, cfg, apply, func(e *editor) error {
		var stateful []string
		for _, entry := range e.view.Pipeline.Operators {
			stateful = append(stateful, entry.Query)
		}
		if slices.Sort(stateful); !slices.Contains(stateful, query) {
			return fmt.Errorf("query %s has no stored state; the queries that have: %s", query, orNone(strings.Join(slices.Compact(stateful), ", ")))
		}
		queries := withReaders(e.view.Pipeline, query)
		e.say("drop the open windows and groups of query %s, without emitting them", query)
		for _, reader := range queries[1:] {
			e.say("drop those of query %s too, whose watermark follows it", reader)
		}
		e.say("keep the sources' positions, so that %s sees only the records after them", query)
		// Each shard deletes the entries of a slot that no operator has when it is next restored.
		e.amend(func(p *state.Pipeline) {
			maps.DeleteFunc(p.Operators, func(_ string, entry state.OperatorEntry) bool { return slices.Contains(queries, entry.Query) })
		})
		return nil
	})
}

// withReaders returns the query, and then every one whose state is made from its rows.
func withReaders(p *state.Pipeline, query string) []string {
	queries := []string{query}
	for i := 0; i < len(queries); i++ {
		for _, id := range slices.Sorted(maps.Keys(p.Operators)) {
			entry := p.Operators[id]
			reads := slices.ContainsFunc(entry.Reads, func(up string) bool { return p.Operators[up].Query == queries[i] })
			if reads && !slices.Contains(queries, entry.Query) {
				queries = append(queries, entry.Query)
			}
		}
	}
	return queries
}
