package testrun

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/value"
)

// input is one record that a step sends.
type input struct {
	source    string
	partition int32
	// record lacks its offset, and unless timed is set its timestamp.
	record formats.Record
	timed  bool
	// raw and rawKey tell that the value and the key are text in the source's own formats, and not fields as JSON.
	raw, rawKey bool
}

var recordParts = []string{"_key", "_value", "_headers", "_partition", "_timestamp"}

func (t *test) parseInput(source string, row *options.Node) (input, error) {
	in := input{source: source}
	if row.Kind() == options.Null {
		return in, nil
	}
	if row.Kind() != options.Mapping {
		return in, row.Errorf("", `a row is a mapping of fields, or {_value: "raw text"}`)
	}
	fields := row.Without(recordParts...)
	in.record.Key, in.record.Value = bytesOf(row.Get("_key")), appendJSON(nil, fields)
	if key := row.Get("_key"); key != nil {
		in.rawKey = key.Kind() == options.Scalar
	}
	if raw := row.Get("_value"); raw != nil {
		if len(fields.Children()) > 0 {
			return in, raw.KeyErrorf("_value stands for the whole message, so the row cannot have fields too")
		}
		in.record.Value, in.raw = bytesOf(raw), raw.Kind() == options.Scalar
	}
	if node := row.Get("_partition"); node != nil {
		if err := node.Decode(&in.partition); err != nil {
			return in, err
		}
		if count := t.partitions[source]; in.partition < 0 || int(in.partition) >= count {
			return in, node.Errorf("", "%s has partitions 0 to %d; add more with partitions: {%s: N}", source, count-1, source)
		}
	}
	var err error
	if node := row.Get("_timestamp"); node != nil {
		if in.record.Timestamp, err = value.ParseTimestamp(bytesOf(node), t.pipeline.Location); err != nil {
			return in, node.Errorf("", "expected a time such as 2026-01-01T00:00:00Z")
		}
		in.timed = true
	}
	in.record.Headers, err = parseHeaders(row.Get("_headers"))
	return in, err
}

// parseHeaders takes a mapping, or a list of {key, value} where a name repeats.
func parseHeaders(node *options.Node) ([]formats.Header, error) {
	const shapes = "expected {name: value}, or a list of {key: name, value: value}"
	if node != nil && node.Kind() == options.Scalar {
		return nil, node.Errorf("", shapes)
	}
	var headers []formats.Header
	for _, entry := range children(node) {
		header := formats.Header{Key: entry.Key(), Value: bytesOf(entry)}
		if node.Kind() == options.List {
			if entry.Get("key") == nil {
				return nil, entry.Errorf("", shapes)
			}
			header = formats.Header{Key: string(bytesOf(entry.Get("key"))), Value: bytesOf(entry.Get("value"))}
		}
		headers = append(headers, header)
	}
	return headers, nil
}

// bytesOf returns a scalar's text, the JSON of a mapping or list, or nil for a null.
func bytesOf(node *options.Node) []byte {
	if node == nil || node.Kind() == options.Null {
		return nil
	}
	if text, _ := node.Literal(); node.Kind() == options.Scalar {
		return append([]byte{}, text...)
	}
	return appendJSON(nil, node)
}

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	yamlWords  = map[string]string{"true": "true", "false": "false", ".nan": `"NaN"`, ".inf": `"Infinity"`, "-.inf": `"-Infinity"`}
)

// appendJSON writes a value as JSON. A number keeps its digits, and variables are not expanded: rows are data.
func appendJSON(dst []byte, node *options.Node) []byte {
	switch node.Kind() {
	case options.Null:
		return append(dst, "null"...)
	case options.Scalar:
		text, quoted := node.Literal()
		if word, ok := yamlWords[strings.ToLower(text)]; ok && !quoted {
			return append(dst, word...)
		}
		if jsonNumber.MatchString(text) && !quoted {
			return append(dst, text...)
		}
		return appendString(dst, text)
	}
	brackets := "[]"
	if node.Kind() == options.Mapping {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range node.Children() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if node.Kind() == options.Mapping {
			dst = append(appendString(dst, child.Key()), ':')
		}
		dst = appendJSON(dst, child)
	}
	return append(dst, brackets[1])
}

func appendString(dst []byte, text string) []byte {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return append(dst, strings.TrimSuffix(out.String(), "\n")...)
}
