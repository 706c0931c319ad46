package adapt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/testbed"
)

const sharedQuota = "for_environment: {q: {rules: [{fetches: 100, per: 1s}], adapt: {}}}"

var q = Key{Quota: "q"}

// fleet is some replicas on a simulated clock.
type fleet struct {
	*testing.T
	replicas []*Controller
	board    Board
	now      time.Time
	log      bytes.Buffer
}

func newFleet(t *testing.T, board Board, text string) *fleet {
	f := &fleet{T: t, board: board, now: time.Unix(1_800_000_000, 0)}
	f.replicas = []*Controller{New(slog.New(slog.NewTextHandler(&f.log, nil))), New(slog.New(slog.DiscardHandler))}
	f.configure(text)
	f.wait(TickEvery)
	return f
}

func (f *fleet) configure(text string) {
	p, err := policy.Parse("policy.yaml", []byte("version: 1\nstore: {url: memory}\n"+text), policy.Options{})
	testbed.Must(f.T, err)
	for _, replica := range f.replicas {
		replica.Configure(p, f.board, f.now)
	}
}

func (f *fleet) wait(d time.Duration) {
	for end := f.now.Add(d); f.now.Before(end); {
		f.now = f.now.Add(TickEvery)
		for _, replica := range f.replicas {
			replica.Tick(f.Context(), f.now)
		}
	}
}

// never is the outcome of a fetch whose end nobody reports.
const never Outcome = 99

// send has one replica see a fetch of each of 20 accounts, and lets two seconds pass.
func (f *fleet) send(replica int, key Key, outcome Outcome) {
	for i := range 20 {
		who := &caller.Caller{Account: fmt.Sprint(i)}
		if f.replicas[replica].Began(key, who, f.now); outcome != never {
			f.replicas[replica].Ended(key, who, f.now, time.Millisecond, outcome)
		}
	}
	f.wait(2 * time.Second)
}

func (f *fleet) want(key Key, factors ...int64) {
	f.Helper()
	for i, want := range factors {
		if got := f.replicas[i].Factor(key); got != want {
			f.Fatalf("replica %d has the factor %d, want %d", i, got, want)
		}
	}
}

func TestReplicasShareAFactorOnEveryTopology(t *testing.T) {
	remotetest.Contract(t, func() Board { return new(MemoryBoard) }, NewSharedBoard, map[string]func(*testing.T, Board){
		"it falls and rises": func(t *testing.T, board Board) {
			f := newFleet(t, board, sharedQuota)
			f.send(1, q, Failed)
			f.want(q, 7000, 7000)
			f.send(0, q, never)
			f.want(q, 4900, 4900)
			f.replicas[1].Refused(q)
			f.send(1, q, Answered)
			f.want(q, 5200, 5200)
			if s := f.replicas[1].Statuses()[0]; s.Cause != Timeouts || s.Bad != whole || !s.Since.Before(s.LoweredAt) {
				t.Errorf("got %+v", s)
			}
		},
		"only the judge publishes": func(t *testing.T, board Board) {
			post := func(replica string) Posted {
				posted, err := board.Post(t.Context(), time.Time{}, replica, "from "+replica)
				testbed.Must(t, err)
				return posted
			}
			post("a")
			testbed.Must(t, errors.Join(board.Publish(t.Context(), "a", "of a"), board.Publish(t.Context(), "b", "of b")))
			if b, a := post("b"), post("a"); b.IsJudge || b.Factors != "of a" || fmt.Sprint(a.Reports) != "[from b from a]" {
				t.Errorf("got %+v and %+v", b, a)
			}
		},
	})
}

func TestTheFactorStopsAtItsFloorAndDriftsBack(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), sharedQuota)
	for range 10 {
		f.send(0, q, Failed)
	}
	f.want(q, 1000, 1000)
	f.wait(5 * time.Minute)
	f.want(q, whole, whole)
	if log := f.log.String(); !strings.Contains(log, `factor=70% why="100% of the outcomes were bad, mostly errors"`) ||
		!strings.Contains(log, "whole again") || strings.Count(log, "\n") > 12 {
		t.Errorf("got the log\n%s", log)
	}
}

func TestAWithdrawnFetchIsNoOutcome(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), sharedQuota)
	f.send(0, q, Withdrawn)
	f.wait(time.Minute)
	f.want(q, whole, whole)
}

func TestEachReplicaOrSubgraphCanHaveItsOwnFactor(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), `
for_instance: {q: {rules: [{fetches: 100, per: 1s}], adapt: {}}}
for_environment: {each: {by: [subgraph], rules: [{fetches: 100, per: 1s}], adapt: {}}}`)
	f.send(1, q, never)
	f.want(q, whole, 7000)
	f.send(1, Key{"each", "orders"}, Answered)
	f.send(1, Key{"each", "pricing"}, Failed)
	f.want(Key{"each", "orders"}, whole, whole)
	f.want(Key{"each", "pricing"}, 7000, 7000)
}

