package operation

import "graphquota/internal/graphql/jsonscan"

// mutationCost is what each root field of a mutation adds, whatever its size.
const mutationCost = 10

// program is an operation compiled for pricing. It is a graph without cycles, in which a fragment is
// one shared set however often it is spread, and from which leaves that cost nothing have been dropped.
type program struct {
	root *set
	// sets has every set after those that it refers to, and varying those whose cost needs variables.
	sets, varying []*set
	// valueCount is the number of fieldValues.
	valueCount int

	// slots numbers the variables that the program reads, and defaults is indexed by that number.
	slots    map[string]int
	defaults []jsonscan.Value
	// variables names those of them that the cost depends on.
	variables []string
	formulas  []formula

	// keys numbers the response keys.
	keys map[string]int32
	// watched lists the watched fields that the operation mentions, sorted.
	watched []watch
	keyed   []keyedArguments
	// holds lists the rules whose fields the operation mentions.
	holds []*holdRule
	// provable has the response keys of the path of a ReturnRule, where a response can prove a success.
	provable map[proofPlace][]string
}

type watch struct {
	coordinate string
	bit        watchBits
}

// watchBits says which watched fields may be inside a part of a program. With more than 64 of them, some
// share a bit. So a bit that is clear proves that the field is not there, and a bit that is set does not.
type watchBits uint64

// set is a selection set on one object type.
type set struct {
	id         int
	selections []selection
	// fixed is the cost of the selections that do not depend on variables.
	fixed subtotal
	// steps is the work of adding the other selections.
	steps   int
	varies  bool
	watches watchBits
}

// emptySet is the set of a leaf, and of selections that all cost nothing.
var emptySet = &set{}

// selection is a field or a fragment.
type selection struct {
	field     *field
	fragment  *set
	condition condition
	varies    bool
	watches   watchBits
}

// steps is the work of pricing the selection, once the sets inside it are priced.
func (s selection) steps() int {
	if s.field == nil {
		return 1
	}
	return 1 + len(s.field.value.cases)/2
}

type field struct {
	// owner is nil for a field of a type that is not known.
	owner       *namedType
	name, alias string
	key         int32
	// list says that the field is known to be a list.
	list bool
	// pageItems says that the field is the list of a page: edges, nodes, or its type's only list of objects.
	// It takes the size of the page, unless it is sliced itself.
	pageItems bool
	// leaf says that the field has no selections, and abstract that its type is an interface or a union.
	leaf, abstract bool
	// guessed says that size falls back to the policy's list size.
	guessed bool
	// mayStray says that the field may have been fetched for an object that is shown without it.
	mayStray bool
	// weight is unset when that of the value's type applies.
	weight int64
	// extra is added to the cost once, whatever the size.
	extra number
	// sliced is the size that arguments or sizedFields give. size is that, or else the assumed size.
	sliced, size number
	// handed is the largest size that the field hands on through sizedFields.
	handed number
	// usualSize applies when size is unset.
	usualSize int64
	watched   []string
	// keyed holds positions in program.keyed.
	keyed   []int
	holds   []fieldHold
	returns []ReturnRule
	value   *fieldValue
}

// fieldValue lists what a field's value can be: one case for each group of object types that cost the same.
type fieldValue struct {
	id      int
	cases   []typeCase
	varies  bool
	watches watchBits
}

type typeCase struct {
	// name is one of the group's types, if the field's own type is abstract.
	name   string
	weight int64
	set    *set
}

// subtotal is what a set adds up to, in cost or in uses of a watched field. A set may be spread in many
// pages of different sizes, so the subtotal is kept as a function of the page's size.
type subtotal struct {
	// unpaged is the sum outside a page. Inside one, the sum is perPage + size × perItem.
	unpaged, perPage, perItem int64
	// hasItems says that a field with pageItems is selected.
	hasItems bool
}

func (t subtotal) plus(other subtotal) subtotal {
	return subtotal{Sum(t.unpaged, other.unpaged), Sum(t.perPage, other.perPage), Sum(t.perItem, other.perItem), t.hasItems || other.hasItems}
}

// at is the sum in a page of this size, which may be unset.
func (t subtotal) at(pageSize int64) int64 {
	if pageSize == unset {
		return t.unpaged
	}
	return Sum(t.perPage, Product(pageSize, t.perItem))
}

func (f *field) weightOf(c typeCase) int64 {
	if f.weight != unset {
		return f.weight
	}
	return c.weight
}

// applySize says what a size, which may be unset, applies to. A field that is no list and selects the items
// of a page hands it to them as pageSize. Any other field is multiplied by it. Only a list can be
// empty: an object of size 0 is still built, with all that it selects.
func (f *field) applySize(size int64, hasItems bool) (multiplier, pageSize int64) {
	if size == unset || !f.list && hasItems {
		return f.usualSize, size
	}
	if !f.list {
		size = max(size, 1)
	}
	return size, unset
}

// fillsPage reports whether the field takes the size of the page that it is in. Both sizes may be unset.
func (f *field) fillsPage(sliced, pageSize int64) bool {
	return f.pageItems && sliced == unset && pageSize != unset
}

// subtotal is the field's part in its set, given its sum at its own size, that of one item, and its extra.
func (f *field) subtotal(sliced, whole, item, extra int64) subtotal {
	whole = Sum(whole, extra)
	if f.pageItems && sliced == unset {
		return subtotal{unpaged: whole, perPage: extra, perItem: item, hasItems: true}
	}
	return subtotal{unpaged: whole, perPage: whole, hasItems: f.pageItems}
}
