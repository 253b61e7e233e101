package stream

import (
	"context"
	"fmt"

	"github.com/weirstream/weir/stream/internal/assemble"
)

// HookDescription describes a hook.
type HookDescription struct {
	// Name has its number and its moment.
	Name string `json:"name"`
	// For names the sources and sinks that it applies to.
	For    string `json:"for,omitempty"`
	Runs   string `json:"runs"`
	Policy string `json:"policy"`

	_ growing
}

func (p *Pipeline) describeHooks(a *assemble.Assembly) (described []HookDescription) {
	for _, h := range a.Hooks.Hooks() {
		described = append(described, HookDescription{Name: h.Title(), For: h.Applies(), Runs: p.secrets.Text(h.Runs()), Policy: h.Policy()})
	}
	return described
}

// startup runs the hooks of that moment. It comes before any schema is read, since they may create its table.
// It reports false if the run is not to go on.
func (p *Pipeline) startup(ctx context.Context, o RunOptions) (_ bool, err error) {
	if p.config.Hooks == nil {
		return true, nil
	}
	a, err := p.assemble(ctx, false)
	if err != nil {
		return false, err
	}
	defer a.Close()
	limited, explain := a.Engine.Outages.Limit(ctx, o.until(), p.status)
	defer explain(&err)
	if o.MaxRuntime > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.MaxRuntime)
		defer cancel()
	}
	switch err = a.Hooks.Startup(limited); {
	case err == nil || limited.Err() == nil:
		return err == nil, err
	case ctx.Err() == nil || o.Once || o.Drain:
		return false, fmt.Errorf("stopped before the startup hooks were done: %w", err)
	}
	return false, nil
}
