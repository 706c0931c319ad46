package wiring

import (
	"fmt"
	"strings"

	"graphquota/internal/router/apollo"
)

// trigger is one of the router's conditions for making a call. It is onError, onFailure, onSubscription, or else a
// condition on a context key. The zero trigger stands for a condition of any other form.
type trigger struct {
	selector, key string
	// unlessTrue means that the call is made when the key is missing or false. Otherwise it is made when
	// the key exists.
	unlessTrue bool
}

// whenSet holds if a key of the context exists.
func whenSet(selector, key string) trigger { return trigger{selector: selector, key: key} }

// unlessTrue holds until a key of the context is made true.
func unlessTrue(selector, key string) trigger { return trigger{selector, key, true} }

var (
	// onError holds for a response that has GraphQL errors.
	onError = trigger{selector: "on_graphql_error"}
	// onFailure holds for a response whose status is over lastSuccess.
	onFailure = trigger{selector: "response_status"}
	// onSubscription holds for the start of a subscription, and for each of its events.
	onSubscription = trigger{selector: "operation_kind"}
)

const lastSuccess = 399

// Facts is what the conditions of a stage can see.
type Facts struct {
	// Value returns the JSON of a key of the context, or nothing if that is missing or null.
	Value func(key string) string
	// Status and HasErrors describe the response, at a response stage.
	Status    int
	HasErrors bool
}

func (t trigger) holds(facts Facts) bool {
	switch t {
	case onError:
		return facts.HasErrors
	case onFailure:
		return facts.Status > lastSuccess
	case onSubscription:
		return facts.Value(apollo.KeyKind) == `"subscription"`
	}
	value := facts.Value(t.key)
	if t.unlessTrue {
		return value == "" || value == "false"
	}
	return value != ""
}

func (t trigger) yaml() string {
	switch t {
	case onError:
		return fmt.Sprintf("{eq: [{%s: true}, true]}", t.selector)
	case onFailure:
		return fmt.Sprintf("{gt: [{%s: code}, %d]}", t.selector, lastSuccess)
	case onSubscription:
		return fmt.Sprintf("{eq: [{%s: string}, subscription]}", t.selector)
	}
	if t.unlessTrue {
		// Without the default, the router would skip the call for a missing key.
		return fmt.Sprintf("{eq: [{%s: %s, default: false}, false]}", t.selector, quote(t.key))
	}
	return fmt.Sprintf("{exists: {%s: %s}}", t.selector, quote(t.key))
}

// formatTriggers writes, on one line, the condition that any of the triggers holds.
func formatTriggers(triggers []trigger) string {
	terms := make([]string, len(triggers))
	for i, t := range triggers {
		terms[i] = t.yaml()
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return "{any: [" + strings.Join(terms, ", ") + "]}"
}

// readTriggers returns the triggers of which any one satisfies a condition.
func readTriggers(condition setting) []trigger {
	triggers := []trigger{}
	for _, term := range alternatives(condition) {
		triggers = append(triggers, readTrigger(term))
	}
	return triggers
}

func readTrigger(term setting) trigger {
	if strings.EqualFold(comparedWith(term, onError.selector), "true") {
		return onError
	}
	if sides := term.Get("gt").Items(); len(sides) == 2 && sides[0].Get(onFailure.selector).Text() == "code" {
		if bound, _ := sides[1].Number(); bound == lastSuccess {
			return onFailure
		}
	}
	if sides := term.Get("eq").Items(); len(sides) == 2 {
		for i, side := range sides {
			if side.Get(onSubscription.selector).Text() == "string" && sides[1-i].Text() == "subscription" {
				return onSubscription
			}
		}
	}
	for _, selector := range []string{"request_context", "response_context"} {
		if key := term.Get("exists." + selector).Text(); key != "" {
			return whenSet(selector, key)
		}
		if sides := term.Get("eq").Items(); len(sides) == 2 {
			for i, side := range sides {
				if key := side.Get(selector).Text(); key != "" && side.Get("default").IsFalse() && sides[1-i].IsFalse() {
					return unlessTrue(selector, key)
				}
			}
		}
	}
	return trigger{}
}

// alternatives lists the conditions of which any one is enough.
func alternatives(condition setting) (terms []setting) {
	if !condition.Get("any").Present() {
		return []setting{condition}
	}
	for _, item := range condition.Get("any").Items() {
		terms = append(terms, alternatives(item)...)
	}
	return terms
}

// comparedWith returns the value in `eq: [{selector: true}, value]`, either way round, or nothing.
func comparedWith(term setting, selector string) string {
	if sides := term.Get("eq").Items(); len(sides) == 2 {
		for i, side := range sides {
			if side.Get(selector).On() {
				return sides[1-i].Text()
			}
		}
	}
	return ""
}
