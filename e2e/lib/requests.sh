# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # Variables are shared with common.sh and the scripts.
# Sends requests and reads their responses. curl gets its settings through a pipe, so that the token
# is in no process's arguments and in no file.

sent=0
quota=''
share_spent=false yielded=false lowered=false
queued=()

# escape TEXT sets escaped to what goes between double quotes, in JSON and in curl's settings alike.
escape() {
  escaped=${1//\\/\\\\}
  escaped=${escaped//\"/\\\"}
  escaped=${escaped//$'\n'/\\n}
  escaped=${escaped//$'\r'/\\r}
  escaped=${escaped//$'\t'/\\t}
}

# queue LABEL OPERATION [HEADER] adds a request to the next flush. The replicas take turns.
queue() {
  local label=$1 body=$2 header=${3:-} json='^[[:space:]]*[{][[:space:]]*"' settings
  if ! [[ $body =~ $json ]]; then
    escape "$body"
    body="{\"query\":\"$escaped\"}"
  fi
  escape "${urls[sent % ${#urls[@]}]}"
  sent=$((sent + 1))
  settings="url = \"$escaped\"
globoff
include
max-time = $TIMEOUT
output = \"$sent\"
write-out = \"$label $sent %{http_code} %{time_pretransfer} %{time_total}\\n\"
header = \"content-type: application/json\"
header = \"expect:\"
"
  [[ $TOKEN == none ]] || settings+="header = \"authorization: Bearer $TOKEN\""$'\n'
  escape "${header//\%N\%/$$$sent}"
  [[ -z $header ]] || settings+="header = \"$escaped\""$'\n'
  escape "${body//\%N\%/$sent}"
  ((${#queued[@]} == 0)) || settings=$'next\n'$settings
  queued+=("${settings}data-raw = \"$escaped\"")
}

# transmit CONCURRENCY sends what is queued, and prints a line for each response as it comes. Run it
# in the background: the job becomes curl, so that ending the job ends the load.
transmit() {
  cd "$work" || exit
  exec curl -q --no-progress-meter --parallel --parallel-immediate --parallel-max "$1" \
    --config - < <(printf '%s\n' "${queued[@]}") 2>>"$work/curl.log"
}

# flush CONCURRENCY sends what is queued, and waits for the responses.
flush() {
  transmit "$1" >"$work/results" &
  # A request that gets no answer has the status 000, and its cause is in the log.
  wait $! || true
  queued=()
}

# classify NUMBER STATUS sets outcome to admitted, refused or odd. A refusal is graphquota's own 429,
# and sets wait_seconds, quota and perhaps share_spent, yielded or lowered; anything odd sets oddity.
classify() {
  local response='' code='"code":"([A-Z_]+)"' name='"quota":"([A-Za-z0-9_.-]+)"'
  local retry_after=$'\n''[Rr]etry-[Aa]fter: *([1-9][0-9]{0,8})'$'\r' errors='"errors": ?\[ ?[{]'
  [[ ! -f $work/$1 ]] || IFS= read -r -d '' response <"$work/$1" || true
  outcome=odd
  if [[ $2 == 000 ]]; then
    oddity='no answer'
    ! IFS= read -r response <"$work/curl.log" || oddity+=" ($response)"
  elif [[ $2 == 200 && $response == *'"data"'* && ! $response =~ $errors ]]; then
    outcome=admitted
  elif [[ $2 != 429 || $response != *'"RATE_LIMITED"'* ]]; then
    oddity="status $2"
    [[ $2 != 200 ]] || oddity+=' with errors or no data'
    [[ ! $response =~ $code ]] || oddity+=" (${BASH_REMATCH[1]})"
  elif [[ $response =~ $retry_after ]]; then
    outcome=refused wait_seconds=${BASH_REMATCH[1]} quota=unnamed
    [[ $response != *'your share'* ]] || share_spent=true
    [[ $response != *'higher priority'* ]] || yielded=true
    [[ $response != *'has been lowered'* ]] || lowered=true
    [[ ! $response =~ $name ]] || quota=${BASH_REMATCH[1]}
  else
    oddity='status 429 with no Retry-After'
  fi
}

# tally LABEL counts the last flush's responses in admitted, refused and odd. What classify sets is
# left as it was for the last response of each sort.
tally() {
  local label number status _
  admitted=0 refused=0 odd=0
  while read -r label number status _; do
    [[ $label == "$1" ]] || continue
    classify "$number" "$status"
    printf -v "$outcome" %d $((${!outcome} + 1))
  done <"$work/results"
  ((admitted + refused + odd > 0)) || undecided "curl sent nothing: $(<"$work/curl.log")"
}

# send COUNT OPERATION [HEADER] sends requests, CONCURRENCY at a time, and tallies them.
send() {
  local i
  for ((i = 0; i < $1; i++)); do queue sent "$2" "${3:-}"; done
  flush "${CONCURRENCY:-1}"
  tally sent
}

# check_reachable OPERATION tries each replica once, so that a wrong URL, token or operation costs
# one request and is not taken for a verdict. It sets probed to how many were admitted.
check_reachable() {
  send "${#urls[@]}" "$1"
  ((odd == 0)) || undecided "the first request got $oddity; check ROUTER_URL, TOKEN and the operation"
  probed=$admitted
}

require_no_oddity() {
  ((odd == 0)) || fail "$odd responses were neither a success nor a refusal with Retry-After, such as $oddity"
}
