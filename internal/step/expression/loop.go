package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/kakehi/kakehi/internal/record"
)

// loopFunctions are those that take a predicate. expr's machine runs their loops.
func loopFunctions() map[string]function {
	always := func(of record.Field) func(record.Field) record.Field {
		return func(record.Field) record.Field { return of }
	}
	return map[string]function{
		"all":           search(always(boolType)),
		"any":           search(always(boolType)),
		"none":          search(always(boolType)),
		"one":           search(always(boolType)),
		"count":         search(always(intType)),
		"findIndex":     search(always(intType)),
		"findLastIndex": search(always(intType)),
		"find":          search(elementOf),
		"findLast":      search(elementOf),
		"filter":        search(func(list record.Field) record.Field { return list }),
		"map":           func(c *call) term { return c.mapped(c.listArg()) },
		"sum":           func(c *call) term { return c.total(c.mapped(c.listArg())) },
		"sort":          sortList,
		"sortBy":        sortList,
	}
}

// each returns the predicate's value for an element of the list, or the element if there is no predicate.
func (c *call) each(list term) term {
	f, of := c.frame, elementOf(list.of)
	element := c.ofRow(of, func(v any) any {
		f.spend(elementCost)
		return v
	}, c.compose(of, &ast.PointerNode{}))
	if c.predicate == nil {
		return element
	}
	return c.let(element, func(element term) term {
		return c.let(c.compose(intType, &ast.PointerNode{Name: "index"}), func(index term) term {
			return c.patchWith(c.predicate, map[string]term{"#": element, "#index": index})
		})
	})
}

// loop runs one of expr's builtins over a list, unless that is NULL.
func (c *call) loop(builtin string, of record.Field, list, body term) term {
	return c.let(list, func(list term) term {
		node := &ast.BuiltinNode{Name: builtin, Arguments: []ast.Node{list.node, &ast.PredicateNode{Node: body.node}}}
		return c.branch(c.isNil(list, true), constant(of, nil), c.compose(of, node, list, body))
	})
}

// search declares a function whose predicate is a condition. An element for which that is NULL does not match.
func search(gives func(list record.Field) record.Field) function {
	return func(c *call) term {
		list := c.listArg()
		return c.loop(c.name, gives(list.of), list, c.isTrue(c.each(list), "the predicate of "+c.name))
	}
}

func (c *call) mapped(list term) term {
	if c.predicate == nil {
		return list
	}
	body := c.each(list)
	if member, ok := c.predicate.(*ast.MemberNode); ok && list.path != nil && list.of.Type == record.Record {
		element, isElement := member.Node.(*ast.PointerNode)
		if name, isName := member.Property.(*ast.StringNode); isElement && element.Name == "" && isName && !isList(body.of) {
			return c.loadEach(listOf(body.of), list.path, list.of.Fields.Index(name.Value))
		}
	}
	return c.loop("map", listOf(body.of), list, body)
}

func sortList(c *call) term {
	c.count(1, 2)
	sign := 1
	if len(c.args) == 2 && c.word(1, []string{"asc", "desc"}) == "desc" {
		sign = -1
	}
	return c.let(c.listArg(), func(list term) term {
		keys := c.mapped(list)
		order := ordering(elementOf(keys.of))
		return call2(c.patcher, list.of, func(elements, keys []any) []any {
			sorted := make([]any, len(elements))
			for i, at := range c.frame.sortedPlaces(keys, func(a, b any) int { return sign * order(a, b) }) {
				sorted[i] = elements[at]
			}
			return sorted
		}, list, keys)
	})
}
