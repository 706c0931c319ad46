package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
)

// The two protocols of GraphQL over WebSocket.
const (
	currentProtocol = "graphql-transport-ws"
	legacyProtocol  = "graphql-ws"
)

const (
	// freeMessagesEachSecond paces a connection's messages that are no admitted operation, since no quota does.
	freeMessagesEachSecond = 100
	// unpacedMessagesEachSecond is how many a connection's client may send before they take turns with others'.
	unpacedMessagesEachSecond = 10
	// maxInitBytes bounds the payload of connection_init, whose credentials the connection keeps.
	maxInitBytes = 64 << 10
	// These close codes are those of graphql-transport-ws.
	closeBadRequest websocket.StatusCode = 4400
	closeForbidden  websocket.StatusCode = 4403
	closeIDInUse    websocket.StatusCode = 4409
	closeSecondInit websocket.StatusCode = 4429
)

var errUpgrade = &intake.Error{
	Status:  http.StatusBadRequest,
	Message: "Only a WebSocket that speaks " + currentProtocol + " or " + legacyProtocol + ", with no operation in its URL, can be opened.",
}

var closeBusy = websocket.CloseError{Code: websocket.StatusTryAgainLater, Reason: "The rate limiter is busy."}

// socket relays one WebSocket, message by message.
type socket struct {
	// upgrade is the request that opened it.
	upgrade          *exchange
	client, upstream *websocket.Conn
	// ctx ends when both connections are to be dropped.
	ctx           context.Context
	stop          context.CancelFunc
	pace, unpaced *rate.Limiter

	// owner is the upgrade's, until connection_init has named the caller.
	owner atomic.Pointer[overload.Owner]

	// These belong to whichever goroutine handles the client's next message.
	authorization string
	apiKeys       []string
	initialised   bool
	caller        client
	started       uint64

	// starting is held while an operation starts, so that drain misses none.
	starting sync.Mutex

	mu sync.Mutex
	// operations is keyed by the id that the upstream knows, and byClientID by the client's.
	operations, byClientID map[string]*socketOperation
	// draining is true once the connection is to close with its last operation.
	draining bool
}

// upgrade opens the upstream's WebSocket first, so that the client gets its protocol, or its refusal.
func (x *exchange) upgrade() {
	offered := strings.FieldsFunc(strings.Join(x.r.Header["Sec-Websocket-Protocol"], ","), func(r rune) bool { return r == ',' || r == ' ' })
	offered = slices.DeleteFunc(offered, func(name string) bool { return name != currentProtocol && name != legacyProtocol })
	if !strings.EqualFold(x.r.Header.Get("Upgrade"), "websocket") || x.r.Method != http.MethodGet || x.r.ContentLength != 0 || len(offered) == 0 || x.head.MayCarry(nil, nil) {
		x.fail(errUpgrade)
		return
	}
	if x.engine.Limiter().Blocks(&x.who, time.Now()) && x.refuseBlocked() {
		return
	}
	x.arrive()
	x.transfer.Continue() // A handshake is the work of many requests, and no quota counts it.
	s := &socket{
		upgrade: x, pace: rate.NewLimiter(freeMessagesEachSecond, freeMessagesEachSecond),
		unpaced:       rate.NewLimiter(unpacedMessagesEachSecond, unpacedMessagesEachSecond),
		authorization: x.r.Header.Get("Authorization"), caller: x.client,
		operations: map[string]*socketOperation{}, byClientID: map[string]*socketOperation{},
	}
	s.owner.Store(&x.owner)
	if s.upstream = x.dial(offered, s.passPing); s.upstream == nil {
		return
	}
	var err error
	s.client, err = websocket.Accept(leanHijacker{x.w, &x.transfer}, x.r, &websocket.AcceptOptions{
		Subprotocols:       []string{s.upstream.Subprotocol()},
		InsecureSkipVerify: true, // The upstream has checked the origin.
		OnPingReceived:     func(ctx context.Context, _ []byte) bool { return s.paceFrame(ctx) == nil },
		OnPongReceived:     func(ctx context.Context, _ []byte) { _ = s.paceFrame(ctx) },
	})
	if err != nil {
		_ = s.upstream.CloseNow() // Accept has answered the client.
		return
	}
	x.detach(socketBytes, s.run)
}

