package grants

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
)

// Query chooses a page of grants. An empty field chooses all.
type Query struct {
	// Account, Caller, Quota and Set must match exactly.
	Account, Caller, Quota, Set string
	// Was lists the former names of Quota, which match too.
	Was []string
	// IP is an address or a range. It finds the grants whose ranges overlap it.
	IP string
	// Search is words to find in any fields, in any case.
	Search string
	// Where, unless nil, is a further test.
	Where func(*Grant) bool
	// After is the Next of the page before.
	After string
	Limit int
}

// Page is some of the grants in force, in order of their IDs.
type Page struct {
	Grants []*Grant `json:"grants"`
	// Total counts the grants that match, on all pages.
	Total int `json:"total"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// List looks at every grant, and so is for operators and not for requests.
func (s *Set) List(now time.Time, q Query) (Page, error) {
	size, err := input.PageSize(q.Limit)
	if err != nil {
		return Page{}, err
	}
	matches, err := q.matcher()
	if err != nil {
		return Page{}, err
	}
	pager := input.Pager{After: q.After, Size: size}
	for g := range s.all() {
		if g.InForce(now) && (q.Where == nil || q.Where(g)) && matches(g) {
			pager.Add(g.ID)
		}
	}
	ids, next := pager.Page()
	page := Page{Grants: []*Grant{}, Total: pager.Total, Next: next}
	for _, id := range ids {
		page.Grants = append(page.Grants, s.Get(id))
	}
	return page, nil
}

func (q *Query) matcher() (func(*Grant) bool, error) {
	addresses, err := parseRange(q.IP)
	if q.IP != "" && err != nil {
		return nil, input.Invalid("ip", "%v", err)
	}
	words, err := ParseSearch(q.Search)
	equal := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return func(g *Grant) bool {
		return g.Whom().IsNamed(q.Account, q.Caller) && (equal(q.Quota, g.Quota) || slices.Contains(q.Was, g.Quota)) && equal(q.Set, g.Set) &&
			(q.IP == "" || Word{addresses: addresses}.Overlaps(g.IP)) && !slices.ContainsFunc(words, func(word Word) bool { return !g.Has(word) })
	}, err
}

// Word is one word of a search, in lower case.
type Word struct {
	Text      string
	addresses netip.Prefix
}

// ParseSearch returns the words of a search. What is found must have them all.
func ParseSearch(search string) (words []Word, err error) {
	texts, err := input.Words(search)
	for _, text := range texts {
		addresses, _ := parseRange(text) // Most words are no address.
		words = append(words, Word{text, addresses})
	}
	return words, err
}

// IsRange reports whether the word is an address or a range.
func (w Word) IsRange() bool { return w.addresses.IsValid() }

// Overlaps reports whether the word and ip are both ranges, and share an address.
func (w Word) Overlaps(ip string) bool {
	if ip == "" || !w.IsRange() {
		return false
	}
	addresses, err := parseRange(ip)
	return err == nil && addresses.Overlaps(w.addresses)
}

// Has reports whether a search for the word finds the grant. The word "block" finds every block.
func (g *Grant) Has(w Word) bool {
	return input.AnyContains(w.Text, g.ID, g.Account, g.Caller, g.IP, g.Quota, g.Reason, g.Set) || w.Overlaps(g.IP) || g.Block && w.Text == "block" ||
		g.Everyone && w.Text == "everyone"
}

// Export yields the grants in force of one set, or all of them if set is empty. The oldest is
// first, so that putting them again in this order gives the same limits.
func (s *Set) Export(now time.Time, set string) iter.Seq[*Grant] {
	byVersion := func(a, b string) int {
		first, _ := mirror.Header(a)
		second, _ := mirror.Header(b)
		return cmp.Compare(first, second)
	}
	return func(yield func(*Grant) bool) {
		for _, packed := range slices.SortedFunc(kind.All(s), byVersion) {
			if g := kind.Unpack(packed); g.InForce(now) && (set == "" || g.Set == set) && !yield(g) {
				return
			}
		}
	}
}
