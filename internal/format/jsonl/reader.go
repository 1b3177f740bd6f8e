package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/value/jsonscan"
)

// maxListValues bounds a row's memory: three bytes, "{},", can stand for thousands of NULLs.
// A list of plain values cannot reach it within [record.MaxRowBytes].
const maxListValues = record.MaxRowBytes / 2

var (
	errManyValues = fmt.Errorf("the row's lists hold more than %d values, missing fields included; split the row, or read the list as type JSON", maxListValues)
	errNoObject   = errors.New("the text is blank, where a JSON object was expected; correct its sender")
)

// reader appends JSON values to columns as a plan directs. One goroutine uses it at a time.
type reader struct {
	jsonscan.Scanner
	*plan
	states     []objectState // by node id
	keyBytes   int
	unused     []string
	listValues int // in this row
	rowsBefore int // in this batch
	scratch    []byte
}

func newReader(p *plan) *reader {
	r := &reader{plan: p, states: make([]objectState, len(p.objects))}
	for id, n := range p.objects {
		r.states[id] = objectState{keys: map[string]*key{}, given: make([]*key, len(n.children))}
	}
	return r
}

func (r *reader) start(text []byte) { r.Text, r.Pos, r.listValues = text, 0, 0 }

// row reads text as one object, and ends the row. On error the caller rejects it.
func (r *reader) row(batch *record.Batch, text []byte, origin record.Origin) error {
	r.start(text)
	if r.Peek() != '{' {
		if r.End() == nil {
			return errNoObject
		}
		return fmt.Errorf(`%s is not a JSON object; write each row as one, like {"name": "value"}`, fault.Quote(text))
	}
	r.rowsBefore = batch.Len()
	err := r.object(r.root, batch.Columns)
	if len(r.unused) > 0 {
		r.listUnused(batch)
	}
	if err == nil {
		err = r.End()
	}
	if err == nil {
		batch.EndRow(origin)
	}
	return err
}

// object reads the object at the position, and appends one value to each column.
func (r *reader) object(n *node, columns []record.Column) error {
	state := &r.states[n.id]
	clear(state.given)
	r.Pos++
	k, missing := &state.start, len(columns)
	for {
		if !state.lags {
			var taken int
			k, taken = r.plainMembers(k, state.given, columns)
			missing -= taken
		}

		var err error
		if k, err = r.nextKey(n, state, k); err != nil {
			return err
		}
		if k == nil {
			break
		}
		start := r.Pos
		for _, i := range k.columns {
			if earlier := state.given[i]; earlier != nil {
				return under(n.children[i].Name, repeatedKey(earlier, k))
			}
			if state.given[i], r.Pos = k, start; state.lags {
				columns[i].PadNulls(r.rowsBefore)
			}
			if err := r.field(n.children[i], &columns[i]); err != nil {
				return under(n.children[i].Name, err)
			}
		}
		if missing -= len(k.columns); len(k.columns) == 0 {
			if _, err := r.Value(); err != nil {
				return err
			}
		}
	}
	if missing == 0 {
		state.lags = false
		return nil
	}
	return r.appendMissing(n, columns, missing)
}

// plainMembers is the fast path for the members after k's that stand as they did last time, and have plain values.
// It returns the last key that it passed, and how many it took.
func (r *reader) plainMembers(k *key, given []*key, columns []record.Column) (last *key, taken int) {
	rest := r.Text[r.Pos:]
	for next := k.next; next != nil && next.plain != nil; next = k.next {
		lead, i := &k.lead, next.column
		if len(rest) >= headBytes && len(lead.text) <= headBytes {
			if lead.differs((*[headBytes]byte)(rest)) {
				break
			}
		} else if !bytes.HasPrefix(rest, lead.text) {
			break
		}
		if given[i] != nil {
			break
		}
		text := rest[len(lead.text):]
		size := next.plain(&columns[i], text)
		if size == 0 {
			break
		}
		given[i], k, rest, taken = next, next, text[size:], taken+1
	}
	r.Pos = len(r.Text) - len(rest)
	return k, taken
}

func repeatedKey(earlier, later *key) error {
	inside := func(k *key) string {
		return fault.Quote(jsonscan.AppendUnescaped(nil, []byte(k.quoted[1:len(k.quoted)-1])))
	}
	if inside(earlier) == inside(later) {
		return fmt.Errorf("the key %s is given twice; remove one", inside(later))
	}
	return fmt.Errorf("the keys %s and %s both fit the column; remove one, or give each a column with from", inside(earlier), inside(later))
}

