package metered

import (
	"net/http/httptest"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/testbed"
)

func TestInFrontOfAServer(t *testing.T) {
	if testing.Short() {
		t.Skip("It waits for a slow backend.")
	}
	for name, place := range map[string]string{"header": InHeader, "extensions": InExtensions} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(Backend(place))
			t.Cleanup(server.Close)
			d := live.Start(t, Policy(t, place), 0, true)
			for range 2 {
				address := testbed.FreeAddress(t)
				d.AddSidecar(t, "--upstream", server.URL, "--proxy-listen", address)
				d.Routers = append(d.Routers, "http://"+address+"/graphql")
			}
			Run(t, d, Way{Place: place, Shows: true, Batches: true, OutlastsClient: true})
		})
	}
}
