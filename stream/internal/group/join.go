package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
)

// heartbeatEvery is short because a heartbeat is the only way to learn of a rebalance.
const heartbeatEvery = 300 * time.Millisecond

// run keeps the session in the group, from its first offer until ctx or the session ends.
func (m *member) run(ctx context.Context) {
	m.mu.Lock()
	err := m.changed.Await(ctx, &m.mu, func() bool { return m.rejoin })
	m.mu.Unlock()
	heard := time.Now()
	for tries := 0; err == nil; {
		err = m.client.Explain(m.step(ctx), m.acl())
		_, refused := errors.AsType[*kerr.Error](err)
		switch {
		case err == nil:
			heard, tries = time.Now(), 0
		case isRebalance(err):
			m.wantRejoin()
			heard, err = time.Now(), nil
		case errors.Is(err, state.ErrFenced) || errors.Is(err, connectors.ErrPermanent) || refused && !kerr.IsRetriable(err):
		case time.Since(heard) < max(m.config().SessionTimeout, kafka.RequestTimeout) && sleep.For(ctx, kafka.Backoff(tries)):
			tries, err = tries+1, nil
		}
	}
	if ctx.Err() == nil {
		m.end(m.judge(err))
		m.session.Wake()
	}
}

func (m *member) wantRejoin() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejoin = true
}

// step waits for the next heartbeat or for a reason to join, and does that.
func (m *member) step(ctx context.Context) error {
	pause, cancel := context.WithTimeout(ctx, min(heartbeatEvery, m.config().SessionTimeout/4))
	defer cancel()
	m.mu.Lock()
	_ = m.changed.Await(pause, &m.mu, func() bool { return m.rejoin }) // Running out is the usual way.
	rejoin, at := m.rejoin, m.standing
	m.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !rejoin {
		ctx, cancel := context.WithTimeout(ctx, min(m.config().SessionTimeout/2, kafka.RequestTimeout))
		defer cancel()
		return m.heartbeat(ctx, at)
	}
	err := m.join(ctx)
	if err != nil {
		m.wantRejoin()
	}
	// The member id of an earlier session may have expired, and then nothing is lost.
	if errors.Is(err, kerr.UnknownMemberID) {
		if m.replica.identity().setMember(""); at.generation == 0 {
			return nil
		}
	}
	return err
}

func (m *member) heartbeat(ctx context.Context, at standing) error {
	req := &kmsg.HeartbeatRequest{Group: m.config().Group, Generation: at.generation, MemberID: at.member, InstanceID: m.instanceID()}
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// nextRequest describes the session as it is now. A later change asks for another join.
func (m *member) nextRequest() *request {
	preferred := m.replica.identity().get().Preferred
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tickets++
	m.rejoin = false
	return &request{
		peer: m.self, Ticket: m.tickets, Plan: m.session.Plan, Started: m.replica.started.UnixNano(), Seats: m.seats,
		Offered: m.offered, Owned: m.owned, Leaving: m.leaving, Generation: m.joined, Preferred: preferred, Cold: m.cold,
	}
}

// join takes part in one rebalance.
func (m *member) join(ctx context.Context) error {
	sent := m.nextRequest()
	if shards := sent.Offered.filter(state.Unit.IsShard); len(shards) > 0 {
		if err := m.prepare(ctx, int(shards[len(shards)-1].Partition)+1); err != nil {
			return err
		}
	}
	joined, err := m.requestJoin(ctx, sent)
	if err != nil {
		return err
	}
	at := standing{joined.MemberID, joined.Generation}
	if err := m.enter(sent, at); err != nil {
		return err
	}
	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.Generation, req.MemberID, req.InstanceID = m.config().Group, at.generation, at.member, m.instanceID()
	req.ProtocolType, req.Protocol = new(protocolType), new(protocolName)
	if joined.LeaderID == joined.MemberID && !joined.SkipAssignment {
		if req.GroupAssignment, err = m.lead(joined); err != nil {
			return err
		}
	}
	synced, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(synced.ErrorCode); err != nil {
		return err
	}
	given, err := decodeShare(synced.MemberAssignment)
	if err != nil {
		return err
	}
	return m.accept(sent, at, given)
}

func (m *member) requestJoin(ctx context.Context, sent *request) (*kmsg.JoinGroupResponse, error) {
	config, identity := m.config(), m.replica.identity()
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group, req.InstanceID, req.ProtocolType = config.Group, m.instanceID(), protocolType
	// A member joins again within a heartbeat whatever it is doing, so it needs no longer than its session.
	req.SessionTimeoutMillis = int32(config.SessionTimeout.Milliseconds())
	req.RebalanceTimeoutMillis = req.SessionTimeoutMillis
	req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: encodeRequest(config, sent)}}
	for {
		req.MemberID = identity.get().Member
		resp, err := req.RequestWith(ctx, m.client)
		if err != nil {
			return nil, err
		}
		err = kerr.ErrorForCode(resp.ErrorCode)
		named := errors.Is(err, kerr.MemberIDRequired)
		if err == nil || named {
			identity.setMember(resp.MemberID)
		}
		if !named {
			return resp, err
		}
	}
}

