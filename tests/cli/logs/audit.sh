#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# One caller, worked out by hand. The pair at 0.9 s and 1.1 s shares a rolling second, but no calendar one.
cat >small.csv <<'CSV'
time,caller,method,path,status,duration_ms,cost
2026-01-01T23:59:00.900Z,a,GET,/x,200,500,3
2026-01-01T23:59:01.100Z,a,GET,/x,200,300,4
2026-01-01T23:59:01.400Z,a,GET,/y,200,100,5
2026-01-01T23:59:59.000Z,a,GET,/y,429,0,6
2026-01-02T00:00:00.500Z,a,GET,/y,200,10,7
CSV
figures() {
	ratefit audit "${@:2}" --json 2>/dev/null | jq -c ".callers[0] | [$1]"
}
is "calendar peaks" "$(figures '.peak_second, .peak_10_seconds, .peak_minute, .peak_hour, .peak_day' small.csv)" "[2,3,4,4,4]"
is "rolling peaks" "$(figures '.rolling_peak_second, .rolling_peak_10_seconds, .rolling_peak_minute, .rolling_peak_day' small.csv)" "[3,3,5,5]"
is "days follow the zone" "$(figures '.peak_day, .active_days, .requests_per_day' small.csv --timezone Asia/Tokyo)" "[5,1,5]"
is "a request that ends makes room for one that arrives" "$(figures '.peak_concurrency, .duplicates' small.csv)" "[2,1]"
is "costs" "$(figures '.cost, .peak_minute_cost' small.csv)" "[25,18]"
is "recovery" "$(figures '.logged_refused, .retries, .recovered, .recovery_p50_s' small.csv)" "[1,1,1,1.5]"
is "the burst threshold" "$(figures '.burst_seconds, .burst_requests, .burst_share' small.csv --burst-threshold 1)" "[1,2,0.4]"
echo 'input: {fields: {caller: path}}' >by-path.yaml
is "a policy says how to read the log" "$(figures '.caller, .requests' small.csv --policy by-path.yaml)" '["/y",3]'

cut -d, -f1,2 small.csv >bare.csv
is "what the log cannot give is null" "$(figures '.peak_concurrency, .cost, .logged_refused, .duplicates' bare.csv)" "[null,null,null,null]"
has "and people are told" "$(ratefit audit bare.csv 2>&1)" "Not measurable from this log"

{
	echo time,caller,path,status
	for i in 1 2 3 4 5 6 7 8; do echo "$((1800000000 + i * 10)).001,poller,/status,$((i % 2 ? 200 : 429))"; done
} >poller.csv
is "a poller that keeps its pace does not retry" "$(figures '.retries, .retry_style' poller.csv)" '[0,"none"]'

# Two callers ask for ten URLs at random, and every seventh request is refused. One never retries; the other backs off.
awk 'function draw() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function send(at, caller, status) { printf "%.3f,%s,/search?q=%d,%d\n", 1800000000 + at, caller, url, status }
BEGIN {
	seed = 1
	print "time,caller,path,status"
	for (i = 1; i <= 700; i++) {
		now += 10 * draw()
		url = int(10 * draw())
		send(now, "browses", i % 7 ? 200 : 429)
		send(now, "retries", i % 7 ? 200 : 429)
		if (i % 7) continue
		send(now + 0.5, "retries", 429)
		send(now + 1.5, "retries", 200)
	}
}' >repeats.csv
is "calls that recur by chance are no retries" \
	"$(ratefit audit repeats.csv --json 2>/dev/null | jq -c '[.callers[] | .caller, .retry_style, .retries > 0]')" \
	'["retries","backoff",true,"browses","none",false]'

# The generator names each caller's retry style in its user agent.
ratefit-generate --format csv --lines 20k --callers 40 --days 1 --agents 100% --burst 15 >throttled.csv
truth=$(awk -F, 'NR > 1 { sub(/\/1/, "", $10); if ($10 != "retry-after") sub(/retry-/, "", $10); print $2, $10 }' throttled.csv | LC_ALL=C sort -u)
is "retry styles are told apart" \
	"$(ratefit audit throttled.csv --json 2>/dev/null | jq -r '.callers[] | "\(.caller) \(.retry_style)"' | LC_ALL=C sort)" "$truth"
is "only impatient styles retry before Retry-After" \
	"$(ratefit audit throttled.csv --json 2>/dev/null | jq -c '[.callers[] | select(.retry_style != "none" and .early_retries * 3 > .retries).retry_style] | unique')" \
	'["backoff","immediate"]'

ratefit-generate --format envoy --lines 60k --callers 30 >week.json
same_output "threads and spilling change nothing" \
	"$(ratefit audit week.json --json --threads 3 --memory 1M 2>/dev/null)" \
	"$(ratefit audit week.json --json --threads 1 2>/dev/null)"

needs_shared
# shellcheck source=tests/support/traces.bash
. "$RATEFIT_SOURCE/tests/support/traces.bash"
for trace in "${traces[@]}"; do
	trace_arguments "$trace"
	is "$trace matches expected.json" "$(ratefit audit "${arguments[@]}" --json 2>/dev/null | jq -cS '
		def together: {peak_second, peak_minute, seconds_over_10: .burst_seconds};
		{lines: .input.lines, requests: .input.requests, unreadable_lines: .input.unreadable, callers: .caller_count,
		 first_time: .input.first, last_time: .input.last, total_cost: .overall.cost,
		 all_callers_together: (.overall | together), busiest: [.callers[:5][] | {caller, requests} + together],
		 any_one_caller: {peak_second: ([.callers[].peak_second] | max), peak_minute: ([.callers[].peak_minute] | max),
				  seconds_over_10: ([.callers[].burst_seconds] | add)}}')" \
		"$(jq -cS --arg trace "$trace" '
		def stamp: (. / 1e6 | floor | todate[:-1]) + (. % 1e6 | if . > 0 then "." + (. + 1e6 | tostring)[1:] else "" end) + "Z";
		.[$trace] | {lines, requests, unreadable_lines, callers, first_time: (.first_time_us | stamp),
			     last_time: (.last_time_us | stamp), total_cost, all_callers_together, busiest, any_one_caller}' \
			"$TRACES/expected.json")"
done
is "the recorded callers never retried" \
	"$(ratefit audit "$SHARED/data/recordings/traefik-rate/access.log" --json 2>/dev/null | jq -c '.refusals | [.logged_refused, .retries]')" "[665,0]"
has "no burst seconds is said in words" "$(ratefit audit "$TRACES"/erddap-2024-05/*.gz 2>&1)" "There are no burst seconds"
finish
