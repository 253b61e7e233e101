package stream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/engine"
)

const againstLive = "live"

type (
	// Review is what a pipeline makes of the state that an earlier version left.
	Review = engine.Review
	// Verdict is what an edit does to one query or source.
	Verdict = engine.Verdict
)

// described returns the engine's configuration, with what the file says of each source.
func (p *Pipeline) described(a *assemble.Assembly) engine.Config {
	cfg := a.Engine
	cfg.Sources = slices.Clone(cfg.Sources)
	hash := sha256.New()
	for i, s := range p.config.Sources {
		d := engine.Described{Source: cfg.Sources[i].Connector, Topics: topicsOf(s)}
		if d.Input = "topic " + strings.Join(d.Topics, ", "); d.Topics == nil {
			d.Input = p.secrets.Text(s.Type + " " + written(s.Options, "pattern", "url", "glob", "stream"))
		}
		if d.Format = cmp.Or(assemble.FormatName(s.Format), "json"); s.Format != nil && s.Format.Kind() == options.Mapping {
			d.Format = p.secrets.Text(written(s.Format))
		}
		cfg.Sources[i].Connector = d
		fmt.Fprintf(hash, "%q %q\n", d.Topics, s.Setting("pattern"))
		if stream := s.Setting("stream"); stream != "" {
			fmt.Fprintf(hash, "%q\n", stream)
		}
	}
	for _, s := range p.config.Sinks {
		fmt.Fprintf(hash, "%q %q %q\n", s.Type, s.Setting("topic"), s.Setting("table"))
		// Other URLs may hold a password, which replicas change in turn.
		if s.Type == "files" || s.Type == "delta" || s.Type == "hive" {
			fmt.Fprintf(hash, "%q\n", s.Setting("url"))
		}
	}
	// Replicas that read or write different things must not share work either: each would take the
	// other's partitions for lost, and fail to publish its files.
	cfg.PlanID += fmt.Sprintf("%.4x", hash.Sum(nil))
	return cfg
}

// topicsOf returns the topics that a source lists, in order, or nil.
func topicsOf(s *config.Source) (topics []string) {
	for _, node := range []*options.Node{s.Options.Get("topic"), s.Options.Get("topics")} {
		if node == nil {
			continue
		}
		for _, item := range append([]*options.Node{node}, node.Children()...) {
			if text, ok := item.Text(); ok && text != "" {
				topics = append(topics, text)
			}
		}
	}
	slices.Sort(topics)
	return topics
}

// written returns a node in one line, whatever its layout in the file. Keys, if any, choose among its own.
func written(node *options.Node, keys ...string) string {
	if text, ok := node.Text(); ok {
		return text
	}
	var parts []string
	for _, child := range node.Children() {
		if node.Kind() == options.List {
			parts = append(parts, written(child))
		} else if len(keys) == 0 || slices.Contains(keys, child.Key()) {
			parts = append(parts, child.Key()+": "+written(child))
		}
	}
	if node.Kind() == options.List {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, ", ") + "}"
}

// review judges the pipeline against the state of the live one, or the state that an old file would leave.
func (p *Pipeline) review(ctx context.Context, a *assemble.Assembly, o CheckOptions) (*Review, error) {
	if a.Engine.Plan == nil {
		return nil, invalidf("the queries cannot be compared without a schema that needs a connection; add --connect")
	}
	var stored *state.Pipeline
	var err error
	absent := fmt.Sprintf("there is no checkpoint in %s", p.log)
	if o.Against == againstLive {
		stored, err = p.committed(ctx)
	} else {
		stored, err = p.imagine(ctx, o)
		absent = fmt.Sprintf("%s commits under another name or in another place, so none of its state is found", o.Against)
	}
	if err != nil {
		return nil, err
	}
	review := engine.Judge(p.described(a), cmp.Or(stored, &state.Pipeline{}))
	switch {
	case stored == nil:
		review.Warnings = append(review.Warnings, absent+": this is a first run, and each source begins at its start setting")
	case stored.Shards != p.config.State.Shards:
		review.Warnings = append(review.Warnings, fmt.Sprintf("state.shards applies only to a new pipeline; this one keeps its %d", stored.Shards))
	}
	for _, verdicts := range [][]Verdict{review.Queries, review.Sources, {{Warnings: review.Warnings}}} {
		for i, v := range verdicts {
			verdicts[i].Reason = p.secrets.Text(v.Reason)
			for j, warning := range v.Warnings {
				v.Warnings[j] = p.secrets.Text(warning)
			}
		}
	}
	return &review, nil
}

// imagine returns the checkpoint that an old file would leave, or nil if this one would not find it.
func (p *Pipeline) imagine(ctx context.Context, o CheckOptions) (_ *state.Pipeline, err error) {
	root, err := config.Read(o.Against)
	if err != nil {
		return nil, invalidf("--against takes live or the old pipeline file: %w", err)
	}
	old := &Pipeline{path: o.Against, secrets: root.Secrets(), options: p.options}
	defer old.finish(&err)
	if err := old.load(root); err != nil {
		return nil, invalidError{err}
	}
	a, err := old.assemble(ctx, o.Connect)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	if a.Engine.Plan == nil {
		return nil, invalidf("%s has a schema that needs a connection; add --connect", o.Against)
	}
	// The old file may be a copy that lies elsewhere, so its relative paths are read as if it lay beside this one.
	beside := func(text string) string {
		from, to := root.Path(".")+string(filepath.Separator), p.config.Node.Path(".")+string(filepath.Separator)
		if strings.Contains(text, to) && strings.HasPrefix(to, from) {
			return text
		}
		return strings.Replace(text, from, to, 1)
	}
	// Other brokers may be the same cluster, so only the topics' names tell.
	sameTopics := old.config.KafkaLog() && p.config.KafkaLog() && old.config.Kafka.Internal.Prefix == p.config.Kafka.Internal.Prefix
	if place := old.log.String(); !sameTopics && place != p.log.String() && beside(place) != p.log.String() {
		return nil, nil
	}
	stored := engine.Imagine(old.described(a))
	for i, s := range a.Sinks {
		if sink := stored.Design.Sinks[a.Engine.Plan.Sinks[i].Name]; !filepath.IsAbs(s.Setting("url")) || s.Name == s.From {
			sink.Target = beside(sink.Target)
			stored.Design.Sinks[a.Engine.Plan.Sinks[i].Name] = sink
		}
	}
	return stored, nil
}
