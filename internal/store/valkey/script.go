package valkey

import (
	"cmp"
	_ "embed"
	"slices"
	"sync"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

var (
	//go:embed common.lua
	commonSource string
	//go:embed leases.lua
	leasesSource string
	//go:embed calendar.lua
	calendarSource string
	//go:embed share.lua
	shareSource string
	//go:embed ledger.lua
	ledgerSource string
	//go:embed record.lua
	recordSource string
	//go:embed book.lua
	bookSource string
	//go:embed outcome.lua
	outcomeSource string
	//go:embed take.lua
	takeSource string
	//go:embed adjust.lua
	adjustSource string

	// With a first line like these, a server that is out of memory or read-only refuses a script
	// before it starts, and never halfway. Giving back is allowed even without memory.
	takeScript   = transport.NewScript("#!lua\n" + commonSource + leasesSource + calendarSource + shareSource + ledgerSource + takeSource)
	adjustScript = transport.NewScript("#!lua flags=allow-oom\n" + commonSource + leasesSource + adjustSource)
	recordScript = transport.NewScript("#!lua\n" + commonSource + ledgerSource + recordSource)
	// amendScript is for resets and for carrying over, which a full server must not keep from an operator.
	amendScript = transport.NewScript("#!lua flags=allow-oom\n" + commonSource + ledgerSource + recordSource)
	// These work on a full server, and are refused by a replica, which could be behind.
	outcomeScript = transport.NewScript(outcomeSource)
	bookScript    = transport.NewScript("#!lua flags=allow-oom\n" + commonSource + ledgerSource + bookSource)
	indexScript   = transport.NewScript(`#!lua flags=allow-oom
local names = {}
for _, key in ipairs(KEYS) do
  for _, name in ipairs(redis.call('ZRANGEBYLEX', key, ARGV[1], ARGV[2])) do names[#names + 1] = name end
end
return names`)
)

func (r *request) script() *transport.Script {
	if r.action == take || r.action == recheck {
		return takeScript
	}
	return adjustScript
}

// run is one run of a script, for some calls. Its buffers are reused.
type run struct {
	store *Store
	calls []*call
	// counts has each count once, and positions the place in it of each charge of the calls.
	counts    []runCount
	positions []int
	index     map[keyID]int
	calendars []counter.Calendar
	demands   count.Demands
	// states is kept apart from counts, because a state is large and needs no clearing between runs.
	states []state

	keys                           []buffer
	clock, rules, work, boundaries buffer
	arguments                      []any

	// The rest is for the ledger. now is this process's time, and lane is zero unless the run has one.
	hasLedger      bool
	now            int64
	lane           ledger.Run
	proposal       proposal
	terms, journal buffer
}

// runCount is one count of a run.
type runCount struct {
	id   keyID
	rule *counter.Rule
	// total and mark are the places in the run of a member's other counts. Leases have no mark.
	total, mark int
	// asked is the sum of the run's amounts, lowest its lowest capacity and highest its highest
	// limit. They are kept only for leases.
	asked, lowest, highest int64
	// These are kept only for the ledger. mayWrite is false if the run only looks, and found is the stale
	// month that an earlier run came upon.
	account  string
	mayWrite bool
	found    *counter.StaleMonth

	// value is the count's numbers as the script sent them. It is out of date once changed.
	value   []byte
	changed bool
	// remember says that the count was part of a set from which nothing was spent.
	remember bool
	// state is nil until the reply has been read.
	*state
}

var runs = sync.Pool{New: func() any { return &run{index: map[keyID]int{}} }}

// pack implements transport.Packer.
func (s *Store) pack(calls []*transport.Call) (transport.Run, int) {
	r := runs.Get().(*run)
	r.store = s
	r.fill(calls)
	r.encode(s)
	return r, len(r.calls)
}

// fill takes the first calls that can share a run.
func (r *run) fill(calls []*transport.Call) {
	clear(r.index)
	r.calls, r.counts, r.positions, r.hasLedger = r.calls[:0], r.counts[:0], r.positions[:0], false
	for n := 0; n < len(calls) && len(r.positions) < chargesPerRun; n++ {
		c, counts, positions := calls[n].Work.(*call), len(r.counts), len(r.positions)
		if !r.addCharges(c.action, c.charges) && n > 0 {
			r.counts, r.positions = r.counts[:counts], r.positions[:positions]
			break
		}
		r.calls = append(r.calls, c)
	}
}

// addCharges reports whether the run can serve these charges as well as the earlier ones.
func (r *run) addCharges(a action, charges []counter.Charge) (compatible bool) {
	compatible = true
	add := func(id keyID, rule *counter.Rule, amount int64) int {
		position, known := r.index[id]
		if !known {
			position = len(r.counts)
			r.index[id] = position
			r.counts = append(r.counts, runCount{id: id, rule: rule, lowest: counter.MaxLimit})
		}
		c := &r.counts[position]
		compatible = compatible && freeAlike(c.rule, rule)
		if rule.Algorithm == counter.Lease {
			c.asked = min(c.asked+amount, counter.MaxLimit)
			c.lowest, c.highest = min(c.lowest, rule.Capacity()), max(c.highest, rule.Limit)
		}
		return position
	}
	for i := range charges {
		c := &charges[i]
		id := idOf(c)
		position := add(id, c.Rule, c.Amount)
		r.positions = append(r.positions, position)
		if record := &r.counts[position]; c.Rule.InLedger() {
			record.account, record.found = cmp.Or(record.account, c.Account), cmp.Or(c.Stale, record.found)
			record.mayWrite, r.hasLedger = record.mayWrite || c.Role != counter.Look, true
		}
		if usesTotal(a, c) {
			total, mark := add(id.total(), c.Rule, c.Amount), noMark
			if c.Rule.Algorithm != counter.Lease {
				mark = add(id.mark(), count.MarkRule(c.Rule), 0)
			}
			r.counts[position].total, r.counts[position].mark = total, mark
		}
	}
	return compatible
}

// usesTotal reports whether an action on c needs a fair rule's total and mark as well as its member.
func usesTotal(a action, c *counter.Charge) bool {
	return c.Rule.Fair() && (a != reset || c.Member == "")
}

// noMark is the place of a mark that does not exist. The script, which counts from 1, reads it as 0.
const noMark = -1

// freeAlike reports whether time frees a count in the same way under two rules with one ID. A run
// brings each count up to date only once, so other rules need separate runs.
func freeAlike(a, b *counter.Rule) bool {
	if a != b && a.Monthly() {
		// A run also has one limit for each month, from which it works out the overage.
		x, y := *a, *b
		x.TopUps, y.TopUps = nil, nil
		return x == y && (a.TopUps == b.TopUps || a.TopUps != nil && b.TopUps != nil && slices.Equal(*a.TopUps, *b.TopUps))
	}
	return a == b || a.Calendar == b.Calendar && a.Fine == b.Fine && (a.Algorithm != counter.TokenBucket || a.Limit == b.Limit)
}

// Command implements transport.Run.
func (r *run) Command() (*transport.Script, []any) { return r.calls[0].script(), r.arguments }
