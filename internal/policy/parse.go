package policy

import (
	"os"

	"graphquota/internal/policy/yamltree"
	"graphquota/internal/store/counter"
)

// MaxSize is the size of the largest policy file, in bytes.
const MaxSize = 8 << 20

// Options says where a policy's variables come from.
type Options struct {
	// Offline is for commands that never connect: an unset ${NAME} in `store` or in the webhook is
	// then no error, and its setting keeps the default.
	Offline bool
	// Proxied says that the sidecar stands in front of a server, and so sees its clients' addresses.
	Proxied bool
	// LookupEnv is os.LookupEnv when nil.
	LookupEnv func(string) (string, bool)
}

// Parse reads a policy. file names it in messages, and its folder anchors relative paths. The error
// is Problems, and holds every problem that was found.
func Parse(file string, data []byte, o Options) (*Policy, error) {
	root, problems := ReadYAML(file, data)
	if root == nil {
		return nil, problems
	}
	return parse(file, root, o, problems)
}

// ParseTree is Parse for a policy that is written inside another YAML file.
func ParseTree(file string, root *yamltree.Node, o Options) (*Policy, error) {
	return parse(file, root, o, nil)
}

func parse(file string, root *yamltree.Node, o Options, problems Problems) (*Policy, error) {
	if o.LookupEnv == nil {
		o.LookupEnv = os.LookupEnv
	}
	r := &reading{file: file, options: o, problems: problems, sources: map[*Node]*yamltree.Node{}, capSources: map[*CapOverride]*yamltree.Node{}}
	p := r.read(root)
	if len(r.problems) > 0 {
		return nil, r.problems.Sorted()
	}
	for _, q := range p.Quotas {
		q.identify()
		q.prepareMatching()
	}
	p.File, p.Unset, p.Places = file, sortedSet(r.unset), map[string]Position{}
	p.locate("", root)
	return p, nil
}

func (r *reading) read(root *yamltree.Node) *Policy {
	if root.Kind == yamltree.Null {
		r.fail(place(root), "the policy is empty", "write version: 1 and at least one quota")
		return nil
	}
	r.units = unitsOf(root)
	r.rules = ruleFormOf(r.units)
	v := value{Node: root, in: r, name: "the policy"}
	p, ok := policyForm.read(v)
	if !ok {
		return nil
	}
	for _, q := range p.Quotas {
		p.inherit(q, r.sources[&q.Node])
	}
	p.Proxied = r.options.Proxied
	validate(v, &p)
	return &p
}

// inherit fills in what a quota takes from the policy and from its scope, and its rules from the quota.
func (p *Policy) inherit(q *Quota, source *yamltree.Node) {
	q.Mode = max(q.Mode, p.Mode)
	if q.Scope == ForEnvironment && p.Store != nil && source.Get("on_failure") == nil {
		q.OnFailure = p.Store.OnFailure
	}
	usual := SlidingWindow
	if q.Scope == ForEnvironment && source.Get("fair") == nil && source.Get("priorities") == nil {
		usual = FixedWindow
	}
	q.WalkChains(func(chain []*Node) {
		var fields []string
		for _, n := range chain {
			if n.When.Field != nil {
				fields = n.When.Field
			}
		}
		rules := chain[len(chain)-1].Rules
		for i := range rules {
			rule := &rules[i]
			if rule.Algorithm == scopeAlgorithm {
				rule.Algorithm = usual
			}
			if q.Calendar != nil && rule.Algorithm == FixedWindow && rule.Period == 0 && rule.Per > 0 && rule.Per%day == 0 {
				rule.Period = counter.Daily
			}
			if rule.Unit == Fields {
				rule.Fields = fields
			}
		}
	})
}

// locate fills Places from the mappings under a key.
func (p *Policy) locate(prefix string, n *yamltree.Node) {
	for _, entry := range n.Entries {
		p.Places[prefix+entry.Key.Text] = place(entry.Key)
		p.locate(prefix+entry.Key.Text+".", entry.Value)
	}
}

const builtIn = `version: 1
for_instance:
  callers:
    by: [caller]
    rules: [{requests: 100, per: 1s}]
    overrides:
      - when: {authenticated: false}
        rules: [{requests: 20, per: 10s}]
`

// Default returns the built-in policy. In each process it allows a caller 100 requests a second,
// and all anonymous callers together 20 in ten seconds.
func Default() *Policy {
	p, err := Parse("built-in", []byte(builtIn), Options{})
	if err != nil {
		panic(err)
	}
	return p
}
