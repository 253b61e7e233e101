package protobuf

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/columntest"
	mt "github.com/weirstream/weir/internal/messagetest"
)

const proto3 = `syntax = "proto3"; `

func bare(source string) mt.Setup {
	return mt.Setup{Type: Type(), Settings: "schema_file: s.proto", Files: map[string]string{"s.proto": source}}
}

// fromJSON has the reference library encode a message.
func fromJSON(t *testing.T, f formats.Format, text string) string {
	t.Helper()
	m := dynamicpb.NewMessage(descriptorOf(f))
	mt.Check(t, protojson.Unmarshal([]byte(text), m))
	b, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	mt.Check(t, err)
	return string(b)
}

func nested(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

func TestTypes(t *testing.T) {
	const imports = `import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/wrappers.proto";
		import "google/protobuf/struct.proto"; import "google/protobuf/empty.proto"; import "google/protobuf/field_mask.proto";
		import "google/type/date.proto"; import "confluent/type/decimal.proto"; enum E { ZERO = 0; ONE = 1; }`
	for _, c := range []struct{ field, column, theirs, ours string }{
		{"uint64", "DECIMAL(20,0)", `"18446744073709551615"`, "18446744073709551615"},
		{"fixed32", "BIGINT", "4294967295", "4294967295"},
		{"int32", "INT", "null", "0"},
		{"optional int32", "INT", "null", "null"},
		{"optional int32", "INT", "0", "0"},
		{"E", "STRING", "null", `"ZERO"`},
		{"E", "STRING", "7", `"7"`},
		{"google.protobuf.Timestamp", "TIMESTAMP", `"1969-12-31T23:59:59.250Z"`, `"1969-12-31T23:59:59.250Z"`},
		{"google.protobuf.Timestamp", "TIMESTAMP", "null", "null"},
		{"google.protobuf.Duration", "DECIMAL(21,9)", `"-1.000000002s"`, "-1.000000002"},
		{"google.protobuf.Int32Value", "INT", "0", "0"},
		{"google.protobuf.UInt64Value", "DECIMAL(20,0)", "null", "null"},
		{"repeated google.protobuf.StringValue", "ARRAY<STRING>", `["a",""]`, `["a",""]`},
		{"google.protobuf.Struct", "STRING", `{"b":[1,null],"a":"x"}`, `"{\"a\":\"x\",\"b\":[1,null]}"`},
		{"google.protobuf.Empty", "BOOLEAN", "{}", "true"},
		{"google.protobuf.FieldMask", "STRUCT<paths ARRAY<STRING>>", `"a,b"`, `{"paths":["a","b"]}`},
		{"google.type.Date", "DATE", `{"year":2026,"month":2,"day":28}`, `"2026-02-28"`},
		{"confluent.type.Decimal", "STRING", `{"value":"BOI=","scale":2}`, `"12.50"`},
		{"map<int32, google.protobuf.Timestamp>", "MAP<INT, TIMESTAMP>", `{"0":"1970-01-01T00:00:00Z"}`, `{"0":"1970-01-01T00:00:00Z"}`},
	} {
		format := bare(proto3 + imports + "message M { " + c.field + " f = 1; }").Open(t)
		columns, message, row := mt.Columns(t, format), fromJSON(t, format, `{"f":`+c.theirs+`}`), `{"f":`+c.ours+`}`
		if columns.String() != "f "+c.column {
			t.Errorf("%s: got %s, want %s", c.field, columns, c.column)
		}
		mt.Expect(t, mt.Decode(t, format, columns, mt.Records(message, message)), row, row)
		if got := mt.Encode(t, format, mt.Batch(t, columns, row))[0].Value; string(got) != message {
			t.Errorf("%s: wrote %q, want %q", c.field, got, message)
		}
	}
}

func TestProto2(t *testing.T) {
	format := bare(`syntax = "proto2"; message M { required int32 id = 1; optional sint32 n = 2 [default = -5]; optional string s = 3;
		optional group G = 4 { optional int32 x = 5; } }`).Open(t)
	mt.Expect(t, mt.Decode(t, format, mt.Columns(t, format), mt.Records("\x08\x01\x23\x28\x07\x24", "\x10\x01")),
		`{"id":1,"n":-5,"s":null,"g":{"x":7}}`, "!field id: it is required")
}

func TestDeclaredColumns(t *testing.T) {
	setup := bare(proto3 + `enum E { A = 0; B = 1; } message M { uint64 big_one = 1; int64 at = 2; E e = 3; oneof o { int32 x = 4; int32 y = 5; } }`)
	setup.Settings += ", timestamp_unit: s"
	format := setup.Open(t)
	mt.Expect(t, mt.Decode(t, format, columntest.Schema("bigOne BIGINT, at TIMESTAMP, e INT, x INT, other INT"), mt.Records(
		fromJSON(t, format, `{"big_one":"18446744073709551615"}`), fromJSON(t, format, `{"big_one":3,"at":60,"e":"B","x":1}`)+"\x28\x02")),
		"!out of range", `{"bigOne":3,"at":"1970-01-01T00:01:00Z","e":1,"x":null,"other":null}`)
}

func TestBrokenMessagesAreRejectsAndLeaveNothingBehind(t *testing.T) {
	format := bare(proto3 + `import "google/protobuf/struct.proto";
		message M { repeated string a = 1; int32 n = 2; google.protobuf.Value v = 3; }`).Open(t)
	deep := ""
	for range 200 {
		deep = nested(6, nested(1, deep))
	}
	for message, want := range map[string]string{
		"\x0a\xff\xff\xff\xff\x07":          "!cut short",
		"\x10" + strings.Repeat("\xff", 11): "!malformed",
		nested(1, "\xff"):                   "!field a: the text is not valid UTF-8",
		nested(2, "x"):                      "!field n: its wire type",
		strings.Repeat("\x4b", 1e6):         "!nests deeper",
		nested(3, deep):                     "!nests deeper",
		strings.Repeat("\x10", 64<<20):      "!limit of 64 MiB",
	} {
		mt.Expect(t, mt.Decode(t, format, mt.Columns(t, format), mt.Records(nested(1, "x")+"\x10\x05"+message, "")), want, `{"a":[],"n":0,"v":null}`)
	}
}

func TestSchemaFiles(t *testing.T) {
	files := map[string]string{
		"protos/shop/order.proto": proto3 + `package shop; import "shop/item.proto"; message Order { Item item = 1; } message Refund { Order of = 1; } message Tree { Tree up = 1; }`,
		"protos/shop/item.proto":  proto3 + `package shop; message Item { string sku = 1; }`,
		"bad.proto":               proto3 + "\nmessage M { strin s = 1; }",
	}
	const order = "schema_file: protos/shop/order.proto, import_paths: protos"
	given := mt.Setup{Type: Type(), Settings: order + ", message: Order", Files: files}.Open(t).(*format).given
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(given.ParentFile().Imports().Get(0)), protodesc.ToFileDescriptorProto(given.ParentFile()),
	}})
	mt.Check(t, err)
	files["set.desc"], files["text"] = string(set), "hello"
	if got := mt.Columns(t, mt.Setup{Type: Type(), Settings: "schema_file: set.desc, message: shop.Order", Files: files}.Open(t)); got.String() != "item STRUCT<sku STRING>" {
		t.Error(got)
	}
	for settings, want := range map[string]string{
		order: "one of shop.Order, shop.Refund", order + ", message: shop.Ordr": `did you mean "shop.Order"`, "schema_file: bad.proto": "bad.proto:2:13",
		"schema_file: protos/shop/order.proto": "import_paths", "schema_file: text": "nor a descriptor set",
	} {
		_, err := mt.Setup{Type: Type(), Settings: settings, Files: files}.Try(t)
		mt.Refused(t, err, want)
	}
	tree := mt.Setup{Type: Type(), Settings: order + ", message: Tree", Files: files}.Open(t)
	_, err = tree.(formats.SchemaSource).Schema(t.Context())
	mt.Refused(t, err, "holds itself")

	// A sink registers the imports too, and frames the path to its message.
	registry := mt.Registry(t)
	sink := mt.Setup{Type: Type(), Settings: order + ", message: Refund", Files: files, Registry: registry}.Open(t)
	records := mt.Encode(t, sink, mt.Batch(t, mt.Columns(t, sink), `{"of":{"item":{"sku":"a"}}}`))
	source := mt.Setup{Type: Type(), Settings: "message: Refund", Registry: registry}.Open(t)
	mt.Expect(t, mt.Decode(t, source, mt.Columns(t, source), records), `{"of":{"item":{"sku":"a"}}}`)
	if item, _ := registry.GetSchema("shop/item.proto", 1); string(records[0].Value[5:7]) != "\x02\x02" {
		t.Errorf("wrote %q", records[0].Value)
	} else if _, err := base64.StdEncoding.DecodeString(item.Schema.Schema); err != nil || item.ID == 0 {
		t.Errorf("the import is registered as %v", item)
	}
}

