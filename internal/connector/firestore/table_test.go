package firestore

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func randomEntry(random *rand.Rand) entry {
	text := func() []byte {
		if random.IntN(5) == 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(1<<random.IntN(9)))
	}
	e := entry{
		data:  fmt.Appendf(nil, "%03d%d%s", random.IntN(300), random.IntN(4), text()),
		idEnd: 3, versionEnd: 4,
		origin: record.Origin{Offset: random.Int64(), Line: random.Int64(), Raw: text()},
	}
	if random.IntN(4) == 0 {
		return e
	}
	m := &record.Message{Offset: random.Int64(), Key: text(), Data: [][]byte{text(), e.origin.Raw}[random.IntN(2)]}
	for range random.IntN(3) {
		m.Attributes = append(m.Attributes, record.Attribute{Key: string(text()), Values: [][]byte{text(), text()}[:1+random.IntN(2)]})
	}
	e.origin.Message = m
	return e
}

func TestTablesKeepTheNewestRowsWholeInMemoryThatIsUsedAgain(t *testing.T) {
	random, newest := rand.New(rand.NewPCG(1, 2)), map[string]entry{}
	var part, stage table
	for range 30 {
		var rows []entry
		var hashes []uint32
		for range random.IntN(400) {
			row := randomEntry(random)
			if held, ok := newest[string(row.id())]; !ok || bytes.Compare(row.version(), held.version()) >= 0 {
				newest[string(row.id())] = row
			}
			rows, hashes = append(rows, row), append(hashes, hashID(row.id())%100) // different ids share a hash
		}
		part.offer(rows, hashes)
		stage.offer(part.entries, part.hashes)
		part.reset()

		size := 0
		for _, e := range stage.entries {
			if want := newest[string(e.id())]; !reflect.DeepEqual(e, want) {
				t.Fatalf("got %+v with %+v, want %+v with %+v", e, e.origin.Message, want, want.origin.Message)
			}
			size += e.size()
		}
		equal(t, []int{len(stage.entries), stage.size}, []int{len(newest), size})
	}
}

func TestALocalWriteThatExpectsNoDocumentFailsAlone(t *testing.T) {
	d := newLocalDriver(t.TempDir(), collection{project: "p", database: defaultDatabase, path: "rides"})
	defer d.close()
	first := verify.Must(d.write(t.Context(), []write{{id: "b", expected: absent}, {id: "d", expected: absent}}, nil))
	writes := []write{{id: "d", expected: first[1].updated}, {id: "c", expected: absent}, {id: "b", expected: absent}, {id: "a", expected: absent}}
	var got []codes.Code
	for _, r := range verify.Must(d.write(t.Context(), writes, nil)) {
		got = append(got, r.status.Code())
	}
	equal(t, got, []codes.Code{codes.OK, codes.OK, codes.FailedPrecondition, codes.OK})
	revisions := map[string]int64{}
	equal(t, d.read(t.Context(), []string{"a", "b", "c", "d"}, nil, func(doc stored) { revisions[doc.id] = doc.updated }), nil)
	equal(t, revisions, map[string]int64{"a": 2, "b": 1, "c": 2, "d": 2})
}
