package message_test

import (
	"math/rand/v2"
	"testing"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestRowsSentAsJSONReadBack(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		schema := recordtest.Schema(random)
		if seed == 0 {
			schema = recordtest.AllTypes()
		}
		var p topic
		sink, err := message.NewSink(&message.Encoding{Format: "json"}, schema, connector.Destination{}, &p)
		verify.NoError(t, err)
		stage, err := sink.Stage(t.Context(), "")
		verify.NoError(t, err)
		part, batch := stage.NewPart(), recordtest.Batch(random, schema, 50)
		_, err = part.Write(batch)
		verify.NoError(t, err)
		verify.NoError(t, part.Flush())
		_, err = stage.Close()
		verify.NoError(t, err)
		same(t, rowsOf(t, message.Decoding{Format: "json", Schema: schema}, p.durable), decoded{Rows: recordtest.Rows(batch)})
	}
}
