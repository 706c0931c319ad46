// Package count is the arithmetic of windows, buckets and fair shares, which every store uses. It
// is exact: amounts are integers, and times are Unix microseconds.
//
// A count holds what was used and not what is left, so its limit may change between calls. Its time
// never runs backwards: while the clock is behind its latest charge, it stands still.
//
// # Calendar windows
//
// A boundary is the first instant at which the zone's clocks show its date and time. Where that time is
// skipped, it is the moment when the clocks change. A month that is too short for the billing day uses its
// last day. At the cap on counts in memory, a calendar count is evicted last among the 16 that the search
// looks at.
//
// # Months
//
// A month stores its start, its end, and the account's day (or anchor) and zone. counter.Month.Advance is the
// only code that places one:
//
//  1. If the stored month has ended, the running one is found by the stored day and zone.
//  2. A day or a zone that the request brings replaces the stored one. A default replaces only a default.
//  3. If either has changed, the month ends at the first new boundary whose date is at least 28 days after
//     that of its start. If that has passed, the next month starts now, and its end is found in the same way.
//     But if the account's record has changed the day since the month began, the month ends at the first new
//     boundary after that change.
//
// For example, a month that began on 20 March meets day 10 on 25 March. It ends on 10 May, since 10 April is
// too soon.
//
//   - Lua knows no time zones. The script only compares two codes, for the day and the zone, with the stored
//     ones. When the month must move, the sidecar works out the new one and sends the charge again. A refused
//     request moves it too, but a lookup does not.
//   - A month that was stored without its start began at the boundary before its end. If that end is no
//     boundary of the request's calendar, it gives the account's day.
//   - A charge comes with the account's recent top-ups, and the store applies those given since the month's
//     start.
//   - A rule lists the IDs of the counts that it has replaced, and what those hold is added to it. It lists at
//     most 16: its own first, and in a long policy none that belong to overrides for other accounts.
//
// # Days
//
// A window of days stores only its end, and keeps it whatever the calendar says later. The next window ends at
// the first boundary after now. If the stored end is not a boundary, because the zone has changed, that
// boundary must also be a whole window after the stored end. So a count is kept for that long after its end. A
// request that lacks the zone which the policy asks of it opens a window of the usual length from the stored
// end, so it does not move the account's midnight.
//
//   - The sidecar sends six boundaries, starting one window before its own time, and the store's clock chooses
//     among them. If that clock is not in the sidecar's window or one next to it, the call fails and
//     on_failure applies.
//   - A charge's stamp is the last moment of its window, so no refund reaches the next. A reset forgets the
//     end as well as the amount.
//   - A plain fixed count in Valkey is not kept after its end. If calendar is added and the count gets no
//     request before then, its next window ends at the zone's next boundary, however soon that is.
//
// # Fair shares
//
// With a limit L and a reserve r, a member that has used u of a total U may take n if U + n ≤ L, and either u
// is 0 or
//
// r × (u + n) ≤ (1 − r) × (L − H)
//
// This is the dynamic threshold of shared-memory switches. Only the total and a lone member's share are
// promised, so the rule may change.
//
// H is the larger of U + n and the total's high-water mark. For concurrency there is no mark. Without one, a
// window's fastest sender would take each slice as it is freed.
//
// The mark moves as follows.
//
//   - A charge is spent: Rises to the new total, if that is higher.
//
//   - Time passes: Falls evenly, by a tenth of L in each per.
//
//   - L is lowered below it: Falls from L instead, counting from when it last changed.
//
//   - A refund: Falls by the amount.
//
//   - A charge is undone, because another store or slot refused the request: Falls by as much as that charge
//     raised it. So refused requests cannot push it down.
//
//   - The charges of one request on one total are judged together: n is their sum in U + n and H, and a
//     member's own sum in u + n.
//
//   - U, u and the mark only fall with time, so the wait is the first instant at which all of the rule holds.
//
//   - A sidecar's copy of a refused request holds the three counts, not the verdict. It answers only for a
//     member whose own count it has.
//
//   - A member is one count, which expires like any other. A refused member stores nothing. At the cap on
//     counts in memory, the new members of a rule share one count.
//
//   - A reset of a member leaves the total, because the work was done.
//
// # Expired leases
//
// One run of a script removes at most 1,000 expired leases, and later runs remove the rest. Until then the
// stored total is too high. If that could change a decision, the script reads the expired leases and the live
// ones in turn, 32 at a time and without removing them. It stops as soon as either side settles the decision.
// So no request is refused or admitted wrongly, though remaining can be too low for those few calls. The
// reading is long only if many leases have expired and many are live, and either the limit was lowered or the
// rule is fair. It never covers many more live leases than the limit.
//
// The store in memory also removes 1,000 in a call. It removes more only to avoid a refusal.
package count
