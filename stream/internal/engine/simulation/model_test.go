package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/window"
)

// model works out from the input alone what every sink must hold. Where the rules leave a choice
// to the clock, it takes the one that the rejects show and holds every sink to it.
type model struct {
	*world
	// exact tells for a partition whether its watermark depends on its content alone.
	exact func(partition int) bool
	// rejects counts by reason, query or sink, and event.
	rejects map[reject]int
	// refusedRows has, by sink, the rejects that have no record.
	refusedRows map[string][]row
	// usable has the events that reach the queries, each with the watermark that it met.
	usable     []*event
	watermarks map[int]int64
}

type reject struct {
	reason, by string
	id         int
}

// verify compares what the sinks hold after a drain with the model.
func (w *world) verify(exact func(partition int) bool) {
	m := &model{world: w, exact: exact, rejects: map[reject]int{}, refusedRows: map[string][]row{}, watermarks: map[int]int64{}}
	m.readRejects()
	m.judgeEvents()
	if w.input == fileInput {
		m.checkFinished()
	}
	var agreed map[string][]int
	for _, t := range w.targets {
		if len(t.staged) > 0 {
			w.fail("%s still has the staged file %s", t.name, t.staged[0].Name)
		}
		switch t.from {
		case windowsQuery:
			groups := m.readWindows(t)
			if agreed == nil {
				agreed = groups
				m.checkWindows(groups)
			} else if !maps.EqualFunc(agreed, groups, slices.Equal) {
				w.fail("%s disagrees with another sink of its query:\n%v\n%v", t.name, groups, agreed)
			}
		case totalsQuery:
			m.checkTotals(t)
		case partsQuery, stampedQuery:
			if m.checkRecords(t); t.from == partsQuery && t.kind != filesSink {
				m.checkSuccession(t)
			}
		}
	}
	for _, q := range trials {
		if w.runs(q.Name) {
			m.checkTrial(q)
		}
	}
	for _, e := range m.usable {
		if w.runs(partsQuery) && e.id%5 != 0 && e.divisor == 0 {
			m.expectReject(reject{"eval", partsQuery, e.id}, 1)
		}
	}
	for r, n := range m.rejects {
		w.fail("%d unexpected rejects %+v", n, r)
	}
	for number, cp := range w.committed.Shards {
		if len(cp.Sinks) > 0 || len(cp.Open) > 0 {
			w.fail("shard %d has unfinished work after a drain: %+v", number, cp)
		}
	}
}

func (m *model) readRejects() {
	sink := m.targets[slices.IndexFunc(m.targets, func(t *target) bool { return t.from == plan.RejectsName })]
	for _, r := range m.held(sink) {
		i := slices.IndexFunc(m.events, func(e *event) bool { return string(e.Value) == string(r.Value) })
		if i < 0 {
			m.refusedRows[r.Sink] = append(m.refusedRows[r.Sink], m.parse(r.Value))
			continue
		}
		if e := m.events[i]; e.partition != r.Partition || e.Offset != r.Offset {
			m.fail("the reject of event %d names %d at %d, not %d at %d", e.id, r.Partition, r.Offset, e.partition, e.Offset)
		}
		m.rejects[reject{r.Reason, r.Query + r.Sink, m.events[i].id}]++
	}
}

func (m *model) expectReject(r reject, n int) {
	if m.rejects[r] != n {
		m.fail("%d rejects %+v, want %d", m.rejects[r], r, n)
	}
	delete(m.rejects, r)
}

func (m *model) judgeEvents() {
	final := map[*partition]int64{}
	for _, p := range m.partitions {
		watermark := window.None
		for i, parent := range p.parents {
			if i == 0 || final[parent] < watermark {
				watermark = final[parent]
			}
		}
		for _, e := range p.events {
			future := reject{"future", "", e.id}
			switch {
			case e.kind == tombstone:
			case e.kind == garbled:
				m.expectReject(reject{"decode", "", e.id}, 1)
			case e.kind == timeless:
				m.expectReject(reject{"no_time", "", e.id}, 1)
			case e.at > e.Timestamp+m.policy.MaxAhead.Microseconds(), !m.exact(e.partition) && m.rejects[future] > 0:
				m.expectReject(future, 1)
			default:
				m.usable, m.watermarks[e.id] = append(m.usable, e), watermark
				watermark = max(watermark, min(e.at, e.Timestamp)-m.policy.Delay.Microseconds())
			}
		}
		final[p] = watermark
	}
}

