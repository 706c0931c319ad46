package console

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

// subject is an account, a caller, an address, a range of addresses or everyone, as the pages name it and link to it.
type subject usage.Subject

// everyone is the subject of a grant that changes a quota's own limit.
var everyone = subject{"everyone", "Everyone"}

var kindFacts = map[usage.Kind]struct {
	noun, folder, parameter string
	key                     policy.DimensionKind
}{
	usage.Account: {"account", "accounts", "account", policy.ByAccount},
	usage.Caller:  {"caller", "callers", "caller", policy.ByCaller},
	usage.Address: {"address", "addresses", "ip", policy.ByIP},
	usage.Range:   {"address range", "addresses", "ip", policy.ByIP},
}

func subjectOf(g *grants.Grant) subject {
	if g.Everyone {
		return everyone
	}
	who := g.Whom()
	return firstNamed(who.Account, who.Caller, who.Address)
}

// firstNamed has no Name if all three are empty.
func firstNamed(account, id, address string) subject {
	switch {
	case account != "":
		return subject{usage.Account, account}
	case id != "":
		return subject{usage.Caller, id}
	case address == "":
		return subject{}
	}
	s, _ := addressNamed(address) // What is no address keeps its text.
	return s
}

// addressNamed reads an address or a range. An IPv6 client is known by its /64, so that is an address too.
func addressNamed(text string) (subject, error) {
	if !strings.Contains(text, "/") && caller.NormalAddress(text) != "" {
		return subject{usage.Address, caller.NormalAddress(text)}, nil
	}
	addresses, err := caller.ParseRange(text)
	switch {
	case err != nil:
		return subject{usage.Address, text}, input.Invalid("ip", "%.64q %v", text, err)
	case addresses.Addr().Is4() && addresses.IsSingleIP(), addresses.Bits() == 64:
		return subject{usage.Address, caller.NormalAddress(addresses.Addr().String())}, nil
	default:
		return subject{usage.Range, addresses.String()}, nil
	}
}

// meantAsAddresses matches an address or a range, and what people write in place of one: 10.0.0.*, 10.0.0.1-9.
var meantAsAddresses = regexp.MustCompile(`^(\d{1,3}(\.(\d{1,3}|[*x])){3}([ /–-].*)?|\d{1,3}(\.\d{1,3}){0,2}(\.[*x]|/\d+)|[0-9A-Fa-f]*(:[0-9A-Fa-f]*){2,}/\d+)$`)

// addresses is not valid unless the subject is an address or a range.
func (s subject) addresses() (addresses netip.Prefix) {
	if s.Kind == usage.Address || s.Kind == usage.Range {
		addresses, _ = caller.ParseRange(s.Name)
	}
	return addresses
}

// counted returns the subject under the name that its counts have.
func (s subject) counted() subject {
	if s.Kind == usage.Account {
		s.Name = caller.AccountName(s.Name)
	}
	return s
}

// named is the subject as grants see it, without the account or the address that a caller may have.
func (s subject) named() grants.Subject {
	switch s.Kind {
	case usage.Account:
		return grants.Subject{Account: s.Name}
	case usage.Caller:
		return grants.Subject{Caller: s.Name}
	default:
		return grants.Subject{Address: s.Name}
	}
}

// Noun is the kind in words. It is empty for everyone.
func (s subject) Noun() string { return kindFacts[s.Kind].noun }

// Link is the address of the subject's page.
func (s subject) Link() string { return s.LinkWith() }

// LinkWith is Link with parameters, given as names and values in turn.
func (s subject) LinkWith(pairs ...string) string {
	if s == everyone {
		return link(root+"grants", pairs...)
	}
	return pageOf(kindFacts[s.Kind].folder, s.Name, pairs...)
}

// ChangesLink leads to the subject's entries in the audit log.
func (s subject) ChangesLink() string {
	if s.addresses().IsValid() {
		return link(root+"audit", "q", s.Name)
	}
	return link(root+"audit", kindFacts[s.Kind].parameter, input.WriteName(s.Name))
}

// ChangeLink leads to the form of an action. The name travels in the address, because a browser would
// alter line breaks in a field of the form.
func (s subject) ChangeLink(action string, pairs ...string) string {
	if s == everyone {
		return link(root+"change/"+action, append(pairs, "everyone", "true")...)
	}
	return link(root+"change/"+action, append(pairs, kindFacts[s.Kind].parameter, s.Name)...)
}

// pageOf is the address of the page for a name in a folder.
func pageOf(folder, name string, pairs ...string) string {
	if name == "." || name == ".." {
		// A browser takes these for folders of the path, however they are escaped.
		return link(root+folder+"/", append(pairs, "name", name)...)
	}
	return link(root+folder+"/"+url.PathEscape(name), pairs...)
}

// link adds parameters to a path. They are given as names and values in turn, and empty ones are left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Add(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// lookupOf describes a subject's next request, under the plan that is known of it. The parameters tier and
// claim replace that. A range stands for an anonymous request from its first address.
func (x *exchange) lookupOf(s subject) (limiter.Lookup, error) {
	if s == everyone {
		return limiter.Lookup{}, nil
	} else if s.Kind == usage.Range {
		s.Name = s.addresses().Addr().String()
	}
	query := url.Values{kindFacts[s.Kind].parameter: {input.WriteName(s.Name)}, "tier": {strings.TrimSpace(x.r.Form.Get("tier"))}}
	for _, claim := range x.r.Form["claim"] {
		if claim = strings.TrimSpace(claim); claim != "" {
			query.Add("claim", claim)
		}
	}
	lookup, err := admin.ParseLookup(query)
	if err != nil {
		return lookup, err
	}
	ctx, cancel := x.forStore()
	defer cancel()
	lookup = x.api.Describe(ctx, lookup)
	lookup.AllOperations = true
	return lookup, nil
}

// given returns the parameters with which the person has replaced a plan, followed by others.
func (x *exchange) given(pairs ...string) []string {
	return append([]string{"tier", x.r.Form.Get("tier"), "claim", x.r.Form.Get("claim")}, pairs...)
}
