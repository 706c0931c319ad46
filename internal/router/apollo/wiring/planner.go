package wiring

import "graphquota/internal/policy"

// typeConditions is the setting under which the planner keeps apart what an operation selects for different types.
// Without it, where the fragments on two types use the same response key, the objects of each type also get the
// entity fetches of the other. A client can so have far more fetched than its operation selects.
const typeConditions = "experimental_type_conditioned_fetching"

// pricesWork reports whether anything rests on the price being a bound on the work.
func (d demand) pricesWork(p *policy.Policy) bool {
	return d.anyPolicy || d.Refundable || d.History || p.Caps.Cost != policy.NoCap
}

func (f *fragment) fetchByType() {
	f.line(0, "\n# Without this, the router can fetch for one type what an operation selects, and pays for, only on another.")
	f.line(0, typeConditions+": true")
}

func (c *checker) planner() {
	if setting := c.Root.Get(typeConditions); c.demand.pricesWork(c.Policy) && !setting.On() && !setting.Opaque() {
		c.Warn(setting, "the router can fetch for one type what an operation selects only on another, so a client can cause more work than it pays for",
			"set "+typeConditions+": true")
	}
}
