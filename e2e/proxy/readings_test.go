//go:build proxy

package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the requests of TestWhateverRanIsWhatWasPriced")
	readings = flag.Int("readings", 600, "how many requests it sends to each server")
)

// Each document costs as much as the size that it gives Query.products, and each place has a size of its own.
func TestWhateverRanIsWhatWasPriced(t *testing.T) {
	onEachServer(t, func(t *testing.T, _, origin string) {
		f := startFront(t, origin, withSchema(t), "--pass", "/files/,/graphql/")
		charged, g := f.meter(), generator{rand.New(rand.NewPCG(*seed, 0))}
		var ran, stopped int
		for range *readings {
			request := g.request()
			status := sendRaw(t, f.origin, request)
			asked, paid := productsAskedFor(t, origin), charged()
			if asked > 0 && asked != paid {
				t.Errorf("status %d: the server ran %d, and %d were charged for\n%q", status, asked, paid, request)
			}
			if asked > 0 {
				ran++
			} else if sendRaw(t, origin, request); productsAskedFor(t, origin) > 0 {
				stopped++
			}
		}
		if t.Logf("of %d requests, %d ran, and %d more would have without the proxy", *readings, ran, stopped); min(ran, stopped) < *readings/20 {
			t.Error("that is too few to show anything")
		}
	})
}

