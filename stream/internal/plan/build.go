package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/sql"
)

// builder plans a pipeline: it binds every query to nodes, prunes them from the sinks up, and lays them out as flows.
type builder struct {
	graph
	spec Spec
	env  function.Env
	plan *Plan

	// names has the sources, the queries, _rejects and the look-up tables, in that order. tables has their nodes, once they are bound.
	names  []string
	tables []*node
	// reading has the queries being bound, each of which reads the next.
	reading   []string
	outlets   map[*node][]outlet
	operators map[*node]*Operator
}

// Build plans a pipeline. An error is an *Error.
func Build(spec Spec) (plan *Plan, err error) {
	defer catch(&err)
	location := cmp.Or(spec.Location, time.UTC)
	p := &builder{
		graph: graph{zone: zoneOf(location)}, spec: spec, env: function.Env{Location: location, Registered: spec.Functions},
		outlets: map[*node][]outlet{}, operators: map[*node]*Operator{},
		plan: &Plan{Location: location, Rejects: &Flow{}, spec: spec},
	}
	for _, source := range spec.Sources {
		p.declare("sources", source.Name, p.source(source))
	}
	for _, query := range spec.Queries {
		p.declare("queries", query.Name, nil)
	}
	rejects := p.add(&node{kind: scanNode, name: RejectsName, columns: plainAttributes(RejectsSchema())})
	p.names, p.tables = append(p.names, RejectsName), append(p.tables, rejects)
	p.outlets[rejects] = []outlet{{flow: p.plan.Rejects}}
	for _, table := range spec.Tables {
		p.declare("tables", table.Name, &node{
			kind: scanNode, name: table.Name, static: true, looksUp: true, table: &table, columns: plainAttributes(table.Schema),
		})
	}

	results := make([]*node, len(spec.Queries))
	for i := range spec.Queries {
		results[i] = p.table(len(spec.Sources) + i)
	}
	ends := make([]*node, len(spec.Sinks))
	for i, sink := range spec.Sinks {
		ends[i] = p.sinkNode(sink)
		ends[i].useAll()
	}
	p.prune()
	for i, source := range p.plan.Sources {
		needSame(append(p.tables[i].used, source.Used...), source.Used)
	}
	for i, sink := range spec.Sinks {
		p.addSink(sink, ends[i])
	}
	for _, op := range p.plan.Operators {
		op.takeStep()
	}
	for _, result := range results {
		p.plan.Queries = append(p.plan.Queries, &Query{
			Name: result.name, Mode: result.mode, Schema: schemaOf(result.columns),
			Steps: stepsOf(result.inputs[0], nil, map[*node]bool{}), Unused: result.used == nil,
			Reads: readsOf(result.inputs[0], nil, map[*node]bool{}), Results: p.flowsOf(result),
		})
	}
	return p.plan, nil
}

func refuse(section, name, key, format string, args ...any) {
	panic(&Error{Section: section, Name: name, Key: key, Err: fmt.Errorf(format, args...)})
}

func (p *builder) declare(section, name string, n *node) {
	if strings.EqualFold(name, RejectsName) {
		refuse(section, name, "", "the name %s belongs to the rejects; choose another", RejectsName)
	}
	if i := indexOfName(p.names, name); i >= 0 {
		refuse(section, name, "", "a source, table or query is already named %s, and SQL could not tell them apart; rename one", p.names[i])
	}
	p.names, p.tables = append(p.names, name), append(p.tables, n)
}

// indexOfName finds exactly this name, else one that differs only in case, else returns -1.
func indexOfName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// table returns the node of a source, a query or the rejects, and binds a query when it is first asked for.
func (p *builder) table(index int) *node {
	if p.tables[index] != nil {
		return p.tables[index]
	}
	q := p.spec.Queries[index-len(p.spec.Sources)]
	b := &binder{
		graph: &p.graph, env: p.env, place: Error{Section: "queries", Name: q.Name, Key: "sql"}, text: q.SQL, mode: q.Mode, ttl: q.TTL,
		tables: slices.Delete(slices.Clone(p.names), index, index+1),
	}
	b.table = func(name *sql.TableName) *node {
		i := indexOfName(p.names, name.Name)
		if i < 0 {
			return nil
		}
		if start := slices.Index(p.reading, p.names[i]); start >= 0 {
			b.fail(name.Pos, "queries cannot read each other in a circle: %s reads %s", strings.Join(p.reading[start:], " reads "), p.names[i])
		}
		return p.table(i)
	}
	p.reading = append(p.reading, q.Name)
	result := b.result(q)
	p.reading = p.reading[:len(p.reading)-1]

	if q.Mode == operator.Complete && result.mode != operator.Complete {
		b.place.Key = "mode"
		b.raise(errors.New("complete mode needs an aggregate in the query, or it would have to keep every row; leave mode out"))
	}
	if q.TTL != 0 && !b.ttlUsed {
		refuse("queries", q.Name, "ttl", "a time to live is for a GROUP BY with no window, or for OVER in order of event time, and this query has neither; leave ttl out")
	}
	if result.ownsOperator() {
		// The state is dumped through the query's own projection, which therefore stays whole.
		result.lower = func(_, needed []bool) *operator.Transform {
			copy(needed, slices.Repeat([]bool{true}, len(needed)))
			return nil
		}
	}
	p.tables[index] = result
	return result
}

// ownsOperator reports whether a query's result comes from an operator in that very query.
func (n *node) ownsOperator() bool {
	return slices.ContainsFunc(n.origins, func(o *node) bool { return o.kind == operatorNode && o.name == n.name })
}

// stepsOf appends the lines of n and of what it reads within its query.
func stepsOf(n *node, steps []string, seen map[*node]bool) []string {
	if n.kind == scanNode || n.kind == resultNode {
		return append(steps, "read "+n.name)
	}
	if seen[n] {
		return steps
	}
	seen[n] = true
	for _, input := range n.inputs {
		steps = stepsOf(input, steps, seen)
	}
	if n.text == "" {
		return steps
	}
	return append(steps, n.text)
}
