package stream

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/stream/internal/admin"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/group"
	"github.com/weirstream/weir/stream/internal/live"
)

// QueryRequest is a query over live state, as POST /v1/query takes it.
type QueryRequest struct {
	SQL string `json:"sql"`
	// After lists records whose effects the answer must hold.
	After []QueryOffset `json:"after,omitempty"`
	// WaitForAll takes the place of admin.query.wait_for_all, unless it is nil.
	WaitForAll *bool `json:"wait_for_all,omitempty"`
}

// QueryOffset names a record. Topic may also be the name of a source.
type QueryOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// QueryAnswer is the result of a QueryRequest.
type QueryAnswer struct {
	Columns []Column `json:"columns"`
	// Rows are JSON objects.
	Rows []json.RawMessage `json:"rows"`
	// Partial tells that the rows were made without the shards in Missing.
	Partial bool            `json:"partial"`
	Missing []MissingShards `json:"missing,omitempty"`
}

// MissingShards lists the shards of one pipeline that no replica answered for.
type MissingShards struct {
	Pipeline string `json:"pipeline"`
	Shards   []int  `json:"shards"`
	Reason   string `json:"reason"`
}

// Query runs SQL over the committed open groups of the running replicas, within the limits of admin.query.
// It can read the pipelines of admin.query.pipelines and the others as PIPELINE.QUERY. A mistake in the
// request matches ErrInvalid. It may be called from any goroutine.
func (p *Pipeline) Query(ctx context.Context, request QueryRequest, others ...*Pipeline) (answer *QueryAnswer, err error) {
	defer p.finish(&err)
	c, err := p.coordinator(others)
	if err != nil {
		return nil, err
	}
	asked := live.Request{SQL: request.SQL, WaitForAll: request.WaitForAll}
	for _, offset := range request.After {
		asked.After = append(asked.After, live.Offset(offset))
	}
	got, err := c.Query(ctx, asked)
	if refusal, ok := errors.AsType[*admin.Refusal](err); ok && refusal.Status == http.StatusBadRequest {
		return nil, invalidError{err}
	} else if err != nil {
		return nil, err
	}
	answer = &QueryAnswer{Rows: got.Rows, Partial: got.Partial}
	for _, column := range got.Columns {
		answer.Columns = append(answer.Columns, Column{Name: column.Name, Type: column.Type})
	}
	for _, missing := range got.Missing {
		answer.Missing = append(answer.Missing, MissingShards(missing))
	}
	return answer, nil
}

func (p *Pipeline) coordinator(others []*Pipeline) (*live.Coordinator, error) {
	all := append([]*Pipeline{p}, others...)
	for _, path := range p.config.Admin.Query.Pipelines {
		other, err := p.loadPeer(p.config.Node.Path(path))
		if err != nil {
			return nil, invalidError{p.config.Node.Errorf("admin.query.pipelines", "%w", err)}
		}
		all = append(all, other)
	}
	rows, err := jsonWriter(p.options.Formats)
	if err != nil {
		return nil, err
	}
	c := &live.Coordinator{Settings: p.config.Admin.Query, Location: p.config.Location, JSON: rows, Quote: quoteMistake, Logger: p.options.Logger}
	c.Hide = func(text string) string {
		for _, each := range all {
			text = each.secrets.Text(text)
		}
		return text
	}
	for i, each := range all {
		if at := slices.IndexFunc(all[:i], func(o *Pipeline) bool { return strings.EqualFold(o.Name(), each.Name()) }); at >= 0 {
			if all[at].log.String() == each.log.String() {
				continue
			}
			return nil, invalidf("%s and %s are both called %s, so a query could not tell them apart", all[at].path, each.path, each.Name())
		}
		way := live.Pipeline{Roster: each.roster, OpenLog: each.log.reader}
		if each.config.KafkaLog() {
			way.ShuffleEnds = func(ctx context.Context, shards int) ([]int64, error) {
				return group.ShuffleEnds(ctx, each.config.Kafka, shards)
			}
		}
		c.Pipelines = append(c.Pipelines, way)
	}
	return c, nil
}

// loadPeer reads enough of another pipeline's file to find its replicas.
func (p *Pipeline) loadPeer(path string) (*Pipeline, error) {
	root, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	other := &Pipeline{path: path, secrets: root.Secrets(), options: p.options}
	if other.config, err = config.Parse(root); err == nil {
		other.log, err = logOf(other.config)
	}
	if err != nil {
		return nil, other.secrets.Error(err)
	}
	other.roster = other.newRoster()
	return other, nil
}

// takeQueries is a replica that holds no tasks. It stays out of the group, so it causes no rebalance.
func (p *Pipeline) takeQueries(ctx context.Context, limit time.Duration) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	defer every(ctx, 5*time.Second, func(ctx context.Context) { _, _ = p.roster.Members(ctx) })()
	<-ctx.Done()
}

// serveOthers is the overview of a replica that holds no tasks, and so has nothing of its own to tell.
func (p *Pipeline) serveOthers(w http.ResponseWriter, r *http.Request) {
	overview, err := p.Overview(r.Context())
	if err != nil {
		admin.Reply(w, http.StatusServiceUnavailable, admin.Refusal{Message: err.Error()})
		return
	}
	admin.Reply(w, http.StatusOK, overview)
}
