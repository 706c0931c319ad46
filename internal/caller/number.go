package caller

import (
	"math"
	"regexp"
	"strconv"

	"graphquota/internal/graphql/jsonscan"
)

// Unusable is the value of a Number whose source holds something other than a whole number.
const Unusable = -1

// Number is the value of a source from which the policy reads a limit or a part of a calendar.
type Number struct {
	Source
	// Value is a whole number, or Unusable.
	Value int64 `json:"v"`
	// Text is set if the source held what looks like an RFC 3339 time or the name of a zone.
	Text string `json:"t,omitempty"`
	// ChangedAt is set if the value is a record's. It is when that last changed the billing day, in Unix microseconds.
	ChangedAt int64 `json:"changed,omitempty"`
}

// calendarText admits only one spelling of each zone's name, so that callers cannot make us load any
// number of them.
var calendarText = regexp.MustCompile(`^([A-Z][\w+-]{1,13}(/[A-Z][\w+-]{0,23}){0,2}|\d{4}-\d\d-\d\dT[\d:.Z+-]{9,24})$`)

func numberOf(source Source, value int64, text string) Number {
	if value != Unusable || !calendarText.MatchString(text) {
		text = ""
	}
	return Number{Source: source, Value: value, Text: text}
}

// Number returns what a source held. The second result is false if it was missing or null.
func (c *Caller) Number(source Source) (number Number, present bool) {
	for _, number := range c.Numbers {
		if number.Source == source {
			return number, true
		}
	}
	// A caller that an operator describes by hand has only claims.
	if values := c.Claim(source.Claim); len(values) == 1 {
		return numberOf(source, parseDigits(values[0]), values[0]), true
	}
	return Number{}, false
}

// wholeNumber reads a JSON number or a string of digits.
func wholeNumber(value jsonscan.Value) int64 {
	if value.Kind() != jsonscan.Number {
		return parseDigits(scalarText(value))
	}
	// Some issuers, and Rhai, write a whole number as 5000000.0 or 5e6.
	const largestExact = 1 << 53
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil || number < 0 || number >= largestExact || number != math.Trunc(number) {
		return Unusable
	}
	return int64(number)
}

func parseDigits(text string) int64 {
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return Unusable
	}
	return int64(number)
}
