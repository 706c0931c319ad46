package grants

import (
	"context"
	"time"
)

const (
	// MaxAudit is how many entries the audit log keeps. The oldest go first.
	MaxAudit = 200_000
	// batchSize bounds the grants or audit entries that one call to the store handles.
	batchSize = 250
	// readSize bounds the changes that one call reads.
	readSize = 1000
	// removalsKeptFor is how long the store and the replicas remember that a grant was removed, for up
	// to MaxGrants removals. A backup that is older can bring a removed grant back.
	removalsKeptFor = 35 * 24 * time.Hour
)

// Backend keeps grants and the audit log. Every write gets a position that is higher than all before
// it, and a replica asks for the changes after the last position that it has seen.
//
// A change's version says how new it is. That is its position, unless the write gave one.
type Backend interface {
	// write makes up to batchSize changes in one step.
	write(ctx context.Context, writes []write) error
	// changes returns the latest change of up to readSize grants that changed after a position.
	changes(ctx context.Context, after int64) (changePage, error)
	// audit returns up to batchSize entries with versions below before, newest first.
	audit(ctx context.Context, before int64) ([]storedEntry, error)
}

// write is a change to a grant, an audit entry, or both.
type write struct {
	// id is empty for an audit entry alone.
	id string
	// grant is nil for a removal.
	grant *Grant
	// version, unless zero, is the change's. The write happens only if the stored change is older.
	version int64
	// entry is the audit entry's JSON, or empty for none.
	entry string
}

// change is the state of one grant: granted, with its JSON as the body, or else removed.
type change struct {
	id, body          string
	position, version int64
	granted           bool
}

type changePage struct {
	changes []change
	// next is the position to ask from next time, and more says that there are changes after it.
	next int64
	more bool
	// latest is the highest position that the store has given out.
	latest int64
	// forgotten is the highest position of a removal that the store no longer remembers.
	forgotten int64
	// checksum is the sum over all stored changes. It shows a replica that the store
	// has lost some, which leaves no change to read.
	checksum int64
}

// checksum is one change's part of the checksum. It is small enough that the sum stays exact in
// the floating point of the store's scripts.
func (c *change) checksum() int64 {
	if !c.granted {
		return 0
	}
	return 1 + c.version%(1<<30)
}

// body is the grant as it is stored, or empty.
func (w *write) body() string {
	if w.grant == nil {
		return ""
	}
	return encode(w.grant)
}

type storedEntry struct {
	version int64
	json    string
}
