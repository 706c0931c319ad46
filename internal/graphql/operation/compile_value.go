package operation

import (
	"strconv"

	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/graphql/jsonscan"
)

// variablePrefix starts the JSON object that stands for a variable in a literal, as in {"$":3} for slot 3.
// No input field can have that name.
const variablePrefix = `{"$":`

// slot numbers a variable that the program reads.
func (c *compiler) slot(variable string) int {
	slot, ok := c.slots[variable]
	if !ok {
		slot, variable = len(c.defaults), c.clone(variable)
		c.slots[variable] = slot
		c.defaults = append(c.defaults, c.appendLiteral(nil, c.declared[variable], nil))
		c.keep()
		c.bytes += len(c.defaults[slot])
	}
	return slot
}

// costSlot numbers a variable that the cost depends on.
func (c *compiler) costSlot(variable string) int {
	slot := c.slot(variable)
	if !c.affectsCost[slot] {
		c.affectsCost[slot] = true
		c.variables = append(c.variables, c.clone(variable))
	}
	return slot
}

// appendLiteral appends a value of the document as JSON, if there is one. A variable inside it is
// written after variablePrefix and sets *varies, or is written as null if varies is nil.
func (c *compiler) appendLiteral(dst []byte, value *ast.Value, varies *bool) []byte {
	return appendValue(c.budget, dst, value, func(dst []byte, leaf *ast.Value) []byte {
		switch {
		case !c.spend(stepsToLookUp + len(leaf.Raw)/bytesScannedInOneStep):
			return dst
		case leaf.Kind == ast.Variable && varies == nil:
			return append(dst, "null"...)
		case leaf.Kind == ast.Variable:
			*varies = true
			return append(strconv.AppendInt(append(dst, variablePrefix...), int64(c.slot(leaf.Raw)), 10), '}')
		case !c.document.hasString(leaf):
			return appendScalar(dst, leaf)
		}
		token := c.document.stringToken(leaf)
		switch {
		case !c.spend(len(token) / bytesParsedInOneStep):
			return dst
		case startsWith(token, blockQuote):
			return jsonscan.AppendString(dst, blockStringValue(c.budget, token))
		default:
			return appendQuotedString(c.budget, dst, token)
		}
	})
}

// spell returns a text that is the same for fields with one name, and their arguments written alike.
func (c *compiler) spell(name string, arguments ast.ArgumentList) string {
	text := []byte(name)
	for _, argument := range arguments {
		text = appendValue(c.budget, append(append(text, ' '), argument.Name...), argument.Value, func(dst []byte, leaf *ast.Value) []byte {
			if c.document.hasString(leaf) {
				return append(dst, c.document.stringToken(leaf)...)
			}
			return append(append(dst, byte(leaf.Kind)), leaf.Raw...)
		})
	}
	c.scan(text)
	return string(text)
}
