package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/memory"
	"graphquota/internal/testbed"
)

// hangsUp stands for a client that goes while the server is working, and breaksOff for a server that does.
const (
	hangsUp   = 0
	breaksOff = 1
)

func TestWhichAnswersAreBad(t *testing.T) {
	for _, unit := range []string{"requests", "fetches"} {
		for status, bad := range map[int]bool{200: false, 400: false, hangsUp: false, 429: true, 503: true, breaksOff: true} {
			if got := lowersTheLimit(t, unit, status); got != bad {
				t.Errorf("for %s that end with %d, the limit is lowered: %v", unit, status, got)
			}
		}
	}
}

// lowersTheLimit sends 20 requests or fetches that all end in one way, and judges them when all are overdue.
func lowersTheLimit(t *testing.T, unit string, status int) bool {
	reached, done := make(chan struct{}, 1), make(chan struct{})
	defer close(done)
	r := newRig(t, budget, func(w http.ResponseWriter, _ *http.Request) {
		switch status {
		case hangsUp:
			reached <- struct{}{}
			<-done
		case breaksOff:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(status)
		}
	}, "pricing")
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\nfor_instance: {q: {rules: [{"+unit+": 99, per: 1h}], adapt: {latency: 1m, failures: 50%}}}"), policy.Options{})
	testbed.Must(t, err)
	counts, factors := memory.New(100), adapt.New(slog.New(slog.DiscardHandler))
	factors.Configure(loaded.Policy, nil, time.Now())
	r.engine = admission.New(loaded, admission.Options{Options: limiter.Options{Instance: counts, Environment: counts, Factors: factors}, Outcomes: factors})
	behind := NewSubgraphs(r.front.Core, map[string]*url.URL{"pricing": mustParse(r.upstream.URL)})

	for range 20 {
		ctx, hangUp := context.WithCancel(t.Context())
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(`{"query":"{ a }"}`))
		request.Header.Set("Content-Type", "application/json")
		serve := func() { r.front.Serve(httptest.NewRecorder(), request, func() {}) }
		if unit == "fetches" {
			serve = func() { behind.Serve(httptest.NewRecorder(), request, "pricing") }
		}
		if status == hangsUp {
			go serve()
			<-reached
		} else {
			serve()
		}
		hangUp()
	}
	if status == hangsUp {
		time.Sleep(300 * time.Millisecond) // Nothing shows when the proxy has noticed the last of them.
	}
	factors.Tick(t.Context(), time.Now())
	factors.Tick(t.Context(), time.Now().Add(70*time.Second))
	return factors.Statuses()[0].Lowered()
}
