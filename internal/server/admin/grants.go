package admin

import (
	"context"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
)

func (a *API) manager() (*grants.Manager, error) {
	if manager := a.accounts.GrantManager(); manager != nil {
		return manager, nil
	}
	return nil, ErrGrantsOff
}

// GrantSet returns the grants with the latest changes, or as the replica last knew them if the
// store is away.
func (a *API) GrantSet(ctx context.Context) (*grants.Set, error) {
	manager, err := a.manager()
	if err != nil {
		return nil, err
	}
	return latestSet(ctx, manager.Mirror)
}

// Grants returns a page of the grants in force.
func (a *API) Grants(ctx context.Context, query grants.Query) (grants.Page, error) {
	set, err := a.GrantSet(ctx)
	if err != nil {
		return grants.Page{}, err
	}
	for _, q := range a.Policy().Quotas {
		if q.Name == query.Quota {
			query.Was = q.Was
		}
	}
	return set.List(time.Now(), query)
}

// Grant returns one grant that is in force.
func (a *API) Grant(ctx context.Context, id string) (*grants.Grant, error) {
	set, err := a.GrantSet(ctx)
	if err != nil {
		return nil, err
	}
	if g := set.Get(id); g != nil && g.InForce(time.Now()) {
		return g, nil
	}
	return nil, grants.ErrNotFound
}

// PutGrant makes or replaces a grant. One without an ID gets one from its content.
func (a *API) PutGrant(ctx context.Context, g grants.Grant) (*grants.Grant, error) {
	manager, err := a.manager()
	if err != nil {
		return nil, err
	}
	replaced := manager.Set().Get(g.ID)
	stored, err := manager.Put(ctx, time.Now(), a.accounts.Policy(), g)
	if err != nil {
		return nil, err
	}
	field, subject := stored.Subject()
	a.logger.Info("put a grant", "id", stored.ID, field, subject, "effect", stored.Effect(), "reason", stored.Reason)
	a.restateFor(ctx, stored, replaced)
	return stored, nil
}

// RemoveGrant ends a grant, and returns it.
func (a *API) RemoveGrant(ctx context.Context, id, reason string) (*grants.Grant, error) {
	manager, err := a.manager()
	if err != nil {
		return nil, err
	}
	removed, err := manager.Remove(ctx, time.Now(), id, reason)
	if err != nil {
		return nil, err
	}
	a.logger.Info("removed a grant", "id", id, "reason", reason)
	a.restateFor(ctx, removed)
	return removed, nil
}

// SyncGrants puts a list of grants, and if it is for a set, removes that set's other grants.
func (a *API) SyncGrants(ctx context.Context, batch grants.Batch) (mirror.Summary, error) {
	manager, err := a.manager()
	if err != nil {
		return mirror.Summary{}, err
	}
	// Once begun, a sync is finished even if the operator hangs up.
	summary, err := manager.Sync(context.WithoutCancel(ctx), time.Now(), a.accounts.Policy(), batch)
	if err == nil && !batch.DryRun {
		a.logger.Info("put a list of grants", "set", batch.Set, "added", summary.Added, "changed", summary.Changed, "removed", summary.Removed)
	}
	a.restateAfter(batch.SyncOptions, summary)
	return summary, err
}

// Audit returns a page of the audit log.
func (a *API) Audit(ctx context.Context, query audit.Query) (audit.Page, error) {
	log := a.accounts.Audit()
	if log == nil {
		return audit.Page{}, ErrGrantsOff
	}
	return log.Read(ctx, query)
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
