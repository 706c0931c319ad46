package policy

import (
	"fmt"
	"regexp"
	"strings"

	"graphquota/internal/policy/yamltree"
)

// reading is the state of one call of Parse.
type reading struct {
	file     string
	options  Options
	problems Problems
	// unset lists the variables that were not set, where Options.Offline allows that.
	unset []string
	// units lists those that a rule may count, and rules reads a rule with them.
	units []Unit
	rules form[Rule]
	// sources holds the text that each quota and override was read from.
	sources    map[*Node]*yamltree.Node
	capSources map[*CapOverride]*yamltree.Node
}

func place(n *yamltree.Node) Position { return Position{n.Line, n.Column} }

func (r *reading) fail(at Position, message, remedy string) {
	r.problems = append(r.problems, Problem{r.file, at, Error, message, remedy})
}

// value is a node of the file that is about to be read.
type value struct {
	*yamltree.Node
	in *reading
	// name is what messages call the value: usually its key.
	name string
	// excused is true where a variable may be unset.
	excused bool
}

func (v value) child(name string, n *yamltree.Node) value { return value{n, v.in, name, v.excused} }

func (v value) has(key string) bool { return v.Get(key) != nil }

func (v value) fail(message, remedy string) { v.in.fail(place(v.Node), message, remedy) }

// failKey reports a problem at one of the mapping's keys.
func (v value) failKey(key, message, remedy string) {
	v.in.fail(place(v.Entry(key).Key), message, remedy)
}

// reject reports that a scalar is not what its key takes. It shows the text of the file, never what
// a variable expanded to, which may be a secret.
func (v value) reject(fault, remedy string) {
	v.fail(fmt.Sprintf("%s: %s %s", v.name, yamltree.Quote(v.Text), fault), remedy)
}

// is checks the value's shape. An empty value is never taken for a default, since a file that is
// still being written looks just like that.
func (v value) is(kind yamltree.Kind, example string) bool {
	switch v.Kind {
	case kind:
		return true
	case yamltree.Null:
		v.fail(v.name+" has no value", "write "+example+", or remove it")
	default:
		v.fail(fmt.Sprintf("%s takes %s, not %s", v.name, kind, v.Kind), "write "+example)
	}
	return false
}

const variablePattern = `\$\{([A-Za-z_][A-Za-z0-9_]*)\}`

// reference matches an escape, a variable, or the start of a malformed one.
var reference = regexp.MustCompile(`\$\$\{|` + variablePattern + `|\$\{`)

// text returns a scalar with its variables expanded. What a variable holds is only ever text: it is
// not read as YAML, nor searched for further variables.
func (v value) text(example string) (text string, ok bool) {
	if !v.is(yamltree.Scalar, example) {
		return "", false
	}
	if !strings.Contains(v.Text, "${") {
		return v.Text, true
	}
	ok = true
	text = reference.ReplaceAllStringFunc(v.Text, func(match string) string {
		expansion, found := v.expand(match)
		ok = ok && found
		return expansion
	})
	return text, ok
}

func (v value) expand(match string) (string, bool) {
	switch match {
	case "$${":
		return "${", true
	case "${":
		v.fail(v.name+" has a ${ that does not start a variable", "write ${NAME}, with letters, digits and _ only, or $${ for the characters themselves")
		return "", false
	}
	name := match[2 : len(match)-1]
	text, set := v.in.options.LookupEnv(name)
	switch {
	case set:
	case v.excused:
		v.in.unset = append(v.in.unset, name)
	default:
		v.fail(fmt.Sprintf("%s: the environment variable %s is not set", v.name, name), "set it, or write the value here")
	}
	// A secret made from a file often keeps the file's last newline.
	return strings.TrimRight(text, "\r\n"), set
}
