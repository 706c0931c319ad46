package operation

import "math"

// Meter is told of work before it is done. One work step is about 40 ns of CPU for the worst input of
// each kind of work; BenchmarkSteps shows how close each kind is. In this package, "step" always means that.
// Spend may block, and its error ends the work.
//
// Work is announced a few hundred steps at a time. The exceptions are the pieces that cannot be
// interrupted, each of which is announced whole: one run of the parser, and one pass over a
// document or a JSON value.
type Meter interface {
	Spend(steps int) error
}

// Metered is an Analyzer that tells a Meter of its work. Its methods return the Meter's error
// unchanged, and never cache it.
type Metered struct {
	analyzer *Analyzer
	meter    Meter
	router   Router
}

// Metered returns the Analyzer with a Meter, which may be nil.
func (a *Analyzer) Metered(m Meter) Metered { return Metered{a, m, a.router} }

// Behind returns a Metered whose operations are priced and measured for this router.
func (m Metered) Behind(router Router) Metered {
	m.router = max(m.router, router)
	return m
}

// advanceSteps is how far ahead small pieces of work are announced, so that the Meter is called seldom.
const advanceSteps = 256

// budget counts the steps of one piece of work, against a limit and against the Meter.
type budget struct {
	meter Meter
	// announced is what the Meter has been told. It is never less than spent, nor more than limit.
	spent, announced, limit int
	// overLimit is the error for work that would pass the limit.
	overLimit error
	// err ends the work. interrupted says that it came from the Meter, and so says nothing of the input.
	err         error
	interrupted bool
}

// unmetered returns a budget without a Meter or a limit.
func unmetered() *budget { return &budget{limit: math.MaxInt} }

// allow starts a phase of the work, which may take this many more steps.
func (b *budget) allow(steps int, overLimit error) {
	b.limit, b.overLimit = max(b.spent+steps, b.announced), overLimit
}

// spend reports whether work of this many steps may be done.
func (b *budget) spend(steps int) bool {
	if b.err != nil {
		return false
	}
	b.spent += steps
	return b.spent <= b.announced || b.announce()
}

func (b *budget) announce() bool {
	if b.spent > b.limit {
		b.err = b.overLimit
		return false
	}
	steps := min(max(b.spent-b.announced, advanceSteps), b.limit-b.announced)
	b.announced += steps
	if b.meter != nil {
		b.err = b.meter.Spend(steps)
		b.interrupted = b.err != nil
	}
	return b.err == nil
}

// scan reports whether one pass over a JSON text may be made.
func (b *budget) scan(text []byte) bool { return b.spend(1 + len(text)/bytesScannedInOneStep) }

// fail ends the work, unless it has ended already or err is nil.
func (b *budget) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}
