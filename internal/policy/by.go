package policy

import (
	"cmp"
	"slices"
	"strings"

	"graphquota/internal/policy/yamltree"
)

// DimensionKind is something that a quota keeps separate counts for.
type DimensionKind uint8

// The values of `by`. To add one, put it at the end, since keys and rule IDs depend on this order, and
// describe it in dimensionKinds.
const (
	ByCaller DimensionKind = iota
	ByTier
	ByIP
	ByOperation
	ByKind
	BySubgraph
	ByClaim
	ByAccount
	ByContext
	ByArgument
)

// Dimension is one entry of `by`.
type Dimension struct {
	Kind DimensionKind
	// Claim is set for ByClaim, Context for ByContext and Argument for ByArgument.
	Claim, Context, Argument string
}

// dimensionKind is all that there is to know about one kind of entry of `by`.
type dimensionKind struct {
	name  string
	about topic
	// personal is true if the dimension tells clients apart, so that a count's figures are the client's own.
	personal bool
	// value is the subject's part of a key, escaped. It is part of the stored format. Where it stands
	// in for a value that the caller lacks, it starts with '~', which no escaped value does.
	value func(Subject, Dimension) string

	// The rest may be left out.

	// parameter is set for the kinds that are written {NAME: PARAMETER}.
	parameter *parameter
	// lacking reports whether an operator's look-up has left the value out.
	lacking func(Subject, Dimension) bool
	// needs adds what callers and operations must carry for value to work.
	needs func(Dimension, *Needs)
	// check reports what the rest of the policy lacks for this dimension, which stands at a position.
	check func(validation, Position)
}

type parameter struct {
	form        form[string]
	field       func(*Dimension) *string
	description string
}

var dimensionKinds = [...]dimensionKind{
	ByCaller: {
		name: "caller", about: aboutToken, personal: true,
		value: func(s Subject, _ Dimension) string {
			if !s.Caller.Authenticated() {
				return "~" + s.Caller.Address
			}
			if s.Caller.ByKey {
				return escape(s.Caller.ID) + apiKeyMark
			}
			return escape(s.Caller.ID)
		},
		// A look-up of a whole account does not mean its anonymous caller.
		lacking: func(s Subject, _ Dimension) bool {
			return s.Caller.Account != "" && s.Caller.ID == "" && s.Caller.Address == ""
		},
	},
	ByTier: {
		name: "tier", about: aboutToken,
		value: func(s Subject, _ Dimension) string {
			if !s.Caller.Authenticated() {
				return "~"
			}
			return escape(s.Caller.Tier)
		},
		lacking: func(s Subject, _ Dimension) bool { return s.Caller.Tier == "" },
	},
	ByIP: {
		name: "ip", about: aboutAddress, personal: true,
		value:   func(s Subject, _ Dimension) string { return s.Caller.Address },
		lacking: func(s Subject, _ Dimension) bool { return s.Caller.Address == "" },
		check:   func(v validation, at Position) { v.needAddresses(at, "by ip") },
	},
	ByOperation: {
		name: "operation", about: aboutOperation,
		value:   func(s Subject, _ Dimension) string { return escape(s.Operation.Name) },
		lacking: func(s Subject, _ Dimension) bool { return s.Operation.Name == "" },
		check:   validation.needOperationNames,
	},
	ByKind: {
		name: "kind", about: aboutOperation,
		value: func(s Subject, _ Dimension) string { return string(s.Operation.Kind) },
	},
	BySubgraph: {
		name: "subgraph", about: aboutFetch,
		value:   func(s Subject, _ Dimension) string { return escape(s.Subgraph) },
		lacking: func(s Subject, _ Dimension) bool { return s.Subgraph == "" },
	},
	ByClaim: {
		name: "claim", about: aboutToken, personal: true,
		parameter: &parameter{matching(claimName), func(d *Dimension) *string { return &d.Claim },
			"A claim's name, or a JSON Pointer into the claims if it starts with /."},
		value: func(s Subject, d Dimension) string {
			values := s.Caller.Claim(d.Claim)
			if len(values) == 1 {
				return escape(values[0])
			}
			escaped := make([]string, len(values))
			for i, value := range values {
				escaped[i] = escape(value)
			}
			return strings.Join(escaped, ",")
		},
		lacking: func(s Subject, d Dimension) bool { return s.Caller.Claim(d.Claim) == nil },
		needs:   func(d Dimension, n *Needs) { n.Claims = append(n.Claims, d.Claim) },
	},
	ByAccount: {
		name: "account", about: aboutToken, personal: true,
		value: func(s Subject, _ Dimension) string {
			switch c := s.Caller; {
			case c.Account != "":
				return escape(c.Account)
			case c.Authenticated():
				return "~" + escape(c.ID)
			default:
				return "~~" + c.Address
			}
		},
		lacking: func(s Subject, _ Dimension) bool { return s.Caller.Account == "" && s.Caller.Authenticated() },
		check:   func(v validation, at Position) { v.needAccounts(at, "by account") },
	},
	ByContext: {
		name: "context", about: aboutContext, personal: true,
		parameter: &parameter{word, func(d *Dimension) *string { return &d.Context },
			"A key of the router's context. Only a hash of its value is kept."},
		value:   func(s Subject, d Dimension) string { return s.Caller.ContextValue(d.Context).Digest },
		lacking: func(s Subject, d Dimension) bool { return s.Caller.ContextValue(d.Context).Digest == "" },
		needs:   func(d Dimension, n *Needs) { n.Context = append(n.Context, d.Context) },
	},
	ByArgument: {
		name: "argument", about: aboutOperation,
		parameter: &parameter{matching(argument), func(d *Dimension) *string { return &d.Argument },
			"An argument of the fields that when.field names; a dot leads into an input object. Each use counts under its own value. Only for the unit fields."},
		// An operation has many values, so Quota.ArgumentKeys appends each to the rest of the key.
		value:   func(Subject, Dimension) string { return "" },
		lacking: func(Subject, Dimension) bool { return true },
	},
}

