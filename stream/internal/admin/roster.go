package admin

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
)

// The states of a Replica.
const (
	Up          = "up"
	Unreachable = "unreachable"
	Gone        = "gone"
)

const (
	// statusWait and statusBytes bound one replica's status.
	statusWait  = 2 * time.Second
	statusBytes = 64 << 20
	mostGone    = 256
	gonePath    = "/v1/replicas/gone"
)

// Replica is a member of the group, or one that has lately left it.
type Replica struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	// State is "up", "unreachable" or "gone".
	State   string `json:"state"`
	Standby bool   `json:"standby,omitempty"`
	// Error says why it is unreachable, and GoneAt when it was first missed.
	Error  string    `json:"error,omitempty"`
	GoneAt time.Time `json:"gone_at,omitzero"`
	// Status is nil unless it is up.
	Status *engine.Status `json:"status,omitempty"`
}

// Roster knows a pipeline's replicas, and remembers those that left. It is safe for concurrent use.
type Roster struct {
	Pipeline string
	Client   *Client
	// Find lists the group's members now.
	Find    func(context.Context) ([]state.Member, error)
	GoneFor time.Duration

	mu   sync.Mutex
	last []state.Member
	gone []Replica
	// told is set once a member has been asked who left before this roster began.
	told atomic.Bool
}

// listing is the reply of /v1/replicas.
type listing struct {
	Replicas []Replica `json:"replicas"`
}

// NameOf returns what a member is called.
func NameOf(m state.Member) string { return cmp.Or(m.Name, m.Address, m.Writer) }

// Note takes in the group's members as they are now.
func (r *Roster) Note(members []state.Member) {
	among := func(all []state.Member, m state.Member) bool {
		return slices.ContainsFunc(all, func(o state.Member) bool { return NameOf(o) == NameOf(m) && o.Address == m.Address })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.last {
		if !among(members, m) {
			r.gone = append(r.gone, Replica{Name: NameOf(m), Address: m.Address, State: Gone, GoneAt: time.Now().UTC()})
		}
	}
	r.gone = slices.DeleteFunc(r.gone[max(0, len(r.gone)-mostGone):], func(g Replica) bool {
		back := slices.ContainsFunc(members, func(m state.Member) bool { return NameOf(m) == g.Name && !among(r.last, m) })
		return back || time.Since(g.GoneAt) >= r.GoneFor
	})
	r.last = members
}

// Members lists the group. A broker does not describe members during a rebalance, so after a short wait those
// of the last listing stand in.
func (r *Roster) Members(ctx context.Context) ([]state.Member, error) {
	r.mu.Lock()
	last := r.last
	r.mu.Unlock()
	if len(last) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, statusWait)
		defer cancel()
	}
	members, err := r.Find(ctx)
	undescribed := slices.ContainsFunc(members, func(m state.Member) bool { return reflect.DeepEqual(m, state.Member{Writer: m.Writer}) })
	if len(last) > 0 && (undescribed || err != nil && ctx.Err() != nil) {
		return last, nil
	}
	if err != nil {
		return nil, fmt.Errorf("find the replicas of %s: %w", r.Pipeline, err)
	}
	r.Note(members)
	return members, nil
}

// Replicas asks every member for its status, and adds those that are gone. They are in order of name.
func (r *Roster) Replicas(ctx context.Context) ([]Replica, error) {
	members, err := r.Members(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	all := make([]Replica, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { all[i] = r.describe(ctx, m) })
	}
	if !r.told.Swap(true) {
		for _, m := range members {
			asking.Go(func() { r.learnGone(ctx, m) })
		}
	}
	asking.Wait()
	all = append(all, r.left()...)
	slices.SortStableFunc(all, func(a, b Replica) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address)) })
	return all, nil
}

// learnGone takes over those that a member has seen leave. One that does not answer has none to add.
func (r *Roster) learnGone(ctx context.Context, from state.Member) {
	known, err := Call[listing](ctx, r.Client, from.Address, gonePath, nil, statusBytes)
	if err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range known.Replicas {
		listed := slices.ContainsFunc(r.gone, func(o Replica) bool { return o.Name == g.Name && o.Address == g.Address })
		back := slices.ContainsFunc(r.last, func(m state.Member) bool { return NameOf(m) == g.Name })
		if !listed && !back && time.Since(g.GoneAt) < r.GoneFor {
			r.gone = append(r.gone, g)
		}
	}
}

// left returns those that are gone.
func (r *Roster) left() []Replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]Replica{}, r.gone...)
}

func (r *Roster) describe(ctx context.Context, m state.Member) Replica {
	replica := Replica{Name: NameOf(m), Address: m.Address, State: Unreachable, Standby: m.Standby}
	switch status, err := Call[engine.Status](ctx, r.Client, m.Address, "/v1/status", nil, statusBytes); {
	case err != nil:
		replica.Error = err.Error()
	case status.Pipeline != r.Pipeline:
		replica.Error = fmt.Sprintf("its address now serves the pipeline %q", status.Pipeline)
	default:
		replica.State, replica.Status = Up, status
	}
	return replica
}
