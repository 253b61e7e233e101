package sqldb

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strings"

	"github.com/weirstream/weir/formats/column"
)

// dialect is what sets one kind of database apart. Its optional functions are nil where it has no need.
type dialect struct {
	connect func(*database) (driver.Connector, error)
	// beforeUse runs before the tables are looked up, and unborn tells that connecting would create the database.
	beforeUse func(ctx context.Context, db *database, create bool) error
	unborn    func(ctx context.Context, db *database) (bool, error)

	// quotes opens and closes a name, whose length is at most maxName bytes.
	quotes  [2]string
	maxName int
	// lexis finds the names in a user's SQL, and batches tells that several statements are sent as one text.
	lexis   lexis
	batches bool
	// types has the column type for each kind but DECIMAL, under Struct for all nested ones.
	types map[column.Kind]string
	// decimalType returns the type of a DECIMAL.
	decimalType func(column.Type) string
	// keyTypes has the types of a STRING and a BINARY of bounded width, with %d for that.
	keyTypes map[column.Kind]string
	// keyWidth is how many characters the strings of a key can have together.
	keyWidth         int
	tableOptions     string
	transactionalDDL bool

	// findTables takes a name, and gives for each table so named in any letter case its schema and
	// name, 1 if it is found without its schema, and a trait: "slow" if the bulk path must not be
	// used, "unsafe" if it has no transactions.
	findTables string
	// findColumns takes schema and table, and gives each column's name, type, and 1 if an insert must set it.
	findColumns string
	// findUnique takes the same, and gives each unique index's name with each of its columns, and
	// 1 if the database numbers that column. It is empty where an upsert needs no index.
	findUnique string
	// upsertsOnAnyIndex tells that an upsert updates the row that it collides with on any unique index.
	upsertsOnAnyIndex bool

	// placeholder returns the marker of the nth parameter, from 1, and cast wraps it for a column.
	placeholder func(n int) string
	cast        func(marker string, c *targetColumn) string
	// maxParams and maxRows bound one statement.
	maxParams, maxRows int
	// bindArrays makes a column's values one parameter, for a statement written for one row.
	bindArrays func(values []any) any
	// upsert returns the statement for rows of markers.
	upsert func(t *table, rows [][]string) string
	// bulkInsert is a faster way to insert. It reports false if it does not suit the table.
	bulkInsert func(tx *transaction, t *table, rows []rowRef) (bool, error)
	// fromNothing is what a SELECT of constants needs before its WHERE.
	fromNothing string
	// savepoint sets, returns to and lets go of a savepoint; the last may be empty.
	savepoint [3]string
	// checkNow makes deferred constraints speak at each statement.
	checkNow string

	// allText sends every value but bytes as text, for the column's type to read.
	allText bool
	// timeValue returns the parameter for a timestamp that goes into a column of times.
	timeValue func(micros int64) any
	// holdsNaN and holdsInfinity tell which floats can be stored, and exactText that
	// strings are equal only if their bytes are.
	holdsNaN, holdsInfinity bool
	exactText               func(typeName string) bool
	// sendsFloat reports whether the driver passes a finite float on as it is.
	sendsFloat func(float64) bool
	// dateHasTime tells that the type DATE keeps the time of day.
	dateHasTime bool
	// refuses reports whether an error is about the content of a row.
	refuses func(error) bool
	// onClaim starts a claim, and evict ends the session that the claim waited for in vain, if that is its error.
	// It is given a query for the transaction that holds the cursor with that id.
	onClaim string
	evict   func(ctx context.Context, db *database, err error, holder, id string) bool

	// misspelt reports whether an error says that a statement is malformed, or names what does not exist.
	misspelt func(error) bool
	// runEach is a faster way to run a user's statement for each of some rows.
	runEach func(tx *transaction, t *table, rows []rowRef) error
	// namesPartitions tells that an INSERT can name a partition of its table.
	namesPartitions bool

	// identity defines a primary key that numbers itself, and nextValue returns the expression for a sequence's next number.
	identity  string
	nextValue func(quoted string) string
	// lockTable keeps other editors of a dimension waiting. What it returns runs after the transaction, if it is not nil.
	lockTable func(tx *transaction, quoted string) (release func(), err error)
	// findByValues is a faster search for keys than a SELECT for each; see editor.Find.
	findByValues func(t *table, selected []string, rows [][]string) string
	// findIndexed takes a quoted table, and gives the first two columns of each index that has every row.
	findIndexed string
}

var standardSavepoint = [3]string{"SAVEPOINT weir", "ROLLBACK TO SAVEPOINT weir", "RELEASE SAVEPOINT weir"}

func questionMark(int) string { return "?" }

func decimalNamed(name string) func(column.Type) string {
	return func(t column.Type) string { return fmt.Sprintf("%s(%d, %d)", name, t.Precision(), t.Scale()) }
}

func (d *dialect) quote(name string) string {
	return d.quotes[0] + strings.ReplaceAll(name, d.quotes[1], d.quotes[1]+d.quotes[1]) + d.quotes[1]
}

// tableName is a table, and its schema unless that is the connection's own.
type tableName struct{ schema, table string }

func (n tableName) String() string { return strings.TrimPrefix(n.schema+"."+n.table, ".") }

func (d *dialect) quoteTable(n tableName) string {
	if n.schema == "" {
		return d.quote(n.table)
	}
	return d.quote(n.schema) + "." + d.quote(n.table)
}

// parseName reads TABLE or SCHEMA.TABLE. A part that has a dot stands in double quotes.
func (d *dialect) parseName(text string) (tableName, error) {
	const part = `(?:"([^"]+)"|([^.]+))`
	m := regexp.MustCompile(`^` + part + `(?:\.` + part + `)?$`).FindStringSubmatch(text)
	if m == nil {
		return tableName{}, fmt.Errorf("%q is neither TABLE nor SCHEMA.TABLE; put a name that has a dot in double quotes", text)
	}
	first, second := m[1]+m[2], m[3]+m[4]
	if err := d.checkName(first); err != nil || second == "" {
		return tableName{table: first}, err
	}
	return tableName{first, second}, d.checkName(second)
}

// checkName refuses what the database would refuse late, or cut short without a word.
func (d *dialect) checkName(name string) error {
	if name == "" || len(name) > d.maxName || strings.ContainsRune(name, 0) {
		return fmt.Errorf("the name %q must have 1 to %d bytes in this database, and no NUL", name, d.maxName)
	}
	return nil
}
