package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/columntest"
)

var rideSchema = column.Schema{
	{Name: "vehicle_id", Type: column.String.Type()}, {Name: "ts", Type: column.Timestamp.Type()}, {Name: "speed", Type: column.Double.Type()},
	{Name: "lat", Type: column.Double.Type()}, {Name: "lon", Type: column.Double.Type()}, {Name: "city", Type: column.String.Type()},
	{Name: "status", Type: column.String.Type()}, {Name: "passengers", Type: column.Int.Type()}, {Name: "trip_id", Type: column.String.Type()},
}

// rides returns n rows as a sink sees them: in runs from each of eight partitions in turn.
func rides(n int) []*column.Batch {
	const vehicles, partitions, run = 10_000, 8, 8192
	r := rand.New(rand.NewPCG(1, 2))
	cities := []string{"Amsterdam", "Berlin", "Lisbon", "Madrid", "Oslo", "Paris", "Rome", "Vienna"}
	trips := make([]uint64, vehicles)
	var batches []*column.Batch
	var open [partitions]*column.Batch
	for i := range n {
		v := r.IntN(vehicles)
		if trips[v] == 0 || r.IntN(5) == 0 {
			trips[v] = r.Uint64()
		}
		b := open[v*partitions/vehicles]
		if b == nil || b.Rows == run {
			b = column.NewBatch(rideSchema)
			open[v*partitions/vehicles], batches = b, append(batches, b)
		}
		b.Columns[0].AppendText(fmt.Sprintf("veh-%06d", v))
		b.Columns[1].AppendInt64((1767225600000 + int64(i/10) - r.Int64N(2000)) * 1000)
		b.Columns[2].AppendFloat64(math.Round(r.Float64()*1400) / 10)
		b.Columns[3].AppendFloat64(math.Round(40e6+r.Float64()*15e6) / 1e6)
		b.Columns[4].AppendFloat64(math.Round(r.Float64()*20e6) / 1e6)
		b.Columns[5].AppendText(cities[v%len(cities)])
		b.Columns[6].AppendText([]string{"occupied", "available", "en_route"}[r.IntN(3)])
		b.Columns[7].AppendInt64(r.Int64N(5))
		b.Columns[8].AppendText(fmt.Sprintf("trip-%016x", trips[v]))
		b.Rows++
	}
	return batches
}

type countingWriter struct{ n int }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.n += len(p)
	return len(p), nil
}

func BenchmarkRead(b *testing.B) {
	rows := column.NewBatch(rideSchema)
	for _, batch := range rides(1 << 18) {
		rows.AppendRange(batch, 0, batch.Rows)
	}
	file, out := columntest.File(write(b, "", rows)), column.NewBatch(rideSchema)
	for b.Loop() {
		d, err := new(fileFormat).OpenFile(b.Context(), file, rideSchema, columntest.All(rideSchema))
		for ; err == nil; out.Reset() {
			_, _, err = d.Next(out, 4096)
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows.Rows), "ns/row")
}

func BenchmarkWrite(b *testing.B) {
	const rows = 1 << 20
	batches := rides(rows)
	for _, name := range []string{"snappy", "zstd"} {
		b.Run(name, func(b *testing.B) {
			f, _ := newFormat(formats.Spec{})
			_ = f.(*fileFormat).Compression.UnmarshalText([]byte(name))
			var out countingWriter
			best := time.Hour
			for b.Loop() {
				start := time.Now()
				out.n = 0
				file, _ := f.(formats.FileWriter).NewFile(&out, rideSchema)
				for _, batch := range batches {
					if refused := f.(formats.RowChecker).CheckRows(batch); len(refused) > 0 {
						b.Fatal(refused)
					}
					if err := file.Write(batch, 0, batch.Rows); err != nil {
						b.Fatal(err)
					}
				}
				if err := file.Close(); err != nil {
					b.Fatal(err)
				}
				best = min(best, time.Since(start))
			}
			b.ReportMetric(float64(best)/rows, "best-ns/row")
			b.ReportMetric(float64(out.n)/rows, "bytes/row")
		})
	}
}
