package record

import (
	"cmp"
	"math"
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/reply"
)

// line is a record as a file holds it. The format has types of its own, so that a change to the types
// of another package cannot change it. It may only gain members, and "v" must stay first.
type line struct {
	Version         count             `json:"v"`
	Time            string            `json:"t"`
	Replica         string            `json:"replica,omitempty"`
	Step            string            `json:"step"`
	RequestID       string            `json:"id,omitempty"`
	EntryID         string            `json:"entry,omitempty"`
	Caller          callerLine        `json:"caller"`
	Batch           bool              `json:"batch,omitempty"`
	PricePostponed  bool              `json:"deferred,omitempty"`
	LeasesPostponed bool              `json:"doubtful,omitempty"`
	Uncounted       bool              `json:"blind,omitempty"`
	Held            bool              `json:"held,omitempty"`
	Followed        bool              `json:"followed,omitempty"`
	Operations      []operationLine   `json:"ops,omitempty"`
	Ending          endingLine        `json:"ending,omitzero"`
	Fetches         []fetchLine       `json:"fetches,omitempty"`
	Refusal         refusalLine       `json:"refused,omitzero"`
	Shadow          refusalLine       `json:"shadow,omitzero"`
	FailedOpen      bool              `json:"failed_open,omitempty"`
	Factors         map[string]uint16 `json:"factors,omitempty"`
	Number          count             `json:"n,omitempty"`
}

type operationLine struct {
	Reading       string           `json:"reading"`
	Kind          string           `json:"kind,omitempty"`
	Name          string           `json:"name,omitempty"`
	Persisted     bool             `json:"persisted,omitempty"`
	Introspection bool             `json:"introspection,omitempty"`
	ReadsSchema   bool             `json:"reads_schema,omitempty"`
	Cost          count            `json:"cost,omitempty"`
	Depth         count            `json:"depth,omitempty"`
	Height        count            `json:"height,omitempty"`
	Aliases       count            `json:"aliases,omitempty"`
	RootFields    count            `json:"root_fields,omitempty"`
	Fields        map[string]count `json:"fields,omitempty"`
	Values        []valueLine      `json:"values,omitempty"`
	Holds         []unitLine       `json:"holds,omitempty"`
}

// valueLine counts the uses of a field with one value of the arguments that a quota is kept by.
type valueLine struct {
	Field     string `json:"field"`
	Arguments string `json:"arguments"`
	Hash      string `json:"hash"`
	Count     count  `json:"count"`
}

type fetchLine struct {
	ID        string `json:"id,omitempty"`
	Subgraph  string `json:"subgraph,omitempty"`
	Entities  count  `json:"entities,omitempty"`
	Connector bool   `json:"connector,omitempty"`
}

type endingLine struct {
	Refused      bool          `json:"refused,omitempty"`
	Ran          bool          `json:"ran,omitempty"`
	Measured     bool          `json:"measured,omitempty"`
	Used         count         `json:"used,omitempty"`
	More         bool          `json:"more,omitempty"`
	Rejected     bool          `json:"rejected,omitempty"`
	Unsent       bool          `json:"unsent,omitempty"`
	Parts        count         `json:"parts,omitempty"`
	EarlierParts count         `json:"earlier_parts,omitempty"`
	Units        []unitLine    `json:"units,omitempty"`
	Successes    []successLine `json:"successes,omitempty"`
}

// refusalLine has no message, because a message may quote the document.
type refusalLine struct {
	Code       reply.Code `json:"code"`
	Quota      string     `json:"quota,omitempty"`
	RetryAfter count      `json:"retry_after,omitempty"`
	OverShare  bool       `json:"over_share,omitempty"`
	Yielded    bool       `json:"yielded,omitempty"`
	Lowered    bool       `json:"lowered,omitempty"`
}

// count is unsigned, so that the JSON decoder rejects a negative number.
type count uint64

func countOf(n int64) count { return count(max(n, 0)) }

func (c count) int64() int64 { return int64(min(c, math.MaxInt64)) }

func lineOf(r *Record) line {
	l := line{
		Version: Version, Time: r.Time.UTC().Format(time.RFC3339Nano), Replica: r.Replica, Number: countOf(r.Number),
		Step: stepNames[r.Step], RequestID: r.RequestID, Caller: callerLineOf(&r.Caller),
		Batch: r.Batch, PricePostponed: r.PricePostponed, LeasesPostponed: r.LeasesPostponed, Uncounted: r.Uncounted, Held: r.Held, Followed: r.Followed,
		Ending: endingLine{
			Refused: r.Ending.Refused, Ran: r.Ending.Ran, Measured: r.Ending.Measured, Used: countOf(r.Ending.Used), More: r.Ending.More,
			Rejected: r.Ending.Rejected, Unsent: r.Ending.Unsent, Parts: countOf(r.Ending.Parts), EarlierParts: countOf(r.Ending.EarlierParts),
			Units: convert(r.Ending.Units, useLineOf), Successes: convert(r.Ending.Successes, successLineOf),
		},
		Refusal: refusalLineOf(r.Refusal), Shadow: refusalLineOf(r.Shadow), FailedOpen: r.FailedOpen, Factors: r.Factors,
	}
	if r.EntryID != r.RequestID {
		l.EntryID = r.EntryID
	}
	for i := range r.Operations {
		l.Operations = append(l.Operations, operationLineOf(&r.Operations[i]))
	}
	for _, f := range r.Fetches {
		l.Fetches = append(l.Fetches, fetchLine{ID: f.ID, Subgraph: f.Subgraph, Entities: countOf(f.Entities), Connector: f.Connector})
	}
	return l
}

