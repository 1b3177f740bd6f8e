package kakehi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/civil"

	"github.com/kakehi/kakehi"
	"github.com/kakehi/kakehi/internal/verify"
)

type prepareFunc = func(*kakehi.Schema) (func(kakehi.Row) error, error)

// trial is a step that does what the running test has put in [underTest].
type trial struct {
	Broken bool `json:"broken"`
}

var underTest prepareFunc

func (s *trial) Validate() error {
	if s.Broken {
		panic("broken")
	}
	return nil
}

func (*trial) Prepare(schema *kakehi.Schema) (func(kakehi.Row) error, error) {
	return underTest(schema)
}

func init() { kakehi.RegisterStep("trial", "Varies.", func() kakehi.Step { return &trial{} }) }

// try runs a step over JSON Lines.
func try(t *testing.T, schema, input, more string, prepare prepareFunc) (string, kakehi.Summary, error) {
	desk(t, "source: {file: {path: in.jsonl, schema: ["+schema+"]}}\nsteps: [trial: {}]\nsinks: [file: {path: '-'}]\n"+more)
	write(t, "in.jsonl", input)
	underTest = prepare
	return run(t, kakehi.Options{})
}

// copies checks that a value reads as want and is set again unchanged, and that NULL is.
func copies[T kakehi.Value](t *testing.T, typ, text, want string) {
	t.Run(typ, func(t *testing.T) {
		var seen []string
		out, _, err := try(t, "{name: a, type: "+typ+"}", `{"a":`+text+"}\n{}\n", "", func(s *kakehi.Schema) (func(kakehi.Row) error, error) {
			in, same := kakehi.Input[T](s, "A"), kakehi.Output[T](s, "a")
			return func(row kakehi.Row) error {
				same.SetNull(row)
				if v, ok := in.Get(row); ok {
					seen = append(seen, fmt.Sprint(v))
					same.Set(row, v)
				}
				return nil
			}, nil
		})
		verify.Equal(t, err, nil)
		null, wantSeen := "null", []string{want}
		if strings.Contains(typ, "REPEATED") {
			null, wantSeen = "[]", []string{want, "[]"}
		}
		verify.Equal(t, seen, wantSeen)
		verify.Equal(t, out, `{"a":`+text+"}\n"+`{"a":`+null+"}\n")
	})
}

func TestEveryTypeOfValueIsReadAndSetExactly(t *testing.T) {
	copies[string](t, "STRING", `" 楓"`, " 楓")
	copies[[]byte](t, "BYTES", `"AP8="`, "[0 255]")
	copies[int64](t, "INT64", "-9223372036854775808", "-9223372036854775808")
	copies[float64](t, "FLOAT64", "0.1", "0.1")
	copies[bool](t, "BOOL", "true", "true")
	copies[*big.Rat](t, "NUMERIC", `"-1234.000000001"`, "-1234000000001/1000000000")
	copies[*big.Rat](t, "BIGNUMERIC", `"0.00000000000000000001"`, "1/100000000000000000000")
	copies[time.Time](t, "TIMESTAMP", `"1969-12-31T23:59:59.000001Z"`, "1969-12-31 23:59:59.000001 +0000 UTC")
	copies[civil.Date](t, "DATE", `"0001-01-01"`, "0001-01-01")
	copies[civil.Time](t, "TIME", `"23:59:59.999999"`, "23:59:59.999999000")
	copies[civil.DateTime](t, "DATETIME", `"9999-12-31T01:02:03"`, "9999-12-31T01:02:03")
	copies[json.RawMessage](t, "JSON", "[1]", "[91 49 93]")
	copies[[]string](t, "STRING, mode: REPEATED", `["a",""]`, "[a ]")
	copies[[]int64](t, "INT64, mode: REPEATED", "[1,2]", "[1 2]")
	copies[[]float64](t, "FLOAT64, mode: REPEATED", "[1.5]", "[1.5]")
}

