package replay

import (
	"context"
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/store/counter"
)

// thisReplica is the one engine's name for itself. It plays whichever replica made the current record.
const thisReplica = "\x00this"

// withReplicaRenamed returns a ticket in which the receipts for one replica's memory have another's name.
func withReplicaRenamed(t admission.Ticket, from, to string) admission.Ticket {
	t.RequestReceipts, t.EntryReceipts = renamed(t.RequestReceipts, from, to), renamed(t.EntryReceipts, from, to)
	return t
}

func renamed(receipts []limiter.Receipt, from, to string) []limiter.Receipt {
	receipts = slices.Clone(receipts)
	for i := range receipts {
		if receipts[i].Instance == from && from != "" {
			receipts[i].Instance = to
		}
	}
	return receipts
}

// replicaStore gives each replica counts of its own inside one store, so that a single capacity bounds
// them however many replicas there were.
type replicaStore struct {
	counter.LocalStore
	replica string
}

func (s *replicaStore) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	defer s.qualify(charges)()
	return s.LocalStore.Take(ctx, now, holder, charges)
}

func (s *replicaStore) Return(ctx context.Context, now time.Time, token string, charges []counter.Charge) error {
	defer s.qualify(charges)()
	return s.LocalStore.Return(ctx, now, token, charges)
}

func (s *replicaStore) Renew(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	defer s.qualify(charges)()
	return s.LocalStore.Renew(ctx, now, holder, charges)
}

func (s *replicaStore) Undo(now time.Time, holder string, charges []counter.Charge) {
	defer s.qualify(charges)()
	s.LocalStore.Undo(now, holder, charges)
}

// qualify puts the replica's name before each subject, until restore is called.
func (s *replicaStore) qualify(charges []counter.Charge) (restore func()) {
	for i := range charges {
		charges[i].Subject = s.replica + "\x00" + charges[i].Subject
	}
	return func() {
		for i := range charges {
			charges[i].Subject = charges[i].Subject[len(s.replica)+1:]
		}
	}
}
