// Package hive writes rolled Parquet files to an external Hive table, and registers their partitions.
//
// A file's partition is registered as part of publishing it. The engine repeats a publication until
// a commit has recorded it, which repairs a crash between the two.
package hive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/rolling"
)

// SinkType returns the sink `type: hive`.
func SinkType() connectors.SinkType {
	return connectors.SinkType{Name: "hive", DefaultFormat: "parquet", New: newSink}
}

type config struct {
	Metastore []string            `yaml:"metastore" required:"true"`
	Table     string              `yaml:"table" required:"true"`
	URL       string              `yaml:"url" required:"true"`
	Location  string              `yaml:"location"`
	Create    bool                `yaml:"create"`
	Timeout   time.Duration       `yaml:"timeout"`
	Complete  *rolling.Completion `yaml:"complete"`
	Stores    blob.Options        `yaml:",inline"`
	Files     rolling.Config      `yaml:",inline"`
}

type sink struct {
	*rolling.Sink
	metastore metastore
	table     definition
	create    bool
	// textKeys has the indexes of the STRING columns of partition_by.
	textKeys []int
	// endsInText tells that the last of them is the last of partition_by.
	endsInText bool
}

func newSink(spec connectors.SinkSpec) (connectors.Sink, error) {
	c := config{Files: rolling.Defaults(), Create: true, Timeout: 30 * time.Second}
	err := spec.Options.Decode(&c)
	if err != nil {
		return nil, err
	}
	if name := spec.Format.Name(); name != "parquet" {
		return nil, spec.Options.Errorf("format", "a hive sink writes Parquet, not %s; leave format out", name)
	}
	if c.Timeout <= 0 {
		return nil, spec.Options.Errorf("timeout", "timeout must be above zero")
	}
	s := &sink{create: c.Create, metastore: metastore{timeout: c.Timeout}}
	if s.metastore.addresses, err = parseAddresses(c.Metastore); err != nil {
		return nil, spec.Options.Errorf("metastore", "%v", err)
	}
	var qualified bool
	if s.table.database, s.table.name, qualified = strings.Cut(strings.ToLower(c.Table), "."); !qualified {
		s.table.database, s.table.name = "default", s.table.database
	}
	if !plainName(s.table.database) || !plainName(s.table.name) {
		return nil, spec.Options.Errorf("table", "write the table as NAME or DATABASE.NAME, each of up to 128 letters, digits and underscores")
	}
	if c.Location != "" && !strings.Contains(c.Location, ":/") {
		return nil, spec.Options.Errorf("location", "location must be a whole URL, such as hdfs://lake/warehouse/orders")
	}
	store, err := blob.Open(blob.Resolve(c.URL, spec.Options), c.Stores)
	if err != nil {
		return nil, spec.Options.Errorf("url", "%v", err)
	}
	c.Files.Complete = c.Complete
	if s.Sink, err = rolling.New(spec, store, c.Files); err != nil {
		return nil, err
	}
	s.table.location = cmp.Or(c.Location, hadoopPath(c.URL, store))
	if err := s.defineColumns(spec.Schema, c.Files.PartitionBy); err != nil {
		return nil, spec.Options.Errorf("", "%v", err)
	}
	return s, nil
}

// hadoopPath spells a store's URL for Hadoop, with the scheme that the user chose.
func hadoopPath(url string, store blob.Store) string {
	_, rest, remote := strings.Cut(store.String(), "://")
	if !remote {
		return "file:" + store.String()
	}
	scheme, _, _ := strings.Cut(url, "://")
	return strings.ToLower(scheme) + "://" + rest
}

func (s *sink) defineColumns(schema column.Schema, partitionBy []string) error {
	all, err := fieldsOf(schema)
	if err != nil {
		return err
	}
	for i, name := range s.TimeKeys() {
		if s.table.keys = append(s.table.keys, field{name, "string"}); i == 0 {
			s.table.keys[0].kind = "date"
		}
	}
	for _, name := range partitionBy {
		i := schema.Index(name)
		s.table.keys, s.endsInText = append(s.table.keys, all[i]), schema[i].Type.Kind() == column.String
		if s.endsInText {
			s.textKeys = append(s.textKeys, i)
		}
	}
	s.table.columns, err = fieldsOf(s.FileSchema())
	return err
}

func (s *sink) Describe() connectors.Description {
	return connectors.Description{
		Target:    fmt.Sprintf("%s at %s", &s.table, s.Store()),
		Guarantee: "exactly once: a file appears whole, after its commit, and then its partition is registered", AppendOnly: true,
	}
}

func (s *sink) refuse(reason error) error {
	return connectors.Permanent(fmt.Errorf("cannot write to the Hive table %s: %w", &s.table, reason))
}

// load returns the table if the files fit it, or nil if it is missing and can be created.
func (s *sink) load(ctx context.Context) (fields, error) {
	table, err := s.metastore.table(ctx, s.table.database, s.table.name)
	switch {
	case err != nil:
		return nil, err
	case table == nil && !s.create:
		return nil, s.refuse(fmt.Errorf("it does not exist, and create is false; run %s", s.table.ddl()))
	case table == nil:
		return nil, s.metastore.checkDatabase(ctx, s.table.database)
	}
	if err := s.table.fit(table); err != nil {
		return nil, s.refuse(err)
	}
	return table, nil
}

