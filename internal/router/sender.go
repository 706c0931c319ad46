package router

import (
	"bytes"
	"context"
	"slices"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
)

const (
	// senderWindow is how much of each end of a call is searched for its sender.
	senderWindow = 32 << 10
	// contextTries bounds the places that are tried, since a value may have a member "context" too.
	contextTries = 3
)

// Identifier is an Adapter that can say whose turns a call takes, from the ends of the call alone.
type Identifier interface {
	Identify(ctx context.Context, call Call)
}

// MayScan reports whether a call may spend so many work steps on being scanned. Heavy work waits for a
// turn of the call's sender, so the sender is identified first.
func MayScan(ctx context.Context, sender Identifier, call Call, steps int) bool {
	if call.Work.Steps()+steps > overload.FreeSteps {
		sender.Identify(ctx, call)
	}
	return call.Work.Spend(steps) == nil
}

// SenderOf finds a large call's members "headers" and "context" without passing over its body, so that
// passing over it can take the sender's turn. Routers write the first before the body, and the second
// after it. Either is nil if it is not near an end. They serve only to share turns, never to charge quota.
func SenderOf(payload []byte) (headers, entries jsonscan.Value) {
	head := jsonscan.Scan(payload[:min(len(payload), senderWindow)])
	for key := range head.Members() {
		if string(key) == "headers" {
			headers = head.Value()
			break
		}
	}
	tail := payload[max(len(payload)-senderWindow, 0):]
	for end, tries := len(tail), 0; tries < contextTries; tries++ {
		if end = bytes.LastIndex(tail[:end], []byte(`"context":`)); end < 0 {
			break
		}
		// Only from one of the call's own members is the rest of the call a whole object.
		if rest, err := jsonscan.Parse(slices.Concat([]byte("{"), tail[end:])); err == nil {
			if headers == nil {
				headers = rest.Get("headers")
			}
			return headers, rest.Get("context")
		}
	}
	return headers, nil
}
