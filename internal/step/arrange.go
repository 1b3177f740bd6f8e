package step

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// Select keeps the columns that it names, in its own order.
type Select []string

// Drop leaves out the columns that it names.
type Drop []string

// Rename gives columns new names, all at once, so that two may swap.
type Rename []Pair

func (s Select) compile(in record.Schema, _ map[string]string) (plan, error) {
	kept, err := findColumns(in, s)
	return arrange(in, kept), err
}

func (d Drop) compile(in record.Schema, _ map[string]string) (plan, error) {
	dropped, err := findColumns(in, d)
	if err != nil {
		return plan{}, err
	}
	var kept []int
	for i := range in {
		if !slices.Contains(dropped, i) {
			kept = append(kept, i)
		}
	}
	if len(kept) == 0 {
		return plan{}, errors.New("no column would be left; keep at least one")
	}
	return arrange(in, kept), nil
}

func (r Rename) compile(in record.Schema, _ map[string]string) (plan, error) {
	if len(r) == 0 {
		return plan{}, errors.New("no column is named; give at least one, as in {old: new}")
	}
	out := slices.Clone(in)
	renamed := make([]int, 0, len(r))
	for _, pair := range r {
		at, err := findColumn(in, pair.Name, renamed)
		if err == nil {
			out[at].Name = pair.Value
			err = checkField(out[at])
		}
		if err != nil {
			return plan{}, fault.Under(pair.Name, err)
		}
		renamed = append(renamed, at)
	}
	for i, at := range renamed {
		if name := r[i].Value; out.Index(name) < at || out[at+1:].Index(name) >= 0 {
			return plan{}, fault.Keyf(r[i].Name, "two columns would be named %s, whatever the letter case; choose another name, or drop the other column first", fault.Quote(name))
		}
	}
	return plan{schema: out, start: func() func(*pass) { return func(*pass) {} }}, nil
}

// Hoist returns the columns that a leading select or drop keeps, and steps that do the same with those alone.
// With no such step, or one that cannot be put so, the columns are nil.
func Hoist(configs []Config, in record.Schema) (kept record.Schema, hoisted []Config) {
	if len(configs) == 0 || configs[0].Kind != "select" && configs[0].Kind != "drop" {
		return nil, nil
	}
	first, err := configs[0].Settings.compile(in, nil)
	if err != nil {
		return nil, nil
	}
	all := Select(first.schema.Names())
	if _, err := all.compile(first.schema, nil); err != nil {
		return nil, nil
	}
	return first.schema, slices.Concat([]Config{{Kind: configs[0].Kind, Settings: all}}, configs[1:])
}

// arrange is the step that keeps the columns at these positions.
func arrange(in record.Schema, kept []int) plan {
	out := make(record.Schema, len(kept))
	for i, at := range kept {
		out[i] = in[at]
	}
	return plan{schema: out, start: func() func(*pass) {
		columns := make([]record.Column, len(kept))
		return func(p *pass) {
			for i, at := range kept {
				columns[i] = p.view.Columns[at]
			}
			p.view.Columns = columns
		}
	}}
}

func findColumns(in record.Schema, names []string) ([]int, error) {
	if len(names) == 0 {
		return nil, errors.New("no column is named; list at least one")
	}
	found := make([]int, 0, len(names))
	for i, name := range names {
		at, err := findColumn(in, name, found)
		if err != nil {
			return nil, fault.Under(strconv.Itoa(i), err)
		}
		found = append(found, at)
	}
	return found, nil
}

// findColumn returns the position of a column, which must not be among those already named.
func findColumn(in record.Schema, name string, named []int) (int, error) {
	at := in.Index(name)
	switch {
	case at < 0:
		return 0, fmt.Errorf("unknown column %s; %s", fault.Quote(name), fault.Suggest(name, in.Names()))
	case slices.Contains(named, at):
		return 0, fmt.Errorf("column %s is named twice; keep one", fault.Quote(name))
	}
	return at, nil
}

func checkField(f record.Field) error { return withoutPath(record.Schema{f}.Validate()) }

// withoutPath is for a fault in a schema that the file does not spell out. It returns nil for nil.
func withoutPath(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}
