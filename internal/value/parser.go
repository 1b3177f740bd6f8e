// Package value reads one value from text as people write it, and writes it in its canonical form.
//
// No value is rounded, cut or guessed at. What could mean two things is an error that names the key which settles it.
package value

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// Options holds the keys that settle what could mean two things.
type Options struct {
	Decimal  string   `json:"decimal" doc:"The decimal mark, \".\" or \",\". Left out, it is a point, and a decimal comma is an error."`
	Timezone string   `json:"timezone" doc:"The zone of TIMESTAMP values that have no offset, such as Asia/Tokyo, UTC or +09:00."`
	Nulls    []string `json:"nulls" doc:"More spellings of NULL, in every column."`
}

// Validate checks the decimal mark and the zone.
func (o *Options) Validate() error {
	if o.Decimal != "" && o.Decimal != "." && o.Decimal != "," {
		return fault.Keyf("decimal", `%s is not a decimal mark; use "." or ","`, fault.Quote(o.Decimal))
	}
	_, err := loadZone(o.Timezone)
	return fault.Under("timezone", err)
}

// Parser reads the values of one field. It is safe for concurrent use.
type Parser struct {
	typ       record.Type
	mode      record.Mode
	nulls     []string
	maxLength int
	notation  notation
	digits    *digits  // of a NUMERIC or BIGNUMERIC
	pattern   *pattern // nil unless the field has a format
	zone      *zone    // nil unless a TIMESTAMP has a timezone
	bound     *Parser  // of a RANGE
}

// NewParser returns a parser for one value of a valid field, or one element if it is REPEATED.
// An error about a key of f is a [fault.KeyError].
func NewParser(f *record.Field, o Options) (*Parser, error) {
	p := &Parser{typ: f.Type, mode: f.Mode, maxLength: f.MaxLength, notation: newNotation(o.Decimal), nulls: slices.Concat(o.Nulls, f.Nulls)}
	if f.Type != record.String {
		for i, null := range p.nulls {
			p.nulls[i] = string(trim([]byte(null)))
		}
	}
	var err error
	switch f.Type {
	case record.Record:
		return nil, errors.New("a RECORD is not read from plain text")
	case record.Range:
		p.bound, err = NewParser(&Bounds(f)[0], o)
		return p, err
	case record.Numeric, record.BigNumeric:
		p.digits = newDigits(f)
	case record.Timestamp:
		p.zone, err = loadZone(o.Timezone)
	default:
	}
	if err == nil && f.Format != "" {
		p.pattern, err = compilePattern(f.Format, f.Type)
		err = fault.Under("format", err)
	}
	return p, err
}

// Verbatim reports whether any text may go straight into the column's Data: a STRING with no nulls and no maxLength.
func (p *Parser) Verbatim() bool {
	return p.typ == record.String && len(p.nulls) == 0 && p.maxLength == 0
}

// Keeps reports whether this text may go straight into the Data of a STRING column.
func (p *Parser) Keeps(text []byte) bool {
	return (p.maxLength == 0 || len(text) <= p.maxLength) && !p.spellsNull(text)
}

func (p *Parser) spellsNull(text []byte) bool {
	for _, null := range p.nulls { //nolint:modernize // slices.Contains would copy text to a string
		if string(text) == null {
			return true
		}
	}
	return false
}

// Append reads valid UTF-8 text and appends one value to col. A spelling in nulls is NULL, and so is blank text
// outside a STRING. On error nothing is appended; the error gives the value, the cause and the remedy.
func (p *Parser) Append(col *record.Column, text []byte) error {
	return p.append(col, text, p.notation)
}

// AppendNumber is [Parser.Append] for a number in a format that has numbers of its own, such as JSON.
// Its point is a decimal point whatever the options say, and its exponent is taken as exact.
func (p *Parser) AppendNumber(col *record.Column, text []byte) error {
	return p.append(col, text, machineNotation)
}

func (p *Parser) append(col *record.Column, text []byte, n notation) error {
	if p.typ != record.String {
		if len(text) > 0 && mayBePadded(text) {
			text = trim(text)
		}
		if len(text) == 0 {
			return AppendNull(col, p.mode)
		}
	}
	if p.spellsNull(text) {
		return p.appendSpelledNull(col, text)
	}

	var (
		v     int64
		cause error
	)
	switch p.typ {
	case record.Int64:
		v, cause = parseInt(text, n)
	case record.Date, record.Time, record.DateTime, record.Timestamp:
		v, cause = p.parseTemporal(text, n)
	case record.Bool:
		v, cause = parseBool(text)
	case record.Float64:
		return describe(text, appendFloat(col, text, n))
	case record.Numeric, record.BigNumeric:
		return describe(text, p.digits.append(col, text, n))
	case record.Range:
		return p.appendRange(col, text)
	default:
		return describe(text, p.appendData(col, text))
	}
	if cause != nil {
		return describe(text, cause)
	}
	col.Ints = append(col.Ints, v)
	return nil
}

// describe makes a sentence of a value and a cause. Causes are worded to follow the value.
func describe(text []byte, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s %w", fault.Quote(text), cause)
}

func (p *Parser) appendSpelledNull(col *record.Column, text []byte) error {
	if err := AppendNull(col, p.mode); err != nil {
		return fmt.Errorf("%s stands for NULL: %w", fault.Quote(text), err)
	}
	return nil
}

var (
	errRequired    = errors.New("there is no value, but the column is REQUIRED; fill it in, or set mode: NULLABLE")
	errNullElement = errors.New("a list cannot hold NULL; leave the element out, or read the list as type JSON")
)

// AppendNull appends a NULL in place of one value of a field with this mode.
// That is an error if the field is REQUIRED, or if the value is an element of a REPEATED one.
func AppendNull(col *record.Column, mode record.Mode) error {
	switch mode {
	case record.Required:
		return errRequired
	case record.Repeated:
		return errNullElement
	default:
		col.AppendNull()
		return nil
	}
}
