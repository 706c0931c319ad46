package admin

import (
	"cmp"
	_ "embed" // The OpenAPI document is embedded.
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/input"
	"graphquota/internal/limiter"
)

//go:embed openapi.json
var openAPI json.RawMessage

type route struct {
	method, path string
	// parameters lists those of the query. Any other is refused, so that a misspelled filter is noticed.
	parameters []string
	serve      func(*exchange) error
}

var lookupParameters = []string{"caller", "account", "ip", "anonymous", "tier", "claim", "context", "operation", "subgraph", "quota", "rule"}

var routes = []route{
	{http.MethodGet, "/admin/usage", []string{"top", "by", "quota", "subgraph"}, returning((*exchange).usage)},
	{http.MethodGet, "/admin/activity", []string{"account", "caller", "ip"}, returning((*exchange).activity)},
	{http.MethodGet, "/admin/names", []string{"search", "limit"}, returning((*exchange).find)},
	{http.MethodGet, "/admin/balances", lookupParameters, returning((*exchange).balances)},
	{http.MethodPost, "/admin/reset", slices.Concat(lookupParameters, []string{"reason", "id"}), returning((*exchange).reset)},

	{http.MethodGet, "/admin/grants", []string{"account", "caller", "ip", "quota", "set", "search", "after", "limit"}, returning((*exchange).listGrants)},
	{http.MethodPost, "/admin/grants", nil, returning((*exchange).putGrant)},
	{http.MethodGet, "/admin/grants/{id}", nil, returning((*exchange).getGrant)},
	{http.MethodPut, "/admin/grants/{id}", nil, returning((*exchange).putGrant)},
	{http.MethodDelete, "/admin/grants/{id}", []string{"reason"}, returning((*exchange).removeGrant)},
	{http.MethodPut, "/admin/sets/{set}", []string{"dry_run", "force"}, returning((*exchange).putGrants)},
	{http.MethodPost, "/admin/import/grants", []string{"dry_run"}, returning((*exchange).putGrants)},
	{http.MethodGet, "/admin/export/grants", []string{"set"}, (*exchange).exportGrants},
	{http.MethodGet, "/admin/audit", []string{"account", "caller", "kind", "search", "after", "limit"}, returning((*exchange).audit)},

	{http.MethodGet, "/admin/accounts", []string{"tier", "search", "after", "limit"}, returning((*exchange).listRecords)},
	{http.MethodPut, "/admin/accounts", []string{"dry_run", "force"}, returning((*exchange).syncRecords)},
	{http.MethodGet, "/admin/accounts/{name}", nil, returning((*exchange).getRecord)},
	{http.MethodPut, "/admin/accounts/{name}", nil, returning((*exchange).putRecord)},
	{http.MethodPatch, "/admin/accounts/{name}", nil, returning((*exchange).putRecord)},
	{http.MethodDelete, "/admin/accounts/{name}", []string{"reason"}, returning((*exchange).removeRecord)},
	{http.MethodGet, "/admin/export/accounts", nil, (*exchange).exportRecords},

	{http.MethodGet, "/admin/history", []string{"account", "from", "to"}, returning((*exchange).history)},
	{http.MethodGet, "/admin/export/history", []string{"from", "to", "format"}, (*exchange).exportHistory},
	{http.MethodGet, "/admin/statements", []string{"account", "from", "to", "format"}, (*exchange).statements},
	{http.MethodPost, "/admin/import/usage", nil, returning((*exchange).importUsage)},

	{http.MethodGet, "/admin/status", nil, returning(func(x *exchange) (accounts.Status, error) { return x.api.Status(), nil })},
	{http.MethodGet, "/admin/openapi.json", nil, returning(func(*exchange) (json.RawMessage, error) { return openAPI, nil })},
}

// number reads a parameter that is a number from 1 up.
func (x *exchange) number(name string, otherwise, most int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(x.query.Get(name), strconv.Itoa(otherwise)))
	switch {
	case err != nil || n < 1:
		return 0, input.Invalid(name, "must be a number from 1 up")
	case n > most:
		return 0, input.Invalid(name, "must be at most %d", most)
	default:
		return n, nil
	}
}

func (x *exchange) balances() (limiter.Balances, error) {
	lookup, err := ParseLookup(x.query)
	if err != nil {
		return limiter.Balances{}, err
	}
	return x.api.Balances(x.request.Context(), lookup)
}