// sendRaw returns the response's status, or 0 if there is none.
func sendRaw(t *testing.T, origin, request string) int {
	conn, err := net.Dial("tcp", strings.TrimPrefix(origin, "http://"))
	testbed.Must(t, err)
	defer conn.Close()
	testbed.Must(t, conn.SetDeadline(time.Now().Add(testbed.Patience)))
	_, _ = io.WriteString(conn, request) // The server need not read it all.
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

type generator struct{ *rand.Rand }

func (g generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// usually returns the first choice six times in seven.
func (g generator) usually(usual string, others ...string) string {
	if g.IntN(7) > 0 {
		return usual
	}
	return g.oneOf(others...)
}

// member has a value in JSON.
type member struct{ key, value string }

func (g generator) size() string {
	n := 100 * (1 + g.IntN(90))
	return fmt.Sprintf(g.oneOf("%d00", "%d00", "%d00", `"%d00"`, "%de2", "%d00.0", "%d.0E+2", "%d000e-1", "[%d00]"), n/100)
}

func (g generator) members() []member {
	document := fmt.Sprintf("query A($n: Int = %d) { products(first: $n) { id } }", 11+g.IntN(5))
	var members []member
	if g.IntN(3) == 0 {
		document += " query B { products(first: 77) { id } }"
		members = append(members, member{"operationName", g.usually(g.oneOf(`"A"`, `"B"`), `""`, "null", `"b"`, `["B"]`)})
	}
	hash := member{"extensions", fmt.Sprintf(`{"persistedQuery":{"version":1,"sha256Hash":"%x"}}`, sha256.Sum256([]byte(document)))}
	switch query := (member{"query", testbed.Quote(document)}); g.IntN(10) {
	case 0:
		members = append(members, hash, query)
	case 1:
		members = append(members, hash)
	case 2:
		members = append(members, hash, member{"query", g.oneOf(`""`, "null", `"{ products(first: 2) { id } }"`)})
	default:
		members = append(members, query)
	}
	variables := fmt.Sprintf(g.usually(`{"n":%[1]s}`, `{"n":%s,"n":%s}`, `{"N":%s,"n":%s}`, `{"n":%s,"\u006e":%s}`, `{"__proto__":{"n":%[1]s}}`), g.size(), g.size())
	members = append(members, member{"variables", g.usually(variables, testbed.Quote(variables), "null", "["+variables+"]")})
	if g.IntN(5) == 0 {
		members = append(members, []member{{"query", `"{ products(first: 9999) { id } }"`}, {"variables", `{"n":9998}`}, {"operationName", `"B"`}}[g.IntN(3)])
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

// spell sometimes changes a key's case, or writes its first letter with an escape.
func (g generator) spell(key, escape string) string {
	if g.IntN(3) > 0 {
		return key
	}
	return g.usually(key, strings.ToUpper(key), strings.ToUpper(key[:1])+key[1:], fmt.Sprintf(escape, key[0])+key[1:], key+"[]", "?"+key)
}

func (g generator) object() string {
	var texts []string
	for _, m := range g.members() {
		texts = append(texts, `"`+g.spell(m.key, `\u%04x`)+`":`+m.value)
	}
	return "{" + strings.Join(texts, ",") + "}"
}

func (g generator) parameters() string {
	var pairs []string
	for _, m := range g.members() {
		if m.key == "query" || m.key == "operationName" {
			m.value = strings.Trim(m.value, `"`)
		}
		pairs = append(pairs, g.spell(m.key, "%%%02x")+"="+url.QueryEscape(m.value))
	}
	return strings.Join(pairs, g.usually("&", ";", "&&", "&x=%zz&", "&x=?"))
}

const (
	formType = "multipart/form-data; boundary=X"
	formEnd  = "--X--\r\n"
)

func formPart(name, content string) string {
	return fmt.Sprintf("--X\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", name, content)
}

func (g generator) body() (contentType, body string) {
	switch g.IntN(10) {
	case 0:
		return "application/graphql", fmt.Sprintf("{ products(first: %s) { id } }", g.size())
	case 1:
		return "application/x-www-form-urlencoded", g.parameters()
	case 2, 3:
		operations := formPart("operations", g.object())
		files := g.usually(formPart("map", "{}"), "", formPart("map", `{"0":["variables.n"]}`)+formPart("0", "700"),
			formPart("map", `{"0":["query"]}`)+formPart("0", "{ products(first: 800) { id } }"))
		return formType, g.usually(operations+files, files+operations, operations+files+formPart("operations", g.object())) + formEnd
	case 4:
		return "application/json", "[" + g.object() + "]"
	default:
		return "application/json", g.usually("", "\ufeff", " \n") + g.object() + g.usually("", g.object(), " ")
	}
}

func (g generator) request() string {
	method, host, headers, body := "GET", "localhost", "", ""
	target := g.usually("/graphql", "/", "/graphql/", "/GraphQL", "//graphql", "/files/graphql", "/files/../graphql", "/graphql/x", "/%67raphql")
	if g.IntN(6) == 0 {
		target = "/files/graphql" // It is passed on, and both servers answer there.
	}
	if g.IntN(3) == 0 {
		switch parameters := g.parameters(); g.IntN(12) {
		case 0:
			target = "/files/&" + parameters + "&/graphql"
		case 1:
			host = "a&" + parameters + "&"
		default:
			target += "?" + parameters
		}
	} else {
		var contentType string
		method = "POST"
		contentType, body = g.body()
		switch g.IntN(12) {
		case 0:
			// In UTF-7 the last member is "query".
			body = g.oneOf("{", `{"query":"{ __typename }",`) + `"+AHE-uery":"{ products(first: 9995) { id } }"}`
			contentType = "application/json; charset=utf-7" + g.oneOf("", "; charset*=utf-8''utf-8")
		case 1:
			contentType += g.oneOf(", text/plain", "; a", `; a="`, "; a*=b")
		}
		headers = "Content-Type: " + g.usually(contentType, strings.ToUpper(contentType), contentType+"; charset=UTF-8", contentType+";charset=utf-7",
			contentType+", text/plain", "text/plain", "application/graphql+json", "application/graphql", contentType+"\r\nContent-Type: text/plain") + "\r\n"
		target += g.usually("", "?"+g.parameters(), "?operationName=B", "?variables=%7B%22n%22:9997%7D", "?x=1")
		if encoding := g.usually("", "gzip", "GZIP", "deflate", "identity"); encoding != "" {
			headers, body = headers+"Content-Encoding: "+encoding+"\r\n", compress(encoding, body)
		}
	}
	method = g.usually(method, "GET", "POST", "PUT", "HEAD", "OPTIONS", "QUERY")
	headers += g.usually("", "Access-Control-Request-Method: POST\r\n", "X-HTTP-Method-Override: GET\r\n", "Connection: Upgrade\r\nUpgrade: h2c\r\n", "Connection: Content-Type, Content-Encoding\r\n")
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nApollo-Require-Preflight: true\r\n%sContent-Length: %d\r\n\r\n%s", method, target, host, headers, len(body), body)
}

func compress(encoding, text string) string {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch strings.ToLower(encoding) {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "deflate":
		w = zlib.NewWriter(&packed)
	default:
		return text
	}
	_, _ = io.WriteString(w, text) // A buffer takes everything.
	_ = w.Close()
	return packed.String()
}
