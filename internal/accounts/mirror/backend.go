package mirror

import (
	"context"
	"errors"
	"time"
)

const (
	// MaxAudit is how many entries each of the audit log's two parts keeps. One part has the changes that
	// were made one at a time. The other has those that lists made, so that a sync cannot push the first out.
	MaxAudit = 200_000
	// BatchSize bounds the items or audit entries that one call to the store handles.
	BatchSize = 250
	// ReadSize bounds the changes that one call reads.
	ReadSize = 1000
	// RemovalsKeptFor is how long the store and the replicas remember that an item was removed, for up
	// to maxRemovals removals. A backup that is older can bring a removed item back.
	RemovalsKeptFor = 35 * 24 * time.Hour
	maxRemovals     = 200_000
)

// Backend keeps the collections, and the audit log that they share. Every write gets a position that is
// higher than all before it, and a replica asks for the changes after the last position that it has seen.
//
// A change's version says how new it is. That is its position, unless the write gave one.
type Backend interface {
	// write makes up to BatchSize changes in one step.
	write(ctx context.Context, collection string, b batch) error
	// changes returns the latest change of up to ReadSize items that changed after a position.
	changes(ctx context.Context, collection string, after int64) (changePage, error)
	// Entries returns up to BatchSize audit entries with versions below before, newest first.
	Entries(ctx context.Context, before int64) ([]StoredEntry, error)
}

type batch struct {
	writes []write
	// bulk chooses the part of the audit log that is for lists.
	bulk bool
	// readAt, unless nil, is for a single write. It fails with errOvertaken if its item has changed after that position.
	readAt *int64
}

var errOvertaken = errors.New("others kept changing it at the same time")

// write is a change to an item, an audit entry, or both.
type write struct {
	// id is empty for an audit entry alone.
	id string
	// body is the item's JSON, or empty for a removal.
	body string
	// version, unless zero, is the change's. The write happens only if the stored change is older.
	version int64
	// entry is the audit entry's JSON, or empty for none.
	entry string
}

// change is the state of one item: present, with its JSON as the body, or else removed.
type change struct {
	id, body          string
	position, version int64
	present           bool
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
	if !c.present {
		return 0
	}
	return 1 + c.version%(1<<30)
}
