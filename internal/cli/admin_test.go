package cli

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"graphquota/internal/accounts"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/memory"
)

// cannedSidecar stands in for the counts, which the sidecar's own tests cover.
type cannedSidecar struct{ admin.Sidecar }

func (cannedSidecar) Tracker() *usage.Tracker {
	tracker := usage.NewTracker(time.Now())
	refused, shadowed := admission.Result{Time: time.Now()}, admission.Result{Time: time.Now()}
	refused.Ticket.Caller, refused.Code = caller.Caller{ID: "refused", Account: "Initech", Tier: "pro"}, reply.RateLimited
	shadowed.Ticket.Caller.ID, shadowed.Shadow.Code = "let through", reply.RateLimited
	for range 2 {
		tracker.Observe(&refused)
		tracker.Observe(&shadowed)
	}
	return tracker
}

func (cannedSidecar) Replica() admin.Replica { return admin.Replica{Host: "here"} }

func (cannedSidecar) Restate(context.Context, limiter.Lookup, *ledger.Statement) error { return nil }

func (cannedSidecar) Balances(_ context.Context, lookup limiter.Lookup) limiter.Balances {
	key := lookup.Caller.Account
	return limiter.Balances{Plan: lookup.Plan, Lines: []limiter.BalanceLine{
		{Quota: "allowance", Rule: "allowance.cost.1mo", Line: 7, Key: key, Limit: 100, Remaining: 40, Used: 60, Shared: true},
		{
			Quota: "allowance", Rule: "allowance.cost.1mo", Line: 9, Key: key, Limit: 900, Remaining: 900, Shared: true, InForce: true,
			Reset: 86400, ResetAt: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC), From: "claim monthly_cost", Grants: []string{"contract", "launch"},
		},
		{Quota: "pricing", Rule: "pricing.fetches.1s", Line: 15, Limit: 120, Used: 100, Share: &limiter.Share{Member: key, Used: 96, Spent: true}},
		{Quota: "search", Rule: "search.fetches.1s", Line: 18, Limit: 120, Used: 120, Share: &limiter.Share{Member: key, Used: 2}},
		{Quota: "trial", Rule: "trial.requests.1s", Line: 12, Key: key, Limit: 5, InForce: true, Shadow: true},
	}}
}

func (cannedSidecar) Reset(_ context.Context, lookup limiter.Lookup) ([]string, error) {
	if lookup.Quota != "" {
		return []string{lookup.Quota}, nil
	}
	return []string{"allowance", "trial"}, nil
}

// serveAdmin serves the admin API for a transcript's policy.yaml, with some history. $OPS is its URL,
// and $STAGES that of a server without admin routes.
func serveAdmin(env *testscript.Env) error {
	text, err := os.ReadFile(filepath.Join(env.WorkDir, "policy.yaml"))
	if err != nil {
		return err
	}
	p, err := policy.Parse("policy.yaml", text, policy.Options{})
	if err != nil {
		return err
	}
	logger, now := slog.New(slog.DiscardHandler), time.Now().UTC()
	counts := memory.New(100)
	service := accounts.New(accounts.Options{Logger: logger, Memory: counts})
	service.Configure(p, nil)
	for name, day := range map[string]time.Time{"OLD": now.AddDate(0, 0, -40), "RECENT": now.AddDate(0, 0, -2)} {
		env.Setenv(name, day.Format(time.DateOnly))
		history := counter.HistoryRule(p.Accounts.History)
		counts.Record(now,
			counter.Entry{Rule: history, Account: "acme", At: day.UnixMicro(), Amount: 3, Cost: 60, Refused: 1},
			counter.Entry{Rule: history, Account: "=cmd()", At: day.UnixMicro(), Amount: 1, Cost: 2})
	}
	for _, month := range p.BilledRules() {
		counts.Record(now, counter.Entry{Rule: month, Subject: "acme", Account: "acme", At: now.UnixMicro(), Amount: 130})
	}
	ops := httptest.NewServer(admin.Handler(admin.New(cannedSidecar{}, service, logger), admin.NewAuthenticator(admin.Tokens{Admin: "admin", Viewer: "viewer"})))
	stages := httptest.NewServer(http.NotFoundHandler())
	env.Defer(ops.Close)
	env.Defer(stages.Close)
	env.Setenv("OPS", ops.URL)
	env.Setenv("STAGES", stages.URL)
	env.Setenv("GRAPHQUOTA_OPS_URL", ops.URL)
	env.Setenv("GRAPHQUOTA_OPS_LISTEN", strings.TrimPrefix(ops.URL, "http://127.0.0.1"))
	env.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "admin")
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return service.Close(context.Background())
}

func TestAdminTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: filepath.Join("testdata", "admin"), Setup: serveAdmin})
}

func TestTheOpsPortBesideTheRoutersURL(t *testing.T) {
	for _, c := range []struct{ stages, listen, want string }{
		{"http://graphquota:8081", "", "http://graphquota:8082"},
		{"http://[::1]:8081/path", "0.0.0.0:9000", "http://[::1]:9000"},
		{"http://127.0.0.1:8081", "192.0.2.1:9000", "http://192.0.2.1:9000"},
		{"unix:///run/graphquota.sock", "", "http://127.0.0.1:8082"},
	} {
		if got := opsPortBeside(c.stages, c.listen); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
