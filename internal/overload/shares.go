package overload

import "sync"

// Shares bounds something that clients hold for as long as they like, such as open requests or their
// bytes. Anyone may take from the first half. The rest is for owners that hold little, and a quarter
// for those that are not anonymous. It never waits, and is safe for concurrent use.
type Shares struct {
	total int

	mu              sync.Mutex
	used, anonymous int
	// held has an entry for each owner that holds something.
	held map[Owner]int
}

// NewShares returns shares of which nothing is held.
func NewShares(total int) *Shares { return &Shares{total: total, held: map[Owner]int{}} }

// Take reports whether the owner got so much more.
func (s *Shares) Take(owner Owner, amount int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	used, own := s.used+amount, s.held[owner]+amount
	if used > s.total || used > s.total/2 && own > s.total/16 || owner.Anonymous && s.anonymous+amount > s.total*3/4 {
		return false
	}
	s.addLocked(owner, amount)
	return true
}

// Release gives back what Take gave.
func (s *Shares) Release(owner Owner, amount int) {
	if amount > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.addLocked(owner, -amount)
	}
}

func (s *Shares) addLocked(owner Owner, amount int) {
	if s.used += amount; owner.Anonymous {
		s.anonymous += amount
	}
	if own := s.held[owner] + amount; own == 0 {
		delete(s.held, owner)
	} else {
		s.held[owner] = own
	}
}
