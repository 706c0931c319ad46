package usage

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"graphquota/internal/policy"
)

// sharedOverall and sharedForTopic are how many rows of each list a replica shares.
const sharedOverall, sharedForTopic = 100, 20

// Who is an authenticated caller, an anonymous one's address, an account, or a range of addresses.
type Who struct {
	Caller  string `json:"caller,omitempty"`
	Address string `json:"ip,omitempty"`
	Tier    string `json:"tier,omitempty"`
	// Account is set only in a report on accounts, and then alone.
	Account string `json:"account,omitempty"`
}

// Row is one caller's sum. It is exact if Count equals AtMost, and otherwise lies between them.
type Row struct {
	Who
	Count  int64 `json:"count"`
	AtMost int64 `json:"at_most"`
}

// Coverage says what traffic the top lists are of.
type Coverage struct {
	Since time.Time `json:"since"`
	// AllReplicas is false for this replica's own lists. StoreAway is true if it should have had the others' too.
	AllReplicas bool `json:"all_replicas"`
	StoreAway   bool `json:"store_away,omitempty"`
}

// Query chooses the lists of a report: those of one quota, of one subgraph, or of all traffic.
type Query struct {
	// By is Account, Caller or Range.
	By              Kind
	Quota, Subgraph string
	Top             int
}

// Report lists the top callers, accounts or ranges.
type Report struct {
	Coverage
	// Requests counts operations asked for, admitted or not. It and Cost are only for all traffic.
	Requests []Row `json:"requests"`
	// Cost counts the estimated cost admitted, and any surcharge, if the policy has operations priced.
	Cost []Row `json:"cost"`
	// Refusals counts those that were enforced.
	Refusals []Row `json:"refusals"`
	// ShadowRefusals counts the requests that shadow mode would have refused, and let through.
	ShadowRefusals []Row `json:"shadow_refusals"`
	// Used has what a quota was charged in each unit, or a subgraph's fetches. A refund is missed if it comes in
	// another period or to another replica than its charge.
	Used map[string][]Row `json:"used,omitempty"`
}

// Decided counts what a quota has decided.
type Decided struct{ Admitted, Refused, ShadowRefused int64 }

// Top is all the top lists at one moment.
type Top struct {
	Coverage
	// lists has each topic's list from each replica and generation.
	lists map[topic][]topList
}

// summary is one generation of one replica. Its JSON form, gzipped, is part of the stored format.
type summary struct {
	Replica string    `json:"replica"`
	Since   time.Time `json:"since"`
	Lists   []topList `json:"lists"`
}

type topList struct {
	topic
	Total int64                    `json:"total"`
	By    [len(rankedKinds)]ranked `json:"by"`
}

// ranked is some rows, and the most that any other name can have.
type ranked struct {
	Rows  []Row `json:"rows,omitempty"`
	Floor int64 `json:"floor,omitempty"`
}

// cut keeps the n largest rows, in order.
func (r *ranked) cut(n int) {
	slices.SortFunc(r.Rows, func(a, b Row) int {
		if a.Count != b.Count {
			return cmp.Compare(b.Count, a.Count)
		}
		return slices.Compare([]string{a.Caller, a.Address, a.Tier, a.Account}, []string{b.Caller, b.Address, b.Tier, b.Account})
	})
	n = min(n, len(r.Rows))
	for _, dropped := range r.Rows[n:] {
		r.Floor = max(r.Floor, dropped.AtMost)
	}
	r.Rows = r.Rows[:n]
}

func (t *Tracker) summaryOf(g *generation, overall, forTopic int) summary {
	since := g.start
	if t.started.After(since) {
		since = t.started
	}
	return summary{t.id, stamp(since), t.ranking.summarize(g, overall, forTopic)}
}

// publish writes the generations that have changed. Each has a row of its own, so it outlasts the replica.
func (t *Tracker) publish(ctx context.Context, now time.Time, to *tables) error {
	for _, g := range t.ranking.generations(now) {
		t.ranking.mu.Lock()
		due := to.store != nil && (g.changed || g.publishedTo != to)
		g.changed, g.publishedTo = false, to
		t.ranking.mu.Unlock()
		if !due {
			continue
		}
		var body bytes.Buffer
		zipped := gzip.NewWriter(&body)
		err := errors.Join(json.NewEncoder(zipped).Encode(t.summaryOf(g, sharedOverall, sharedForTopic)), zipped.Close())
		if err == nil {
			r := row{name: fmt.Sprint(t.id, " ", g.start.Unix()), value: withVersion(body.Bytes()), replaces: anyVersion, seen: g.start}
			_, err = to.top.write(ctx, now, to.limitsOf(ctx, now, topShare), []row{r})
		}
		if err != nil {
			t.ranking.mu.Lock()
			g.changed = true
			t.ranking.mu.Unlock()
			return err
		}
	}
	return nil
}

