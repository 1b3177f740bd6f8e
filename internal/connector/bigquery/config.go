// Package bigquery loads and streams rows into BigQuery tables, or under --local into their stand-ins.
//
// A commit of files is one Avro file and one load job, named after the commit so that it runs once.
// What a load job cannot do goes through a staging table and one MERGE.
//
// A stream goes through the Storage Write API: to a buffered stream that each commit flushes,
// if its source has a position to record, and otherwise, like all upserts, to the default stream.
package bigquery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/record"
)

// Kind is the bigquery connector.
var Kind = connector.Kind{
	Name: "bigquery",
	Sink: func() connector.SinkConfig { return &Config{Create: CreateIfNeeded, Write: Append} },
	Show: show,
}

// Config is the sink's part of the pipeline file.
type Config struct {
	Table       string             `json:"table" required:"true" doc:"dataset.table, project.dataset.table or project:dataset.table."`
	Location    string             `json:"location" doc:"Where the dataset is, or is created. A new one is in US by default."`
	Create      CreateMode         `json:"create" doc:"if_needed (the default) creates a missing table and its dataset; never fails instead."`
	Write       WriteMode          `json:"write" doc:"append (the default), replace, replace_partitions, if_empty or upsert."`
	Key         []string           `json:"key" doc:"For upsert: the column, or list of columns, that the table has one row for each value of."`
	NewestBy    connector.NewestBy `json:"newest_by" doc:"For upsert: the column, or list of columns, whose greatest value wins; false lets the last row to arrive win."`
	PartitionBy Partitioning       `json:"partition_by" doc:"A column, for a partition a day; hour(column), month(column) or year(column); or range(column, start, end, width)."`
	ClusterBy   []string           `json:"cluster_by" doc:"Up to four columns that the table is sorted by."`
}

// CreateMode says what to do about a missing table.
type CreateMode string

// The modes.
const (
	CreateIfNeeded CreateMode = "if_needed"
	CreateNever    CreateMode = "never"
)

var (
	createModes   = []string{string(CreateIfNeeded), string(CreateNever)}
	createAliases = map[string]CreateMode{"create_if_needed": CreateIfNeeded, "create_never": CreateNever}
)

// Words lists the modes, and Beam's spellings of them.
func (CreateMode) Words() (words, aliases []string) {
	return createModes, slices.Sorted(maps.Keys(createAliases))
}

// UnmarshalText takes Beam's spellings too.
func (m *CreateMode) UnmarshalText(text []byte) (err error) {
	*m, err = choose(text, createModes, createAliases)
	return err
}

// WriteMode says what becomes of the rows that a table already holds.
type WriteMode string

// The modes.
const (
	Append            WriteMode = "append"
	Replace           WriteMode = "replace"
	ReplacePartitions WriteMode = "replace_partitions"
	IfEmpty           WriteMode = "if_empty"
	Upsert            WriteMode = "upsert"
)

// effects are those of a load.
var effects = map[WriteMode]connector.Effect{
	Append: connector.Appends, Replace: connector.Replaces, ReplacePartitions: connector.Overwrites, IfEmpty: connector.Fills,
	Upsert: connector.Overwrites,
}

var (
	writeModes   = []string{string(Append), string(Replace), string(ReplacePartitions), string(IfEmpty), string(Upsert)}
	writeAliases = map[string]WriteMode{"write_append": Append, "write_truncate": Replace, "write_truncate_data": Replace, "write_empty": IfEmpty}
)

// Words lists the modes, and Beam's spellings of them.
func (WriteMode) Words() (words, aliases []string) {
	return writeModes, slices.Sorted(maps.Keys(writeAliases))
}

// UnmarshalText takes Beam's spellings too.
func (m *WriteMode) UnmarshalText(text []byte) (err error) {
	*m, err = choose(text, writeModes, writeAliases)
	return err
}

func choose[M ~string](text []byte, modes []string, aliases map[string]M) (M, error) {
	word := strings.ToLower(string(text))
	if mode, ok := aliases[word]; ok {
		return mode, nil
	}
	if !slices.Contains(modes, word) {
		return "", fmt.Errorf("unknown mode %s; %s", fault.Quote(text), fault.Suggest(word, modes))
	}
	return M(word), nil
}

