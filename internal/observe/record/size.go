package record

import "graphquota/internal/caller"

// The memory that a waiting record takes beside its text, in bytes, rounded up.
const (
	recordOverhead    = 640
	operationOverhead = 192
	itemOverhead      = 64
	proofOverhead     = 512
)

// size estimates the memory that a record holds while it waits for the disk.
func (r *Record) size() int {
	size := recordOverhead + len(r.RequestID) + len(r.EntryID) + len(r.Refusal.Quota) + len(r.Shadow.Quota)
	size += sizeOfCaller(&r.Caller) + itemOverhead*len(r.Ending.Units) + proofOverhead*len(r.Ending.Successes)
	for i := range r.Operations {
		op := &r.Operations[i]
		size += operationOverhead + len(op.Name)
		for _, use := range op.Uses {
			size += itemOverhead + len(use.Field)
		}
		// A hold's names are the policy's, and a proof's keys are bounded.
		size += itemOverhead*len(op.Holds) + proofOverhead*len(op.Proofs)
		for _, value := range op.Values {
			size += itemOverhead + len(value.Field) + len(value.Key) + len(value.Hash)
		}
	}
	for _, fetch := range r.Fetches {
		size += itemOverhead + len(fetch.ID) + len(fetch.Subgraph)
	}
	return size
}

func sizeOfCaller(c *caller.Caller) int {
	size := len(c.ID) + len(c.BesideKey) + len(c.Tier) + len(c.Address) + len(c.Account) + len(c.ExactAddress) + sizeOfTexts(c.Scopes)
	for _, value := range c.Context {
		size += itemOverhead + len(value.Key) + len(value.Digest) + sizeOfTexts(value.Items)
	}
	for _, number := range c.Numbers {
		size += itemOverhead + len(number.Claim) + len(number.Context) + len(number.Text)
	}
	for _, claim := range c.Claims {
		size += itemOverhead + len(claim.Name) + sizeOfTexts(claim.Values)
	}
	return size
}

func sizeOfTexts(texts []string) (size int) {
	for _, text := range texts {
		size += itemOverhead + len(text)
	}
	return size
}
