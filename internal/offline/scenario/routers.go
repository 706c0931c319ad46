package scenario

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// Way is a way of running the sidecar, under the name by which a scenario knows it.
type Way string

// The ways of running.
const (
	BehindApollo Way = "apollo"
	BehindHive   Way = "hive"
	AsProxy      Way = "proxy"
)

var ways = []Way{BehindApollo, BehindHive, AsProxy}

// Pricing is the router whose prices apply. The proxy may stand in front of any, so it trusts the least.
func (w Way) Pricing() operation.Router {
	if w == BehindApollo {
		return operation.Apollo
	}
	return operation.Hive
}

func (s *Scenario) way() Way {
	switch {
	case s.Proxied:
		return AsProxy
	case s.Router == operation.Hive:
		return BehindHive
	default:
		return BehindApollo
	}
}

// reasons says in which ways of running a scenario or a step does not apply, and why.
type reasons map[Way]string

func (p *parser) readReasons(node *yamltree.Node) reasons {
	found, known := reasons{}, keys{}
	for _, name := range ways {
		known[string(name)] = func(v *yamltree.Node) { found[name] = p.name(v) }
	}
	p.mapping(node, known)
	return found
}

// WhySkipped says why the whole scenario does not apply to its Router, or to the proxy, or returns "".
func (s *Scenario) WhySkipped() string { return s.skipOn[s.way()] }

// InFrontOfHive has the steps of the proxy taken, less those that do not apply to Hive Router for a reason that
// still holds then.
func (s *Scenario) InFrontOfHive(stillHolds func(reason string) bool) {
	s.Proxied = true
	all := []reasons{s.skipOn}
	for _, step := range s.steps {
		all = append(all, step.skipOn, step.stopOn)
	}
	for _, given := range all {
		if reason := given[BehindHive]; reason != "" && stillHolds(reason) {
			given[AsProxy] = reason
		}
	}
}

// StepCount returns how many of the scenario's steps apply, and how many it has.
func (s *Scenario) StepCount() (apply, all int) { return len(s.stepsOn(s.way())), len(s.steps) }

func (s *Scenario) stepsOn(w Way) (steps []*step) {
	for _, step := range s.steps {
		if s.skipOn[w] != "" || step.stopOn[w] != "" {
			break
		}
		if step.skipOn[w] == "" {
			steps = append(steps, step)
		}
	}
	return steps
}
