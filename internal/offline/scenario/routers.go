package scenario

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// way is a way of running the sidecar, under the name by which a scenario knows it.
type way string

const (
	behindApollo way = "apollo"
	behindHive   way = "hive"
	asProxy      way = "proxy"
)

var ways = []way{behindApollo, behindHive, asProxy}

func (s *Scenario) way() way {
	switch {
	case s.Proxied:
		return asProxy
	case s.Router == operation.Hive:
		return behindHive
	default:
		return behindApollo
	}
}

// reasons says in which ways of running a scenario or a step does not apply, and why.
type reasons map[way]string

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

// StepCount returns how many of the scenario's steps apply, and how many it has.
func (s *Scenario) StepCount() (apply, all int) { return len(s.stepsOn(s.way())), len(s.steps) }

func (s *Scenario) stepsOn(w way) (steps []*step) {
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
