package unenforced

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type fixture struct {
	*Reporter
	registry *prometheus.Registry
	log      bytes.Buffer
}

func newFixture() *fixture {
	f := &fixture{registry: prometheus.NewRegistry()}
	f.Reporter = New(f.registry, slog.New(slog.NewTextHandler(&f.log, nil)))
	return f
}

// series returns the values of a metric by reason.
func (f *fixture) series(t *testing.T, name string) map[string]float64 {
	t.Helper()
	families, err := f.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name {
				values[metric.GetLabel()[0].GetValue()] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
	}
	return values
}

// logged fails unless one line was logged for each of wants since the last call, and contains it.
func (f *fixture) logged(t *testing.T, wants ...string) {
	t.Helper()
	text := f.log.String()
	f.log.Reset()
	if got := strings.Count(text, "\n"); got != len(wants) {
		t.Fatalf("logged %d lines, want %d:\n%s", got, len(wants), text)
	}
	for i, want := range wants {
		if line := strings.Split(text, "\n")[i]; !strings.Contains(line, want) {
			t.Errorf("logged %s, want it to contain %s", line, want)
		}
	}
}

func TestEveryReasonIsDescribedAndStartsAtZero(t *testing.T) {
	f := newFixture()
	totals, states := f.series(t, "graphquota_unenforced_total"), f.series(t, "graphquota_unenforced_state")
	if len(totals) != reasonCount {
		t.Errorf("got %d series, want %d", len(totals), reasonCount)
	}
	for i, d := range Descriptions() {
		if d.Name == "" || d.Alert == "" || d.Effect == "" || d.Remedy == "" || d.IsState != (i >= int(firstState)) {
			t.Errorf("reason %d is described as %+v", i, d)
		}
		if value, found := states[d.Name]; found != d.IsState || value != 0 || totals[d.Name] != 0 {
			t.Errorf("%s starts with a total of %v and a state of %v (present: %v)", d.Name, totals[d.Name], value, found)
		}
	}
}

func TestEachReasonIsLoggedOnceAMinuteAndAlwaysCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		for range 100 {
			f.Report(StoreUnavailable, "callers")
		}
		f.Report(NoAddress, "logins")
		f.logged(t, `reason=store_unavailable detail=callers remedy="mend`, "runbook=docs/runbook.md#graphquotanoaddress")

		time.Sleep(logInterval - 1)
		f.Report(StoreUnavailable, "callers")
		f.logged(t)
		time.Sleep(time.Nanosecond)
		f.Report(StoreUnavailable, "callers")
		f.logged(t, "times=101")
		if got := f.series(t, "graphquota_unenforced_total")["store_unavailable"]; got != 102 {
			t.Errorf("counted %v, want 102", got)
		}
	})
}

func TestAStateIsShownWhileItHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		expect := func(state, total float64) {
			t.Helper()
			gotState, gotTotal := f.series(t, "graphquota_unenforced_state")["policy_stale"], f.series(t, "graphquota_unenforced_total")["policy_stale"]
			if gotState != state || gotTotal != total {
				t.Errorf("the state is %v and the total %v, want %v and %v", gotState, gotTotal, state, total)
			}
		}
		f.Set(PolicyStale, false, "")
		f.Set(PolicyStale, true, "line 3")
		f.Set(PolicyStale, true, "line 3")
		expect(1, 1)
		f.logged(t, `reason=policy_stale detail="line 3"`)

		// A state that comes and goes quickly does not fill the log.
		for range 10 {
			f.Set(PolicyStale, false, "")
			f.Set(PolicyStale, true, "line 4")
		}
		expect(1, 11)
		f.logged(t, "has ended")

		time.Sleep(logInterval)
		f.Set(PolicyStale, true, "line 4")
		f.Set(PolicyStale, false, "")
		expect(0, 11)
		f.logged(t, "line 4", "has ended")
	})
}

func TestWhatThePolicyChoseIsNoWarning(t *testing.T) {
	f := newFixture()
	f.Set(ShadowMode, true, "callers")
	f.Report(Panic, "")
	f.logged(t, "level=INFO", "level=WARN")
}

func TestADetailIsShortenedAndStaysOnOneLine(t *testing.T) {
	f := newFixture()
	f.Report(Unpriced, "a\nb"+strings.Repeat("é", 1<<20))
	if size := f.log.Len(); size > 2*maxDetail {
		t.Errorf("logged %d bytes", size)
	}
	f.logged(t, `detail="a\nbé`)
}

func TestReportingAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, reporter := range []*Reporter{newFixture().Reporter, nil} {
			// AllocsPerRun does not count its first run, which is the one that logs.
			if got := testing.AllocsPerRun(100, func() {
				reporter.Report(GateClosed, "callers")
				reporter.Set(ShadowMode, true, "callers")
			}); got != 0 {
				t.Errorf("made %v allocations, want 0", got)
			}
		}
	})
}