// enter checks that the session has missed no generation since its last share.
func (m *member) enter(sent *request, at standing) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if was := m.standing; was.generation > 0 && (at.member != was.member || at.generation <= was.generation || !sent.continues(at.generation)) {
		return m.missedRebalance()
	}
	m.joined = at.generation
	return nil
}

func (m *member) missedRebalance() error {
	return fmt.Errorf("%w: group %s rebalanced without it", state.ErrFenced, m.config().Group)
}

func (m *member) lead(joined *kmsg.JoinGroupResponse) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	requests := make([]*request, len(joined.Members))
	for i, other := range joined.Members {
		var err error
		if requests[i], err = decodeRequest(other.ProtocolMetadata); err != nil {
			return nil, fmt.Errorf("member %s speaks a protocol that this version cannot read: %w", other.MemberID, err)
		}
	}
	assignments := make([]kmsg.SyncGroupRequestGroupAssignment, len(requests))
	for i, s := range balance(joined.Generation, requests) {
		assignments[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: joined.Members[i].MemberID, MemberAssignment: encodeShare(m.config(), s)}
	}
	return assignments, nil
}

// accept takes up a share. A static member that has just restarted is handed
// its predecessor's, with no rebalance: that one it ignores, and joins again.
func (m *member) accept(sent *request, at standing, given *share) error {
	m.mu.Lock()
	if given.Writer != sent.Writer || given.Ticket != sent.Ticket {
		defer m.mu.Unlock()
		if m.rejoin = true; m.standing.generation > 0 {
			return m.missedRebalance()
		}
		return nil
	}
	m.leaving = sortedUnits(slices.Concat(m.leaving, m.owned.without(given.Units)))
	m.owned = given.Units.without(m.leaving)
	before := m.roster
	m.standing, m.roster, m.seats, m.incoming = at, given.Roster, given.Seats, given.Incoming
	m.changed.Notify()
	m.mu.Unlock()

	m.replica.options.Logger.Debug("rebalanced", "generation", at.generation, "members", len(given.Roster), "units", len(given.Units))
	m.session.Wake()
	if len(given.Units) > 0 {
		m.replica.identity().prefer(given.Units)
	}
	for _, p := range before {
		if !m.inRoster(p.Transaction) {
			m.departed(p.Transaction)
		}
	}
	return nil
}

// leave is called once run has returned.
func (m *member) leave(ctx context.Context) error {
	id := m.replica.identity().get().Member
	if id == "" {
		return nil
	}
	err := m.client.Do(ctx, m.acl(), func(ctx context.Context) error {
		req := &kmsg.LeaveGroupRequest{Group: m.config().Group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id, InstanceID: m.instanceID()}}}
		resp, err := req.RequestWith(ctx, m.client)
		if err != nil {
			return err
		}
		for _, left := range resp.Members {
			resp.ErrorCode = cmp.Or(resp.ErrorCode, left.ErrorCode)
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err != nil && !errors.Is(err, kerr.UnknownMemberID) && !errors.Is(err, kerr.FencedInstanceID) {
		return err
	}
	m.replica.identity().setMember("")
	return nil
}
