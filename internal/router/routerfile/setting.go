// Package routerfile reads a router's configuration file, and has what the checks of all routers share.
package routerfile

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// Setting is a place in a router's configuration, which the file may or may not fill.
type Setting struct {
	// Path is the keys that lead here, with dots.
	Path string
	// Node is nil where the file says nothing.
	Node *yamltree.Node
	// at is the place of the setting's key, or else of the nearest key above it.
	at policy.Position
}

// Get follows a path of keys with dots between them.
func (s Setting) Get(path string) Setting {
	for key := range strings.SplitSeq(path, ".") {
		s = s.child(key, s.Node.Entry(key))
	}
	return s
}

func (s Setting) child(key string, entry yamltree.Entry) Setting {
	child := Setting{strings.TrimPrefix(s.Path+"."+key, "."), entry.Value, s.at}
	if entry.Key != nil {
		child.at = policy.Position{Line: entry.Key.Line, Column: entry.Key.Column}
	}
	return child
}

// Is reports whether the value has a shape.
func (s Setting) Is(kind yamltree.Kind) bool { return s.Node != nil && s.Node.Kind == kind }

// Present reports whether the file gives a value.
func (s Setting) Present() bool { return s.Node != nil && s.Node.Kind != yamltree.Null }

// Filled reports whether the value is a mapping with at least one key. Only such a block switches a stage on.
func (s Setting) Filled() bool { return s.Is(yamltree.Map) && len(s.Node.Entries) > 0 }

// Entries yields a mapping's keys and settings.
func (s Setting) Entries(yield func(string, Setting) bool) {
	if !s.Is(yamltree.Map) {
		return
	}
	for _, entry := range s.Node.Entries {
		if !yield(entry.Key.Text, s.child(entry.Key.Text, entry)) {
			return
		}
	}
}

// Items lists a list's values.
func (s Setting) Items() (items []Setting) {
	if !s.Is(yamltree.List) {
		return nil
	}
	for i, item := range s.Node.Items {
		items = append(items, Setting{s.Path + "[" + strconv.Itoa(i) + "]", item, policy.Position{Line: item.Line, Column: item.Column}})
	}
	return items
}

var withDefault = regexp.MustCompile(`\$\{[^{}:]+:-([^{}]*)\}`)

// WithDefaults replaces each variable of Apollo Router that has a default with that default.
func WithDefaults(text string) string { return withDefault.ReplaceAllString(text, "$1") }

// fromEnvironment reports whether the value is a variable of Hive Router, as in {from_env: NAME}.
func (s Setting) fromEnvironment() bool { return s.Node.Get("from_env") != nil }

// Text is a scalar, with each of the router's variables at its default: the router's environment is
// not ours. It is empty for any other value.
func (s Setting) Text() string {
	if s.Node == nil {
		return ""
	}
	if s.fromEnvironment() {
		return s.Get("default").Text()
	}
	return WithDefaults(s.Node.Text)
}

// Opaque reports whether the value depends on a variable that has no default.
func (s Setting) Opaque() bool {
	return strings.Contains(s.Text(), "${") || s.fromEnvironment() && !s.Get("default").Present()
}

// On reports whether a switch is true.
func (s Setting) On() bool { return strings.EqualFold(s.Text(), "true") }

// MayBeOn is also true for a switch that a variable sets.
func (s Setting) MayBeOn() bool { return s.On() || s.Opaque() || s.fromEnvironment() }

// IsFalse reports whether the value is the boolean false. To the router's conditions, the string differs.
func (s Setting) IsFalse() bool {
	return s.Is(yamltree.Scalar) && s.Node.Bool && strings.EqualFold(s.Node.Text, "false")
}

// Texts lists the texts of a list's values.
func (s Setting) Texts() (texts []string) {
	for _, item := range s.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Number returns the value, and whether it is a number.
func (s Setting) Number() (float64, bool) {
	n, err := strconv.ParseFloat(s.Text(), 64)
	return n, err == nil
}

// shortUnits turns the longer units that the router takes into ours.
var shortUnits = strings.NewReplacer(
	" ", "", "millis", "ms", "msec", "ms", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
)

// Duration returns the router's default where the file says nothing, and false for what it cannot read.
func (s Setting) Duration(byDefault time.Duration) (time.Duration, bool) {
	if !s.Present() {
		return byDefault, true
	}
	d, err := policy.ParseDuration(shortUnits.Replace(s.Text()))
	return d, err == nil
}
