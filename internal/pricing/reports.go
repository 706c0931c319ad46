package pricing

import (
	"math"
	"strconv"
	"strings"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
)

// maxReport is the largest amount that a backend may report.
const maxReport = 1_000_000_000_000_000

// Report is what one response says was used of a unit. A ticket's transport may write it down by its tags.
type Report struct {
	Unit   string `json:"u"`
	Amount int64  `json:"n"`
	// Invalid is true for a report that is repeated, or is no whole number up to 10¹⁵. It counts as none.
	Invalid bool `json:"invalid,omitempty"`
}

// Reports has at most one Report for each unit.
type Reports []Report

// Of returns the amount that is reported of a unit, and false if there is no valid report.
func (r Reports) Of(unit string) (int64, bool) {
	for _, report := range r {
		if report.Unit == unit && !report.Invalid {
			return report.Amount, true
		}
	}
	return 0, false
}

func (r *Reports) add(unit string, amount int64, valid bool) {
	for i := range *r {
		if (*r)[i].Unit == unit {
			(*r)[i].Invalid = true
			return
		}
	}
	*r = append(*r, Report{unit, amount, !valid || amount < 0 || amount > maxReport})
}

// Header is that of a response.
type Header interface{ Values(name string) []string }

// ReadHeader adds the reports in a response's header, which may be nil.
func (r *Reports) ReadHeader(units []*policy.ReportedUnit, header Header) {
	for _, u := range units {
		if u.Header == "" || header == nil {
			continue
		}
		for _, line := range header.Values(u.Header) {
			amount, err := strconv.ParseUint(strings.TrimSpace(line), 10, 63)
			r.add(u.Name, int64(amount), err == nil)
		}
	}
}

// ReadExtensions adds the reports in the extensions of a response, or of one part of it.
func (r *Reports) ReadExtensions(units []*policy.ReportedUnit, extensions jsonscan.Value) {
	for _, u := range units {
		if u.Extension != "" {
			r.readAt(u.Name, extensions, u.Extension)
		}
	}
}

func (r *Reports) readAt(unit string, object jsonscan.Value, path string) {
	first, rest, leadsOn := strings.Cut(path, ".")
	for key, value := range object.Members() {
		switch {
		case string(key) != first || !value.Present():
		case leadsOn:
			r.readAt(unit, value, rest)
		default:
			// Some languages write a whole number as 12.0.
			amount, err := strconv.ParseFloat(string(value), 64)
			valid := err == nil && amount == math.Trunc(amount) && math.Abs(amount) <= maxReport
			if !valid {
				amount = 0
			}
			r.add(unit, int64(amount), valid)
		}
	}
}

// FetchHolds returns the holds of the fields that a fetch of so many entities asks for. unread is true if
// the fetch's body cannot be priced.
func (p *Pricer) FetchHolds(work *overload.Work, body jsonscan.Value, entities int64) (holds []operation.Hold, unread bool) {
	request, _ := graphql.ReadRequest(work, body) // A request that was not read has no text.
	facts, _ := p.Price(work, request)
	for _, hold := range facts.Holds {
		hold.Amount = min(hold.Amount, math.MaxInt64/max(entities, 1)) * max(entities, 1)
		holds = append(holds, hold)
	}
	return holds, facts.Reading != operation.Priced
}

// MeasurePart returns what one part of a response weighs, under cost.surcharge. The document is as for Measure.
func (p *Pricer) MeasurePart(work *overload.Work, document []byte, part jsonscan.Value, increments *graphql.Increments) int64 {
	if document == nil || !p.needs.Surcharge || work.Spend(6*jsonscan.ScanSteps(part)) != nil {
		return 0
	}
	request, _ := graphql.ReadRequest(work, document) // A request that was not read has no text.
	analyzed, err := p.analyze(work, request)
	if err != nil {
		return 0
	}
	weigh := func(data jsonscan.Value) int64 {
		return p.analyzer.Metered(work).Weigh(analyzed, request.Variables, data)
	}
	added, frame, placed := increments.Read(part)
	cost := max(weigh(added)-weigh(frame), 0)
	if members := part.Index(); members.Get("data").Present() && !members.Get("path").Present() {
		cost = operation.Sum(cost, weigh(members.Get("data")))
	}
	if !placed && work.Spend(4*jsonscan.ScanSteps(part)) == nil {
		tally := p.Tally(work, document, false)
		tally.Add(part)
		cost = max(cost, tally.Cost())
	}
	return cost
}

// Tally returns what counts a part that is not held whole, under cost.surcharge, or else nil. later is false for
// the part that has the root of the data.
func (p *Pricer) Tally(work *overload.Work, document []byte, later bool) *operation.Tally {
	if document == nil || !p.needs.Surcharge {
		return nil
	}
	request, _ := graphql.ReadRequest(work, document) // A request that was not read has no text.
	analyzed, err := p.analyze(work, request)
	if err != nil {
		return nil
	}
	return p.analyzer.Metered(work).Tally(analyzed, request.Variables, later)
}
