package release

import (
	"encoding/binary"
	"math"
	"net/http"
	"testing"
)

// Under the quota calls, the release counted globex's five requests in the month of the override for pro.
func TestAnOverridesOwnMonthIsCarriedOver(t *testing.T) {
	shared, billing := restoredStore(t), startReceiver(t, http.StatusOK)
	left := func(s *sidecar, tier string) any {
		return s.remaining("account=globex&tier=" + tier)["calls.requests.1mo"]
	}
	s := serve(t, "plans", shared.url, billing.variable())
	downgraded := routerOf(t, "globex", "downgraded")
	downgraded.claims["tier"] = "free"
	if refusal := downgraded.ask(s); refusal != "429 RATE_LIMITED" || left(s, "free") != "0 of 5" {
		t.Fatalf("on the free plan, the sixth request got %q, and left %v", refusal, left(s, "free"))
	}
	if refusal := routerOf(t, "globex", "pro").ask(s); refusal != "" {
		t.Fatalf("on its own plan, it got %q", refusal)
	}

	// A replica of the release admits two more.
	five, seven := binary.LittleEndian.AppendUint64(nil, math.Float64bits(5)), binary.LittleEndian.AppendUint64(nil, math.Float64bits(7))
	for _, key := range shared.Strings("KEYS", "graphquota:v1:{globex}:*") {
		if shared.Text("TYPE", key) == "string" && shared.Text("GETRANGE", key, 9, -1) == string(five) {
			shared.Do("SETRANGE", key, 9, seven)
		}
	}
	for _, name := range []string{"running", "restarted"} {
		if got := left(s, "pro"); got != "492 of 500" {
			t.Errorf("the %s sidecar has %v left, want 492 of 500", name, got)
		}
		s.stop()
		s = serve(t, "plans", shared.url, billing.variable())
	}
}
