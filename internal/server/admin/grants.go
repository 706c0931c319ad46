package admin

import (
	"context"
	"fmt"
	"time"

	"graphquota/internal/accounts/grants"
)

// refreshTimeout is how long a read waits for the latest changes before it uses what the replica has.
const refreshTimeout = time.Second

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
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	if err := manager.Refresh(ctx, time.Now()); err != nil && !manager.Status().Loaded {
		return nil, fmt.Errorf("this replica has not yet loaded the grants: %w", err)
	}
	return manager.Set(), nil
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

// GrantList is the body of an export, and of a sync or an import.
type GrantList struct {
	Grants []*grants.Grant `json:"grants"`
}

// ExportGrants returns the grants in force of one set, or all if set is empty, oldest first.
func (a *API) ExportGrants(ctx context.Context, set string) (GrantList, error) {
	all, err := a.GrantSet(ctx)
	return GrantList{all.Export(time.Now(), set)}, err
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
	return removed, nil
}

// SyncGrants puts a list of grants, and if it is for a set, removes that set's other grants.
func (a *API) SyncGrants(ctx context.Context, batch grants.Batch) (grants.Summary, error) {
	manager, err := a.manager()
	if err != nil {
		return grants.Summary{}, err
	}
	// Once begun, a sync is finished even if the operator hangs up.
	summary, err := manager.Sync(context.WithoutCancel(ctx), time.Now(), a.accounts.Policy(), batch)
	if err == nil && !batch.DryRun {
		a.logger.Info("put a list of grants", "set", batch.Set, "added", summary.Added, "changed", summary.Changed, "removed", summary.Removed)
	}
	return summary, err
}

// Audit returns a page of the audit log.
func (a *API) Audit(ctx context.Context, query grants.AuditQuery) (grants.AuditPage, error) {
	manager, err := a.manager()
	if err != nil {
		return grants.AuditPage{}, err
	}
	return manager.Audit(ctx, query)
}
