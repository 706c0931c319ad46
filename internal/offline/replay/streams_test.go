package replay

import (
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/observe/record/recordtest"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// moment is a recorded step of a subscription, so many seconds into a recording.
type moment struct {
	second int
	step   admission.Step
	id     string
}

const (
	opens   = admission.StepAdmit
	remains = admission.StepKeepSubscription
	hears   = admission.StepDeliver
	ends    = admission.StepEndSubscription
)

// recordStreams has the subscription named "refused" refused at the time.
func recordStreams(t *testing.T, followed bool, moments []moment) record.Input {
	recorder := recordtest.New(t, policy.Default())
	for _, m := range moments {
		r := record.Record{
			Time: recordtest.Monday.Add(time.Duration(m.second) * time.Second), Step: m.step, RequestID: m.id, EntryID: m.id, Caller: app,
			Followed: followed && m.step == opens, Operations: []operation.Facts{{Reading: operation.Priced, Kind: operation.Subscription, Cost: 1}},
		}
		if m.id == "refused" {
			r.Refusal = reply.Refusal{Code: reply.RateLimited, Quota: "earlier"}
		}
		recorder.Write(&r)
	}
	return recordtest.Input(recorder)
}

func TestSubscriptionsAreReplayed(t *testing.T) {
	for name, c := range map[string]struct {
		moments []moment
		refused int64
	}{
		"a place lasts while it is renewed":       {[]moment{{0, opens, "a"}, {20, remains, "a"}, {40, remains, "a"}, {50, opens, "b"}}, 1},
		"its end frees it":                        {[]moment{{0, opens, "a"}, {10, remains, "a"}, {11, ends, "a"}, {11, opens, "b"}}, 0},
		"that of a killed replica expires":        {[]moment{{0, opens, "a"}, {26, opens, "b"}}, 0},
		"it was opened before the recording":      {[]moment{{0, remains, "a"}, {1, opens, "b"}, {2, ends, "a"}, {3, opens, "c"}}, 1},
		"one that is refused holds and has none":  {[]moment{{0, opens, "a"}, {0, opens, "b"}, {1, ends, "a"}, {2, hears, "b"}, {10, remains, "b"}, {11, opens, "c"}, {12, hears, "c"}}, 1},
		"one that runs out of events is ended":    {[]moment{{0, opens, "a"}, {1, hears, "a"}, {2, hears, "a"}, {10, remains, "a"}, {11, opens, "b"}}, 1},
		"a refusal that is lifted holds no place": {[]moment{{0, opens, "refused"}, {1, opens, "b"}}, 0},
	} {
		for _, scope := range []string{"for_instance", "for_environment"} {
			report, _ := replayed(t, load(t, scope+": {q: {rules: [{subscriptions: 1}, {events: 1, per: 1h}]}}"), recordStreams(t, true, c.moments))
			if report.Replayed.Refused != c.refused {
				t.Errorf("%s, %s: %d were refused, want %d", name, scope, report.Replayed.Refused, c.refused)
			}
		}
	}
}

func TestARecordingWithoutEndsOrEventsSaysSo(t *testing.T) {
	both := load(t, "for_environment: {q: {rules: [{subscriptions: 1}, {events: 1, per: 1h}]}}")
	report, _ := replayed(t, both, recordStreams(t, false, []moment{{0, opens, "a"}, {1, opens, "b"}}))
	if expectNotes(t, report, "the end of 2 subscriptions", "no events"); report.Replayed.Refused != 0 {
		t.Errorf("refused %+v", report.Quotas)
	}
	// Behind Apollo Router, events follow the end of their request.
	report, _ = replayed(t, both, recordStreams(t, false, []moment{{0, opens, "a"}, {0, admission.StepEndRequest, "a"}, {1, hears, "a"}, {2, hears, "a"}, {3, hears, "a"}}))
	if expectNotes(t, report, "the end of 1 subscription"); report.Replayed.Refused != 1 {
		t.Errorf("refused %+v", report.Quotas)
	}
}
