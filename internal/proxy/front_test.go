package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

const (
	dearText = "{ a(first: 50) { b } }"
	dear     = `{"query":"` + dearText + `"}`
	sized    = `"query($n: Int, $f: Upload) { a(first: $n) { b } }"`
	twoItems = `{"data":{"a":[{"b":1},{"b":2}]}}`
)

func zipped(texts ...string) string {
	var packed bytes.Buffer
	for _, text := range texts {
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
	}
	return packed.String()
}

const formType = "Content-Type: multipart/form-data; boundary=X"

// form takes the name and the content of each part in turn.
func form(parts ...string) (body string) {
	for i := 0; i < len(parts); i += 2 {
		body += fmt.Sprintf("--X\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", parts[i], parts[i+1])
	}
	return body + "--X--\r\n"
}

func TestARequestIsPricedOrNeverPassedOn(t *testing.T) {
	inURL, upload := "query="+url.QueryEscape(dearText), `{"query":`+sized+`,"variables":{"n":50,"f":null}}`
	for name, c := range map[string]struct {
		line, body, header string
		status             int
		cost               int64
	}{
		"any path":                   {"POST /some/where", dear, "", 200, 50},
		"GET":                        {"GET /?" + inURL, "", "", 200, 50},
		"a batch":                    {"POST /", "[" + dear + "," + dear + "]", "", 200, 100},
		"a document":                 {"POST /", dearText, "Content-Type: application/graphql", 200, 50},
		"gzip in two members":        {"POST /", zipped(dear[:9], dear[9:]), "Content-Encoding: gzip", 200, 50},
		"an upload":                  {"POST /", form("operations", upload, "map", `{"0":["variables.f"]}`, "0", "bytes"), formType, 200, 50},
		"the same name twice":        {"POST /?operationName=A", `{"query":"query A ` + dearText + `","operationName":"A"}`, "", 200, 50},
		"the page":                   {"GET /graphql", "", "", 200, 0},
		"a preflight":                {"OPTIONS /x", "", "Access-Control-Request-Method: POST", 200, 0},
		"a preflight of a GET":       {"OPTIONS /?" + inURL, "", "Access-Control-Request-Method: GET", 200, 0},
		"an operation in the path":   {"GET /files/&" + inURL + "&/graphql", "", "", 400, 0},
		"a part with a long header":  {"POST /", "--X\r\nA: " + strings.Repeat("a", 20_000) + form("operations", upload, "map", `{}`)[3:], formType, 400, 0},
		"a file that is cut short":   {"POST /", strings.TrimSuffix(form("operations", upload, "map", `{"0":[]}`, "0", "bytes"), "\r\n--X--\r\n"), formType, 400, 50},
		"a passed path":              {"POST /files/a?id=1", `{"id":1}`, "", 200, 0},
		"a passed form":              {"POST /files/a", form("picture", "bytes"), formType, 200, 0},
		"an operation on one":        {"POST /health", dear, "", 200, 50},
		"one in its URL":             {"GET /health?" + inURL, "", "", 200, 50},
		"one in its form":            {"POST /health", inURL, "Content-Type: application/x-www-form-urlencoded", 415, 0},
		"one as its text":            {"POST /health", dear, "Content-Type: text/plain", 415, 0},
		"one in its later part":      {"POST /health", form("a", "b", "query", dearText), formType, 400, 0},
		"a dot segment":              {"GET /files/%2e%2e/x", "", "", 400, 0},
		"an unknown path":            {"GET /persisted/1", "", "", 400, 0},
		"URL and body":               {"POST /?" + inURL, `{"query":"{ a }"}`, "", 400, 0},
		"another name in the URL":    {"POST /?operationName=B", `{"query":"query A { a } query B ` + dearText + `","operationName":"A"}`, "", 400, 0},
		"variables in brackets":      {"POST /?variables[n]=900", `{"query":` + sized + `}`, "", 400, 0},
		"a semicolon":                {"GET /?query=%7Ba%7D&x=1;" + inURL, "", "", 400, 0},
		"a parameter twice":          {"GET /?query=%7Ba%7D&" + inURL, "", "", 400, 0},
		"a member twice":             {"POST /", `{"query":"{ a }",` + dear[1:], "", 400, 0},
		"another case":               {"POST /", `{"query":` + sized + `,"variableſ":{"n":900}}`, "", 400, 0},
		"a variable twice":           {"POST /", `{"query":` + sized + `,"variables":{"n":900,"n":1}}`, "", 400, 0},
		"variables as text":          {"POST /", `{"query":` + sized + `,"variables":"{\"n\":900}"}`, "", 400, 0},
		"a batch for Rails":          {"POST /", `{"query":"{ a }","_json":[` + dear + `]}`, "", 400, 0},
		"text after the object":      {"POST /", `{"query":"{ a }"}` + dear, "", 400, 0},
		"a GET with a body":          {"GET /", dear, "", 400, 0},
		"another charset":            {"POST /", dear, "Content-Type: application/json; charset=utf-16", 415, 0},
		"a charset behind another":   {"POST /", dear, "Content-Type: application/json; charset=utf-7; charset*=utf-8''utf-8", 415, 0},
		"another encoding":           {"POST /", dear, "Content-Encoding: br", 415, 0},
		"a bomb":                     {"POST /", zipped(strings.Repeat(" ", 2*MaxBody)), "Content-Encoding: gzip", 400, 0},
		"a bare document as a form":  {"POST /health", dearText, "Content-Type: application/x-www-form-urlencoded", 415, 0},
		"headers in the body":        {"POST /", `{"query":"{ a }","Headers":{"Authorization":["Bearer a"]}}`, "", 400, 0},
		"a comment with CRLF":        {"POST /", `{"query":"# a\r\n` + dearText + `"}`, "", 200, 50},
		"a comment with CR alone":    {"POST /", `{"query":"{ a # b\u000d(first: 1)\n { b } }"}`, "", 400, 0},
		"four quotes":                {"POST /", `{ a(s: ["""b"""" ]) c(first: 900) { b } d(s: [" ""]) }`, "Content-Type: application/graphql", 400, 0},
		"four quotes in JSON":        {"POST /", `{"query":"{ a(s: [\"\"\"b\u0022\"\"\" c\"]) }"}`, "", 400, 0},
		"a foreign id":               {"POST /", `{"query":"{ a }","documentId":"dear"}`, "", 400, 0},
		"a file in place of a size":  {"POST /", form("operations", upload, "map", `{"0":["variables.n"]}`, "0", "900"), formType, 400, 0},
		"a file in place of a query": {"POST /", form("operations", upload, "map", `{"0":["query"]}`, "0", dearText), formType, 400, 0},
		"operations twice":           {"POST /", form("operations", upload, "map", `{}`, "operations", dear), formType, 400, 50},
		"an offer of h2c":            {"POST /", dear, "Upgrade: h2c\nConnection: Upgrade", 200, 50},
		"an offer with a GET":        {"GET /?" + inURL, "", "Upgrade: TLS/1.2\nConnection: Upgrade", 200, 50},
		"an offer on a passed path":  {"GET /health", "", "Upgrade: h2c\nConnection: Upgrade", 200, 0},
		"a passed file's odd name":   {"GET /files/a%40b(1).png", "", "", 200, 0},
		"an escaped prefix":          {"GET /files%2Fa", "", "", 400, 0},
		"a passed picture":           {"PUT /files/a", "\xff\xd8\\u query\"", "Content-Type: image/jpeg", 200, 0},
		"passed text in Latin-1":     {"PUT /files/a", "caf\xe9", "Content-Type: text/plain; charset=ISO-8859-1", 200, 0},
		"an operation in UTF-7":      {"POST /health", `{"+AHE-uery":"{a}"}`, "Content-Type: application/json; charset=utf-7", 415, 0},
		"one in a list of types":     {"POST /health", dearText, "Content-Type: application/graphql, text/plain", 415, 0},
		"one in a malformed form":    {"POST /health", form("query", dearText), formType + "; a", 415, 0},
		"one after a mark":           {"POST /health", "\xef\xbb\xbf " + dear, "", 400, 0},
		"one after a comment":        {"POST /health", "/**/" + dear, "", 400, 0},
		"UTF-8 without its hyphen":   {"POST /", dear, "Content-Type: application/json;charset=utf8", 200, 50},
		"no variables, from PHP":     {"POST /", `{"variables":[],` + dear[1:], "", 200, 50},
		"another upgrade":            {"GET /", "", "Upgrade: h2c", 400, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, budget, func(w http.ResponseWriter, request *http.Request) {
				if answering(twoItems)(w, request); request.Header["Upgrade"] != nil {
					t.Error("the upstream was offered an upgrade")
				}
			})
			r.expect(r.send(c.line, c.body, strings.FieldsFunc(c.header, func(r rune) bool { return r == '\n' })...), c.status, "")
			if r.expectUsed(c.cost); (len(r.requests()) > 0) != (c.status == 200) {
				t.Errorf("the upstream got %q", r.requests())
			}
		})
	}
}

