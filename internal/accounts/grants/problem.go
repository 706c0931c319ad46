package grants

import (
	"fmt"
	"strings"

	"graphquota/internal/policy/yamltree"
)

// maxProblems bounds the problems that one error lists.
const maxProblems = 50

// Problem is one fault in the input.
type Problem struct {
	// Field is the path of the faulty value: "until", or "grants[3].limits.cost/1mo".
	Field   string `json:"field"`
	Message string `json:"message"`
	// Line is where the value stands in a body or a file, or 0.
	Line int `json:"line,omitempty"`
}

// InvalidError lists the faults in an input. Nothing was changed.
type InvalidError struct {
	Problems []Problem
	// More counts the faults that did not fit in the list.
	More int
}

// Invalid returns the error for one faulty field.
func Invalid(field, format string, args ...any) error {
	var e InvalidError
	e.add(field, format, args...)
	return &e
}

func invalidAt(at *yamltree.Node, field, message string) error {
	return &InvalidError{Problems: []Problem{{field, message, at.Line}}}
}

func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.Field + ": " + p.Message
		if p.Line > 0 {
			lines[i] += fmt.Sprintf(" (line %d)", p.Line)
		}
	}
	if e.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more problems", e.More))
	}
	return strings.Join(lines, "\n")
}

func (e *InvalidError) add(field, format string, args ...any) {
	e.append(Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (e *InvalidError) append(p Problem) {
	if len(e.Problems) == maxProblems {
		e.More++
		return
	}
	e.Problems = append(e.Problems, p)
}

func (e *InvalidError) orNil() error {
	if len(e.Problems) == 0 {
		return nil
	}
	return e
}

// report notes a fault in a field of one grant.
type report func(field, format string, args ...any)

// in returns the report for the grant at a position of a list.
func (e *InvalidError) in(position int) report {
	return func(field, format string, args ...any) {
		e.add(entryField(position)+field, format, args...)
	}
}

func entryField(position int) string { return fmt.Sprintf("grants[%d].", position) }
