#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Checks that a limit stays flat across replicas, where one counted in each process
would be multiplied by their number. Give ROUTER_URL the address of each replica,
with spaces between, or that of their load balancer.

  LIMIT, WINDOW   the requests that the caller is allowed, and per what (1s, 1m, 1h)
  REPLICAS        how many are behind a load balancer (the number of addresses)
  QUERY           the operation ({ __typename })
  REQUESTS        how many to send ((REPLICAS + 1) x LIMIT)
  CONCURRENCY     requests in flight (20)
  MAX_WAIT        the longest WINDOW to wait for, in seconds (70)' "$@"
QUERY=${QUERY:-'{ __typename }'}
read_quota
[[ ${#urls[@]} -gt 1 || -n ${REPLICAS:-} ]] || misuse "give ROUTER_URL several addresses, or set REPLICAS for a load balancer"
number REPLICAS 2 1000 "${#urls[@]}"
number REQUESTS $((2 * LIMIT)) 300000 $(((REPLICAS + 1) * LIMIT))
number CONCURRENCY 1 300 20
number MAX_WAIT 0 86400 70

# shellcheck disable=SC2317 # plateau calls it.
burst() {
  local i header=''
  # A load balancer may choose a replica only when a connection opens.
  ((${#urls[@]} > 1)) || header='connection: close'
  for ((i = 0; i < REQUESTS; i++)); do queue limited "$QUERY" "$header"; done
}

check_reachable "$QUERY"
# Separate counts that are partly spent could add up to one limit.
if ((WINDOW <= MAX_WAIT)); then
  echo "waiting ${WINDOW}s, so that every count starts empty"
  rest "$WINDOW"
  probed=0
else
  echo "WINDOW is over MAX_WAIT, so the result holds only if the caller was idle for the last ${WINDOW}s"
fi
echo "$REPLICAS replicas that each counted alone would admit $((REPLICAS * LIMIT))"
plateau burst
pass "$REPLICAS replicas share one limit of $LIMIT per ${WINDOW}s"
