package overload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const stepTime = 40 * time.Nanosecond

// load runs calls on a simulated clock, and counts those that were served, by owner.
type load struct {
	*Guard
	ctx    context.Context
	group  sync.WaitGroup
	mu     sync.Mutex
	served map[string]int
}

func simulate(t *testing.T, body func(*testing.T, *load)) {
	synctest.Test(t, func(t *testing.T) {
		l := &load{Guard: NewGuard(2), ctx: t.Context(), served: map[string]int{}}
		l.SetStoreTimeout(100 * time.Millisecond)
		body(t, l)
		l.group.Wait()
		if status := l.Status(); status.BytesInFlight != 0 || status.TurnsWaiting != 0 || len(l.turns.queues) != 0 || l.turns.free != 1 {
			t.Errorf("after the last call: %+v, %d owners, %d free turns", status, len(l.turns.queues), l.turns.free)
		}
	})
}

// call does some work, and says how long the call took.
func (l *load) call(owner Owner, size, steps int) (time.Duration, error) {
	start := time.Now()
	work := l.Begin(l.ctx, start)
	defer work.End()
	err := work.MakeRoom(size)
	if err == nil {
		work.Identify(owner)
		err = work.Spend(steps)
	}
	if err == nil {
		time.Sleep(time.Duration(steps) * stepTime)
		l.mu.Lock()
		l.served[owner.Name]++
		l.mu.Unlock()
	}
	return time.Since(start), err
}

