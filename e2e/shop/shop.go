// Package shop is a small GraphQL server, for the demo and for the tests of the e2e scripts. It serves a part of
// the test graph, and fetches its prices from a second server, as a gateway would. It knows nothing of graphquota
// but the header that it forwards.
package shop

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/graph-gophers/graphql-go"
	"github.com/graph-gophers/graphql-go/relay"

	"graphquota/internal/caller"
	"graphquota/internal/caller/bearer"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/router/inflight"
	"graphquota/internal/testbed"
)

const (
	shopSchema = `
		type Query { products(first: Int = 10): [Product!]!  rate(currency: String!): Float }
		type Product { id: ID!  name: String!  price: Float  related(first: Int = 3): [Product!]! }`
	pricingSchema = `type Query { rate(currency: String!): Float! }`
	// pricingName is the second server's name in a policy.
	pricingName = "legacy_pricing"
)

var catalog = []string{"Kettle", "Teapot", "Mug", "Tray", "Whisk"}

// Start runs a shop until t ends, with a sidecar in front of it and between it and its prices. It accepts the tokens of
// a development key set. startSidecar is given the flags of `serve`. Start returns the URL that clients call.
func Start(t testbed.T, keySet string, startSidecar func(flags ...string) *testbed.Sidecar) string {
	t.Helper()
	front, behind := testbed.FreeAddress(t), testbed.FreeAddress(t)
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	pricingURL := serve(&relay.Handler{Schema: graphql.MustParseSchema(pricingSchema, &pricing{})})
	graph := &relay.Handler{Schema: graphql.MustParseSchema(shopSchema, &query{}, graphql.UseFieldResolvers())}
	shopURL := serve(authenticated(t, keySet, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		prices := &pricingClient{url: "http://" + behind + inflight.SubgraphsPath + pricingName, request: r}
		prices.price = sync.OnceValues(func() (*float64, error) { return prices.rate("USD") })
		graph.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), pricingKey{}, prices)))
	})))
	startSidecar("--proxy-listen", front, "--upstream", shopURL, "--listen", behind, "--subgraph", pricingName+"="+pricingURL)
	return "http://" + front + "/graphql"
}

// authenticated turns away a request whose token does not verify.
func authenticated(t testbed.T, keySet string, next http.Handler) http.Handler {
	tokens := bearer.New(caller.Provider{JWKS: keySet, Issuers: []string{devtoken.Issuer}, Audiences: []string{devtoken.Audience}, Algorithms: []string{"ES256"}})
	testbed.Must(t, tokens.Refresh(context.Background()))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if authorization := r.Header.Get("Authorization"); authorization != "" {
			if claims, _ := tokens.Verify(r.Context(), authorization, time.Now(), time.Time{}); !claims.Present() {
				w.WriteHeader(http.StatusUnauthorized)
				fmt.Fprint(w, `{"errors":[{"message":"The token does not verify.","extensions":{"code":"AUTH_ERROR"}}]}`)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

type (
	page     struct{ First int32 }
	currency struct{ Currency string }
)

type pricing struct{}

func (*pricing) Rate(currency) float64 { return 1 }

type query struct{}

func (*query) Products(args page) (products []*product) {
	for i, name := range catalog[:min(max(int(args.First), 0), len(catalog))] {
		products = append(products, &product{graphql.ID(strconv.Itoa(i)), name})
	}
	return products
}

func (*query) Rate(ctx context.Context, args currency) (*float64, error) {
	return pricingOf(ctx).rate(args.Currency)
}

type product struct {
	ID   graphql.ID
	Name string
}

func (*product) Price(ctx context.Context) (*float64, error) { return pricingOf(ctx).price() }

func (*product) Related(args page) []*product { return new(query).Products(args) }

// pricingClient makes the fetches of one request. All its products share one.
type pricingClient struct {
	url     string
	request *http.Request
	price   func() (*float64, error)
}

type pricingKey struct{}

func pricingOf(ctx context.Context) *pricingClient { return ctx.Value(pricingKey{}).(*pricingClient) }

func (c *pricingClient) rate(currency string) (*float64, error) {
	body := `{"query":"query($currency: String!) { rate(currency: $currency) }","variables":{"currency":` + testbed.Quote(currency) + "}}"
	fetch, err := http.NewRequestWithContext(c.request.Context(), http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	fetch.Header.Set("Content-Type", "application/json")
	fetch.Header.Set(inflight.Header, c.request.Header.Get(inflight.Header))
	response, err := http.DefaultClient.Do(fetch)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", pricingName, response.Status)
	}
	var answer struct{ Data struct{ Rate *float64 } }
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Data.Rate, err
}
