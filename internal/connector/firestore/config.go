// Package firestore keeps one document for each id in a Firestore collection, or under --local in its stand-in.
//
// Rows are reduced to the newest of each id while they are still columns. Only those become documents,
// and each is written on condition that the stored document, seen to be no newer, has not changed since.
package firestore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// Kind is the firestore connector.
var Kind = connector.Kind{
	Name: "firestore",
	Sink: func() connector.SinkConfig { return &Config{RampUp: true} },
	Show: show,
}

// Config is the sink's part of the pipeline file.
type Config struct {
	Collection         string             `json:"collection" required:"true" doc:"A collection's id, a path such as cities/tokyo/rides, or a full name."`
	ID                 string             `json:"id" required:"true" doc:"The STRING or INT64 column that names each document. It is kept out of the fields."`
	NewestBy           connector.NewestBy `json:"newest_by" doc:"The column, or list of columns, whose greatest value wins; false lets the last row to arrive win."`
	Merge              bool               `json:"merge" doc:"Keep the fields that others wrote. By default a document is replaced."`
	Database           string             `json:"database" doc:"A database's id or full name; (default) if left out."`
	MaxWritesPerSecond int                `json:"max_writes_per_second" doc:"A ceiling on the average rate of writes. By default there is none."`
	RampUp             bool               `json:"ramp_up" doc:"Start at 500 writes a second and add 50% every 5 minutes (the default); false starts at the ceiling."`
}

// Validate checks what needs no schema.
func (c *Config) Validate() error {
	if c.MaxWritesPerSecond < 0 {
		return fault.Keyf("max_writes_per_second", "max_writes_per_second is negative; give 1 or more, or leave it out")
	}
	_, err := parseCollection(c.Collection, c.Database)
	return err
}

// Check implements [connector.SinkConfig].
func (c *Config) Check(schema record.Schema, feed connector.Feed) error {
	if err := c.NewestBy.CheckStated(feed, "a document"); err != nil {
		return err
	}
	_, err := c.shape(schema)
	return err
}

// Open implements [connector.SinkConfig].
func (c *Config) Open(ctx context.Context, env *connector.Env, schema record.Schema, _ connector.Feed) (connector.Sink, error) {
	shape, err := c.shape(schema)
	if err != nil {
		return nil, err
	}
	name, err := resolveCollection(ctx, env, c.Collection, c.Database)
	if err != nil {
		return nil, err
	}
	driver, err := openDriver(ctx, env, name)
	if err != nil {
		return nil, err
	}
	w := &writer{driver: driver, name: name, version: shape.version, retry: env.Retry}
	if c.Merge {
		w.mask = shape.fields.Names()
	}
	if env.LocalDir == "" {
		w.pacer = newPacer(c.RampUp, c.MaxWritesPerSecond, env.Log)
	}
	return &sink{shape: shape, writer: w, spare: make(chan *table, spareTables)}, nil
}

// shape is how a schema's rows become documents.
type shape struct {
	// id is the position of the id among all the columns.
	id     int
	idName string
	// fields are the other columns.
	fields  record.Schema
	version version
	// irregular says that a row may be unfit for more than its size, which only encoding it can tell.
	irregular bool
}

func (c *Config) shape(schema record.Schema) (*shape, error) {
	id, err := connector.FindColumn(schema, c.ID)
	if err != nil {
		return nil, fault.Under("id", err)
	}
	if f := &schema[id]; f.Mode == record.Repeated || f.Type != record.String && f.Type != record.Int64 {
		return nil, fault.Keyf("id", "column %s is %s, and an id is a STRING or an INT64; make one with a set step", fault.Quote(f.Name), connector.TypeName(f))
	}
	s := &shape{id: id, idName: schema[id].Name, fields: slices.Concat(schema[:id], schema[id+1:])}
	if s.irregular, err = checkFields(s.fields, "", 0); err != nil {
		return nil, err
	}
	for i, name := range c.NewestBy.Columns() {
		if err := s.addVersionColumn(name); err != nil {
			return nil, fault.Under("newest_by", fault.Under(strconv.Itoa(i), err))
		}
	}
	return s, nil
}

func (s *shape) addVersionColumn(name string) error {
	if strings.EqualFold(name, s.idName) {
		return fmt.Errorf("column %s is the id, which is the same in all of a document's rows; name a column that grows with each change", fault.Quote(name))
	}
	at, err := connector.FindColumn(s.fields, name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.version, func(c versionColumn) bool { return c.at == at }) {
		return fmt.Errorf("column %s is listed twice; remove one", fault.Quote(name))
	}
	column, err := newVersionColumn(&s.fields[at], at)
	s.version = append(s.version, column)
	return err
}

// checkFields refuses names that would make every row bad. The fields lie inside depth maps and arrays.
func checkFields(fields record.Schema, parent string, depth int) (irregular bool, err error) {
	for i := range fields {
		f := &fields[i]
		if cause := fieldNameFault([]byte(f.Name), len(parent)); cause != "" {
			return false, fmt.Errorf("column %s: %s; rename it", fault.Quote(parent+f.Name), cause)
		}
		inner := depth
		if f.Mode == record.Repeated {
			inner++
		}
		if len(children(f)) > 0 {
			inner++
		}
		below, err := checkFields(children(f), parent+f.Name+".", inner)
		if err != nil {
			return false, err
		}
		irregular = irregular || below || inner > maxDepth || f.Type == record.JSON
	}
	return irregular, nil
}
