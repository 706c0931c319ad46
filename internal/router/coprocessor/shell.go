// Package coprocessor is what the adapters of all routers share: the shell around a stage call, the ticket
// in the router's context, and the reading of a response. An adapter adds its router's [Protocol].
package coprocessor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
)

// Protocol is one router's part in answering a stage call. It belongs to one [Exchange], and works on that.
type Protocol interface {
	// Reset forgets the call before. Member then reads each member that the exchange does not know, or
	// leaves it unread. Context reads the router's context, as the call has it.
	Reset()
	Member(key []byte, s *jsonscan.Scanner)
	Context(s *jsonscan.Scanner)
	// Begin takes the name of the call's stage, and opens the reply's object. It fails for what is no stage call.
	Begin(stage []byte) error
	// Stage is the stage's name in metrics, and Setting the router's setting that sends one of its fields.
	Stage() string
	Setting(field string) string
	// Evidence is what names the caller, and the Authorization header that may be believed.
	Evidence() (caller.Evidence, string)
	// Answer takes the stage's step and writes the reply. The problem is nil unless the call was not read.
	Answer(problem error)
	// Conclude writes the reply to a call whose step has this result.
	Conclude(result *admission.Result)
}

// Options are the parts of a Shell. Only Engine is required.
type Options struct {
	Engine  *admission.Engine
	Monitor router.Monitor
	// Running is nil unless some subgraphs are behind us.
	Running *inflight.Requests
}

// Shell is a [router.Adapter] for one protocol, under one version of a policy. It gives each call a valid
// reply, whatever goes wrong. It is safe for concurrent use.
type Shell struct{ exchanges sync.Pool }

// NewShell returns the shell for a kind of router. newProtocol is called for each exchange.
func NewShell(options Options, kind operation.Router, newProtocol func(*Exchange) Protocol) *Shell {
	if options.Monitor == nil {
		options.Monitor = router.NoMonitor{}
	}
	s := &Shell{}
	s.exchanges.New = func() any {
		x := &Exchange{Engine: options.Engine, Monitor: options.Monitor, kind: kind, headerText: make([]byte, 0, 512)}
		x.protocol = newProtocol(x)
		return x
	}
	return s
}

// Reply implements [router.Adapter].
func (s *Shell) Reply(ctx context.Context, call router.Call, dst []byte) ([]byte, error) {
	x := s.exchanges.Get().(*Exchange)
	if x.noDeadline = (overload.Work{}); call.Work == nil {
		call.Work = &x.noDeadline
	}
	var problem error
	switch {
	case errors.Is(call.Unread, overload.ErrTooLarge) && !call.Shortened:
		problem = router.ErrTooLarge
	case call.Unread != nil && !call.Shortened:
		problem = overload.ErrBusy
	case router.MayScan(ctx, s, call, jsonscan.ScanSteps(call.Payload)):
	case !x.Engine.Needs().Reports() || !router.BringsResponse(call.Payload):
		// A response is scanned for reports even without a turn, or a client could lose them by being busy.
		problem = overload.ErrBusy
	}
	x.reset(ctx, call, dst)
	read := x.readWhole
	if problem != nil {
		read = x.readEnds
	}
	if err := read(call.Payload); err != nil {
		return dst, err
	}
	x.answer(problem)
	call.Work.EndTurn()
	x.Monitor.Answered(ctx, x.protocol.Stage(), call.Now, x.Result)

	text := x.Reply.Literal("}").Text
	if len(call.Payload) <= overload.SmallCall && len(text) <= overload.SmallCall {
		s.exchanges.Put(x)
	}
	return text, nil
}

// Identify implements [router.Identifier].
func (s *Shell) Identify(ctx context.Context, call router.Call) {
	x := s.exchanges.Get().(*Exchange)
	defer x.recoverFrom("finding a call's sender", func() {})
	if x.reset(ctx, call, nil); x.readEnds(call.Payload) == nil && x.HasContext {
		x.Resume()
	}
	if len(call.Payload) <= overload.SmallCall {
		s.exchanges.Put(x)
	}
}

func (x *Exchange) answer(problem error) {
	envelope := len(x.Reply.Text)
	defer x.recoverFrom(x.protocol.Stage(), func() {
		x.Reply.Text = x.Reply.Text[:envelope]
		x.protocol.Conclude(x.Engine.AfterPanic(&x.Call))
	})
	x.protocol.Answer(problem)
}

// recoverFrom is deferred. After a panic, it reports that and calls mend.
func (x *Exchange) recoverFrom(work string, mend func()) {
	if cause := recover(); cause != nil {
		x.Monitor.Panicked(fmt.Errorf("at %s: %v", work, cause))
		mend()
	}
}
