package all

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/avro"
	"github.com/weirstream/weir/formats/csv"
	"github.com/weirstream/weir/formats/fixed"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/formats/parquet"
	"github.com/weirstream/weir/formats/protobuf"
	"github.com/weirstream/weir/formats/raw"
	"github.com/weirstream/weir/formats/xml"
	"github.com/weirstream/weir/internal/columntest"
	mt "github.com/weirstream/weir/internal/messagetest"
	"github.com/weirstream/weir/internal/texttest"
)

// errHungUp is what an HTTP client gives when the server closes the connection without a reply.
var errHungUp = fmt.Errorf("cannot reach the bucket (%w)", io.EOF)

type hungUp struct{}

func (hungUp) ReadAt([]byte, int64) (int, error) { return 0, errHungUp }

func expectOutage(t *testing.T, format formats.Format, file formats.File, schema string) {
	t.Helper()
	rows, err := columntest.Read(format, file, columntest.Schema(schema))
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, formats.ErrBrokenFile) || !strings.Contains(err.Error(), "cannot reach") {
		t.Errorf("%s: %d rows, and then %v", format.Name(), len(rows), err)
	}
}

func TestAConnectionThatClosesIsNotTheEndOfAFile(t *testing.T) {
	const schema = "value STRING"
	rows := mt.Batch(t, columntest.Schema(schema), `{"value":"a"}`, `{"value":"b"}`)
	proto := mt.Setup{Type: protobuf.Type(), Settings: "schema_file: m.proto", Files: map[string]string{"m.proto": `syntax = "proto3"; message M { string value = 1; }`}}
	for _, format := range []formats.Format{
		texttest.Format(t, json.Type(), ""), texttest.Format(t, parquet.Type(), ""), texttest.Format(t, csv.Type(), ""),
		texttest.Format(t, fixed.Type(), "widths: [5]"), texttest.Format(t, xml.Type(), ""), texttest.Format(t, raw.TextType(), ""),
		texttest.Format(t, raw.BinaryType(), ""), texttest.Format(t, avro.Type(), ""), proto.Open(t),
	} {
		content := []byte("ab")
		if _, ok := format.(formats.FileWriter); ok {
			var err error
			content, err = columntest.Write(format, rows)
			mt.Check(t, err)
		}
		file := formats.File{At: hungUp{}, Size: int64(len(content)), Open: func() (io.ReadCloser, error) { return nil, errHungUp }}
		expectOutage(t, format, file, schema)
		file.Open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(bytes.NewReader(content), iotest.ErrReader(errHungUp))), nil
		}
		expectOutage(t, format, file, schema)
	}
}

func TestAConnectionThatClosesDuringASurveyLosesNoRows(t *testing.T) {
	for format, content := range map[formats.Format]string{
		texttest.Format(t, csv.Type(), ""): "d\n03/04/2026\n25/04/2026\n",
		texttest.Format(t, xml.Type(), ""): "<r><o><d>03/04/2026</d></o><o><d>25/04/2026</d></o></r>",
	} {
		file := columntest.File([]byte(content))
		open := file.Open
		file.Open = func() (io.ReadCloser, error) {
			defer func() { open = func() (io.ReadCloser, error) { return nil, errHungUp } }()
			return open()
		}
		expectOutage(t, format, file, "d DATE")
	}
}
