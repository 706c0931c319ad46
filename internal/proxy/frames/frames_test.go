package frames

import (
	"io"
	mimemultipart "mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const (
	sse     = "text/event-stream; charset=utf-8"
	apollo  = `multipart/mixed;boundary="graphql";subscriptionSpec=1.0`
	plain   = `multipart/mixed; boundary="-"`
	refusal = `{"errors":[{"message":"no"}]}`
	head    = "content-type: application/json\r\n\r\n"
)

// Each stream has two events.
var streams = []struct{ contentType, text string }{
	{sse, ":\n\nevent: next\ndata: {\"data\":1}\n\n: ping\nevent: next\ndata: {\"data\":2}\n\nevent: complete\ndata:\n\n"},
	{sse, "data: {\r\ndata: \"data\":1}\r\n\r\nevent: ping\r\ndata: {}\r\n\r\nid: 7\r\ndata:{\"errors\":[]}\r\n\r\nevent: complete\r\ndata: {\"id\":\"1\"}\r\n\r\n"},
	{apollo, "\r\n--graphql\r\n" + head + "{}\r\n--graphql\r\n" + head + `{"payload":{"data":"--graphql"}}` + "\r\n--graphql\r\n" + head + "{ }\r\n--graphql\r\n" + head + `{"payload":{"data":2}}` + "\r\n--graphql--\r\n"},
	{plain, "---\r\n" + head + `{"data":1}` + "\r\n---\r\n\r\n{\n\"data\":\n-2}\r\n---\r\n" + head + `{"hasNext":false}` + "\r\n-----\r\n"},
	{"application/graphql-response+jsonl", "{\"data\":1}\n \n{\"data\":2}\n"},
}

func formatOf(contentType string) Format { return For(http.Header{"Content-Type": {contentType}}) }

// relay gives a format its text so many bytes at a time. It withholds the event after the most that may pass.
func relay(format Format, text string, step, most int) (passed string, events int, withheld bool) {
	var pending []byte
	for arrived := range slices.Chunk([]byte(text), step) {
		for pending = append(pending, arrived...); ; {
			size, beginsEvent := format.Next(pending)
			if size == 0 {
				break
			}
			if beginsEvent {
				if events == most {
					return passed, events, true
				}
				events++
			}
			passed, pending = passed+string(pending[:size]), pending[size:]
		}
	}
	return passed, events, false
}

func TestEventsAreCountedHoweverTheyArrive(t *testing.T) {
	for _, s := range streams {
		for step := 1; step <= len(s.text); step++ {
			if passed, events, _ := relay(formatOf(s.contentType), s.text, step, 9); passed != s.text || events != 2 {
				t.Fatalf("%q, %d bytes at a time: %d events in %q", s.text, step, events, passed)
			}
		}
	}
}

func TestAPartPassesBeforeItsClosingDelimiter(t *testing.T) {
	text := "---\r\n" + head + `{"data":1}`
	if passed, events, _ := relay(formatOf(plain), text, 3, 9); passed != text || events != 1 {
		t.Errorf("%d events in %q", events, passed)
	}
}

func TestAnEndingIsTheLastPart(t *testing.T) {
	first := "\r\n--graphql\r\n" + head + `{"payload":{"data":1}}`
	for _, next := range []string{"", "\r\n", "\r\n--gra", "\r\n--graphql", "\r\n--graphql\r\n", "\r\n--graphql\r\ncontent-", "\r\n--graphql\r\n" + head + `{"payload":{"data":2}}` + "\r\n--graphql"} {
		format := formatOf(apollo)
		passed, _, withheld := relay(format, first+next, 500, 1)
		var got []string
		for parts := mimemultipart.NewReader(strings.NewReader(passed+string(format.Ending([]byte(refusal), withheld))), "graphql"); ; {
			part, err := parts.NextPart()
			if err != nil {
				got = append(got, err.Error())
				break
			}
			body, _ := io.ReadAll(part)
			got = append(got, string(body))
		}
		if want := []string{`{"payload":{"data":1}}`, `{"payload":null,"errors":[{"message":"no"}]}`, "EOF"}; !slices.Equal(got, want) {
			t.Errorf("after %q: got %q", next, got)
		}
	}
}

func FuzzTheCountDoesNotDependOnHowTextArrives(f *testing.F) {
	for _, s := range streams {
		f.Add(s.text, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		for _, contentType := range []string{sse, apollo, plain, "application/jsonl"} {
			whole, want, _ := relay(formatOf(contentType), text, len(text)+1, len(text))
			if passed, events, _ := relay(formatOf(contentType), text, int(step)+1, len(text)); passed != whole || events != want || !strings.HasPrefix(text, passed) {
				t.Errorf("%s: %d events in %q, and at once %d in %q", contentType, events, passed, want, whole)
			}
		}
	})
}
