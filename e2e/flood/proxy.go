package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coder/websocket"

	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

// clientRequest is what a client sends to the proxy. Its target and its body may have a numberMark.
type clientRequest struct {
	method, target string
	header         http.Header
	// body is cut at each numberMark.
	body [][]byte
}

func (t *template) withHeader(name, value string) *template {
	t.direct.header.Set(name, value)
	return t
}

// tokens signs a token for each caller, once.
type tokens struct {
	signer *devtoken.Signer
	signed sync.Map
}

func openTokens(t testbed.T, keys string) *tokens {
	signer, err := devtoken.Open(keys)
	testbed.Must(t, err)
	return &tokens{signer: signer}
}

// header returns the headers of a client whose claims a router would put into these entries.
func (s *tokens) header(entries string) http.Header {
	header := http.Header{"X-Forwarded-For": {"192.0.2.7"}}
	_, given, found := strings.Cut(entries, `jwt_claims":`)
	if !found {
		return header
	}
	token, known := s.signed.Load(given)
	if !known {
		claims := devtoken.NewClaims(time.Now(), time.Hour)
		_ = json.Unmarshal([]byte(given), &claims) // We wrote them.
		claims.Set("iss", devtoken.Issuer)
		token, _ = s.signer.Sign(claims) // Without a token, the row is not exact.
		s.signed.Store(given, token)
	}
	header.Set("Authorization", fmt.Sprint("Bearer ", token))
	return header
}

func (r *clientRequest) payload(number int) net.Buffers {
	return appendNumbered(nil, r.body, fmt.Appendf(nil, "%08d", number))
}

// askProxy makes a stage call's request into the client's own, and sends it.
func (c *client) askProxy(request *http.Request, direct *clientRequest, number int, entries string) (reply, error) {
	request.Method, request.Header = direct.method, c.tokens.header(entries)
	request.URL.Path, request.URL.RawQuery, _ = strings.Cut(strings.ReplaceAll(direct.target, numberMark, strconv.Itoa(number)), "?")
	maps.Copy(request.Header, direct.header)
	response, err := c.http.Do(request)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) {
		return reply{outcome: closed}, nil // It was refused before it had all been sent.
	} else if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_, err = io.Copy(io.Discard, response.Body)
		return reply{outcome: passed}, err
	}
	body, _ := io.ReadAll(response.Body) // The connection may be reset after the status.
	if code := codePattern.FindSubmatch(body); code != nil && response.StatusCode != http.StatusBadGateway {
		return reply{outcome: outcome(code[1])}, nil
	} else if response.StatusCode < http.StatusInternalServerError {
		return reply{outcome: outcome(strconv.Itoa(response.StatusCode))}, nil
	}
	return reply{}, fmt.Errorf("%s: %.200s", response.Status, body)
}

// floodSocket opens a WebSocket, and sends a message on it over and over until the time ends. It waits for no
// answer. With no message, it stays idle.
func (f *flood) floodSocket(message string, end time.Time) outcome {
	ctx, cancel := context.WithDeadline(context.Background(), end)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, f.client.url, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it.
		Subprotocols: []string{"graphql-transport-ws"}, HTTPHeader: f.client.tokens.header(f.sender.entries(int(f.number.Add(1)))),
	})
	if err == nil {
		defer func() { _ = conn.CloseNow() }()
		conn.SetReadLimit(-1)
		go func() {
			defer cancel()
			for err := error(nil); err == nil; {
				_, _, err = conn.Read(ctx)
			}
		}()
		err = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"connection_init"}`))
	}
	for err == nil && message != "" {
		err = conn.Write(ctx, websocket.MessageText, []byte(strings.ReplaceAll(message, numberMark, strconv.FormatInt(f.number.Add(1), 10))))
	}
	if err == nil {
		<-ctx.Done()
	}
	if time.Now().Before(end) {
		return closed
	}
	return abandoned
}

// upstreamFlag makes this program the GraphQL server, at a port of loopback.
const upstreamFlag = "upstream-at-port"

// startUpstream returns the origin of a server in a process of its own.
func startUpstream(t testbed.T) string {
	self, err := os.Executable()
	testbed.Must(t, err)
	address := testbed.FreeAddress(t)
	testbed.Start(t, exec.Command(self, "--"+upstreamFlag, testbed.Port(address))).AwaitLog(workerReady)
	return "http://" + address
}

func runUpstream(t testbed.T, port uint16) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	testbed.Must(t, err)
	fmt.Print(workerReady)
	testbed.Must(t, http.Serve(listener, http.HandlerFunc(answerAtOnce)))
}

// largeHeader asks the upstream for a response of 7 MB, which is just small enough to be measured.
const largeHeader = "X-Large-Response"

var largeResponse = sync.OnceValue(func() string {
	return `{"data":{"products":` + list(200_000, `{"name":"a","related":[{"id":1}]}`) + "}}"
})

// answerAtOnce is a GraphQL server that does no work. It yields between the pieces of a large body, so that it is
// not the one to delay light requests.
func answerAtOnce(w http.ResponseWriter, r *http.Request) {
	const piece = 64 << 10
	result := `{"data":{"products":[]}}`
	if r.Header["Upgrade"] == nil {
		var head bytes.Buffer
		if r.ContentLength > 0 {
			_, _ = io.CopyN(&head, r.Body, 512<<10) // The client notices any failure.
		}
		for err := error(nil); err == nil; runtime.Gosched() {
			_, err = io.CopyN(io.Discard, r.Body, piece)
		}
		if r.Header[largeHeader] != nil {
			result = largeResponse()
		} else if bytes.HasPrefix(head.Bytes(), []byte("[")) {
			result = list(bytes.Count(head.Bytes(), []byte(`"query"`)), result)
		}
		for ; len(result) > piece; runtime.Gosched() {
			_, _ = io.WriteString(w, result[:piece])
			result = result[piece:]
		}
		_, _ = io.WriteString(w, result)
		return
	}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"graphql-transport-ws"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for err == nil {
		var text []byte
		_, text, err = conn.Read(r.Context())
		// The proxy writes an operation's id first.
		if id, _, found := bytes.Cut(text, []byte(`,"type":"subscribe"`)); found {
			_ = conn.Write(r.Context(), websocket.MessageText, fmt.Appendf(nil, `%s,"type":"next","payload":%s}`, id, result))
			err = conn.Write(r.Context(), websocket.MessageText, fmt.Appendf(nil, `%s,"type":"complete"}`, id))
		}
	}
}