func TestABatchCannotPassForADocument(t *testing.T) {
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{requests: 9, per: 1h}]}}", answering(twoItems))
	r.expect(r.send("POST /", "["+dear+","+dear+"]", "Content-Type: application/graphql"), 400, "Send a batch as")
	r.expect(r.send("POST /", "\ufeff "+dearText, "Content-Type: application/graphql"), 200, twoItems)
}

func TestABrowserCanReadARefusal(t *testing.T) {
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{requests: 1, per: 1h}]}}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Expose-Headers", "theirs")
		_, _ = fmt.Fprint(w, request.Host, " ", request.Header.Get("X-Forwarded-For"), request.Header["Graphquota-Request"])
	})
	got := r.send("POST /", dear, "X-Forwarded-For: 192.0.2.1", "Graphquota-Request: forged")
	if r.expect(got, 200, strings.TrimPrefix(r.url, "http://")+" 192.0.2.1, 127.0.0.1[]"); got.header.Get("Access-Control-Expose-Headers") != "theirs, ratelimit, ratelimit-policy" {
		t.Errorf("got %v", got.header)
	}
	got = r.expect(r.send("POST /", dear, "Origin: https://app.example", "X-Forwarded-For: 192.0.2.2"), 429, "RATE_LIMITED")
	if got.header.Get("Access-Control-Allow-Origin") != "https://app.example" || !strings.HasPrefix(got.header.Get("Access-Control-Expose-Headers"), "retry-after") {
		t.Errorf("got %v", got.header)
	}
}