func TestEachReplicaAdaptsAloneWhileTheStoreIsAway(t *testing.T) {
	board := new(MemoryBoard)
	f := newFleet(t, board, sharedQuota)
	f.send(0, q, Failed)
	board.Err = errors.New("away")
	f.wait(time.Second)
	f.send(0, q, never)
	f.want(q, 4900, 7000)
	board.Err = nil
	f.wait(time.Second)
	f.want(q, 4900, 4900)
}

func TestAnotherReplicaTakesOverFromTheJudge(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), sharedQuota)
	f.send(0, q, Failed)
	f.replicas = f.replicas[1:]
	f.wait(2 * time.Second)
	f.want(q, 7000)
	f.send(0, q, Failed)
	f.want(q, 4900)
}

func TestTheFetchesOfAReplicaThatIsKilledAreNoTimeouts(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), sharedQuota)
	for range 50 {
		f.replicas[1].Began(q, &caller.Caller{}, f.now)
	}
	f.wait(TickEvery)
	f.replicas = f.replicas[:1]
	f.wait(time.Minute)
	f.want(q, whole)
}

func TestAReloadKeepsTheFactor(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), sharedQuota)
	f.send(0, q, Failed)
	f.configure(strings.Replace(sharedQuota, "100", "200", 1))
	f.wait(time.Second)
	f.want(q, 7000, 7000)
	f.configure(strings.Replace(sharedQuota, "{}", "{floor: 80%}", 1))
	f.want(q, 8000, 8000)
	f.configure(strings.Replace(sharedQuota, ", adapt: {}", "", 1))
	f.want(q, whole, whole)
}

func TestTheFetchesInFlightAtAReloadAreNoTimeouts(t *testing.T) {
	for _, quota := range []string{sharedQuota, strings.Replace(sharedQuota, "for_environment", "for_instance", 1)} {
		for _, edited := range []string{strings.Replace(quota, "{}", "{floor: 20%}", 1), strings.Replace(quota, "rules", "when: {subgraph: other}, rules", 1)} {
			f := newFleet(t, new(MemoryBoard), quota)
			for range 50 {
				f.replicas[1].Began(q, &caller.Caller{}, f.now)
			}
			f.wait(TickEvery)
			f.configure(edited)
			f.wait(3 * time.Second)
			f.want(q, whole, whole)
		}
	}
}

func TestTheFactorRisesFromAFloorThatAReloadHasRaised(t *testing.T) {
	f := newFleet(t, new(MemoryBoard), sharedQuota)
	for range 4 {
		f.send(0, q, Failed)
	}
	f.configure(strings.Replace(sharedQuota, "{}", "{floor: 80%}", 1))
	f.wait(time.Second)
	f.replicas[0].Refused(q)
	f.send(0, q, Answered)
	f.want(q, 8300, 8300)
}

func TestAStoreThatComesAndGoesDoesNotStopAdapting(t *testing.T) {
	for _, outcome := range []Outcome{Failed, never} {
		board := new(MemoryBoard)
		f := newFleet(t, board, sharedQuota)
		for tick := range 100 {
			board.Err = []error{nil, nil, errors.New("too slow")}[tick%3]
			for i, replica := range f.replicas {
				for range 10 {
					if replica.Began(q, &caller.Caller{Account: fmt.Sprint(i)}, f.now); outcome != never {
						replica.Ended(q, &caller.Caller{Account: fmt.Sprint(i)}, f.now, time.Millisecond, outcome)
					}
				}
			}
			f.wait(TickEvery)
		}
		f.want(q, 1000, 1000)
	}
}

// garbledBoard gives a replica the same text as the factors and as a report.
type garbledBoard struct {
	text    string
	isJudge bool
}

func (b garbledBoard) Post(context.Context, time.Time, string, string) (Posted, error) {
	return Posted{Factors: b.text, IsJudge: b.isJudge, Reports: []string{b.text}}, nil
}

func (garbledBoard) Publish(context.Context, string, string) error { return nil }

func FuzzWhatTheStoreHolds(f *testing.F) {
	f.Add(`[{"quota":"q","factor":-5},{"quota":"other","subgraph":"a","factor":1}]`, false)
	f.Add(`[{"quota":"q","factor":99999}]`, true)
	f.Add(`{"time":1,"sections":[{"quota":"q","latency":-1,"floor":-7,"cells":[{"s":1800000001000000,"b":-9,"f":99,"g":-99}]}]}`, true)
	f.Fuzz(func(t *testing.T, text string, isJudge bool) {
		fleet := newFleet(t, garbledBoard{text, isJudge}, sharedQuota)
		fleet.wait(3 * time.Second)
		if factor := fleet.replicas[0].Factor(q); factor < 1000 || factor > whole {
			t.Errorf("the factor is %d", factor)
		}
	})
}
