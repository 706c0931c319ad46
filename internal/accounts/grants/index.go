package grants

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// index finds the IDs of grants by their subject. Each table holds packed lists of IDs.
type index struct {
	accounts, callers, ranges table
	// lengths lists the prefix lengths in use, and rangesOfLength counts the ranges that have each.
	lengths        []rangeLength
	rangesOfLength map[rangeLength]int
}

func (x *index) share() {
	x.accounts.share()
	x.callers.share()
	x.ranges.share()
	x.lengths, x.rangesOfLength = slices.Clone(x.lengths), maps.Clone(x.rangesOfLength)
	if x.rangesOfLength == nil {
		x.rangesOfLength = map[rangeLength]int{}
	}
}

// file adds a grant to the list of its subject, or removes it.
func (x *index) file(g *Grant, listed bool) {
	switch {
	case g.Account != "":
		fileID(&x.accounts, digestOf(g.Whom().Account), g.ID, listed)
	case g.Caller != "":
		fileID(&x.callers, digestOf(g.Whom().Caller), g.ID, listed)
	default:
		addresses, err := parseRange(g.IP)
		if err != nil {
			return // A later release may know subjects that this one does not.
		}
		key, before := keyOfRange(addresses), x.ranges.size
		fileID(&x.ranges, digestOf(key), g.ID, listed)
		x.rangesOfLength[key.length] += x.ranges.size - before
		if x.rangesOfLength[key.length] == 0 {
			x.lengths = slices.DeleteFunc(x.lengths, func(length rangeLength) bool { return length == key.length })
		} else if !slices.Contains(x.lengths, key.length) {
			x.lengths = append(x.lengths, key.length)
		}
	}
}

func fileID(t *table, subject digest, id string, listed bool) {
	if listed {
		t.extend(subject, string(packer{}.text(id)))
		return
	}
	old := t.get(subject)
	for rest := unpacker(old); rest != ""; {
		if before := len(old) - len(rest); rest.text() == id {
			t.put(subject, old[:before]+string(rest))
			return
		}
	}
}

// visit calls found with the ID of each grant that names the subject.
func (x *index) visit(who Subject, found func(id string)) {
	each := func(list string) {
		for ids := unpacker(list); ids != ""; {
			found(ids.text())
		}
	}
	if who.Account != "" && x.accounts.size > 0 {
		each(x.accounts.get(digestOf(who.Account)))
	}
	if who.Caller != "" && x.callers.size > 0 {
		each(x.callers.get(digestOf(who.Caller)))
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
			each(x.ranges.get(digestOf(keyOfRange(netip.PrefixFrom(address, int(length.bits)).Masked()))))
		}
	}
}
