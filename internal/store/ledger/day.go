// Package ledger holds what the stores share of the record that people bill from: its rows as they are
// read, and the use that waits to be written.
package ledger

import (
	"errors"
	"time"

	"graphquota/internal/store/counter"
)

// Day is a UTC day, counted from 1970-01-01.
type Day int32

const dayLength = 24 * time.Hour

// DayOf returns the UTC day of a moment.
func DayOf(t time.Time) Day { return Day(t.Truncate(dayLength).Unix() / int64(dayLength/time.Second)) }

// ParseDay reads a date such as 2027-01-31.
func ParseDay(text string) (Day, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, errors.New("must be a date such as 2027-01-31")
	}
	return DayOf(t), nil
}

// Start is the day's first moment.
func (d Day) Start() time.Time { return time.Unix(int64(d)*int64(dayLength/time.Second), 0).UTC() }

func (d Day) String() string { return d.Start().Format(time.DateOnly) }

// MarshalText writes the day as a date.
func (d Day) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a date.
func (d *Day) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDay(string(text))
	return err
}

// Counts is what an account used.
type Counts struct {
	// Requests counts those that were admitted, and Cost is their cost after refunds.
	Requests int64 `json:"requests"`
	Cost     int64 `json:"cost"`
	// Refused counts enforced refusals by a quota.
	Refused int64 `json:"refused"`
}

// Plus adds two counts, as counter.Sum does.
func (c Counts) Plus(other Counts) Counts {
	return Counts{counter.Sum(c.Requests, other.Requests), counter.Sum(c.Cost, other.Cost), counter.Sum(c.Refused, other.Refused)}
}

// Row is one account's use on one day.
type Row struct {
	Day     Day    `json:"day"`
	Account string `json:"account,omitempty"`
	Counts
}