func groupName(start int64, key string) string {
	return fmt.Sprintf("%s/%s", time.UnixMicro(start).UTC().Format("04:05.000"), key)
}

// readWindows returns the events in each group that the sink holds or refused.
func (m *model) readWindows(t *target) map[string][]int {
	groups := map[string][]int{}
	held := m.held(t)
	for i, r := range append(held, m.refusedRows[t.name]...) {
		name, sum := groupName(r.Start.UnixMicro(), r.K), 0
		for _, id := range r.IDs {
			sum += id
		}
		if refused := i >= len(held); groups[name] != nil || r.N != len(r.IDs) || refused != (t.picky && refuses(sum)) {
			m.fail("%s: the window %s came twice, or is wrong in itself: %+v (refused: %t), before %v", t.name, name, r, refused, groups[name])
		}
		groups[name] = r.IDs
	}
	return groups
}

func (m *model) checkWindows(groups map[string][]int) {
	size, slide := m.size.Microseconds(), m.slide.Microseconds()
	memberships := 0
	for _, e := range m.usable {
		if e.id%7 == 0 {
			continue
		}
		// From the last window back: once the event is late for one, it is for all before it.
		count, late := 0, false
		for start := e.at - e.at%slide; start+size > e.at; start -= slide {
			name := groupName(start, e.key)
			in := slices.Contains(groups[name], e.id)
			if in && late || m.exact(e.partition) && in != (m.watermarks[e.id] < start+size) {
				m.fail("event %d, which met the watermark %s: its being in %s is %t", e.id, groupName(m.watermarks[e.id], ""), name, in)
			}
			if late = !in; in {
				count++
			}
		}
		if memberships += count; count == 0 {
			m.expectReject(reject{"late", windowsQuery, e.id}, 1)
		}
	}
	for _, ids := range groups {
		memberships -= len(ids)
	}
	if memberships != 0 {
		m.fail("the windows count %d events more than they should: %v", -memberships, groups)
	}
}

func (m *model) checkTotals(t *target) {
	want, last := map[string]int{}, map[string]int{}
	for _, e := range m.usable {
		want[e.key]++
	}
	seen := map[string]bool{}
	for _, r := range m.held(t) {
		// Files of several replicas may be published in any order.
		name := fmt.Sprint(r.K, r.N)
		if seen[name] || r.N <= last[r.K] && t.kind != filesSink {
			m.fail("%s: the count of %s went from %d to %d", t.name, r.K, last[r.K], r.N)
		}
		seen[name], last[r.K] = true, max(last[r.K], r.N)
	}
	if !maps.Equal(last, want) {
		m.fail("%s ends with %v, want %v", t.name, last, want)
	}
}

// checkRecords checks a sink whose rows each come from one record.
func (m *model) checkRecords(t *target) {
	got, refusedRows := map[[2]int]int{}, map[int]int{}
	for _, r := range m.held(t) {
		got[[2]int{r.ID, r.Part}]++
	}
	for _, r := range m.refusedRows[t.name] {
		refusedRows[r.ID]++
	}
	for _, e := range m.usable {
		parts, refused := 1, 0
		if t.from == partsQuery {
			if parts = m.parts(e.id); e.id%5 == 0 || e.divisor == 0 {
				parts = 0
			}
		}
		for part := range parts {
			if key := [2]int{e.id, part}; t.picky && refuses(e.id+part) {
				refused++
			} else if got[key]--; got[key] == 0 {
				delete(got, key)
			}
		}
		m.expectReject(reject{"sink", t.name, e.id}, refused-refusedRows[e.id])
	}
	if len(got) > 0 {
		m.fail("%s has these rows too often (or, if negative, lacks them): %v", t.name, got)
	}
}
