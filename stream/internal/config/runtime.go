package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/stream/internal/operator"
)

// Batch is the `batch` block.
type Batch struct {
	Interval time.Duration `yaml:"interval"`
}

// State is the `state` block.
type State struct {
	// Dir is absolute.
	Dir    string        `yaml:"dir"`
	Memory formats.Bytes `yaml:"memory"`
	Shards int           `yaml:"shards"`
	// Checkpoints is the directory log's URL or absolute path. It is empty if commits go to Kafka.
	Checkpoints string `yaml:"checkpoints"`
	// S3, Azure and HDFS have the settings for a URL there, or are nil.
	S3    formats.Options `yaml:"s3"`
	Azure formats.Options `yaml:"azure"`
	HDFS  formats.Options `yaml:"hdfs"`
}

// Rejects is the `rejects` block.
type Rejects struct {
	Max Share `yaml:"max"`
	// Over is the number of records that Max is judged on.
	Over int `yaml:"over"`
	// Retention applies to the topic that weir creates for rejects.
	Retention orNever `yaml:"retention"`
}

// Share is a fraction from 0 to 1, written as a percentage. The word never is 1, which nothing exceeds.
type Share float64

// UnmarshalText reads "50%" or "never".
func (s *Share) UnmarshalText(text []byte) error {
	if string(text) == "never" {
		*s = 1
		return nil
	}
	number, isPercent := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if *s = Share(value / 100); isPercent && err == nil && value >= 0 && value <= 100 {
		return nil
	}
	return errors.New("expected never, or a share from 0% to 100%, with its % sign")
}

var (
	defaultBatch   = Batch{Interval: time.Second}
	defaultState   = State{Memory: 512 << 20, Shards: 8}
	defaultRejects = Rejects{Max: 0.5, Over: 1000, Retention: orNever(30 * 24 * time.Hour)}
)

func (p *Pipeline) checkLimits() error {
	const mostOver = 10_000_000
	switch {
	case p.Batch.Interval < time.Millisecond:
		return p.Node.Errorf("batch.interval", "the interval must be at least 1ms")
	case p.State.Shards < 1 || p.State.Shards > operator.KeyGroups:
		return p.Node.Errorf("state.shards", "there must be from 1 to %d shards", operator.KeyGroups)
	case p.State.Memory < 1<<10:
		return p.Node.Errorf("state.memory", "the memory must be at least 1KiB; write it with a unit, as in 512MiB")
	case p.Rejects.Over < 1 || p.Rejects.Over > mostOver:
		return p.Node.Errorf("rejects.over", "this must be from 1 to %d records", mostOver)
	case p.Rejects.Retention < orNever(time.Second):
		return p.Node.Errorf("rejects.retention", "the retention must be at least 1s")
	}
	return nil
}

// placeState resolves the state directory, and decides where commits go.
func (p *Pipeline) placeState() error {
	s := &p.State
	if strings.Contains(s.Dir, "://") {
		return p.Node.Errorf("state.dir", "this is a local directory; a URL goes in state.checkpoints")
	}
	s.Dir = p.Node.Path(cmp.Or(s.Dir, filepath.Join(".weir", p.Name)))
	if s.Checkpoints == "" && p.Kafka == nil {
		if remote := p.firstRemote(); remote != nil {
			return remote.Node.Errorf("", "the pipeline needs a place for its commits, since this is not local: "+
				"add a top-level kafka: {brokers: [HOST:PORT]}, or state: {checkpoints: DIR_OR_URL}")
		}
		s.Checkpoints = p.Name + "-checkpoints"
	}
	s.Checkpoints = blob.Resolve(s.Checkpoints, p.Node)
	if err := s.CheckDir(s.Dir); err != nil {
		return p.Node.Errorf("state.dir", "%w", err)
	}
	return nil
}

// CheckDir refuses a state directory that holds the checkpoints, which are the only durable copy of the state.
func (s State) CheckDir(dir string) error {
	commits := strings.TrimPrefix(s.Checkpoints, "file://")
	if !filepath.IsAbs(commits) {
		return nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if inside, err := filepath.Rel(dir, commits); err == nil && filepath.IsLocal(inside) {
		return fmt.Errorf("this directory may be wiped at any time, and holds state.checkpoints, %s; put the two side by side", commits)
	}
	return nil
}

// remoteTypes are never local, and need not have a URL that says so.
var remoteTypes = []string{"kafka", "kinesis", "firehose", "eventhubs", "mapr", "hive", "snowflake"}

// firstRemote returns a source or sink that reaches beyond this machine's disk, or nil.
func (p *Pipeline) firstRemote() *Endpoint {
	var all []*Endpoint
	for _, s := range p.Sources {
		all = append(all, &s.Endpoint)
	}
	for _, s := range p.Sinks {
		all = append(all, &s.Endpoint)
	}
	for _, e := range all {
		scheme, _, isURL := strings.Cut(e.Setting("url"), "://")
		if slices.Contains(remoteTypes, e.Type) || isURL && scheme != "file" && scheme != "sqlite" {
			return e
		}
	}
	return nil
}

// Setting returns the text of one of the connector's keys, or "".
func (e *Endpoint) Setting(key string) string {
	if node := e.Options.Get(key); node != nil {
		text, _ := node.Text()
		return text
	}
	return ""
}
