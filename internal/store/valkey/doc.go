// Package valkey keeps counts in Valkey or Redis, where every replica sees them.
//
// The calls of one round trip share runs of a script. A run is atomic, and reads the server's clock.
// Package transport has the connections, the batching and the routing.
//
// Keys are of version 2 for the ledger, and of version 1 for the rest. Replicas of different releases share
// them. A value of another kind under the name of a count is replaced.
//
// # Keys
//
//   - PREFIX:v1:{SUBJECT}:RULE: One count, or the total of a fair rule. Expires: When all of it has been
//     freed; a sliding window up to a slice later. A calendar window one window after its end.
//
//   - PREFIX:v1:{SUBJECT}:RULE:{MEMBER}: One member's count under a fair rule. Expires: As the total does.
//
//   - PREFIX:v1:{SUBJECT}:RULE:mark: The high-water mark of a fair window. Expires: When it has fallen to
//     zero.
//
//   - KEY:refund:TOKEN: Nothing. It says that a refund was made to the count or member at KEY. Expires: Within
//     two minutes.
//
//   - PREFIX:v1:{policy}:.counts: JSON: the kinds of count that the latest policy has, so that the next can
//     tell a rename or an edited override. Only with months or grants. Expires: 400 days after the last start
//     or reload.
//
//   - PREFIX:v1:{policy}:.restated: The hash of the policy, and any other cause, for which a replica has written
//     the limits in force to all running statements. Only with a history. Expires: After ten minutes, when a
//     replica does that once more and keeps the key for 400 days.
//
//   - PREFIX:v1:{%}:.replicas: A lease for each live replica. Expires: After the last heartbeat.
//
//   - RULE is a digest of what identifies a rule. It leaves out the limit, the calendar and the reserve.
//
//   - SUBJECT is the by values joined by |, or % without any. An anonymous caller starts with ~. Past 200
//     bytes, the whole is # and its SHA-256. MEMBER is made from fair.by.
//
//   - In SUBJECT, MEMBER and TOKEN, braces, % and bytes other than visible ASCII are percent-encoded.
//
//   - Cluster takes the slot from the first braces, so a total, its members and its mark are in one slot.
//
// # Windows and buckets
//
// The value is a string: one byte that says how many numbers follow, then those as little-endian doubles.
// Times are Unix microseconds.
//
//   - Fixed window: Start, used.
//   - Calendar window: Its end less per, used. Used may be 0, after a refund.
//   - Sliding window: Latest charge and used, for each of up to 11 slices, or 41 fine ones, oldest first.
//   - Token bucket: Latest refill, used, progress to the next token (out of per in microseconds), when it is
//     full.
//   - High-water mark: Those of a token bucket whose per is ten times the rule's.
//
// # Leases
//
// Leases are a sorted set with every score 0 and big-endian doubles. A lease is its due time, serial number
// and amount. A holder is its length in four bytes, then its name.
//
//   - a, total, last serial number, last due time: The total. It includes expired leases that have not been
//     removed yet.
//   - d, lease, holder: Finds the leases that have expired.
//   - h, holder, lease: Finds the leases of one holder.
//
// # The ledger
//
// Every name here follows PREFIX:v2:. SLOT is the lowest number that, as a tag, falls in the Cluster slot of
// SUBJECT. So one script can write a record, its index and its lane together. Numbers are little-endian
// doubles, with no byte before them.
//
//   - {SUBJECT}:RULE: The latest month: end, used, over, start, forgiven, limit, since when that limit holds,
//     over at that time, the latest reset, how long statements are kept, the codes of the billing day and the
//     zone, until when and for which former IDs no other count need be looked for, and the Covered,
//     CoveredBefore and Floor of count.Month. Then the calendar, as text.
//     Expires: history after its end, and at least 28 days, or 400 with the account's own calendar.
//   - {SUBJECT}:RULE:past: A hash. The start of each earlier month leads to its value, and label START to its
//     quota, rule, unit and account. Expires: After its last month.
//   - {ACCOUNT}:.day: The latest UTC day: its number since 1970, requests, cost, refused. Expires: history
//     after its end.
//   - {ACCOUNT}:.day:past: A hash. The number of each earlier day leads to its three sums as text, and label
//     to the account. Expires: After its last day.
//   - {SLOT}:.index: A sorted set of the slot's months with statements, and of its days. Expires: After its
//     last record.
//   - {SLOT}:.run:LANE: The number and the time of a lane's last run, and the sets of charges that it refused.
//     Expires: After 35 days. A lane that never failed is removed when it is idle.
//   - RECORD:refund:TOKEN: Nothing. It says that a correction or an import was added. Expires: After two
//     minutes, or 35 days for an import.
//   - {SUBJECT}:RULE:carried: A copy of the month in version 1, as it was last carried over. Expires: After
//     that month.
//   - {%}:.lost: A sorted set of the spans of time for which the store has lost writes. Expires: After 11
//     years.
//   - {%}:.trimmed: The history to which a replica has trimmed the ledger. Expires: After a day.
//
// Exports read the index of every slot, and then the records by name. They use no cursor, which would mean
// nothing to another server.
//
// # Exactly once
//
// Each run of a script that may spend in the ledger has a lane to itself, and a number above the lane's last.
// It stores that number in the same step as its sums, and does nothing if the lane has got that far.
//
//   - If a charge gets no reply, the replica reads the lane. If the run has not happened, that step raises the
//     number, so it never will. If it has, what it spent is taken back. Whatever on_failure admitted is added
//     apart from this.
//   - Corrections and late use are written in batches. One that gets no reply is sent again under the same
//     number.
//   - A script's error undoes nothing. So a script first makes the writes that can be repeated, and the sums
//     and the lane last.
//
// Lua knows no time zones. Each call proposes the month that its calendar gives, and the script takes that if
// it plainly follows the stored one. Otherwise the script replies with the stored month, and the sidecar works
// out the next and calls again.
//
// # What version 1 stored
//
// Nothing of version 1 is changed, so the migration can be repeated, and older replicas can run beside newer
// ones.
//
//   - A month of version 1 is a calendar window whose per is 31 days. A charge, a lookup or a list of
//     statements adds what it has gained since it was last carried over. That goes for the rule's own ID, and
//     for those that its overrides had. If a charge finds none of them running, charges do not look again for
//     a minute. Each replica also scans the store at its start and every hour, for the accounts that have gone
//     quiet. Their statements show the rule's default limit.
//   - The history of version 1 is a hash for each day, PREFIX:v1:{history-N}:.DATE, where N is the xxHash64 of
//     the account modulo 16. It is read where it is, and added to the ledger's days, until it expires or is
//     trimmed.
//   - Older replicas do not see what newer ones have counted. So during a rollout they can admit the rest of
//     an allowance once more, all of which is billed.
//
// # Replicas whose policies differ
//
// While a policy is rolled out, some replicas have a setting and others lack it, or are of a release that does
// not know it.
//
// Those without it behave as follows.
//
//   - calendar on a fixed 1d rule: They read the same count as a plain fixed window, and keep its end. If one
//     of them is the first to charge after that end, its window runs to midnight UTC, which can be soon. So a
//     count can get one short extra window on each day of the rollout.
//   - fair: They charge the same total, so the limit holds. They do not charge the member or raise the mark. A
//     member's lease that one of them ends stays in the member's count until it expires.
//   - priorities on a sliding window: They charge the same count, in wider slices. A release that does not know
//     priorities takes a count with fine slices for unused.
//   - per: 1mo: Nothing: it is another rule, with keys of its own.
//
// # Grants, events and marks
//
// These names follow PREFIX:v1:.
//
//   - {grants}:.bodies, .audit, .state: Each grant's JSON by id, which begins with its operator, "by";
//     the audit log by version; the latest
//     position, the latest forgotten removal and a checksum.
//   - {grants}:.versions, .removed: Each id by the position of its latest change, which follows the store's
//     clock; the same for removals alone.
//   - {grants}:.put-back: POSITION VERSION for a change that is older than its position: one that was put
//     back, or the removal of a grant that had ended.
//   - {grants}:.records.*, .audit-bulk: The same keys for account records; the audit entries that files made.
//   - {events}:.due, .failed, .bodies: The ids of new events and of those that have failed, by when each is
//     due; their JSON.
//   - {events}:.evt_ID, .reset_DIGEST: That an event has been raised; when a count that is not a month was
//     reset. Both expire ten minutes after the window.
//   - {events}:.estimates, .reporters: Each replica's estimates in flight, as pairs of a count's hash and an
//     amount; when it last wrote them.
//   - {seen-KIND}:.rows, .established, .passing, .sizes: What replicas have seen: a checksum and JSON by name,
//     gzipped for top; the names by time; their bytes.
//   - {console}:.sign-outs: OPERATOR EXPIRY ID for each ended session.
//   - {adapt}:.judge, .reports, .factors: The replica that judges for adapt, the reports that await it, and
//     the lowered factors, as JSON. They expire within a minute.
//   - {DIGEST}:.change: begin for 30 s while a form or a reset with an id makes its change, and then done for
//     a day, so that it acts once.
//   - {N}:.marks: Each replica's mark: 16 digits of time, then its name. N is the lowest number whose slot is
//     on a primary. It expires after 400 days without use.
package valkey
