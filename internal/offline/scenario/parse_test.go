package scenario

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/policy"
)

func TestMistakesInAStep(t *testing.T) {
	for step, want := range map[string]string{
		`{query: a, repeats: 2}`:                 `4:14: unknown key "repeats"; did you mean "repeat"?`,
		`{query: a, as: acm}`:                    `4:18: unknown caller "acm"; did you mean "acme"?`,
		`{query: { a }}`:                         `4:11: expected text, not a mapping; put it in quotes if it starts with { or [`,
		`{as: acme}`:                             `4:3: there is nothing to send; give query or persisted`,
		`wait`:                                   `4:3: expected a mapping, not a single value`,
		`{query: a, repeat: 0}`:                  `4:22: expected a whole number from 1 to 1000000`,
		`{query: a, replica: 2}`:                 `4:23: expected a whole number from 1 to 1`,
		`{query: a, parallel: yes}`:              `4:24: expected true or false`,
		`{query: a, method: PUT}`:                `4:22: expected POST or GET`,
		`{query: a, variables: {n: 0x1F}}`:       `4:29: JSON has no such number; write it in plain digits, or put it in quotes to make it text`,
		`{query: a, identical: true}`:            `4:25: identical works only with the real router; add needs_router: true`,
		`{query: a, fetches: [{b: 2}]}`:          `4:24: an entity fetch cannot come first; list the fetch that finds the entities before it`,
		`{query: a, fetches: [b], hold: b}`:      "4:34: b is never released; add the step `release: b`",
		"{query: a, hold: b}\n- release: b":      `4:20: nothing would be held; list b in this step's fetches`,
		`{release: b}`:                           `4:13: no earlier step holds "b"`,
		`{batch: []}`:                            `4:11: the batch is empty`,
		`{batch: [{query: a}], method: GET}`:     `4:11: a batch cannot be sent with GET`,
		`{batch: [{query: a}], fetches: [b]}`:    `4:34: fetches belongs in an entry of the batch`,
		`{wait: 5}`:                              `4:10: expected retry_after, or a number and its unit: 1500ms, 30s, 5m, 1h or 1d`,
		`{wait: 4000d}`:                          `4:10: the waits add up to more than 3650d`,
		`{wait: 5s, query: a}`:                   `4:14: wait takes a step of its own; move "query" to another`,
		`{schema: s.graphql, replica: 2}`:        `4:32: expected a whole number from 1 to 1`,
		`{schema: s.graphql, query: a}`:          `4:23: schema takes a step of its own; move "query" to another`,
		`{query: a, context: [k]}`:               `4:23: expected a mapping, not a list`,
		`{query: a, expect: {extensions: cost}}`: `4:35: expected a mapping, not a single value`,
		`{query: a, skip_on: {hiv: b}}`:          `4:24: unknown key "hiv"; did you mean "hive"?`,
		`{query: a, stop_on: {hive: ''}}`:        `4:30: the value is empty`,
		"{query: a, fetches: [b], hold: b}\n- {release: b, skip_on: {hive: c}}": "4:34: b is never released; add the step `release: b`",
		`{store: up}`:                                 `4:11: expected down`,
		`{query: a, expect: {status: {200: 2}}}`:      `4:31: the counts add up to 2, but repeat is 1`,
		`{query: a, expect: {retry_after: [9, 1]}}`:   `4:36: expected seconds, or [least, most]`,
		`{query: a, expect: {code: ''}}`:              `4:29: the value is empty`,
		`{query: a, expect: {status: 200, quota: ~}}`: `4:43: the value is missing`,
	} {
		_, err := Parse("s", []byte("policy: p.yaml\ncallers: {acme: {}}\nsteps:\n- "+step+"\n- query: a"))
		if err == nil || err.Error() != "s:"+want {
			t.Errorf("%s\ngot  %v\nwant s:%s", step, err, want)
		}
	}
}

