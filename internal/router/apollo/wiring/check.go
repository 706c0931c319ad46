package wiring

import (
	"slices"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router"
)

const regenerate = "`coprocessor router-config` prints what the policy needs"

// checker compares one router.yaml with one policy.
type checker struct {
	file     string
	root     setting
	policy   *policy.Policy
	demand   demand
	problems policy.Problems
	secrets  router.Secrets
}

// CheckOptions says how the sidecar is run, and what the file holds.
type CheckOptions struct {
	// Record says that the sidecar runs with --record.
	Record bool
	// WiringOnly says that the file is to be merged into a router.yaml, which may validate tokens.
	WiringOnly bool
	// Secrets, unless nil, are the sidecar's.
	Secrets router.Secrets
}

// Check reports what in a router.yaml would break traffic or keep the policy from being applied, as
// errors, and what is only doubtful, as warnings. Wiring more than is needed is neither.
func (o CheckOptions) Check(p *policy.Policy, file string, data []byte) policy.Problems {
	root, problems := readRoot(file, data)
	if root.node == nil {
		return problems
	}
	c := &checker{file, root, p, demandOf(p, o.Record), problems, o.Secrets}
	coprocessor := root.get("coprocessor")
	if !coprocessor.is(yamltree.Map) {
		c.noCoprocessor()
		return c.problems.Sorted()
	}
	c.transport(coprocessor)
	c.stages(coprocessor)
	c.skips(coprocessor)
	c.chain(coprocessor)
	if !o.WiringOnly || root.get("authentication").present() {
		c.authentication()
	}
	c.rhai()
	c.cors()
	c.batching()
	c.trafficShaping()
	c.circuitBreaker()
	c.readiness()
	c.bodyLimit()
	return c.problems.Sorted()
}

func (c *checker) report(severity policy.Severity, at setting, message, remedy string) {
	c.problems = append(c.problems, policy.Problem{File: c.file, Position: at.at, Severity: severity, Message: message, Remedy: remedy})
}

func (c *checker) fail(at setting, message, remedy string) {
	c.report(policy.Error, at, message, remedy)
}

func (c *checker) warn(at setting, message, remedy string) {
	c.report(policy.Warning, at, message, remedy)
}

// quotas returns those quotas that are not disabled and pass a test.
func (c *checker) quotas(test func(*policy.Quota) bool) []*policy.Quota {
	return quotasOf(c.policy, test)
}

func quotasOf(p *policy.Policy, test func(*policy.Quota) bool) []*policy.Quota {
	return slices.DeleteFunc(slices.Clone(p.Quotas), func(q *policy.Quota) bool { return q.Mode == policy.Disabled || !test(q) })
}

// rules yields each rule of the quotas that are not disabled.
func (c *checker) rules(yield func(*policy.Quota, policy.Rule) bool) {
	more := true
	for _, q := range c.policy.Quotas {
		q.Walk(func(n *policy.Node) {
			for _, rule := range n.Rules {
				more = more && (q.Mode == policy.Disabled || yield(q, rule))
			}
		})
	}
}

// chargesEachFetch reports whether the quota is charged as a fetch leaves, rather than from the plan.
func (c *checker) chargesEachFetch(q *policy.Quota) bool {
	alone := policy.Policy{Graph: c.policy.Graph, Quotas: []*policy.Quota{q}}
	return demand{Needs: alone.Needs()}.chargesEachFetch()
}
