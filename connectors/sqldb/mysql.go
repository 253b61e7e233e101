package sqldb

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/weirstream/weir/formats/column"
)

func mySQL() *dialect {
	return &dialect{
		connect: connectMySQL, beforeUse: readPacketLimit,
		quotes: [2]string{"`", "`"}, maxName: 64,
		lexis: lexis{quotes: "'\"`", backslash: true, hash: true, marker: `^\?`},
		types: map[column.Kind]string{
			column.Boolean: "BOOLEAN", column.TinyInt: "TINYINT", column.SmallInt: "SMALLINT", column.Int: "INT", column.BigInt: "BIGINT",
			column.Float: "FLOAT", column.Double: "DOUBLE", column.String: "LONGTEXT", column.Binary: "LONGBLOB",
			column.Date: "DATE", column.Timestamp: "DATETIME(6)", column.Struct: "JSON",
		},
		decimalType: decimalNamed("DECIMAL"), keyWidth: 768,
		keyTypes: map[column.Kind]string{column.String: "VARCHAR(%d)", column.Binary: "VARBINARY(%d)"},
		// Keys that differ in case or in trailing spaces must stay apart. Each server reads its own comment.
		tableOptions: " ENGINE=InnoDB CHARACTER SET utf8mb4 /*M! COLLATE utf8mb4_nopad_bin */ /*!80017 COLLATE utf8mb4_0900_bin */",

		findTables: `SELECT t.table_schema, t.table_name, t.table_schema = DATABASE(), IF(e.transactions = 'NO', 'unsafe', '')
			FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE LOWER(t.table_name) = LOWER(?)`,
		// A trigger may fill a column that has no default.
		findColumns: `SELECT column_name, data_type, is_nullable = 'NO' AND column_default IS NULL AND extra = '' AND data_type <> 'enum'
				AND NOT EXISTS (SELECT 1 FROM information_schema.triggers g WHERE g.event_object_schema = c.table_schema
					AND g.event_object_table = c.table_name AND g.event_manipulation = 'INSERT' AND g.action_timing = 'BEFORE')
			FROM information_schema.columns c WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
		// An index on a prefix of a column is not one on the column.
		findUnique: `SELECT s.index_name, IF(s.sub_part IS NULL, s.column_name, ''), EXISTS (SELECT 1 FROM information_schema.columns c
				WHERE c.table_schema = s.table_schema AND c.table_name = s.table_name AND c.column_name = s.column_name AND c.extra LIKE '%auto_increment%')
			FROM information_schema.statistics s WHERE s.table_schema = ? AND s.table_name = ? AND s.non_unique = 0`,
		upsertsOnAnyIndex: true,

		// The bulk path is a long INSERT, since LOAD DATA LOCAL turns errors into warnings.
		placeholder: questionMark, maxParams: 65535, maxRows: 2000,
		cast: func(marker string, c *targetColumn) string {
			if c.Type.Kind() == column.Decimal && c.family == numbers { // text would be compared as a float
				return fmt.Sprintf("CAST(%s AS %s)", marker, decimalNamed("DECIMAL")(c.Type))
			}
			return marker
		},
		upsert: func(t *table, rows [][]string) string {
			values := t.values()
			if len(values) == 0 {
				values = t.key[:1]
			}
			return insertStatement(t, rows) + " ON DUPLICATE KEY UPDATE " + list(values, "%s = VALUES(%[1]s)")
		},
		fromNothing: " FROM DUAL", savepoint: standardSavepoint,
		timeValue: func(micros int64) any { return time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.000000") },
		refuses:   mySQLRefuses,

		misspelt: func(err error) bool {
			e, ok := errors.AsType[*mysql.MySQLError](err)
			return ok && slices.Contains([]uint16{1054, 1064, 1136, 1146, 1305, 1318, 4089, 4091}, e.Number)
		},
		namesPartitions: true,
		identity:        "BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY", nextValue: nextValueFor, lockTable: lockMySQL,
	}
}

func connectMySQL(db *database) (driver.Connector, error) {
	address := cmp.Or(db.url.Host, "localhost")
	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + strings.ReplaceAll(db.url.RawQuery, "/", "%2F"))
	if err != nil {
		return nil, err
	}
	config.User = db.url.User.Username()
	config.Passwd, _ = db.url.User.Password()
	if config.DBName = strings.TrimPrefix(db.url.Path, "/"); config.DBName == "" {
		return nil, errors.New("the URL must name a database, as in mysql://USER@HOST/DATABASE")
	}
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.ReadTimeout, config.WriteTimeout = db.timeout, db.timeout // a commit heeds no context
	config.InterpolateParams, config.ClientFoundRows, config.MaxAllowedPacket = true, true, 0
	config.ParseTime, config.Loc = false, time.UTC // the session is in UTC, whatever the URL says
	config.Logger = &mysql.NopLogger{}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	// Whatever the server's default, a value that does not fit is an error and is not cut short.
	config.Params["sql_mode"] = "'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"
	config.Params["time_zone"], config.Params["autocommit"] = "'+00:00'", "1"
	// This ends the transaction of an owner that froze, whose locks the next one waits for.
	config.Params["wait_timeout"] = strconv.Itoa(int(2 * idleTimeout.Seconds()))
	return mysql.NewConnector(config)
}

// readPacketLimit is needed because the server answers too long a statement by hanging up.
func readPacketLimit(ctx context.Context, db *database, _ bool) error {
	rows, err := db.query(ctx, "SELECT @@max_allowed_packet")
	if err != nil {
		return err
	}
	limit, err := strconv.Atoi(rows[0][0])
	db.maxBytes = limit - min(limit/2, 128<<10) // room for the names
	return err
}

// isMySQLSyntaxError tells MySQL from MariaDB where a statement has NEXT VALUE FOR, which only MariaDB can parse.
func isMySQLSyntaxError(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && e.Number == 1064
}

func mySQLRefuses(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return false
	}
	switch string(e.SQLState[:2]) {
	case "22", "23", "45": // bad data, a constraint, a trigger's SIGNAL
		return true
	}
	// A key that its column cannot hold. Where two columns or variables clash, both are IMPLICIT, and no row is at fault.
	if mixesCollations(err) {
		return strings.Count(e.Message, ",IMPLICIT)") < 2
	}
	// Truncation, bad text, a bad value, a view's check, no such partition or the wrong one, a CHECK.
	return slices.Contains([]uint16{1265, 1300, 1366, 1369, 1526, 1735, 1748, 3819}, e.Number)
}
