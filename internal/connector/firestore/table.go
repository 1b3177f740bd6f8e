package firestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
)

// table holds the newest row of each id. Every row is looked up in one, and with tens of thousands of ids
// that is mostly waiting for memory, which a built-in map gives no way to overlap.
type table struct {
	// entries are in the order of their ids' first rows. Those past the end only lend their memory.
	entries []entry
	hashes  []uint32
	// slots is a hash table with linear probing, at most half full.
	slots []slot
	// size is the sum of the entries' sizes.
	size int
	// touched keeps the reads of prefetch from being compiled away.
	touched byte
}

type slot struct {
	hash uint32
	// number is 0 in a free slot, and counts the entries from 1.
	number int32
}

var hashSeed = maphash.MakeSeed()

func hashID(id []byte) uint32 { return uint32(maphash.Bytes(hashSeed, id)) }

// offer copies each row to its id's entry, unless that has a greater version.
func (t *table) offer(rows []entry, hashes []uint32) {
	for i, hash := range hashes {
		if i%prefetchRows == 0 {
			t.prefetch(hashes[i:min(i+prefetchRows, len(rows))])
		}
		if e := t.vacate(&rows[i], hash); e != nil {
			t.fill(e, &rows[i])
		}
	}
}

// vacate returns the entry of a row's id, which must then be filled, or nil if that has a greater version.
func (t *table) vacate(row *entry, hash uint32) *entry {
	e, added := t.find(row.id(), hash)
	switch {
	case added:
	case bytes.Compare(row.version(), e.version()) < 0:
		return nil
	default:
		t.size -= e.size()
	}
	return e
}

// fill copies a row. Its data may lie in the entry's already, over the bytes of the old origin, none of which is kept.
func (t *table) fill(e, row *entry) {
	e.set(row)
	t.size += e.size()
}

// find returns an id's entry. If there is none, it adds one for the caller to fill.
func (t *table) find(id []byte, hash uint32) (e *entry, added bool) {
	if 2*len(t.entries) >= len(t.slots) {
		t.grow()
	}
	for at := hash; ; at++ {
		s := &t.slots[at&uint32(len(t.slots)-1)]
		if s.number == 0 {
			t.entries, t.hashes = t.entries[:len(t.entries)+1], append(t.hashes, hash)
			*s = slot{hash, int32(len(t.entries))}
			return &t.entries[s.number-1], true
		}
		if s.hash == hash && bytes.Equal(t.entries[s.number-1].id(), id) {
			return &t.entries[s.number-1], false
		}
	}
}

// grow doubles the slots, and makes room for as many entries as they can take.
func (t *table) grow() {
	t.slots = make([]slot, max(64, 2*len(t.slots)))
	t.entries = append(make([]entry, 0, len(t.slots)/2), t.entries...)
	mask := uint32(len(t.slots) - 1)
	for i, hash := range t.hashes {
		at := hash
		for t.slots[at&mask].number != 0 {
			at++
		}
		t.slots[at&mask] = slot{hash, int32(i + 1)}
	}
}

// prefetchRows is how many look-ups are prepared at once.
const prefetchRows = 64

// prefetch reads what the look-ups of some rows will, a step for all of them at a time.
// These reads wait for memory side by side, and theirs would in turn.
func (t *table) prefetch(hashes []uint32) {
	if len(t.slots) == 0 {
		return
	}
	var touched byte
	mask := uint32(len(t.slots) - 1)
	for _, hash := range hashes {
		touched += byte(t.slots[hash&mask].hash)
	}
	likely := make([]*entry, 0, prefetchRows)
	for _, hash := range hashes {
		for at := hash; t.slots[at&mask].number != 0; at++ {
			if s := t.slots[at&mask]; s.hash == hash {
				likely = append(likely, &t.entries[s.number-1])
				break
			}
		}
	}
	for _, e := range likely {
		touched += byte(e.size())
	}
	for _, e := range likely {
		touched += e.data[0] + e.data[e.versionEnd-1]
	}
	t.touched = touched
}

// listed is an entry, with the first bytes of its id. They settle most comparisons without a look at the entry.
type listed struct {
	*entry
	head uint64
}

func (t *table) list() []listed {
	list := make([]listed, len(t.entries))
	for i := range list {
		var head [8]byte
		copy(head[:], t.entries[i].id())
		list[i] = listed{&t.entries[i], binary.BigEndian.Uint64(head[:])}
	}
	return list
}

func compareIDs(a, b listed) int {
	if a.head != b.head {
		return cmp.Compare(a.head, b.head)
	}
	return bytes.Compare(a.id(), b.id())
}

// reset empties the table. It keeps the memory of only those entries that were in use, so that an unusual run's does not pile up.
func (t *table) reset() {
	clear(t.entries[len(t.entries):cap(t.entries)])
	clear(t.slots)
	t.entries, t.hashes, t.size = t.entries[:0], t.hashes[:0], 0
}
