package grants

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
)

func TestBadGrantsNameTheFieldAndChangeNothing(t *testing.T) {
	const acme = `{"account": "acme", "quota": "allowance", `
	for body, want := range map[string]string{
		``:                                      "body: is empty",
		"{\n\"block\": yes}":                    "body: not valid JSON",
		`{} {}`:                                 "body: not valid JSON",
		`[]`:                                    "body: must be an object",
		"{\"account\": \"\xe9\"}":               "body: the text is not UTF-8",
		`{"block": true}`:                       "account: is missing",
		`{"account": 7.0, "block": true}`:       "account: 7.0 may be a name that was changed",
		`{"account": ["a"], "block": true}`:     "account: takes a single value",
		`{"account": "u\u0308", "block": true}`: `account: "u\u0308" has a stray`,
		`{"account": "a ", "block": true}`:      `account: "a " has a stray`,
		`{"caller": "a\u00a0b", "block": true}`: `caller: "a\u00a0b" has a stray`,
		`{"caller": "\ufeffa", "block": true}`:  `caller: "\ufeffa" has a stray`,
		`{"account": "a", "block": "yes"}`:      "block: must be true or false",
		`{"account": "a", "caller": "b", "block": true}`:                   "caller: cannot stand beside account",
		`{"account": "a", "account": "b", "block": true}`:                  `body: the key "account" is already set`,
		`{"account": "` + strings.Repeat("a", 8193) + `", "block": true}`:  "account: is longer than 8192",
		`{"ip": "nowhere", "block": true}`:                                 `ip: "nowhere" is not an address`,
		`{"ip": "10.1.2.3/8", "block": true}`:                              "ip: \"10.1.2.3/8\" is not the start of its range, which is 10.0.0.0/8",
		`{"account": "a", "times": 2}`:                                     "quota: is missing; the policy has allowance, bursts",
		`{"account": "a", "quota": "nope", "times": 2}`:                    `quota: "nope" is not in the policy`,
		`{"caller": "a", "quota": "allowance", "times": 2}`:                "caller: the quota \"allowance\" does not have caller",
		acme + `"block": true}`:                                            "quota: cannot stand beside block",
		acme + `"block": false}`:                                           "times: is missing",
		acme + `"limits": {}}`:                                             "times: is missing",
		acme + `"times": 0}`:                                               "times: must be a number",
		acme + `"times": -1}`:                                              "times: must be a number",
		acme + `"times": "1,5"}`:                                           "times: must be a number",
		acme + `"times": 1e400}`:                                           "times: must be a number",
		acme + `"times": 1.0001}`:                                          "times: must be a number",
		acme + `"tims": 2}`:                                                "tims: is not a known field",
		acme + `"limits": 5}`:                                              "limits: must be an object",
		acme + `"limits": {"cost/31d": 5}}`:                                "limits.cost/31d: is not a rule of the quota \"allowance\", which has concurrent, cost/1mo, requests/1m",
		acme + `"limits": {"cost/1mo": -5}}`:                               "limits.cost/1mo: must be a whole number",
		acme + `"limits": {"cost/1mo": 1.5}}`:                              "limits.cost/1mo: must be a whole number",
		acme + `"limits": {"cost/1mo": null}}`:                             "limits.cost/1mo: must be a whole number",
		acme + `"limits": {"cost/1mo": 1e16}}`:                             "limits.cost/1mo: must be a whole number",
		acme + `"limits": {"requests/1m": 1, "requests/60s": 2}}`:          "limits.requests/60s: names the rule requests/1m a second time",
		acme + `"times": 2, "until": "2027-01-02"}`:                        `until: "2027-01-02" is not a time`,
		acme + `"times": 2, "until": ""}`:                                  `until: "" is not a time`,
		acme + `"times": 2, "until": "0001-01-01T00:00:00Z"}`:              "until: ",
		acme + `"times": 2, "until": "9999-12-31T23:59:59-01:00"}`:         "until: is out of range",
		acme + `"times": 2, "until": "2027-01-01T00:00:00Z"}`:              "until: 2027-01-01T00:00:00Z has passed",
		acme + `"times": 2, "id": "a/b"}`:                                  "id: must be 1 to 128",
		acme + `"times": 2, "set": ".."}`:                                  "set: must be 1 to 128",
		acme + `"times": 2, "reason": "` + strings.Repeat("r", 501) + `"}`: "reason: is longer than 500",
	} {
		m := NewManager(mirror.NewMemory())
		err := tryPut(t, m, body)
		if _, invalid := errors.AsType[*input.InvalidError](err); !invalid || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.90s:\n got %v\nwant %s", body, err, want)
		}
		holds(t, m)
	}
}

