#!/usr/bin/env bash
# shellcheck source=e2e/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

begin 'Offers load at a fixed arrival rate, however slowly the router answers. Checks that
every request is served or cleanly refused, in time, and that the limit holds.

  RATE            requests a second (50)
  DURATION        seconds (10)
  LIMIT, WINDOW   the requests that the caller is allowed, and per what (1s, 1m, 1h);
                  the load must exceed that; without them, nothing may be refused
  QUERY           the operation ({ __typename })
  MAX_P99         the 99th percentile of latency, in milliseconds (1000)
  MAX_LAG         seconds that this machine may fall behind the rate (1)' "$@"
QUERY=${QUERY:-'{ __typename }'}
number RATE 1 1000 50
number DURATION 1 300 10
number MAX_P99 1 300000 1000
number MAX_LAG 0 60 1
offered=$((RATE * DURATION))

# most_in SECONDS is what the limit can admit in a span, which may begin just before a window's edge.
most_in() { echo $((LIMIT * (($1 + WINDOW - 1) / WINDOW + 1))); }

if [[ -n ${LIMIT:-}${WINDOW:-} ]]; then
  read_quota
  ((offered > $(most_in $((DURATION + 2))))) || misuse "$offered requests cannot show that the limit holds; raise RATE or DURATION"
fi

# offer starts a tenth of each second's requests every 100 ms, and waits for none until the end.
# shellcheck disable=SC2317 # timed calls it.
offer() {
  local second tenth i=0 start=$((SECONDS + 1))
  for ((second = 0; second < DURATION; second++)); do
    while ((SECONDS < start + second)); do sleep 0.02; done
    ((SECONDS - start - second <= MAX_LAG)) || undecided "this machine cannot send $RATE requests a second"
    for tenth in 0 1 2 3 4 5 6 7 8 9; do
      for (( ; i * 10 < RATE * (second * 10 + tenth + 1); i++)); do queue load "$QUERY"; done
      ((${#queued[@]} > 0)) || continue
      { sleep "0.$tenth" && transmit 300; } >"$work/results.$second.$tenth" &
      queued=()
    done
  done
  wait
  cat "$work"/results.* >"$work/results"
}

# Each batch opens its own connections, so the time to connect is left out.
latencies_ms() {
  local _ connected total
  while read -r _ _ _ connected total; do
    echo $(((10#${total/./} - 10#${connected/./}) / 1000))
  done <"$work/results" | sort -n
}

check_reachable "$QUERY"
echo "offering $RATE requests a second for ${DURATION}s"
timed offer
tally load
read -r -d '' -a latencies < <(latencies_ms) || true
count=${#latencies[@]}
p99=${latencies[(count * 99 - 1) / 100]}
echo "$admitted admitted, $refused refused, $odd other"
echo "latency: p50 ${latencies[(count - 1) / 2]}ms, p99 ${p99}ms, slowest ${latencies[count - 1]}ms"

((count == offered)) || undecided "curl made only $count of $offered requests"
require_no_oddity
((p99 <= MAX_P99)) || fail "p99 is ${p99}ms, over MAX_P99 (${MAX_P99}ms)"
if [[ -z ${LIMIT:-} ]]; then
  ((refused == 0)) || fail "the quota $quota refused $refused requests; set LIMIT and WINDOW if the load is meant to exceed it"
  pass "all $offered requests were served"
fi

allowed=$(most_in $((elapsed_ms / 1000 + 1)))
((admitted <= allowed)) || fail "$admitted requests were admitted, where $LIMIT per ${WINDOW}s allows at most $allowed"
((offered > allowed)) || undecided "the run took too long to press the limit; raise RATE"
((2 * admitted >= LIMIT * (DURATION > WINDOW ? DURATION / WINDOW : 1))) ||
  undecided "only $admitted were admitted: the quota $quota is in use, or is lower than LIMIT"
pass "every request was served or cleanly refused, and the limit held"