// flood keeps so many calls in flight for ten seconds.
func (l *load) flood(owner Owner, calls, size, steps int) {
	end := time.Now().Add(10 * time.Second)
	for range calls {
		l.group.Go(func() {
			for time.Now().Before(end) {
				if _, err := l.call(owner, size, steps); err != nil {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
}

func TestLightWorkNeverWaitsAndHeavyWorkWaitsForOneTurn(t *testing.T) {
	simulate(t, func(t *testing.T, l *load) {
		l.flood(Owner{Name: "flooder"}, 64, 60_000, 750_000)
		for range 50 {
			time.Sleep(77 * time.Millisecond)
			if took, err := l.call(Owner{Name: "flooder"}, 1000, FreeSteps); err != nil || took != FreeSteps*stepTime {
				t.Fatalf("a light call took %v: %v", took, err)
			}
			if took, err := l.call(Owner{Name: "other"}, 9000, 50_000); err != nil || took > 800_000*stepTime {
				t.Fatalf("a heavy call took %v: %v", took, err)
			}
		}
	})
}

func TestOwnersGetEqualTimeHoweverManyCallsTheySend(t *testing.T) {
	simulate(t, func(t *testing.T, l *load) {
		l.flood(Owner{Name: "many"}, 100, 1000, 400_000)
		l.flood(Owner{Name: "few"}, 3, 1000, 100_000)
		l.group.Wait()
		if many, few := 4*l.served["many"], l.served["few"]; few < many*8/10 || few > many*12/10 {
			t.Errorf("in units of work, one owner got %d and the other %d", many, few)
		}
	})
}

func TestCallsOfSeveralTurnsFinishInOrder(t *testing.T) {
	simulate(t, func(t *testing.T, l *load) {
		var finished atomic.Int64
		for range 20 {
			time.Sleep(time.Microsecond)
			l.group.Go(func() {
				work := l.Begin(l.ctx, time.Now())
				defer work.End()
				work.Identify(Owner{Name: "batches"})
				for range 10 {
					if work.Spend(250_000) != nil {
						return
					}
					time.Sleep(250_000 * stepTime)
					work.EndTurn()
				}
				finished.Add(1)
			})
		}
		if l.group.Wait(); finished.Load() < 4 {
			t.Errorf("%d calls of 100 ms finished in 600 ms", finished.Load())
		}
	})
}

func TestLightWorkQueuesCallerByCallerAndIsNeverRefused(t *testing.T) {
	simulate(t, func(t *testing.T, l *load) {
		l.flood(Owner{Name: "flooder"}, 100, 1000, FreeSteps)
		for range 50 {
			time.Sleep(77 * time.Millisecond)
			if took, err := l.call(Owner{Name: "other"}, 1000, FreeSteps); err != nil || took > 3*FreeSteps*stepTime {
				t.Fatalf("a light call took %v: %v", took, err)
			}
		}
		if busy := l.Status().Busy; busy != [NoTime + 1]uint64{} {
			t.Errorf("calls were found busy: %v", busy)
		}
	})
}

func TestAnonymousOwnersTogetherGetAtMostHalf(t *testing.T) {
	simulate(t, func(t *testing.T, l *load) {
		for i := range 200 {
			l.flood(Owner{Name: fmt.Sprint(i), Anonymous: true}, 1, 1<<20, 100_000)
		}
		l.flood(Owner{Name: "known"}, 4, 1000, 100_000)
		l.group.Wait()
		total := 0
		for _, served := range l.served {
			total += served
		}
		if known := l.served["known"]; known < total*47/100 || known > total*60/100 {
			t.Errorf("the authenticated caller got %d of %d turns", known, total)
		}
	})
}

func TestLargeCallsAreBoundedAndLeaveRoomForOthers(t *testing.T) {
	for _, flooders := range []int{1, 50} {
		simulate(t, func(t *testing.T, l *load) {
			for i := range 50 {
				l.flood(Owner{Name: fmt.Sprint(i % flooders)}, 1, 12<<20, 750_000)
			}
			for range 50 {
				time.Sleep(77 * time.Millisecond)
				if used := l.Status().BytesInFlight; used > RoomBytes {
					t.Fatalf("%d bytes are in flight", used)
				}
				if took, err := l.call(Owner{Name: "other"}, 1<<20, 50_000); err != nil || took > 100*time.Millisecond {
					t.Fatalf("beside %d flooders, a call of 1 MiB took %v: %v", flooders, took, err)
				}
			}
		})
	}
}

func TestWaitingEndsInTimeForACharge(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{0: 700, 100: 600, 450: 400} {
		simulate(t, func(t *testing.T, l *load) {
			l.SetStoreTimeout(timeout * time.Millisecond)
			l.group.Go(func() { _, _ = l.call(Owner{Name: "slow"}, 1, int(2*time.Second/stepTime)) })
			synctest.Wait()
			work := l.Begin(l.ctx, time.Now())
			defer work.End()
			start := time.Now()
			if err := work.Spend(FreeSteps + 1); !errors.Is(err, ErrBusy) || time.Since(start) != want*time.Millisecond || !work.StoreHasTime() {
				t.Errorf("with a timeout of %d ms, the wait ended after %v: %v", timeout, time.Since(start), err)
			}
			time.Sleep(spareTime + 1)
			if work.MayCharge(true) == nil || work.MayCharge(false) != nil || l.Status().Busy != [...]uint64{NoTurn: 1, NoTime: 0} {
				t.Errorf("past the last moment for the store: %+v", l.Status())
			}
		})
	}
}

func TestWorkStopsWhenTheSenderGoes(t *testing.T) {
	simulate(t, func(t *testing.T, l *load) {
		var hangUp func()
		l.ctx, hangUp = context.WithCancel(l.ctx)
		working := l.Begin(l.ctx, time.Now())
		defer working.End()
		if err := working.Spend(FreeSteps + 1); err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Millisecond, hangUp)
		if took, err := l.call(Owner{Name: "waiting"}, 1, FreeSteps+1); err == nil || took != time.Millisecond {
			t.Errorf("a waiting call ended after %v: %v", took, err)
		}
		if working.Spend(1) == nil || working.MayCharge(false) == nil {
			t.Error("a working call went on")
		}
	})
}

type failingCheck struct{ calls int }

var errSpent = errors.New("spent")

func (c *failingCheck) BeforeHeavyWork() error {
	c.calls++
	return errSpent
}

func TestThePrecheckIsMadeOnlyForHeavyWork(t *testing.T) {
	var work Work
	check := &failingCheck{}
	work.SetPrecheck(check)
	if err := work.Spend(FreeSteps); err != nil || check.calls != 0 {
		t.Fatalf("light work: %v after %d checks", err, check.calls)
	}
	for range 2 {
		if err := work.Spend(1); !errors.Is(err, errSpent) || check.calls != 1 || work.Steps() != FreeSteps {
			t.Fatalf("heavy work: %v after %d checks and %d steps", err, check.calls, work.Steps())
		}
	}
}

func TestOnlyALongWaitIsACrowd(t *testing.T) {
	for calls, want := range map[int]int{2: 0, 20: 1} {
		simulate(t, func(t *testing.T, l *load) {
			l.flood(Owner{Name: "a"}, calls, 1000, 100_000)
			if l.group.Wait(); len(l.Crowded()) != want {
				t.Errorf("%d calls of 4 ms at once gave %d signals, want %d", calls, len(l.Crowded()), want)
			}
		})
	}
}
