#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"
# shellcheck source=tests/support/traces.bash
. "$RATEFIT_SOURCE/tests/support/traces.bash"

# a sends 5 at once and 5 more two seconds later; b sends 2 at once.
log time,caller,cost '5*100,a,2' '5*102,a,2' '2*100,b,9'

grid() {
	ratefit sweep log.csv "${@:2}" --json 2>/dev/null | jq -c "$1"
}
rows='[.candidates[] | [.rate_per_s, .burst, .refused, .callers_refused, .callers_failing]]'
is "a grid by hand, in the order given" \
	"$(grid "$rows" --rate 120/min,1/s --burst 5,1)" "[[2,5,1,1,0],[2,1,9,2,1],[1,5,3,1,1],[1,1,9,2,1]]"
is "the frontier" "$(grid '[.frontier[] | [.rate, .burst]]' --rate 1/s,2/s,3/s --burst 5,7,8)" '[["1/s",7],["2/s",5]]'
is "logged costs" "$(grid "$rows" --rate 1/s --burst 10 --cost logged)" "[[1,10,5,2,1]]"
is "targets decide who fails" \
	"$(grid "$rows" --rate 1/s --burst 1 --target min_requests=1 --target excused=a)" "[[1,1,9,2,1]]"
printf 'exempt: [a]\nlimits: [fixed-window rate=1/day]\n' >policy.yaml
is "a policy lends its exempt callers, and not its limits" \
	"$(grid "$rows" --rate 1/s --burst 1,2 --policy policy.yaml)" "[[1,1,1,1,0],[1,2,0,0,0]]"
has "people are told when nothing passes" "$(ratefit sweep log.csv --rate 1/s --burst 1 2>&1)" "fails some caller"

while IFS='|' read -r part flags; do
	read -ra flags <<<"$flags"
	refused "${flags[*]:0:4} is refused" "$part" sweep log.csv "${flags[@]}"
done <<CASES
needs --burst|--rate 1/s
--rate|--rate 1/s,fast --burst 1
--rate|--rate 0/s --burst 1
admits nothing|--rate 1/s --burst 0
--cost|--rate 1/s --burst 1 --cost 2
CASES
run ratefit sweep log.csv --rate "$(seq -s, -f %g/s 300)" --burst "$(seq -s, 300)"
has "too large a grid is refused" "$stderr" "65,536"

needs_shared

# buckets TRACE: a line for each bucket in expected.json, with its rate, burst and cost, and what it refuses.
buckets() {
	jq -r --arg trace "$1" '.[$trace].token_buckets[] |
		(if .cost == "1" then 1 else "logged" end) as $cost |
		"\(.refill_tokens)/\(.refill_seconds)s \(.capacity) \($cost) \(.refused) \(.callers_refused)"
	' "$TRACES/expected.json"
}

for trace in "${traces[@]}"; do
	trace_arguments "$trace"
	while read -r rate burst cost refused callers; do
		# The bucket is the third of a grid of four.
		# shellcheck disable=SC2154 # trace_arguments sets it
		run ratefit sweep "${arguments[@]}" --rate "1/h,$rate" --burst "$burst,1" --cost "$cost" --json
		has_values "$trace at $rate, burst $burst" "$stdout" \
			'.candidates[2].refused' "$refused" '.candidates[2].callers_refused' "$callers"
	done < <(buckets "$trace")
done
finish
