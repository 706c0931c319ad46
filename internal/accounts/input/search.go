package input

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// DefaultPage is the size of a page when none is asked for.
	DefaultPage = 100
	// MaxPage is the largest page of grants, records or audit entries.
	MaxPage = 1000

	maxWords = 10
)

// PageSize checks the size that was asked for, which is zero for the default.
func PageSize(limit int) (int, error) {
	if limit < 0 || limit > MaxPage {
		return 0, Invalid("limit", "must be a number from 1 to %d", MaxPage)
	}
	return cmp.Or(limit, DefaultPage), nil
}

// Words splits a search into its words, in lower case. What is found must have them all.
func Words(search string) ([]string, error) {
	words := strings.Fields(strings.ToLower(search))
	if len(words) > maxWords {
		return nil, Invalid("search", "has more than %d words", maxWords)
	}
	return words, nil
}

// AnyContains reports whether one of the texts has one of those words, in any case.
func AnyContains(word string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), word) })
}

// Pager picks one page, in the order of the ids, from matches that come in any order. It never sorts them all.
type Pager struct {
	// After is the Next of the page before.
	After string
	Size  int
	// Total counts the matches on all pages.
	Total int

	ids  []string
	next string
}

// Add notes a match.
func (p *Pager) Add(id string) {
	p.Total++
	if id > p.After && (p.next == "" || id < p.next) {
		if p.ids = append(p.ids, id); len(p.ids) > 2*p.Size {
			p.Page()
		}
	}
}

// Page returns the page's ids. next is empty on the last page.
func (p *Pager) Page() (ids []string, next string) {
	if slices.Sort(p.ids); len(p.ids) > p.Size {
		p.ids, p.next = p.ids[:p.Size], p.ids[p.Size-1]
	}
	return p.ids, p.next
}
