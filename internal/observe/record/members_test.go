package record

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// fill gives every member of a value something other than zero. It leaves errors nil.
func fill(v reflect.Value, next *int64) {
	*next++
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint("text", *next))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(*next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field, next)
			}
		}
	default:
	}
}

// A policy can ask about any member of these two types, so a replay needs them all.
func TestEveryMemberOfACallerAndAnOperationIsRecorded(t *testing.T) {
	want := request("a", 1, 0)
	var next int64
	fill(reflect.ValueOf(&want.Caller).Elem(), &next)
	fill(reflect.ValueOf(&want.Operations[0]).Elem(), &next)
	fill(reflect.ValueOf(&want.Ending).Elem(), &next)
	// A proof has the client's aliases. What it proves is in the ending.
	want.Operations[0].Kind, want.Operations[0].Proofs = operation.Query, nil
	want.Caller.FromRecord, want.Caller.KeyMark = 0, 0 // No step that is recorded reads them.
	want.Refusal = reply.Refusal{Code: reply.RateLimited, Quota: "pricing", RetryAfter: 1, Shortage: limiter.OverShare}
	got, _ := mustRead(t, save(t, "a", lineFor(want)))
	if diff := cmp.Diff([]Record{want}, got); diff != "" {
		t.Errorf("add what is missing to line.go or line_caller.go, and to size.go:\n%s", diff)
	}
}

func TestGapsNameWhatARecordingLacks(t *testing.T) {
	p, err := policy.Parse("policy.yaml", []byte(`version: 1
callers: {account: org, trusted_proxies: 1}
graph: {schema: schema.graphql}
cost: {requires: true, lists: {Query.search: {size: 5}}}
for_instance:
  logins:
    when: {field: Mutation.login, scope: write, ip: "2001:db8::1"}
    by: [account, {context: partner}, {argument: email}]
    rules: [{fields: {claim: allowance, default: 5}, per: 1m}]
`), policy.Options{Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	wanted := SettingsOf(p)
	_, summary := mustRead(t, save(t, "a", string(wanted.line())+lineFor(request("a", 1, 0))))
	if gaps := summary.Settings[0].Gaps(wanted); gaps != nil {
		t.Errorf("a recording made under the same policy lacks %q", gaps)
	}
	gaps := strings.Join(fixtureSettings.Gaps(wanted), "\n")
	for _, name := range []string{"no accounts", "key partner", "scope write", "claim:allowance", "Mutation.login(email)", "/64", "cost.lists"} {
		if !strings.Contains(gaps, name) {
			t.Errorf("%q is not in:\n%s", name, gaps)
		}
	}
}
