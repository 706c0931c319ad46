package grants

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"graphquota/internal/accounts/mirror"
)

// index finds the IDs of grants by their subject. Each table holds packed lists of IDs.
type index struct {
	accounts, callers, ranges mirror.Table
	// quotas has the grants for everyone, by the name that they give their quota, and all of them under "".
	quotas mirror.Table
	// lengths lists the prefix lengths in use, and rangesOfLength counts the ranges that have each.
	lengths        []rangeLength
	rangesOfLength map[rangeLength]int
}

func (x *index) share() {
	x.accounts.Share()
	x.callers.Share()
	x.ranges.Share()
	x.quotas.Share()
	x.lengths, x.rangesOfLength = slices.Clone(x.lengths), maps.Clone(x.rangesOfLength)
	if x.rangesOfLength == nil {
		x.rangesOfLength = map[rangeLength]int{}
	}
}

// file adds a grant to the list of its subject, or removes it.
func (x *index) file(g *Grant, listed bool) {
	switch {
	case g.Everyone:
		x.quotas.File(mirror.DigestOf(g.Quota), g.ID, listed)
		x.quotas.File(mirror.DigestOf(""), g.ID, listed)
	case g.Account != "":
		x.accounts.File(mirror.DigestOf(g.Whom().Account), g.ID, listed)
	case g.Caller != "":
		x.callers.File(mirror.DigestOf(g.Whom().Caller), g.ID, listed)
	default:
		addresses, err := parseRange(g.IP)
		if err != nil {
			return // A later release may know subjects that this one does not.
		}
		key, before := keyOfRange(addresses), x.ranges.Len()
		x.ranges.File(mirror.DigestOf(key), g.ID, listed)
		x.rangesOfLength[key.length] += x.ranges.Len() - before
		if x.rangesOfLength[key.length] == 0 {
			x.lengths = slices.DeleteFunc(x.lengths, func(length rangeLength) bool { return length == key.length })
		} else if !slices.Contains(x.lengths, key.length) {
			x.lengths = append(x.lengths, key.length)
		}
	}
}

// visit calls found with the ID of each grant that names the subject.
func (x *index) visit(who Subject, found func(id string)) {
	each := func(list string) {
		for ids := mirror.Unpacker(list); ids != ""; {
			found(ids.Text())
		}
	}
	if q := who.everyoneIn; q != nil && x.quotas.Len() > 0 {
		each(x.quotas.Get(mirror.DigestOf(q.Name)))
		for _, name := range q.Was {
			each(x.quotas.Get(mirror.DigestOf(name)))
		}
	}
	if who.Account != "" && x.accounts.Len() > 0 {
		each(x.accounts.Get(mirror.DigestOf(who.Account)))
	}
	if who.Caller != "" && x.callers.Len() > 0 {
		each(x.callers.Get(mirror.DigestOf(who.Caller)))
	}
	if who.Address == "" || len(x.lengths) == 0 {
		return
	}
	text, onlyNetwork := strings.CutSuffix(who.Address, "/64")
	address, err := netip.ParseAddr(text)
	if err != nil {
		return
	}
	for _, length := range x.lengths {
		if length.ipv6 == address.Is6() && (!onlyNetwork || length.bits <= 64) {
			each(x.ranges.Get(mirror.DigestOf(keyOfRange(netip.PrefixFrom(address, int(length.bits)).Masked()))))
		}
	}
}
