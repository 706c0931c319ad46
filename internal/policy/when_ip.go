package policy

import (
	"net/netip"
	"slices"

	"graphquota/internal/caller"
)

// Ranges is a set of addresses. It is sorted, and no range lies inside another.
type Ranges []netip.Prefix

var whenIP = &conditionKind{
	key: setting("ip", rangesForm, func(w *When) *Ranges { return &w.IP },
		"The client's address is one of these, or is in one of these CIDR ranges. A request without an address is in none. A coprocessor needs callers.trusted_proxies for it."),
	about: aboutAddress,
	conditions: func(w *When) []Condition {
		var texts []string
		for _, addresses := range w.IP {
			texts = append(texts, addresses.String())
		}
		return manyValues(sortedSet(texts))
	},
	test:      func(w *When, s Subject) truth { return truthOf(w.IP.cover(s.Caller.Network())) },
	newColumn: func(string) column { return &rangeColumn{positions: map[netip.Prefix][]int{}} },
	needs: func(w *When, n *Needs) {
		n.ExactAddress = n.ExactAddress || slices.ContainsFunc(w.IP, func(addresses netip.Prefix) bool { return addresses.Bits() > 64 })
	},
	check: func(v validation, _ *When, at Position) { v.needAddresses(at, "ip") },
}

var rangeForm = scalar(schema{Type: "string", MinLength: 1}, "an address or a CIDR range", func(v value, text string) (netip.Prefix, bool) {
	addresses, err := caller.ParseRange(text)
	if err != nil {
		v.reject(err.Error(), `write each address or range by itself, as in [203.0.113.7, 198.51.100.0/24, "2001:db8::/32"]`)
	}
	return addresses, err == nil
})

var rangesForm = then(several("name at least one address, or remove the key", rangeForm), func(_ value, all []netip.Prefix) (ranges Ranges, ok bool) {
	slices.SortFunc(all, netip.Prefix.Compare)
	for _, addresses := range all {
		if len(ranges) == 0 || !caller.Covers(ranges[len(ranges)-1], addresses) {
			ranges = append(ranges, addresses)
		}
	}
	return ranges, true
})

// cover reports whether one of the ranges holds all of a network.
func (r Ranges) cover(network netip.Prefix) bool {
	// Only the last range that starts at or before the network can hold it.
	i, found := slices.BinarySearchFunc(r, network.Addr(), func(p netip.Prefix, a netip.Addr) int { return p.Addr().Compare(a) })
	if !found {
		i--
	}
	return i >= 0 && caller.Covers(r[i], network)
}

// rangeColumn finds conditions by address, with one look-up for each length of range that is in use.
type rangeColumn struct {
	positions map[netip.Prefix][]int
	lengths   []int
}

func (c *rangeColumn) filed(value string) int { return len(c.positions[netip.MustParsePrefix(value)]) }

func (c *rangeColumn) file(value string, position int) {
	addresses := netip.MustParsePrefix(value)
	c.positions[addresses] = append(c.positions[addresses], position)
	if !slices.Contains(c.lengths, addresses.Bits()) {
		c.lengths = append(c.lengths, addresses.Bits())
	}
}

func (c *rangeColumn) under(s Subject, n int) ([]int, bool) {
	if n >= len(c.lengths) {
		return nil, false
	}
	if network := s.Caller.Network(); c.lengths[n] <= network.Bits() {
		return c.positions[netip.PrefixFrom(network.Addr(), c.lengths[n]).Masked()], true
	}
	return nil, true
}
