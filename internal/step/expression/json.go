package expression

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value/jsonscan"
)

func jsonFunctions() map[string]function {
	parse := func(c *call) term { c.count(1, 1); return c.json(c.args[0]) }
	return map[string]function{
		"json":        parse,
		"fromJSON":    parse,
		"toJSON":      func(c *call) term { c.count(1, 1); return c.encodeJSON(c.args[0], stringType) },
		"jsonExtract": jsonExtract,
		"jsonValue":   func(c *call) term { return c.cast(jsonExtract(c), record.String) },
		"jsonList":    func(c *call) term { return call1(c.patcher, listOf(jsonType), c.frame.jsonElements, parse(c)) },
	}
}

// json reads text as JSON, and writes any other value as JSON.
func (p *patcher) json(t term) term {
	if isNull(t.of) || is(t.of, record.String, record.Bytes, record.JSON) {
		return p.cast(t, record.JSON)
	}
	return p.encodeJSON(t, jsonType)
}

func (p *patcher) encodeJSON(t term, gives record.Field) term {
	of := settled(t.of)
	return call1(p, gives, p.formatter(of, jsonl.ShapeOf(of.Children()).AppendValue), t)
}

// settled gives the parts of a type that never hold a value some type that a column can have.
func settled(f record.Field) record.Field {
	switch {
	case f.Type == 0:
		f.Type = record.String
	case f.Type == record.Record && len(f.Fields) == 0:
		panic(failf(`a record needs a field; for an empty object, write json("{}")`))
	}
	fields := f.Fields
	f.Fields = nil
	for _, child := range fields {
		f.Fields = append(f.Fields, settled(child))
	}
	return f
}

// jsonScalar gives a JSON string's text, NULL for null, and anything else as it is written.
func jsonScalar(text string) any {
	switch {
	case text == "null":
		return nil
	case text[0] == '"':
		return string(jsonscan.AppendUnescaped(nil, []byte(text[1:len(text)-1])))
	default:
		return text
	}
}

func (p *patcher) jsonReader(of record.Field) func(string) any {
	r := p.newReader(of, "")
	return func(text string) any {
		inside, ok := jsonScalar(text).(string)
		switch {
		case !ok:
			return nil
		case text[0] == '"':
			return must(r.read(inside))
		default:
			return must(r.readNumber(inside))
		}
	}
}

// eachMember passes the members of an object, or the elements of an array with no key, to visit until it gives false.
func eachMember(text string, opening byte, visit func(key, value []byte) bool) {
	s := jsonscan.Scanner{Text: []byte(text)}
	if !s.Take(opening) || s.Take('}') || s.Take(']') {
		return
	}
	for more := true; more; {
		var key []byte
		if opening == '{' {
			quoted := must(s.Value())
			key = quoted[1 : len(quoted)-1]
			s.Take(':')
		}
		more = visit(key, must(s.Value())) && s.Take(',')
	}
}

// rawMember returns the first member with this name, or nil.
func rawMember(text, name string) (found []byte) {
	var unescaped []byte
	eachMember(text, '{', func(key, value []byte) bool {
		if unescaped = jsonscan.AppendUnescaped(unescaped[:0], key); string(unescaped) == name {
			found = value
		}
		return found == nil
	})
	return found
}

// jsonMember looks up a name or an index. JSON's null is NULL, as is what is missing.
func jsonMember(text string, key any) any {
	if name, ok := key.(string); ok {
		return jsonOrNull(rawMember(text, name))
	}
	at := key.(int)
	if at < 0 {
		eachMember(text, '[', func(_, _ []byte) bool { at++; return true })
	}
	var found []byte
	eachMember(text, '[', func(_, value []byte) bool {
		if at == 0 {
			found = value
		}
		at--
		return at >= 0
	})
	return jsonOrNull(found)
}

func jsonOrNull(value []byte) any {
	if value == nil || string(value) == "null" {
		return nil
	}
	return string(value)
}

func (f *frame) jsonElements(text string) any {
	if text == "null" {
		return nil
	}
	if text[0] != '[' {
		panic(failf("%s is not a JSON array; correct it, or take NULL with safe()", fault.Quote(text)))
	}
	f.spend(len(text))
	var list []any
	eachMember(text, '[', func(_, value []byte) bool {
		f.afford(len(list), elementCost)
		list = append(list, string(value))
		return true
	})
	return list
}

func jsonExtract(c *call) term {
	c.count(2, 2)
	return call2(c.patcher, jsonType, func(text string, path []any) any {
		found := jsonOrNull([]byte(text))
		for _, key := range path {
			if found == nil {
				break
			}
			found = jsonMember(found.(string), key)
		}
		return found
	}, c.json(c.args[0]), prepared(c.patcher, c.arg(1, record.String), parseJSONPath))
}

var jsonPathStep = regexp.MustCompile(`^(?:\.([^.\[\]"'*]+)|\."([^"]*)"|\['([^']*)'\]|\["([^"]*)"\]|\[(-?\d{1,9})\])`)

// parseJSONPath returns the names and indexes of a path.
func parseJSONPath(path string) []any {
	keys := []any{}
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		step := jsonPathStep.FindStringSubmatch(rest)
		if ok = step != nil; !ok {
			break
		}
		if rest = rest[len(step[0]):]; step[5] != "" {
			keys = append(keys, must(strconv.Atoi(step[5])))
		} else {
			keys = append(keys, strings.Join(step[1:], ""))
		}
	}
	if !ok {
		panic(failf(`%s is not a path to one value; write it like $.items[0].name or $."a b"`, fault.Quote(path)))
	}
	return keys
}
