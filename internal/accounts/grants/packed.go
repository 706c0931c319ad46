package grants

import (
	"math"
	"time"

	"graphquota/internal/accounts/mirror"
)

// This file packs a grant into one string, for a table. The form never leaves the process.

// One of these may end a packed grant.
const isBlock, isForEveryone = "b", "e"

func packLimits(p mirror.Packer, limits Limits) mirror.Packer {
	var list mirror.Packer
	for _, limit := range limits {
		list = list.Text(limit.Rule).Number(limit.Limit)
	}
	return p.Text(string(list))
}

func unpackLimits(u mirror.Unpacker) (limits Limits) {
	for u != "" {
		limits = append(limits, RuleLimit{u.Text(), u.Number()})
	}
	return limits
}

func pack(p mirror.Packer, g *Grant) mirror.Packer {
	p = packLimits(p.Number(int64(math.Float64bits(g.Times))).Time(g.Until).Text(g.Quota), g.Limits)
	if p = packLimits(p, g.Add); len(g.Add) > 0 {
		p = p.Number(g.Given.UnixMicro())
	}
	p = p.Time(g.Created).Text(g.Account, g.Caller, g.IP, g.Reason, g.Set)
	if g.Block {
		p = append(p, isBlock...)
	} else if g.Everyone {
		p = append(p, isForEveryone...)
	}
	return p
}

// effect is the part of a packed grant that a request needs. Reading it allocates nothing. The zero
// effect stands for no grant.
type effect struct {
	version   int64
	times     float64
	until     time.Time
	id, quota string
	// given is in Unix microseconds, and set only with add.
	given int64
	// These are still packed.
	limits, add, rest mirror.Unpacker
}

func effectOf(packed string) effect {
	version, id, u := mirror.Open(packed)
	e := effect{version: version, id: id, times: math.Float64frombits(uint64(u.Number())), until: u.Time(), quota: u.Text(), limits: mirror.Unpacker(u.Text())}
	if e.add = mirror.Unpacker(u.Text()); e.add != "" {
		e.given = u.Number()
	}
	e.rest = u
	return e
}

func (e *effect) inForce(now time.Time) bool { return e.until.IsZero() || now.Before(e.until) }

// endsAfter reports whether the grant lasts longer than another.
func (e *effect) endsAfter(other *effect) bool {
	return !other.until.IsZero() && (e.until.IsZero() || e.until.After(other.until))
}

// amountOf returns what a packed list gives a rule, if it names the rule.
func amountOf(u mirror.Unpacker, rule string) (limit int64, named bool) {
	for u != "" && !named {
		named, limit = u.Text() == rule, u.Number()
	}
	return limit, named
}

func (e effect) grant() *Grant {
	u := &e.rest
	g := &Grant{
		version: e.version, Times: e.times, Until: e.until, ID: e.id, Quota: e.quota,
		Created: u.Time(), Account: u.Text(), Caller: u.Text(), IP: u.Text(), Reason: u.Text(), Set: u.Text(),
	}
	g.Block, g.Everyone = e.rest == isBlock, e.rest == isForEveryone
	if g.Limits, g.Add = unpackLimits(e.limits), unpackLimits(e.add); g.Add != nil {
		g.Given = time.UnixMicro(e.given).UTC()
	}
	return g
}
