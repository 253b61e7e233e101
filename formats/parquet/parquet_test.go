package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/columntest"
	"github.com/weirstream/weir/internal/options"
)

var everyType = columntest.Schema(columntest.EveryType)

func newTestFormat(t testing.TB, yaml string) *fileFormat {
	t.Helper()
	f, err := Type().New(formats.Spec{Options: options.FromYAML("", "{"+yaml+"}"), Location: time.FixedZone("", 3600)})
	if err != nil {
		t.Fatal(err)
	}
	return f.(*fileFormat)
}

func write(t testing.TB, yaml string, rows *column.Batch) []byte {
	t.Helper()
	stored, err := columntest.Write(newTestFormat(t, yaml), rows)
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func footer(t *testing.T, stored []byte) *format.FileMetaData {
	t.Helper()
	file, err := pq.OpenFile(bytes.NewReader(stored), int64(len(stored)))
	if err != nil {
		t.Fatal(err)
	}
	return file.Metadata()
}

func expectRows(t *testing.T, stored []byte, schema column.Schema, want ...string) {
	t.Helper()
	got, err := columntest.Read(newTestFormat(t, ""), columntest.File(stored), schema)
	if diff := columntest.Diff(got, want); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestEveryTypeSurvives(t *testing.T) {
	for yaml, count := range map[string]int{"": 0, "compression: none": 1, "compression: gzip": 100, "compression: zstd": 700, "row_group_size: 64KiB": 2000} {
		rows := columntest.Random(1, everyType, count)
		stored := write(t, yaml, rows)
		expectRows(t, stored, everyType, columntest.Rows(rows)...)
		if schema, err := new(fileFormat).InferSchema(t.Context(), columntest.File(stored)); !schema.Equal(everyType) {
			t.Errorf("inferred %s, %v", schema, err)
		}
		if meta := footer(t, stored); meta.NumRows != int64(count) || count == 2000 && len(meta.RowGroups) < 3 {
			t.Errorf("%s: %d rows in %d groups", yaml, meta.NumRows, len(meta.RowGroups))
		}
	}
}

func TestADictionaryIsKeptOnlyWhileItPays(t *testing.T) {
	rows := column.NewBatch(columntest.Schema("repeats STRING, unique BIGINT, turns STRING"))
	for ; rows.Rows < 5*pageEntries; rows.Rows++ {
		rows.Columns[0].AppendText(fmt.Sprint("city", rows.Rows%3))
		rows.Columns[1].AppendInt64(int64(rows.Rows))
		rows.Columns[2].AppendText(fmt.Sprint(max(rows.Rows, 3*pageEntries)))
	}
	stored := write(t, "", rows)
	expectRows(t, stored, rows.Schema, columntest.Rows(rows)...)
	for i, c := range footer(t, stored).RowGroups[0].Columns {
		plain := slices.ContainsFunc(c.MetaData.EncodingStats, func(s format.PageEncodingStats) bool {
			return s.PageType == format.DataPage && s.Encoding == format.Plain
		})
		if plain != (i > 0) || !slices.Equal(c.MetaData.Encoding, []format.Encoding{format.Plain, format.RLE, format.RLEDictionary}) {
			t.Errorf("%s has the pages %v", rows.Schema[i].Name, c.MetaData.EncodingStats)
		}
	}
}

func TestStatistics(t *testing.T) {
	rows := column.NewBatch(columntest.Schema("i INT, f DOUBLE, zero FLOAT, nan DOUBLE, s STRING, d DECIMAL(20,0), long STRING"))
	for _, x := range []int64{3, -200, 7} {
		rows.Columns[0].AppendInt64(x)
		rows.Columns[1].AppendFloat64(float64(x - 10))
		rows.Columns[2].AppendFloat64(0)
		rows.Columns[3].AppendFloat64(math.Sqrt(float64(x)))
		rows.Columns[4].AppendText(map[int64]string{3: "z", -200: "é", 7: ""}[x])
		rows.Columns[5].AppendDecimal(column.Int128Of(x))
		rows.Columns[6].AppendText(strings.Repeat("x", maxBoundBytes+1))
		rows.Rows++
	}
	rows.AppendNull()
	want := []string{
		"38ffffff 07000000", "0000000000406ac0 00000000000008c0", "00000080 00000000", " ", " c3a9", "ffffffffffffffff38 000000000000000007", " ",
	}
	for i, c := range footer(t, write(t, "", rows)).RowGroups[0].Columns {
		if s := c.MetaData.Statistics; fmt.Sprintf("%x %x", s.MinValue, s.MaxValue) != want[i] || s.NullCount != 1 {
			t.Errorf("%s: from %x to %x with %d NULLs", rows.Schema[i].Name, s.MinValue, s.MaxValue, s.NullCount)
		}
	}
}

func TestSizeAndMemoryAreHonest(t *testing.T) {
	for _, count := range []int{5000, 60000} {
		for _, codec := range []string{"snappy", "zstd"} {
			var out countingWriter
			file, _ := newTestFormat(t, "row_group_size: 1MiB, compression: "+codec).NewFile(&out, rideSchema)
			for _, b := range rides(count) {
				if err := file.Write(b, 0, b.Rows); err != nil {
					t.Fatal(err)
				}
				if held := file.Memory(); held < file.Size()-int64(out.n) || held > 5<<20 {
					t.Fatalf("%d bytes held, with %d of %d written", held, out.n, file.Size())
				}
			}
			estimate := file.Size()
			if err := file.Close(); err != nil || math.Abs(float64(estimate)/float64(out.n)-1) > 0.15 {
				t.Errorf("%d rows with %s: estimated %d bytes for %d: %v", count, codec, estimate, out.n, err)
			}
		}
	}
}

func TestWhatCannotBeWritten(t *testing.T) {
	for schema, want := range map[string]string{"n VOID": "CAST", "s STRUCT<>": "without fields", "a INT, a INT": "two columns named a"} {
		if _, err := newTestFormat(t, "").NewFile(io.Discard, columntest.Schema(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", schema, err)
		}
	}
	for _, yaml := range []string{"compression: lzo", "row_group_size: 1KiB"} {
		if _, err := Type().New(formats.Spec{Options: options.FromYAML("", yaml)}); err == nil {
			t.Errorf("%s was accepted", yaml)
		}
	}
}

// foreign returns a file that parquet-go wrote.
func foreign[T any](t *testing.T, rows ...T) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := pq.Write(&out, rows); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestColumnsMatchByNameAndWiden(t *testing.T) {
	type part struct{ Tags []string }
	type row struct {
		Small int32
		Big   int64   `parquet:",delta"`
		Ratio float32 `parquet:",split"`
		Raw   []byte  `parquet:",delta"`
		Price int64   `parquet:",decimal(2:12)"`
		Day   int32   `parquet:",date"`
		Parts []part
		Only  *part
	}
	stored := foreign(t,
		row{1, 5, 0.5, []byte("ok"), 1250, 1, []part{{[]string{"a", "b"}}, {}}, &part{[]string{"c", "d"}}},
		row{2, 1 << 40, 1, []byte("o\xff"), 1299, 2, nil, nil},
		row{3, -6, 2, nil, 100, 3, []part{{[]string{"e"}}}, &part{}})
	expectRows(t, stored, columntest.Schema("ratio DOUBLE, gone INT, SMALL DECIMAL(12,2), big DOUBLE, price DECIMAL(20,4), day TIMESTAMP"),
		"0.5 NULL 1.00 5 12.5000 1970-01-01T23:00:00Z", "1 NULL 2.00 1.099511627776e+12 12.9900 1970-01-02T23:00:00Z", "2 NULL 3.00 -6 1.0000 1970-01-03T23:00:00Z")
	expectRows(t, stored, columntest.Schema("parts ARRAY<STRUCT<gone INT, tags ARRAY<STRING>>>, only STRUCT<gone INT>"),
		`[{NULL ["a" "b"]} {NULL []}] {NULL}`, "[] NULL", `[{NULL ["e"]}] {NULL}`)
	expectRows(t, stored, columntest.Schema("parts ARRAY<STRUCT<gone INT>>"), "[{NULL} {NULL}]", "[]", "[{NULL}]")
	expectRows(t, stored, columntest.Schema("big INT"), "5", "#2 : column big: 1099511627776 does not fit INT", "-6")
	expectRows(t, stored, columntest.Schema("price DECIMAL(5,1)"), "12.5", "#2 : column price: 12.99 does not fit DECIMAL(5,1)", "1.0")
	expectRows(t, stored, columntest.Schema("raw STRING"), `"ok"`, "#2 : column raw: a value is not valid UTF-8; declare the column BINARY", `""`)
	for schema, want := range map[string]string{"small STRING": "column small is INT in the file", "parts MAP<INT, INT>": "is ARRAY<", "x INT": "none of the schema's columns"} {
		_, err := columntest.Read(new(fileFormat), columntest.File(stored), columntest.Schema(schema))
		if !errors.Is(err, formats.ErrBrokenFile) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", schema, err)
		}
	}
}

func TestANullKeyRejectsItsRow(t *testing.T) {
	// The format forbids an optional key, and yet Hive and Presto have written them.
	type entry struct {
		Key   *int32 `parquet:"key"`
		Value int32  `parquet:"value"`
	}
	type row struct {
		M struct {
			Entries []entry `parquet:"key_value"`
		} `parquet:"m"`
	}
	var null, two row
	null.M.Entries, two.M.Entries = []entry{{nil, 7}}, []entry{{new(int32(2)), 7}}
	stored := foreign(t, null, two)
	meta := footer(t, stored)
	meta.Schema[1].ConvertedType.Set(deprecated.Map)
	tail, err := thrift.Marshal(new(thrift.CompactProtocol), meta)
	if err != nil {
		t.Fatal(err)
	}
	stored = append(binary.LittleEndian.AppendUint32(append(stored, tail...), uint32(len(tail))), magic...)
	expectRows(t, stored, columntest.Schema("m MAP<INT, INT>"), "#1 : column m: a key of the map is NULL", "[2:7]")
}

// flaky fails the reads that start before an offset, and counts the bytes of the others.
type flaky struct {
	io.ReaderAt
	failBefore int64
	read       int
}

var errOutage = errors.New("connection reset")

func (f *flaky) ReadAt(p []byte, offset int64) (int, error) {
	if offset < f.failBefore {
		return 0, errOutage
	}
	f.read += len(p)
	return f.ReaderAt.ReadAt(p, offset)
}

func TestUnusedColumnsAreNotFetched(t *testing.T) {
	file := columntest.File(write(t, "", rides(40000)[0]))
	storage := &flaky{ReaderAt: file.At}
	file.At = storage
	used, out := make([]bool, len(rideSchema)), &column.Batch{Columns: make([]*column.Vector, len(rideSchema))}
	used[5], out.Columns[5] = true, column.NewVector(column.String.Type())
	d, err := new(fileFormat).OpenFile(t.Context(), file, rideSchema, used)
	if err != nil {
		t.Fatal(err)
	}
	if records, _, err := d.Next(out, 1<<20); len(records) < 4000 || err != nil || storage.read > int(file.Size)/10 {
		t.Errorf("%d rows took %d bytes of %d: %v", len(records), storage.read, file.Size, err)
	}
}

func TestDamageIsToldFromAnOutage(t *testing.T) {
	stored := write(t, "", columntest.Random(1, everyType, 50))
	for _, before := range []int64{100, int64(len(stored))} {
		file := columntest.File(stored)
		file.At = &flaky{ReaderAt: file.At, failBefore: before}
		if _, err := columntest.Read(new(fileFormat), file, everyType); !errors.Is(err, errOutage) || errors.Is(err, formats.ErrBrokenFile) {
			t.Errorf("an outage before byte %d gave %v", before, err)
		}
	}
	flipped := slices.Clone(stored)
	flipped[footer(t, stored).RowGroups[0].Columns[1].MetaData.DataPageOffset-1]++
	withFooter := func(footer string) []byte {
		return append(binary.LittleEndian.AppendUint32([]byte(magic+footer), uint32(len(footer))), magic...)
	}
	for _, c := range []struct {
		content []byte
		want    string
	}{
		{nil, "too short"}, {stored[:len(stored)/2], "cut short"}, {flipped, "checksum"}, {[]byte("PARE\x00\x00\x00\x00\x00\x00\x00\x00PARE"), "encrypted"},
		{withFooter("\x29\xfc\xff\xff\xff\xff\x07"), "damaged"}, {withFooter(strings.Repeat("\xfc", 1<<20)), "damaged"},
	} {
		if _, err := columntest.Read(new(fileFormat), columntest.File(c.content), everyType); !errors.Is(err, formats.ErrBrokenFile) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %s, got %v", c.want, err)
		}
	}
}

func TestAPageCannotUnpackPastItsHeader(t *testing.T) {
	for _, c := range []format.CompressionCodec{format.Snappy, format.Gzip, format.Zstd, format.Brotli, format.Lz4Raw} {
		stored, err := codec(c).compress(nil, make([]byte, 1<<20))
		if page, readErr := codec(c).decompress(nil, stored, 1<<20); err != nil || readErr != nil || len(page) != 1<<20 {
			t.Errorf("%s: %v, %v", c, err, readErr)
		}
		if page, err := codec(c).decompress(nil, stored, 100); err == nil || len(page) > 1000 {
			t.Errorf("%s made %d bytes: %v", c, len(page), err)
		}
	}
}

// FuzzFile checks that any bytes give rows or a broken file, and no panic.
func FuzzFile(f *testing.F) {
	f.Add(write(f, "compression: none", columntest.Random(1, everyType, 3)))
	f.Add(write(f, "", columntest.Random(1, columntest.Schema("m MAP<STRING, ARRAY<INT>>"), 9)))
	f.Fuzz(readsOrIsBroken)
}

func TestAnyDamagedByte(t *testing.T) {
	stored := write(t, "compression: none", columntest.Random(1, columntest.Schema("m MAP<STRING, ARRAY<DECIMAL(20,2)>>, s STRUCT<t TIMESTAMP>"), 9))
	for i := range stored {
		for _, change := range []byte{1, 2, 0x10, 0x80} {
			damaged := slices.Clone(stored)
			damaged[i] ^= change
			readsOrIsBroken(t, damaged)
		}
	}
}

func readsOrIsBroken(t *testing.T, content []byte) {
	file := columntest.File(content)
	schema, err := new(fileFormat).InferSchema(t.Context(), file)
	var d formats.FileDecoder
	if err == nil {
		d, err = new(fileFormat).OpenFile(t.Context(), file, schema, columntest.All(schema))
	}
	if out := column.NewBatch(schema); err == nil {
		_, _, err = d.Next(out, 100)
		columntest.Rows(out)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, formats.ErrBrokenFile) {
		t.Fatal(err)
	}
}

// FuzzValues reaches the encodings, which a page's checksum shields from FuzzFile.
func FuzzValues(f *testing.F) {
	for encoding := range uint8(10) {
		f.Add([]byte("\x80\x01\x04\x03\x02\x00\x01\x00\x00\x00\x02\x00\x00\x00abcdefgh"), uint8(3), encoding, encoding)
	}
	f.Fuzz(func(t *testing.T, page []byte, n, physical, encoding uint8) {
		var element format.SchemaElement
		element.Type.Set(format.Type(physical % 8))
		element.TypeLength.Set(3)
		v := values{width: plainWidth(&element)}
		if v.unpack(page, int(n), element.Type.V, format.Encoding(encoding%10)) != nil {
			return
		}
		for i := range int(n) {
			if size := len(v.at(i)); size > len(page) && size != v.width {
				t.Fatalf("value %d has %d bytes", i, size)
			}
		}
	})
}
