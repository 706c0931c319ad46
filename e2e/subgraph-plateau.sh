#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Checks that a protected subgraph plateaus at its capacity, while operations that
avoid it are unaffected. It spends that capacity, so real clients of the subgraph
are refused meanwhile. The caller needs room for twice REQUESTS.

  LIMIT, WINDOW     the fetches that the subgraph is allowed, and per what (1s, 1m, 1h)
  PROTECTED_QUERY   an operation that fetches from it once ({ rate(currency: "%N%") })
  OTHER_QUERY       an operation that avoids it ({ products { name } })
  REQUESTS          how many of each to send (3 x LIMIT)
  CONCURRENCY       requests in flight (20); always 1 without %N% in PROTECTED_QUERY,
                    because the router merges identical fetches that are in flight
  MAX_WAIT          the longest WINDOW to wait for before another try, in seconds (70)' "$@"
PROTECTED_QUERY=${PROTECTED_QUERY:-'{ rate(currency: "%N%") }'}
OTHER_QUERY=${OTHER_QUERY:-'{ products { name } }'}
read_quota
number REQUESTS $((2 * LIMIT)) 300000 $((3 * LIMIT))
number CONCURRENCY 1 300 20
number MAX_WAIT 0 86400 70
[[ $PROTECTED_QUERY == *%N%* ]] || CONCURRENCY=1

# shellcheck disable=SC2317 # plateau calls it.
burst() {
  local i
  for ((i = 0; i < REQUESTS; i++)); do
    queue limited "$PROTECTED_QUERY"
    queue other "$OTHER_QUERY"
  done
}

check_reachable "$OTHER_QUERY"
check_reachable "$PROTECTED_QUERY"
plateau burst

tally other
require_no_oddity
echo "operations that avoid the subgraph: $admitted admitted, $refused refused"
((refused == 0)) ||
  fail "the quota $quota refused operations that avoid the subgraph; if it is the caller's own, use a TOKEN with more room"
pass "the subgraph plateaus at $LIMIT per ${WINDOW}s, and other operations are unaffected"
