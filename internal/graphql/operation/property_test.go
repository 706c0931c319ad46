package operation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/graphql/jsonscan"
)

// generator makes operations over shop, and spells each in many ways that mean the same.
type generator struct {
	*rand.Rand
	// literalConditions keeps variables out of @skip and @include. Otherwise only variables skip.
	literalConditions                   bool
	names                               int
	definitions, declarations, supplied []string
	// keys has the response keys in use. None is used twice, since a shared key can raise a price.
	keys map[string]bool
}

func (d *generator) nodes(parent string, depth int) []*node {
	nodes := make([]*node, 1+d.IntN(3))
	for i := range nodes {
		nodes[i] = d.node(shopSchema.Types[parent], depth)
	}
	return nodes
}

func (d *generator) node(parent *ast.Definition, depth int) *node {
	n := &node{skipped: d.IntN(10) == 0, sizes: map[string]int64{}}
	if parent.Kind == ast.Union || depth > 0 && d.IntN(4) == 0 {
		object := shopSchema.PossibleTypes[parent.Name][d.IntN(len(shopSchema.PossibleTypes[parent.Name]))]
		conditions := append([]string{object.Name, object.Name}, object.Interfaces...)
		n.on = conditions[d.IntN(len(conditions))]
		n.children = d.nodes(n.on, depth-1)
		return n
	}
	field := parent.Fields[d.IntN(len(parent.Fields))]
	if n.name = field.Name; strings.HasPrefix(n.name, "__") {
		return d.node(parent, depth)
	}
	for _, argument := range field.Arguments {
		if argument.Type.NamedType == "Int" && d.IntN(3) > 0 {
			n.sizes[argument.Name] = d.Int64N(14) - 1
		}
	}
	if result := shopSchema.Types[field.Type.Name()]; result.IsCompositeType() && depth > 0 {
		n.children = d.nodes(result.Name, depth-1)
	} else if result.IsCompositeType() {
		n.children = []*node{{name: "__typename", skipped: true}}
	}
	return n
}

// spell varies order, aliases, names, fragments and the use of variables.
func (d *generator) spell(root string, nodes []*node) (text string, variables jsonscan.Value) {
	d.definitions, d.declarations, d.supplied = nil, []string{"$unused: Int"}, nil
	d.literalConditions, d.keys = d.IntN(2) == 0, map[string]bool{}
	body := d.selections(nodes)
	d.definitions = append(d.definitions, fmt.Sprintf("%s %s(%s) %s", strings.ToLower(root), d.name(), strings.Join(d.declarations, " "), body))
	return d.shuffled(d.definitions), jsonscan.Value("{" + strings.Join(d.supplied, ",") + "}")
}

func (d *generator) shuffled(parts []string) string {
	d.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return strings.Join(parts, " ")
}

func (d *generator) name() string {
	d.names++
	return fmt.Sprint("n", d.names)
}

func (d *generator) selections(nodes []*node) string {
	var parts []string
	for _, n := range nodes {
		if parts = append(parts, d.selection(n)); d.IntN(6) == 0 {
			parts = []string{"... {" + d.shuffled(parts) + "}"}
		}
	}
	return "{" + d.shuffled(parts) + "}"
}

func (d *generator) selection(n *node) string {
	var condition, body string
	if d.IntN(2) == 0 {
		condition = " @skip(if: " + d.condition(n.skipped, n.skipped) + ")"
	} else if n.skipped {
		condition = " @include(if: " + d.condition(false, true) + ")"
	}
	if len(n.children) > 0 {
		body = d.selections(n.children)
	}
	if n.name != "" {
		return d.field(n) + condition + body
	}
	if d.IntN(2) == 0 {
		return "... on " + n.on + condition + body
	}
	name := d.name()
	d.definitions = append(d.definitions, "fragment "+name+" on "+n.on+body)
	return "..." + name + condition
}

func (d *generator) field(n *node) string {
	arguments := []string{"other: 99"}
	for _, name := range slices.Sorted(maps.Keys(n.sizes)) {
		arguments = append(arguments, name+": "+d.value(fmt.Sprint(n.sizes[name])))
	}
	key := []string{n.name, n.name, "edges", d.name()}[d.IntN(4)]
	if d.keys[key] {
		key = d.name()
	}
	d.keys[key] = true
	return strings.TrimPrefix(key+": ", n.name+": ") + n.name + "(" + d.shuffled(arguments) + ")"
}

