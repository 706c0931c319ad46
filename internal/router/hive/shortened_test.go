package hive

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"graphquota/internal/overload"
	"graphquota/internal/router"
	"graphquota/internal/testbed"
)

func TestAResponseThatIsTooLargePaysForItsBeginning(t *testing.T) {
	r := newRig(t, "cost: {refund: true, surcharge: true}\nresponses: {cost: extensions}\nfor_instance: {q: {rules: [{cost: 1000, per: 1h}]}}\n")
	context, _ := json.Marshal(r.expect(http.StatusOK, GraphQLRequest, ask("{ a(first: 2) { id } }")).Context)
	body := `{"data":{"a":[` + strings.Repeat(`{"id":"`+strings.Repeat("x", 16<<10)+`"},`, 1100) + `{}]}}`
	call := `{"version":1,"stage":"graphql.response","status_code":200,"headers":{},"body":` + testbed.Quote(body) + `,"context":` + string(context) + "}"
	request, _ := router.Shorten(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(call)))
	payload, err := io.ReadAll(request.Body)
	testbed.Must(t, err)
	text, err := r.Reply(t.Context(), router.Call{Now: epoch, Payload: payload, Unread: overload.ErrTooLarge, Shortened: true}, nil)
	if err != nil || strings.Contains(string(text), `"body"`) {
		t.Errorf("got %.200s and %v", text, err)
	}
	r.expect(http.StatusTooManyRequests, GraphQLRequest, ask("{ a(first: 2) { id } }"))
}

func TestAnUnreadResponseIsWithheldOnlyIfItIsBilledBy(t *testing.T) {
	const rule = "\nfor_instance: {q: {rules: [{cost: 1000, per: 1h}]}}\n"
	for policy, withheld := range map[string]bool{
		"cost: {refund: true, surcharge: true}":               true,
		"cost: {refund: true, surcharge: true}\nmode: shadow": false,
		"cost: {refund: true}":                                false,
	} {
		call := router.Call{Now: epoch, Payload: []byte(`{"version":1,"stage":"graphql.response","body":"{`), Unread: overload.ErrBusy}
		text, err := newRig(t, policy+rule).Reply(t.Context(), call, nil)
		if err != nil || !json.Valid(text) || strings.Contains(string(text), "LIMITER_BUSY") != withheld {
			t.Errorf("%s: got %s and %v", policy, text, err)
		}
	}
}
