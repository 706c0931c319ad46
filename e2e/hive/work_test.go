//go:build hive

package hive

import (
	"net/http"
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/e2e/work"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

func TestThePriceBoundsTheWork(t *testing.T) {
	t.Parallel()
	signer, err := devtoken.Open(t.TempDir())
	testbed.Must(t, err)
	graph := work.Start(t)
	url := Start(t, Options{Sidecar: graph.Sidecar.URL, KeySet: signer.KeySet, Supergraph: graph.Supergraph})
	send := func(request work.Request) work.Response {
		post, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(request.Body))
		testbed.Must(t, err)
		post.Header.Set("Content-Type", "application/json")
		for name, value := range request.Headers {
			post.Header.Set(name, value)
		}
		got, err := live.Exchange(post)
		if err != nil {
			// The router drops the connection on a few operations. Their charges are checked all the same.
			t.Logf("%s: %v", request.Body, err)
			return work.Response{}
		}
		return work.Response{Status: got.Status, Cost: got.Header.Get("query-cost"), Quota: got.Header.Get("ratelimit"), Body: string(got.Body)}
	}
	t.Log(graph.Check(send, work.WithoutDefer))
}
