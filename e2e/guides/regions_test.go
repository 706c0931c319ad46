package guides

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

// regions runs the policy of the guide, with a small month, in a sidecar beside the store and in one that is 150 ms away.
func regions(t *testing.T, farTimeout string) (home, far *testbed.Sidecar, link *testbed.Proxy) {
	page, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "guides", "regions.md"))
	testbed.Must(t, err)
	policy := string(regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$").FindSubmatch(page)[1])
	start := func(url, timeout string) *testbed.Sidecar {
		local := strings.NewReplacer("redis://valkey.home.example:6379", url, "100000", "6", "timeout: 300ms", timeout, "account: org", "account: azp")
		return testbed.StartSidecar(t, local.Replace(policy))
	}
	store := testbed.StartValkey(t)
	link = testbed.StartProxy(t, store.Address)
	link.DelayReplies(150 * time.Millisecond)
	return start(store.URL(), "timeout: 300ms"), start(link.URL(), farTimeout), link
}

func admittedOf(n int, account string, sidecars ...*testbed.Sidecar) (admitted int) {
	for i := range n {
		if sidecars[i%len(sidecars)].Ask(account) == http.StatusOK {
			admitted++
		}
	}
	return admitted
}

func TestTwoRegionsShareOneMonth(t *testing.T) {
	t.Parallel()
	home, far, link := regions(t, "timeout: 300ms")
	// A busy test machine can add to the delay, and the count is exact only while the store answers in time.
	account, admitted := "a", 0
	failedOpen := func() float64 { return testbed.Fleet{home, far}.Metric("decisions_total", `outcome="failed_open"`) }
	testbed.Eventually(t, "a run in which the store answers in time", func() bool {
		before := failedOpen()
		account += "a"
		admitted = admittedOf(10, account, far, home)
		return failedOpen() == before
	})
	if admitted != 6 {
		t.Errorf("%d requests were admitted, under a limit of 6", admitted)
	}

	link.LoseReplies()
	if admitted := admittedOf(8, "cut-off", far); admitted != 8 {
		t.Errorf("%d of 8 requests were admitted while the link was down", admitted)
	}
	link.Heal()
	testbed.Eventually(t, "that use to reach the month", func() bool { return far.Metric("history_pending") == 0 })
	if status := home.Ask("cut-off"); status != http.StatusTooManyRequests {
		t.Errorf("the home region answers %d for an account that spent its month in the other", status)
	}
}

func TestTheDefaultTimeoutIsTooShortForAFarRegion(t *testing.T) {
	t.Parallel()
	_, far, _ := regions(t, "")
	if admitted := admittedOf(8, "a", far); admitted != 8 {
		t.Errorf("%d of 8 requests were admitted", admitted)
	}
	testbed.Eventually(t, "the store to be reported as too far away", func() bool {
		far.Ask("a")
		return far.Metric("store_errors_total", `reason="distant"`) > 0
	})
}
