package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func from(forwardedFor string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("X-Forwarded-For", forwardedFor)
	return r
}

func TestGuessesAreLimitedAndLockNoOneOutForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		auth := NewAuthenticator(Tokens{Admin: "admin"})
		answered := func(sender func(i int) string) (n int) {
			for i := range 1000 {
				if _, retryAfter := auth.Check(from(sender(i)), "guess", 0); retryAfter == 0 {
					n++
				}
			}
			return n
		}
		if n := answered(func(int) string { return "203.0.113.1" }); n != 10 {
			t.Errorf("one client had %d guesses answered, want 10", n)
		}
		if who, retryAfter := auth.Check(from("203.0.113.1"), "admin", 0); who.Role != NoRole || retryAfter != time.Second {
			t.Errorf("a right guess past the limit got role %d and a wait of %v", who.Role, retryAfter)
		}
		// There are two, as one may share the stranger's slot by chance.
		first, _ := auth.Check(from("203.0.113.2"), "admin", 0)
		if second, _ := auth.Check(from("203.0.113.3"), "admin", 0); max(first.Role, second.Role) != Operator {
			t.Error("a stranger locked out others behind the same proxy")
		}
		if n := answered(func(i int) string { return fmt.Sprintf("10.0.%d.%d", i/256, i%256) }); n != 20 {
			t.Errorf("a forged header had %d more guesses answered, want 20", n)
		}
		start := time.Now()
		if who, _ := auth.Check(from("203.0.113.1"), "admin", guessTimeout); who.Role != Operator || time.Since(start) != time.Second {
			t.Errorf("a script got role %d after %v", who.Role, time.Since(start))
		}
	})
}
