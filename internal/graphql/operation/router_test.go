package operation

import (
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

func TestEachRouterIsTrustedAsFarAsItCanBe(t *testing.T) {
	type figures struct{ cost, measured, emails int64 }
	o := options(t, shop)
	o.Fields = []string{"User.email"}
	a, variables := NewAnalyzer(o), jsonscan.Value(`{"yes":true}`)
	for _, c := range []struct {
		text, data   string
		apollo, hive figures
	}{
		{`{ me { id } users @skip(if: true) { email } }`, `{"me":{}}`, figures{1, 1, 0}, figures{1, 1, 0}},
		{`query($yes: Boolean!) { me { id } users @skip(if: $yes) { email } }`, `{"me":{}}`, figures{1, 1, 0}, figures{31, 31, 10}},
		{`query($yes: Boolean!) { ... @include(if: $yes) { users { email } } }`, `{"users":[]}`, figures{30, 1, 10}, figures{30, 30, 10}},
		{`query($yes: Boolean!) { ...F users @include(if: false) { email } } fragment F on Query { me @include(if: $yes) { id } }`, `{"me":{}}`, figures{31, 31, 10}, figures{31, 31, 10}},
		{`{ me { posts { id } } users { id } }`, `{"me":null,"users":[null,{}]}`, figures{21, 1, 0}, figures{21, 13, 0}},
		{`{ search(first: 5) { ... on User { posts { id } } } }`, `{"search":[{}]}`, figures{55, 1, 0}, figures{55, 1, 0}},
	} {
		for router, want := range []figures{Apollo: c.apollo, Hive: c.hive} {
			operation, err := a.Metered(nil).Behind(Router(router)).Analyze([]byte(c.text), nil)
			if err != nil {
				t.Fatal(err)
			}
			price := priceOf(operation, variables)
			got := figures{cost: price.Cost, measured: measureOf(operation, variables, jsonscan.Value(c.data), false)}
			for _, use := range price.Uses {
				got.emails += use.Count
			}
			if got != want {
				t.Errorf("%s behind router %d: got %+v, want %+v", c.text, router, got, want)
			}
		}
	}
}
