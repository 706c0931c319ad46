package testbed

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var client = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// RouterRequest is the stage call that a router makes for a query from a caller with a valid token.
func RouterRequest(caller, query string) string {
	return fmt.Sprintf(`{"version":1,"stage":"RouterRequest","control":"continue","id":"testbed","method":"POST","path":"/",`+
		`"body":%s,"context":{"entries":{"apollo::authentication::jwt_claims":{"azp":%s}}}}`,
		Quote(`{"query":`+Quote(query)+`}`), Quote(caller))
}

// Quote spells text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // Every string can be marshalled.
	return string(quoted)
}

// Reply is the sidecar's answer to a request stage.
type Reply struct {
	// Status is 200 to continue, and otherwise what the client would get.
	Status int
	// Body is the whole envelope.
	Body string
}

// Call makes one request-stage call. It is an error unless the router would accept the reply. Any
// goroutine may use it.
func (s *Sidecar) Call(payload string) (Reply, error) {
	response, err := client.Post(s.URL, "application/json", strings.NewReader(payload))
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Reply{}, err
	}
	status := statusOf(body)
	if response.StatusCode != http.StatusOK || status == 0 {
		return Reply{}, fmt.Errorf("the router would reject this reply: %s: %s", response.Status, body)
	}
	return Reply{Status: status, Body: string(body)}, nil
}

// statusOf is zero for a malformed envelope.
func statusOf(body []byte) int {
	var envelope struct {
		Version int
		Control json.RawMessage
	}
	if json.Unmarshal(body, &envelope) != nil || envelope.Version != 1 {
		return 0
	}
	if string(envelope.Control) == `"continue"` {
		return http.StatusOK
	}
	var control struct{ Break int }
	if json.Unmarshal(envelope.Control, &control) != nil {
		return 0
	}
	return control.Break
}

// Ask returns the status that a small query from the caller gets.
func (s *Sidecar) Ask(caller string) int {
	s.t.Helper()
	reply, err := s.Call(RouterRequest(caller, "{ orders { id } }"))
	Must(s.t, err)
	return reply.Status
}
