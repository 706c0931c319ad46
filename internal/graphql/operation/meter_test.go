package operation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

// lightSteps is the work that the sidecar does at once, without waiting for a turn.
const lightSteps = 20_000

var errStopped = errors.New("the meter said stop")

// counter is a Meter that fails once it has been told of more than limit steps, if it has a limit.
type counter struct {
	steps, limit, failures int
}

func (c *counter) Spend(steps int) error {
	if c.steps += steps; c.limit > 0 && c.steps > c.limit {
		c.failures++
		return errStopped
	}
	return nil
}

// take returns the steps so far, and starts again.
func (c *counter) take() (steps int) {
	steps, c.steps = c.steps, 0
	return steps
}

// jsonList is a list of one item, repeated.
func jsonList(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestTheStepsOfAnyCallAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	random, a := rand.New(rand.NewPCG(11, 0)), hostileAnalyzer(t)
	for round := range 3 * len(hostile) {
		shape, size := hostile[round%len(hostile)], []int{MaxTokens, 1 + random.IntN(2*MaxTokens), 2000}[round/len(hostile)]
		text, c := jsonscan.AppendString(nil, shape.text(size)), &counter{}
		a.cache.InvalidateAll()
		o, err := a.Metered(c).AnalyzeQuoted(text, nil)
		read := c.take()
		if read > MaxReadSteps || err == nil && o.Steps != read {
			t.Fatalf("%s of %d tokens: the meter saw %d steps (error: %v)", shape.name, size, read, err)
		}
		if err != nil {
			continue
		}
		list := jsonList("1", 1+random.IntN(200_000))
		variables := jsonscan.Value(`{"n":` + list + `,"v1":` + list + `}`)
		if _, err := a.Metered(c).Price(o, variables); err != nil && !errors.Is(err, ErrTooLarge) || c.steps > MaxPriceSteps {
			t.Fatalf("%s of %d tokens: pricing took %d steps (error: %v)", shape.name, size, c.steps, err)
		}
		c.take()
		items := jsonList(`{"next":{"id":1},"rank":1}`, 1+random.IntN(20_000))
		data := jsonscan.Value(`{"node":` + items + `,"users":` + items + `}`)
		if _, err := a.Metered(c).Measure(o, variables, data, true); err != nil || c.steps > MaxMeasureSteps {
			t.Fatalf("%s of %d tokens: measuring took %d steps (error: %v)", shape.name, size, c.steps, err)
		}
	}
}

func TestVariablesThatAreReadTooOftenAreTooLarge(t *testing.T) {
	a := NewAnalyzer(options(t, "type Query {"+numbered(40, "f#(first: Int = #): [Query] ")+"}"))
	o, c := analyze(t, a, "{"+numbered(40, "f#(first: $n) { __typename }")+"}"), &counter{}
	_, err := a.Metered(c).Price(o, jsonscan.Value(`{"n":"`+strings.Repeat("x", 2<<20)+`"}`))
	if !errors.Is(err, ErrTooLarge) || c.steps > MaxPriceSteps {
		t.Errorf("got %v after %d steps, want ErrTooLarge within %d", err, c.steps, MaxPriceSteps)
	}
}

func TestAMetersErrorEndsTheWorkAndIsNotCached(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	text := []byte(`query($n: Int) {` + numbered(150, `u#: users(first: $n) { email posts { id } }`) + `}`)
	variables, data := jsonscan.Value(`{"n":3}`), jsonscan.Value(`{"u1":`+jsonList(`{"email":"","posts":[{}]}`, 300)+`}`)
	o := options(t, shop)
	o.Fields, o.Manifest = []string{"User.email"}, parseManifest(t)
	a := NewAnalyzer(o)
	work := func(c *counter) (cost int64, err error) {
		m := a.Metered(c)
		o, err := m.Analyze(text, nil)
		if err != nil {
			return 0, err
		}
		if _, err = m.Price(o, variables); err != nil {
			return 0, err
		}
		return m.Measure(o, variables, data, false)
	}
	whole := &counter{}
	want, _ := work(whole)
	for limit := 1; limit < whole.steps; limit += advanceSteps {
		a.cache.InvalidateAll()
		c := &counter{limit: limit}
		if _, err := work(c); !errors.Is(err, errStopped) || errors.Unwrap(err) != nil || c.failures != 1 {
			t.Fatalf("stopped at %d steps: got %v, and the meter refused %d times", limit, err, c.failures)
		}
		if got, err := work(&counter{}); got != want || err != nil {
			t.Fatalf("after a stop at %d steps: got %d, %v; want %d", limit, got, err, want)
		}
	}
}

func TestACallHoldsLittleWhenItFirstWaits(t *testing.T) {
	a := hostileAnalyzer(t)
	for _, shape := range hostile {
		text := jsonscan.AppendString(nil, shape.text(MaxTokens))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := a.Metered(&counter{limit: lightSteps}).AnalyzeQuoted(text, nil)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errStopped) || allocated > 200e3 {
			t.Errorf("%s: %d bytes allocated, and the error is %v", shape.name, allocated, err)
		}
	}
}

func TestRealOperationsAreLight(t *testing.T) {
	sdl, documents := linear(t)
	o := options(t, sdl)
	o.RootFields, o.Manifest = true, parseManifest(t)
	c := &counter{}
	m := NewAnalyzer(o).Metered(c)
	var dearestSmall, dearestNew, dearestCached int
	for _, document := range documents {
		var steps [2]int
		for i := range steps {
			o, err := m.AnalyzeQuoted(jsonscan.AppendString(nil, document), nil)
			if err == nil {
				_, err = m.Price(o, jsonscan.Value(`{"first":50}`))
			}
			if err != nil {
				t.Fatal(err)
			}
			steps[i] = c.take()
		}
		if len(document) <= 2048 {
			dearestSmall = max(dearestSmall, steps[0])
		}
		dearestNew, dearestCached = max(dearestNew, steps[0]), max(dearestCached, steps[1])
	}
	t.Logf("most steps: %d for a new document, %d for a new one of up to 2 kB, %d for a cached one", dearestNew, dearestSmall, dearestCached)
	if max(dearestSmall, dearestCached) > lightSteps/2 {
		t.Errorf("want at most %d steps for small and cached documents", lightSteps/2)
	}
}

func TestAFloodOfNewDocumentsLeavesThoseInUseCached(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, padding := range []int{0, 60_000, 900_000} {
		a := NewAnalyzer(Options{})
		inUse := make([]*Operation, 50)
		use := func() (misses int) {
			for i, before := range inUse {
				if inUse[i] = analyze(t, a, fmt.Sprintf("{ kept%d { id } }", i)); inUse[i] != before {
					misses++
				}
			}
			return misses
		}
		misses, perRound := 0, 1+cacheBytes/4/(padding+2*entryBytes)
		for round := range 12 {
			if missed := use() + use() + use(); round > 0 {
				misses += missed
			}
			// Each document of the flood is asked for twice, as two stages of one request do.
			for i := range 2 * perRound {
				analyze(t, a, fmt.Sprintf("{ new%d_%d { id } }%*s", round, i/2, padding, ""))
			}
		}
		if misses > 5 {
			t.Errorf("padding of %d bytes: documents in use were read again %d times", padding, misses)
		}
	}
}
