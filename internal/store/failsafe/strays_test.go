package failsafe_test

import (
	"testing"
	"time"

	"graphquota/internal/store/counter"
)

func TestNoLeaseOutlastsItsRequestAfterAnOutage(t *testing.T) {
	for name, onFailure := range map[string]counter.OnFailure{"open": counter.FailOpen, "local": counter.FailLocal, "closed": counter.FailClosed} {
		rule := &counter.Rule{ID: "lease", Algorithm: counter.Lease, Limit: 1, Per: time.Minute, OnFailure: onFailure}
		t.Run(name+"/the charge's reply is lost", func(t *testing.T) {
			simulate(t, 0, func(r *rig) {
				r.remote.set(losingReplies)
				lease := r.take(charge(rule, 1))[0]
				r.remote.set(healthy)
				expect(r, "spent", lease.Spent, onFailure != counter.FailClosed)
				if pass(2 * time.Second); lease.Spent {
					expect(r, "held while the request runs", r.stored(rule), 1)
					r.giveBack("holder", lease)
				}
				expect(r, "held afterwards", r.stored(rule), 0)
			})
		})
		t.Run(name+"/the request ends during the outage", func(t *testing.T) {
			simulate(t, 0, func(r *rig) {
				lease := r.take(charge(rule, 1))[0]
				r.remote.set(refusing)
				r.giveBack("holder", lease)
				pass(3 * time.Second)
				r.remote.set(healthy)
				pass(2 * time.Second)
				expect(r, "held afterwards", r.stored(rule), 0)
			})
		})
	}
}
