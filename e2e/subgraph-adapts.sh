#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Checks that a quota with "adapt" falls to what a weakened subgraph can do, and rises
again when that recovers. It makes the subgraph fail and uses up its quota, so do not
run it against production. TOKEN needs room for 2 x LIMIT requests in each WINDOW.

  WEAKEN            a shell command that cuts the capacity of the subgraph to less than
                    LIMIT, and more than the floor; required
  RESTORE           a shell command that gives it back; required, and always run
  LIMIT, WINDOW     what the quota allows, and per what; at least 20, and a few seconds
  PROTECTED_QUERY   an operation that spends one unit of it ({ rate(currency: "%N%") })
  CONCURRENCY       requests in flight (20)
  MAX_WAIT          how long the limit may take to fall, and to rise, in seconds (120)' "$@"
PROTECTED_QUERY=${PROTECTED_QUERY:-'{ rate(currency: "%N%") }'}
[[ -n ${WEAKEN:-} && -n ${RESTORE:-} ]] || misuse "set WEAKEN and RESTORE"
read_quota
number LIMIT 20 100000
number CONCURRENCY 1 300 20
number MAX_WAIT 1 86400 120

# round waits until the quota is unused, and then offers twice the limit. Here odd counts the failed fetches.
round() {
  rest "$WINDOW.2"
  lowered=false
  send $((2 * LIMIT)) "$PROTECTED_QUERY"
  echo "$1: $admitted good, $odd failed, $refused refused; lowered: $lowered"
}

check_reachable "$PROTECTED_QUERY"
round healthy
((odd == 0)) || undecided "the subgraph failed before it was weakened: $oddity"
[[ $lowered == false ]] || undecided "the limit was already lowered"
((refused > 0)) || undecided "nothing was refused; check LIMIT and WINDOW, or raise CONCURRENCY"

trap 'bash -c "$RESTORE"; finish' EXIT
bash -c "$WEAKEN" || undecided "WEAKEN failed"
SECONDS=0 failures=0
while round weak; failures=$((failures + odd)); [[ $lowered == false ]] || ((admitted == 0 || 9 * odd > admitted)); do
  ((SECONDS < MAX_WAIT)) && continue
  ((failures > 0)) || undecided "nothing failed after WEAKEN"
  fail "after ${MAX_WAIT}s over a tenth of the fetches still fail; check that the quota has adapt, and its floor"
done
weak=$admitted fell_in=$SECONDS

trap finish EXIT
bash -c "$RESTORE" || undecided "RESTORE failed"
SECONDS=0
while round restored; ((10 * admitted < 9 * LIMIT)); do
  ((SECONDS < MAX_WAIT)) || fail "after ${MAX_WAIT}s only $admitted of $LIMIT are admitted"
done
pass "the limit fell from $LIMIT to $weak in ${fell_in}s, and was back to $admitted after ${SECONDS}s"