func TestVersionsInTheRegistry(t *testing.T) {
	setup := mt.Setup{Type: Type(), Registry: mt.Registry(t)}
	register := func(source string) string {
		return mt.Register(t, setup.Registry, "t-value", sr.Schema{Type: sr.TypeProtobuf, Schema: proto3 + source})
	}
	v1 := register(`message M { int32 ident = 1; } message Other { message In { int32 z = 1; } }`)
	v2 := register(`import "confluent/meta.proto"; message M { int64 id = 1; string unit = 2 [(confluent.field_meta) = {doc: "d"}]; }`)
	format := setup.Open(t)
	columns := mt.Columns(t, format)
	v3 := register(`message M { int64 id = 1; string unit = 2; bool more = 3; }`)
	mt.Expect(t, mt.Decode(t, format, columns, mt.Records(v1+"\x00\x08\x01", v2+"\x00\x08\x02"+nested(2, "kg"), v3+"\x02\x00\x08\x03\x18\x01",
		v1+"\x04\x02\x00\x08\x01", v1+"\x02\x08", v1+"\x01", v1+"\x00")),
		`{"id":1,"unit":""}`, `{"id":2,"unit":"kg"}`, `{"id":3,"unit":""}`, "!is a Other.In", "!no message at the indexes [4]", "!indexes", `{"id":0,"unit":""}`)
}

