package stream

import (
	"context"

	"github.com/weirstream/weir/internal/telemetry"
	"github.com/weirstream/weir/stream/internal/admin"
)

// export starts whatever the OTEL_ variables ask for. The caller closes it.
func (p *Pipeline) export(ctx context.Context) (*telemetry.Export, error) {
	export := telemetry.StartExport(ctx, p.Name(), p.options.Logger)
	if export.Meter != nil {
		if err := admin.Observe(export.Meter, p.status); err != nil {
			export.Close()
			return nil, err
		}
	}
	return export, nil
}
