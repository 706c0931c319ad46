package router

import (
	"bytes"
	"regexp"

	"graphquota/internal/graphql/jsonscan"
)

// envelopeSize is how much of a call's beginning, or end, is searched for its stage.
const envelopeSize = 1024

var stageMember = regexp.MustCompile(`"stage"\s*:\s*"([\w.]+)"`)

// StageOf finds the name of a call's stage without reading the whole call, or returns nil. Routers
// write it near the beginning. A sender that sorts the members writes it near the end.
func StageOf(payload []byte) []byte {
	if rest, usual := bytes.CutPrefix(payload, []byte(`{"version":1,"stage":`)); usual {
		s := jsonscan.Scan(rest[:min(len(rest), envelopeSize)])
		return s.Value().Bytes()
	}
	s := jsonscan.Scan(payload[:min(len(payload), envelopeSize)])
	for key := range s.Members() {
		if string(key) == "stage" {
			return s.Value().Bytes()
		}
	}
	if found := stageMember.FindAllSubmatch(payload[max(len(payload)-envelopeSize, 0):], -1); found != nil {
		return found[len(found)-1][1]
	}
	return nil
}

// BringsResponse reports whether a call, or the beginning of one, is of a response stage.
func BringsResponse(payload []byte) bool {
	return bytes.HasSuffix(bytes.ToLower(StageOf(payload)), []byte("response"))
}
