package sql_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/weirstream/weir/stream/internal/sql"
	"github.com/weirstream/weir/stream/internal/sql/sqltest"
)

// dump writes a tree without its positions and its empty fields.
func dump(v reflect.Value) string {
	switch node := v.Interface().(type) {
	case *sql.Name:
		return strings.Join(node.Parts, ".")
	case *sql.Literal:
		return fmt.Sprintf("%s<%s>", strings.ToLower(string(node.Kind)), node.Text)
	case *sql.Call:
		if node.Operator {
			return "(" + node.Name + " " + strings.Trim(dump(reflect.ValueOf(node.Args)), "[]") + ")"
		}
	case fmt.Stringer:
		return node.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return dump(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "Pos" && !value.IsZero() && dump(value) != "{}" {
				parts = append(parts, field.Name+":"+dump(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v.Interface())
}

func TestScripts(t *testing.T) {
	sqltest.Run(t, func(_ *testing.T, input string) string {
		var result any
		var err error
		if text, ok := strings.CutPrefix(input, "schema: "); ok {
			result, err = sql.ParseSchema(text)
		} else {
			result, err = sql.Parse(input)
		}
		if err != nil {
			return "error: " + err.Error()
		}
		return dump(reflect.ValueOf(result))
	})
}

func TestLimits(t *testing.T) {
	const many = 5000
	for text, want := range map[string]string{
		"SELECT '" + strings.Repeat("x", sql.MaxLength) + "'":            "the limit is",
		"SELECT " + strings.Repeat("(", many):                            "levels deep",
		"SELECT " + strings.Repeat("a[", many):                           "levels deep",
		"SELECT " + strings.Repeat("position(", many):                    "levels deep",
		"SELECT " + strings.Repeat("extract(DAY FROM ", many):            "levels deep",
		"SELECT " + strings.Repeat("trim(FROM ", many):                   "levels deep",
		"SELECT " + strings.Repeat("substr(a FROM ", many):               "levels deep",
		"SELECT " + strings.Repeat("f() OVER (ROWS ", many):              "levels deep",
		"SELECT " + strings.Repeat("NOT ", many):                         "levels deep",
		"SELECT " + strings.Repeat("- ", many):                           "levels deep",
		"SELECT a::" + strings.Repeat("ARRAY<", many):                    "levels deep",
		"SELECT * FROM " + strings.Repeat("(", many):                     "levels deep",
		"SELECT * FROM t" + strings.Repeat(" JOIN t", many):              "levels deep",
		"SELECT 1 GROUP BY " + strings.Repeat("GROUPING SETS(", many):    "levels deep",
		"TABLE t" + strings.Repeat(" UNION TABLE t MINUS TABLE t", many): "levels deep",
		"SELECT a" + strings.Repeat(" OR a", many):                       "chains more than",
		"SELECT a" + strings.Repeat("[0]", many):                         "chains more than",
		"SELECT '\xff'":                                                  "not UTF-8",
	} {
		if _, err := sql.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s... gave %v, want %q", text, err, want)
		}
	}
	for _, text := range []string{
		"SELECT a IN (0" + strings.Repeat(", 1", many) + ")",
		"SELECT a" + strings.Repeat(" OR a = 1", 1000),
		"TABLE t" + strings.Repeat(" UNION ALL TABLE t", many),
	} {
		if _, err := sql.Parse(text); err != nil {
			t.Errorf("%.30s... gave %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"WITH a(x) AS (VALUES (1), (2.5e3D)) SELECT DISTINCT t.* EXCEPT (y), 'a\\u0041' FROM a t LATERAL VIEW explode(z) v AS w ORDER BY 1 LIMIT 2",
		"SELECT CASE a WHEN 1 THEN b::MAP<INT, STRUCT<c: DECIMAL(9,2)>> END, f((x, y) -> x[y].z) OVER (ROWS 1 PRECEDING) FROM a JOIN b USING (c)",
		"SELECT trim(BOTH 'x' FROM y), dateadd(DAY, 1, t) - INTERVAL '1 2' DAY TO HOUR WHERE a NOT LIKE ANY (r'b') GROUP BY ROLLUP(a, (b, c))",
		"a INT, `b c` STRUCT<d: ARRAY<STRING>> COMMENT 'e'",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := sql.Parse(text); err != nil {
			if e, ok := errors.AsType[*sql.Error](err); !ok || e.Offset > len(text) || e.Line < 1 || e.Column < 1 || e.Message == "" {
				t.Errorf("bad error %#v", err)
			}
		}
		if schema, err := sql.ParseSchema(text); err == nil && len(schema) > 0 {
			if again, err := sql.ParseSchema(schema.String()); err != nil || !again.Equal(schema) {
				t.Errorf("%s was read again as %s, %v", schema, again, err)
			}
		}
	})
}
