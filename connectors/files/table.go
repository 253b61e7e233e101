package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
)

// tableSettle is how long the files of a table must have gone unchanged for a read of them to count.
const tableSettle = 500 * time.Millisecond

// TableType returns the table `type: files`: the rows of one file, or of all in a directory.
func TableType() connectors.TableType {
	return connectors.TableType{Name: "files", Files: true, New: newTable}
}

type table struct {
	// source lists and opens the files. It is never read from.
	*source
	// only is the name of the table's one file, or is empty.
	only string
}

func newTable(spec connectors.TableSpec) (connectors.Table, error) {
	var config struct {
		URL    string       `yaml:"url" required:"true"`
		Stores blob.Options `yaml:",inline"`
		Glob   string       `yaml:"glob"`
	}
	err := spec.Options.Decode(&config)
	if err != nil {
		return nil, err
	}
	t := &table{source: &source{config: sourceConfig{
		URL: config.URL, Glob: config.Glob, Start: "earliest", Every: time.Second, OnChange: "read", OnMissing: "fail", Parallelism: 1,
	}}}
	location := blob.Resolve(config.URL, spec.Options)
	if config.Glob == "" {
		if t.config.Glob = "**"; namesFile(config.URL, location) {
			location, t.only = path.Split(filepath.ToSlash(location))
		}
	}
	if err := t.config.check(spec.Options); err != nil {
		return nil, err
	}
	t.setGlob(t.config.Glob, nil)
	var ok bool
	if t.format, ok = spec.Format.(formats.FileReader); !ok {
		return nil, spec.Options.Errorf("format", "%s cannot be read from files", spec.Format.Name())
	}
	if t.store, err = blob.Open(location, config.Stores); err != nil {
		return nil, spec.Options.Errorf("url", "%v", err)
	}
	return t, nil
}

// namesFile goes by what is on the disk, and otherwise by whether the last name has an extension.
func namesFile(written, location string) bool {
	if info, err := os.Stat(strings.TrimPrefix(location, "file://")); err == nil {
		return !info.IsDir()
	}
	if _, rest, isURL := strings.Cut(written, "://"); isURL && !strings.Contains(rest, "/") {
		return false // a bucket
	}
	return path.Ext(written) != ""
}

// files lists what the table is made of. That there is nothing is an error.
func (t *table) files(ctx context.Context) ([]blob.Object, error) {
	if t.only != "" {
		o, err := t.store.Stat(ctx, t.only)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s has no file %s; if that is a directory, end the url with /", t.store, t.only)
		} else if o.Special {
			err = t.refuse(o)
		}
		return []blob.Object{o}, err
	}
	listed, err := t.search.List(ctx, t.store)
	if i := slices.IndexFunc(listed, func(o blob.Object) bool { return o.Special && t.takes(o.Name) }); i >= 0 {
		return nil, t.refuse(listed[i])
	}
	if listed = t.search.Inputs(listed); err == nil && len(listed) == 0 {
		err = fmt.Errorf("%s has no file that matches %q", t.store, t.config.Glob)
	}
	slices.SortFunc(listed, func(a, b blob.Object) int { return strings.Compare(a.Name, b.Name) })
	return listed, err
}

// refuse is the error for a special file. It has no size, so the table would lack its rows without a word.
func (t *table) refuse(o blob.Object) error {
	return fmt.Errorf("%s in %s: %w; put its rows in a file, or set a url or glob that leaves it out", o.Name, t.store, blob.ErrSpecial)
}

func (t *table) Check(ctx context.Context) error {
	_, err := t.files(ctx)
	return err
}

// Columns infers them from the first file that is not empty.
func (t *table) Columns(ctx context.Context) (column.Schema, error) {
	listed, err := t.files(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(listed, func(o blob.Object) bool { return o.Size > 0 })
	if i < 0 {
		return nil, fmt.Errorf("%s in %s is empty; give the table a schema", listed[0].Name, t.store)
	}
	schema, err := t.format.InferSchema(ctx, t.file(ctx, listed[i]))
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", listed[i].Name, t.store, err)
	}
	return schema, nil
}

// Read gives every row, whatever the keys. It fails if the files change meanwhile, as they may be half written.
func (t *table) Read(ctx context.Context, schema column.Schema, _ *column.Batch, take func(*column.Batch) error) error {
	listed, err := t.files(ctx)
	if err != nil {
		return err
	}
	settled := time.Time{}
	for _, o := range listed {
		if at := time.Now().Add(tableSettle - max(0, time.Since(o.Modified))); at.After(settled) {
			settled = at
		}
	}
	for _, o := range listed {
		if err := t.readFile(ctx, o, schema, take); err != nil {
			return fmt.Errorf("%s in %s: %w", o.Name, t.store, err)
		}
	}
	select {
	case <-time.After(time.Until(settled)):
	case <-ctx.Done():
		return ctx.Err()
	}
	again, err := t.files(ctx)
	if err == nil && !slices.EqualFunc(listed, again, func(a, b blob.Object) bool { return identify(a) == identify(b) }) {
		err = fmt.Errorf("the files in %s changed while they were being read", t.store)
	}
	return err
}

func (t *table) readFile(ctx context.Context, o blob.Object, schema column.Schema, take func(*column.Batch) error) error {
	if o.Size == 0 {
		return nil
	}
	decoder, err := t.format.OpenFile(ctx, t.file(ctx, o), schema, slices.Repeat([]bool{true}, len(schema)))
	if err != nil {
		return err
	}
	defer decoder.Close()
	for rows := column.NewBatch(schema); ctx.Err() == nil; rows.Reset() {
		records, failed, err := decoder.Next(rows, chunkRows)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(failed) > 0:
			return fmt.Errorf("line or row %d: %w; mend it, or change the table's schema", records[failed[0].Row].Offset, failed[0].Err)
		}
		if err := take(rows); err != nil {
			return err
		}
	}
	return ctx.Err()
}
