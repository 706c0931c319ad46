package admin

import (
	"context"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/grants"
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
	stored, err := manager.Put(ctx, time.Now(), a.accounts.Policy(), g)
	if err != nil {
		return nil, err
	}
	field, subject := stored.Subject()
	a.logger.Info("put a grant", "id", stored.ID, field, subject, "effect", stored.Effect(), "reason", stored.Reason)
	a.restate(ctx, stored.Whom().Account)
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
	a.restate(ctx, removed.Whom().Account)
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
