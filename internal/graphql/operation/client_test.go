package operation

import (
	"errors"
	"strings"
	"testing"
)

func TestAClientsSourceIsPricedAsItIsSent(t *testing.T) {
	o := options(t, `type Query { me: User } type User { id: ID, friends(first: Int = 7): [User], page(first: Int): Page }
		type Page { edges: [User], pageInfo: Info } type Info { endCursor: ID, hasNextPage: Boolean }`)
	client, analyzer := Client{o.Schema, map[string]bool{"User.drafts": true, "User.friends": true}}, NewAnalyzer(o).Metered(nil)
	cost := func(text []byte) int64 {
		analyzed, err := analyzer.Analyze(text, nil)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		price, err := analyzer.Price(analyzed, []byte(`{"n": 30}`))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return price.Cost
	}
	const fragments = `
		fragment F on User @argumentDefinitions(n: {type: "Int", defaultValue: 10}) { friends(first: $n) { id } }
		fragment G on User @argumentDefinitions(m: {type: "Int"}, on: {type: "Boolean", defaultValue: true}) { ...F @arguments(n: $m) @include(if: $on) }
		fragment Global on User { friends(first: $n) { id } }
		fragment Local on User @client { friends(first: 500) { id } }`
	for source, sent := range map[string]string{
		`...F @arguments(n: 500)`:                   `friends(first: 500) { id }`,
		`...F`:                                      `friends(first: 10) { id }`,
		`...F @arguments(n: $n) a: id`:              `friends(first: 30) { id }`,
		`...F ...G @arguments(m: 2) ...Global`:      `friends(first: 42) { id }`,
		`...G`:                                      `friends { id }`,
		`...G @arguments(m: 500, on: false)`:        `id`,
		`friends(first: 500) @client { id }`:        `id`,
		`...Local ... @client { friends { id } }`:   `id`,
		`drafts(first: 500) { id } friends { id }`:  `friends { id }`,
		`page(first: 5) @connection { edges {id} }`: `page(first: 5) { edges { id } pageInfo { endCursor } }`,
	} {
		text, err := client.Sent([]byte(`query($n: Int) { me { ` + source + ` } }` + fragments))
		if got, want := cost(text), cost([]byte(`{ me { `+sent+` } }`)); err != nil || got != want {
			t.Errorf("%s: got %d, %v, want %d:\n%s", source, got, err, want, text)
		}
	}
	if got := cost([]byte(`{ me { friends(first: 500) @client { id } } }`)); got != 501 {
		t.Errorf("a request with @client costs %d, want 501", got)
	}
	if _, err := client.Sent([]byte(`{ me { ...F @arguments(count: 1) } }` + fragments)); err == nil || !strings.Contains(err.Error(), `no argument "count"`) {
		t.Errorf("an unknown argument gave %v", err)
	}
	const endless = `{ me { ...E } } fragment E on User @argumentDefinitions(a: {type: "T"}) { ...E @arguments(a: [$a, $a]) }`
	if _, err := client.Sent([]byte(endless)); !errors.Is(err, errTooManyVariants) {
		t.Errorf("arguments without end gave %v", err)
	}
}
