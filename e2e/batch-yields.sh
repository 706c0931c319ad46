#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Checks that batch work is held to its part of a quota with "priorities", and that
another caller still gets through. It spends most of that quota, which nothing else
may be using. TOKEN is the batch caller, and needs room for REQUESTS.

  LIGHT_TOKEN       the bearer token of a caller that matches no priority; required
  LIMIT, WINDOW     what the quota allows in all, and per what (1s, 1m, 1h)
  UP_TO             the part that batch work may use, as a whole percentage (70)
  PROTECTED_QUERY   an operation that spends one unit of it ({ rate(currency: "%N%") })
  OTHER_QUERY       an operation that spends none ({ __typename })
  REQUESTS          how many the batch caller sends (3 x LIMIT)
  CONCURRENCY       requests in flight (20); always 1 without %N% in PROTECTED_QUERY,
                    because the router merges identical fetches that are in flight
  MAX_WAIT          the longest WINDOW to wait for before another try, in seconds (70)' "$@"
read_two_callers
UP_TO=${UP_TO:-70}
UP_TO=${UP_TO%\%}
number UP_TO 1 99

total=$LIMIT part=$((LIMIT * UP_TO / 100))
((part > 0)) || misuse "LIMIT is too low for an UP_TO of $UP_TO%"

echo "batch work may take $part of $total"
press_beside_light "$part"
[[ $yielded == true ]] ||
  fail "the quota $quota did not make TOKEN yield; check that it matches one of the priorities, and has room in other quotas"
((refused == 0)) ||
  fail "the quota $quota refused the other caller; check that LIGHT_TOKEN matches no priority, and that nothing else is using the quota"
pass "batch work is held to $part of $total per ${WINDOW}s, and the other caller gets through"
