package memory

import (
	"strconv"
	"testing"
	"time"

	"graphquota/internal/counter"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func take(t testing.TB, s *Store, now time.Time, r *counter.Rule, subject string, amount int64) counter.Result {
	charges := []counter.Charge{{Rule: r, Subject: subject, Amount: amount}}
	if err := s.Take(t.Context(), now, "holder", charges); err != nil {
		t.Fatal(err)
	}
	return charges[0].Result
}

func TestCountsSurviveGrowth(t *testing.T) {
	s := New(DefaultCapacity)
	for algorithm := range counter.Lease + 1 {
		r := &counter.Rule{ID: strconv.Itoa(int(algorithm)), Algorithm: algorithm, Limit: 2, Burst: 2, Per: time.Minute}
		for round := range 3 {
			for i := range 5000 {
				if got := take(t, s, start, r, strconv.Itoa(i), 1); got.Spent != (round < 2) {
					t.Fatalf("algorithm %d, call %d of caller %d with a limit of 2: %+v", algorithm, round+1, i, got)
				}
			}
		}
	}
	if s.Len() != 20000 || s.Evictions() != 0 {
		t.Errorf("Len = %d, Evictions = %d; want 20000, 0", s.Len(), s.Evictions())
	}
}
