package firestore

import (
	"fmt"
	"slices"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// part checks rows, and keeps the newest of each id until it is flushed.
type part struct {
	stage *stage
	// newest is nil while the part is empty.
	newest *table
	// taken counts the rows, the superseded too.
	taken int

	// Rows are offered a few at once. Those that are queued have their ids and versions in keys.
	queue   []queued
	hashes  []uint32
	keys    []byte
	packed  []byte
	encoder encoder
}

// queued is a row of the batch, and where its id and then its version end in the part's keys.
type queued struct{ row, idEnd, versionEnd int }

func (p *part) Write(batch *record.Batch) (refused []record.BadRow, err error) {
	if p.newest == nil {
		p.newest = p.stage.sink.takeTable()
	}
	shape := p.stage.sink.shape
	ids, fields := &batch.Columns[shape.id], slices.Concat(batch.Columns[:shape.id], batch.Columns[shape.id+1:])
	doubtful := shape.irregular || !surelyFits(shape.fields, fields)
	for row := range batch.Len() {
		if bad := p.enqueue(ids, fields, row, doubtful); bad != nil {
			refused = append(refused, record.BadRow{Origin: batch.Origins[row], Column: bad.path, Reason: bad.reason})
		} else if len(p.queue) == prefetchRows {
			p.offer(batch, fields)
		}
	}
	p.offer(batch, fields)
	return refused, nil
}

// enqueue queues a row, unless it is unfit.
func (p *part) enqueue(ids *record.Column, fields []record.Column, row int, doubtful bool) *unfit {
	start := len(p.keys)
	keys, bad := p.appendID(p.keys, ids, row)
	if bad != nil {
		return bad
	}
	idEnd := len(keys)
	if keys, bad = p.stage.sink.shape.version.appendRow(keys, fields, row); bad == nil && doubtful {
		bad = p.try(fields, row, idEnd-start)
	}
	if bad == nil {
		p.keys, p.queue, p.hashes = keys, append(p.queue, queued{row, idEnd, len(keys)}), append(p.hashes, hashID(keys[start:idEnd]))
	}
	return bad
}

// offer packs each queued row that is the newest of its id so far, over the one before it.
func (p *part) offer(batch *record.Batch, fields []record.Column) {
	rereadable := batch.Source != nil && batch.Source.Reread != nil
	p.newest.prefetch(p.hashes)
	start, row := 0, entry{source: batch.Source}
	for i, q := range p.queue {
		key := p.keys[start:q.versionEnd]
		row.data, row.idEnd, row.versionEnd = key, int32(q.idEnd-start), int32(len(key))
		start = q.versionEnd
		e := p.newest.vacate(&row, p.hashes[i])
		if e == nil {
			continue
		}
		if cap(e.data) > 0 {
			row.data = pack(append(e.data[:0], key...), fields, q.row)
		} else {
			p.packed = pack(append(p.packed[:0], key...), fields, q.row)
			row.data = p.packed
		}
		if row.origin = batch.Origins[q.row]; rereadable {
			row.origin.Raw = nil
		}
		p.newest.fill(e, &row)
	}
	p.taken, p.queue, p.hashes, p.keys = p.taken+len(p.queue), p.queue[:0], p.hashes[:0], p.keys[:0]
}

func (p *part) appendID(dst []byte, ids *record.Column, row int) ([]byte, *unfit) {
	sink := p.stage.sink
	if ids.IsNull(row) {
		return nil, &unfit{sink.shape.idName, "the id is NULL; give every row one"}
	}
	start := len(dst)
	dst = value.AppendText(dst, ids, row)
	id := dst[start:]
	cause := idFault(id)
	if cause == "" && sink.writer.name.nameSize(len(id)) > maxDocumentName {
		cause = "makes the document's name longer than Firestore's 6 KiB"
	}
	if cause != "" {
		return nil, &unfit{sink.shape.idName, fmt.Sprintf("the id %s %s; correct it, or make another with a set step", fault.Quote(id), cause)}
	}
	return dst, nil
}

// try encodes a row only to see whether it can be a document.
func (p *part) try(fields []record.Column, row, idBytes int) *unfit {
	sink := p.stage.sink
	encoded, bad := p.encoder.encode(sink.shape.fields, fields, row)
	if bad != nil {
		return bad
	}
	return checkSize(encoded, sink.writer.name.nameSize(idBytes))
}

func (p *part) Size() int {
	if p.newest == nil {
		return 0
	}
	return p.newest.size
}

func (p *part) Flush() error {
	if p.newest == nil {
		return nil
	}
	defer p.Drop()
	return p.stage.take(p.newest, p.taken)
}

func (p *part) Drop() {
	if p.newest != nil {
		p.stage.sink.release(p.newest)
	}
	p.newest, p.taken = nil, 0
}
