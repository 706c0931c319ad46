// Package audit reads the log of changes to grants and account records, and adds resets to it.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
)

// Entry is one line of the audit log. It has a Grant, a Record or a Reset.
type Entry struct {
	// ID is the same on every replica.
	ID string `json:"id"`
	mirror.Heading
	Item
	Reset *Reset `json:"reset,omitempty"`
	// Replaced is what the grant or the record was before, or nil if it was new or was removed.
	Replaced *Item `json:"replaced,omitempty"`
}

// Item is a grant or a record.
type Item struct {
	Grant  *grants.Grant   `json:"grant,omitempty"`
	Record *records.Record `json:"record,omitempty"`
}

// Reset says whose counts were forgotten, and in which quotas.
type Reset struct {
	Account string `json:"account,omitempty"`
	Caller  string `json:"caller,omitempty"`
	IP      string `json:"ip,omitempty"`
	// Keys lists the other values that chose the counts, as NAME=VALUE.
	Keys   []string `json:"keys,omitempty"`
	Quotas []string `json:"quotas"`
	// Rules is empty unless the reset named some rules.
	Rules []string `json:"rules,omitempty"`
	// Replica names the one replica whose own counts were among those forgotten.
	Replica string `json:"replica,omitempty"`
}

// Page is some entries, newest first.
type Page struct {
	Entries []Entry `json:"entries"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Log is the audit log in one backend.
type Log struct{ backend mirror.Backend }

// NewLog returns the log of a backend.
func NewLog(backend mirror.Backend) *Log { return &Log{backend} }

// NoteReset adds a reset.
func (l *Log) NoteReset(ctx context.Context, now time.Time, reset Reset, reason string) error {
	return mirror.Note(ctx, l.backend, mirror.NewHeading(ctx, now, "reset", reason), "reset", &reset)
}

// Read reads a page from the store, in short calls. A search may read all of the log.
func (l *Log) Read(ctx context.Context, q Query) (Page, error) {
	size, err := input.PageSize(q.Limit)
	if err != nil {
		return Page{}, err
	}
	before := int64(math.MaxInt64)
	if q.After != "" {
		if before, err = strconv.ParseInt(q.After, 10, 64); err != nil {
			return Page{}, input.Invalid("after", "must be the `next` of an earlier page")
		}
	}
	wanted, err := q.prepare()
	if err != nil {
		return Page{}, err
	}
	page := Page{Entries: []Entry{}}
	for {
		stored, err := l.backend.Entries(ctx, before)
		if err != nil {
			return Page{}, fmt.Errorf("the store did not answer: %w", err)
		}
		for _, s := range stored {
			if before = s.Version; !wanted.mayMatch(s.JSON) {
				continue
			}
			entry := Entry{ID: strconv.FormatInt(s.Version, 10)}
			if err := json.Unmarshal([]byte(s.JSON), &entry); err != nil {
				return Page{}, fmt.Errorf("the audit log cannot be read: %w", err)
			}
			if !wanted.matches(&entry) {
				continue
			}
			if len(page.Entries) == size {
				page.Next = page.Entries[size-1].ID
				return page, nil
			}
			page.Entries = append(page.Entries, entry)
		}
		if len(stored) < mirror.BatchSize {
			return page, nil
		}
	}
}
