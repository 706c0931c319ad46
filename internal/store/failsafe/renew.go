package failsafe

import (
	"context"
	"errors"
	"time"

	"graphquota/internal/store/counter"
)

// Renew implements counter.Store. It passes the gate, as leases that last for hours are not worth holding back.
func (s *Store) Renew(ctx context.Context, now time.Time, holder string, charges []counter.Charge) (err error) {
	if g := s.gate; g.everEnabled.Load() {
		err = g.own.Renew(ctx, now, holder, only(charges, isGated))
		for _, c := range charges {
			g.removeUnsent(holder, c)
		}
	}
	f := s.fallback
	if f.breaker.call(ctx, func() error { return f.remote().Renew(ctx, now, holder, charges) }) != nil {
		// While the store is away, what is running counts against this replica's part of the limit.
		err = errors.Join(err, f.local.Renew(ctx, now, holder, only(charges, failsLocal)))
	}
	return err
}
