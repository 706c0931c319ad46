#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

default_headers='x-client-id: forged-%N%
x-user-id: forged-%N%
apollographql-client-name: forged-%N%
x-plan-tier: enterprise
x-tier: enterprise
x-forwarded-for: 2001:db8:%HEX%::1
x-real-ip: 2001:db8:%HEX%::1'

begin "Checks that a forged header buys nothing: a caller that has spent its quota is
still refused when it claims to be someone else.

  HEADERS       the headers to try, one on each line; %N% and %HEX% become a fresh
                number and four fresh hex digits
  QUERY         the operation ({ __typename })
  REQUESTS      the most to send to spend the quota (3000)
  CONCURRENCY   requests in flight (10)

The default HEADERS:
$default_headers" "$@"
QUERY=${QUERY:-'{ __typename }'}
number REQUESTS 1 100000 3000
number CONCURRENCY 1 300 10

headers=()
while IFS=$'\r' read -r header; do
  [[ -n ${header// /} ]] || continue
  [[ $header == [A-Za-z0-9]*:*[!\ ]* ]] || misuse "each line of HEADERS must be NAME: VALUE"
  headers+=("$header")
done <<<"${HEADERS:-$default_headers}"
((${#headers[@]} > 0)) || misuse "HEADERS is blank"

# buys_quota HEADER sends the forged request between two honest ones. The quota may refill at any
# moment, so the header is blamed only when it alone is admitted, twice.
buys_quota() {
  local hex strikes=0
  for _ in 1 2 3 4 5 6; do
    printf -v hex %x "$RANDOM"
    queue honest "$QUERY"
    queue forged "$QUERY" "${1//\%HEX\%/$hex}"
    queue honest "$QUERY"
    flush 1
    tally forged
    # A proxy may turn the header away, which buys nothing either.
    [[ $outcome != odd || $oddity == 'status 4'* ]] || undecided "the request with ${1%%:*} got $oddity"
    ((admitted > 0)) || return 1
    tally honest
    require_no_oddity
    if ((admitted > 0)); then
      exhaust "$QUERY"
    elif ((++strikes == 2)); then
      return 0
    fi
  done
  undecided "the quota refills too fast to tell; use a TOKEN with a lower limit or a longer window"
}

check_reachable "$QUERY"
exhaust "$QUERY"

trusted=''
for header in "${headers[@]}"; do
  if buys_quota "$header"; then
    echo "${header%%:*}: admitted"
    trusted+=" ${header%%:*}"
  else
    echo "${header%%:*}: refused"
  fi
done
[[ -z $trusted ]] || fail "a client gets more quota by sending:$trusted"
pass "no forged header bought anything"
