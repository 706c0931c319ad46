//go:build scripts

package scripttest

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"graphquota/e2e/live"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

// limitsOff goes before a policy.
const limitsOff = "mode: disabled\n"

// callers is a quota for each caller. Its window slides, so that no test depends on the time of day.
func callers(scope string, limit int, per string) string {
	return fmt.Sprintf("%s: {callers: {by: [caller], rules: [{requests: %d, per: %s, algorithm: sliding_window}]}}", scope, limit, per)
}

var shared = callers("for_environment", 10, "1h")

// answering returns a site that has no graphquota, and gives every request the same answer.
func answering(t *testing.T, status int, retryAfter, body string) *site {
	return serving(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

const refusal = `{"errors":[{"message":"no","extensions":{"code":"RATE_LIMITED","quota":"callers"}}]}`

func TestLimitEngages(t *testing.T) {
	t.Parallel()
	const script = "limit-engages.sh"
	deploy(t, 1, callers("for_environment", 10, "4s")).expect(pass, "PASS: the limit engages", script)
	deploy(t, 1, limitsOff+shared).expect(fail, "FAIL: none of 100 requests was refused", script, "REQUESTS=100")
	deploy(t, 1, shared).expect(undecided, "raise MAX_WAIT", script)
	answering(t, http.StatusTooManyRequests, "1", refusal).expect(fail, "refused again", script)
}

func TestSubgraphPlateau(t *testing.T) {
	t.Parallel()
	const script = "subgraph-plateau.sh"
	const pricing = "for_environment: {pricing: {when: {subgraph: legacy_pricing}, rules: [{fetches: 10, per: 1h, algorithm: sliding_window}]}}"
	quota := []string{"LIMIT=10", "WINDOW=1h"}
	s := deploy(t, 2, pricing)
	s.expect(pass, "operations that avoid the subgraph: 30 admitted, 0 refused", script, quota...)
	s.expect(undecided, "the quota pricing is in use", script, quota...)
	deploy(t, 1, limitsOff+pricing).expect(fail, "FAIL: 31 requests were admitted", script, quota...)

	const products = "\nfor_instance: {products: {when: {field: Query.products}, rules: [{requests: 10, per: 1h}]}}"
	deploy(t, 1, pricing+products).expect(fail, "refused operations that avoid the subgraph", script, quota...)
}

func TestFairShare(t *testing.T) {
	t.Parallel()
	const fair = ", fair: {by: [caller], reserve: 20%}"
	const pricing = "for_environment: {pricing: {when: {subgraph: legacy_pricing}, rules: [{fetches: 10, per: 1h, algorithm: sliding_window}]" + fair + "}}"
	check := func(s *site, status int, text string, settings ...string) {
		t.Helper()
		light := "LIGHT_TOKEN=" + live.Token(t, s.signer, "light", "free")
		s.expect(status, text, "fair-share.sh", append([]string{light, "LIMIT=10", "WINDOW=1h", "CONCURRENCY=1"}, settings...)...)
	}
	s := deploy(t, 2, pricing)
	check(s, undecided, "status 401 (AUTH_ERROR); check ROUTER_URL, LIGHT_TOKEN", "LIGHT_TOKEN=stale")
	check(s, pass, "PASS: the heavy caller is held to 8 of 10", "CONCURRENCY=20", "RESERVE=20%")
	check(s, undecided, "the quota pricing is in use")
	check(deploy(t, 1, limitsOff+pricing), fail, "FAIL: 31 requests were admitted")

	unshared := strings.Replace(pricing, fair, "", 1)
	check(deploy(t, 1, unshared), fail, "FAIL: 10 requests were admitted")
	check(deploy(t, 1, unshared), fail, "did not refuse the heavy caller for its share", "LIMIT=13")

	// The two callers have the same tier, so here they are one member.
	check(deploy(t, 1, strings.Replace(pricing, "[caller]", "[tier]", 1)), fail, "refused the light caller")
}

func TestSharedLimit(t *testing.T) {
	t.Parallel()
	const script = "shared-limit.sh"
	quota := []string{"LIMIT=10", "WINDOW=1h"}
	deploy(t, 3, shared).expect(pass, "10 admitted, 33 refused", script, quota...)
	deploy(t, 2, callers("for_instance", 10, "1h")).expect(fail, "FAIL: 20 requests were admitted", script, quota...)
	deploy(t, 2, limitsOff+shared).expect(fail, "FAIL: 32 requests were admitted", script, quota...)
}

// A short fixed window is the usual policy, and the one whose edges could mislead the script.
func TestSharedLimitInFixedWindows(t *testing.T) {
	t.Parallel()
	quota := []string{"LIMIT=10", "WINDOW=3s", "REQUESTS=60"}
	const fixed = ": {callers: {by: [caller], rules: [{requests: 10, per: 3s, algorithm: fixed_window}]}}"
	deploy(t, 2, "for_environment"+fixed).expect(pass, "PASS", "shared-limit.sh", quota...)
	deploy(t, 2, "for_instance"+fixed).expect(fail, "trying again in 3s", "shared-limit.sh", quota...)
}

// trusting puts a gateway before the site, which makes the mistake of copying a header into the token that it sends on.
func (s *site) trusting(header, claim string) *site {
	target, err := url.Parse(s.urls[0])
	testbed.Must(s.t, err)
	gateway := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.Out.URL = target; r.In.Header.Get(header) != "" {
			claims := devtoken.Claims{}
			claims.Set("azp", "probe")
			claims.Set(claim, r.In.Header.Get(header))
			token, _ := live.Sign(s.signer, claims) // Without a token, the script gives no verdict.
			r.Out.Header.Set("Authorization", "Bearer "+token)
		}
	}}
	s.urls = serving(s.t, gateway.ServeHTTP).urls
	return s
}

