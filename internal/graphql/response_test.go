package graphql

import (
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

type unmetered struct{}

func (unmetered) Spend(int) error { return nil }

func TestANullThatTheRouterReportsIsAnError(t *testing.T) {
	for body, want := range map[string]bool{
		`{"data":{"a":null},"errors":[],"extensions":{"cost":1}}`:            false,
		`{"data":{"a":null},"errors":[{"message":"m"}],"extensions":{}}`:     true,
		`{"data":{"a":null},"extensions":{"valueCompletion":[{"path":[]}]}}`: true,
	} {
		if got, err := ReadResponse(unmetered{}, jsonscan.Value(body)); err != nil || got.HasErrors != want {
			t.Errorf("%s: HasErrors is %t (error: %v), want %t", body, got.HasErrors, err, want)
		}
	}
}