func (l *line) record() (Record, error) {
	r := Record{
		Replica: l.Replica, Number: l.Number.int64(), RequestID: l.RequestID, EntryID: cmp.Or(l.EntryID, l.RequestID),
		Caller: l.Caller.caller(), Batch: l.Batch, PricePostponed: l.PricePostponed, LeasesPostponed: l.LeasesPostponed, Uncounted: l.Uncounted, Held: l.Held, Followed: l.Followed,
		Ending: admission.Ending{
			Refused: l.Ending.Refused, Ran: l.Ending.Ran, Measured: l.Ending.Measured, Used: l.Ending.Used.int64(), More: l.Ending.More,
			Rejected: l.Ending.Rejected, Unsent: l.Ending.Unsent, Parts: l.Ending.Parts.int64(), EarlierParts: l.Ending.EarlierParts.int64(),
			Units: convert(l.Ending.Units, unitLine.use), Successes: convert(l.Ending.Successes, successLine.success),
		},
		Refusal: l.Refusal.refusal(), Shadow: l.Shadow.refusal(), FailedOpen: l.FailedOpen, Factors: l.Factors,
	}
	if l.Time != "" && r.Time.UnmarshalText([]byte(l.Time)) != nil {
		return r, mustBe("t", "an RFC 3339 time")
	}
	step, err := indexOf("step", l.Step, stepNames)
	if err != nil {
		return r, err
	}
	r.Step = admission.Step(step)
	for i := range l.Operations {
		facts, err := l.Operations[i].facts()
		if err != nil {
			return r, err
		}
		r.Operations = append(r.Operations, facts)
	}
	for _, f := range l.Fetches {
		r.Fetches = append(r.Fetches, admission.Fetch{ID: f.ID, Subgraph: f.Subgraph, Entities: f.Entities.int64(), Connector: f.Connector})
	}
	return r, nil
}

func operationLineOf(op *operation.Facts) operationLine {
	l := operationLine{
		// Version 1 has four readings. Any other means that the price is not known.
		Reading: readingNames[operation.Unpriced],
		Kind:    string(op.Kind), Name: op.Name, Persisted: op.Persisted, Introspection: op.Introspection, ReadsSchema: op.ReadsSchema, Cost: countOf(op.Cost),
		Depth: countOf(op.Shape.Depth), Height: countOf(op.Shape.Height), Aliases: countOf(op.Shape.Aliases), RootFields: countOf(op.Shape.RootFields),
	}
	if op.Reading == operation.None {
		l.Reading = readingNames[operation.Unread]
	} else if int(op.Reading) < len(readingNames) {
		l.Reading = readingNames[op.Reading]
	}
	if len(op.Uses) > 0 {
		l.Fields = make(map[string]count, len(op.Uses))
	}
	for _, use := range op.Uses {
		l.Fields[use.Field] = countOf(use.Count)
	}
	l.Values, l.Holds = convert(op.Values, valueLineOf), convert(op.Holds, holdLineOf)
	return l
}

func (l *operationLine) facts() (operation.Facts, error) {
	reading, err := indexOf("reading", cmp.Or(l.Reading, readingNames[operation.Unpriced]), readingNames)
	if err == nil && l.Kind != "" {
		_, err = indexOf("kind", l.Kind, kindNames)
	}
	op := operation.Facts{
		Reading: operation.Reading(reading), Kind: operation.Kind(l.Kind), Name: l.Name,
		Persisted: l.Persisted, Introspection: l.Introspection, ReadsSchema: l.ReadsSchema, Cost: l.Cost.int64(),
		Shape: operation.Shape{Depth: l.Depth.int64(), Height: l.Height.int64(), Aliases: l.Aliases.int64(), RootFields: l.RootFields.int64()},
	}
	for field, n := range l.Fields {
		op.Uses = append(op.Uses, operation.Use{Field: field, Count: n.int64()})
	}
	slices.SortFunc(op.Uses, func(a, b operation.Use) int { return cmp.Compare(a.Field, b.Field) })
	op.Values, op.Holds = convert(l.Values, valueLine.use), convert(l.Holds, unitLine.hold)
	return op, err
}

func refusalLineOf(r reply.Refusal) refusalLine {
	if r.Code == "" {
		return refusalLine{}
	}
	return refusalLine{
		Code: r.Code, Quota: r.Quota, RetryAfter: countOf(r.RetryAfter),
		OverShare: r.Shortage == limiter.OverShare, Yielded: r.Shortage == limiter.Yielded, Lowered: r.Shortage == limiter.Lowered,
	}
}

func (l refusalLine) refusal() reply.Refusal {
	r := reply.Refusal{Code: l.Code, Quota: l.Quota, RetryAfter: l.RetryAfter.int64()}
	switch {
	case l.OverShare:
		r.Shortage = limiter.OverShare
	case l.Yielded:
		r.Shortage = limiter.Yielded
	case l.Lowered:
		r.Shortage = limiter.Lowered
	}
	return r
}
