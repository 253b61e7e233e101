package hooks

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/feed"
	"github.com/weirstream/weir/stream/internal/config"
)

// bulk is the source `type: bulk`. It has no records. It is a source so that one replica
// at a time owns it, and so that --once waits for it. Its only state is the directory.
type bulk struct {
	place
	Glob   string         `yaml:"glob"`
	Every  time.Duration  `yaml:"every"`
	Settle *time.Duration `yaml:"settle"`

	loader *loader
	search blob.Search
	// turn is held by the one watcher that may load. Another may still be finishing its files.
	turn sync.Mutex
}

// BulkType returns the source `type: bulk`, whose files a file_published hook loads.
func (s *Set) BulkType() connectors.SourceType {
	return connectors.SourceType{Name: config.Bulk, New: s.newBulk}
}

func (s *Set) newBulk(spec connectors.SourceSpec) (connectors.Source, error) {
	b := &bulk{Glob: "*", Every: time.Second}
	err := spec.Options.Decode(b)
	if err != nil {
		return nil, err
	}
	o := s.owner("source", spec.Name)
	node := s.pipeline.Sources[slices.IndexFunc(s.pipeline.Sources, func(s *config.Source) bool { return s.Name == spec.Name })].Node
	for _, key := range []string{"format", "schema", "watermark"} {
		if node.Get(key) != nil {
			return nil, node.Errorf(key, "weir does not read the rows of a bulk source; remove this, or use type: files")
		}
	}
	_, badGlob := path.Match(b.Glob, "")
	switch {
	case badGlob != nil || b.Glob == "" || strings.HasPrefix(b.Glob, "/") || strings.ContainsAny(b.Glob, "{}"):
		return nil, spec.Options.Errorf("glob", `glob must be a pattern below url, such as "*.csv", "*/sales-*.csv" or "**/*.csv"`)
	case strings.Contains(b.URL, "*"):
		return nil, spec.Options.Errorf("url", "url is the directory alone; put the pattern in glob")
	case b.Every <= 0:
		return nil, spec.Options.Errorf("every", "every must be above zero")
	case o.first(published) == nil:
		return nil, spec.Options.Errorf("", `nothing loads these files; add hooks: [{when: file_published, source: %s, exec: [./load.sh, ":path"]}]`, spec.Name)
	case !o.first(published).Delete:
		return nil, o.first(published).node.Errorf("delete", "a bulk source would load a file that stays for ever; to keep it, move it in a load_succeeded hook")
	}
	if b.loader, err = newLoader(o, b.place, spec.Options); err != nil {
		return nil, err
	}
	glob := strings.Split(b.Glob, "/")
	b.search = blob.Search{
		Glob: glob, Logger: s.options.Logger.With("source", spec.Name),
		Takes: func(name string) bool { return feed.Takes(glob, name) },
		Shuns: func(dir string) bool { return feed.Hidden(path.Base(dir)) },
	}
	if b.Settle == nil {
		if b.Settle = new(time.Second); blob.AppearsWhole(b.loader.store) {
			*b.Settle = 0
		}
	}
	return b, nil
}

func (b *bulk) Check(ctx context.Context) error {
	if err := b.loader.store.Check(ctx, false); err != nil {
		return err
	}
	return b.loader.store.Check(ctx, true)
}

func (b *bulk) Close() error {
	b.loader.close()
	return nil
}

// CountFiles says how many files have been loaded or set aside, and how many of them set aside.
func (b *bulk) CountFiles() (all, failed int64) {
	failed = b.loader.refused.Load()
	return b.loader.loaded.Load() + failed, failed
}

func (*bulk) Provision(context.Context) error { return nil }

func (b *bulk) Requirements() []connectors.Requirement {
	if policy := b.loader.store.Policy(true); policy != "" {
		return []connectors.Requirement{{Kind: "iam", Text: policy}}
	}
	return nil
}

func (b *bulk) Partitions(context.Context) ([]connectors.Partition, error) {
	return []connectors.Partition{{Topic: b.loader.name}}, nil
}

func (*bulk) Locate(_ context.Context, partitions []connectors.Partition, _ string) ([]connectors.Position, error) {
	return make([]connectors.Position, len(partitions)), nil
}

func (*bulk) Extents(_ context.Context, partitions []connectors.Partition) ([]connectors.Extent, error) {
	return slices.Repeat([]connectors.Extent{{Stable: connectors.OpenEnd}}, len(partitions)), nil
}

// list returns the files that wait, oldest first.
func (b *bulk) list(ctx context.Context) ([]blob.Object, error) {
	listed, err := b.search.List(ctx, b.loader.store)
	listed = b.search.Inputs(listed)
	slices.SortStableFunc(listed, func(a, b blob.Object) int { return a.Modified.Compare(b.Modified) })
	return listed, err
}