func TestAHashIsPricedOnceItsTextHasBeenSeen(t *testing.T) {
	r := newRig(t, budget, func(w http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); body[0] == '[' {
			_, _ = io.WriteString(w, "["+twoItems+"]")
		}
	})
	hash := fmt.Sprintf(`"extensions":{"persistedQuery":{"version":1,"sha256Hash":"%x"}}}`, sha256.Sum256([]byte(dearText)))
	r.expect(r.send("POST /", "{"+hash), 200, "PERSISTED_QUERY_NOT_FOUND")
	r.expect(r.send("POST /", `[{`+hash+`,{"query":"{ a }"}]`), 200, `NOT_FOUND"}}]},`+twoItems+"]")
	r.expect(r.send("POST /", `{"query":"{ a }",`+hash), 400, "not its own")
	if r.expectUsed(1); fmt.Sprint(r.requests()) != `[[{"query":"{ a }"}]]` {
		t.Errorf("the upstream got %q", r.requests())
	}
	r.send("POST /", `{"query":"`+dearText+`",`+hash)
	r.send("POST /", "{"+hash)
	r.expectUsed(101)
}

func TestAHashThatTheUpstreamHasForgottenCostsNothing(t *testing.T) {
	r := newRig(t, budget, answering(string(persistedQueryNotFound)))
	hash := fmt.Sprintf(`"extensions":{"persistedQuery":{"version":1,"sha256Hash":"%x"}}}`, sha256.Sum256([]byte(dearText)))
	r.send("POST /", `{"query":"`+dearText+`",`+hash)
	r.expect(r.send("POST /", "{"+hash), 200, "PersistedQueryNotFound")
	if r.expectUsed(50); len(r.requests()) != 2 {
		t.Errorf("the upstream got %q", r.requests())
	}
}

func TestAResponseThatBreaksOffDoesNotLookWhole(t *testing.T) {
	r := newRig(t, budget, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data":`)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	response, err := http.Post(r.url, "application/json", strings.NewReader(dear))
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if err == nil {
		t.Error("the response ended without an error")
	}
}

func TestASubscriptionIsKnownByItsDocumentWhateverItAccepts(t *testing.T) {
	ended := make(chan struct{})
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{concurrent: 1, lease: 1h}]}}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-request.Context().Done()
		close(ended)
	})
	response, err := http.Post(r.url, "application/json", strings.NewReader(`{"query":"subscription { a }"}`))
	if err != nil {
		t.Fatal(err)
	}
	r.expectUsed(0)
	_ = response.Body.Close()
	<-ended
}

