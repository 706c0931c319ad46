package usage

import (
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

const (
	// period is how long one generation of tallies lasts. A report covers the last one or two.
	period = 10 * time.Minute
	// keptOverall and keptForTopic are how many names a tally keeps, of all traffic and of one quota's or subgraph's.
	keptOverall, keptForTopic = 1024, 128
	// maxTopics bounds the topics of a generation, since the names of subgraphs come from outside.
	maxTopics = 512
)

// The measures that are no unit. The name of a unit has no dot.
const (
	admitted       = ".admitted"
	refusals       = ".refusals"
	shadowRefusals = ".shadow_refusals"
)

// rankedKinds lists what each topic is ranked by.
var rankedKinds = [...]Kind{Account, Caller, Range}

// topic is what some tallies add up: a measure of one quota's traffic, one subgraph's, or all.
type topic struct {
	Quota    string `json:"quota,omitempty"`
	Subgraph string `json:"subgraph,omitempty"`
	Measure  string `json:"measure"`
}

func (t *topic) overall() bool { return t.Quota == "" && t.Subgraph == "" }

type topicTallies struct {
	total int64
	by    [len(rankedKinds)]tally
}

// generation is the tallies of one period. All replicas' periods start at the same times.
type generation struct {
	start  time.Time
	topics map[topic]*topicTallies
	// publishedTo is where the generation has been written, and changed whether it has grown since.
	publishedTo *tables
	changed     bool
}

type ranking struct {
	mu sync.Mutex
	// Either is nil if its period had no traffic.
	previous, current *generation
}

// hashes stands for a caller's name under each of rankedKinds. It is zero where there is none.
type hashes [len(rankedKinds)]uint64

func (t *Tracker) hashesOf(c *caller.Caller) (h hashes) {
	if c.Account != "" {
		h[0] = maphash.String(t.seed, c.Account)
	}
	if h[1] = maphash.String(t.seed, c.ID) ^ maphash.String(t.seed, c.Tier)<<1; !c.Authenticated() {
		h[1] ^= maphash.String(t.seed, c.Address) << 2
	}
	if lastDot := strings.LastIndexByte(c.Address, '.'); lastDot > 0 {
		h[2] = maphash.String(t.seed, c.Address[:lastDot])
	} else if c.Address != "" {
		h[2] = maphash.Comparable(t.seed, rangeOf(c.Address).Addr().As16())
	}
	return h
}

func rangeOf(address string) netip.Prefix {
	start, bits := (&caller.Caller{Address: address}).Network().Addr(), 48
	if start.Is4() {
		bits = 24
	}
	return netip.PrefixFrom(start, bits).Masked()
}

// whoOf names a caller in a tally. A range is named by one of its addresses until it is reported.
func whoOf(c *caller.Caller, kind Kind) Who {
	switch {
	case kind == Account:
		return Who{Account: c.Account}
	case kind == Range:
		return Who{Address: c.Address}
	case c.Authenticated():
		return Who{Caller: storedName(c.ID), Tier: shorten(c.Tier, maxName)}
	default:
		return Who{Address: c.Address, Tier: c.Tier}
	}
}

func (r *ranking) ageLocked(now time.Time) {
	if r.current != nil && now.Sub(r.current.start) >= period {
		r.previous, r.current = r.current, nil
	}
	if r.previous != nil && now.Sub(r.previous.start) >= 2*period {
		r.previous = nil
	}
}

// step is one step on its way into a generation.
type step struct {
	*generation
	event *admission.Result
	names hashes
}

func (r *ranking) add(event *admission.Result, names hashes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ageLocked(event.Time); r.current == nil {
		r.current = &generation{start: event.Time.Truncate(period), topics: map[topic]*topicTallies{}}
	}
	s := step{r.current, event, names}
	s.countOverall()
	s.countQuotas()
	s.countFetches()
	s.countCorrections()
}

func (s *step) countOverall() {
	if s.event.Step == admission.StepAdmit {
		s.count(topic{Measure: policy.Requests.String()}, int64(len(s.event.Operations)))
	}
	if s.event.Refused() {
		s.count(topic{Measure: refusals}, 1)
		return
	}
	if s.event.Shadow.Refused() {
		s.count(topic{Measure: shadowRefusals}, 1)
	}
	for i := range s.event.Judged {
		s.count(topic{Measure: policy.CostUnits.String()}, s.event.Judged[i].Cost)
	}
}

func (s *step) countQuotas() {
	for _, decision := range s.event.Quotas {
		measure := admitted
		if decision.Outcome >= limiter.FailedClosed {
			measure = refusals
		} else if decision.Outcome == limiter.ShadowRefused {
			measure = shadowRefusals
		}
		s.count(topic{Quota: decision.Quota.Name, Measure: measure}, 1)
	}
	if s.event.Refused() {
		return
	}
	// A quota's rules in one unit are charged for the same use, so the first stands for all of them.
	counted := make([]*limiter.Rule, 0, 8)
	for charge := range s.event.Charges.All() {
		rule := charge.Rule
		first := slices.IndexFunc(counted, func(r *limiter.Rule) bool { return r.Quota() == rule.Quota() && r.Spec.Unit == rule.Spec.Unit })
		if !charge.Enforced && !charge.Answer.Spent || first >= 0 && counted[first] != rule {
			continue
		} else if first < 0 {
			counted = append(counted, rule)
		}
		s.count(topic{Quota: rule.Quota().Name, Measure: rule.Spec.Unit.String()}, charge.Answer.Amount)
	}
}

// countCorrections replaces what was taken beforehand by what was used.
func (s *step) countCorrections() {
	if s.event.Step == admission.StepSettle {
		s.count(topic{Measure: policy.CostUnits.String()}, s.event.Use.Cost)
	}
	for _, c := range s.event.Corrections {
		t := topic{Quota: c.Quota.Name, Measure: c.Unit.String()}
		if tallies := s.topics[t]; c.Change >= 0 {
			s.count(t, c.Change)
		} else if tallies != nil {
			amount := min(-c.Change, maxAmount)
			tallies.total, s.changed = max(tallies.total-amount, 0), true
			for i, hash := range s.names {
				tallies.by[i].takeBack(hash, amount)
			}
		}
	}
}

// countFetches counts a reserved fetch with its plan, since the router need not report it again.
func (s *step) countFetches() {
	e := s.event
	if e.Step != admission.StepReserve && e.Step != admission.StepAdmitFetch {
		return
	}
	for _, fetch := range e.Fetches {
		reserved, measure := e.Ticket.Phase == admission.Reserved && !fetch.Connector, policy.Fetches.String()
		if e.Step == admission.StepAdmitFetch && e.Refused() {
			measure = refusals
		} else if e.Refused() || (e.Step == admission.StepReserve) != reserved {
			continue
		}
		s.count(topic{Subgraph: storedName(fetch.Subgraph), Measure: measure}, 1)
	}
}

func (s *step) count(t topic, amount int64) {
	tallies := s.topics[t]
	if amount <= 0 || tallies == nil && t.Subgraph != "" && len(s.topics) >= maxTopics {
		return
	} else if tallies == nil {
		tallies = new(topicTallies)
		s.topics[t] = tallies
	}
	amount, s.changed = min(amount, maxAmount), true
	if tallies.total += amount; t.Measure == admitted {
		return
	}
	keep := keptForTopic
	if t.overall() {
		keep = keptOverall
	}
	for i, hash := range s.names {
		if hash == 0 {
			continue
		}
		if unnamed := tallies.by[i].add(hash, amount, keep); unnamed != nil {
			*unnamed = whoOf(&s.event.Ticket.Caller, rankedKinds[i])
		}
	}
}

// generations returns those that a report covers.
func (r *ranking) generations(now time.Time) []*generation {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ageLocked(now)
	return slices.DeleteFunc([]*generation{r.previous, r.current}, func(g *generation) bool { return g == nil })
}

// summarize keeps so many rows of each list, of all traffic and of a topic's. It holds the lock, which
// requests need, only to copy one topic at a time.
func (r *ranking) summarize(g *generation, overall, forTopic int) (lists []topList) {
	r.mu.Lock()
	topics := maps.Clone(g.topics)
	r.mu.Unlock()
	for t, tallies := range topics {
		l := topList{topic: t}
		r.mu.Lock()
		l.Total = tallies.total
		for i := range tallies.by {
			l.By[i] = ranked{make([]Row, len(tallies.by[i].entries)), tallies.by[i].floor}
			for j := range l.By[i].Rows {
				l.By[i].Rows[j] = tallies.by[i].entries[j].Row
			}
		}
		r.mu.Unlock()

		keep := forTopic
		if t.overall() {
			keep = overall
		}
		for i, kind := range rankedKinds {
			l.By[i].cut(keep)
			for j := 0; kind == Range && j < len(l.By[i].Rows); j++ {
				l.By[i].Rows[j].Address = rangeOf(l.By[i].Rows[j].Address).String()
			}
		}
		lists = append(lists, l)
	}
	return lists
}
