package admission

import (
	"errors"
	"fmt"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/pricing"
	"graphquota/internal/reply"
)

// overCaps applies the caps and then the safelist to the result's operations, which are all priced.
func (e *Engine) overCaps(call *Call, r *Result, source Source) reply.Refusal {
	for i := range r.Operations {
		subject := policy.Subject{Caller: &r.Ticket.Caller, Operation: &r.Operations[i]}
		if refusal := overCap(subject.Operation, e.policy.CapsFor(subject)); refusal.Refused() {
			return refusal
		}
	}
	for i := range r.Operations {
		subject := policy.Subject{Caller: &r.Ticket.Caller, Operation: &r.Operations[i]}
		// The safelist lets through a bare `{ __typename }` that only carries a quote.
		if !e.policy.Safelisted(subject) && (!e.needs.Quotes || !isBare(subject.Operation) || !source.HasQuote(call.Work, i)) {
			return reply.NotSafelisted
		}
	}
	return tooManyValues(r.Operations)
}

func overCap(o *operation.Facts, caps *policy.Caps) reply.Refusal {
	switch {
	case o.Shape.Depth > caps.Depth:
		return tooLarge("The operation's depth", o.Shape.Depth, caps.Depth, "Nest fewer fields.")
	case o.Shape.Height > caps.Height:
		return tooLarge("The operation's height", o.Shape.Height, caps.Height, "Select fewer fields.")
	case o.Shape.Aliases > caps.Aliases:
		return tooLarge("The operation's number of aliases", o.Shape.Aliases, caps.Aliases, "Use fewer aliases.")
	case o.Shape.RootFields > caps.RootFields:
		return tooLarge("The operation's number of root fields", o.Shape.RootFields, caps.RootFields, "Split it into several.")
	case o.Cost > caps.Cost:
		return tooLarge("The operation's cost", o.Cost, caps.Cost, "Ask for smaller pages or fewer fields.")
	default:
		return reply.Refusal{}
	}
}

// tooManyValues holds a whole batch to the bound on the values of an argument that one operation has.
func tooManyValues(operations []operation.Facts) reply.Refusal {
	if len(operations) == 1 {
		return reply.Refusal{}
	}
	hashes := map[string]map[string]bool{}
	for i := range operations {
		for _, value := range operations[i].Values {
			if hashes[value.Key] == nil {
				hashes[value.Key] = map[string]bool{}
			}
			if hashes[value.Key][value.Hash] = true; len(hashes[value.Key]) > operation.MaxArgumentValues {
				message := fmt.Sprintf("The batch gives more than %d different values to one argument. Send smaller batches.", operation.MaxArgumentValues)
				return reply.Refusal{Code: reply.OperationTooLarge, Message: message}
			}
		}
	}
	return reply.Refusal{}
}

// overBatchCap needs only the number of operations.
func (e *Engine) overBatchCap(r *Result) objection {
	if size := int64(len(r.Operations)); size > 1 {
		if limit := e.policy.BatchCap(&r.Ticket.Caller); size > limit {
			return objection{e.policy.Mode, tooLarge("The batch's size", size, limit, "Send smaller batches.")}
		}
	}
	return objection{}
}

func tooLarge(what string, figure, limit int64, advice string) reply.Refusal {
	return reply.Refusal{Code: reply.OperationTooLarge, Message: fmt.Sprintf("%s is %d, over the limit of %d. %s", what, figure, limit, advice)}
}

// unpriceable is the refusal of an operation that is not priced when its last chance has passed.
func unpriceable(o *operation.Facts) reply.Refusal {
	if errors.Is(o.Problem, pricing.ErrVariablesHidden) {
		return needsVariables
	}
	cause := ""
	if o.Problem != nil {
		cause = fmt.Sprintf(" (%.200s)", o.Problem)
	}
	if o.Reading == operation.Oversized {
		return reply.Refusal{Code: reply.OperationTooLarge, Message: "The operation is too large to be priced" + cause + ". Send a smaller one."}
	}
	return reply.Refusal{Code: reply.OperationUnreadable, Message: "The operation cannot be priced" + cause + ". Send it as standard GraphQL."}
}

var (
	errLongBatch = fmt.Errorf("the batch has more than %d operations", graphql.MaxBatchSize)

	uncountedBatch = reply.Refusal{Code: reply.OperationUnreadable, Message: "The size of this batch cannot be checked. Send it as plain JSON in UTF-8."}
	tooManyCounts  = reply.Refusal{Code: reply.OperationTooLarge, Message: "The batch has too many different operations. Send smaller batches."}
	needsVariables = reply.Refusal{
		Code:    reply.OperationUnreadable,
		Message: "The operation's price depends on a variable, which cannot be read on this connection. Write the value in the operation, or send it over HTTP.",
	}
)
