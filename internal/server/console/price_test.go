package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

const pricePage = "POST /console/price"

func priceForm(query, variables string) string {
	return url.Values{"query": {query}, "variables": {variables}}.Encode()
}

func TestAPriceShowsFieldsCapsAndMistakes(t *testing.T) {
	s := start(t, quotas+inMemory)
	const sliced = "query Q($n: Int!) { items(first: $n) { id } }"
	for _, c := range []struct {
		query, variables string
		want             []string
	}{
		{sliced, `{"n": 70}`, []string{"70 cost points", "Over a cap", "!Within"}},
		{sliced, ``, []string{"needs a value for $n", "!cost points"}},
		{sliced, `{"n": null}`, []string{"needs a value for $n"}},
		{"query($n: Int! = 7) { items(first: $n) { id } }", ``, []string{"7 cost points", "Within"}},
		{"query($n: Int, $id: ID) { items(first: $n, id: $id) { id } }", ``, []string{"The price depends on $n, and"}},
		{"{\r\n  a(x: </textarea>) }", "", []string{"Line 2, column 8 of the operation"}},
		{"{ a }", "{\n  n: 1}", []string{"Line 2, column 3 of the variables"}},
		{"\ufeff" + `{"operationName": "Q", "query": "` + sliced + ` query R { a }", "variables": {"n": 30}}`, "", []string{"30 cost points"}},
		{`[{"query": "` + sliced + `", "variables": "{\"n\": 31}"}]`, "", []string{"31 cost points"}},
		{`{"query": "` + sliced + `", "variables": null}`, `{"n": 32}`, []string{"32 cost points"}},
		{`[{"query": "{a}"}, {"query": "{b}"}]`, "", []string{"a batch of 2 requests"}},
		{`{"query": "{a}",}`, "", []string{"Line 1, column 17 of the request"}},
		{`{"extensions": {"persistedQuery": {"sha256Hash": "ab"}}}`, "", []string{"only a hash"}},
	} {
		if page := s.says(pricePage, priceForm(c.query, c.variables), c.want...); strings.Count(page, "</textarea>") != 2 {
			t.Errorf("%q has become markup", c.query)
		}
	}
	s.ask("acme")
	s.expect("GET /console/accounts/acme", "", 200, "grants: true", "history: 400d")
}

func TestTheDearestFieldIsListedHoweverLateItComes(t *testing.T) {
	var query strings.Builder
	for i := range 500 {
		fmt.Fprintf(&query, "a%d: shop { owner { id } } ", i)
	}
	page := start(t, quotas+inMemory).says(pricePage, priceForm("{"+query.String()+"last { items(first: 10) { reviews(first: 90) { id } } } }", ""),
		"The dearest field is last.items.reviews. By itself it makes up 900 of the 1,911 points", "last 1 1 911 items 10 1 910 reviews dearest 90", "the 703 that cost least")
	if rows := strings.Count(page, `class="field-name"`); rows != 300 {
		t.Errorf("got %d rows, want 300", rows)
	}
}

func TestAnOperationThatCanNeverFitIsNotGreen(t *testing.T) {
	s := start(t, `version: 1
callers: {account: org}
accounts: {records: true, grants: true}
for_environment:
  points:
    by: [account]
    rules: [{cost: 100, per: 1m}]
    overrides: [{when: {tier: pro}, rules: [{cost: 1000, per: 1m}]}]
`+inMemory)
	form := priceForm("{ items(first: 500) { id } }", "")
	s.says(pricePage, form, "can never fit", "500 (over) 100", "!Within")
	s.says(pricePage, form+"&tier=pro", "Within the caps and limits", "in the tier pro")
	s.says(pricePage, form+"&account=acme", "Plan unknown", "!Within", "!never fit")
	s.expect("PUT /admin/accounts/acme", `{"tier": "free"}`, 200)
	s.says(pricePage, form+"&account=acme", "can never fit")
	s.expect("PUT /admin/grants/more", `{"account": "acme", "quota": "points", "times": 5}`, 200)
	s.says(pricePage, form+"&account=acme", "Within the caps and limits")
}

func TestAPriceIsThatOfTheRouter(t *testing.T) {
	form := priceForm("query($b: Boolean!) { shop { items(first: 40) @include(if: $b) { id } } }", `{"b": false}`)
	const doubt = "The price depends on the router"
	s := start(t, quotas+inMemory)
	s.says(pricePage, form, doubt, "Behind Apollo Router it costs 1.", "41 cost points")
	s.ask("acme")
	s.says(pricePage, form, "!"+doubt, " 1 cost points")
	s.says(pricePage, form+"&router=hive", "!"+doubt, "41 cost points")

	hive := start(t, quotas+inMemory)
	_, err := hive.Call(`{"version":1,"stage":"graphql.request","control":"continue","id":"1","method":"POST","headers":{},"body":{"query":"{a}"}}`)
	testbed.Must(t, err)
	hive.says(pricePage, form, "!"+doubt, "41 cost points")

	proxy, _ := startProxy(t, quotas+inMemory, 200)
	proxy.says(pricePage, form, "!"+doubt, "41 cost points")
}
