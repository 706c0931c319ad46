//go:build proxy

package proxy

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheAuditOfGraphQLOverHTTPFindsNoDifference(t *testing.T) {
	onEachServer(t, func(t *testing.T, server, origin string) {
		type audit struct{ ID, Name, Status, Reason string }
		direct := runClient[[]audit](t, "audit", origin+"/graphql")
		proxied := runClient[[]audit](t, "audit", startFront(t, origin, withSchema(t)).origin+"/graphql")
		if len(direct) < 50 || len(proxied) != len(direct) {
			t.Fatalf("%d audits ran directly, and %d through the proxy", len(direct), len(proxied))
		}
		for i, got := range proxied {
			if differs := got.Status != direct[i].Status; differs != slices.Contains(listedRefusals[server], got.ID) {
				t.Errorf("through the proxy: %+v\ndirectly: %+v", got, direct[i])
			}
		}
	})
}

// listedRefusals has the audits whose results differ, because the proxy answers the request itself. It refuses
// with 400 a document that it cannot parse, where Yoga gives 200 to a client that accepts only application/json.
var listedRefusals = map[string][]string{"yoga": {"572B", "FDE2"}}

func TestRealClientsWork(t *testing.T) {
	onEachServer(t, func(t *testing.T, _, origin string) {
		f := startFront(t, origin, withSchema(t)+"caps: {cost: 100}")
		charged := f.meter()
		for _, c := range []struct {
			task string
			want []string
			cost int
		}{
			// The first query is sent by its hash, and again with its text. The second needs only the hash.
			{"persisted", []string{"3 products", "3 products", "GET POST GET"}, 6},
			{"batch", []string{"2 products", "4 products", "POST"}, 6},
			{"upload", []string{"note.txt has 300000 bytes"}, 11},
			{"socket", []string{"5 products", "OPERATION_TOO_LARGE", "order 0", "order 1"}, 6},
		} {
			if diff := cmp.Diff(c.want, runClient[[]string](t, c.task, f.origin+"/graphql")); diff != "" {
				t.Errorf("%s (-want +got):\n%s", c.task, diff)
			}
			if got := charged(); got != c.cost {
				t.Errorf("%s was charged %d, want %d", c.task, got, c.cost)
			}
		}
	})
}
