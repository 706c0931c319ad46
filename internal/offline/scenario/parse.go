package scenario

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/policy/yamltree"
)

const (
	maxReplicas = 100
	// These three keep the clock far from overflow.
	firstYear, lastYear = 2000, 2099
	maxWaiting          = 3650 * 24 * time.Hour
)

// Load reads a scenario file. The error is [policy.Problems].
func Load(path string) (*Scenario, error) {
	data, err := config.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a scenario, but not yet its policy. The error is [policy.Problems], and has them all.
func Parse(file string, data []byte) (*Scenario, error) {
	root, problems := policy.ReadYAML(file, data)
	p := &parser{reader: reader{file, problems}, scenario: &Scenario{File: file, Replicas: 1, Router: operation.Apollo}}
	if root != nil {
		p.readFile(root)
	}
	if len(p.problems) > 0 {
		return nil, p.problems.Sorted()
	}
	return p.scenario, nil
}

// Config loads the scenario's policy, with its schema and manifest. Settings of the store may name
// variables that are not set.
func (s *Scenario) Config() (*config.Config, error) {
	options := policy.Options{Offline: true, Proxied: s.Proxied}
	if s.policy.Kind == yamltree.Map {
		return config.ParseTree(s.File, s.policy, options)
	}
	return config.Load(s.locate(s.policy.Text), options)
}

// locate returns where a path that the scenario file names leads.
func (s *Scenario) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.File), path)
}

type parser struct {
	reader
	scenario *Scenario
	waited   time.Duration
}

func (p *parser) readFile(root *yamltree.Node) {
	s := p.scenario
	if root.Kind != yamltree.Map {
		p.fail(root, "the file holds %s; a scenario is a mapping with a policy and steps", root.Kind)
		return
	}
	if isPolicy(root) {
		p.fail(root, "this is a policy, not a scenario; name it as the policy of one, or use `coprocessor check`")
		return
	}
	if node := root.Get("needs_router"); node != nil {
		s.NeedsRouter = p.boolean(node)
	}
	var steps *yamltree.Node
	p.mapping(root, keys{
		"description":    func(v *yamltree.Node) { s.Description = p.text(v) },
		"policy":         func(v *yamltree.Node) { s.policy = v },
		"callers":        p.readCallers,
		"replicas":       func(v *yamltree.Node) { s.Replicas = p.number(v, 1, maxReplicas) },
		"shared_sidecar": func(v *yamltree.Node) { s.SharedSidecar = p.boolean(v) },
		"start":          p.readStart,
		"steps":          func(v *yamltree.Node) { steps = v },
		"needs_router":   func(*yamltree.Node) {},
		"skip_on":        func(v *yamltree.Node) { s.skipOn = p.readReasons(v) },
		"router":         p.routerOnly("router", func(v *yamltree.Node) { s.Setup.Settings = p.object(v) }),
		"transport":      p.routerOnly("transport", p.readTransport),
		"rhai":           p.routerOnly("rhai", func(v *yamltree.Node) { s.Setup.Rhai = s.locate(p.name(v)) }),
		"failing":        p.routerOnly("failing", p.readFailing),
	})
	switch {
	case s.policy == nil:
		p.fail(root, "policy is missing; give the path of a policy file, or the policy itself")
	case s.policy.Kind != yamltree.Map:
		p.name(s.policy)
	}
	if steps == nil {
		p.fail(root, "steps is missing")
		return
	}
	p.readSteps(steps)
}

func isPolicy(root *yamltree.Node) bool {
	return root.Get("version") != nil && root.Get("steps") == nil && root.Get("policy") == nil
}

// routerOnly reads a key that only the real router acts on.
func (p *parser) routerOnly(key string, read func(*yamltree.Node)) func(*yamltree.Node) {
	return func(value *yamltree.Node) {
		if p.scenario.NeedsRouter {
			read(value)
		} else {
			p.fail(value, "%s works only with the real router; add needs_router: true", key)
		}
	}
}

func (p *parser) readTransport(node *yamltree.Node) {
	if p.scenario.Setup.Transport = node.Text; !slices.Contains([]string{"tcp", "h2c", "unix"}, node.Text) {
		p.fail(node, "expected tcp, h2c or unix")
	}
}

func (p *parser) readFailing(node *yamltree.Node) {
	p.scenario.Setup.Failing = map[string]string{}
	for _, e := range p.entries(node) {
		p.scenario.Setup.Failing[e.Key.Text] = p.name(e.Value)
	}
}

func (p *parser) readCallers(node *yamltree.Node) {
	p.scenario.Callers = map[string]devtoken.Claims{}
	for _, e := range p.entries(node) {
		p.scenario.Callers[e.Key.Text] = p.object(e.Value)
	}
}

func (p *parser) readStart(node *yamltree.Node) {
	start, err := time.Parse(time.RFC3339, strings.Replace(node.Text, " ", "T", 1)) // YAML allows a space for the T.
	switch {
	case err != nil:
		p.fail(node, "expected a date and a time with its offset, such as 2027-01-31T23:00:00Z")
	case start.UTC().Year() < firstYear || start.UTC().Year() > lastYear:
		p.fail(node, "expected a time in the years %d to %d", firstYear, lastYear)
	case p.scenario.NeedsRouter:
		p.fail(node, "start sets the simulated clock, and the real router runs on the real one; remove start or needs_router")
	}
	p.scenario.Start = start.UTC()
}
