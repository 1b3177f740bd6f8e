package firestore

import (
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearse implements [connector.Rehearser].
func (c *Config) Rehearse(schema record.Schema, _ connector.Feed) (format.Part, error) {
	shape, err := c.shape(schema)
	if err != nil {
		return nil, err
	}
	name, err := parseCollection(c.Collection, c.Database)
	return &part{stage: &stage{sink: &sink{shape: shape, writer: &writer{name: name}}}}, err
}
