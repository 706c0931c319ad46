package events

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
)

// A reset arms a count's events again, under new ids. A month says itself when it was last reset. Any other
// count is deleted by a reset, so the time is noted in the backend, and looked up as its events are stored.

// noteOf names the note of a count's latest reset in the window that ends at end.
func noteOf(rule, key string, end time.Time) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", rule, key, end.Add(time.Second-1).Unix()))
	return "reset_" + hex.EncodeToString(digest[:16])
}

// NoteReset says that a count has just been reset. rule and key are as in its readings.
func (n *Notifier) NoteReset(ctx context.Context, now time.Time, rule, key string, windowEnd time.Time) error {
	s := n.settings.Load()
	if s == nil {
		return nil
	}
	n.ForgetRaised()
	return s.backend.noteReset(ctx, now, noteOf(rule, key, windowEnd), windowEnd.Add(rememberedAfterWindow))
}

// ForgetRaised has the replica raise each event again at its next occasion. The backend drops those that it
// still knows.
func (n *Notifier) ForgetRaised() {
	if s := n.settings.Load(); s != nil {
		for i := range s.recent {
			s.recent[i].Store(0)
		}
	}
}

// withResets returns the events, each with the id that it has after the resets that came before it.
func withResets(ctx context.Context, backend Backend, pending []pendingEvent) ([]event, error) {
	var (
		events = make([]event, len(pending))
		notes  []string
		noted  []int
	)
	for i := range pending {
		if events[i] = pending[i].event; pending[i].note != "" {
			notes, noted = append(notes, pending[i].note), append(noted, i)
		}
	}
	if notes == nil {
		return events, nil
	}
	resets, err := backend.resets(ctx, notes)
	for j, reset := range resets {
		if i := noted[j]; reset <= pending[i].raised.UnixMicro() {
			events[i].id = afterReset(events[i].id, reset)
		}
	}
	return events, err
}

// afterReset returns an event's id after the reset at a time, which is zero for none.
func afterReset(id string, reset int64) string {
	if reset == 0 {
		return id
	}
	return idOf(id + " " + strconv.FormatInt(reset, 10))
}
