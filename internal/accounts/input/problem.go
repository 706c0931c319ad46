package input

import (
	"fmt"
	"strings"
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
	e.Add(field, format, args...)
	return &e
}

func invalidAt(line int, field, format string, args ...any) error {
	return &InvalidError{Problems: []Problem{{field, fmt.Sprintf(format, args...), line}}}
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

// Add notes a fault. It is a Report.
func (e *InvalidError) Add(field, format string, args ...any) {
	e.append(Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (e *InvalidError) append(p Problem) {
	if len(e.Problems) == maxProblems {
		e.More++
		return
	}
	e.Problems = append(e.Problems, p)
}

func (e *InvalidError) count() int { return len(e.Problems) + e.More }

// OrNil returns the error if it has any faults.
func (e *InvalidError) OrNil() error {
	if len(e.Problems) == 0 {
		return nil
	}
	return e
}

// Report notes a fault in a field of one item.
type Report func(field, format string, args ...any)

// in returns the report for the item at a position of a list.
func (e *InvalidError) in(list string, position int) Report {
	return func(field, format string, args ...any) {
		e.Add(ItemField(list, position)+"."+field, format, args...)
	}
}

// ItemField names the item at a position of a list: "grants[3]".
func ItemField(list string, position int) string { return fmt.Sprintf("%s[%d]", list, position) }
