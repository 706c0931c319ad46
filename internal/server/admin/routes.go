package admin

import (
	"cmp"
	_ "embed" // The OpenAPI document is embedded.
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/grants"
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
	{http.MethodPut, "/admin/sets/{set}", []string{"dry_run"}, returning((*exchange).putList)},
	{http.MethodPost, "/admin/import/grants", []string{"dry_run"}, returning((*exchange).putList)},
	{http.MethodGet, "/admin/export/grants", []string{"set"}, returning((*exchange).exportGrants)},
	{http.MethodGet, "/admin/audit", []string{"account", "caller", "search", "after", "limit"}, returning((*exchange).audit)},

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
		return 0, grants.Invalid(name, "must be a number from 1 up")
	case n > most:
		return 0, grants.Invalid(name, "must be at most %d", most)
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

func (x *exchange) listGrants() (grants.Page, error) {
	limit, err := x.number("limit", grants.DefaultPage, grants.MaxPage)
	if err != nil {
		return grants.Page{}, err
	}
	get := x.query.Get
	return x.api.Grants(x.request.Context(), grants.Query{
		Account: get("account"), Caller: get("caller"), IP: get("ip"), Quota: get("quota"), Set: get("set"),
		Search: get("search"), After: get("after"), Limit: limit,
	})
}

func (x *exchange) getGrant() (*grants.Grant, error) {
	return x.api.Grant(x.request.Context(), x.request.PathValue("id"))
}

func (x *exchange) putGrant() (*grants.Grant, error) {
	body, err := x.body(maxBody)
	if err != nil {
		return nil, err
	}
	g, err := grants.Decode(body)
	if err != nil {
		return nil, err
	}
	if id := x.request.PathValue("id"); id != "" {
		if g.ID != "" && g.ID != id {
			return nil, grants.Invalid("id", "%.128q differs from the id in the path", g.ID)
		}
		g.ID = id
	}
	return x.api.PutGrant(x.request.Context(), g)
}

func (x *exchange) removeGrant() (*grants.Grant, error) {
	if err := x.readParametersFromBody("reason"); err != nil {
		return nil, err
	}
	return x.api.RemoveGrant(x.request.Context(), x.request.PathValue("id"), x.query.Get("reason"))
}

// putList serves both a sync, whose path names a set, and an import.
func (x *exchange) putList() (grants.Summary, error) {
	batch := grants.Batch{Set: x.request.PathValue("set")}
	if x.query.Has("dry_run") {
		var err error
		if batch.DryRun, err = strconv.ParseBool(x.query.Get("dry_run")); err != nil {
			return grants.Summary{}, grants.Invalid("dry_run", "must be true or false")
		}
	}
	if err := x.lists.Acquire(x.request.Context(), 1); err != nil {
		return grants.Summary{}, err
	}
	defer x.lists.Release(1)
	body, err := x.body(MaxListBody)
	if err != nil {
		return grants.Summary{}, err
	}
	file := grants.File{Data: body}
	if batch.Grants, err = file.Grants(); err != nil {
		return grants.Summary{}, err
	}
	summary, err := x.api.SyncGrants(x.request.Context(), batch)
	if invalid, ok := errors.AsType[*grants.InvalidError](err); ok {
		file.Locate(invalid.Problems)
	}
	return summary, err
}

func (x *exchange) exportGrants() (GrantList, error) {
	return x.api.ExportGrants(x.request.Context(), x.query.Get("set"))
}

func (x *exchange) audit() (grants.AuditPage, error) {
	limit, err := x.number("limit", grants.DefaultPage, grants.MaxPage)
	if err != nil {
		return grants.AuditPage{}, err
	}
	get := x.query.Get
	return x.api.Audit(x.request.Context(), grants.AuditQuery{
		Account: get("account"), Caller: get("caller"), Search: get("search"), After: get("after"), Limit: limit,
	})
}

func (x *exchange) history() (History, error) {
	days, err := ParseDays(x.query)
	if err != nil {
		return History{}, err
	}
	return x.api.History(x.request.Context(), x.query.Get("account"), days)
}
