package xml

import (
	stdxml "encoding/xml"
	"strings"
	"testing"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/columntest"
	"github.com/weirstream/weir/internal/texttest"
)

func TestReading(t *testing.T) {
	const bomb = `<!DOCTYPE r [<!ENTITY a "<b>aaaa</b>"><!ENTITY b "&a;&a;"><!ENTITY x SYSTEM "secret.txt">]>`
	for _, c := range []struct{ name, settings, schema, content, want string }{
		{"inferred", "", "", `<r><o id="1"><id>007</id><p c="EUR">2.5</p><t>a</t><t>b</t></o><o id="2"><t>c</t></o></r>`,
			`{"_id":1,"id":"007","p":{"c":"EUR","_VALUE":2.5},"t":["a","b"]}` + "\n" + `{"_id":2,"id":null,"p":null,"t":["c"]}`},
		{"namespaces", "row_tag: o", "n STRING, z INT", `<s:e xmlns:s="u"><s:b><!-- <o> --><x:o xmlns:x="v"><x:N><![CDATA[<a>]]>&#xe9;&amp;</x:N><z i:nil="true"/></x:o></s:b></s:e>`,
			`{"n":"<a>é&","z":null}`},
		{"wrapped array and map", "", "l ARRAY<INT>, m MAP<STRING, INT>", `<r><o><l><i>1</i><i>2</i></l><m><a>1</a></m></o></r>`, `{"l":[1,2],"m":{"a":1}}`},
		{"keys of a map", "", "m MAP<INT, STRING>", `<r><o><m><e id="x" key="1">a</e><e key="2">b</e></m></o>` + "\n" + `<o><m><e key="1">a</e><e key="01">b</e></m></o></r>`,
			`{"m":{"1":"a","2":"b"}}` + "\n#2 ...the same key"},
		{"entities", "", "a STRING", bomb + "<r>\n<o><a>&b;</a></o>\n<o><a>&x;</a></o><o><a>ok</a></o></r>", "#2 ...expands no other\n#3 ...expands no other\n{\"a\":\"ok\"}"},
		{"broken rows", "", "a INT", "<r>\n<o><a>1</o>\n<o><a>2</a>\n<o a=3/>\n<o><a>4</a><a>5</a></o>\n<o><a>6</a></o></r>",
			"#2 <o><a>1</o>: <a> is not closed\n#3 <o><a>2</a>\n#4 ...attribute\n#5 ...ARRAY\n{\"a\":6}"},
		{"too deep", "", "a INT", "<r><o>" + strings.Repeat("<d>", 1e5) + "</o><o><a>1</a></o></r>", "#1 ...128 deep\n{\"a\":1}"},
		{"cut short", "", "a INT", "<r><o><a>1</a></o>", "{\"a\":1}\nunreadable file...cut short"},
		{"wrong row_tag", "row_tag: order", "a INT", "<r><o/></r>", "unreadable file...no <order>, but has <o>"},
		{"mixed rows", "", "a INT", "<r><head/><o/></r>", "{\"a\":null}\nunreadable file...row_tag"},
		{"dates", "", "", "<r><o><d>03/04/2026</d></o><o><d>25/04/2026</d></o></r>", `{"d":"2026-04-03"}` + "\n" + `{"d":"2026-04-25"}`},
		{"long", "row_tag: o", "a INT", "<r><o>" + strings.Repeat("<x>y</x>", 1e5) + "<a>1</a></o></r>", `{"a":1}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			texttest.Expect(t, texttest.Transcript(texttest.Format(t, Type(), c.settings), c.schema, c.content), strings.Split(c.want, "\n")...)
		})
	}
}

func TestMessagesRoundTrip(t *testing.T) {
	schema := columntest.Schema("_id INT, s STRING, a ARRAY<ARRAY<INT>>, m MAP<STRING, STRUCT<x DATE>>, p STRUCT<_c STRING, _VALUE DOUBLE>")
	const want = `<o id="1"><s> a&lt;&#10;</s><a><item>1</item><item` + nilAttribute + `</a><a></a><m><entry key="k &quot;"><x>2026-01-02</x></entry></m><p c="EUR">2.5</p></o>`
	format, rows := texttest.Format(t, Type(), "row_tag: o"), column.NewBatch(schema)
	decoder, _ := format.(formats.MessageReader).NewDecoder(schema, columntest.All(schema))
	failed, _ := decoder.Decode(t.Context(), []formats.Record{{Value: []byte(`<?xml version="1.0"?><e>` + want + "</e>\n")}, {Value: []byte("<e><o/><o/></e>")}, {Value: []byte("{}")}}, rows)
	encoder, _ := format.(formats.MessageWriter).NewEncoder(schema)
	if got, err := encoder.AppendRow(nil, rows, 0); err != nil || string(got) != want || len(failed) != 2 {
		t.Errorf("got %s, %v, %v", got, err, failed)
	}
}

func TestFilesRoundTrip(t *testing.T) {
	schema := columntest.Schema("z BOOLEAN, i BIGINT, f DOUBLE, d DECIMAL(38,10), s STRING, b BINARY, t TIMESTAMP, st STRUCT<y STRING, x DATE>, m MAP<INT, STRING>")
	format, all, rows := texttest.Format(t, Type(), ""), columntest.Random(1, schema, 2000), column.NewBatch(schema)
	refused := format.(formats.RowChecker).CheckRows(all)
	for row := range all.Rows {
		if len(refused) > 0 && refused[0].Row == row {
			refused = refused[1:]
		} else {
			rows.AppendRange(all, row, row+1)
		}
	}
	content, err := columntest.Write(format, rows)
	if err == nil {
		err = stdxml.Unmarshal(content, new(struct{}))
	}
	got, _ := columntest.Read(format, columntest.File(content), schema)
	if diff := columntest.Diff(got, columntest.Rows(rows)); err != nil || diff != "" || rows.Rows < 100 {
		t.Error(err, diff, rows.Rows)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(`<!DOCTYPE r [<!ENTITY a "b">]><r><o a='1'><b>&#x41;<![CDATA[x]]></b><m><e key="1"/></m></o><o/></r>`)
	format := texttest.Format(f, Type(), "")
	schema := columntest.Schema("a INT, b ARRAY<STRING>, m MAP<INT, STRUCT<x DATE>>")
	decoder, _ := format.(formats.MessageReader).NewDecoder(schema, columntest.All(schema))
	f.Fuzz(func(t *testing.T, content string) {
		texttest.Transcript(format, "", content)
		rows := column.NewBatch(schema)
		if _, err := decoder.Decode(t.Context(), []formats.Record{{Value: []byte(content)}}, rows); err != nil || len(columntest.Rows(rows)) != 1 {
			t.Error(err, rows.Rows)
		}
	})
}
