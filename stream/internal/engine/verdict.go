package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

// The outcomes of an edit for a query.
const (
	KeepsState  = "keeps its state"
	StartsFresh = "starts fresh"
	Stateless   = "has no state"
	Refused     = "refused"
)

// Review is what a start of the pipeline makes of what an earlier version left.
type Review struct {
	// Queries has the pipeline's, and then those that are gone and left state.
	Queries []Verdict `json:"queries"`
	// Sources has only those that are refused.
	Sources []Verdict `json:"sources,omitempty"`
	// Warnings are about the sources, the sinks and the whole.
	Warnings []string `json:"warnings,omitempty"`
}

// Verdict is what an edit does to a query or a source.
type Verdict struct {
	Name string `json:"name"`
	// Outcome is "keeps its state", "starts fresh", "has no state" or "refused".
	Outcome string `json:"outcome"`
	// Reason completes a sentence that starts with the name, and Command is the way on. Both are set for a refusal.
	Reason  string `json:"reason,omitempty"`
	Command string `json:"command,omitempty"`
	// Warnings say where results will differ from those of a pipeline that was always like this.
	Warnings []string `json:"warnings,omitempty"`
}

func (v *Verdict) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(v.Warnings, text) {
		v.Warnings = append(v.Warnings, text)
	}
}

// judge compares a pipeline with the checkpoint of an earlier version.
type judge struct {
	*Config
	stored   *state.Pipeline
	was, now *state.Design
	Review
}

// Judge says what the pipeline will do with a checkpoint. The engine acts on the same answer when it starts.
func Judge(cfg Config, stored *state.Pipeline) Review {
	j := &judge{Config: &cfg, stored: stored, was: stored.Design, now: cfg.design(), Review: Review{Queries: []Verdict{}}}
	if j.was == nil {
		j.was = &state.Design{}
	}
	var names []string
	for _, q := range cfg.Plan.Queries {
		names = append(names, q.Name)
	}
	for _, id := range slices.Sorted(maps.Keys(stored.Operators)) {
		if query := stored.Operators[id].Query; !slices.Contains(names, query) {
			names = append(names, query)
		}
	}
	for _, name := range names {
		j.Queries = append(j.Queries, j.query(name))
	}
	j.refuseReaders(names)
	if stored.Design != nil {
		j.surroundings()
	}
	return j.Review
}

func (j *judge) query(name string) Verdict {
	v := Verdict{Name: name, Outcome: Stateless}
	for _, id := range slices.Sorted(maps.Keys(j.stored.Operators)) {
		if j.stored.Operators[id].Query != name {
			continue
		}
		if reason := j.carry(id, &v); reason != "" {
			return Verdict{Name: name, Outcome: Refused, Reason: reason, Command: j.command("reset", "--query", name, "--yes")}
		}
		v.Outcome = KeepsState
	}
	fresh := slices.ContainsFunc(j.Plan.Operators, func(op *plan.Operator) bool {
		_, known := j.stored.Operators[op.ID]
		return op.Query == name && !known
	})
	before, now := j.was.Queries[name], j.now.Queries[name]
	switch {
	case fresh && v.Outcome == KeepsState:
		v.warn("it gains a stateful step, which starts empty and sees only the rows from now on")
	case fresh && len(j.stored.Sources) > 0:
		v.warn("it sees only the records after the sources' present positions, so its first windows and groups lack the earlier ones")
		fallthrough
	case fresh:
		v.Outcome = StartsFresh
	case before == "" && now != "" && v.Outcome == Stateless:
		if v.Outcome = StartsFresh; len(j.stored.Sources) > 0 {
			v.warn("it sees only the rows from now on")
		}
	case before != "" && before != now && !sameText(j.was, j.now) && v.Outcome == KeepsState:
		v.warn("the edit applies to the rows from now on; what is open keeps those that the old query let in")
	}
	return v
}

