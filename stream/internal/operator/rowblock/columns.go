// Package rowblock holds what the operators that store whole rows have in common: it packs rows with
// their keys, times and positions into blocks for each shard, and keeps such blocks in a journal.
//
// A block names its columns, so that it can be read after an edit has added or removed one.
// docs/stored-rows.md has the bytes.
package rowblock

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// Columns describes the columns of a schema that are stored. It is immutable. The zero value has none.
type Columns struct {
	schema column.Schema
	// kept has the index in the schema of each stored column, and types and tags go with it.
	kept  []int
	types []column.Type
	tags  []uint64
	// header lists the tags and shapes, as a block does.
	header []byte
}

// NewColumns describes the columns that keep flags. A nil keep flags them all.
func NewColumns(schema column.Schema, keep []bool) (*Columns, error) {
	if keep != nil && len(keep) != len(schema) {
		return nil, fmt.Errorf("%d columns have %d flags for which to keep", len(schema), len(keep))
	}
	c := &Columns{schema: schema}
	for i, f := range schema {
		if keep != nil && !keep[i] {
			continue
		}
		c.kept, c.types, c.tags = append(c.kept, i), append(c.types, f.Type), packed.AppendTag(c.tags, part(f))
		c.header = appendShape(binary.LittleEndian.AppendUint64(c.header, c.tags[len(c.tags)-1]), f.Type)
	}
	return c, nil
}

func part(f column.Field) string { return f.Name + " " + f.Type.String() }

// Parts names the stored columns in sorted order, each after prefix, for operator.Stateful.
func (c *Columns) Parts(prefix string) []string {
	var parts []string
	for _, i := range c.kept {
		parts = append(parts, prefix+part(c.schema[i]))
	}
	slices.Sort(parts)
	return parts
}

// Vectors returns an empty vector for each stored column of the schema, and nil for the others.
func (c *Columns) Vectors() []*column.Vector {
	vectors := make([]*column.Vector, len(c.schema))
	for n, i := range c.kept {
		vectors[i] = column.NewVector(c.types[n])
	}
	return vectors
}

// Pack appends the stored columns of one row. A nil column is NULL.
func (c *Columns) Pack(dst []byte, from []*column.Vector, row int) []byte {
	for _, i := range c.kept {
		if from[i] == nil {
			dst = append(dst, 0)
		} else {
			dst = packed.AppendValue(dst, from[i], row)
		}
	}
	return dst
}

// Unpack appends a row's packed values to what Vectors returned. With no values it appends NULLs.
func (c *Columns) Unpack(to []*column.Vector, values []byte) {
	for _, i := range c.kept {
		if len(values) == 0 {
			to[i].AppendNull()
		} else {
			values = packed.Unpack(to[i], values)
		}
	}
}

// Describe lists expressions with their types, for a layout.
func Describe(exprs []function.Expr) string {
	var texts []string
	for _, e := range exprs {
		texts = append(texts, e.String()+" "+e.Type().String())
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// Sizes has the sizes to aim for. Tests make them small.
type Sizes struct {
	// Batch is the rows in an emitted batch, and Block the bytes in a block.
	Batch, Block int
}

// DefaultSizes suits a running pipeline.
var DefaultSizes = Sizes{Batch: 4096, Block: 256 << 10}