// refuses checks that setting v makes the first row a bad one, and leaves the second as it is.
func refuses[T kakehi.Value](t *testing.T, typ, text string, v T, says string) {
	t.Run(says, func(t *testing.T) {
		second := `{"n":2,"a":` + text + "}\n"
		out, summary, err := try(t, "{name: n, type: INT64}, {name: a, type: "+typ+"}", `{"n":1,"a":`+text+"}\n"+second, "rejects: {path: bad/}",
			func(s *kakehi.Schema) (func(kakehi.Row) error, error) {
				n, a := kakehi.Input[int64](s, "n"), kakehi.Output[T](s, "a")
				return func(row kakehi.Row) error {
					if n, _ := n.Get(row); n == 1 {
						a.Set(row, v)
						row.Drop()
					}
					return nil
				}, nil
			})
		verify.Equal(t, err, nil)
		verify.Equal(t, out, second)
		verify.Equal(t, [2]int64{summary.Rejected, summary.Filtered}, [2]int64{1, 0})
		if kept := rejects(t); !strings.Contains(kept, says) || !strings.Contains(kept, `"column":"a"`) {
			t.Errorf("the rejects lack %q: %s", says, kept)
		}
	})
}

func rejects(t *testing.T) string {
	t.Helper()
	names, _ := filepath.Glob("bad/*.jsonl")
	if len(names) != 1 {
		t.Fatalf("the rejects are in %q", names)
	}
	kept, err := os.ReadFile(names[0])
	verify.Equal(t, err, nil)
	return string(kept)
}

func TestAValueThatDoesNotFitMakesABadRow(t *testing.T) {
	refuses(t, "STRING", `"x"`, "楓"[:1], "not UTF-8")
	refuses(t, "STRING", `"x"`, strings.Repeat("x", 16<<20+1), "may have 16 MiB")
	refuses(t, "STRING, maxLength: 2", `"x"`, "abc", "3 characters")
	refuses(t, "BYTES, maxLength: 2", `"AA=="`, []byte("abc"), "3 bytes")
	refuses(t, "STRING, mode: REPEATED", `["x"]`, []string{"a", "\xff"}, "element 1")
	refuses(t, "NUMERIC", `"1"`, big.NewRat(1, 3), "never end")
	refuses(t, "NUMERIC, precision: 4, scale: 1", `"1"`, big.NewRat(1, 4), "more than the 1 decimals")
	refuses(t, "NUMERIC, mode: REQUIRED", `"1"`, (*big.Rat)(nil), "REQUIRED")
	refuses(t, "JSON", "1", json.RawMessage("{"), "type JSON")
	refuses(t, "DATE", `"2020-01-01"`, civil.Date{Year: 2023, Month: 2, Day: 30}, "2023-02-30 is not a date")
	refuses(t, "TIME", `"01:02:03"`, civil.Time{Hour: 24}, "24:00:00 is not a date or time")
	refuses(t, "TIMESTAMP", `"2020-01-01T00:00:00Z"`, time.Unix(0, 1), "finer than a microsecond")
	refuses(t, "TIMESTAMP", `"2020-01-01T00:00:00Z"`, time.Unix(1<<40, 0), "years 1 to 9999")
}

func TestAStepChangesTheSchema(t *testing.T) {
	var seen []kakehi.Column
	out, _, err := try(t, "{name: a, type: RECORD, fields: [{name: b, type: INT64}]}, {name: c, type: BOOL, mode: REQUIRED}",
		`{"a":{"b":1},"c":true}`+"\n"+`{"c":false}`, "", func(s *kakehi.Schema) (func(kakehi.Row) error, error) {
			seen = s.Columns()
			s.Drop("a")
			record, text, hasID := kakehi.Input[json.RawMessage](s, "a"), kakehi.Output[string](s, "a"), kakehi.Output[bool](s, "has_id")
			return func(row kakehi.Row) error {
				if v, ok := record.Get(row); ok {
					text.Set(row, string(v))
					hasID.Set(row, row.ID() != "")
				}
				return nil
			}, nil
		})
	verify.Equal(t, err, nil)
	verify.Equal(t, seen, []kakehi.Column{{Name: "a", Type: "RECORD", Mode: "NULLABLE"}, {Name: "c", Type: "BOOL", Mode: "REQUIRED"}})
	verify.Equal(t, out, `{"c":true,"a":"{\"b\":1}","has_id":true}`+"\n"+`{"c":false,"a":null,"has_id":null}`+"\n")
}

