package hive

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"graphquota/internal/overload"
)

// The calls of a WebSocket. The first two are as 0.2.19 sends them. The third follows the source of 0.3.27.
const (
	upgradeCall  = `{"version":1,"stage":"router.request","id":"u","method":%q,"headers":{"upgrade":["websocket"],"connection":["Upgrade"],"x-forwarded-for":[%q]}}`
	analysisCall = `{"version":1,"stage":"graphql.analysis","id":%q,"headers":%s,"body":{"query":"{a}"},"context":%s}`
	requestCall  = `{"version":1,"stage":"graphql.request","id":%q,"method":"POST","headers":%s,"body":{"query":"{a}","variables":{}},"context":%s}`
)

// operationCalls lists, by version of the router, the calls that one operation on a WebSocket makes.
var operationCalls = map[string][]string{"0.2.19": {analysisCall}, "0.3.22": {requestCall, analysisCall}}

// connection is a WebSocket, with the one context that its operations share.
type connection struct {
	*rig
	shapes  []string
	context map[string]json.RawMessage
}

func (r *rig) connect(shapes []string, address string) *connection {
	return &connection{r, shapes, r.answer(fmt.Appendf(nil, upgradeCall, "GET", address), nil).Context}
}

// run sends an operation whose headers imitate a POST from an address, and returns its status.
func (c *connection) run(invented string) int {
	headers := fmt.Sprintf(`{"host":["graph"],"content-type":["application/json"],"x-forwarded-for":[%q]}`, invented)
	for _, shape := range c.shapes {
		c.calls++
		entries, _ := json.Marshal(c.context)
		got := c.answer(fmt.Appendf(nil, shape, fmt.Sprint(c.calls), headers, entries), nil)
		if got.status() != 200 {
			return got.status()
		}
		maps.Copy(c.context, got.Context)
	}
	return 200
}

func TestAWebSocketHasTheAddressOfItsUpgrade(t *testing.T) {
	for version, shapes := range operationCalls {
		r := newRig(t, limit("{requests: 2, per: 1h}"))
		for i, want := range []int{200, 200, 429, 429} {
			if got := r.connect(shapes, "203.0.113.1").run(fmt.Sprint("192.0.2.", i)); got != want {
				t.Errorf("%s, connection %d: got %d, want %d", version, i, got, want)
			}
		}
		r.expect(429, GraphQLRequest, ask("{a}", "x-forwarded-for: 203.0.113.1"))
		if got := r.connect(shapes, "203.0.113.2").run("203.0.113.1"); got != 200 || r.missing != nil {
			t.Errorf("%s: another client got %d, and the calls lacked %v", version, got, r.missing)
		}
	}
}

func TestAWebSocketWhoseUpgradeWasNotSeenHasNoAddress(t *testing.T) {
	for version, admitted := range map[string]int{"0.2.19": 2, "0.3.22": 3} {
		r := newRig(t, limit("{requests: 2, per: 1h}"))
		// From 0.3.22, nothing tells the first operation of such a connection from a POST.
		c, got := &connection{r, operationCalls[version], map[string]json.RawMessage{}}, 0
		for got < 8 && c.run(fmt.Sprint("192.0.2.", got)) == 200 {
			got++
		}
		if got != admitted || !slices.Contains(r.missing, RouterRequest.Path()) {
			t.Errorf("%s: %d were admitted, want %d; the calls lacked %v", version, got, admitted, r.missing)
		}
	}
}

func TestAWebSocketTakesNoLeaseAndKeepsNoTicket(t *testing.T) {
	for version, shapes := range operationCalls {
		r := newRig(t, limit("{concurrent: 1}"))
		c := r.connect(shapes, "203.0.113.1")
		for range 20 {
			if got := c.run(""); got != 200 {
				t.Fatalf("%s: got %d", version, got)
			}
		}
		r.expect(200, GraphQLRequest, ask("{a}", "x-forwarded-for: 203.0.113.1"))
		if delete(c.context, KeyAdmitted); len(c.context) != 1 {
			t.Errorf("%s: the connection's context has %s", version, c.context)
		}
	}
}

func TestAskingForAnUpgradeAvoidsNoLease(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		r := newRig(t, limit("{concurrent: 1}"))
		for _, want := range []int{200, 429} {
			call := ask("{a}", "upgrade: websocket", "x-forwarded-for: 203.0.113.1")
			call["method"], call["context"] = method, r.answer(fmt.Appendf(nil, upgradeCall, method, "203.0.113.1"), nil).Context
			r.expect(want, GraphQLRequest, call)
		}
	}
}

func TestAnUpgradeThatIsNotReadIsRefusedOrMarked(t *testing.T) {
	cut := []byte(`{"version":1,"stage":"router.request","id":"u","meth`)
	if got := newRig(t, oneRequest).answer(cut, overload.ErrBusy); got.status() != 429 {
		t.Errorf("got %+v", got)
	}
	if got := newRig(t, oneRequest+"mode: shadow").answer(cut, overload.ErrBusy); got.Context[KeyUpgrade] == nil {
		t.Errorf("in shadow mode, got %+v", got)
	}
}
