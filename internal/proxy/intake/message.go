package intake

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
)

// Message is a message of graphql-transport-ws or graphql-ws.
type Message struct {
	Type string
	// ID and Payload are nil if the message has none.
	ID, Payload jsonscan.Value
}

// ReadMessage reads a message as strictly as a request. Members other than these three are dropped.
func ReadMessage(meter graphql.Meter, text []byte) (m Message, err error) {
	if err := meter.Spend(checkSteps(text)); err != nil {
		return m, err
	}
	if !utf8.Valid(text) || !json.Valid(text) {
		return m, badRequest("The message is not JSON in UTF-8.")
	}
	if m = SplitMessage(text); m.Type == "" {
		return m, badRequest("The message has no type.")
	}
	return m, nil
}

// SplitMessage reads a message that can be trusted.
func SplitMessage(text []byte) (m Message) {
	for key, value := range jsonscan.Value(bytes.TrimSpace(text)).Members() {
		switch string(key) {
		case "type":
			m.Type = value.Text()
		case "id":
			m.ID = value
		case "payload":
			m.Payload = value
		}
	}
	return m
}

// Text writes the message afresh, so that its reader finds the members that we found.
func (m Message) Text() []byte {
	w := jsonscan.Writer{Text: make([]byte, 0, len(m.ID)+len(m.Payload)+64)}
	if w.Literal("{"); m.ID != nil {
		w.Key("id").Raw(m.ID)
	}
	if w.Key("type").Quoted(m.Type); m.Payload != nil {
		w.Key("payload").Raw(m.Payload)
	}
	return w.Literal("}").Text
}

// Credentials returns each value that a payload of connection_init gives for a header, at its top or under
// "headers", in any letter case.
func Credentials(payload jsonscan.Value, header string) (values []string) {
	for key, value := range payload.Members() {
		if strings.EqualFold(string(key), header) && value.Kind() == jsonscan.String {
			values = append(values, value.Text())
		} else if strings.EqualFold(string(key), "headers") {
			for key, value := range value.Members() {
				if strings.EqualFold(string(key), header) && value.Kind() == jsonscan.String {
					values = append(values, value.Text())
				}
			}
		}
	}
	return values
}
