package console

import (
	"testing"

	"graphquota/internal/reply"
)

func TestEveryRefusalHasACauseAndARemedy(t *testing.T) {
	for _, code := range reply.Codes {
		if words := causes[code]; words.cause == "" || words.remedy == "" {
			t.Errorf("%s has %+v", code, words)
		}
	}
}
