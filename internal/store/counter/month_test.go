package counter

import (
	"testing"
	"time"
)

func TestTheBillingDayBelongsToTheAccount(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	at := func(text string) int64 {
		moment, err := time.Parse("2006-01-02 15:04", "2027-"+text)
		if err != nil {
			t.Fatal(err)
		}
		return moment.UnixMicro()
	}
	on := func(day int) Calendar { return Calendar{Period: Monthly, Day: day} }
	anchored := func(text string) Calendar {
		return Calendar{Period: Monthly, Anchor: at(text) / 1e6, DefaultZone: true}
	}
	recorded := func(day int, text string) Calendar { return Calendar{Period: Monthly, Day: day, ChangedAt: at(text)} }
	nothing := Calendar{Period: Monthly, DefaultDay: true, DefaultZone: true}
	inNewYork := Calendar{Period: Monthly, Day: 15, Zone: newYork}
	type request struct {
		now        string
		brings     Calendar
		start, end string
	}
	for name, c := range map[string]struct {
		stored   Month
		requests []request
	}{
		"a token without a day or a zone, after quiet months": {requests: []request{
			{"01-20 00:00", inNewYork, "01-15 05:00", "02-15 05:00"},
			{"01-21 00:00", nothing, "01-15 05:00", "02-15 05:00"},
			{"06-02 00:00", nothing, "05-15 04:00", "06-15 04:00"},
		}},
		"a record ends the month on the very next billing day": {requests: []request{
			{"01-05 00:00", nothing, "01-01 00:00", "02-01 00:00"},
			{"01-10 00:01", recorded(15, "01-10 00:00"), "01-01 00:00", "01-15 00:00"},
			{"01-15 00:00", recorded(15, "01-10 00:00"), "01-15 00:00", "02-15 00:00"},
			{"01-21 00:00", recorded(18, "01-20 00:00"), "01-15 00:00", "02-18 00:00"},
		}},
		"a record changes while the account is quiet": {requests: []request{
			{"01-05 00:00", on(1), "01-01 00:00", "02-01 00:00"},
			{"01-20 00:00", recorded(15, "01-10 00:00"), "01-15 00:00", "02-15 00:00"},
			{"02-17 00:00", recorded(20, "01-25 00:00"), "02-15 00:00", "02-20 00:00"},
		}},
		"a record that is older than the month brings no early allowance": {requests: []request{
			{"01-05 00:00", on(1), "01-01 00:00", "02-01 00:00"},
			{"02-02 00:00", on(1), "02-01 00:00", "03-01 00:00"},
			{"02-03 00:00", recorded(4, "01-10 00:00"), "02-01 00:00", "03-04 00:00"},
		}},
		"a token's zone brings none beside a record": {requests: []request{
			{"01-20 00:00", recorded(15, "01-19 00:00"), "01-15 00:00", "02-15 00:00"},
			{"01-21 00:00", Calendar{Period: Monthly, Day: 15, Zone: newYork, ChangedAt: at("01-15 00:01")}, "01-15 00:00", "02-15 05:00"},
		}},
		"a first payment": {requests: []request{
			{"01-10 00:00", nothing, "01-01 00:00", "02-01 00:00"},
			{"01-20 00:00", on(20), "01-01 00:00", "02-20 00:00"},
			{"02-20 00:00", on(20), "02-20 00:00", "03-20 00:00"},
		}},
		"a first payment on the last day": {requests: []request{
			{"01-10 00:00", nothing, "01-01 00:00", "02-01 00:00"},
			{"01-31 12:01", anchored("01-31 12:00"), "01-31 12:01", "02-28 12:00"},
			{"02-28 12:00", nothing, "02-28 12:00", "03-31 12:00"},
		}},
		"tokens that disagree": {requests: []request{
			{"03-01 00:00", on(1), "03-01 00:00", "04-01 00:00"},
			{"03-02 00:00", on(28), "03-01 00:00", "04-28 00:00"},
			{"03-03 00:00", on(29), "03-01 00:00", "03-29 00:00"},
			{"03-04 00:00", on(28), "03-01 00:00", "04-28 00:00"},
			{"04-27 00:00", on(29), "04-27 00:00", "05-29 00:00"},
		}},
		"a change in a month that had no request": {requests: []request{
			{"01-10 00:00", on(1), "01-01 00:00", "02-01 00:00"},
			{"02-10 00:00", on(5), "02-01 00:00", "03-05 00:00"},
		}},
		"an anchor is read in the account's zone, and at a time that is skipped": {requests: []request{
			{"01-20 00:00", inNewYork, "01-15 05:00", "02-15 05:00"},
			{"01-21 00:00", anchored("01-14 07:30"), "01-15 05:00", "02-14 07:30"},
			{"02-14 07:30", nothing, "02-14 07:30", "03-14 07:00"},
		}},
		"a month without its start shows the day": {Month{End: at("02-15 00:00")}, []request{
			{"02-02 00:00", nothing, "01-15 00:00", "02-15 00:00"},
			{"02-15 00:00", nothing, "02-15 00:00", "03-15 00:00"},
		}},
		"a month without its start, and a new day": {Month{End: at("02-01 00:00")}, []request{
			{"01-20 00:00", on(20), "01-01 00:00", "02-20 00:00"},
		}},
	} {
		m := c.stored
		for _, r := range c.requests {
			m = m.Advance(r.brings, at(r.now))
			if m.Start != at(r.start) || m.End != at(r.end) || !m.Current(r.brings, at(r.now)) {
				t.Errorf("%s: on %s got %v to %v, want %s to %s", name, r.now, time.UnixMicro(m.Start).UTC(), time.UnixMicro(m.End).UTC(), r.start, r.end)
			}
		}
	}
}

func TestTheStoredFormOfACalendar(t *testing.T) {
	const stored = "2 0 0 1800000000 0 1 America/New_York"
	zone, _ := LoadZone("America/New_York")
	want := Calendar{Period: Monthly, Anchor: 1_800_000_000, DefaultZone: true, Zone: zone}
	var got Calendar
	if err := got.UnmarshalText([]byte(stored)); err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	if text, _ := want.MarshalText(); string(text) != stored {
		t.Errorf("got %q, want %q", text, stored)
	}
	for _, text := range []string{"", "2 0 32 0 0 0 UTC", "2 0 1 0 0 0 Local", "2 0 1 0 0 0 Mars", "3 0 1 0 0 0 UTC"} {
		if got.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}
