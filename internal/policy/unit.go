package policy

import "slices"

// Unit is what a rule counts, spelled as in the file. It is built in, or else one of Policy.Units.
type Unit string

// The built-in units of a client request, then those of a fetch.
const (
	Requests          Unit = "requests"
	CostUnits         Unit = "cost"
	Fields            Unit = "fields"
	Concurrent        Unit = "concurrent"
	Subscriptions     Unit = "subscriptions"
	Events            Unit = "events"
	Fetches           Unit = "fetches"
	Entities          Unit = "entities"
	ConcurrentFetches Unit = "concurrent_fetches"
)

var builtInUnits = []Unit{Requests, CostUnits, Fields, Concurrent, Subscriptions, Events, Fetches, Entities, ConcurrentFetches}

func (u Unit) String() string { return string(u) }

// Reported reports whether the unit is one of the policy's own, whose true amount a backend reports.
func (u Unit) Reported() bool { return !slices.Contains(builtInUnits, u) }

// OfFetch reports whether the unit is counted for a fetch, not for a client request.
func (u Unit) OfFetch() bool { return u == Fetches || u == Entities || u == ConcurrentFetches }

// Leased reports whether the unit counts work in flight.
func (u Unit) Leased() bool { return u == Concurrent || u == Subscriptions || u == ConcurrentFetches }

// OfStream reports whether the unit is counted only for subscriptions.
func (u Unit) OfStream() bool { return u == Subscriptions || u == Events }
