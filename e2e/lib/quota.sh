# shellcheck shell=bash
# shellcheck disable=SC2154 # Variables are shared with requests.sh and the scripts.
# Spends and measures a quota from outside, whatever its algorithm.

# exhaust OPERATION sends waves of requests until one ends in a refusal, and fails if REQUESTS go by
# with none.
exhaust() {
  local wave total_admitted=0 total_refused=0 left=$REQUESTS
  while ((left > 0)); do
    wave=$((left < 5 * CONCURRENCY ? left : 5 * CONCURRENCY))
    send "$wave" "$1"
    require_no_oddity
    left=$((left - wave)) total_admitted=$((total_admitted + admitted)) total_refused=$((total_refused + refused))
    [[ $outcome != refused ]] || break
  done
  ((total_refused > 0)) ||
    fail "none of $REQUESTS requests was refused; if the limit is higher than that, raise REQUESTS or CONCURRENCY"
  echo "$total_admitted admitted, $total_refused refused by the quota $quota"
}

# plateau BURST runs a function that queues REQUESTS requests labelled "limited", and fails unless
# about LIMIT of them are admitted.
#
# A burst may get LIMIT, and what refills while it lasts. It gets more if it straddles the edge of a
# fixed window, and less if the quota was in use, so either is tried again a window later.
plateau() {
  local round allowed
  for round in 1 2 3; do
    "$1"
    timed flush "$CONCURRENCY"
    tally limited
    require_no_oddity
    # The requests of check_reachable came from the same quota.
    admitted=$((admitted + probed)) probed=0
    allowed=$((LIMIT + LIMIT * elapsed_ms / (WINDOW * 1000)))
    echo "$((admitted + refused)) requests in ${elapsed_ms}ms: $admitted admitted, $refused refused${quota:+ by the quota $quota}; the limit allows $allowed"
    if ((admitted <= allowed && 2 * admitted >= LIMIT)); then
      ((2 * REQUESTS >= 3 * allowed)) || undecided "the requests went out too slowly to press the limit; raise CONCURRENCY"
      return
    fi
    ((round < 3 && WINDOW <= MAX_WAIT)) || break
    echo "trying again in ${WINDOW}s"
    rest "$WINDOW"
  done
  ((admitted <= allowed)) || fail "$admitted requests were admitted, where $LIMIT per ${WINDOW}s allows $allowed"
  undecided "only $admitted were admitted: the quota $quota is in use, or is lower than LIMIT"
}
