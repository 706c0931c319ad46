// Package frames finds the events in a response that streams, and writes the error that ends one early. It never
// holds back a byte that a client needs in order to use an event that has arrived.
package frames

import (
	"bytes"
	"cmp"
	"mime"
	"net/http"
	"strings"

	"graphquota/internal/graphql/jsonscan"
)

// Format reads one stream. It has state, and is used by one goroutine.
type Format interface {
	// Next returns the length of the piece with which text begins, or 0 if it needs more to tell. The next call
	// must have the text that follows the piece. Heartbeats and completions are not events.
	Next(text []byte) (size int, beginsEvent bool)
	// Ending returns what ends the stream with a GraphQL response, after the pieces that were passed on. If
	// withheld, the latest piece began an event and was not passed on.
	Ending(response jsonscan.Value, withheld bool) []byte
}

// For returns the format of a response with these headers, or nil if that does not come in parts.
func For(header http.Header) (format Format) {
	contentType := strings.ToLower(header.Get("Content-Type"))
	switch name, _, _ := strings.Cut(contentType, ";"); {
	case strings.HasPrefix(name, "text/event-stream"):
		format = new(Events)
	case strings.HasPrefix(name, "multipart/"):
		_, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")) // Clients have the same default.
		boundary := cmp.Or(parameters["boundary"], "-")
		format = &multipart{delimiter: "--" + boundary, wraps: boundary == "graphql" || strings.Contains(contentType, "subscriptionspec")}
	case strings.Contains(name, "jsonl"), strings.Contains(name, "ndjson"):
		format = new(lines)
	default:
		return nil
	}
	// graphql-sse says "none".
	if encoding := header.Get("Content-Encoding"); encoding != "" && encoding != "identity" && encoding != "none" {
		return compressed{}
	}
	return format
}

// notEvents has the beginnings of a heartbeat, a completion, and a failure of the transport, without spaces.
var notEvents = []string{`{}`, `{"hasNext":false}`, `{"payload":null`}

// isEvent tells an event by the beginning of its JSON. known is false if that is too short.
func isEvent(text []byte) (event, known bool) {
	var compact []byte
	for _, c := range text {
		if c <= ' ' {
			continue
		}
		compact, known = append(compact, c), true
		for _, other := range notEvents {
			if other == string(compact) {
				return false, true
			}
			known = known && !strings.HasPrefix(other, string(compact))
		}
		if known {
			return compact[0] == '{', true
		}
	}
	return false, false
}

// lines is a stream with a response on each line.
type lines struct{ searched int }

func (l *lines) Next(text []byte) (size int, beginsEvent bool) {
	end := bytes.IndexByte(text[l.searched:], '\n')
	if end < 0 {
		l.searched = len(text)
		return 0, false
	}
	size, l.searched = l.searched+end+1, 0
	beginsEvent, _ = isEvent(text[:size])
	return size, beginsEvent
}

func (*lines) Ending(response jsonscan.Value, _ bool) []byte { return []byte(string(response) + "\n") }

// compressed is a stream that cannot be read. Whatever arrives together is taken for one event.
type compressed struct{}

func (compressed) Next(text []byte) (size int, beginsEvent bool) { return len(text), len(text) > 0 }

func (compressed) Ending(jsonscan.Value, bool) []byte { return nil }
