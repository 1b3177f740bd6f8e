package jsonl

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/value/jsonscan"
)

const (
	// keyBudget bounds the bytes that a reader spends on remembering keys, since some inputs use ids as keys.
	keyBudget   = 4 << 20
	keyOverhead = 192 + maxLead
	maxLead     = 128

	// Bounds on Layout.Unused.
	maxUnused       = 100
	maxUnusedLength = 200
)

// key is one spelling of a key that an object has had.
type key struct {
	quoted  string // as it is written, quotes included
	columns []int  // the children that read it
	// plain is the fast path of the child, if there is just one.
	plain  value.PlainJSON
	column int

	// next is the key that followed it last time, and lead all that stood between their values, such as `, "name": `.
	// Rows mostly keep one order and one spacing, so that is tried first.
	next *key
	lead literal
}

// objectState is what a reader knows of the objects at one place in the schema.
type objectState struct {
	keys map[string]*key
	// start stands before an object's first key.
	start key
	// given holds, for each child, the key that gave its value in the current object.
	given []*key
	// Where most keys are missing, their NULLs are best added many rows at once. That is allowed if mayLag is set,
	// and lags says that some columns may now be short of the batch's rows.
	mayLag, lags bool
}

// nextKey reads on from the value of previous to the next value, and returns its key, or nil past the object's end.
func (r *reader) nextKey(n *node, state *objectState, previous *key) (*key, error) {
	start := r.Pos
	if previous.next != nil && bytes.HasPrefix(r.Text[start:], previous.lead.text) {
		r.Pos += len(previous.lead.text)
		return previous.next, nil
	}
	if r.Take('}') {
		return nil, nil
	}
	if previous != &state.start && !r.Take(',') {
		return nil, r.Expected("a comma or }")
	}
	k, remembered, err := r.key(n, state)
	if err != nil {
		return nil, err
	}
	if !r.Take(':') {
		return nil, r.Expected("a colon")
	}
	if r.Peek(); remembered && r.Pos-start <= maxLead {
		previous.next = k
		previous.lead.set(r.Text[start:r.Pos])
	}
	return k, nil
}

// key reads a key, and remembers it while the budget lasts.
func (r *reader) key(n *node, state *objectState) (k *key, remembered bool, err error) {
	r.Peek()
	start := r.Pos
	inside, _, err := r.Quoted()
	if err != nil {
		return nil, false, err
	}
	if k = state.keys[string(r.Text[start:r.Pos])]; k != nil {
		return k, true, nil
	}
	k = &key{quoted: string(r.Text[start:r.Pos])}
	if k.columns, err = r.match(n, jsonscan.AppendUnescaped(nil, inside)); err != nil {
		return nil, false, err
	}
	if len(k.columns) == 1 {
		k.plain, k.column = n.children[k.columns[0]].plain, k.columns[0]
	}
	cost := len(k.quoted) + keyOverhead
	if remembered = r.keyBytes+cost <= keyBudget; remembered {
		state.keys[k.quoted], r.keyBytes = k, r.keyBytes+cost
	}
	return k, remembered, nil
}

// match returns the children of n that read the key with this name.
func (r *reader) match(n *node, name []byte) ([]int, error) {
	if columns, ok := n.exact[string(name)]; ok {
		return columns, nil
	}
	columns := n.folded[record.FoldName(string(name))]
	switch {
	case len(columns) > 0:
		first := n.children[columns[0]]
		for _, i := range columns[1:] {
			if other := n.children[i]; other.InputNames()[0] != first.InputNames()[0] {
				return nil, fmt.Errorf("the key %s fits both the columns %q and %q; spell it exactly in the from of one", fault.Quote(name), first.Name, other.Name)
			}
		}
	case n.Type == record.Range:
		return nil, fmt.Errorf(`a RANGE has the keys "start" and "end", not %s; rename it, or read the column as a RECORD`, fault.Quote(name))
	case n == r.root && len(r.unused) < maxUnused:
		if len(name) > maxUnusedLength {
			name = append(bytes.ToValidUTF8(name[:maxUnusedLength], nil), "…"...)
		}
		if !slices.Contains(r.unused, string(name)) {
			r.unused = append(r.unused, string(name))
		}
	}
	return columns, nil
}

// listUnused gives the batch a layout that lists every unused key so far. The layout it had may have been kept.
func (r *reader) listUnused(batch *record.Batch) {
	var layout record.Layout
	if batch.Layout != nil {
		if len(batch.Layout.Unused) >= len(r.unused) {
			return
		}
		layout = *batch.Layout
	}
	batch.Layout = new(layout)
	batch.Layout.Unused = slices.Clone(r.unused)
}
