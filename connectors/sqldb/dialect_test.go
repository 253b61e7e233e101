package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	ora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/network"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
)

// loneColumn returns a table of one column, and a batch for it.
func loneColumn(t *testing.T, d *dialect, kind column.Kind, typeName string) (*table, *column.Batch) {
	t.Helper()
	f := column.Field{Name: "v", Type: kind.Type()}
	c, err := d.newColumn(field{Field: f}, f.Name, typeName)
	if err != nil {
		t.Fatal(err)
	}
	return &table{columns: []*targetColumn{c}}, column.NewBatch(column.Schema{f})
}

func TestOnlyAMistakeInAStatementIsPermanent(t *testing.T) {
	for _, c := range []struct {
		dialect   *dialect
		err       error
		permanent bool
	}{
		{sqlServer(), mssql.Error{Number: 102}, true},
		{sqlServer(), mssql.Error{Number: 2812}, true},
		{sqlServer(), mssql.Error{Number: 229}, false},
		{sqlServer(), mssql.Error{Number: 1205}, false},
		{oracle(), &network.OracleError{ErrCode: 904}, true},
		{oracle(), &network.OracleError{ErrCode: 6550}, true},
		{oracle(), &network.OracleError{ErrCode: 1031}, false},
		{oracle(), &network.OracleError{ErrCode: 60}, false},
	} {
		if got := errors.Is(new(ownStatement).judge(c.dialect, c.err), connectors.ErrPermanent); got != c.permanent {
			t.Errorf("%#v: permanent is %t", c.err, got)
		}
	}
}

func TestOracleIsSentOnlyFloatsThatItsDriverKeeps(t *testing.T) {
	d := oracle()
	target, rows := loneColumn(t, d, column.Double, "BINARY_DOUBLE")
	for row, f := range []float64{0, -1.5, 9.9e125, -9.9e125, 1e-128, -1e-128, 1e126, -1e200, math.MaxFloat64, 1e-131, -1e-300} {
		rows.Columns[0].AppendFloat64(f)
		number, err := ora.NewNumber(f)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := number.String()
		sent, _ := strconv.ParseFloat(text, 64)
		if err := d.screenValue(target.columns[0], rows.Columns[0], row); (err == nil) != (sent == f) {
			t.Errorf("%g is sent as %g, and screening says %v", f, sent, err)
		}
	}
}

// The transaction is nil, so any use of the driver fails the test.
func TestBulkCopyLeavesLongValuesToStatements(t *testing.T) {
	target, rows := loneColumn(t, sqlServer(), column.String, "nvarchar")
	rows.Columns[0].AppendNull()
	rows.Columns[0].AppendText(strings.Repeat("x", 1<<15))
	if used, err := bulkCopy(nil, target, []rowRef{{rows: rows}, {rows: rows, row: 1}}); used || err != nil {
		t.Errorf("got %t, %v", used, err)
	}
}

// recorder is a connector and its one connection, which notes the statements that it is given.
type recorder struct {
	driver.Connector
	driver.Conn
	statements []string
}

func (r *recorder) Connect(context.Context) (driver.Conn, error) { return r, nil }
func (*recorder) Close() error                                   { return nil }

func (r *recorder) ExecContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	r.statements = append(r.statements, statement)
	return driver.ResultNoRows, nil
}

func TestOracleIsInUTCOutsideTransactionsToo(t *testing.T) {
	db, err := openDatabase(sinkConfig{URL: "oracle://u:p@h:1521/s", Timeout: time.Minute}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if config, err := ora.ParseConfig(oracleURL(db)); err != nil || config.Location != "UTC" {
		t.Errorf("the driver does not read times as UTC (%v)", err)
	}
	session := &recorder{}
	pool := sql.OpenDB(oracleConnector{session})
	defer pool.Close()
	if err := pool.PingContext(t.Context()); err != nil || !strings.Contains(strings.Join(session.statements, ";"), "TIME_ZONE = '+00:00'") {
		t.Errorf("a new session is given %q (%v)", session.statements, err)
	}
}
