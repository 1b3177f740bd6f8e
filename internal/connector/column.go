package connector

import (
	"fmt"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// FindColumn returns the position of a column that a sink's key names.
func FindColumn(schema record.Schema, name string) (int, error) {
	at := schema.Index(name)
	if at < 0 {
		return 0, fmt.Errorf("there is no column %s; %s", fault.Quote(name), fault.Suggest(name, schema.Names()))
	}
	return at, nil
}

// TypeName spells a column's type for an error.
func TypeName(f *record.Field) string {
	if f.Mode == record.Repeated {
		return "REPEATED " + f.Type.String()
	}
	return f.Type.String()
}
