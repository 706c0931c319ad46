package valkey

import (
	"context"
	"errors"
	"fmt"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

// Store is a counter.Store. Its calls share their round trips, so a context cannot end one early:
// the timeout does.
//
// A call fails with counter.ErrBusy if the server is not to blame, and with a [counter.PartialError]
// if only some nodes of a cluster are.
type Store struct {
	*transport.Client
	prefix, ledgerPrefix string
	refusals             *refusals
	// backlog has what waits to be written to the ledger. It is ownBacklog until UseBacklog is called.
	backlog, ownBacklog *ledger.Backlog
	// clock replaces the server's, in tests.
	clock func() int64
}

var _ counter.Store = (*Store)(nil)

// New returns a store that connects when it is first used, or at Connect.
func New(o transport.Options) (s *Store, err error) {
	s = &Store{prefix: keyPrefix(o.Prefix, keyVersion), ledgerPrefix: keyPrefix(o.Prefix, ledgerVersion), ownBacklog: ledger.NewBacklog()}
	s.backlog = s.ownBacklog
	s.backlog.Use(s)
	s.refusals = &refusals{store: s}
	if s.Client, err = transport.New(o, s.pack); err != nil {
		return nil, err
	}
	return s, nil
}

// Backlog has the use that waits to be written to the ledger.
func (s *Store) Backlog() *ledger.Backlog { return s.backlog }

// UseBacklog gives a store that has not been used a backlog that will outlast it.
func (s *Store) UseBacklog(b *ledger.Backlog) { s.backlog = b }

// UseClock gives a store that has not been used a simulated clock, of Unix microseconds, in place of the server's.
func (s *Store) UseClock(clock func() int64) { s.clock = clock }

// Key spells PREFIX:v1:{TAG}:NAME, for other packages' scripts and commands. Keys with one tag are on one
// node, so one script can use them together. The tag may be any text. Start the name with a dot, which no
// rule's ID has.
func (s *Store) Key(tag, name string) string {
	return string(appendKey(nil, s.prefix, countID{rule: name, subject: tag}))
}

// Take implements counter.Store.
func (s *Store) Take(_ context.Context, _ time.Time, holder string, charges []counter.Charge) error {
	if len(charges) > maxSetSize {
		return fmt.Errorf("valkey: %w: %d charges in one call, and the most is %d", counter.ErrBusy, len(charges), maxSetSize)
	}
	if len(charges) == 0 || s.Recall(charges) {
		return nil
	}
	return s.takeWithMonths(holder, charges)
}

// Lookup is for [counter.Lookup]. Unlike Take, it never answers from a copy, so it shows the present.
func (s *Store) Lookup(_ context.Context, _ time.Time, charges []counter.Charge) error {
	return s.takeWithMonths("", charges)
}

// Recall answers charges without a round trip, and reports true, if counts read within the last
// second show that none of them would be spent. Take tries it first. Call it before Take to tell
// such an answer, which says nothing of the server's health, from the server's own.
func (s *Store) Recall(charges []counter.Charge) bool { return s.refusals.answer(charges) }

// Return implements counter.Store. A large set that is still waiting at the timeout is sent later.
func (s *Store) Return(_ context.Context, _ time.Time, token string, charges []counter.Charge) error {
	r := s.request(giveBack, token, outsideLedger(charges))
	if len(charges)*(1+slotWeight) <= largeWeight {
		if len(r.charges) == len(charges) {
			return s.do(r)
		}
		written := s.backlog.AddNow(counter.Reversals(token, charges)...)
		if err := s.do(r); err != nil {
			return err
		}
		return awaitLedger(written, r.deadline)
	}
	_, err := s.startGivingBack(giveBack, token, charges).wait(r.deadline)
	return err
}

// Renew implements counter.Store.
func (s *Store) Renew(_ context.Context, _ time.Time, holder string, charges []counter.Charge) error {
	return s.do(s.request(renew, holder, charges))
}

// Reset implements counter.Store.
func (s *Store) Reset(ctx context.Context, charges []counter.Charge) error {
	if err := s.do(s.request(reset, "", outsideLedger(charges))); err != nil {
		return err
	}
	for i := range charges {
		if c := &charges[i]; c.Rule.Monthly() {
			if _, err := s.record(ctx, recording{action: forgiveUse}, []counter.Entry{c.Entry()}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Replicas says that self is alive for the next ttl, and returns how many replicas are.
func (s *Store) Replicas(_ context.Context, self string, ttl time.Duration) (int, error) {
	charges := replicaLease(ttl)
	if err := s.do(s.request(renew, self, charges)); err != nil {
		return 0, err
	}
	return int(counter.MaxLimit - charges[0].Remaining), nil
}

// Leave takes self out of the replicas.
func (s *Store) Leave(_ context.Context, self string) error {
	return s.do(s.request(giveBack, self, replicaLease(time.Second)))
}

// replicaLease is the lease that each live replica holds. No policy's rule has a dot in its ID.
func replicaLease(ttl time.Duration) []counter.Charge {
	rule := &counter.Rule{ID: ".replicas", Algorithm: counter.Lease, Limit: counter.MaxLimit, Per: ttl}
	return []counter.Charge{{Rule: rule, Amount: 1}}
}

// Close ends the connections. Calls that are still waiting, and later ones, fail.
func (s *Store) Close() {
	s.ownBacklog.Close()
	s.refusals.close()
	s.Client.Close()
}

func (s *Store) request(a action, holder string, charges []counter.Charge) request {
	return request{action: a, holder: holder, charges: charges, deadline: time.Now().Add(s.Timeout())}
}

// do sends a request, in as many parts as it needs.
func (s *Store) do(r request) error {
	if len(r.charges) == 0 {
		return nil
	}
	if !s.IsCluster() {
		var err error
		if len(r.charges) <= maxCharges {
			err = s.sendWhole(r)
		} else {
			err = s.inParts(false, r)
		}
		// After a partial error some of the parts have run, so the request cannot be sent again.
		if err == nil || !errors.Is(err, transport.ErrIsCluster) || isPartial(err) {
			return err
		}
	}
	return s.inParts(true, r)
}

// sendWhole sends a request as one call, to a server that is not a cluster.
func (s *Store) sendWhole(r request) error {
	c := calls.Get().(*call)
	c.request = r
	c.prepare(len(r.charges) > largeWeight)
	s.Send(&c.Call)
	err := c.Err
	*c = call{}
	calls.Put(c)
	return err
}

func (s *Store) inParts(bySlot bool, r request) error {
	if r.action == take {
		return s.takeInParts(bySlot, r)
	}
	return s.doInParts(bySlot, r)
}

func isPartial(err error) bool {
	_, found := errors.AsType[*counter.PartialError](err)
	return found
}
