package policy

import (
	"fmt"
	"math/big"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"graphquota/internal/store/counter"
)

// secret is text that may be empty. No message shows it.
var secret = form[string]{schema{AnyOf: []schema{{Type: "string"}, {Type: "number"}}}, func(v value) (string, bool) {
	return v.text("text, or ${NAME}")
}}

// word is any text. A number or a boolean keeps its spelling, so 007 is not 7.
var word = form[string]{schema{AnyOf: []schema{{Type: "string", MinLength: 1}, {Type: "number"}, {Type: "boolean"}}}, func(v value) (string, bool) {
	text, ok := v.text("a value")
	if ok && text == "" {
		v.fail(v.name+" is empty", "give it a value, or remove it")
	}
	return text, ok && text != ""
}}

// path is a file's name, resolved against the policy's folder.
var path = form[string]{schema{Type: "string", MinLength: 1}, then(word, func(v value, name string) (string, bool) {
	return v.in.resolve(name), true
}).read}

func (r *reading) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(r.file), name)
}

// textRule is a pattern, with what to say of text that does not match it.
type textRule struct {
	pattern       *regexp.Regexp
	fault, remedy string
}

func (v value) satisfies(rule textRule, text string) bool {
	ok := rule.pattern.MatchString(text)
	if !ok {
		v.reject(rule.fault, rule.remedy)
	}
	return ok
}

func matching(rule textRule) form[string] {
	return scalar(schema{Type: "string", Pattern: rule.pattern.String()}, "a value", func(v value, text string) (string, bool) {
		return text, v.satisfies(rule, text)
	})
}

// scalar is a value that is parsed from its text, and so may be a variable instead.
func scalar[V any](described schema, example string, parse func(value, string) (V, bool)) form[V] {
	return form[V]{schema{AnyOf: []schema{described, ref("variable")}}, func(v value) (result V, ok bool) {
		if text, ok := v.text(example); ok {
			return parse(v, text)
		}
		return result, false
	}}
}

// oneOf reads one of the choices.
func oneOf(choices ...string) form[string] {
	return scalar(schema{Enum: choices}, alternatives(choices), func(v value, text string) (string, bool) {
		ok := slices.Contains(choices, text)
		if !ok {
			v.reject("is not a known value", Suggest(text, choices))
		}
		return text, ok
	})
}

// enum reads a name as the constant that is its index.
func enum[E ~uint8](names []string) form[E] {
	return then(oneOf(names...), func(_ value, name string) (E, bool) { return E(slices.Index(names, name)), true })
}

var boolean = scalar(schema{Type: "boolean"}, "true or false", func(v value, text string) (bool, bool) {
	yes, no := strings.EqualFold(text, "true"), strings.EqualFold(text, "false")
	if !yes && !no {
		v.reject("is not a boolean", "write true or false")
	}
	return yes, yes || no
})

// wholeNumber takes 1000, 1_000, and the 1000.0 and 1e+06 that tools write. It leaves out 010 and
// 1.000, which mean different things to different readers.
var wholeNumber = regexp.MustCompile(`^[-+]?(0|[1-9][0-9_]{0,40})(\.00?|(\.[0-9]{1,20})?[eE]\+?[0-9]{1,2})?$`)

// WholeNumber reads a number as the policy does. It returns nil for text that is ambiguous or not whole.
func WholeNumber(text string) *big.Int {
	if wholeNumber.MatchString(text) {
		if number, ok := new(big.Rat).SetString(strings.ReplaceAll(text, "_", "")); ok && number.IsInt() {
			return number.Num()
		}
	}
	return nil
}

func integer[N int | int64](least, most N) form[N] {
	described := schema{Type: "integer", Minimum: new(int64(least)), Maximum: new(int64(most))}
	remedy := fmt.Sprintf("use a number from %d to %d", least, most)
	return scalar(described, "a whole number", func(v value, text string) (N, bool) {
		switch number := WholeNumber(text); {
		case number == nil:
			v.reject("is not a whole number", "write plain digits, such as 1000, with no leading zero")
		case !number.IsInt64() || number.Int64() < int64(least) || number.Int64() > int64(most):
			v.reject("is out of range", remedy)
		default:
			return N(number.Int64()), true
		}
		return 0, false
	})
}

// amount is a number of units, from least up to what a store can count exactly.
func amount(least int64) form[int64] { return integer(least, counter.MaxLimit) }

var duration = scalar(schema{Type: "string", Pattern: durationPattern}, "a duration such as 1m", func(v value, text string) (time.Duration, bool) {
	d, err := ParseDuration(text)
	switch {
	case err != nil:
		v.reject("is not a duration", "write a number and its unit: 500ms, 1s, 5m, 1h or 1d")
	case d <= 0 || d > counter.MaxPer:
		v.reject("is out of range", "use a duration from 1ms to "+FormatDuration(counter.MaxPer))
	case d%time.Millisecond != 0:
		v.reject("is not a whole number of milliseconds", "round it")
	default:
		return d, true
	}
	return 0, false
})
