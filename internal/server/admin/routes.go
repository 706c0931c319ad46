package admin

import (
	"cmp"
	_ "embed" // The OpenAPI document is embedded.
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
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

// grantPage says in its body too when it is out of date, since scripts seldom read headers.
type grantPage struct {
	grants.Page
	StaleSince time.Time `json:"stale_since,omitzero"`
}

func (x *exchange) listGrants() (grantPage, error) {
	limit, err := x.number("limit", input.DefaultPage, input.MaxPage)
	if err != nil {
		return grantPage{}, err
	}
	get := x.query.Get
	page, err := x.api.Grants(x.request.Context(), grants.Query{
		Account: get("account"), Caller: get("caller"), IP: get("ip"), Quota: get("quota"), Set: get("set"),
		Search: get("search"), After: get("after"), Limit: limit,
	})
	return grantPage{page, x.api.StaleSince()}, err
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
			return nil, input.Invalid("id", "%.128q differs from the id in the path", g.ID)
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

// putGrants serves both a sync, whose path names a set, and an import.
func (x *exchange) putGrants() (mirror.Summary, error) {
	return putList(x, grants.Form, func(list input.List[grants.Grant], options mirror.SyncOptions) (mirror.Summary, error) {
		return x.api.SyncGrants(x.request.Context(), grants.Batch{Grants: list, Set: x.request.PathValue("set"), SyncOptions: options})
	})
}

func (x *exchange) exportGrants() error {
	set, err := x.api.GrantSet(x.request.Context())
	if err == nil {
		writeList(x.w, grants.Form.List, set.Export(time.Now(), x.query.Get("set")))
	}
	return err
}

func (x *exchange) audit() (audit.Page, error) {
	limit, err := x.number("limit", input.DefaultPage, input.MaxPage)
	if err != nil {
		return audit.Page{}, err
	}
	get := x.query.Get
	return x.api.Audit(x.request.Context(), audit.Query{
		Account: get("account"), Caller: get("caller"), Kind: get("kind"), Search: get("search"), After: get("after"), Limit: limit,
	})
}

func (x *exchange) history() (History, error) {
	days, err := ParseDays(x.query)
	if err != nil {
		return History{}, err
	}
	return x.api.History(x.request.Context(), x.query.Get("account"), days)
}