// carry returns why a stored operator's state cannot go on, or else adds warnings about how it does.
func (j *judge) carry(id string, v *Verdict) (refusal string) {
	stored := j.stored.Operators[id]
	i := slices.IndexFunc(j.Plan.Operators, func(op *plan.Operator) bool { return op.ID == id })
	if i < 0 {
		return "has stored state, but the pipeline no longer runs it with that" + j.whereabouts(stored)
	}
	op := j.Plan.Operators[i]
	if layout := j.sealSQL(op.Layout()); !alike(layout, stored.Layout) {
		refusal = fmt.Sprintf("has changed in a way that its stored state cannot follow\n  stored: %s\n  now:    %s", readable(stored.Layout), readable(layout))
		if unsealed(layout) == unsealed(stored.Layout) {
			refusal += "\n  they differ in a secret or another constant, and none is shown of a pipeline whose SQL holds a secret"
		}
		return refusal
	}
	parts := j.partsOf(op)
	added, removed := lacking(parts, stored.Parts), lacking(stored.Parts, parts)
	for _, src := range j.Plan.Sources {
		if _, reads := op.Behind(src); reads {
			if refusal := j.underneath(op, src.Name, added, removed, v); refusal != "" {
				return refusal
			}
		}
	}
	if j.was.Zone != "" && j.was.Zone != j.now.Zone {
		v.warn("what is open keeps the keys and values that were computed in the time zone %s", j.was.Zone)
	}
	for _, part := range added {
		switch {
		case slices.ContainsFunc(retiredOf(j.stored, op), func(old string) bool { return alike(old, part) }):
			v.warn("%s is back: what is open lacks it for the rows that came while it was gone, and may have it for some or all of those before", readable(part))
		case isCall(unsealed(part)):
			v.warn("%s is new: in what is open already it covers only the rows from now on, and with none of those it is NULL, or 0 for a count", readable(part))
		default:
			v.warn("%s is newly stored: it is NULL in the rows that are stored already, also where a condition reads it", readable(part))
		}
	}
	for _, part := range removed {
		v.warn("%s is no longer kept, and what is open loses it", readable(part))
	}
	return ""
}

var call = regexp.MustCompile(`^\w+\(.*\)`)

// isCall tells an aggregate from a stored column, whose name ends in its type.
func isCall(part string) bool { return call.MatchString(part) && !endsInType.MatchString(part) }

var endsInType = regexp.MustCompile(` [A-Z]+(\(\d+,\d+\)|<.*>)?$`)

// whereabouts guesses why an operator has left the plan.
func (j *judge) whereabouts(stored state.OperatorEntry) string {
	for _, op := range j.Plan.Operators {
		if _, known := j.stored.Operators[op.ID]; !known && op.Query != stored.Query && alike(op.Layout(), stored.Layout) {
			return fmt.Sprintf("; if it was renamed to %s, give it its old name, since state goes by the name", op.Query)
		}
	}
	if slices.ContainsFunc(j.Plan.Queries, func(q *plan.Query) bool { return q.Name == stored.Query && q.Unused }) {
		return ", since no sink reads it"
	}
	return ""
}

// underneath judges the edits of a source that change an operator's state and not its layout.
func (j *judge) underneath(op *plan.Operator, source string, added, removed []string, v *Verdict) (refusal string) {
	was, now := j.was.Sources[source], j.now.Sources[source]
	if was.EventTime != "" && !alike(was.EventTime, now.EventTime) {
		if groups, ok := op.Stateful.(*operator.Aggregate); !ok || groups.Closes() {
			return fmt.Sprintf("has state that is timed by %s, and the event time of source %s is now %s", readable(was.EventTime), source, orNone(readable(now.EventTime)))
		}
		v.warn("first, last and collect_list order the rows so far by %s, the old event time", readable(was.EventTime))
	}
	for _, name := range retyped(was, now) {
		mentions := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(name) + `($|[^\w(])`).MatchString
		if i := slices.IndexFunc(removed, mentions); i >= 0 && slices.ContainsFunc(added, mentions) {
			return fmt.Sprintf("would lose its stored %s, since column %s of source %s was %s and is now %s",
				readable(removed[i]), name, source, was.Columns[name], now.Columns[name])
		}
	}
	return ""
}

func orNone(text string) string {
	if text == "" {
		return "none"
	}
	return text
}

// retyped lists the columns that have another type now.
func retyped(was, now state.SourceDesign) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(was.Columns)), func(name string) bool {
		return now.Columns[name] == "" || now.Columns[name] == was.Columns[name]
	})
}

// refuseReaders refuses the queries that lose their state when another is reset.
func (j *judge) refuseReaders(names []string) {
	for _, cause := range slices.Clone(j.Queries) {
		if cause.Outcome != Refused {
			continue
		}
		for _, reader := range withReaders(j.stored, cause.Name)[1:] {
			if v := &j.Queries[slices.Index(names, reader)]; v.Outcome != Refused {
				*v = Verdict{Name: reader, Outcome: Refused, Command: cause.Command,
					Reason: fmt.Sprintf("has state that is made from the rows of query %s, and goes when that is reset", cause.Name)}
			}
		}
	}
}

// refusals describes each refusal with its way on.
func (r Review) refusals() (text string) {
	var lines []string
	for _, v := range r.Queries {
		if v.Outcome == Refused {
			lines = append(lines, fmt.Sprintf("query %s %s\nUndo the edit, or drop its state: %s", v.Name, v.Reason, v.Command))
		}
	}
	for _, v := range r.Sources {
		lines = append(lines, fmt.Sprintf("source %s %s\nUndo the edit, or go on without that: %s", v.Name, v.Reason, v.Command))
	}
	return strings.Join(lines, "\n")
}