// ensure is load, and creates a table that is missing.
func (s *sink) ensure(ctx context.Context) (fields, error) {
	table, err := s.load(ctx)
	if err != nil || table != nil {
		return table, err
	}
	refusal := s.metastore.createTable(ctx, s.table.table())
	// Of two replicas that create it at once, one may get any error of the metastore's database.
	if table, err = s.load(ctx); err == nil && table == nil {
		err = cmp.Or(refusal, fmt.Errorf("the table %s was dropped as soon as it was created", &s.table))
	}
	return table, err
}

func (s *sink) Check(ctx context.Context) error {
	if _, err := s.load(ctx); err != nil {
		return err
	}
	return s.Sink.Check(ctx)
}

func (s *sink) Provision(ctx context.Context) error {
	_, err := s.ensure(ctx)
	return err
}

func (s *sink) Requirements() []connectors.Requirement {
	return append(s.Sink.Requirements(), connectors.Requirement{Kind: "ddl", Text: s.table.ddl()})
}

// maxPartitionName is the width of the metastore's column for it.
const maxPartitionName = 767

// CheckRows adds the rows whose partition the metastore's database could not store.
func (s *sink) CheckRows(rows *column.Batch) []formats.Failure {
	failures := s.Sink.CheckRows(rows)
	if len(s.textKeys) == 0 {
		return failures
	}
	var dir []byte
	others := 0
	for _, key := range s.table.keys {
		others += len(key.name) + 64
	}
	for row := range rows.Rows {
		longest, storable := others, true
		for _, i := range s.textKeys {
			if v := rows.Columns[i]; !v.IsNull(row) {
				longest += 3 * len(v.Bytes(row))
				storable = storable && utf8.Valid(v.Bytes(row)) && bytes.IndexByte(v.Bytes(row), 0) < 0
			}
		}
		// Most databases ignore a space at the end, so the metastore would confuse two partitions, and fail for ever.
		if last := rows.Columns[s.textKeys[len(s.textKeys)-1]]; s.endsInText && !last.IsNull(row) {
			storable = storable && !bytes.HasSuffix(last.Bytes(row), []byte(" "))
		}
		if storable && longest > maxPartitionName {
			dir = s.AppendDirectory(dir[:0], rows, row)
			storable = len(dir)-1 <= maxPartitionName
		}
		if !storable {
			failures = append(failures, formats.Failure{Row: row, Err: fmt.Errorf(
				"the metastore holds a partition only if its name is UTF-8 of at most %d bytes, with no zero byte and no space at its end; "+
					"trim or replace the value in a query", maxPartitionName)})
		}
	}
	return coerce.OnePerRow(failures)
}

// Publish remembers nothing of the metastore, where others may drop or alter anything meanwhile.
func (s *sink) Publish(ctx context.Context, file connectors.StagedFile) error {
	table, err := s.ensure(ctx)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(rolling.PartitionColumns(file.Name), s.table.keys, func(name string, key field) bool { return strings.EqualFold(name, key.name) }) {
		return s.refuse(fmt.Errorf("%s was committed when the sink had other partitions; undo that edit, run until it is published, and edit again", file.Name))
	}
	if err := s.Sink.Publish(ctx, file); err != nil || len(s.table.keys) == 0 {
		return err
	}
	return s.register(ctx, table, file.Name)
}

func (s *sink) register(ctx context.Context, table fields, file string) error {
	values, err := rolling.PartitionValues(file)
	if err != nil {
		return s.refuse(err)
	}
	for i := range values {
		values[i] = cmp.Or(values[i], "__HIVE_DEFAULT_PARTITION__")
	}
	storage := maps.Clone(table[tableStorage].fields)
	location := strings.TrimRight(storage[storageLocation].text, "/") + "/" + path.Dir(file)
	storage[storageLocation] = text(location)
	partition, err := s.metastore.partition(ctx, s.table.database, s.table.name, values)
	if err == nil && partition == nil {
		refusal := s.metastore.addPartition(ctx, s.table.database, s.table.name, values, storage)
		if partition, err = s.metastore.partition(ctx, s.table.database, s.table.name, values); err == nil && partition == nil {
			err = cmp.Or(refusal, fmt.Errorf("the partition %s of %s was dropped as soon as it was added", path.Dir(file), &s.table))
		}
	}
	if err != nil {
		return err
	}
	theirs := partition[partitionStorage].fields
	if samePlace(theirs[storageLocation].text, location) && isParquet(theirs) {
		return nil
	}
	for i, key := range s.table.keys {
		values[i] = "`" + key.name + "`=" + quote(values[i])
	}
	alter := fmt.Sprintf("ALTER TABLE %s PARTITION (%s)", s.table.quoted(), strings.Join(values, ", "))
	if !isParquet(theirs) {
		return s.refuse(fmt.Errorf("its partition %s is not stored as Parquet. Nothing is lost: rewrite the older files, run %s SET FILEFORMAT PARQUET, and start again", path.Dir(file), alter))
	}
	return s.refuse(fmt.Errorf("its partition %s lies at %s, where readers would miss the new rows. Nothing is lost: move the files from there to %s, run %s SET LOCATION %s, and start again",
		path.Dir(file), theirs[storageLocation].text, location, alter, quote(location)))
}

func (s *sink) Close() error {
	s.metastore.close()
	return s.Sink.Close()
}
