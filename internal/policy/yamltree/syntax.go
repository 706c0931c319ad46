package yamltree

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

var (
	bareVariable = regexp.MustCompile(`[\[{,:]\s*\$\{`)
	// noBreakSpace matches one outside a comment. Text copied from a web page often has them.
	noBreakSpace = regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`)
	// credentials matches from the :// of a URL to its last @.
	credentials = regexp.MustCompile(`://.*@`)
)

// Quote spells a user's text for a message: on one line, short, and without a URL's credentials.
func Quote(text string) string {
	text = credentials.ReplaceAllString(text, "://...@")
	if runes := []rune(text); len(runes) > 80 {
		text = string(runes[:77]) + "..."
	}
	return strconv.Quote(text)
}

// syntaxFault places the parser's error, and names the usual cause of each kind.
func syntaxFault(data []byte, err error) Fault {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		cause = &yaml.LoadError{Message: err.Error()}
	}
	fault := Fault{
		Line: max(cause.Mark.Line, 1), Column: max(cause.Mark.Column, 1),
		Message: "not valid YAML: " + cause.Message,
		Remedy:  "check the indentation, brackets and quotes here",
	}
	if start := cause.ContextMark.Line; start > 0 && start != fault.Line {
		fault.Remedy += fmt.Sprintf(" and from line %d on", start)
	}
	line, pasted := lineOf(data, fault.Line), noBreakSpace.FindIndex(data)
	switch {
	case cause.Stage == yaml.ReaderStage:
		if fault.Remedy = "save the file as UTF-8 text"; !utf8.Valid(data) {
			if faults := CheckEncoding(data); faults != nil {
				fault.Line = faults[0].Line
			}
		}
	case strings.HasPrefix(cause.Message, "unknown anchor"):
		fault.Message = "this alias has no anchor"
		fault.Remedy = "define the &anchor above it, or put a value that starts with * in quotes"
	case strings.Contains(cause.ContextMsg, "flow") && bareVariable.Match(line):
		fault.Remedy = `inside { } or [ ], put a variable in quotes: "${NAME}"`
	case bytes.ContainsRune(line, '\t'):
		fault.Remedy = "indent with spaces, not tabs"
	case bytes.HasPrefix(line, []byte("```")):
		fault.Remedy = "remove the Markdown fence"
	case pasted != nil:
		fault.Remedy = fmt.Sprintf("line %d has a no-break space: type a plain one in its place", 1+bytes.Count(data[:pasted[0]], []byte("\n")))
	}
	return fault
}

func lineOf(data []byte, number int) []byte {
	for line := range bytes.Lines(data) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}
