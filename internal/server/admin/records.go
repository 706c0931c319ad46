package admin

import (
	"context"
	"net/http"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
	"graphquota/internal/caller"
)

// RecordSet returns the records with the latest changes, or as the replica last knew them if the store is away.
func (a *API) RecordSet(ctx context.Context) (*records.Set, error) {
	manager := a.accounts.RecordManager()
	if manager == nil {
		return nil, ErrRecordsOff
	}
	return latestSet(ctx, manager.Mirror)
}

// Record returns the record of an account, as an operator writes its name.
func (a *API) Record(ctx context.Context, account string) (*records.Record, error) {
	set, err := a.RecordSet(ctx)
	if err != nil {
		return nil, err
	}
	if r := set.Get(input.AccountNamed(account)); r != nil {
		return r, nil
	}
	return nil, records.ErrNotFound
}

// ApplyRecord gives a caller that an operator looks up what its account's record says, and reports whether
// there is one. A caller whose name is that of an API key becomes that key's.
func (a *API) ApplyRecord(c *caller.Caller) bool {
	return a.accounts.Records().Describe(c, caller.NewResolver(a.Policy().CallerSettings()))
}

// changeRecord makes one change, and logs it.
func (a *API) changeRecord(ctx context.Context, message string, change func(*records.Manager) (*records.Record, error)) (*records.Record, error) {
	manager := a.accounts.RecordManager()
	if manager == nil {
		return nil, ErrRecordsOff
	}
	r, err := change(manager)
	if err != nil {
		return nil, err
	}
	a.logger.Info(message, "account", r.Account, "tier", r.Tier, "keys", r.KeyNames())
	a.restate(ctx, r.ID())
	return r, nil
}

// PutRecord makes or replaces a record.
func (a *API) PutRecord(ctx context.Context, r records.Record) (*records.Record, error) {
	return a.changeRecord(ctx, "put a record", func(m *records.Manager) (*records.Record, error) { return m.Put(ctx, time.Now(), a.Policy(), r) })
}

// PatchRecord changes part of a record, or makes it.
func (a *API) PatchRecord(ctx context.Context, patch records.Patch) (*records.Record, error) {
	return a.changeRecord(ctx, "put a record", func(m *records.Manager) (*records.Record, error) { return m.Patch(ctx, time.Now(), a.Policy(), patch) })
}

// RemoveRecord removes a record with its keys, and returns it.
func (a *API) RemoveRecord(ctx context.Context, account, reason string) (*records.Record, error) {
	return a.changeRecord(ctx, "removed a record", func(m *records.Manager) (*records.Record, error) {
		return m.Remove(ctx, time.Now(), input.AccountNamed(account), reason)
	})
}

// SyncRecords makes all records equal to a list.
func (a *API) SyncRecords(ctx context.Context, list input.List[records.Record], options mirror.SyncOptions) (mirror.Summary, error) {
	manager := a.accounts.RecordManager()
	if manager == nil {
		return mirror.Summary{}, ErrRecordsOff
	}
	// Once begun, a sync is finished even if the operator hangs up.
	summary, err := manager.Sync(context.WithoutCancel(ctx), time.Now(), a.Policy(), list, options)
	if err == nil && !options.DryRun {
		a.logger.Info("synced the records", "added", summary.Added, "changed", summary.Changed, "removed", summary.Removed)
	}
	a.restateAfter(options, summary)
	return summary, err
}

func (x *exchange) listRecords() (records.Page, error) {
	limit, err := x.number("limit", input.DefaultPage, input.MaxPage)
	if err != nil {
		return records.Page{}, err
	}
	set, err := x.api.RecordSet(x.request.Context())
	if err != nil {
		return records.Page{}, err
	}
	return set.List(records.Query{Tier: x.query.Get("tier"), Search: x.query.Get("search"), After: x.query.Get("after"), Limit: limit})
}

func (x *exchange) getRecord() (*records.Record, error) {
	return x.api.Record(x.request.Context(), x.request.PathValue("name"))
}

// putRecord serves both PUT and PATCH.
func (x *exchange) putRecord() (*records.Record, error) {
	body, err := x.body(maxBody)
	if err != nil {
		return nil, err
	}
	var patch records.Patch
	if x.request.Method == http.MethodPatch {
		patch, err = records.PatchForm.Decode(body)
	} else {
		patch.Record, err = records.Form.Decode(body)
	}
	name := x.request.PathValue("name")
	switch {
	case err != nil:
		return nil, err
	case patch.Account != "" && patch.ID() != input.AccountNamed(name):
		return nil, input.Invalid("account", "%.128q differs from the name in the path", patch.Account)
	}
	if patch.Account = name; x.request.Method == http.MethodPatch {
		return x.api.PatchRecord(x.request.Context(), patch)
	}
	return x.api.PutRecord(x.request.Context(), patch.Record)
}

func (x *exchange) removeRecord() (*records.Record, error) {
	if err := x.readParametersFromBody("reason"); err != nil {
		return nil, err
	}
	return x.api.RemoveRecord(x.request.Context(), x.request.PathValue("name"), x.query.Get("reason"))
}

func (x *exchange) syncRecords() (mirror.Summary, error) {
	return putList(x, records.Form, func(list input.List[records.Record], options mirror.SyncOptions) (mirror.Summary, error) {
		return x.api.SyncRecords(x.request.Context(), list, options)
	})
}

func (x *exchange) exportRecords() error {
	set, err := x.api.RecordSet(x.request.Context())
	if err == nil {
		writeList(x.w, records.Form.List, set.Export())
	}
	return err
}
