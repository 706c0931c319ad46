package admin

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
)

// This file has what the routes of grants and of records share.

const (
	// refreshTimeout is how long a read waits for the latest changes before it uses what the replica has.
	refreshTimeout = time.Second
	// MaxSyncBody bounds the body of a sync or an import of grants or records, which is never held whole.
	MaxSyncBody = 256 << 20
)

func latestSet[S, T any](ctx context.Context, m *mirror.Mirror[S, T]) (*S, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	if err := m.Refresh(ctx, time.Now()); err != nil && !m.Status().Loaded {
		return nil, fmt.Errorf("this replica has not yet loaded the %s: %w", m.Name(), err)
	}
	return m.Set(), nil
}

func (x *exchange) flag(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(x.query.Get(name), "false"))
	if err != nil {
		return false, input.Invalid(name, "must be true or false")
	}
	return on, nil
}

// putList gives put the list in the request's body. One list is put at a time.
func putList[T any](x *exchange, form *input.Form[T], put func(input.List[T], mirror.SyncOptions) (mirror.Summary, error)) (mirror.Summary, error) {
	dryRun, badDryRun := x.flag("dry_run")
	force, badForce := x.flag("force")
	if err := cmp.Or(badDryRun, badForce); err != nil {
		return mirror.Summary{}, err
	}
	if x.request.ContentLength > MaxSyncBody {
		return mirror.Summary{}, tooLarge(MaxSyncBody)
	}
	if err := x.lists.Acquire(x.request.Context(), 1); err != nil {
		return mirror.Summary{}, err
	}
	defer x.lists.Release(1)
	summary, err := put(form.Stream(http.MaxBytesReader(x.w, x.request.Body, MaxSyncBody)), mirror.SyncOptions{DryRun: dryRun, Force: force})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = tooLarge(MaxSyncBody)
	}
	return summary, err
}

// writeList streams an export.
func writeList[T any](w http.ResponseWriter, name string, items iter.Seq[*T]) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	out, separator := bufio.NewWriter(w), ""
	fmt.Fprintf(out, "{%q:[", name)
	for item := range items {
		text, _ := json.Marshal(item) // It was read from JSON.
		if _, err := fmt.Fprintf(out, "%s%s", separator, text); err != nil {
			return
		}
		separator = ","
	}
	fmt.Fprint(out, "]}\n")
	_ = out.Flush() // It fails only if the client has gone.
}
