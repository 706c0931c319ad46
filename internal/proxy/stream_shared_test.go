package proxy

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

func TestAQueryOnASharedStreamIsSettledByItsResult(t *testing.T) {
	const token, query = "X-Graphql-Event-Stream-Token: t", `{"query":"{ ask a(first: 5) { id } }","extensions":{"operationId":"1"}}`
	result := `{"data":{"a":` + items(30, "{}") + `},"extensions":{"tokens":700}}`
	for policy, want := range map[string]int64{surcharged: 30, metered: 700} {
		for _, client := range []string{"waits", "stops it", "hangs up", "nests too deeply"} {
			t.Run(client, func(t *testing.T) {
				events, closed := make(chan string, 1), make(chan struct{})
				r := newRig(t, policy, func(w http.ResponseWriter, request *http.Request) {
					if request.Method != http.MethodGet {
						w.WriteHeader(http.StatusAccepted)
						return
					}
					defer close(closed)
					w.Header().Set("Content-Type", "text/event-stream")
					for text := ":\n\n"; request.Context().Err() == nil; {
						_, _ = io.WriteString(w, text)
						_ = http.NewResponseController(w).Flush()
						select {
						case text = <-events:
						case <-request.Context().Done():
						}
					}
				})
				// A stream on another replica would get a result that this one never sees.
				r.expect(r.send("POST /graphql", query, token), http.StatusNotFound, "same replica")

				stream, err := http.Get(r.url + "/graphql?token=t")
				testbed.Must(t, err)
				defer stream.Body.Close()
				r.expect(r.send("POST /graphql", query, token), http.StatusAccepted, "")
				switch client {
				case "stops it":
					r.expect(r.send("DELETE /graphql?operationId=1", "", token), http.StatusOK, "")
				case "nests too deeply":
					events <- "event: next\ndata: {\"id\":\"1\",\"payload\":" + strings.Repeat("[", 5000) + result + strings.Repeat("]", 5000) + "}\n\n"
				case "hangs up":
					_ = stream.Body.Close()
					testbed.Eventually(t, "the hang-up", func() bool { s := r.front.sharedBy("t"); return s == nil || s.deserted.Load() })
				}
				events <- "event: next\ndata: {\"id\":\"1\",\"payload\":" + result + "}\n\nevent: complete\ndata: {\"id\":\"1\"}\n\n"
				var got string
				for lines := bufio.NewScanner(stream.Body); !strings.Contains(got, "complete") && lines.Scan(); {
					got += lines.Text()
				}
				if (strings.Count(got, result) == 1) != (client == "waits" || client == "nests too deeply") {
					t.Errorf("the client got %.200q", got)
				}
				r.awaitUsed(want)
				_ = stream.Body.Close()
				select {
				case <-closed:
				case <-time.After(stallTime):
					t.Error("the upstream's stream has outlived its client and its operations")
				}
			})
		}
	}
}