func TestASubjectThatCannotBeKnownIsRejected(t *testing.T) {
	bare := mustParse("version: 1\ncaps: {depth: 9}\nstore: {url: memory}\naccounts: {grants: true}\n")
	for want, g := range map[string]Grant{"ip: no address can be known": {IP: "10.0.0.1"}, "account: no caller has an account": {Account: "acme"}} {
		g.Block = true
		if _, err := NewManager(mirror.NewMemory()).Put(t.Context(), start, bare, g); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUntilMayBeSpelledAsADatabasePrintsIt(t *testing.T) {
	for _, until := range []string{"2027-01-01T00:00:00.000Z", "2027-01-01 00:00:00Z", "2027-01-01T01:00:00+0100", "2027-01-01 01:00:00+01"} {
		if g, err := Decode([]byte(`{"until": "` + until + `"}`)); err != nil || !g.Until.Equal(start) {
			t.Errorf("%s was read as %v, %v", until, g.Until, err)
		}
	}
}

func TestOnlyAListCanEmptyASet(t *testing.T) {
	for _, body := range []string{``, `null`, `{}`, `{"grants": null}`, `{"grant": []}`, `{"grants": [], "next": "a"}`, `"[]"`, `[null]`, `[{}`} {
		if list, err := readFile(input.JSON, body); err == nil {
			t.Errorf("%q was read as %v", body, list)
		}
	}
	for _, body := range []string{`[]`, " {\"grants\": [ ]}\r\n"} {
		if list, err := readFile(input.JSON, body); err != nil || len(list) != 0 {
			t.Errorf("%q was read as %v, %v", body, list, err)
		}
	}
}

func TestAFileKeepsWhatWasWrittenAndRefusesWhatIsAmbiguous(t *testing.T) {
	const head = "\ufeff- id: 2027-01-05\r\n  account: 007\r\n  quota: allowance\r\n"
	want := Grant{ID: "2027-01-05", Account: "007", Quota: "allowance", Limits: Limits{{"cost/1mo", 250000}}}
	for _, limit := range []string{"250000", "250_000", "2.5e5", "250000.00", `"250000"`} {
		list, err := readFile(input.YAML, head+"  limits: {cost/1mo: "+limit+"}\r\n  until: null")
		if err != nil || !reflect.DeepEqual(list, []Grant{want}) {
			t.Errorf("%s was read as %v, %v", limit, list, err)
		}
	}
	for _, line := range []string{
		"limits: {cost/1mo: 250.000}", "limits: {cost/1mo: 0250000}", "limits: {cost/1mo: 250,000}", "limits: {cost/1mo: +500}",
		"limits: {cost/1mo: 0x10}", "times: 010", "times: 1,5", "times: .inf", "block: no", "until:", "until: 2027-01-05",
		"until: 2027-01-05 10:00:00", "quota: again", "reason: caf\xe9", "caller: 1.23457E+11",
	} {
		if list, err := readFile(input.YAML, head+"  "+line+"\n"); err == nil || !strings.HasSuffix(err.Error(), "(line 4)") {
			t.Errorf("%s was read as %v, %v", line, list, err)
		}
	}
	for _, line := range []string{`"limits": {"cost/1mo": 250.000}`, `"times": 010`, `"until": "2027-01-05T10:00:00"`, `"id": "b"`, "\"reason\": \"\xe9\"", `"set": [` + strings.Repeat("1,", 999) + "1]"} {
		if list, err := readFile(input.JSON, "{\"grants\": [\n{},\n{\"id\": \"a\",\n"+line+"\n}]}"); err == nil || !strings.HasSuffix(err.Error(), "(line 4)") {
			t.Errorf("%.50s was read as %v, %v", line, list, err)
		}
	}
}

func TestAnyNameCanBeBlockedAndFound(t *testing.T) {
	for _, name := range []string{strings.Repeat("a", 201), strings.Repeat("é", 999) + " ", "acme ", "a\u00a0b", `"acme "`, `"acme"`} {
		m, written, counted := NewManager(mirror.NewMemory()), input.WriteName(name), caller.AccountName(name)
		data, _ := json.Marshal(written)
		quoted := string(data)
		put(t, m, `{"block": true, "account": `+quoted+`}`, `{"block": true, "caller": `+quoted+`}`)
		if set := m.Set(); !set.Blocks(Subject{Account: counted}, start) || !set.Blocks(Subject{Caller: name}, start) || set.Blocks(Subject{Account: "acme"}, start) {
			t.Errorf("the blocks of %.20q do not apply to it alone", name)
		}
		for _, asked := range []string{written, input.WriteName(counted)} {
			if page, err := m.Set().List(start, Query{Account: asked}); page.Total != 1 {
				t.Errorf("%.20q finds %d grants: %v", asked, page.Total, err)
			}
		}
	}
}

func TestAnErrorListsOnlySoManyProblems(t *testing.T) {
	_, err := readFile(input.JSON, "["+strings.Repeat("1,", 999)+"1]")
	if err == nil || strings.Count(err.Error(), "\n") != 50 || !strings.HasSuffix(err.Error(), "and 950 more problems") {
		t.Errorf("got %v", err)
	}
}

// FuzzDecode checks that what is accepted is unchanged by an export and a second reading.
func FuzzDecode(f *testing.F) {
	f.Add(`{"account": "acme", "quota": "allowance", "times": 1.5, "limits": {"cost/month": 9e6}, "until": "2028-01-02T00:00:00+01:00"}`)
	f.Add(`{"ip": "2001:db8::1", "block": true, "reason": "\ud83d<", "set": null}`)
	f.Fuzz(func(t *testing.T, body string) {
		_, _ = readFile(input.JSON, body)
		_, _ = readFile(input.YAML, body)
		_, _ = readFile(input.CSV, body)
		m := NewManager(mirror.NewMemory())
		if tryPut(t, m, body) != nil {
			return
		}
		stored := slices.Collect(m.Set().Export(start, ""))[0]
		if err := tryPut(t, m, encode(stored)); err != nil || !reflect.DeepEqual(m.Set().Get(stored.ID), stored) {
			t.Errorf("%s changed when it was put again: %v", encode(stored), err)
		}
	})
}
