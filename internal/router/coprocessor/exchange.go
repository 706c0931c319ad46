package coprocessor

import (
	"context"
	"errors"
	"fmt"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/pricing"
	"graphquota/internal/reply"
	"graphquota/internal/router"
)

// Exchange is one stage call and its reply. Its memory serves one call after another.
type Exchange struct {
	Engine  *admission.Engine
	Monitor router.Monitor
	Call    admission.Call

	// These are the members that all routers' calls have. They point into the call's bytes, and are nil
	// where absent. The protocol sets Status, and the context.
	ID, Method, Headers, Body, Status jsonscan.Value
	Context                           jsonscan.Index
	HasContext                        bool
	// Shortened is true if Body may be only the beginning of a response. Nothing of it must then be sent back.
	Shortened bool

	// Request is the client's request, at a stage that prices it.
	Request pricing.Request
	// Result is that of the call's step, for the monitor.
	Result *admission.Result
	// Reply is an open JSON object. Scratch is for text on its way there.
	Reply, Scratch jsonscan.Writer

	protocol   Protocol
	scanner    jsonscan.Scanner
	kind       operation.Router
	pricer     pricing.Pricer
	headerText []byte
	// noDeadline stands in for the Work of a call that has none.
	noDeadline overload.Work
}

func (x *Exchange) reset(ctx context.Context, call router.Call, dst []byte) {
	x.Call.Reuse(ctx, call.Now, call.Work)
	x.ID, x.Method, x.Headers, x.Body, x.Status, x.Shortened = nil, nil, nil, nil, nil, call.Shortened
	x.Context, x.HasContext, x.Result = x.Context[:0], false, &router.NothingDecided
	x.Reply.Text, x.Scratch.Text = dst, x.Scratch.Text[:0]
	x.protocol.Reset()
}

func (x *Exchange) readWhole(payload []byte) error {
	var version, stage jsonscan.Value
	x.scanner = jsonscan.Scan(payload)
	s := &x.scanner
	for key := range s.Members() {
		switch string(key) {
		case "version":
			version = s.Value()
		case "stage":
			stage = s.Value()
		case "id":
			x.ID = s.Value()
		case "method":
			x.Method = s.Value()
		case "headers":
			x.Headers = s.Value()
		case "body":
			x.Body = s.Value()
		case "context":
			x.protocol.Context(s)
		default:
			x.protocol.Member(key, s)
		}
	}
	if err := s.End(); err != nil {
		return fmt.Errorf("the body is not a JSON object: %w", err)
	}
	if err := x.protocol.Begin(stage.Bytes()); err != nil || string(version) == "1" {
		return err
	}
	return errors.New(`"version" must be 1, the only version of the coprocessor protocol`)
}

// readEnds takes from a call that is not read whole what stands near its ends. See [router.SenderOf].
func (x *Exchange) readEnds(payload []byte) error {
	var entries jsonscan.Value
	x.Headers, entries = router.SenderOf(payload)
	x.scanner = jsonscan.Scan(entries)
	x.protocol.Context(&x.scanner)
	return x.protocol.Begin(router.StageOf(payload))
}

// ReadContext reads the object that holds the context's entries.
func (x *Exchange) ReadContext(s *jsonscan.Scanner) {
	if x.HasContext = s.Kind() == jsonscan.Object; x.HasContext {
		for key := range s.Members() {
			x.Context = append(x.Context, jsonscan.Member{Key: key, Value: s.Value()})
		}
	}
}

// MethodIs reports whether the client's request has this method.
func (x *Exchange) MethodIs(name string) bool { return string(x.Method.Bytes()) == name }

// Pricer returns the pricer for the router that made the call, and for its schema.
func (x *Exchange) Pricer() *pricing.Pricer {
	var schemaID []byte
	if x.Engine.Needs().Schema {
		schemaID = x.Context.Get(KeySchemaID).Bytes()
	}
	pricer, _ := x.Engine.Schemas().For(schemaID)
	x.pricer = pricer.Behind(x.kind)
	return &x.pricer
}

// Arrival names the caller of a request's first call, and returns what Admit is to be told.
func (x *Exchange) Arrival(source admission.Source, sequel admission.Sequel) admission.Arrival {
	evidence, authorization := x.protocol.Evidence()
	who, why := x.Engine.Identify(&x.Call, evidence, authorization)
	return admission.Arrival{ID: x.ID.Text(), Caller: who, WhyAnonymous: why, Source: source, Sequel: sequel}
}

// APIKeys returns the lines of the header that holds an API key, if the policy has one.
func (x *Exchange) APIKeys() []string {
	if header := x.Engine.Policy().Callers.KeyHeader; header != "" {
		return x.Headers.Get(header).Texts()
	}
	return nil
}

// LacksIf reports, if the condition holds, that the call is without a field that the policy needs.
func (x *Exchange) LacksIf(condition bool, field string) {
	if condition {
		x.Monitor.Miswired(x.protocol.Setting(field))
	}
}

// SetStatus ends the request at a request stage, and only sets the status at a response stage.
func (x *Exchange) SetStatus(status int) {
	x.Reply.Literal(`,"control":{"break":`).Number(int64(status)).Literal("}")
}

// OpenRefusal writes the status and the headers of the result's refusal, and the key of its body.
func (x *Exchange) OpenRefusal() *jsonscan.Writer {
	x.SetStatus(x.Result.Code.Status())
	x.Reply.Literal(`,"headers":{"content-type":[`).Quoted(x.RefusalType()).Literal("]")
	x.WriteHeaderLines(x.Result.RetryAfter)
	return x.Reply.Literal(`},"body":`)
}

// RefusalType is the media type that the client would have a refusal in.
func (x *Exchange) RefusalType() string {
	if accept := x.Headers.Get("accept"); accept != nil {
		return reply.MediaType(accept.Texts())
	}
	return reply.PlainJSON
}

// WriteHeaderLines adds Retry-After and the result's headers to an open object of names and lists of lines.
func (x *Exchange) WriteHeaderLines(retryAfter int64) {
	x.Result.EachHeader(retryAfter, x.headerText, func(name string, value []byte) {
		x.Reply.Key(name).Literal("[").QuotedBytes(value).Literal("]")
	})
}
