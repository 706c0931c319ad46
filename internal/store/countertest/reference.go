package countertest

import (
	"maps"
	"math/big"
	"slices"

	"graphquota/internal/store/counter"
)

// reference is one count, written straight from the definitions with no thought for speed. It has
// no formula for a wait: the model probes it at later times. Times are Unix microseconds.
type reference interface {
	used(r *counter.Rule, now int64) int64
	// spend returns the stamp.
	spend(r *counter.Rule, now, amount int64, holder string) int64
	giveBack(c counter.Charge, now int64, token string)
}

func newReference(a counter.Algorithm) reference {
	switch a {
	case counter.Lease:
		return &leaseReference{}
	case counter.TokenBucket:
		return &bucketReference{debt: new(big.Rat), refunded: refunded{}}
	default:
		return &windowReference{slices: map[int64]slice{}, refunded: refunded{}}
	}
}

type refunded map[string]bool

func (r refunded) first(c counter.Charge, token string) bool {
	if r[token] || c.Amount == 0 {
		return false
	}
	r[token] = true
	return true
}

type slice struct{ amount, from int64 }

// windowReference has slices by number, each freed Per after its from. A fixed window is one slice.
type windowReference struct {
	slices map[int64]slice
	refunded
}

func width(r *counter.Rule) int64 {
	if r.Algorithm == counter.FixedWindow {
		return r.Per.Microseconds()
	}
	if r.Fine {
		return r.Per.Microseconds() / 40
	}
	return r.Per.Microseconds() / 10
}

func (w *windowReference) live(r *counter.Rule, now int64) map[int64]slice {
	live := maps.Clone(w.slices)
	maps.DeleteFunc(live, func(_ int64, s slice) bool { return s.amount <= 0 || now >= s.from+r.Per.Microseconds() })
	return live
}

func (w *windowReference) used(r *counter.Rule, now int64) (sum int64) {
	for _, s := range w.live(r, now) {
		sum += s.amount
	}
	return sum
}

func (w *windowReference) spend(r *counter.Rule, now, amount int64, _ string) int64 {
	live := w.live(r, now)
	for _, s := range live {
		now = max(now, s.from)
	}
	if amount > 0 {
		number, from := now/width(r), now
		if r.Algorithm == counter.FixedWindow {
			from = number * width(r)
		}
		live[number] = slice{live[number].amount + amount, from}
		w.slices = live
	}
	return now
}

func (w *windowReference) giveBack(c counter.Charge, now int64, token string) {
	live, number := w.live(c.Rule, now), c.Stamp/width(c.Rule)
	if s, ok := live[number]; ok && w.first(c, token) {
		live[number] = slice{s.amount - c.Amount, s.from}
		w.slices = live
	}
}

// bucketReference has a debt at a time, and is full from when its last limit would have paid that.
type bucketReference struct {
	debt     *big.Rat
	at, full int64
	refunded
}

const century = 100 * 366 * 24 * 3600 * 1_000_000

func refill(r *counter.Rule, elapsed int64) *big.Rat {
	return new(big.Rat).Mul(big.NewRat(max(elapsed, 0), 1), big.NewRat(r.Limit, r.Per.Microseconds()))
}

func ceiling(x *big.Rat) *big.Int {
	negative := new(big.Int).Div(new(big.Int).Neg(x.Num()), x.Denom())
	return negative.Neg(negative)
}

func (b *bucketReference) owed(r *counter.Rule, now int64) *big.Rat {
	if debt := new(big.Rat).Sub(b.debt, refill(r, now-b.at)); debt.Sign() > 0 && now < b.full {
		return debt
	}
	return new(big.Rat)
}

func (b *bucketReference) used(r *counter.Rule, now int64) int64 {
	return ceiling(b.owed(r, now)).Int64()
}

func (b *bucketReference) spend(r *counter.Rule, now, amount int64, _ string) int64 {
	debt := b.owed(r, now)
	if debt.Sign() > 0 {
		now = max(now, b.at)
	}
	if amount != 0 {
		b.debt, b.at, b.full = debt.Add(debt, big.NewRat(amount, 1)), now, now+century
		if wait := ceiling(new(big.Rat).Quo(b.debt, refill(r, 1))); wait.Cmp(big.NewInt(century)) < 0 {
			b.full = now + wait.Int64()
		}
	}
	return now
}

func (b *bucketReference) giveBack(c counter.Charge, now int64, token string) {
	remembered := refill(c.Rule, now-c.Stamp).Cmp(big.NewRat(c.Rule.Burst, 1)) < 0
	if remembered && b.used(c.Rule, now) > 0 && b.first(c, token) {
		b.spend(c.Rule, now, -c.Amount, "")
	}
}

type lease struct {
	holder      string
	amount, due int64
}

type leaseReference struct{ leases []lease }

func (l *leaseReference) used(_ *counter.Rule, now int64) (sum int64) {
	for _, g := range l.leases {
		if now < g.due {
			sum += g.amount
		}
	}
	return sum
}

func (l *leaseReference) spend(r *counter.Rule, now, amount int64, holder string) int64 {
	l.leases = append(l.leases, lease{holder, amount, now + r.Per.Microseconds()})
	return now
}

func (l *leaseReference) giveBack(c counter.Charge, now int64, token string) {
	l.leases = slices.DeleteFunc(l.leases, func(g lease) bool { return now >= g.due })
	for i, g := range l.leases {
		if g.holder == token {
			freed := min(c.Amount, g.amount)
			l.leases[i].amount -= freed
			c.Amount -= freed
		}
	}
}
