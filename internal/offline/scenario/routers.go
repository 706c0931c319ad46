package scenario

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// routers has the names by which a scenario knows them.
var routers = map[string]operation.Router{"apollo": operation.Apollo, "hive": operation.Hive}

// reasons says on which routers a scenario or a step does not apply, and why.
type reasons map[operation.Router]string

func (p *parser) readReasons(node *yamltree.Node) reasons {
	found, known := reasons{}, keys{}
	for name, router := range routers {
		known[name] = func(v *yamltree.Node) { found[router] = p.name(v) }
	}
	p.mapping(node, known)
	return found
}

// WhySkipped says why the whole scenario does not apply to its Router, or returns "".
func (s *Scenario) WhySkipped() string { return s.skipOn[s.Router] }

// StepCount returns how many of the scenario's steps apply to its Router, and how many it has.
func (s *Scenario) StepCount() (apply, all int) { return len(s.stepsOn(s.Router)), len(s.steps) }

func (s *Scenario) stepsOn(router operation.Router) (steps []*step) {
	for _, step := range s.steps {
		if s.skipOn[router] != "" || step.stopOn[router] != "" {
			break
		}
		if step.skipOn[router] == "" {
			steps = append(steps, step)
		}
	}
	return steps
}
