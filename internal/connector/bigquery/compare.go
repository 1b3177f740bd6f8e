package bigquery

import (
	"fmt"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

// fit matches our columns with a table's by name, and lists whatever keeps the table from taking our rows.
// It returns our columns in our order as the table declares them: with its spelling, modes and limits.
// An encoder of that schema refuses the single rows that the table is too strict for.
func fit(ours, theirs record.Schema, parent string) (fitted record.Schema, differences []string) {
	differ := func(name, format string, args ...any) {
		differences = append(differences, fmt.Sprintf("column %q ", parent+name)+fmt.Sprintf(format, args...))
	}
	positions := make(map[string]int, len(theirs))
	for i := range theirs {
		positions[strings.ToLower(theirs[i].Name)] = i
	}
	matched := make([]bool, len(theirs))
	for i := range ours {
		our := &ours[i]
		at, ok := positions[strings.ToLower(our.Name)]
		if !ok {
			differ(our.Name, "is not in the table")
			continue
		}
		matched[at] = true
		their := theirs[at]
		if connector.TypeName(our) != connector.TypeName(&their) {
			differ(our.Name, "is %s in the table, and %s here", connector.TypeName(&their), connector.TypeName(our))
			continue
		}
		var inner []string
		their.Fields, inner = fit(our.Fields, their.Fields, parent+our.Name+".")
		fitted, differences = append(fitted, their), append(differences, inner...)
	}
	for i := range theirs {
		if f := &theirs[i]; !matched[i] && f.Mode == record.Required && f.Default == "" {
			differ(f.Name, "is REQUIRED in the table, and missing here")
		}
	}
	return fitted, differences
}

// stored returns the schema without the keys that only say how to read an input.
func stored(schema record.Schema) record.Schema {
	var fields record.Schema
	for _, f := range schema {
		f.From, f.Format, f.Nulls, f.Fields = record.From{}, "", nil, stored(f.Fields)
		fields = append(fields, f)
	}
	return fields
}
