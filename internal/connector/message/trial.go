package message

import (
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearsal returns a part for [connector.Rehearser], which refuses the messages that refuse gives a reason for.
func Rehearsal(e *Encoding, schema record.Schema, refuse func(*record.Message) string) (format.Part, error) {
	plan, err := e.plan(schema)
	return (&stage{sink: &sink{plan: plan, publisher: refuser{refuse: refuse}}}).NewPart(), err
}

// refuser is the publisher of a part that is never flushed.
type refuser struct {
	Publisher
	refuse func(*record.Message) string
}

func (r refuser) Refuse(m *record.Message) string { return r.refuse(m) }

// Decoded returns an emit for batches of the message columns, which passes their messages on as d reads them.
func (d *Decoding) Decoded(emit func(*record.Batch) error) (func(*record.Batch) error, error) {
	decoder, err := d.NewDecoder()
	return func(batch *record.Batch) error {
		messages := make([]record.Message, 0, batch.Len()+len(batch.Bad))
		for _, origin := range batch.Origins {
			messages = append(messages, *origin.Message)
		}
		for _, bad := range batch.Bad {
			messages = append(messages, *bad.Message)
		}
		return decoder.Decode(messages, emit)
	}, err
}