func TestAResponseIsMeasuredThroughItsCompression(t *testing.T) {
	r := newRig(t, budget+"cost: {refund: true}\nresponses: {cost: extensions}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Encoding", request.Header.Get("Accept-Encoding"))
		if body, _ := io.ReadAll(request.Body); body[0] == '[' {
			_, _ = io.WriteString(w, zipped("["+twoItems+","+twoItems+"]"))
		} else {
			_, _ = io.WriteString(w, zipped(twoItems))
		}
	})
	r.expect(r.send("POST /", dear, "Accept-Encoding: br, gzip"), 200, `"cost":{"estimated":50,"actual":2,`)
	r.expect(r.send("POST /", "["+dear+","+dear+"]", "Accept-Encoding: gzip"), 200, `"actual":2,`)
	r.expectUsed(6)
}

func TestCostComesBackOnlyIfTheUpstreamWasNotReached(t *testing.T) {
	r := newRig(t, budget, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r.expect(r.send("POST /", dear), 502, codeUnreachable)
	r.upstream.Close()
	r.expect(r.send("POST /", dear), 502, codeUnreachable)
	r.expect(r.send("POST /", "["+dear+","+dear+"]"), 502, codeUnreachable)
	r.expectUsed(50)
}

func TestARequestThatIsRepeatedElsewhereIsPaidOnce(t *testing.T) {
	for status, want := range map[int]int64{301: 0, 307: 0, 308: 0, 302: 150, 303: 150} {
		r := newRig(t, budget, func(w http.ResponseWriter, request *http.Request) { http.Redirect(w, request, "/graphql/", status) })
		r.expect(r.send("POST /graphql", dear), status, "")
		r.expect(r.send("POST /graphql", "["+dear+","+dear+"]"), status, "")
		r.expectUsed(want)
	}
}

func TestAnInvalidOperationIsRefundedWhateverItsStatus(t *testing.T) {
	for response, want := range map[string]int64{
		`{"errors":[{"message":"invalid","locations":[]}]}`:             0,
		`{"errors":[{"message":"failed","locations":[],"path":["a"]}]}`: 50,
		`{"errors":[{"message":"timed out"}]}`:                          50,
	} {
		r := newRig(t, budget+"cost: {refund: true}", answering(response))
		r.expect(r.send("POST /", dear), 200, response)
		r.expectUsed(want)
	}
}

func TestAQueryKeepsItsLeaseAfterItsClientHangsUp(t *testing.T) {
	started, finish := make(chan struct{}), make(chan struct{})
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{concurrent: 1}]}}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "multipart/mixed")
		w.(http.Flusher).Flush()
		close(started)
		<-finish
	})
	ctx, hangUp := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.url+"/?query=%7Ba%7D", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	<-started
	hangUp()
	r.expect(r.send("POST /", dear), 429, "RATE_LIMITED")
	close(finish)
	r.awaitUsed(0)
}

func TestARefusedFetchBecomes429(t *testing.T) {
	var fetches string
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{entities: 3, per: 1m}]}}", func(w http.ResponseWriter, request *http.Request) {
		fetch, _ := http.NewRequestWithContext(request.Context(), http.MethodPost, fetches, strings.NewReader(`{"query":"{_entities}","variables":{"representations":[1,2]}}`))
		fetch.Header[requestHeader] = request.Header[requestHeader]
		response, err := http.DefaultClient.Do(fetch)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusOK {
			_, _ = io.Copy(w, response.Body)
		} else {
			_, _ = io.WriteString(w, `{"data":null,"errors":[{"message":"masked"}]}`)
		}
	}, "pricing")
	subgraph := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) {
		_, _ = fmt.Fprintf(w, `{"data":{"a":"%s%s"}}`, fetch.URL.Path, fetch.Header.Get(requestHeader))
	}))
	defer subgraph.Close()
	subgraphs := NewSubgraphs(r.front.Core, map[string]*url.URL{"pricing": mustParse(subgraph.URL + "/graphql")})
	behind := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) { subgraphs.Serve(w, fetch, "pricing") }))
	defer behind.Close()
	fetches = behind.URL

	r.expect(r.send("POST /", dear), 200, `"/graphql"`)
	if got := r.expect(r.send("POST /", dear), 429, `"code":"RATE_LIMITED","quota":"q"`); got.header.Get("Retry-After") == "" {
		t.Errorf("got %v", got.header)
	}
	// A subgraph that is not behind us may have run a part of a mutation.
	r.expect(r.send("POST /", `{"query":"mutation { a }"}`), 200, `"retryAfter"`)
	r.url = behind.URL
	if r.expect(r.send("POST /", "{}", "Graphquota-Request: forged"), 200, `"/graphql"`); r.unattributed != 1 {
		t.Errorf("%d fetches were unattributed, want 1", r.unattributed)
	}
}
