package audit

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
)

// Query chooses a page of the audit log. An empty field chooses all.
type Query struct {
	// Account and Caller must match exactly.
	Account, Caller string
	// Kind is one of Kinds. A removal has the kind of what was removed.
	Kind string
	// Search is words to find in any fields, in any case. An address also finds the ranges that hold it.
	Search string
	// From is the earliest time of an entry, and To is just after the latest.
	From, To time.Time
	// After is the Next of the page before.
	After string
	Limit int
}

// Kinds lists what an entry can be about.
var Kinds = []string{"grant", "block", "record", "reset"}

// Kind is the one of Kinds that the entry is about.
func (e *Entry) Kind() string {
	switch {
	case e.Record != nil:
		return "record"
	case e.Grant == nil:
		return "reset"
	case e.Grant.Block:
		return "block"
	default:
		return "grant"
	}
}

// filter is a query that is ready to be tried on many entries.
type filter struct {
	*Query
	words []grants.Word
	// exact and anyCase list what the JSON of a matching entry must hold.
	exact, anyCase []string
}

func (q *Query) prepare() (*filter, error) {
	if q.Kind != "" && !slices.Contains(Kinds, q.Kind) {
		return nil, input.Invalid("kind", "must be one of %s", strings.Join(Kinds, ", "))
	}
	words, err := grants.ParseSearch(q.Search)
	f := &filter{Query: q, words: words, exact: []string{q.Kind}}
	// A name that is hashed or quoted has more than one spelling.
	if !strings.ContainsAny(input.AccountNamed(q.Account)+q.Account+q.Caller, `#"`) {
		f.exact = append(f.exact, inJSON(q.Account), inJSON(q.Caller))
	}
	for _, word := range words {
		if !word.IsRange() {
			f.anyCase = append(f.anyCase, inJSON(word.Text))
		}
	}
	return f, err
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // Any text can be written.
	return string(quoted[1 : len(quoted)-1])
}

// mayMatch looks at an entry's JSON, which saves decoding most of those that do not match.
func (f *filter) mayMatch(stored string) bool {
	if !f.From.IsZero() || !f.To.IsZero() {
		text, _, _ := strings.Cut(strings.TrimPrefix(stored, `{"time":"`), `"`)
		if at, _ := time.Parse(time.RFC3339, text); at.Before(f.From) || !f.To.IsZero() && !at.Before(f.To) {
			return false
		}
	}
	return !slices.ContainsFunc(f.exact, func(text string) bool { return !strings.Contains(stored, text) }) &&
		!slices.ContainsFunc(f.anyCase, func(word string) bool { return !input.AnyContains(word, stored) })
}

func (f *filter) matches(e *Entry) bool {
	return (f.Kind == "" || f.Kind == e.Kind()) && e.subject().IsNamed(f.Account, f.Caller) &&
		!slices.ContainsFunc(f.words, func(word grants.Word) bool { return !e.has(word) })
}

func (e *Entry) subject() grants.Subject {
	switch {
	case e.Grant != nil:
		return e.Grant.Whom()
	case e.Record != nil:
		return grants.Subject{Account: e.Record.ID()}
	case e.Reset != nil:
		return grants.Subject{Account: input.AccountNamed(e.Reset.Account), Caller: e.Reset.Caller}
	default:
		return grants.Subject{}
	}
}

func (e *Entry) has(word grants.Word) bool {
	if r := e.Reset; r != nil && (word.Overlaps(r.IP) || input.AnyContains(word.Text, slices.Concat([]string{r.Account, r.Caller, r.IP}, r.Keys, r.Quotas)...)) {
		return true
	}
	return input.AnyContains(word.Text, e.Action, e.Reason, e.By) || e.Item.has(word) || e.Replaced != nil && e.Replaced.has(word)
}

func (i *Item) has(word grants.Word) bool {
	return i.Grant != nil && i.Grant.Has(word) || i.Record != nil && i.Record.Has(word.Text)
}
