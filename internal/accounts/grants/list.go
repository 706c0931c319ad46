package grants

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// DefaultPage is the size of a page when none is asked for.
	DefaultPage = 100
	// MaxPage is the largest page of grants or audit entries.
	MaxPage = 1000
)

// Query chooses a page of grants. An empty field chooses all.
type Query struct {
	// Account, Caller, Quota and Set must match exactly.
	Account, Caller, Quota, Set string
	// Was lists the former names of Quota, which match too.
	Was []string
	// IP is an address or a range. It finds the grants whose ranges overlap it.
	IP string
	// Search is text to find in any field, in any case.
	Search string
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

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > MaxPage {
		return 0, Invalid("limit", "must be a number from 1 to %d", MaxPage)
	}
	return cmp.Or(limit, DefaultPage), nil
}

// List looks at every grant, and so is for operators and not for requests.
func (s *Set) List(now time.Time, q Query) (Page, error) {
	size, err := pageSize(q.Limit)
	if err != nil {
		return Page{}, err
	}
	matches, err := q.matcher()
	if err != nil {
		return Page{}, err
	}
	page := Page{Grants: []*Grant{}}
	// trim keeps the first page of what has been found so far, which saves sorting all the grants.
	trim := func() {
		slices.SortFunc(page.Grants, func(a, b *Grant) int { return strings.Compare(a.ID, b.ID) })
		if len(page.Grants) > size {
			page.Grants, page.Next = page.Grants[:size], page.Grants[size-1].ID
		}
	}
	for g := range s.all() {
		if !g.InForce(now) || !matches(g) {
			continue
		}
		page.Total++
		if g.ID > q.After && (page.Next == "" || g.ID < page.Next) {
			if page.Grants = append(page.Grants, g); len(page.Grants) > 2*size {
				trim()
			}
		}
	}
	trim()
	return page, nil
}

func (q *Query) matcher() (func(*Grant) bool, error) {
	wanted, err := parseRange(q.IP)
	if q.IP != "" && err != nil {
		return nil, Invalid("ip", "%v", err)
	}
	overlaps := func(g *Grant) bool {
		if g.IP == "" {
			return false
		}
		addresses, err := parseRange(g.IP)
		return err == nil && addresses.Overlaps(wanted)
	}
	equal := func(wanted, value string) bool { return wanted == "" || wanted == value }
	term := strings.ToLower(q.Search)
	return func(g *Grant) bool {
		return g.Whom().isNamed(q.Account, q.Caller) && (equal(q.Quota, g.Quota) || slices.Contains(q.Was, g.Quota)) && equal(q.Set, g.Set) &&
			(q.IP == "" || overlaps(g)) && (term == "" || g.matches(term))
	}, nil
}

// Export returns the grants in force of one set, or all of them if set is empty. The oldest is
// first, so that putting them again in this order gives the same limits.
func (s *Set) Export(now time.Time, set string) []*Grant {
	found := []*Grant{}
	for g := range s.all() {
		if g.InForce(now) && (set == "" || g.Set == set) {
			found = append(found, g)
		}
	}
	slices.SortFunc(found, oldestFirst)
	return found
}
