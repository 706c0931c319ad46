package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"time"
)

// routerTimeout is how long the router waits for a reply.
const routerTimeout = time.Second

// delivery is how a call's bytes reach the sidecar.
type delivery int

const (
	// whole is what the router usually does: all of the call, with a Content-Length.
	whole delivery = iota
	// chunked leaves the Content-Length out, as a proxy in between may.
	chunked
	// hangUp closes the connection just after the last byte.
	hangUp
	// stall sends all but the last bytes, and then nothing until the timeout.
	stall
)

// outcome is how a call ended: one of these constants, or the code of a refusal.
type outcome string

const (
	passed outcome = "passed"
	// late is a call without a reply within the timeout.
	late outcome = "late"
	// abandoned is a call whose sender did not wait for the reply.
	abandoned outcome = "abandoned"
	// invalid is a reply that the router would reject, or a broken connection.
	invalid outcome = "invalid"
	// notChained is a call that got no room to wait for the chained coprocessor.
	notChained outcome = "no_room"
	// closed is a stalled connection that the sidecar ended.
	closed outcome = "closed"

	rateLimited   outcome = "RATE_LIMITED"
	limiterBusy   outcome = "LIMITER_BUSY"
	callerBlocked outcome = "CALLER_BLOCKED"
)

// reply is the sidecar's answer to a call.
type reply struct {
	outcome outcome
	// problem says why the outcome is invalid.
	problem string
	// entries are what the reply adds to the router's context.
	entries map[string]json.RawMessage
}

// client makes stage calls, as the router does. If it has tokens, it sends the proxy a client's requests instead.
type client struct {
	url     string
	http    *http.Client
	timeout time.Duration
	tokens  *tokens
}

// newClient returns a client for HTTP/1.1, or for h2c, where all calls share a connection.
func newClient(url string, h2c bool, timeout time.Duration) *client {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!h2c)
	protocols.SetUnencryptedHTTP2(h2c)
	transport := &http.Transport{Protocols: protocols, MaxIdleConnsPerHost: 1000, WriteBufferSize: 32 << 10}
	return &client{url: url, http: &http.Client{Transport: transport}, timeout: timeout}
}

// call sends one call, with a number and the entries of its context.
func (c *client) call(t *template, number int, entries string, how delivery) reply {
	timeout := c.timeout
	if how == stall {
		timeout = routerTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if how == hangUp {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(5*time.Millisecond, cancel) },
		})
	}

	payload, size := t.payload(number, entries), int64(0)
	if c.tokens != nil {
		payload = t.direct.payload(number)
	}
	for _, piece := range payload {
		size += int64(len(piece))
	}
	var body io.Reader = &payload
	if size == 0 {
		body = nil
	} else if how == stall {
		body = io.MultiReader(io.LimitReader(body, size-100), stalledReader{ctx})
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, body)
	if err != nil {
		return reply{outcome: invalid, problem: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	if how != chunked {
		request.ContentLength = size
	}

	var answer reply
	if c.tokens != nil {
		answer, err = c.askProxy(request, t.direct, number, entries)
	} else {
		answer, err = c.exchange(request, t)
	}
	switch {
	case err == nil:
		return answer
	case how == hangUp || how == stall:
		return reply{outcome: abandoned}
	case ctx.Err() != nil:
		return reply{outcome: late}
	default:
		return reply{outcome: invalid, problem: err.Error()}
	}
}

func (c *client) exchange(request *http.Request, t *template) (reply, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, err
	}
	if response.StatusCode == http.StatusBadGateway && bytes.Contains(body, []byte(notChained)) {
		return reply{outcome: notChained}, nil
	}
	if response.StatusCode != http.StatusOK {
		return reply{}, fmt.Errorf("%s: %.200s", response.Status, body)
	}
	return readReply(body, t)
}

// codePattern finds the code of a refusal, whose body is an object or, at RouterRequest, a string.
var codePattern = regexp.MustCompile(`"code\\?":\\?"([A-Z_]+)`)

// readReply fails for a reply that the router would reject.
func readReply(body []byte, t *template) (reply, error) {
	var envelope struct {
		Version int
		Stage   string
		Control json.RawMessage
		Context struct{ Entries map[string]json.RawMessage }
	}
	if err := json.Unmarshal(body, &envelope); err != nil || envelope.Version != 1 || envelope.Stage != t.stage {
		return reply{}, errors.Join(err, fmt.Errorf("this is no reply to %s: %.200s", t.stage, body))
	}
	if string(envelope.Control) == `"continue"` || envelope.Control == nil && !t.atRequest() {
		return reply{outcome: passed, entries: envelope.Context.Entries}, nil
	}
	var control struct{ Break int }
	code := codePattern.FindSubmatch(body)
	if json.Unmarshal(envelope.Control, &control) != nil || control.Break < 400 || code == nil {
		return reply{}, fmt.Errorf("the reply neither continues nor refuses with a code: %.200s", body)
	}
	return reply{outcome: outcome(code[1])}, nil
}

// stalledReader yields nothing until its context ends.
type stalledReader struct{ ctx context.Context }

func (r stalledReader) Read([]byte) (int, error) {
	<-r.ctx.Done()
	return 0, r.ctx.Err()
}