func (d *generator) condition(value, skips bool) string {
	for !d.literalConditions {
		if written := d.value(fmt.Sprint(value)); written[0] == '$' || !skips {
			return written
		}
	}
	return fmt.Sprint(value)
}

func (d *generator) value(literal string) string {
	name := d.name()
	switch d.IntN(4) {
	case 0:
		d.declarations = append(d.declarations, "$"+name+": T = "+literal)
	case 1:
		d.declarations, d.supplied = append(d.declarations, "$"+name+": T = 1"), append(d.supplied, `"`+name+`":`+literal)
	default:
		return literal
	}
	return "$" + name
}

// sample is one generated operation, with or without the schema.
type sample struct {
	*generator
	reference
	analyzer *Analyzer
	root     string
	tree     []*node
}

func forSamples(t *testing.T, check func(s sample)) {
	for sdl, schema := range map[string]*ast.Schema{"": nil, shop: shopSchema} {
		o := options(t, sdl)
		o.Fields = []string{"User.email", "Post.owner", "UserConnection.nodes"}
		a := NewAnalyzer(o)
		for seed := range uint64(250) {
			d, root := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}, []string{"Query", "Query", "Mutation"}[seed%3]
			check(sample{d, reference{schema: schema}, a, root, d.nodes(root, 4)})
		}
	}
}

func (s sample) respell(t *testing.T) (*Operation, jsonscan.Value, string) {
	text, variables := s.spell(s.root, s.tree)
	return analyze(t, s.analyzer, text), variables, fmt.Sprintf("%s with %s (schema: %t)", text, variables, s.schema != nil)
}

func TestEverySpellingCostsWhatTheReferenceSays(t *testing.T) {
	forSamples(t, func(s sample) {
		want := Price{Cost: max(s.operation(s.root, s.tree), 1)}
		for _, field := range []string{"Post.owner", "User.email", "UserConnection.nodes"} {
			if count := (reference{s.schema, field}).operation(s.root, s.tree); count > 0 {
				want.Uses = append(want.Uses, Use{field, count})
			}
		}
		for range 3 {
			o, variables, spelled := s.respell(t)
			if got := priceOf(o, variables); got.Cost != want.Cost || !slices.Equal(got.Uses, want.Uses) {
				t.Fatalf("%s: got %v, want %v", spelled, got, want)
			}
		}
	})
}

// The one exception is a first edges or nodes, which takes the size off the rest of a connection.
func TestAddingAFieldNeverLowersTheCost(t *testing.T) {
	forSamples(t, func(s sample) {
		o, variables, before := s.respell(t)
		parent, place := s.root, &s.tree
		for n := (*place)[0]; len(n.children) > 0 && n.children[0].name != "__typename" && s.IntN(4) > 0; n = (*place)[0] {
			if n.name == "" {
				parent, place = n.on, &n.children
			} else {
				parent, place = shopSchema.Types[parent].Fields.ForName(n.name).Type.Name(), &n.children
			}
		}
		added := s.node(shopSchema.Types[parent], 2)
		if slices.ContainsFunc((reference{}).collect(nil, []*node{added}), func(n *node) bool { return n.name == "edges" || n.name == "nodes" }) {
			return
		}
		*place = append(*place, added)
		if larger, itsVariables, after := s.respell(t); priceOf(larger, itsVariables).Cost < priceOf(o, variables).Cost {
			t.Fatalf("%s costs less than %s", after, before)
		}
	})
}

func TestBreakdownAndAFailedResponseAgreeWithThePrice(t *testing.T) {
	forSamples(t, func(s sample) {
		o, variables, spelled := s.respell(t)
		lines, _ := o.Breakdown(variables, 10_000)
		below := make([]int64, 20)
		for _, line := range slices.Backward(lines) {
			if line.Cost != line.Size*(line.Weight+below[line.Depth+1])+line.Extra {
				t.Fatalf("%s: %+v does not add up with %d below it", spelled, line, below[line.Depth+1])
			}
			below[line.Depth], below[line.Depth+1] = below[line.Depth]+line.Cost, 0
		}
		price, measured := priceOf(o, variables).Cost, measureOf(o, variables, jsonscan.Value(`{}`), true)
		if max(below[0], 1) != price || measured != price {
			t.Fatalf("%s: price %d, breakdown %d, failed response %d", spelled, price, below[0], measured)
		}
	})
}
