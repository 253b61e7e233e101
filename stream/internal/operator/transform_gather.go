package operator

import "github.com/weirstream/weir/formats/column"

// gatherer copies chosen rows into memory of its own.
type gatherer struct {
	batch   column.Batch
	origins []int32
}

// gather copies the columns flagged in keep, or all that there are if it is nil.
func (g *gatherer) gather(in Rows, keep []bool, rows []int32) Rows {
	if g.batch.Columns == nil {
		g.batch.Columns = make([]*column.Vector, len(in.Columns))
	}
	g.batch.Schema, g.batch.Rows = in.Schema, len(rows)
	for i, from := range in.Columns {
		if from == nil || keep != nil && !keep[i] {
			g.batch.Columns[i] = nil
			continue
		}
		if g.batch.Columns[i] == nil {
			g.batch.Columns[i] = column.NewVector(from.Type())
		}
		g.batch.Columns[i].Reset()
		g.batch.Columns[i].AppendRows(from, rows)
	}
	g.origins = g.origins[:0]
	for _, row := range rows {
		g.origins = append(g.origins, in.Origins[row])
	}
	return Rows{&g.batch, g.origins}
}

// pick is gather, but copies nothing where rows has each of the input's in turn.
func (g *gatherer) pick(in Rows, keep []bool, rows []int32) Rows {
	all := len(rows) == in.Rows
	for i := 0; all && i < len(rows); i++ {
		all = rows[i] == int32(i)
	}
	if all {
		return in
	}
	return g.gather(in, keep, rows)
}

// withColumns fills out with the columns of in, and more after them.
func withColumns(out *column.Batch, in Rows, more ...*column.Vector) Rows {
	out.Columns, out.Rows = append(append(out.Columns[:0], in.Columns...), more...), in.Rows
	return Rows{out, in.Origins}
}
