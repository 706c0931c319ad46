package grants

import (
	"encoding/binary"
	"math"
	"time"
)

// This file packs a grant into one string, for a table. The form never leaves the process.

type packer []byte

func (p packer) number(n int64) packer { return binary.LittleEndian.AppendUint64(p, uint64(n)) }

func (p packer) time(t time.Time) packer { return p.number(t.Unix()).number(int64(t.Nanosecond())) }

func (p packer) text(texts ...string) packer {
	for _, text := range texts {
		p = append(binary.LittleEndian.AppendUint32(p, uint32(len(text))), text...)
	}
	return p
}

// unpacker is what is left to read. The texts that it returns share its memory.
type unpacker string

func (u *unpacker) take(size int) string {
	taken := (*u)[:size]
	*u = (*u)[size:]
	return string(taken)
}

func (u *unpacker) number() int64 { return int64(binary.LittleEndian.Uint64([]byte(u.take(8)))) }

func (u *unpacker) time() time.Time { return time.Unix(u.number(), u.number()).UTC() }

func (u *unpacker) text() string { return u.take(int(binary.LittleEndian.Uint32([]byte(u.take(4))))) }

func (p packer) limits(limits Limits) packer {
	var list packer
	for _, limit := range limits {
		list = list.text(limit.Rule).number(limit.Limit)
	}
	return p.text(string(list))
}

func (u unpacker) limits() (limits Limits) {
	for u != "" {
		limits = append(limits, RuleLimit{u.text(), u.number()})
	}
	return limits
}

func pack(g *Grant) string {
	p := make(packer, 0, 256).number(g.version).number(int64(math.Float64bits(g.Times))).time(g.Until).text(g.ID, g.Quota).limits(g.Limits)
	if p = p.limits(g.Add); len(g.Add) > 0 {
		p = p.number(g.Given.UnixMicro())
	}
	p = p.time(g.Created).text(g.Account, g.Caller, g.IP, g.Reason, g.Set)
	if g.Block {
		p = append(p, 1)
	}
	return string(p)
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
	limits, add, rest unpacker
}

func effectOf(packed string) effect {
	u := unpacker(packed)
	e := effect{version: u.number(), times: math.Float64frombits(uint64(u.number())), until: u.time(), id: u.text(), quota: u.text(), limits: unpacker(u.text())}
	if e.add = unpacker(u.text()); e.add != "" {
		e.given = u.number()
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
func amountOf(u unpacker, rule string) (limit int64, named bool) {
	for u != "" && !named {
		named, limit = u.text() == rule, u.number()
	}
	return limit, named
}

func (e effect) grant() *Grant {
	u := &e.rest
	g := &Grant{
		version: e.version, Times: e.times, Until: e.until, ID: e.id, Quota: e.quota,
		Created: u.time(), Account: u.text(), Caller: u.text(), IP: u.text(), Reason: u.text(), Set: u.text(),
	}
	g.Block = e.rest != ""
	if g.Limits, g.Add = e.limits.limits(), e.add.limits(); g.Add != nil {
		g.Given = time.UnixMicro(e.given).UTC()
	}
	return g
}
