package admin

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

func entryOf(name, role, token string) string {
	return fmt.Sprintf("- {name: %s, role: %s, token_sha256: %x}\n", name, role, sha256.Sum256([]byte(token)))
}

func openOperators(t *testing.T, text string) (tokens Tokens, err error) {
	tokens.Admin = "root"
	tokens.Named, err = OpenOperators(testbed.WriteFile(t, "operators.yaml", text), tokens)
	return tokens, err
}

func TestAFileOfOperatorsAsPeopleSaveIt(t *testing.T) {
	plain := entryOf("007", "admin", "a") + entryOf("Zoë", "viewer", "b")
	for _, text := range []string{plain, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), "---\n# The desk\n" + strings.TrimSpace(plain)} {
		tokens, err := openOperators(t, text)
		testbed.Must(t, err)
		for token, want := range map[string]string{"a": "007 2", "b": "Zoë 1", "root": "admin 2", "c": " 0", "": " 0"} {
			if who := tokens.Identify(token); fmt.Sprint(who.Name, " ", who.Role) != want {
				t.Errorf("%q is %+v, want %s", token, who, want)
			}
		}
	}
	if _, err := openOperators(t, "# No one is left.\n"); err != nil {
		t.Error(err)
	}
}

func TestABadFileOfOperatorsNamesTheLineAndShowsNoToken(t *testing.T) {
	first := entryOf("dana", "admin", "a")
	for second, want := range map[string]string{
		entryOf("dana", "admin", "b"):                              `there is already an operator "dana"`,
		entryOf("admin", "admin", "b"):                             `there is already an operator "admin"`,
		entryOf("eli", "viewer", "a"):                              `"eli" has the token of "dana"`,
		entryOf("eli", "viewer", "root"):                           `"eli" has the token of "admin"`,
		entryOf("eli", "owner", "b"):                               "role is \"owner\", and must be admin or viewer",
		entryOf("eli\u00a0", "admin", "b"):                         "the name",
		"- {name: eli, role: admin, token_sha256: gqo_SECRET}\n":   "token_sha256 must be",
		"- {name: eli, role: admin, token: gqo_SECRET}\n":          `"token" is not a field`,
		"- gqo_SECRET\n":                                           "this operator needs one value for name",
		"- {name: eli, role: [admin], token_sha256: gqo_SECRET}\n": "this operator needs one value for role",
	} {
		if _, err := openOperators(t, first+second); err == nil || !strings.Contains(err.Error(), "operators.yaml:2: "+want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %s", second, err, want)
		}
	}
}

func TestManySignOutsReviveNoSession(t *testing.T) {
	var signOuts SignOuts
	now := time.Now()
	session := func(operator string, second int) Session {
		return Session{operator, fmt.Sprint("id", second), now.Add(time.Duration(second) * time.Second)}
	}
	testbed.Must(t, signOuts.End(t.Context(), now, session("dana", 1)))
	for second := 1; second <= 3*keptSignOuts; second++ {
		testbed.Must(t, signOuts.End(t.Context(), now, session("eli", second)))
	}
	for s, want := range map[Session]bool{
		session("dana", 1): true, session("dana", 0): false, session("dana", 2): false,
		session("eli", 1): true, session("eli", 3*keptSignOuts): true, session("eli", 3*keptSignOuts+1): false,
	} {
		if signOuts.Ended(s) != want {
			t.Errorf("%+v: want ended to be %t", s, want)
		}
	}
	if n := len(signOuts.entries); n != keptSignOuts+1 {
		t.Errorf("%d are kept", n)
	}
}