func TestAFailingStepStopsTheRunEvenWithRejects(t *testing.T) {
	var undeclared kakehi.Out[int64]
	for says, fail := range map[string]func(*kakehi.Schema, kakehi.Row) error{
		"the service is down":           func(*kakehi.Schema, kakehi.Row) error { return errors.New("the service is down") },
		"panic: oops (at step_test.go:": func(*kakehi.Schema, kakehi.Row) error { panic("oops") },
		"after Prepare has returned": func(s *kakehi.Schema, _ kakehi.Row) error {
			kakehi.Output[int64](s, "late")
			return nil
		},
		"was not declared": func(_ *kakehi.Schema, row kakehi.Row) error {
			undeclared.Set(row, 1)
			return nil
		},
	} {
		t.Run(says, func(t *testing.T) {
			out, _, err := try(t, "{name: n, type: INT64}", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n", "rejects: {path: bad/}",
				func(s *kakehi.Schema) (func(kakehi.Row) error, error) {
					n := kakehi.Input[int64](s, "n")
					return func(row kakehi.Row) error {
						if n, _ := n.Get(row); n == 2 {
							return fail(s, row)
						}
						return nil
					}, nil
				})
			verify.Error(t, err, "in.jsonl:2: step trial: ", says)
			verify.Equal(t, strings.Contains(out, "2") || strings.Contains(out, "3"), false)
		})
	}
}

func TestMistakesInPrepareAreFoundBeforeAnyRow(t *testing.T) {
	calls := 0
	for says, declare := range map[string]func(*kakehi.Schema){
		`p.yaml:2:9: unknown column "nme"; did you mean "name"?`: func(s *kakehi.Schema) { kakehi.Input[string](s, "nme") },
		`"name" is STRING, but the step reads INT64`:             func(s *kakehi.Schema) { kakehi.Input[int64](s, "name") },
		`"name" is STRING, but the step sets a list of STRING`:   func(s *kakehi.Schema) { kakehi.Output[[]string](s, "name") },
		"the name is empty":             func(s *kakehi.Schema) { kakehi.Output[bool](s, "") },
		"no columns":                    func(s *kakehi.Schema) { s.Drop("name") },
		"panic: oops (at step_test.go:": func(*kakehi.Schema) { panic("oops") },
		"asks for other columns": func(s *kakehi.Schema) {
			calls++
			kakehi.Output[bool](s, fmt.Sprint("c", calls))
		},
	} {
		t.Run(says, func(t *testing.T) {
			_, _, err := try(t, "{name: name, type: STRING}", "{}", "", func(s *kakehi.Schema) (func(kakehi.Row) error, error) {
				declare(s)
				return func(kakehi.Row) error { return errors.New("a row came") }, nil
			})
			verify.Error(t, err, says)
		})
	}
}

func TestAStepsKeysAreCheckedAtTheirLines(t *testing.T) {
	for step, says := range map[string]string{
		"mask: {}":                       `p.yaml:3:3: the mask step lacks the key "column"`,
		"mask: {column: data, kep: 1}":   `p.yaml:3:24: unknown key "kep"; did you mean "keep"?`,
		"mask: {column: data, keep: -1}": "p.yaml:3:30: keep is negative",
		"trial: {broken: true}":          "p.yaml:3:3: panic: broken (at step_test.go:",
	} {
		desk(t, "source: {file: {path: in.txt, format: lines}}\nsteps:\n- "+step+"\nsinks: [console: {}]")
		_, _, err := run(t, kakehi.Options{})
		verify.Error(t, err, says)
	}
}

type notAStruct int

func (*notAStruct) Prepare(*kakehi.Schema) (func(kakehi.Row) error, error) { return nil, nil }

func TestRegisterStepPanicsOnMisuse(t *testing.T) {
	for _, c := range []struct {
		name string
		step kakehi.Step
		says string
	}{{"set", &mask{}, "already"}, {"My Step", &mask{}, "cannot name"}, {"x", new(notAStruct), "pointer to a struct"}, {"x", nil, "pointer to a struct"}} {
		func() {
			defer func() { verify.Error(t, fmt.Errorf("%v", recover()), c.says) }()
			kakehi.RegisterStep(c.name, "", func() kakehi.Step { return c.step })
		}()
	}
}
