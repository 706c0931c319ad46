package operation

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

// market is a supergraph. Only the reviews of an item, and the notes of a Noted, need an entity fetch from SHOP.
const market = `
type Query @join__type(graph: SHOP) { search(first: Int): [Result] }
union Result = Item | Brand | Review
interface Noted @join__type(graph: SHOP, key: "id") @join__type(graph: NOTES, key: "id", isInterfaceObject: true) {
  id: ID, notes(first: Int): [Note] @join__field(graph: NOTES)
}
type Item implements Noted @join__type(graph: SHOP, key: "id") @join__type(graph: REVIEWS, key: "id") {
  id: ID
  related(first: Int): [Item] @join__field(graph: SHOP)
  similar(first: Int): [Result] @join__field(graph: SHOP)
  variants(first: Int): [Item] @join__field(graph: SHOP) @join__field(graph: REVIEWS, external: true)
  reviews(first: Int): [Review] @join__field(graph: REVIEWS)
  summary(words: Int): String @join__field(graph: REVIEWS)
  rank: Int @join__field(graph: REVIEWS, requires: "variants(first: 5, in: \"a\") { id }")
  notes(first: Int): [Note] @join__field
}
type Brand implements Noted @join__type(graph: SHOP, key: "id") {
  id: ID, related(first: Int): [Item], notes(first: Int): [Note] @join__field
}
type Review @join__type(graph: REVIEWS) { id: ID, items(first: Int): [Item], replies(first: Int): [Review] }
type Note @join__type(graph: NOTES) { id: ID }
`

// plainMarket does not say where its fields are resolved.
var plainMarket = strings.ReplaceAll(market, "@join__", "@other__")

// onBoth selects one thing on an item, and another on a brand.
func onBoth(item, brand string) string {
	return "{ search(first: 1) { ... on Item { " + item + " } ... on Brand { " + brand + " } } }"
}

const (
	oneWithReviews = "x: related(first: 1) { reviews(first: 20) { id } }"
	tenAlone       = "x: related(first: 10) { id }"
)

func TestAnObjectPaysForWhatMayBeFetchedForIt(t *testing.T) {
	connectors := `extend schema @link(url: "https://specs.apollo.dev/connect/v0.1")` + market
	for _, c := range []struct {
		name, text        string
		supergraph, plain int64
	}{
		{"different keys", onBoth(oneWithReviews, "y: related(first: 10) { id }"), 22, 22},
		{"one key", onBoth(oneWithReviews, tenAlone), 211, 211},
		{"only leaves", onBoth("x: related(first: 1) { summary }", tenAlone), 11, 11},
		{"equal selections", onBoth(oneWithReviews, "x: related(first: 10) { id ... { reviews(first: 20) { __typename } } }"), 211, 211},
		{"a merged parent", "{ search(first: 1) { ... on Item { " + oneWithReviews + " } } search(first: 1) { ... on Brand { " + tenAlone + " } } }", 22 + 211, 22 + 211},
		{"one type twice", onBoth(oneWithReviews+" x: related(first: 1) { related(first: 3) { id } }", "id"), 26, 26},
		{"a field of the same subgraph", onBoth("x: related(first: 1) { related(first: 20) { id } }", tenAlone), 22, 211},
		{"a deferred field of the same subgraph", onBoth("x: related(first: 1) { ... @defer { related(first: 20) { id } } }", tenAlone), 211, 211},
		{"below a field of the same subgraph", onBoth("z: related(first: 1) { "+oneWithReviews+" }", "z: related(first: 1) { "+tenAlone+" }"), 212, 233},
		{"objects of another type", onBoth(oneWithReviews, "x: notes(first: 10) { id }"), 32, 22},
		{"a skipped field", onBoth("x: related(first: 1) { reviews(first: 20) @skip(if: true) { id } }", tenAlone), 11, 11},
		{"a fragment that cannot apply", onBoth("... on Result { ... on Brand { "+oneWithReviews+" } }", tenAlone), 11, 11},
		{"merged fetches", onBoth("x: related(first: 1) { reviews(first: 2) { replies(first: 3) { id } } }", "x: related(first: 10) { reviews(first: 2) { id } }"), 91, 91},
		{"merged arguments", onBoth(oneWithReviews, "x: related(first: 1) { reviews(first: 1) { replies(first: 3) { id } } }"), 2 + 4 + 80, 2 + 4 + 80},
		{"equal selections that are deferred", onBoth("x: related(first: 1) { ...R @defer }", "x: related(first: 1) { ...R @defer }") + "fragment R on Item { reviews(first: 20) { id } }", 42, 42},
		{"equal selections in different fetches", "{ search(first: 1) { ... on Item { " + oneWithReviews + " } ... on Review { x: items(first: 1) { reviews(first: 20) { id } } } } }", 42, 22},
		{"an interface object", onBoth("a: notes(first: 5) { id }", "b: notes(first: 7) { id }"), 13, 8},
		{"equal selections on an interface object", onBoth("notes(first: 5) { id }", "notes(first: 5) { id }"), 6, 6},
	} {
		for sdl, want := range map[string]int64{market: c.supergraph, plainMarket: c.plain, connectors: c.plain} {
			if got := priceOf(analyze(t, NewAnalyzer(options(t, sdl)), c.text), nil).Cost; got != want {
				t.Errorf("%s (supergraph: %t) costs %d, want %d", c.name, sdl == market, got, want)
			}
		}
	}
}

