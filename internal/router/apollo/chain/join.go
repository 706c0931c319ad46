package chain

import (
	"bytes"
	"encoding/json"
	"slices"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/coprocessor"
)

// ownPrefix begins each of our context keys.
const ownPrefix = "graphquota::"

// chainedCall is what the router sent, with the replies of both coprocessors.
type chainedCall struct {
	stage string
	// ours is empty if the sidecar had nothing to decide.
	sent, theirs, ours message
}

// concernsUs reports whether the sidecar must see the call. A chained stage has no condition in the
// router, so this stands in for the conditions of our own wiring.
func (x *chainedCall) concernsUs() bool {
	if x.stage == "RouterResponse" || x.stage == "SupergraphResponse" {
		if x.sent.entries.Get(apollo.KeyKind).Text() == "subscription" || x.sent.entries.Get("operation_kind").Text() == "subscription" {
			return true
		}
	}
	switch x.stage {
	case "RouterResponse":
		// A later part of a response has neither. It must not free the leases of a stream that still runs.
		return x.sent.has("headers") || x.sent.has("statusCode")
	case "SupergraphResponse":
		return !x.sent.has("context") || x.sent.entries.Get(coprocessor.KeySettle).Present() ||
			!x.sent.has("body") || bytes.Contains(x.sent.get("body"), []byte(`"errors"`))
	default:
		return !isRequest(x.stage) || !x.theirs.breaks()
	}
}

// changedCall returns the call that the router would have sent us, had it called them first. The status
// of a response stays, since it says whether the router ran the request.
func (x *chainedCall) changedCall(original []byte) []byte {
	var changes jsonscan.Index
	change := func(key string, value jsonscan.Value) {
		if !bytes.Equal(value, x.sent.get(key)) {
			changes = append(changes, jsonscan.Member{Key: []byte(key), Value: value})
		}
	}
	if x.theirs.has("body") {
		change("body", x.theirs.get("body"))
	}
	// The router ignores the headers of a reply to a later part of a response.
	if x.theirs.has("headers") && (isRequest(x.stage) || x.sent.has("headers")) {
		headers, _ := readHeaders(x.theirs.get("headers")) // readReply has checked them.
		text, _ := json.Marshal(headers)                   // Strings always encode.
		change("headers", text)
	}
	if x.theirs.has("context") {
		change("context", contextOf(overlay(x.sent.entries, x.theirEntries())))
	}
	if changes == nil {
		return original
	}
	return appendObject(nil, overlay(x.sent.members, changes))
}

// theirEntries is their context without our keys. Even an echo of those could undo what a parallel
// fetch has written since.
func (x *chainedCall) theirEntries() jsonscan.Index {
	return slices.DeleteFunc(slices.Clone(x.theirs.entries), isOwn)
}

func isOwn(entry jsonscan.Member) bool { return bytes.HasPrefix(entry.Key, []byte(ownPrefix)) }

// isKept reports whether an entry of the context must outlive a reply of theirs that leaves it out.
// Our later stages read the operation's kind and name, under their 2.x or their 1.x keys.
func isKept(entry jsonscan.Member) bool {
	return isOwn(entry) || slices.Contains([]string{apollo.KeyKind, apollo.KeyName, "operation_kind", "operation_name"}, string(entry.Key))
}

// appendReply appends the one reply that has the effect of theirs and then ours.
func (x *chainedCall) appendReply(dst []byte) []byte {
	// Their changes to a request that we refuse would be taken for the refusal's headers and body.
	weRefuse := isRequest(x.stage) && x.ours.breaks()
	var reply jsonscan.Index
	for _, key := range replyMembers {
		value := x.ours.get(key)
		switch {
		case key == "context":
			value = x.jointContext()
		case key == "control" && x.theirs.breaks(), !value.Present() && !weRefuse:
			value = x.theirs.get(key)
		}
		if value.Present() {
			reply = append(reply, jsonscan.Member{Key: []byte(key), Value: value})
		}
	}
	return appendObject(dst, reply)
}

// jointContext is nil if neither reply has a context.
func (x *chainedCall) jointContext() jsonscan.Value {
	if !x.theirs.has("context") && !x.ours.has("context") {
		return nil
	}
	// The router merges a reply's context at a request stage. At a response stage it also deletes each
	// key that it sent and does not get back.
	var unchanged jsonscan.Index
	if !isRequest(x.stage) {
		unchanged = slices.DeleteFunc(slices.Clone(x.sent.entries), func(entry jsonscan.Member) bool {
			return x.theirs.has("context") && !isKept(entry)
		})
	}
	return contextOf(overlay(unchanged, slices.Concat(x.theirEntries(), x.ours.entries)))
}

// overlay returns the members of base that changes lacks, and then changes.
func overlay(base, changes jsonscan.Index) jsonscan.Index {
	changed := make(map[string]bool, len(changes))
	for _, member := range changes {
		changed[string(member.Key)] = true
	}
	return append(slices.DeleteFunc(slices.Clone(base), func(member jsonscan.Member) bool { return changed[string(member.Key)] }), changes...)
}

func contextOf(entries jsonscan.Index) jsonscan.Value {
	return append(appendObject([]byte(`{"entries":`), entries), '}')
}

func appendObject(dst []byte, members jsonscan.Index) []byte {
	size := len("{}}")
	for _, member := range members {
		size += len(member.Key) + len(`"":,`) + len(member.Value)
	}
	w := jsonscan.Writer{Text: slices.Grow(dst, size)}
	w.Literal("{")
	for _, member := range members {
		w.Next().QuotedBytes(member.Key).Literal(":").Raw(member.Value)
	}
	return w.Literal("}").Text
}