// appendMissing gives a NULL to each column that the object had no key for, or leaves them all to lag.
func (r *reader) appendMissing(n *node, columns []record.Column, missing int) error {
	state := &r.states[n.id]
	for _, i := range n.required {
		if child := n.children[i]; state.given[i] == nil {
			return under(child.Name, fmt.Errorf("the key %s is missing, but the column is REQUIRED; add it, set from to its name, or set mode: NULLABLE", fault.Quote(child.InputNames()[0])))
		}
	}
	lagged := state.lags
	if state.lags = state.mayLag && 4*missing > 3*len(columns); state.lags {
		return nil
	}
	for i, k := range state.given {
		switch {
		case k != nil:
		case lagged:
			columns[i].PadNulls(r.rowsBefore + 1)
		default:
			columns[i].AppendNull()
		}
	}
	return nil
}

// field reads the next value, which is a list if n is REPEATED.
func (r *reader) field(n *node, col *record.Column) error {
	if n.Mode != record.Repeated {
		return r.single(n, col)
	}
	if !r.Take('[') {
		text, err := r.Value()
		switch {
		case err != nil:
			return err
		case text[0] == 'n':
			return n.appendNull(col)
		default:
			return fmt.Errorf("%s is not an array, but the column is REPEATED; put it in brackets, or set mode: NULLABLE", fault.Quote(text))
		}
	}
	for i, more := 0, !r.Take(']'); more; i++ {
		if r.listValues += n.width; r.listValues > maxListValues {
			return errManyValues
		}
		if err := r.single(n, col.Elements); err != nil {
			return under("["+strconv.Itoa(i)+"]", err)
		}
		if more = r.Take(','); !more && !r.Take(']') {
			return r.Expected("a comma or ]")
		}
	}
	col.EndList()
	return nil
}

// single reads one value of n's type.
func (r *reader) single(n *node, col *record.Column) error {
	if n.plain != nil {
		if size := n.plain(col, r.Text[r.Pos:]); size > 0 {
			r.Pos += size
			return nil
		}
	}
	switch next := r.Peek(); {
	case n.Type == record.JSON:
		return r.embedded(n, col)
	case next == '"' && n.Type != record.Record:
		return r.quoted(n, col)
	case (next-'0' <= 9 || next == '-') && n.Type != record.Record && n.Type != record.Bytes:
		text, err := r.Number()
		if err != nil {
			return err
		}
		return n.parser.AppendNumber(col, text)
	case next == '{' && n.children != nil:
		err := r.object(n, col.Fields)
		if err == nil && n.Type == record.Range {
			err = value.CheckBounds(col)
		}
		return err
	}

	text, err := r.Value()
	if err != nil {
		return err
	}
	switch first := text[0]; {
	case first == 'n':
		return value.AppendNull(col, n.Mode)
	case (first == 't' || first == 'f') && (n.Type == record.Bool || n.Type == record.String):
		return n.parser.Append(col, text)
	case first == '{' && n.Type == record.Geography:
		r.scratch = jsonscan.AppendCompact(r.scratch[:0], text)
		return n.parser.Append(col, r.scratch)
	default:
		return wrongType(n, text)
	}
}

func (r *reader) quoted(n *node, col *record.Column) error {
	text, escaped, err := r.Quoted()
	if err != nil {
		return err
	}
	if escaped {
		r.scratch = jsonscan.AppendUnescaped(r.scratch[:0], text)
		text = r.scratch
	}
	if n.parser.Verbatim() || len(text) == 0 && n.Type == record.Bytes {
		col.AppendBytes(text)
		return nil
	}
	return n.parser.Append(col, text)
}

// embedded reads a value of type JSON. Where the field cannot be NULL, null is JSON's own.
func (r *reader) embedded(n *node, col *record.Column) error {
	text, err := r.Value()
	switch {
	case err != nil:
		return err
	case text[0] == 'n' && n.Mode == record.Nullable:
		col.AppendNull()
	default:
		col.Data = jsonscan.AppendCompact(col.Data, text)
		col.EndBytes()
	}
	return nil
}

func wrongType(n *node, text []byte) error {
	kind, remedy := "a number", "read the column as STRING or JSON"
	switch text[0] {
	case '"':
		kind = "a string"
	case 't', 'f':
		kind, remedy = "a boolean", "read the column as BOOL"
	case '{':
		kind, remedy = "an object", "read the column as RECORD or JSON"
	case '[':
		kind, remedy = "an array", "set mode: REPEATED, or read the column as JSON"
		if n.Mode == record.Repeated {
			kind, remedy = "an array inside an array", "read the column as JSON"
		}
	}
	return fmt.Errorf("%s is %s, but the type is %s; %s", fault.Quote(text), kind, n.Type, remedy)
}
