package admin

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"graphquota/internal/accounts/input"
	"graphquota/internal/policy/yamltree"
)

var (
	// repeatable lists the parameters that may be given more than once.
	repeatable = []string{"claim", "context"}
	// mayBeEmpty lists those that do not choose whom or what a request is about, and a switch.
	mayBeEmpty = []string{"reason", "search", "after", "anonymous"}
)

// CheckParameters refuses a parameter that is unknown, repeated or empty. If it were passed over, the
// request would be about more than was meant: all quotas for one, or all accounts.
func CheckParameters(query url.Values, known ...string) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch values := query[name]; {
		case !slices.Contains(known, name):
			return input.Invalid(fmt.Sprintf("%.64s", name), "is not a parameter of this route, which has %q", known)
		case len(values) > 1 && !slices.Contains(repeatable, name):
			return input.Invalid(name, "is given more than once")
		case slices.Contains(values, "") && !MayBeEmpty(name):
			return input.Invalid(name, "is empty; give it a value, or leave it out")
		}
	}
	return nil
}

// MayBeEmpty reports whether a parameter is allowed to have no value.
func MayBeEmpty(name string) bool { return slices.Contains(mayBeEmpty, name) }

// readParametersFromBody lets some parameters come in a JSON body, so that a reason need not be in a
// URL, and a quota that is given there is not overlooked.
func (x *exchange) readParametersFromBody(names ...string) error {
	body, err := x.body(maxBody)
	if err != nil {
		return err
	}
	object, faults, _ := yamltree.ReadJSON(bytes.NewReader(body), nil) // Reading from memory does not fail.
	if faults != nil {
		return input.Invalid("body", "%s", faults[0].Message)
	} else if object.Kind != yamltree.Map && len(body) > 0 {
		return input.Invalid("body", "must be empty, or a JSON object with text for %q", names)
	}
	for _, entry := range object.Entries {
		name := entry.Key.Text
		if !slices.Contains(names, name) {
			return input.Invalid(fmt.Sprintf("%.64s", name), "is not a known field; the body may have %q", names)
		} else if entry.Value.Kind > yamltree.Scalar {
			return input.Invalid(name, "must be text")
		}
		x.query.Add(name, entry.Value.Text)
	}
	return CheckParameters(x.query, x.route.parameters...)
}