const maxClusterColumns = 4

var locationPattern = regexp.MustCompile(`^[A-Za-z0-9-]*$`)

// Validate checks what needs no schema.
func (c *Config) Validate() error {
	if _, err := parseTableName(c.Table); err != nil {
		return fault.Under("table", err)
	}
	if !locationPattern.MatchString(c.Location) {
		return fault.Keyf("location", "%s is not a location; give one such as US or asia-northeast1", fault.Quote(c.Location))
	}
	if len(c.ClusterBy) > maxClusterColumns {
		return fault.Keyf("cluster_by", "a table is clustered by %d columns at most; leave some out", maxClusterColumns)
	}
	switch {
	case c.Write == Upsert && len(c.Key) == 0:
		return fault.Keyf("write", "upsert needs to know which rows stand for the same thing; add key, with a column or a list of them")
	case len(c.Key) > maxKeyColumns:
		return fault.Keyf("key", "a key has %d columns at most; leave some out", maxKeyColumns)
	case c.Write != Upsert && len(c.Key) > 0:
		return fault.Keyf("key", "key has no effect under write: %s; set write: upsert, or remove it", c.Write)
	case c.Write != Upsert && len(c.NewestBy) > 0:
		return fault.Keyf("newest_by", "newest_by has no effect under write: %s; set write: upsert, or remove it", c.Write)
	}
	return nil
}

var clusterTypes = []record.Type{
	record.String, record.Int64, record.Numeric, record.BigNumeric, record.Bool,
	record.Date, record.DateTime, record.Timestamp, record.Geography,
}

// Check refuses the names, types and layouts that BigQuery would.
func (c *Config) Check(schema record.Schema, feed connector.Feed) error {
	if feed != connector.FromLoad && c.Write != Append && c.Write != Upsert {
		return fault.Keyf("write", "%s suits one load, and this source brings one commit after another; use append or upsert", c.Write)
	}
	if err := checkColumnNames(schema, ""); err != nil {
		return err
	}
	if err := avro.Check(schema); err != nil && !feed.Streams() {
		return err
	}
	if c.PartitionBy.Column != "" {
		if err := checkLayoutColumn(schema, c.PartitionBy.Column, c.PartitionBy.types()); err != nil {
			return fault.Keyf("partition_by", "cannot partition by %s: %w", c.PartitionBy, err)
		}
	}
	if err := checkColumnList(schema, c.ClusterBy, clusterTypes, "cluster by"); err != nil {
		return fault.Under("cluster_by", err)
	}
	if c.Write == Upsert {
		return c.checkUpsert(schema, feed)
	}
	return nil
}

func checkColumnList(schema record.Schema, names []string, types []record.Type, purpose string) error {
	for i, name := range names {
		err := checkLayoutColumn(schema, name, types)
		if containsFold(names[:i], name) {
			err = errors.New("it is listed twice; remove one")
		}
		if err != nil {
			return fault.Keyf(strconv.Itoa(i), "cannot %s %s: %w", purpose, fault.Quote(name), err)
		}
	}
	return nil
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func checkLayoutColumn(schema record.Schema, name string, types []record.Type) error {
	at, err := connector.FindColumn(schema, name)
	if err != nil {
		return err
	}
	if f := &schema[at]; f.Mode == record.Repeated || !slices.Contains(types, f.Type) {
		return fmt.Errorf("the column is %s; choose one of the types %v", connector.TypeName(f), types)
	}
	return nil
}

// Open connects to BigQuery, or under --local to its stand-in.
func (c *Config) Open(ctx context.Context, env *connector.Env, schema record.Schema, feed connector.Feed) (connector.Sink, error) {
	name, err := resolveTableName(ctx, env, c.Table)
	if err != nil {
		return nil, err
	}
	service, err := openService(ctx, env, name.Project)
	if err != nil {
		return nil, err
	}
	return &sink{service: service, config: c, name: name, schema: schema, feed: feed, blobs: env.Blobs}, nil
}
