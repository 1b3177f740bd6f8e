package firestore

import (
	"fmt"
	"testing"

	"github.com/kakehi/kakehi/internal/cloudtest/firestoretest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/verify"
)

// BenchmarkTrigger writes 3,000 rides through Google's client, to a test server in the same process.
func BenchmarkTrigger(b *testing.B) {
	b.Setenv("FIRESTORE_EMULATOR_HOST", firestoretest.New(b).Addr)
	schema := columns("id STRING, v INT64, latitude FLOAT64, longitude FLOAT64, at TIMESTAMP, reading FLOAT64, increment FLOAT64, status STRING, passengers INT64")
	var rows []string
	for id := range 3000 {
		rows = append(rows, fmt.Sprintf(`{"id":"%036d","v":0,"latitude":40.7,"longitude":-73.9,"at":"2020-08-23T21:15:13.9Z",`+
			`"reading":12.5,"increment":0.02,"status":"enroute","passengers":2}`, id))
	}
	batch, config := batchOf(schema, rows...), rides
	config.Database = "projects/p/databases/(default)"
	s := openSink{Sink: verify.Must(config.Open(b.Context(), &connector.Env{}, schema, connector.FromQueue))}
	defer s.Close()
	for b.Loop() {
		for row := range batch.Columns[1].Ints {
			batch.Columns[1].Ints[row]++
		}
		equal(b, verify.Must(s.try(b.Context(), batch)).BilledWrites, 3000)
	}
}