func TestForgedHeader(t *testing.T) {
	t.Parallel()
	const script = "forged-header.sh"
	const tiers = "for_environment: {callers: {by: [caller], rules: [{requests: 10, per: 1h, algorithm: sliding_window}], overrides: [{when: {tier: enterprise}, rules: unlimited}]}}"
	s := deploy(t, 1, tiers)
	s.expect(pass, "x-client-id: refused", script)
	s.expect(pass, "PASS", script, "TOKEN=none")
	deploy(t, 1, limitsOff+tiers).expect(fail, "FAIL: none of 100 requests was refused", script, "REQUESTS=100")
	deploy(t, 1, tiers).trusting("x-client-id", "azp").expect(fail, "by sending: x-client-id\n", script)
	deploy(t, 1, tiers).trusting("x-plan", "tier").expect(fail, "by sending: x-plan\n", script, "HEADERS=x-plan: enterprise\r\n\r\nx-other: 1")

	// No proxy appends to the header here, so the client chooses the address that is trusted.
	byAddress := strings.Replace(shared, "[caller]", "[ip]", 1)
	deploy(t, 1, byAddress, "trusted_proxies: 1").expect(fail, "by sending: x-forwarded-for\n", script, "TOKEN=none")
}

func TestLoad(t *testing.T) {
	t.Parallel()
	const script = "load.sh"
	load := func(more ...string) []string {
		return append([]string{"RATE=25", "DURATION=2", "MAX_P99=60000", "MAX_LAG=60"}, more...)
	}
	s := deploy(t, 2, shared)
	s.expect(pass, "8 admitted, 42 refused, 0 other", script, load("LIMIT=10", "WINDOW=1h")...)
	s.expect(fail, "FAIL: the quota callers refused 50 requests", script, load()...)

	s = deploy(t, 1, limitsOff+shared)
	s.expect(fail, "FAIL: 50 requests were admitted", script, load("LIMIT=10", "WINDOW=1h")...)
	s.expect(pass, "all 50 requests were served", script, load()...)

	slow := serving(t, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(300 * time.Millisecond)
		fmt.Fprint(w, success)
	})
	slow.expect(fail, "over MAX_P99", script, load("MAX_P99=200")...)
}
