#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Checks that the limit engages: a caller gets a mix of 200 and 429, and is
admitted again after waiting as long as Retry-After says.

  QUERY         the operation ({ __typename })
  REQUESTS      the most to send before giving up (3000)
  CONCURRENCY   requests in flight (10)
  MAX_WAIT      the longest Retry-After to wait for, in seconds (70)' "$@"
QUERY=${QUERY:-'{ __typename }'}
number REQUESTS 1 100000 3000
number CONCURRENCY 1 300 10
number MAX_WAIT 0 86400 70

check_reachable "$QUERY"
exhaust "$QUERY"

told=$wait_seconds
((told <= MAX_WAIT)) || undecided "the limit engages, but Retry-After is ${told}s; raise MAX_WAIT to check it"
echo "waiting ${told}s, as Retry-After says"
rest "$told"
send 1 "$QUERY"
require_no_oddity
((admitted == 1)) || fail "the caller was refused again, by the quota $quota, after the ${told}s that Retry-After asked for"
pass "the limit engages, and a retry after Retry-After succeeds"
