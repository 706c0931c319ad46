package operation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// model is the schema and the policy's options, worked into a rule for each field.
type model struct {
	schema   *Schema
	listSize int64
	// rules has the fields that the schema or the policy mention, and other is for the rest.
	rules map[fieldOf]*rule
	other *rule
	// byName is for the fields below one that the schema lacks, whose types are not known. Each is taken
	// for every field of its name that the policy mentions. It is empty without a schema.
	byName map[string]*rule
	// costlyNames has the names of the fields that cost something or are watched on any type, even as a leaf.
	costlyNames map[string]bool
	// rootFields says that every root field is watched.
	rootFields bool
	holds      []*holdRule
	returns    []ReturnRule
	surcharge  bool
}

type fieldOf struct {
	owner *namedType
	name  string
}

// rule says how one field of one object type is priced. Fields that are priced alike share a rule.
type rule struct {
	// result is nil for a field that the schema lacks.
	result *namedType
	list   bool
	// onlyList says that the field is the only list of objects that its type has.
	onlyList bool
	weight   int64
	// sizes has an item for each @listSize, or one for the policy's list arguments. The largest size applies.
	sizes []sizeRule
	// weighted holds the arguments that can cost something.
	weighted inputDefinitions
	requires *requirement
	// watched lists the watched coordinates that the field answers to.
	watched []string
	keys    []*keyRule
}

type sizeRule struct {
	// otherArguments are the policy's list arguments that a @listSize does not name. They apply when
	// arguments give no size, and can only raise the size that would otherwise be assumed.
	arguments, otherArguments []*slicingArgument
	assumed                   int64
	// fields, if set, names the selections that the size goes to.
	fields *sizedFields
}

// modelBuilder shares equal rules and their parts, so that pointers can be compared.
type modelBuilder struct {
	Options
	lists   map[string]*listSize
	rules   map[string]*rule
	slicing map[string]*slicingArgument
	fields  map[string]*sizedFields
	// requiring lists the rules that have a requirement.
	requiring   []*rule
	costlyNames map[string]bool
}

func newModel(o Options) *model {
	o.ListSize, o.Fields = max(o.ListSize, 0), slices.Clone(o.Fields)
	for _, key := range o.ArgumentKeys {
		o.Fields = append(o.Fields, key.Field)
	}
	for _, hold := range o.Holds {
		o.Fields = append(o.Fields, hold.Field)
	}
	for _, rule := range o.Returns {
		o.Fields = append(o.Fields, rule.Field)
	}
	b := modelBuilder{
		Options: o, lists: map[string]*listSize{},
		rules: map[string]*rule{}, slicing: map[string]*slicingArgument{}, fields: map[string]*sizedFields{},
		costlyNames: map[string]bool{},
	}
	for coordinate, list := range o.Lists {
		b.lists[coordinate] = list.directive()
	}
	m := &model{schema: o.Schema, listSize: o.ListSize, rootFields: o.RootFields, rules: map[fieldOf]*rule{}, costlyNames: b.costlyNames}
	m.holds, m.returns, m.surcharge = newHoldRules(o.Holds), o.Returns, o.Surcharge
	if m.schema == nil {
		m.schema = emptySchema()
	}
	m.other = b.rule(&namedType{}, "")
	mentioned := fieldNames(o)
	for _, owner := range m.schema.objects() {
		names := slices.Collect(maps.Keys(owner.fields))
		for _, t := range owner.withSupertypes() {
			names = append(names, mentioned[t.name]...)
		}
		for _, name := range distinct(names) {
			m.rules[fieldOf{owner, name}] = b.rule(owner, name)
		}
	}
	if o.Schema != nil {
		m.byName = b.rulesByName(mentioned)
	}
	for _, r := range b.requiring {
		m.requiredCost(r)
	}
	return m
}

func (b *modelBuilder) rulesByName(mentioned map[string][]string) map[string]*rule {
	owners := map[string][]*namedType{}
	for _, typeName := range slices.Sorted(maps.Keys(mentioned)) {
		for _, name := range distinct(slices.Clone(mentioned[typeName])) {
			// Only a root field can be of these types.
			if t := b.Schema.types[typeName]; t != nil && t != b.Schema.roots[Mutation] && t != b.Schema.roots[Subscription] {
				owners[name] = append(owners[name], t)
			}
		}
	}
	rules := map[string]*rule{}
	for name, types := range owners {
		rules[name] = b.rule(&namedType{supertypes: types}, name)
	}
	return rules
}

// fieldNames groups the fields that the policy mentions by the name of their type.
func fieldNames(o Options) map[string][]string {
	names := map[string][]string{}
	for _, coordinate := range slices.Concat(o.Fields, slices.Collect(maps.Keys(o.Weights)), slices.Collect(maps.Keys(o.Lists))) {
		owner, name, _ := strings.Cut(coordinate, ".")
		names[owner] = append(names[owner], name)
	}
	return names
}

// objects lists the types that a value can turn out to have, sorted by name.
func (s *Schema) objects() []*namedType {
	objects := map[*namedType]bool{}
	for _, t := range s.types {
		if len(t.possible) == 0 {
			objects[t] = true
		}
	}
	for _, t := range s.roots {
		objects[t] = true
	}
	return slices.SortedFunc(maps.Keys(objects), func(a, b *namedType) int { return cmp.Compare(a.name, b.name) })
}

