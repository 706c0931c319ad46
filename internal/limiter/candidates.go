package limiter

import "graphquota/internal/policy"

// candidates is the memory in which a bill finds the quotas that may apply to a subject.
type candidates struct {
	positions []int
	quotas    []*quota
}

func indexQuotas(quotas []*quota) (index policy.Index) {
	for _, q := range quotas {
		index.Add(&q.spec.When)
	}
	return index
}

// find keeps the quotas' order. Its result is valid until it is called again.
func (c *candidates) find(quotas []*quota, index *policy.Index, s policy.Subject) []*quota {
	c.positions, c.quotas = index.Candidates(s, c.positions), c.quotas[:0]
	for _, position := range c.positions {
		c.quotas = append(c.quotas, quotas[position])
	}
	return c.quotas
}
