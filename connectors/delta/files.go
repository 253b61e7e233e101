package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/rolling"
	"github.com/weirstream/weir/internal/stored"
)

// fileWorkers is how many files of a roll are handled at a time.
const fileWorkers = 8

// dataFile is a file in its place in the table's directory, which the log does not name yet.
type dataFile struct {
	connectors.StagedFile
	// schema has the partition columns too.
	schema     column.Schema
	partitions []string
	values     map[string]*string
	// columns has the statistics of each leaf, by leafKey.
	columns map[string]*columnStats
}

func eachFile(ctx context.Context, files []connectors.StagedFile, visit func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fileWorkers)
	for i := range files {
		group.Go(func() error { return visit(ctx, i) })
	}
	return group.Wait()
}

// place puts the files where the table will look for them. It leaves out those whose rows are given up.
func (s *sink) place(ctx context.Context, staged []connectors.StagedFile) ([]dataFile, error) {
	files := make([]dataFile, len(staged))
	err := eachFile(ctx, staged, func(ctx context.Context, i int) error {
		held, err := s.hold(ctx, staged[i])
		if err != nil || held.Size == 0 {
			return err
		}
		if files[i], err = s.describe(ctx, staged[i]); err != nil {
			return err
		}
		return blob.Duplicate(ctx, s.Store(), held, staged[i].Name)
	})
	return slices.DeleteFunc(files, func(f dataFile) bool { return f.Name == "" }), err
}

// hold makes sure of a file's held copy. It returns an empty object if the rows are to be left out.
func (s *sink) hold(ctx context.Context, file connectors.StagedFile) (blob.Object, error) {
	meantFor, token, ok := parseToken(file.Token)
	if err := cmp.Or(stored.CheckText(file.Token, 1), stored.CheckText(token, 1)); err != nil {
		return blob.Object{}, s.refuse(fmt.Errorf("the staged file %s: %w", file.Name, err))
	}
	if !ok {
		return blob.Object{}, s.refuse(fmt.Errorf("%s was staged by another type of sink", file.Name))
	}
	file.Token = token
	revealErr := s.Reveal(ctx, file)
	held, err := s.Store().Stat(ctx, s.Held(file.Name))
	missing := errors.Is(err, fs.ErrNotExist)
	lost := errors.Is(revealErr, blob.ErrGone) || errors.Is(revealErr, blob.ErrExpired) || errors.Is(revealErr, blob.ErrLost)
	switch {
	case err == nil && held.Size == file.Bytes:
		return held, nil
	case err == nil && held.Size == 0:
		s.logger.Warn("leaving a file's rows out of the Delta table, since an empty file stands in its place", "file", file.Name, "rows", file.Rows)
		return held, nil
	case err == nil:
		return held, s.refuse(fmt.Errorf("%s has %d bytes, and was written with %d; put it back, or %s", held.Name, held.Size, file.Bytes, s.wayOut(file)))
	case !missing || !lost:
		return held, errors.Join(revealErr, err)
	case meantFor != rolling.Segment(s.table.meta.ID) && meantFor != rolling.Segment(""): // one that was staged before any table went with none
		s.logger.Warn("a file went with the Delta table that was dropped, and is not in the new one", "file", file.Name, "rows", file.Rows)
		return blob.Object{}, nil
	}
	return held, s.refuse(fmt.Errorf("the file %s, of %d rows, was removed from _weir before the table had it; put it back, or %s", file.Name, file.Rows, s.wayOut(file)))
}

func (s *sink) wayOut(file connectors.StagedFile) string {
	return fmt.Sprintf("to go on without it, make %s/%s an empty file and start again; `weir seek` can then read the rows anew", s.Store(), s.Held(file.Name))
}

// describe reads what the log says of a file from its name and its footer, which keeps all of it out of weir's checkpoints.
func (s *sink) describe(ctx context.Context, staged connectors.StagedFile) (dataFile, error) {
	file := dataFile{StagedFile: staged, partitions: rolling.PartitionColumns(staged.Name), values: map[string]*string{}}
	texts, err := rolling.PartitionValues(staged.Name)
	if err != nil {
		return file, s.refuse(err)
	}
	if err := file.readFooter(ctx, s.Store(), s.Held(staged.Name)); err != nil {
		return file, err
	}
	for i, name := range file.partitions {
		kind := column.Null
		if at := s.schema.Index(name); at >= 0 {
			file.schema, kind = append(file.schema, s.schema[at]), s.schema[at].Type.Kind()
		}
		if file.values[name] = nil; texts[i] != "" {
			file.values[name] = new(partitionValue(texts[i], kind))
		}
	}
	return file, nil
}

// partitionValue gives a timestamp its zone, without which each reader would take its own.
func partitionValue(text string, kind column.Kind) string {
	const whole = "2006-01-02 15:04:05"
	if kind != column.Timestamp || len(text) < len(whole) {
		return text
	}
	text += ".000000"[min(len(text)-len(whole), 7):]
	return text[:10] + "T" + text[11:] + "Z"
}

// checkNulls finds a column that became NOT NULL after the file's rows were checked.
func (f *dataFile) checkNulls(fields []field) error {
	for _, field := range fields {
		value, partition := f.values[field.Name]
		if stats := f.columns[field.Name]; !field.Nullable && (partition && value == nil || stats != nil && stats.nulls > 0) {
			return fmt.Errorf("column %s is NOT NULL, and rows that were taken before it was have NULL there", field.Name)
		}
	}
	return nil
}

// release deletes the held copies of committed files. It first puts back any file that a vacuum took
// before the commit named it. If the file was rather compacted away, the next vacuum takes it again.
func (s *sink) release(ctx context.Context, files []connectors.StagedFile) error {
	defer s.Tidy(ctx, files)
	return eachFile(ctx, files, func(ctx context.Context, i int) error {
		held, err := s.Store().Stat(ctx, s.Held(files[i].Name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && held.Size == files[i].Bytes {
			err = blob.Duplicate(ctx, s.Store(), held, files[i].Name)
		}
		if err != nil {
			if _, again := s.Store().Stat(ctx, s.Held(files[i].Name)); errors.Is(again, fs.ErrNotExist) {
				return nil // another replica has released it
			}
			return err
		}
		return s.Release(ctx, files[i])
	})
}