// run returns when both connections have closed.
func (s *socket) run() {
	s.ctx, s.stop = context.WithCancel(context.Background())
	defer s.stop()
	defer func() { _, _ = s.upstream.CloseNow(), s.client.CloseNow() }()
	// Each message is read through a holding, which has the limit.
	s.client.SetReadLimit(-1)
	s.upstream.SetReadLimit(-1)

	defer context.AfterFunc(s.upgrade.front.closing, s.drain)()
	var relaying sync.WaitGroup
	var cause error
	relaying.Go(func() { cause = s.readUpstream() })
	s.readClient()
	s.drain()
	relaying.Wait()
	s.endAll(cause)
}

// takeTurn comes before the work on a client's message, so that one which sends without a pause delays no others.
func (s *socket) takeTurn() {
	if !s.unpaced.Allow() {
		s.upgrade.transfer.Continue()
	}
}

// paceFrame comes before the work on a client's ping or pong.
func (s *socket) paceFrame(ctx context.Context) error {
	s.upgrade.transfer.Pause()
	err := s.pace.Wait(ctx)
	s.takeTurn()
	return err
}

// passPing pings the client when the upstream pings us, which keeps a load balancer from finding it idle.
func (s *socket) passPing(context.Context, []byte) bool {
	go func() {
		ctx, cancel := context.WithTimeout(s.ctx, 3*stallTime)
		defer cancel()
		_ = s.client.Ping(ctx) // Reading the client finds out if it has gone.
	}()
	return true
}

