package all

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/weirstream/weir/formats/avro"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/formats/protobuf"
	"github.com/weirstream/weir/formats/xml"
	"github.com/weirstream/weir/internal/columntest"
	mt "github.com/weirstream/weir/internal/messagetest"
)

// An empty element takes a few bytes of a record, and a NULL in every field of its STRUCT.
func TestARecordCannotMultiplyWithoutBound(t *testing.T) {
	// An element counts 128 values with its fields, so that this many are just allowed.
	const fields, most = 127, 1 << 16
	names := make([]string, fields)
	for i := range names {
		names[i] = fmt.Sprintf("f%d BOOLEAN", i)
	}
	wide := "STRUCT<" + strings.Join(names, ", ") + ">"
	array, mapping := "a ARRAY<"+wide+">", "a MAP<STRING, "+strings.Replace(wide, "f0 BOOLEAN, ", "", 1)+">"
	each := func(n int, pattern string) string {
		var all strings.Builder
		for i := range n {
			all.WriteString(strings.ReplaceAll(pattern, "KEY00", fmt.Sprintf("%05d", i)))
		}
		return all.String()
	}
	inAvro := func(collection string) mt.Setup {
		return mt.Setup{Type: avro.Type(), Settings: "schema_file: s.avsc", Files: map[string]string{"s.avsc": `{"type":"record","name":"R","fields":[{"name":"a","type":{` +
			collection + `:["null",{"type":"record","name":"E","fields":[{"name":"f1","type":"boolean"}]}]}}]}`}}
	}
	inProtobuf := func(field string) mt.Setup {
		return mt.Setup{Type: protobuf.Type(), Settings: "schema_file: s.proto", Files: map[string]string{"s.proto": `syntax = "proto3"; message E { bool f1 = 1; } message M { ` + field + ` a = 1; }`}}
	}
	count := func(n int) string { return string(binary.AppendVarint(nil, int64(n))) }
	inJSON, inXML := mt.Setup{Type: json.Type()}, mt.Setup{Type: xml.Type()}
	for name, c := range map[string]struct {
		setup  mt.Setup
		schema string
		record func(elements int) string
	}{
		"JSON array":     {inJSON, array, func(n int) string { return `{"a":[` + each(n-1, "{},") + `{}]}` }},
		"JSON map":       {inJSON, mapping, func(n int) string { return `{"a":{` + each(n-1, `"KEY00":null,`) + `"":{}}}` }},
		"Avro array":     {inAvro(`"type":"array","items"`), array, func(n int) string { return count(n) + each(n, "\x00") + "\x00" }},
		"Avro map":       {inAvro(`"type":"map","values"`), mapping, func(n int) string { return count(n) + each(n, "\x0aKEY00\x00") + "\x00" }},
		"Protobuf array": {inProtobuf("repeated E"), array, func(n int) string { return each(n, "\x0a\x00") }},
		"Protobuf map":   {inProtobuf("map<string, E>"), mapping, func(n int) string { return each(n, "\x0a\x07\x0a\x05KEY00") }},
		"XML array":      {inXML, array, func(n int) string { return "<r>" + each(n, "<a/>") + "</r>" }},
		"XML map":        {inXML, mapping, func(n int) string { return "<r><a>" + each(n, "<kKEY00/>") + "</a></r>" }},
	} {
		t.Run(name, func(t *testing.T) {
			schema := columntest.Schema(c.schema)
			rows := column.NewBatch(schema)
			failures, err := mt.Decoder(t, c.setup.Open(t), schema).Decode(t.Context(), mt.Records(c.record(most), c.record(most+1), c.record(1)), rows)
			if mt.Check(t, err); len(failures) != 1 || failures[0].Row != 1 {
				t.Fatalf("the failures are %.200v", failures)
			}
			mt.Refused(t, failures[0].Err, "limit of 8388608 values")
			if mt.Whole(t, rows, 3); rows.Columns[0].Child(0).Len() != most+1 {
				t.Errorf("%d elements were kept", rows.Columns[0].Child(0).Len())
			}
		})
	}
}
