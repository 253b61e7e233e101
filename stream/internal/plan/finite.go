package plan

import (
	"errors"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/sql"
)

// Table describes a table that ends.
type Table struct {
	Name   string
	Schema column.Schema
}

// Relation is a node in the plan of a query whose input ends. Its rows are those of each input in turn,
// through whichever of Step, Operator and Sort is set. With no inputs they are those of Table.
type Relation struct {
	Schema column.Schema
	// Used flags the columns that are read. The others may be nil.
	Used   []bool
	Inputs []*Relation
	// Table is empty for the one row of a SELECT with no FROM.
	Table string

	Step *operator.Transform
	// Operator takes each input as its own of that number. Global tells that it is an aggregate with no keys,
	// and so gives a row even for no input.
	Operator operator.Stateful
	Global   bool
	// The event time of a row that goes into Operator is given by Time. Or, if Peers is not nil, it rises each
	// time that those columns change. Otherwise it is the same for all rows.
	Time  function.Expr
	Peers []int
	Sort  *Sort
}

// BuildFinite plans one query over tables that end. An error is an *sql.Error.
func BuildFinite(text string, tables []Table, location *time.Location) (*Relation, error) {
	root, err := bindFinite(text, tables, location, new(string))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return relationOf(root), nil
}

// FirstUnknown returns the first table that a finite query reads and that is not among these.
// It returns "" if there is none, or if a mistake comes first.
func FirstUnknown(text string, tables []Table, location *time.Location) (unknown string) {
	_, _ = bindFinite(text, tables, location, &unknown)
	return unknown
}

// bindFinite sets unknown if it fails for want of a table.
func bindFinite(text string, tables []Table, location *time.Location, unknown *string) (root *node, err error) {
	defer catch(&err)
	b := &binder{graph: &graph{zone: zoneOf(location)}, env: function.Env{Location: location}, text: text, finite: true}
	for _, t := range tables {
		b.tables = append(b.tables, t.Name)
	}
	b.table = func(name *sql.TableName) *node {
		i := indexOfName(b.tables, name.Name)
		if i < 0 {
			*unknown = name.Name
			return nil
		}
		return b.add(&node{kind: scanNode, name: tables[i].Name, columns: plainAttributes(tables[i].Schema)})
	}
	root = b.result(QuerySpec{})
	root.useAll()
	b.prune()
	return root, nil
}

func relationOf(n *node) *Relation {
	r := &Relation{Schema: schemaOf(n.columns), Used: n.used, Table: n.name, Step: n.step, Sort: n.sort}
	if n.kind == operatorNode {
		r.Operator, r.Global, r.Time, r.Peers = n.stateful, n.global, n.feeds[0].time, n.peers
	}
	for _, input := range n.inputs {
		r.Inputs = append(r.Inputs, relationOf(input))
	}
	return r
}