func TestStraysReachWhatAFieldRequires(t *testing.T) {
	o := options(t, market)
	o.Requires = true
	checkCosts(t, o, []costCase{
		{onBoth("rank", "id"), "", 1 + 5},
		{onBoth("rank", "variants: related(first: 1) { reviews(first: 20) { id } }"), "", 1 + 5 + 5*21},
	})
}

func TestAKeyMayBeSharedWithAFieldThatTheSchemaLacks(t *testing.T) {
	const below = "x: added { y: related(first: 2) { z: related(first: 3) { id } z: related(first: 3) { related(first: 4) { id } } } }"
	// A supergraph may give more, since it cannot show which of the unknown fields share a fetch.
	const selected = 1 + 1 + 2*(1+3+3*5)
	for _, sdl := range []string{market, plainMarket} {
		o := analyze(t, NewAnalyzer(options(t, sdl)), onBoth("x: related(first: 1) { id }", below))
		if got := priceOf(o, nil).Cost; got < selected || got > selected && sdl != market {
			t.Errorf("it costs %d (supergraph: %t), and what it selects costs %d", got, sdl == market, selected)
		}
	}
}

func TestASkippedSelectionPaysForNoStray(t *testing.T) {
	text := "query($no: Boolean) " + onBoth(oneWithReviews, tenAlone+" x: related(first: 10) @include(if: $no) { reviews(first: 20) { id } }")
	checkCosts(t, options(t, market), []costCase{{text, `{"no":false}`, 211}})
}

func TestStraysAreNotRefunded(t *testing.T) {
	const brand = `{"search":[{"x":[{},{},{}]}]}`
	for _, c := range []struct {
		name, sdl, text, data string
		price, measured       int64
	}{
		{"for each object that came", market, onBoth(oneWithReviews, tenAlone), brand, 211, 1 + 3*21},
		{"no objects", market, onBoth(oneWithReviews, tenAlone), `{"search":[{"x":[]}]}`, 211, 1},
		{"a field that a stray is merged into", market, onBoth("x: related(first: 1) { y: reviews(first: 2) { id } }", "x: related(first: 3) { y: similar(first: 5) { __typename } }"),
			`{"search":[{"x":[{"y":[]}]}]}`, 1 + 3*8, 1 + 8},
		{"without a schema", "", onBoth(oneWithReviews, tenAlone), brand, 1 + 21 + 210, 1 + 2*3*21},
		{"without a schema, under equal fields", "", onBoth("x: related(first: 10) { reviews(first: 20) { id } }", tenAlone), brand, 1 + 210 + 10, 1 + 3*21 + 3},
	} {
		for _, surcharge := range []bool{false, true} {
			settings := options(t, c.sdl)
			settings.Surcharge = surcharge
			o := analyze(t, NewAnalyzer(settings), c.text)
			if price, measured := priceOf(o, nil).Cost, measureOf(o, nil, jsonscan.Value(c.data), false); price != c.price || measured != c.measured {
				t.Errorf("%s (surcharge: %t): price %d, measured %d; want %d, %d", c.name, surcharge, price, measured, c.price, c.measured)
			}
		}
	}
}

func TestStraysAreCountedAndHeld(t *testing.T) {
	settings := options(t, market)
	settings.ArgumentKeys = []ArgumentKey{{"Item.summary", []string{"words"}}}
	settings.Holds = []HoldRule{{Unit: "tokens", Field: "Item.summary", Argument: "words"}}
	o := analyze(t, NewAnalyzer(settings), onBoth("x: related(first: 1) { summary(words: 300) }", tenAlone))
	price := priceOf(o, nil)
	if !slices.Equal(price.Uses, []Use{{"Item.summary", 10}}) || !slices.Equal(price.Holds, []Hold{{"tokens", "Item.summary", 3000}}) ||
		len(price.Values) != 1 || price.Values[0].Count != 10 {
		t.Errorf("got %+v, want 10 uses of 300 tokens", price)
	}
}

func TestBreakdownMarksStrays(t *testing.T) {
	lines, _ := analyze(t, NewAnalyzer(options(t, market)), onBoth(oneWithReviews, tenAlone)).Breakdown(nil, 10)
	if len(lines) != 3 || lines[0].Type != "Brand" || lines[1].Stray || !lines[2].Stray || lines[2].Field != "reviews" {
		t.Errorf("got %+v, want the reviews as a stray of the brand's items", lines)
	}
}

func TestSharedKeysAtScale(t *testing.T) {
	a := NewAnalyzer(options(t, wide))
	// Every type has the same selections, at two levels.
	alike := "{ node {" + numbered(100, "... on T# { next { ...Inner } }") + "} } fragment Inner on Node {" + numbered(100, "... on T# { next { next { id } } }") + "}"
	if got := priceOf(analyze(t, a, alike), nil).Cost; got != 4 {
		t.Errorf("equal selections cost %d, want 4", got)
	}
	if _, err := a.Metered(nil).Analyze([]byte(subsets(MaxTokens)), nil); !errors.Is(err, errStrays) {
		t.Errorf("got %v for paths that have exponentially many sets of selections, want %v", err, errStrays)
	}
}
