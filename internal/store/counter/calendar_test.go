package counter

import (
	"testing"
	"time"
)

func TestCalendarWindows(t *testing.T) {
	for name, c := range map[string]struct {
		period         Period
		day            int
		zone           string
		at, start, end string
	}{
		"no day means the first":      {Monthly, 0, "UTC", "2027-01-31T23:00:00Z", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"},
		"a short month":               {Monthly, 31, "UTC", "2027-03-01T00:00:00Z", "2027-02-28T00:00:00Z", "2027-03-31T00:00:00Z"},
		"a leap year":                 {Monthly, 30, "UTC", "2028-02-28T12:00:00Z", "2028-01-30T00:00:00Z", "2028-02-29T00:00:00Z"},
		"across the new year":         {Monthly, 15, "Asia/Kathmandu", "2027-01-01T00:00:00Z", "2026-12-15T00:00:00+05:45", "2027-01-15T00:00:00+05:45"},
		"across a change of clocks":   {Monthly, 1, "Europe/Paris", "2027-02-28T23:00:00Z", "2027-03-01T00:00:00+01:00", "2027-04-01T00:00:00+02:00"},
		"a day without a midnight":    {Daily, 0, "America/Sao_Paulo", "2018-11-04T12:00:00Z", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"},
		"the same east of Greenwich":  {Daily, 0, "Asia/Beirut", "2022-03-27T12:00:00Z", "2022-03-27T01:00:00+03:00", "2022-03-28T00:00:00+03:00"},
		"a day with two midnights":    {Daily, 0, "America/Havana", "2023-11-05T05:30:00Z", "2023-11-05T00:00:00-04:00", "2023-11-06T00:00:00-05:00"},
		"back across midnight":        {Daily, 0, "America/St_Johns", "2006-10-28T23:30:00-03:30", "2006-10-29T00:00:00-02:30", "2006-10-30T00:00:00-03:30"},
		"before a day that never was": {Daily, 0, "Pacific/Apia", "2011-12-29T12:00:00-10:00", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
	} {
		parse := func(text string) time.Time {
			at, err := time.Parse(time.RFC3339, text)
			if err != nil {
				t.Fatal(err)
			}
			return at
		}
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		if start, end := (Calendar{Period: c.period, Day: c.day, Zone: zone}).Window(parse(c.at)); !start.Equal(parse(c.start)) || !end.Equal(parse(c.end)) {
			t.Errorf("%s: got %v to %v, want %s to %s", name, start, end, c.start, c.end)
		}
	}
}

func TestTheCapacityOfAFairRuleLeavesTheReserve(t *testing.T) {
	for _, c := range []struct{ limit, reserve, want int64 }{
		{120, 2000, 96}, {7, 2000, 5}, {1, 2000, 1}, {0, 2000, 0}, {MaxLimit - 1, 1, MaxLimit - MaxLimit/WholeLimit - 1},
	} {
		if got := (&Rule{Limit: c.limit, Reserve: c.reserve}).Capacity(); got != c.want {
			t.Errorf("limit %d, reserve %d: got %d, want %d", c.limit, c.reserve, got, c.want)
		}
	}
}