func TestDerivedMessages(t *testing.T) {
	flat, _, _ := strings.Cut(columntest.EveryType, "a ARRAY<INT>")
	rows := columntest.Random(1, columntest.Schema(flat+"st STRUCT<y STRING, x STRUCT<t TIMESTAMP>>"), 200)
	setup, out := mt.Setup{Type: Type(), Settings: "framing: header", Registry: mt.Registry(t)}, column.NewBatch(rows.Schema)
	failures, err := mt.Decoder(t, setup.Open(t), rows.Schema).Decode(t.Context(), mt.Encode(t, setup.Open(t), rows), out)
	if diff := columntest.Diff(columntest.Rows(out), columntest.Rows(rows)); diff != "" || failures != nil || err != nil {
		t.Error(diff, failures, err)
	}
	_, err = setup.Open(t).(formats.MessageWriter).NewEncoder(columntest.Schema("a ARRAY<ARRAY<INT>>"))
	mt.Refused(t, err, "put the inner one in a STRUCT")
}

func TestRowsThatTheMessageCannotHold(t *testing.T) {
	format := bare(proto3 + `enum E { A = 0; } message M { uint32 u = 1; repeated int32 a = 2; E e = 3; oneof o { int32 x = 4; int32 y = 5; } }`).Open(t)
	failures := format.(formats.RowChecker).CheckRows(mt.Batch(t, mt.Columns(t, format), `{"u":-1}`, `{"a":[null]}`, `{"e":"B"}`, `{"x":0,"y":0}`, `{"y":1}`))
	if len(failures) != 4 {
		t.Fatal(failures)
	}
	for i, want := range []string{"field u: it is out of", "field a: it is NULL", "no value of the enum", "oneof"} {
		mt.Refused(t, failures[i].Err, want)
	}
}

func TestTextThatIsNotUTF8IsNotWritten(t *testing.T) {
	format := bare(proto3 + `message M { string s = 1; }`).Open(t)
	rows := mt.Batch(t, mt.Columns(t, format), `{"s":"é"}`)
	rows.Columns[0].AppendText("\xff")
	rows.Rows++
	failures := format.(formats.RowChecker).CheckRows(rows)
	if len(failures) != 1 || failures[0].Row != 1 {
		t.Fatal(failures)
	}
	mt.Refused(t, failures[0].Err, "make_valid_utf8")
}

func TestFiles(t *testing.T) {
	format, rides := bare(rideSchema).Open(t), mt.Rides(t, 3000)
	content, err := columntest.Write(format, rides)
	mt.Check(t, err)
	in := strings.NewReader(string(content))
	for range rides.Rows {
		mt.Check(t, protodelim.UnmarshalFrom(in, dynamicpb.NewMessage(descriptorOf(format))))
	}
	got, err := columntest.Read(format, columntest.File(content), rides.Schema)
	if diff := columntest.Diff(got, columntest.Rows(rides)); diff != "" || err != nil || in.Len() > 0 {
		t.Fatal(diff, err)
	}
	for content, want := range map[string]int{"\x00\x01\xff\x00\x05ab": 3, "\x00\xff\xff\xff\xff\x7f": 1} {
		if got, err := columntest.Read(format, columntest.File([]byte(content)), rides.Schema); len(got) != want || !errors.Is(err, formats.ErrBrokenFile) {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}
