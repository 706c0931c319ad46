package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"

	"graphquota/internal/testbed"
)

// numberMark stands in a template for the number of the call, which makes each document a new one.
const numberMark = "########"

// template is a stage call without its id and context. It is built once and shared, so that making
// a call copies nothing large.
type template struct {
	stage string
	// before and after are the members on each side of the context, cut at each numberMark.
	before, after [][]byte
	// direct is the client's own request, for the proxy. It is nil for a later stage.
	direct *clientRequest
}

// newTemplate takes the members that the router writes before and after the context. The caller's
// claims are in the context, so the sidecar learns who sent a body only after it has read it.
func newTemplate(stage, before, after string) *template {
	mark := []byte(numberMark)
	return &template{stage: stage, before: bytes.Split([]byte(before), mark), after: bytes.Split([]byte(after+"}"), mark)}
}

// payload returns the call with a number, and with the entries of a context.
func (t *template) payload(number int, entries string) net.Buffers {
	digits := fmt.Appendf(nil, "%08d", number)
	control := ""
	if t.atRequest() {
		control = `"control":"continue",`
	}
	payload := make(net.Buffers, 0, 2*(len(t.before)+len(t.after)))
	payload = append(payload, fmt.Appendf(nil, `{"version":1,"stage":%q,%s"id":"5b1f0c7e-93d4-4a6b-8e21-7c40%s",`, t.stage, control, digits))
	payload = appendNumbered(payload, t.before, digits)
	payload = append(payload, fmt.Appendf(nil, `,"context":{"entries":{%s}},`, entries))
	return appendNumbered(payload, t.after, digits)
}

func appendNumbered(payload net.Buffers, pieces [][]byte, digits []byte) net.Buffers {
	payload = append(payload, pieces[0])
	for _, piece := range pieces[1:] {
		payload = append(payload, digits, piece)
	}
	return payload
}

func (t *template) atRequest() bool { return strings.HasSuffix(t.stage, "Request") }

// headers returns a request's headers. The proxy has added the last of the addresses, and the client
// has sent the others itself.
func headers(claimedAddresses int) string {
	return `"headers":{"content-type":["application/json"],"host":["router.example"],"x-forwarded-for":["` + forwardedFor(claimedAddresses) + `"]}`
}

func forwardedFor(claimedAddresses int) string {
	return strings.Repeat("192.0.2.1,", claimedAddresses) + "192.0.2.7"
}

// post is the RouterRequest for a client's body, which the router sends as a string.
func post(body string) *template { return postClaiming(0, body) }

func postClaiming(addresses int, body string) *template {
	t := newTemplate("RouterRequest", headers(addresses)+`,"body":`+testbed.Quote(body), `"method":"POST","path":"/"`)
	t.direct = &clientRequest{http.MethodPost, "/", http.Header{}, bytes.Split([]byte(body), []byte(numberMark))}
	return t.withHeader("Content-Type", "application/json").withHeader("X-Forwarded-For", forwardedFor(addresses))
}

// get is the RouterRequest for a query string.
func get(queryString string) *template {
	t := newTemplate("RouterRequest", headers(0)+`,"body":""`, `"method":"GET","path":`+testbed.Quote("/?"+queryString))
	t.direct = &clientRequest{method: http.MethodGet, target: "/?" + queryString, body: [][]byte{nil}}
	return t
}

// fetch is the SubgraphRequest for a fetch's body.
func fetch(body string) *template {
	return newTemplate("SubgraphRequest", `"body":`+body, `"method":"POST","serviceName":"catalog","subgraphRequestId":"23646380-df25-4eb2-acc0-c248c4224770"`)
}

// plan is the ExecutionRequest for a client's body and the root node of its plan.
func plan(body, root string) *template {
	return newTemplate("ExecutionRequest", `"body":`+body, `"queryPlan":{"root":`+root+"}")
}

// response is the SupergraphResponse for a result.
func response(body string) *template {
	return newTemplate("SupergraphResponse", `"headers":{},"body":`+body, `"statusCode":200`)
}

// request is a client's body. The variables are JSON, or empty for none.
func request(query, variables string) string {
	if variables == "" {
		return `{"query":` + testbed.Quote(query) + "}"
	}
	return `{"query":` + testbed.Quote(query) + `,"variables":` + variables + "}"
}

// claims returns the context entry that the router makes of a valid token.
func claims(caller, tier string) string {
	return fmt.Sprintf(`"apollo::authentication::jwt_claims":{"iss":"https://issuer.example","exp":4102444800,"azp":%q,"tier":%q}`, caller, tier)
}

// joined joins n texts, each made from its index.
func joined(n int, separator string, text func(i int) string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = text(i)
	}
	return strings.Join(texts, separator)
}

// list is a JSON array of n copies of an item.
func list(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
