package recommend

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/observe/record/recordtest"
	"graphquota/internal/reply"
)

func priced(cost int64) operation.Facts {
	return operation.Facts{Reading: operation.Priced, Cost: cost}
}

func TestPercentilesAgreeWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for size := 1; size < 400; size++ {
		h, values := histogram{}, []int64{}
		for range size {
			values = append(values, 1+random.Int64N(1<<random.IntN(40)))
			h.add(values[len(values)-1], 1)
		}
		slices.Sort(values)
		for _, p := range []int{50, 99} {
			want := values[(size*p+99)/100-1]
			if got := h.percentile(int64(p)); got < want || got > want+want/100 || want < 1000 && got != want {
				t.Fatalf("p%d of %d values is %d, want %d", p, size, got, want)
			}
		}
	}
}

func TestLimitsAreRoundedUpToTwoDigits(t *testing.T) {
	for _, c := range []struct {
		rate     int64
		multiple float64
		want     int64
	}{{1, 2.5, 3}, {60, 2.5, 150}, {79, 2.5, 200}, {100, 1.1, 110}, {1001, 1, 1100}} {
		if got := limitFor(c.rate, c.multiple); got != c.want {
			t.Errorf("%d × %v gives %d, want %d", c.rate, c.multiple, got, c.want)
		}
	}
}

func TestATimelineKeepsItsPeaksAsItWidens(t *testing.T) {
	var long, short timeline
	for window := range int64(10_000) {
		long.raise(window, window%7+1)
	}
	short.raise(5000, 99)
	short.merge(long)
	if len(short.peaks) > maxSpans || short.peaks[5000>>short.shift] != 99 || short.peaks[0] != 7 {
		t.Errorf("got %+v", short)
	}
}

func TestEachOperationIsCountedOnce(t *testing.T) {
	traffic := newTraffic(time.Minute, ByCaller)
	for _, r := range []record.Record{
		// A batch that was priced at once, and whose entries pass again only to be told apart.
		{Step: admission.StepAdmit, Operations: []operation.Facts{priced(1), priced(2)}},
		{Step: admission.StepPriceLate, Operations: []operation.Facts{priced(1)}},
		{Step: admission.StepPriceLate, Operations: []operation.Facts{priced(2)}},
		// One that had to wait, of which an entry is refused.
		{Step: admission.StepAdmit, PricePostponed: true, Operations: []operation.Facts{priced(10), {}}},
		{Step: admission.StepPriceLate, PricePostponed: true, Operations: []operation.Facts{priced(10)}},
		{Step: admission.StepPriceLate, PricePostponed: true, Operations: []operation.Facts{priced(20)}, Refusal: reply.Refusal{Code: reply.RateLimited}},
		// A fetch that is reserved, then made, then over.
		{Step: admission.StepReserve, Fetches: []admission.Fetch{{Subgraph: "orders"}}},
		{Step: admission.StepAdmitFetch, Fetches: []admission.Fetch{{Subgraph: "orders"}}},
		{Step: admission.StepEndFetch, Fetches: []admission.Fetch{{Subgraph: "orders"}}},
	} {
		r.Time = recordtest.Monday
		traffic.add(&r)
	}
	traffic.finish()
	p := propose(traffic, &record.Summary{}, 1)
	if got := []int64{p.Tiers[0].Limits[0].P99, p.Tiers[0].Limits[1].P99, p.Subgraphs[0].Limits[0].P99}; !slices.Equal(got, []int64{4, 33, 1}) {
		t.Errorf("requests, cost and fetches are %v", got)
	}
}

func TestACrowdedWindowIsSampledWithoutBias(t *testing.T) {
	traffic := newTraffic(time.Minute, ByCaller)
	send := func(id, tier string) {
		traffic.add(&record.Record{Time: recordtest.Monday, Caller: caller.Caller{ID: id, Tier: tier}, Operations: []operation.Facts{priced(1)}})
		if traffic.openCallers > maxOpenCallers {
			t.Fatalf("%d callers are in memory", traffic.openCallers)
		}
	}
	// One caller in fifty comes back twice, long after its first request.
	const crowd = maxOpenCallers * 5 / 4
	for _, step := range []int{1, 50, 50} {
		send("rare", "enterprise")
		for i := 0; i < crowd; i += step {
			send(strconv.Itoa(i), "free")
		}
	}
	traffic.finish()
	p := propose(traffic, &record.Summary{}, 1)
	p.Notes = p.notes(traffic)
	enterprise, free := p.Tiers[0].Limits[0], p.Tiers[1].Limits[0]
	if enterprise.P99 != 3 || free.P50 != 1 || free.P99 != 3 || free.Windows < crowd*0.98 || free.Windows > crowd*1.02 || !hasNote(p, "sampled") {
		t.Errorf("got %+v and %+v, with the notes %q", enterprise, free, p.Notes)
	}
}
