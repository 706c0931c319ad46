package usage

import (
	"slices"

	"graphquota/internal/caller"
)

// samePlan reports whether two callers would be given the same limits, apart from those for their names and addresses.
func samePlan(a, b *caller.Caller) bool {
	return a.Tier == b.Tier && a.Account == b.Account && a.ByKey == b.ByKey && a.FromRecord == b.FromRecord && a.Authenticated() == b.Authenticated() &&
		slices.Equal(a.Scopes, b.Scopes) && slices.Equal(a.Numbers, b.Numbers) &&
		slices.EqualFunc(a.Claims, b.Claims, func(x, y caller.Claim) bool { return x.Name == y.Name && slices.Equal(x.Values, y.Values) }) &&
		slices.EqualFunc(a.Context, b.Context, func(x, y caller.ContextValue) bool { return x.Key == y.Key && x.Digest == y.Digest })
}

// sizeOf estimates the memory of a caller's plan. It is zero for nil.
func sizeOf(c *caller.Caller) int {
	if c == nil {
		return 0
	}
	const header = 16 // A string takes this much besides its text.
	size := min(len(c.ID), maxName) + len(c.Tier) + len(c.Account) + 4*header*len(c.Numbers)
	count := func(texts ...string) {
		for _, text := range texts {
			size += header + len(text)
		}
	}
	count(c.Scopes...)
	for _, claim := range c.Claims {
		count(claim.Values...)
	}
	for _, value := range c.Context {
		count(value.Digest)
		count(value.Items...)
	}
	return size
}

// copyOf returns a caller that shares no list with the step, or nil if it is over maxCaller.
func copyOf(c *caller.Caller, kind Kind) *caller.Caller {
	if sizeOf(c) > maxCaller {
		return nil
	}
	kept := *c
	kept.BesideKey, kept.KeyMark = "", 0
	if kept.ID = storedName(c.ID); kind == Account {
		kept.Address, kept.ExactAddress = "", ""
	}
	kept.Scopes, kept.Numbers = slices.Clone(c.Scopes), slices.Clone(c.Numbers)
	kept.Claims, kept.Context = slices.Clone(c.Claims), slices.Clone(c.Context)
	for i := range kept.Claims {
		kept.Claims[i].Values = slices.Clone(kept.Claims[i].Values)
	}
	for i := range kept.Context {
		kept.Context[i].Items = slices.Clone(kept.Context[i].Items)
	}
	return &kept
}