// dial answers the client itself if it returns nil.
func (x *exchange) dial(protocols []string, onPing func(context.Context, []byte) bool) *websocket.Conn {
	header := x.r.Header.Clone()
	for name := range header {
		if strings.HasPrefix(name, "Sec-Websocket-") {
			delete(header, name)
		}
	}
	x.setForwarding(header)
	ctx, cancel := context.WithTimeout(x.r.Context(), stallTime)
	defer cancel()
	client := &http.Client{Transport: x.front.forward.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	upstream, response, err := websocket.Dial(ctx, x.front.upstream.String()+x.r.URL.RequestURI(), &websocket.DialOptions{ //nolint:bodyclose // Dial closes it.
		HTTPClient: client, HTTPHeader: header, Host: x.r.Host, Subprotocols: protocols, OnPingReceived: onPing,
	})
	switch {
	case err == nil:
		return upstream
	case response != nil && response.StatusCode >= http.StatusBadRequest:
		x.refuse(errorResponse(response.StatusCode, codeBadRequest, "The GraphQL server refused the WebSocket."))
	case x.r.Context().Err() == nil:
		x.front.Monitor.UpstreamFailed(err)
		x.refuse(unreachable)
	}
	return nil
}

func (s *socket) isLegacy() bool { return s.upstream.Subprotocol() != currentProtocol }

// relay gives handle each message of a connection, until either fails.
func (s *socket) relay(from *websocket.Conn, handle func(text []byte) error) error {
	for {
		_, message, err := from.Reader(s.ctx)
		if err == nil {
			err = s.upgrade.front.apart(func() error { return s.receive(from, message, handle) })
		}
		if err != nil {
			return err
		}
	}
}

// receive reads a message that has begun. It must arrive in good time, since it holds memory.
func (s *socket) receive(from *websocket.Conn, message io.Reader, handle func(text []byte) error) error {
	front, owner := s.upgrade.front, *s.owner.Load()
	held := holding{shares: front.bytes, owner: owner}
	defer held.release()
	if from == s.upstream {
		var transfer overload.Transfer
		transfer.Identify(front.Guard, owner)
		transfer.Allow(overload.SmallCall)
		message = inTurns{message, &transfer}
	}
	stalled := time.AfterFunc(3*stallTime, func() { _ = from.CloseNow() })
	text, err := held.readAll(message, -1)
	switch stalled.Stop(); {
	case errors.Is(err, errTooLarge):
		return websocket.CloseError{Code: websocket.StatusMessageTooBig, Reason: "The message is too large."}
	case errors.Is(err, overload.ErrBusy):
		return closeBusy
	case err != nil:
		return err
	}
	return handle(text)
}

// send drops the connection of a peer that has stopped reading.
func (s *socket) send(to *websocket.Conn, m intake.Message) error {
	ctx, cancel := context.WithTimeout(s.ctx, 3*stallTime)
	defer cancel()
	return to.Write(ctx, websocket.MessageText, m.Text())
}

// closeClient passes on why the connection ends.
func (s *socket) closeClient(cause error) {
	closed, ok := errors.AsType[websocket.CloseError](cause)
	if !ok || closed.Code == websocket.StatusNoStatusRcvd {
		closed = websocket.CloseError{Code: websocket.StatusGoingAway}
	}
	_ = s.client.Close(closed.Code, strings.ToValidUTF8(closed.Reason[:min(len(closed.Reason), 120)], "")) // It may have closed already.
}

func (s *socket) readClient() {
	defer s.upgrade.front.recoverFrom("relaying a WebSocket")
	silent := time.AfterFunc(stallTime, s.stop)
	defer silent.Stop()
	s.closeClient(s.relay(s.client, func(text []byte) error {
		s.takeTurn()
		admitted, err := s.fromClient(text)
		if s.upgrade.transfer.Pause(); s.initialised {
			silent.Stop()
		}
		if err == nil && !admitted {
			err = s.pace.Wait(s.ctx)
		}
		return err
	}))
}

// readUpstream returns why the upstream's connection ended.
func (s *socket) readUpstream() (cause error) {
	defer s.stop()
	defer s.upgrade.front.recoverFrom("relaying a WebSocket")
	cause = s.relay(s.upstream, func(text []byte) error {
		call := s.upgrade.front.beginFor(s.ctx, *s.owner.Load())
		_ = call.Work.Spend(jsonscan.ScanSteps(text)) // What the upstream has sent is passed on even without a turn.
		m := intake.SplitMessage(text)
		call.end()
		s.fromUpstream(m)
		return nil
	})
	s.closeClient(cause)
	return cause
}

// fromClient passes a message on, or answers it. It reports whether that started or stopped an operation which
// was admitted.
func (s *socket) fromClient(text []byte) (admitted bool, err error) {
	call := s.upgrade.front.beginFor(s.ctx, s.caller.owner)
	m, err := intake.ReadMessage(call.Work, text)
	if call.end(); err != nil {
		return false, websocket.CloseError{Code: closeBadRequest, Reason: err.Error()}
	}
	switch m.Type {
	case "subscribe", "start":
		return s.start(m)
	case "complete", "stop":
		return s.cancel(m), nil
	case "connection_init":
		if len(m.Payload) > maxInitBytes {
			return false, websocket.CloseError{Code: websocket.StatusMessageTooBig, Reason: "The payload of connection_init is too large."}
		} else if err := s.initialise(m.Payload); err != nil {
			return false, err
		}
		// From here on, the connection counts against its caller, and not against all who share an address.
		x, owner := s.upgrade, s.caller.owner
		s.owner.Store(&owner)
		if x.transfer.Identify(x.front.Guard, owner); !x.movePlace(owner, x.place.bytes+len(m.Payload)) {
			return false, closeBusy
		}
	case "connection_terminate":
		return false, websocket.CloseError{Code: websocket.StatusNormalClosure}
	case "ping", "pong":
	default:
		return false, websocket.CloseError{Code: closeBadRequest, Reason: "The message's type is not known."}
	}
	return false, s.send(s.upstream, intake.Message{Type: m.Type, Payload: m.Payload})
}

// initialise takes the token of connection_init. The upstream may read either it or the upgrade's, so they
// must not differ.
func (s *socket) initialise(payload jsonscan.Value) error {
	if s.initialised {
		return websocket.CloseError{Code: closeSecondInit, Reason: "Too many initialisation requests"}
	}
	s.initialised = true
	for _, authorization := range intake.Credentials(payload, "authorization") {
		if s.authorization != "" && authorization != "" && !sameToken(authorization, s.authorization) {
			return errTwoCredentials
		}
		s.authorization = cmp.Or(s.authorization, authorization)
	}
	if header := s.caller.front.Engine().Policy().Callers.KeyHeader; header != "" {
		s.apiKeys = intake.Credentials(payload, header)
	}
	if s.identify(); s.caller.why == caller.TwoIdentities {
		return errTwoCredentials
	}
	return nil
}

var errTwoCredentials = websocket.CloseError{Code: closeForbidden, Reason: "The connection has two different credentials. Send one."}

// identify names the caller under the policy and the records in force. A token that has expired since still
// names the connection's caller, as it does to the upstream. An API key that has been removed does not.
func (s *socket) identify() {
	earlier := s.caller
	s.caller.engine = s.caller.front.Engine()
	s.caller.identify(s.ctx, s.upgrade.r, s.authorization, s.apiKeys...)
	if earlier.who.Authenticated() && !earlier.who.ByKey && !s.caller.who.Authenticated() {
		s.caller.who, s.caller.why, s.caller.owner = earlier.who, earlier.why, earlier.owner
		s.caller.engine.ApplyRecord(&s.caller.who)
	}
}
