package admission

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// maxUsedCost bounds what one operation adds to its caller's usage, since costs saturate.
const maxUsedCost = 1_000_000_000_000

// Use is a change in what a caller has used. Over the steps of a request, it adds up to the operations
// that ran and their cost after refunds, or to those that a quota refused.
type Use struct {
	// Requests and Cost are negative where a step takes back what an earlier one added.
	Requests, Cost, Refused int64
	// Unpriced counts the operations that go on at a cost that is not known.
	Unpriced int64
}

// admittedUse is for a step that adds so many requests, and has judged some operations.
func admittedUse(requests int, judged []operation.Facts) Use {
	use := Use{Requests: int64(requests)}
	for i := range judged {
		if use.Cost += min(judged[i].Cost, maxUsedCost); judged[i].Reading != operation.Priced && judged[i].Reading != operation.None {
			use.Unpriced++
		}
	}
	return use
}

// refusedUse is for operations that are refused before anything of them has run. Those that an earlier
// step has counted as requests are taken back.
func refusedUse(refusal reply.Refusal, operations, counted int) Use {
	use := Use{Requests: -int64(counted)}
	if refusal.Quota != "" {
		use.Refused = int64(operations)
	}
	return use
}

func isForRequests(r limiter.Receipt) bool { return r.Unit == policy.Requests }

// takeBackRequest returns the adjustments that take an operation off its months of requests, if the result's
// use takes it off the history. So the two always agree.
func (e *Engine) takeBackRequest(call *Call, r *Result) (adjustments []limiter.Adjustment) {
	if r.Use.Requests >= 0 {
		return nil
	}
	t := &r.Ticket
	receipts := t.RequestReceipts
	if t.Size == Batch {
		bill := e.limiter.NewBill(&call.Call, &t.Caller)
		bill.AddOperation(&t.Operation, func(rule *limiter.Rule) limiter.Treatment { return limiter.SpendIf(rule.BillsRequests()) })
		receipts = bill.PartOf(receipts)
	}
	for _, receipt := range receipts {
		if isForRequests(receipt) {
			adjustments = append(adjustments, limiter.Adjustment{Receipt: receipt, Change: -receipt.Amount})
		}
	}
	return adjustments
}