func (m *model) rule(owner *namedType, name string) *rule {
	return cmp.Or(m.rules[fieldOf{owner, name}], m.other)
}

// rule takes from the type's interfaces whatever is not said of the type itself.
func (b *modelBuilder) rule(owner *namedType, name string) *rule {
	definition := cmp.Or(owner.fields[name], &fieldDefinition{})
	r := &rule{
		result: definition.result, list: definition.list, onlyList: definition == owner.onlyList,
		weight: b.weight(owner, name), sizes: b.sizes(owner, name, definition), weighted: weightedArguments(owner, name),
	}
	if b.Requires && definition.requires != nil {
		r.requires = &requirement{owner: owner, selections: definition.requires}
		b.requiring = append(b.requiring, r)
	}
	for _, t := range owner.withSupertypes() {
		coordinate := t.name + "." + name
		if slices.Contains(b.Fields, coordinate) {
			r.watched = append(r.watched, coordinate)
		}
		for _, key := range b.ArgumentKeys {
			if key.Field == coordinate {
				r.keys = append(r.keys, newKeyRule(key, definition.arguments))
			}
		}
	}
	key := fmt.Appendf(nil, "%p %t %t %d %v %p %s %v", r.result, r.list, r.onlyList, r.weight, r.sizes, r.requires, r.watched, r.keys)
	for _, name := range slices.Sorted(maps.Keys(r.weighted)) {
		key = fmt.Appendf(key, " %s %d %p", name, r.weighted[name].weight, r.weighted[name].of)
	}
	costly := max(r.weight, typeWeight(r.result, nil, 0)) > 0 || len(r.weighted)+len(r.watched) > 0 || r.requires != nil
	if costly {
		b.costlyNames[name] = true
	}
	if owner.keys != nil && (costly || r.result != nil && r.result.isComposite()) {
		// Which fields stray depends on where they are fetched from.
		key = fmt.Appendf(key, " %s %v", definition.home, owner.keys)
	}
	return share(b.rules, string(key), r)
}

// sizes joins each @listSize with the policy's list arguments.
func (b *modelBuilder) sizes(owner *namedType, name string, definition *fieldDefinition) (sizes []sizeRule) {
	for _, directive := range b.listSizes(owner, name) {
		size, paths := sizeRule{assumed: directive.assumed}, directive.slicing
		if len(paths) == 0 && directive.assumed == unset {
			paths = b.ListArguments
		}
		unusable := max(directive.assumed, b.ListSize)
		for _, path := range paths {
			s := newSlicingArgument(path, definition.arguments, unusable)
			// A size such as maxTokens goes to a result's only list, but is not the length of that list.
			s.kept = directive.sized == nil && !definition.returnsItems() && !slices.Contains(b.ListArguments, path)
			size.arguments = append(size.arguments, share(b.slicing, s.key(), s))
		}
		for _, path := range b.ListArguments {
			if !slices.Contains(paths, path) {
				s := newSlicingArgument(path, definition.arguments, unusable)
				if s.least = directive.assumed; s.least == unset {
					s.least = b.ListSize
				}
				size.otherArguments = append(size.otherArguments, share(b.slicing, s.key(), s))
			}
		}
		if directive.sized != nil {
			size.fields = share(b.fields, directive.sizedText, directive.sized)
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// listSizes prefers the policy to the schema, and then the type itself to its interfaces. A field without
// any gets one that says nothing.
func (b *modelBuilder) listSizes(owner *namedType, name string) []*listSize {
	for _, t := range owner.withSupertypes() {
		if list := b.lists[t.name+"."+name]; list != nil {
			return []*listSize{list}
		}
	}
	for _, t := range owner.withSupertypes() {
		if definition := t.fields[name]; definition != nil && len(definition.listSizes) > 0 {
			return definition.listSizes
		}
	}
	return []*listSize{{assumed: unset}}
}

// weightedArguments gives an argument without @cost the highest that it has in the type's interfaces.
func weightedArguments(owner *namedType, name string) (weighted inputDefinitions) {
	definition := owner.fields[name]
	if definition == nil {
		return nil
	}
	for argumentName, own := range definition.arguments {
		argument := *own
		for _, t := range owner.supertypes {
			if inherited := t.fields[name]; inherited != nil && own.weight == unset {
				argument.weight = max(argument.weight, inherited.arguments.find(argumentName).weight)
			}
		}
		if !argument.free() {
			weighted = weighted.with(argumentName, new(argument))
		}
	}
	return weighted
}

// weight prefers the policy to the schema, and then the type itself to the dearest of its interfaces.
func (b *modelBuilder) weight(owner *namedType, name string) int64 {
	fromPolicy := func(t *namedType) int64 {
		if weight, ok := b.Weights[t.name+"."+name]; ok {
			return max(weight, 0)
		}
		return unset
	}
	fromSchema := func(t *namedType) int64 {
		if definition := t.fields[name]; definition != nil {
			return definition.weight
		}
		return unset
	}
	for _, source := range []func(*namedType) int64{fromPolicy, fromSchema} {
		weight := source(owner)
		if weight != unset {
			return weight
		}
		for _, t := range owner.supertypes {
			weight = max(weight, source(t))
		}
		if weight != unset {
			return weight
		}
	}
	return unset
}

// share returns the first value that was offered under a key.
func share[Value any](known map[string]*Value, key string, value *Value) *Value {
	if known[key] == nil {
		known[key] = value
	}
	return known[key]
}
