//go:build chaos

package chaos

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

// fillLedger gives so many accounts a month and a day.
func fillLedger(t *testing.T, text string, accounts int) {
	p, err := policy.Parse("policy.yaml", []byte(text), policy.Options{})
	testbed.Must(t, err)
	store, err := valkey.New(transport.Options{Store: *p.SharedStore()})
	testbed.Must(t, err)
	defer store.Close()
	store.Connect(t.Context())
	now, rules := time.Now(), []*counter.Rule{p.BilledRules()[0], counter.HistoryRule(p.Accounts.History)}
	for i := range accounts {
		for _, rule := range rules {
			name := fmt.Sprintf("customer-%06d", i)
			store.Record(now, counter.Entry{Rule: rule, Subject: name, Account: name, At: now.UnixMicro(), Amount: 1})
		}
		if i%ledger.BatchSize == 0 && store.Backlog().Status().Pending > 10_000 || i == accounts-1 {
			testbed.Must(t, store.Backlog().Flush(t.Context()))
		}
	}
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func TestALargeExportStallsNoCall(t *testing.T) {
	const mostMiB = 256
	accounts := 200_000
	if short {
		accounts = 10_000
	}
	text := billingPolicy(t, "url: "+testbed.StartValkey(t).URL())
	fillLedger(t, text, accounts)
	l := &load{t: t, fleet: testbed.StartFleet(t, 1, text, "--admin-token", adminToken)}
	sidecar := l.fleet[0]
	l.fleet = testbed.Fleet{sidecar, sidecar, sidecar}

	var exported atomic.Bool
	asking := make(chan struct{})
	go func() {
		defer close(asking)
		stream(func(int) bool { return !exported.Load() }, func(turn int) { l.ask(turn, "caller", "orders(first: 1) { id }") })
	}()
	for _, command := range []string{"statements", "export"} {
		start := time.Now()
		output, err := usage(t, sidecar, command)
		if rows := bytes.Count(output, []byte("customer-")); err != nil || rows != accounts {
			t.Errorf("usage %s gave %d rows of %d: %v", command, rows, accounts, err)
		}
		fmt.Printf("usage %s, of %d accounts: %.1f s\n", command, accounts, time.Since(start).Seconds())
	}
	exported.Store(true)
	<-asking

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sidecar.PID()))
	testbed.Must(t, err)
	kilobytes, err := strconv.Atoi(string(peakMemory.FindSubmatch(status)[1]))
	if err != nil || kilobytes>>10 >= mostMiB {
		t.Errorf("the sidecar took %d MiB, want under %d: %v", kilobytes>>10, mostMiB, err)
	}
	fmt.Printf("Meanwhile: at most %d MiB, the slowest stage call %d ms, %.0f failed calls to the store\n",
		kilobytes>>10, l.slowest.Milliseconds(), sidecar.Metric("store_errors_total"))
}

func TestAnExportIsWholeOrFailsThroughAFailover(t *testing.T) {
	const accounts = 10_000
	group := testbed.StartSentinelGroup(t)
	text := billingPolicy(t, group.Settings())
	fillLedger(t, text, accounts)
	group.Primary.Do("WAIT", 1, testbed.Patience.Milliseconds())
	sidecar := testbed.StartSidecar(t, text, "--admin-token", adminToken)

	whole := func(command string) bool {
		output, err := usage(t, sidecar, command)
		if rows := bytes.Count(output, []byte("customer-")); err == nil && rows != accounts {
			t.Errorf("usage %s succeeded with %d rows of %d", command, rows, accounts)
		}
		return err == nil
	}
	start := time.Now()
	whole("statements")
	killed := make(chan struct{})
	time.AfterFunc(time.Since(start)*2/3, func() {
		group.Primary.Kill()
		close(killed)
	})
	whole("statements")
	<-killed
	group.SetDownAfter(time.Second)
	testbed.Eventually(t, "whole exports from the new primary", func() bool { return whole("statements") && whole("export") })
}
