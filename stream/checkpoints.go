package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/state"
)

// Checkpoint is one stored checkpoint.
type Checkpoint struct {
	// Key is "pipeline", "source/NAME/TOPIC/PARTITION" or "shard/N".
	Key string `json:"key"`
	// Bytes is its size as stored.
	Bytes int `json:"bytes"`
	// Epoch counts the task's owners. Writer is the last of them, and Time when it wrote.
	Epoch  int64     `json:"epoch"`
	Writer string    `json:"writer,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Content is all that it holds, in the stored format's own terms, less the file's secrets.
	Content json.RawMessage `json:"content"`
}

// Checkpoints lists the current checkpoints, by key.
func (p *Pipeline) Checkpoints(ctx context.Context) (list []Checkpoint, err error) {
	defer p.finish(&err)
	stored, err := p.stored(ctx)
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, fmt.Errorf("%w (looked in %s)", ErrNoCheckpoint, p.log)
	}
	for _, key := range slices.SortedFunc(maps.Keys(stored), compareKeys) {
		var progress state.Progress
		content, err := state.Unframe(stored[key])
		if err == nil {
			err = json.Unmarshal(content, &progress)
		}
		if err != nil {
			return nil, fmt.Errorf("checkpoint %q: %w", key, err)
		}
		list = append(list, Checkpoint{key, len(stored[key]), progress.Epoch, progress.Writer, progress.Time, p.hideInJSON(content)})
	}
	return list, nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// hideInJSON hides the secrets in each string, since a text may have been stored before it was known for one.
// Searching the whole text would miss a secret that is escaped, and could mask a number.
func (p *Pipeline) hideInJSON(content []byte) []byte {
	return jsonString.ReplaceAllFunc(content, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // the content has been parsed whole
		if hidden := p.secrets.Text(text); hidden != text {
			quoted, _ = json.Marshal(hidden)
		}
		return quoted
	})
}

// compareKeys puts shard/2 before shard/10.
func compareKeys(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), cmp.Compare(a, b))
}

// stored returns the current checkpoints as they are in the log.
func (p *Pipeline) stored(ctx context.Context) (map[string][]byte, error) {
	log, err := p.log.reader(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := log.Sync(ctx); err != nil {
		return nil, err
	}
	stored := map[string][]byte{}
	for _, entry := range log.Changes() {
		if stored[entry.Key] = entry.Value; entry.Value == nil {
			delete(stored, entry.Key)
		}
	}
	return stored, nil
}

// committed returns the pipeline checkpoint, or nil if there is none.
func (p *Pipeline) committed(ctx context.Context) (*state.Pipeline, error) {
	stored, err := p.stored(ctx)
	if err != nil {
		return nil, err
	}
	view := state.NewView()
	err = view.Apply([]state.Entry{{Key: state.PipelineKey, Value: stored[state.PipelineKey]}})
	return view.Pipeline, err
}
