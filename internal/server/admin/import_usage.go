package admin

import (
	"context"
	"encoding/json"
	"fmt"

	"graphquota/internal/accounts/input"
	"graphquota/internal/store/ledger"
)

// UnwrittenUse is the entries that sidecars logged as they stopped.
type UnwrittenUse struct {
	Entries []string `json:"entries"`
}

// Imported says what became of unwritten use.
type Imported struct {
	Entries int `json:"entries"`
	// Added counts the entries that the store lacked.
	Added int `json:"added"`
}

// ImportUsage adds unwritten use to the ledger. It can be repeated.
func (a *API) ImportUsage(ctx context.Context, use UnwrittenUse) (Imported, error) {
	all := make([]ledger.Unwritten, len(use.Entries))
	for i, text := range use.Entries {
		var err error
		if all[i], err = ledger.ParseUnwritten(text); err != nil {
			return Imported{}, input.Invalid(fmt.Sprintf("entries[%d]", i), "%v", err)
		}
	}
	store := a.accounts.Importer()
	if store == nil {
		return Imported{}, input.Invalid("entries", "this sidecar's policy names no Valkey or Redis to add them to")
	}
	added, err := ledger.Import(ctx, store, all)
	a.logger.Info("imported unwritten use", "entries", len(all), "added", added, "done", err == nil)
	if err != nil {
		return Imported{}, fmt.Errorf("the store did not confirm every entry, so import them again: %w", err)
	}
	return Imported{len(all), added}, nil
}

func (x *exchange) importUsage() (Imported, error) {
	if err := x.lists.Acquire(x.request.Context(), 1); err != nil {
		return Imported{}, err
	}
	defer x.lists.Release(1)
	body, err := x.body(MaxListBody)
	if err != nil {
		return Imported{}, err
	}
	var use UnwrittenUse
	if json.Unmarshal(body, &use) != nil || use.Entries == nil {
		return Imported{}, input.Invalid("body", "must be a JSON object with a list of text under entries")
	}
	return x.api.ImportUsage(x.request.Context(), use)
}