func (k DimensionKind) String() string { return dimensionKinds[k].name }

func (d Dimension) parameter() string {
	return cmp.Or(d.Claim, d.Context, d.Argument)
}

// String spells the dimension as in the file.
func (d Dimension) String() string {
	if parameter := d.parameter(); parameter != "" {
		return "{" + d.Kind.String() + ": " + plain(parameter) + "}"
	}
	return d.Kind.String()
}

var dimensionsForm = then(several("", dimensionForm()), func(_ value, by []Dimension) ([]Dimension, bool) {
	slices.SortFunc(by, func(a, b Dimension) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.parameter(), b.parameter()))
	})
	return slices.Compact(by), true
})

// dimensionForm reads a name, or a mapping with one key.
func dimensionForm() form[Dimension] {
	var names []string
	var keys []key[Dimension]
	kinds := map[string]DimensionKind{}
	for i, kind := range dimensionKinds {
		kinds[kind.name] = DimensionKind(i)
		if p := kind.parameter; p == nil {
			names = append(names, kind.name)
		} else {
			keys = append(keys, action(kind.name, p.form, func(d *Dimension, text string) { d.Kind, *p.field(d) = DimensionKind(i), text }, p.description))
		}
	}
	return either(
		then(oneOf(names...), func(_ value, name string) (Dimension, bool) { return Dimension{Kind: kinds[name]}, true }),
		yamltree.Map,
		then(mapping("an entry of by", Dimension{}, keys...), func(v value, d Dimension) (Dimension, bool) {
			if len(v.Entries) != 1 {
				v.fail("an entry of by takes one key", "write {claim: NAME}, {context: KEY} or {argument: PATH}, each as an entry of its own")
			}
			return d, len(v.Entries) == 1 && d.parameter() != ""
		}),
	)
}
