package stream

import (
	"cmp"

	"github.com/weirstream/weir/stream/internal/settings"
)

// LevelData is the log level below debug. It shows a few rows of each step.
const LevelData = settings.LevelData

// Setting is one live setting of one stream.
type Setting struct {
	// Kind is "source", "sink" or "topic".
	Kind   string `json:"kind"`
	Stream string `json:"stream"`
	Key    string `json:"key"`
	Value  string `json:"value"`
	// From is the file and line that give it. Where it is empty, Value says what holds instead.
	From string `json:"from,omitempty"`

	_ growing
}

// Settings reads settings.dir, and lists each value in force. The values of the good files come also with an error.
func (p *Pipeline) Settings() (list []Setting, err error) {
	defer p.finish(&err)
	if p.config.Settings == nil {
		return nil, invalidf("the pipeline has no live settings; add settings: {dir: settings}, and a file settings/defaults.yaml")
	}
	err = p.readSettings()
	for _, v := range p.config.Settings.Current().Values() {
		list = append(list, Setting{Kind: string(v.Kind), Stream: v.Stream, Key: v.Key, Value: v.Text, From: v.From})
	}
	return list, err
}

// readSettings reads the directory for the first time, when a bad file has no good values to keep.
func (p *Pipeline) readSettings() error {
	if _, err := p.config.Settings.Read(); err != nil {
		return invalidError{err}
	}
	if home := p.config.Kafka; home != nil {
		defaults := p.config.Settings.Current().Of(settings.Sink, "").Connector
		home.Internal.Replication = cmp.Or(home.Internal.Replication, defaults.Replication)
		home.Internal.MinInsync = cmp.Or(home.Internal.MinInsync, defaults.MinInsync)
	}
	return nil
}
