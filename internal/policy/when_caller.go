package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/caller"
)

// This file has the conditions on who is calling.

var whenCaller = &conditionKind{
	key: setting("caller", anyOf(word), func(w *When) *[]string { return &w.Caller },
		"The caller's id is one of these."),
	about:      aboutToken,
	conditions: func(w *When) []Condition { return oneValue(w.Caller) },
	test:       func(w *When, s Subject) truth { return truthOf(has(w.Caller, s.Caller.ID)) },
	newColumn:  columnOfOne(func(s Subject) string { return s.Caller.ID }),
}

var whenTier = &conditionKind{
	key: setting("tier", anyOf(word), func(w *When) *[]string { return &w.Tier },
		"The caller's tier is one of these. A caller without an id has the tier anonymous."),
	about:      aboutToken,
	conditions: func(w *When) []Condition { return oneValue(w.Tier) },
	test:       func(w *When, s Subject) truth { return truthOf(has(w.Tier, s.Caller.Tier)) },
	newColumn:  columnOfOne(func(s Subject) string { return s.Caller.Tier }),
}

var whenAccount = &conditionKind{
	key: action("account", anyOf(word), (*When).setAccounts,
		"The caller's account, as callers.account finds it, is one of these."),
	about:      aboutToken,
	conditions: func(w *When) []Condition { return oneValue(w.Account) },
	test:       func(w *When, s Subject) truth { return truthOf(has(w.Account, s.Caller.Account)) },
	newColumn:  columnOfOne(func(s Subject) string { return s.Caller.Account }),
	check:      func(v validation, _ *When, at Position) { v.needAccounts(at, "account") },
}

func (w *When) setAccounts(written []string) {
	for _, name := range written {
		w.Account = append(w.Account, caller.AccountName(name))
	}
	w.Account, w.accountsAsWritten = sortedSet(w.Account), written
}

var whenAuthenticated = &conditionKind{
	key: setting("authenticated", pointer(boolean), func(w *When) **bool { return &w.Authenticated },
		"Whether the caller has an id."),
	about:      aboutToken,
	conditions: func(w *When) []Condition { return flagValue(w.Authenticated) },
	test:       func(w *When, s Subject) truth { return truthOf(*w.Authenticated == s.Caller.Authenticated()) },
}

func flagValue(flag *bool) []Condition {
	if flag == nil {
		return nil
	}
	return oneValue([]string{strconv.FormatBool(*flag)})
}

// ClaimCondition holds when the claim is one of the values, or is a list that contains one.
// Numbers and booleans are spelled as in JSON.
type ClaimCondition struct {
	Name   string
	Values []string
}

var whenClaims = &conditionKind{
	key: action("claims", nonEmpty("name a claim, or remove it", dictionary("NAME: VALUE", claimName, anyOf(claimValue))), (*When).setClaims,
		"Each claim is one of the values, or is a list that contains one. A name that starts with / is a JSON Pointer."),
	word:  "claim",
	about: aboutToken,
	conditions: func(w *When) (conditions []Condition) {
		for _, claim := range w.Claims {
			conditions = append(conditions, Condition{Name: claim.Name, Values: claim.Values})
		}
		return conditions
	},
	test: func(w *When, s Subject) truth {
		return truthOf(!slices.ContainsFunc(w.Claims, func(c ClaimCondition) bool { return !hasAny(c.Values, s.Caller.Claim(c.Name)) }))
	},
	newColumn: columnOf(func(s Subject, name string) (string, []string) { return "", s.Caller.Claim(name) }),
	needs: func(w *When, n *Needs) {
		for _, claim := range w.Claims {
			n.Claims = append(n.Claims, claim.Name)
		}
	},
}

// claimValue spells YAML's True as JSON does.
var claimValue = then(word, func(v value, text string) (string, bool) {
	if v.Bool {
		text = strings.ToLower(text)
	}
	return text, true
})

func (w *When) setClaims(claims []named[[]string]) {
	for _, claim := range claims {
		w.Claims = append(w.Claims, ClaimCondition{claim.name, claim.value})
	}
	slices.SortFunc(w.Claims, func(a, b ClaimCondition) int { return cmp.Compare(a.Name, b.Name) })
}

var scopeWord = textRule{regexp.MustCompile(`^\S+$`), "is not one scope", "write each scope by itself, as in [read, write]; any one of them is enough"}

var whenScope = &conditionKind{
	key: setting("scope", anyOf(matching(scopeWord)), func(w *When) *[]string { return &w.Scope },
		"One of these is a word of the token's scope or scp claim, which may be a list or a space-separated string."),
	about:      aboutToken,
	conditions: func(w *When) []Condition { return manyValues(w.Scope) },
	test:       func(w *When, s Subject) truth { return truthOf(hasAny(w.Scope, s.Caller.Scopes)) },
	newColumn:  columnOf(func(s Subject, _ string) (string, []string) { return "", s.Caller.Scopes }),
	needs:      func(w *When, n *Needs) { n.Scopes = append(n.Scopes, w.Scope...) },
}

// ContextCondition holds when a key of the router's context is one of the values, or is a list that
// contains one. The values may be secrets, so they are not kept.
type ContextCondition struct {
	Key string
	// Digests holds caller.Digest of each value, sorted.
	Digests []string
	// Written holds the values as the file has them, with their variables not expanded.
	Written []string
}

var contextKey = textRule{regexp.MustCompile(`^.+$`), "is not a key of the context", "write the key as the script sets it"}

var whenContext = &conditionKind{
	key: action("context", nonEmpty("name a key, or remove it", dictionary("KEY: VALUE", contextKey, contextValues)), (*When).setContext,
		"Each key of the router's context is one of the values, or is a list that contains one."),
	about: aboutContext,
	conditions: func(w *When) (conditions []Condition) {
		for _, c := range w.Context {
			conditions = append(conditions, Condition{Name: c.Key, Values: c.Digests})
		}
		return conditions
	},
	test: func(w *When, s Subject) truth {
		return truthOf(!slices.ContainsFunc(w.Context, func(c ContextCondition) bool {
			value := s.Caller.ContextValue(c.Key)
			return !has(c.Digests, value.Digest) && !hasAny(c.Digests, value.Items)
		}))
	},
	newColumn: columnOf(func(s Subject, key string) (string, []string) {
		value := s.Caller.ContextValue(key)
		return value.Digest, value.Items
	}),
	needs: func(w *When, n *Needs) {
		for _, c := range w.Context {
			n.Context = append(n.Context, c.Key)
		}
	},
	spell: func(w *When) string {
		var written []Condition
		for _, c := range w.Context {
			written = append(written, Condition{Name: c.Key, Values: c.Written})
		}
		return spellConditions(written)
	},
}

var contextValues = then(
	several("name at least one value, or remove the key", then(claimValue, func(v value, text string) (named[string], bool) {
		return named[string]{name: v.Text, value: caller.Digest(text)}, true
	})),
	func(_ value, values []named[string]) (c ContextCondition, ok bool) {
		for _, one := range values {
			c.Written, c.Digests = append(c.Written, one.name), append(c.Digests, one.value)
		}
		c.Written, c.Digests = sortedSet(c.Written), sortedSet(c.Digests)
		return c, true
	},
)

func (w *When) setContext(keys []named[ContextCondition]) {
	for _, key := range keys {
		key.value.Key = key.name
		w.Context = append(w.Context, key.value)
	}
	slices.SortFunc(w.Context, func(a, b ContextCondition) int { return cmp.Compare(a.Key, b.Key) })
}