// Top returns the lists of all replicas, or of this one if they are not shared or the store is away.
func (t *Tracker) Top(ctx context.Context, now time.Time) *Top {
	top := &Top{lists: map[topic][]topList{}}
	oldest, from := now.Truncate(period).Add(-period), t.tables.Load()
	var summaries []summary
	if from.store != nil {
		var err error
		summaries, err = t.readSummaries(ctx, now, from)
		top.AllReplicas, top.StoreAway = err == nil, err != nil
	}
	if top.Since = stamp(oldest); !top.AllReplicas {
		summaries = nil
		for _, g := range t.ranking.generations(now) {
			summaries = append(summaries, t.summaryOf(g, math.MaxInt, math.MaxInt))
		}
		if t.started.After(oldest) {
			top.Since = stamp(t.started)
		}
	}
	for _, s := range summaries {
		if s.Since.Before(oldest) {
			continue
		}
		for _, l := range s.Lists {
			top.lists[l.topic] = append(top.lists[l.topic], l)
		}
	}
	return top
}

// readSummaries first brings this replica's own up to date.
func (t *Tracker) readSummaries(ctx context.Context, now time.Time, from *tables) (summaries []summary, err error) {
	_ = from.inTurn(ctx, func() error { return t.publish(ctx, now, from) }) // A store that is full can still be read.
	names := map[string]bool{}
	if err := from.top.names(ctx, func(name string) { names[name] = true }); err != nil {
		return nil, err
	}
	for some := range slices.Chunk(slices.Collect(maps.Keys(names)), 10) {
		values, err := from.top.read(ctx, some)
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			// A row that has just expired is empty.
			var s summary
			if zipped, err := gzip.NewReader(strings.NewReader(bodyOf(value))); err == nil && json.NewDecoder(zipped).Decode(&s) == nil {
				summaries = append(summaries, s)
			}
		}
	}
	return summaries, nil
}

// Report returns the lists that a query chooses.
func (t *Top) Report(q Query) Report {
	rows := func(measure string) []Row { return t.rows(topic{q.Quota, q.Subgraph, measure}, q.By, q.Top) }
	report := Report{Coverage: t.Coverage, Requests: []Row{}, Cost: []Row{}, Refusals: rows(refusals), ShadowRefusals: rows(shadowRefusals)}
	if q.Quota == "" && q.Subgraph == "" {
		report.Requests, report.Cost = rows(policy.Requests.String()), rows(policy.CostUnits.String())
		return report
	}
	report.Used = map[string][]Row{}
	for known := range t.lists {
		if known.Quota == q.Quota && known.Subgraph == q.Subgraph && !strings.HasPrefix(known.Measure, ".") {
			report.Used[known.Measure] = rows(known.Measure)
		}
	}
	return report
}

// rows adds up a topic's lists. Where a list lacks a name, the name has at most that list's floor.
func (t *Top) rows(of topic, by Kind, n int) []Row {
	var floors int64
	sums, kind := map[Who]Row{}, slices.Index(rankedKinds[:], cmp.Or(by, Caller))
	for i := 0; i < len(t.lists[of]) && kind >= 0; i++ {
		list := &t.lists[of][i].By[kind]
		floors += list.Floor
		for _, r := range list.Rows {
			sums[r.Who] = Row{r.Who, sums[r.Who].Count + r.Count, sums[r.Who].AtMost + r.AtMost - list.Floor}
		}
	}
	all := ranked{Rows: make([]Row, 0, len(sums))}
	for _, sum := range sums {
		// A name that has had all of its charges back is not listed.
		if sum.AtMost += floors; sum.AtMost > 0 {
			all.Rows = append(all.Rows, sum)
		}
	}
	all.cut(n)
	return all.Rows
}

// Decided returns what a quota has decided.
func (t *Top) Decided(quota string) Decided {
	total := func(measure string) (sum int64) {
		for i := range t.lists[topic{Quota: quota, Measure: measure}] {
			sum += t.lists[topic{Quota: quota, Measure: measure}][i].Total
		}
		return sum
	}
	return Decided{total(admitted), total(refusals), total(shadowRefusals)}
}

// Subgraphs lists, sorted, those that have had fetches.
func (t *Top) Subgraphs() (names []string) {
	for known := range t.lists {
		if known.Subgraph != "" {
			names = append(names, known.Subgraph)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
