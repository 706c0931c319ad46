package admission

import (
	"slices"
	"strconv"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/pricing"
)

// This file works out the corrections that are no plain refund: reported units, uses that have succeeded,
// and the surcharge of a response that comes in parts.

// UnitUse is what an operation has turned out to use of one of the policy's own units.
type UnitUse struct {
	Unit   string
	Amount int64
	// Unreported is true if the amount includes a hold for which no report came.
	Unreported bool
}

// FetchUse is what one fetch has to do with the policy's own units. A transport may write it down by its tags.
type FetchUse struct {
	// Holds has those of the fields that the fetch asks for. Unread is true if they are not known.
	Holds  []operation.Hold `json:"holds,omitempty"`
	Unread bool             `json:"unread,omitempty"`
	// Unsent is true if it never reached its subgraph.
	Unsent  bool            `json:"unsent,omitempty"`
	Reports pricing.Reports `json:"reports,omitempty"`
}

// evidence is all that is known of what some holds were used for.
type evidence struct {
	holds   []operation.Hold
	fetches []FetchUse
	// router has the reports in the router's own response.
	router pricing.Reports
	// rejected is true if the server ran nothing.
	rejected bool
}

// reckon returns what was used of a unit. Each field keeps its hold unless the fetches that ask for it have
// reported. A report of unknown fields can only raise that, unless whole says that it covers them all.
func (v *evidence) reckon(unit string, whole bool) UnitUse {
	var sum, loose int64
	var hasLoose, fetchesReport bool
	answered, silent := map[string]bool{}, map[string]int64{}
	for _, fetch := range v.fetches {
		amount, reported := fetch.Reports.Of(unit)
		if fetchesReport = fetchesReport || reported; fetch.Unread {
			loose, hasLoose = operation.Sum(loose, amount), hasLoose || reported
			continue
		}
		sum = operation.Sum(sum, amount)
		for _, hold := range fetch.Holds {
			if hold.Unit == unit && (reported || fetch.Unsent) {
				answered[hold.Field] = true
			} else if hold.Unit == unit {
				silent[hold.Field] = operation.Sum(silent[hold.Field], hold.Amount)
			}
		}
	}
	// kept is for the fetches that did not report, and unseen for the fields that no fetch is known to have asked for.
	var kept, unseen int64
	for _, hold := range v.holds {
		switch {
		case hold.Unit != unit:
		case answered[hold.Field]:
			kept = operation.Sum(kept, min(hold.Amount, silent[hold.Field]))
		case silent[hold.Field] > 0:
			kept = operation.Sum(kept, hold.Amount)
		default:
			unseen = operation.Sum(unseen, hold.Amount)
		}
	}
	sum = operation.Sum(sum, kept)
	routers, hasRouters := v.router.Of(unit)
	if hasRouters && !fetchesReport && (unseen > 0 || len(answered)+len(silent) == 0) {
		loose, hasLoose = routers, true
	}
	if hasLoose && whole || v.rejected {
		unseen = 0
	}
	use := UnitUse{unit, operation.Sum(sum, max(unseen, loose)), kept > 0 || unseen > 0 && !hasLoose}
	if unseen > 0 {
		// The router's report may repeat that of a fetch, so it is not added.
		use.Amount = max(use.Amount, routers)
	}
	return use
}

// isOneFetch reports whether all that an operation holds of a unit is sure to be answered in one response.
func isOneFetch(facts *operation.Facts, unit *policy.ReportedUnit) bool {
	var uses int64
	var fields []string
	for _, use := range facts.Uses {
		if slices.ContainsFunc(unit.Holds, func(h operation.HoldRule) bool { return h.Field == use.Field }) {
			uses, fields = operation.Sum(uses, use.Count), append(fields, use.Field)
		}
	}
	// A router sends all aliases of a query's root field together. Its header may still be another fetch's.
	return uses <= 1 || unit.Extension != "" && len(fields) == 1 && facts.Kind == operation.Query && policy.IsRootField(fields[0])
}

// unitsUsed completes what a response says that its operation used.
func (e *Engine) unitsUsed(t *Ticket, response *Response) []UnitUse {
	used := slices.Clone(response.Units)
	v := evidence{t.Operation.Holds, response.FetchUses, response.Answer.Reports, response.Rejected && t.Size == Single}
	for _, unit := range e.needs.Units {
		if slices.ContainsFunc(used, func(u UnitUse) bool { return u.Unit == unit.Name }) {
			continue
		}
		whole := unit.Extension != "" && response.FromOneServer || isOneFetch(&t.Operation, unit)
		if use := v.reckon(unit.Name, whole); use.Amount > 0 || t.Operation.Held(unit.Name) > 0 {
			used = append(used, use)
		}
	}
	return used
}

