package stream

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/weirstream/weir/stream/internal/admin"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/monitor"
)

// overviewWait bounds the search for the replicas.
const overviewWait = 10 * time.Second

type (
	// Overview sums up all replicas, as /v1/overview serves it.
	Overview = monitor.Overview
	// OverviewUnit is a task or a shard in an Overview.
	OverviewUnit = monitor.Unit
	// Finding says in a sentence what holds a window open or slows the pipeline, and gives the way out.
	Finding = engine.Finding
)

// Overview asks every replica for its status, and sums them up. One that has left is listed as gone, for admin.gone_for.
// It may be called from any goroutine.
func (p *Pipeline) Overview(ctx context.Context) (_ *Overview, err error) {
	defer p.finish(&err)
	limited, cancel := context.WithTimeout(ctx, overviewWait)
	defer cancel()
	replicas, err := p.roster.Replicas(limited)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w\nThe web page of a running replica works without the group", err)
	} else if err != nil {
		return nil, err
	}
	var members []monitor.Member
	for _, r := range replicas {
		members = append(members, monitor.Member{Name: r.Name, Address: r.Address, Gone: r.State == admin.Gone, Error: r.Error, Status: r.Status})
	}
	return monitor.Summarize(p.Name(), members), nil
}

// serveOverview speaks for this replica alone while it is no member of the group, which is when it has the most to tell.
func (p *Pipeline) serveOverview(w http.ResponseWriter, r *http.Request) {
	status := p.status()
	if len(status.Members) > 0 {
		if overview, err := p.Overview(r.Context()); err == nil {
			admin.Reply(w, http.StatusOK, overview)
			return
		}
	}
	overview := monitor.Summarize(p.Name(), []monitor.Member{{Name: "this replica", Status: &status}})
	overview.Findings = append(overview.Findings, Finding{
		Level: "warning", Kind: "alone", Text: "This replica is not in the group now, so no other is shown.", Remedy: "If this lasts, its log says what it waits for.",
	})
	admin.Reply(w, http.StatusOK, overview)
}
