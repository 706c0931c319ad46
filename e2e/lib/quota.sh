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

# read_two_callers checks the settings of a script that sets a heavy caller beside a light one.
read_two_callers() {
  PROTECTED_QUERY=${PROTECTED_QUERY:-'{ rate(currency: "%N%") }'}
  OTHER_QUERY=${OTHER_QUERY:-'{ __typename }'}
  read_token LIGHT_TOKEN
  [[ $LIGHT_TOKEN != "$TOKEN" ]] || misuse "LIGHT_TOKEN must differ from TOKEN"
  read_quota
  number REQUESTS $((2 * LIMIT)) 300000 $((3 * LIMIT))
  number CONCURRENCY 1 300 20
  number MAX_WAIT 0 86400 70
  [[ $PROTECTED_QUERY == *%N%* ]] || CONCURRENCY=1
}

# as_light COMMAND... runs a function with the light caller's token.
as_light() {
  local TOKEN=$LIGHT_TOKEN
  "$@"
}

# The light request goes last, when the heavy caller has taken all that it can.
burst_then_light() {
  local i
  for ((i = 0; i < REQUESTS; i++)); do queue limited "$PROTECTED_QUERY"; done
  as_light queue light "$PROTECTED_QUERY"
}

# press_beside_light PART fails unless the heavy caller is held to about PART, and then tallies the light
# caller's request.
press_beside_light() {
  as_light send 1 "$OTHER_QUERY"
  ((odd == 0)) || undecided "the light caller's first request got $oddity; check ROUTER_URL, LIGHT_TOKEN and OTHER_QUERY"
  check_reachable "$PROTECTED_QUERY"
  LIMIT=$1
  plateau burst_then_light
  tally light
  require_no_oddity
}
