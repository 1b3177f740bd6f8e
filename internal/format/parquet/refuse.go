package parquet

import (
	"fmt"
	"sort"

	"github.com/kakehi/kakehi/internal/record"
)

// misfit is a value that cannot be written.
type misfit struct {
	row    int // in the column that path starts from
	path   string
	reason string
}

// lift restates a misfit among the values of a field as one among the rows that hold the field.
func (m misfit) lift(f *record.Field, col *record.Column) misfit {
	name := f.Name
	if col.Elements != nil {
		element := m.row
		m.row = sort.Search(col.Len(), func(row int) bool { return int(col.Offsets[row+1]) > element })
		name = fmt.Sprintf("%s[%d]", name, element-int(col.Offsets[m.row]))
	}
	m.path = joinPath(name, m.path)
	return m
}

// liftThrough restates a misfit among a leaf's values as one among the rows of columns.
func (m misfit) liftThrough(steps []step, columns []record.Column) misfit {
	if len(steps) == 0 {
		return m
	}
	col := &columns[steps[0].index]
	return m.liftThrough(steps[1:], elements(col).Fields).lift(steps[0].field, col)
}

// elements returns the column that holds col's single values: its elements if it is REPEATED, else itself.
func elements(col *record.Column) *record.Column {
	if col.Elements != nil {
		return col.Elements
	}
	return col
}

func joinPath(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "." + inner
}

// missing lists the NULLs that the file has no place for. parent is the record that holds the columns, or nil.
func missing(fields record.Schema, columns []record.Column, parent *record.Column) []misfit {
	var misfits []misfit
	for i := range fields {
		f, col := &fields[i], &columns[i]
		values := elements(col)
		if f.Mode != record.Nullable {
			for row, null := range values.Nulls {
				if null && (f.Mode == record.Repeated || parent == nil || !parent.IsNull(row)) {
					misfits = append(misfits, misfit{row: row, reason: nullError(f.Mode).Error()}.lift(f, col))
				}
			}
		}
		if values.Fields != nil {
			for _, m := range missing(f.Children(), values.Fields, values) {
				misfits = append(misfits, m.lift(f, col))
			}
		}
	}
	return misfits
}

func nullError(mode record.Mode) error {
	if mode == record.Repeated {
		return fmt.Errorf("a %s column cannot hold a NULL element; take the NULLs out of the list", mode)
	}
	return fmt.Errorf("a %s column cannot hold NULL; fill it in, or make the column NULLABLE", mode)
}

// refuse splits a batch into a copy with the rows that have no misfit, and the others.
func refuse(batch *record.Batch, misfits []misfit) (kept *record.Batch, refused []record.BadRow) {
	first := make(map[int]misfit, len(misfits))
	for _, m := range misfits {
		if _, seen := first[m.row]; !seen {
			first[m.row] = m
		}
	}
	kept = batch.Pick(func(row int) bool {
		m, bad := first[row]
		if bad {
			refused = append(refused, record.BadRow{Origin: batch.Origins[row], Column: m.path, Reason: m.reason})
		}
		return !bad
	})
	return kept, refused
}
