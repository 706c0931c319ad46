package ledger

import (
	"cmp"
	"slices"

	"graphquota/internal/store/counter"
)

// sortForWriting orders entries by time, except that a refund follows the charges to its count under
// the same limit. Those have been added up under the time of the latest. If a refund went before its
// charge, the overage would be worked out from a count that never was.
func sortForWriting[T any](items []T, entryOf func(T) *counter.Entry) {
	type placed struct {
		item     T
		key      rowKey
		at       int64
		isRefund int
	}
	all, lastCharge := make([]placed, len(items)), map[rowKey]int64{}
	for i, item := range items {
		e := entryOf(item)
		all[i] = placed{item: item, key: keyOf(e), at: e.At}
		if all[i].key.token = ""; e.Amount < 0 {
			all[i].isRefund = 1
		} else {
			lastCharge[all[i].key] = max(lastCharge[all[i].key], e.At)
		}
	}
	for i := range all {
		if p := &all[i]; p.isRefund == 1 {
			p.at = max(p.at, lastCharge[p.key])
		}
	}
	slices.SortStableFunc(all, func(x, y placed) int { return cmp.Or(cmp.Compare(x.at, y.at), x.isRefund-y.isRefund) })
	for i := range all {
		items[i] = all[i].item
	}
}