// DivideReports is for a batch whose fetches and whose header cannot be told apart by operation. It returns
// Ending.Units for each ticket. That leaves out the units that each operation's own extensions are to settle.
func (e *Engine) DivideReports(tickets []*Ticket, fetches []FetchUse, header pricing.Reports) [][]UnitUse {
	v, parts := evidence{fetches: fetches, router: header}, make([][]UnitUse, len(tickets))
	for _, t := range tickets {
		for _, hold := range t.Operation.Holds {
			if i := slices.IndexFunc(v.holds, func(h operation.Hold) bool { return h.Unit == hold.Unit && h.Field == hold.Field }); i >= 0 {
				v.holds[i].Amount = operation.Sum(v.holds[i].Amount, hold.Amount)
			} else {
				v.holds = append(v.holds, hold)
			}
		}
	}
	for _, unit := range e.needs.Units {
		reports := func(f FetchUse) bool { _, reported := f.Reports.Of(unit.Name); return reported }
		if len(tickets) == 0 || unit.Header == "" && !slices.ContainsFunc(fetches, reports) {
			continue
		}
		// Each operation pays up to its hold, in order, and the first that has one pays what is left.
		total := v.reckon(unit.Name, false)
		for i, t := range tickets {
			amount := min(total.Amount, t.Operation.Held(unit.Name))
			parts[i], total.Amount = append(parts[i], UnitUse{Unit: unit.Name, Amount: amount}), total.Amount-amount
		}
		first := parts[max(0, slices.IndexFunc(tickets, func(t *Ticket) bool { return t.Operation.Held(unit.Name) > 0 }))]
		first[len(first)-1].Amount += total.Amount
		first[len(first)-1].Unreported = total.Unreported
	}
	return parts
}

// outcomeAdjustments returns the corrections for the units and the successes of a result's ending.
func (e *Engine) outcomeAdjustments(call *Call, r *Result) (adjustments []limiter.Adjustment) {
	t := &r.Ticket
	for _, use := range r.Ending.Units {
		held, receipts := t.Operation.Held(use.Unit), t.EntryReceipts
		if held == 0 && use.Amount > 0 {
			// A field that holds nothing has been reported for, so no count has been charged yet.
			receipts = e.newBill(call, r).EmptyReceipts(&t.Operation, policy.Unit(use.Unit), max(t.UsedAt, t.Arrived))
		}
		for _, receipt := range receipts {
			if receipt.Unit == policy.Unit(use.Unit) && use.Amount != receipt.Amount {
				adjustments = append(adjustments, limiter.Adjustment{Receipt: receipt, Change: use.Amount - receipt.Amount})
			}
		}
	}
	if len(r.Ending.Successes) == 0 {
		return adjustments
	}
	for _, receipt := range t.EntryReceipts {
		if free := e.limiter.FreeUses(t.subject(), receipt, r.Ending.Successes); free > 0 {
			adjustments = append(adjustments, limiter.Adjustment{Receipt: receipt, Change: -free})
		}
	}
	return adjustments
}

// surchargeParts charges for what the latest part of a response has added beyond the estimate. It does not
// wait for the last part, since a client may hang up before that.
func (e *Engine) surchargeParts(call *Call, r *Result) {
	t := &r.Ticket
	paid, due := max(t.Operation.Cost, r.Ending.EarlierParts), r.Ending.Parts
	if !e.needs.Surcharge || due <= paid {
		return
	}
	var adjustments []limiter.Adjustment
	for _, receipt := range t.EntryReceipts {
		if receipt.Unit == policy.CostUnits {
			adjustments = append(adjustments, limiter.Adjustment{Receipt: receipt, Change: due - paid})
		}
	}
	cost := min(due, maxUsedCost) - min(paid, maxUsedCost)
	r.Adjustments, r.Use.Cost = append(r.Adjustments, adjustments...), r.Use.Cost+cost
	// Each part is corrected once, under a name of its own.
	e.limiter.Adjust(&call.Call, t.EntryID+"+"+strconv.FormatInt(due, 10), t.subject(), adjustments, limiter.Use{Cost: cost, At: t.UsedAt})
}

// ReadsOutcome reports whether the response to an operation is needed for more than its cost.
func (e *Engine) ReadsOutcome(t *Ticket) bool {
	return t.Operation.Kind != operation.Subscription && len(t.Operation.Holds)+len(t.Operation.Proofs) > 0
}
