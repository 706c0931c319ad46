package grants

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Action is what an audit entry records.
type Action string

// The actions. ActionGrant is the making or the change of a grant or a block.
const (
	ActionGrant  Action = "grant"
	ActionRemove Action = "remove"
	ActionReset  Action = "reset"
)

// Entry is one line of the audit log. It has a Grant or a Reset.
type Entry struct {
	Time   time.Time `json:"time"`
	Action Action    `json:"action"`
	Reason string    `json:"reason"`
	Grant  *Grant    `json:"grant,omitempty"`
	Reset  *Reset    `json:"reset,omitempty"`
}

// Reset says whose counts were forgotten, and in which quotas.
type Reset struct {
	Account string `json:"account,omitempty"`
	Caller  string `json:"caller,omitempty"`
	IP      string `json:"ip,omitempty"`
	// Keys lists the other values that chose the counts, as NAME=VALUE.
	Keys   []string `json:"keys,omitempty"`
	Quotas []string `json:"quotas"`
}

// matches reports whether any text of the entry contains a lower-case search term.
func (e *Entry) matches(term string) bool {
	if r := e.Reset; r != nil && (anyContains(term, r.Account, r.Caller, r.IP) || anyContains(term, r.Keys...) || anyContains(term, r.Quotas...)) {
		return true
	}
	return anyContains(term, string(e.Action), e.Reason) || e.Grant != nil && e.Grant.matches(term)
}

func (e *Entry) isAbout(account, caller string) bool {
	var its Subject
	if e.Grant != nil {
		its = e.Grant.Whom()
	} else if e.Reset != nil {
		its = Subject{Account: accountNamed(e.Reset.Account), Caller: e.Reset.Caller}
	}
	return its.isNamed(account, caller)
}

// AuditQuery chooses a page of the audit log. An empty field chooses all.
type AuditQuery struct {
	// Account and Caller must match exactly.
	Account, Caller string
	// Search is text to find in any field, in any case.
	Search string
	// After is the Next of the page before.
	After string
	Limit int
}

// AuditPage is some entries, newest first.
type AuditPage struct {
	Entries []Entry `json:"entries"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// NoteReset adds a reset to the audit log.
func (m *Manager) NoteReset(ctx context.Context, now time.Time, reset Reset, reason string) error {
	entry := Entry{Time: now.UTC().Truncate(time.Millisecond), Action: ActionReset, Reason: reason, Reset: &reset}
	return m.source.Load().write(ctx, []write{{entry: encode(&entry)}})
}

// Audit reads the audit log from the store, in short calls. A search may read all of it.
func (m *Manager) Audit(ctx context.Context, q AuditQuery) (AuditPage, error) {
	size, err := pageSize(q.Limit)
	if err != nil {
		return AuditPage{}, err
	}
	before := int64(math.MaxInt64)
	if q.After != "" {
		if before, err = strconv.ParseInt(q.After, 10, 64); err != nil {
			return AuditPage{}, Invalid("after", "must be the `next` of an earlier page")
		}
	}
	term := strings.ToLower(q.Search)
	// Looking in the JSON first saves decoding most of the entries that do not match.
	inJSON := func(text string) string { quoted := encode(text); return quoted[1 : len(quoted)-1] }
	account, caller, spelledTerm := inJSON(q.Account), inJSON(q.Caller), inJSON(term)
	if strings.ContainsAny(accountNamed(q.Account)+q.Account+q.Caller, `#"`) {
		account, caller = "", "" // A name that is hashed or quoted has more than one spelling.
	}

	page, backend := AuditPage{Entries: []Entry{}}, m.source.Load()
	for last := before; ; {
		stored, err := backend.audit(ctx, before)
		if err != nil {
			return AuditPage{}, fmt.Errorf("the store did not answer: %w", err)
		}
		for _, s := range stored {
			before = s.version
			if !strings.Contains(s.json, account) || !strings.Contains(s.json, caller) || term != "" && !anyContains(spelledTerm, s.json) {
				continue
			}
			var entry Entry
			if err := json.Unmarshal([]byte(s.json), &entry); err != nil {
				return AuditPage{}, fmt.Errorf("the audit log cannot be read: %w", err)
			}
			if !entry.isAbout(q.Account, q.Caller) || !entry.matches(term) {
				continue
			}
			if len(page.Entries) == size {
				page.Next = decimal(last)
				return page, nil
			}
			page.Entries, last = append(page.Entries, entry), s.version
		}
		if len(stored) < batchSize {
			return page, nil
		}
	}
}
