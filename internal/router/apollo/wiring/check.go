package wiring

import (
	"slices"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router"
	"graphquota/internal/router/routerfile"
)

const regenerate = "`coprocessor router-config` prints what the policy needs"

type setting = routerfile.Setting

// checker compares one router.yaml with one policy.
type checker struct {
	*routerfile.Checker
	demand demand
}

// CheckOptions says how the sidecar is run, and what the file holds.
type CheckOptions struct {
	// Record says that the sidecar runs with --record.
	Record bool
	// WiringOnly says that the file is to be merged into a router.yaml, which may validate tokens.
	WiringOnly bool
	// Secrets, unless nil, are the sidecar's.
	Secrets router.Secrets
	routerfile.Proxying
}

// Check reports what in a router.yaml would break traffic or keep the policy from being applied, as
// errors, and what is only doubtful, as warnings. Wiring more than is needed is neither.
func (o CheckOptions) Check(p *policy.Policy, file string, data []byte) policy.Problems {
	c := &checker{routerfile.Read(p, file, data), demandOf(p, o.Record)}
	if c.Secrets, c.Proxying = o.Secrets, o.Proxying; c.Root.Node == nil {
		return c.Problems
	}
	if o.InFront {
		c.behindProxy()
		return c.Problems.Sorted()
	}
	coprocessor := c.Root.Get("coprocessor")
	if !coprocessor.Is(yamltree.Map) {
		c.noCoprocessor()
		return c.Problems.Sorted()
	}
	c.transport(coprocessor)
	c.blocks(coprocessor)
	c.stages(coprocessor)
	c.skips(coprocessor)
	c.chain(coprocessor)
	if !o.WiringOnly || c.Root.Get("authentication").Present() {
		c.authentication()
	}
	c.rhai()
	if cors := c.Root.Get("cors"); cors.Present() {
		c.CORS(cors)
	}
	c.batching()
	c.trafficShaping()
	c.circuitBreaker()
	c.readiness()
	c.bodyLimit()
	return c.Problems.Sorted()
}

// quotas returns those quotas that are not disabled and pass a test.
func (c *checker) quotas(test func(*policy.Quota) bool) []*policy.Quota {
	return quotasOf(c.Policy, test)
}

func quotasOf(p *policy.Policy, test func(*policy.Quota) bool) []*policy.Quota {
	return slices.DeleteFunc(slices.Clone(p.Quotas), func(q *policy.Quota) bool { return q.Mode == policy.Disabled || !test(q) })
}

// rules yields each rule of the quotas that are not disabled.
func (c *checker) rules(yield func(*policy.Quota, policy.Rule) bool) {
	more := true
	for _, q := range c.Policy.Quotas {
		q.Walk(func(n *policy.Node) {
			for _, rule := range n.Rules {
				more = more && (q.Mode == policy.Disabled || yield(q, rule))
			}
		})
	}
}

// chargesEachFetch reports whether the quota is charged as a fetch leaves, rather than from the plan.
func (c *checker) chargesEachFetch(q *policy.Quota) bool {
	alone := policy.Policy{Graph: c.Policy.Graph, Quotas: []*policy.Quota{q}}
	return demand{Needs: alone.Needs()}.chargesEachFetch()
}
