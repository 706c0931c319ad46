#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Checks that a heavy caller is held to its share of a quota with "fair", and that
a light caller still gets through. It spends most of that quota, which nothing else
may be using. TOKEN is the heavy caller, and needs room for REQUESTS.

  LIGHT_TOKEN       the bearer token of another member, such as another account; required
  LIMIT, WINDOW     what the quota allows in all, and per what (1s, 1m, 1h)
  RESERVE           the reserve of the quota, as a whole percentage (20)
  PROTECTED_QUERY   an operation that spends one unit of it ({ rate(currency: "%N%") })
  OTHER_QUERY       an operation that spends none ({ __typename })
  REQUESTS          how many the heavy caller sends (3 x LIMIT)
  CONCURRENCY       requests in flight (20); always 1 without %N% in PROTECTED_QUERY,
                    because the router merges identical fetches that are in flight
  MAX_WAIT          the longest WINDOW to wait for before another try, in seconds (70)' "$@"
read_two_callers
RESERVE=${RESERVE:-20}
RESERVE=${RESERVE%\%}
number RESERVE 1 99

total=$LIMIT share=$((LIMIT * (100 - RESERVE) / 100))
((share > 0)) || misuse "LIMIT is too low to share with a RESERVE of $RESERVE%"

echo "a caller that is alone may take $share of $total"
press_beside_light "$share"
# A quota without shares can leave room by chance, as its window moves on.
[[ $share_spent == true ]] ||
  fail "the quota $quota did not refuse the heavy caller for its share; check that it has fair, and that TOKEN has room in other quotas"
((refused == 0)) ||
  fail "the quota $quota refused the light caller; check that LIGHT_TOKEN is another member, and that nothing else is using the quota"
pass "the heavy caller is held to $share of $total per ${WINDOW}s, and the light caller gets through"
