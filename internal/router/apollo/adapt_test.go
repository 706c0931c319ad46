package apollo

import (
	"log/slog"
	"maps"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/limiter/adapt"
)

func TestWhatTheRouterSaysOfAFetchMovesTheFactor(t *testing.T) {
	for name, c := range map[string]struct {
		// response is nil if no call follows the fetch.
		response object
		cause    adapt.Cause
	}{
		"an answer":              {object{"statusCode": 200}, ""},
		"the client's fault":     {object{"statusCode": 400}, ""},
		"the subgraph's refusal": {object{"statusCode": 429}, adapt.Errors},
		"an error":               {object{"statusCode": 503}, adapt.Errors},
		"a failed connection":    {object{"statusCode": 500, "subgraphRequestId": "another"}, adapt.Errors},
		"a timeout":              {nil, adapt.Timeouts},
	} {
		factors := adapt.New(slog.New(slog.DiscardHandler))
		r := newRig(t, "for_instance: {q: {rules: [{fetches: 99, per: 1h}], adapt: {}}}", func(o *admission.Options) { o.Outcomes, o.Factors = factors, factors })
		factors.Configure(r.engine.Policy(), nil, epoch)
		for range 20 {
			v := r.visit("ann")
			v.query("{ a }")
			if v.fetch("pricing"); c.response != nil {
				response := object{"serviceName": "pricing", "subgraphRequestId": v.id + "pricing"}
				maps.Copy(response, c.response)
				v.call("SubgraphResponse", response)
			}
		}
		factors.Tick(t.Context(), epoch)
		factors.Tick(t.Context(), epoch.Add(2*time.Second))
		want(t, name, factors.Statuses()[0].Cause, c.cause)
	}
}