func TestMistakesInAFile(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "the file holds nothing",
		"version: 1":                       "this is a policy, not a scenario",
		"steps: [{query: a}]":              "policy is missing",
		"policy: p":                        "steps is missing",
		"policy: p\nsteps: [{wait: 1s}]":   "the scenario checks nothing",
		"steps: [{grant: {acount: acme}}]": "s:1:26: acount: ",
		"start: 2027-01-31":                "expected a date and a time with its offset",
		"start: 9999-01-01T00:00:00Z":      "in the years 2000 to 2099",
		"start: 2027-01-31T23:00:00Z\nneeds_router: true": "remove start or needs_router",
		"policy: &p [*p]":                     "alias",
		strings.Repeat("#", policy.MaxSize+1): "larger than",
	} {
		if _, err := Parse("s", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAScenarioSaysWhereItApplies(t *testing.T) {
	const steps = `
policy: p
steps:
  - {query: a}
  - {query: b, skip_on: {apollo: why}}
  - {query: c, skip_on: {hive: why}}
  - {wait: 1s}
  - {query: d, stop_on: {hive: why}}
  - {query: e}
`
	for _, c := range []struct {
		head   string
		router Way
		want   []int
	}{
		{"", BehindApollo, []int{1, 3, 4, 5, 6}},
		{"", BehindHive, []int{1, 2, 4}},
		{"skip_on: {hive: why}", BehindApollo, []int{1, 3, 4, 5, 6}},
		{"skip_on: {hive: why}", BehindHive, nil},
		{"skip_on: {proxy: why}", AsProxy, nil},
	} {
		s, err := Parse("s", []byte(c.head+steps))
		if err != nil {
			t.Fatal(err)
		}
		var got []int
		for _, step := range s.stepsOn(c.router) {
			got = append(got, step.number)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q on %v: got the steps %v, want %v", c.head, c.router, got, c.want)
		}
	}
}

func TestExtensionsAreSentBesideAPersistedQuery(t *testing.T) {
	s, err := Parse("s", []byte("policy: p\nsteps: [{persisted: ab, extensions: {quote: {query: q}}}]"))
	if err != nil {
		t.Fatal(err)
	}
	want := `{"extensions":{"persistedQuery":{"version":1,"sha256Hash":"ab"},"quote":{"query":"q"}}}`
	if got := string(s.steps[0].send.request.Body); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAReportIsAWholeNumberHoweverItIsWritten(t *testing.T) {
	const head = "policy: p\nsteps:\n"
	for amount, want := range map[string]string{`12000`: "12000", `"12000"`: "12000", `12_000`: "12000", `0`: "0", `"12,000"`: "", `1.5`: "", `-1`: "", `~`: ""} {
		s, err := Parse("s", []byte(head+"- {query: a, fetches: [b], reports: {tokens: "+amount+"}}"))
		switch {
		case want == "":
			if err == nil || !strings.Contains(err.Error(), "expected a whole number") {
				t.Errorf("%s: got %v, want it refused as no whole number", amount, err)
			}
		case err != nil:
			t.Errorf("%s: %v", amount, err)
		case string(s.steps[0].send.request.entries[0].reports["tokens"]) != want:
			t.Errorf("%s was not read as %s", amount, want)
		}
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	s, err := Parse("s", []byte("\uFEFFpolicy: p\r\nsteps:\r\n- query: q\r\n  variables: {a: 18446744073709551617, b: '7', c: 2026-01-02, d: [TRUE, ~, no]}\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := `{"query":"q","variables":{"a":18446744073709551617,"b":"7","c":"2026-01-02","d":[true,null,"no"]}}`
	if got := string(s.steps[0].send.request.Body); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// FuzzParse requires that a file either loads, or is refused with a place for each problem.
func FuzzParse(f *testing.F) {
	files, err := Find([]string{examples})
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse("s", data)
		problems, _ := errors.AsType[policy.Problems](err)
		if (s == nil) == (len(problems) == 0) {
			t.Fatalf("got %v, %v; want a scenario or problems", s, err)
		}
		for _, problem := range problems {
			if problem.Line < 1 {
				t.Errorf("%v has no place", problem)
			}
		}
	})
}
