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

audit() {
	ratefit audit "$@" --json 2>/dev/null
}

busiest() {
	audit "$@" | jq '.callers[0]'
}

caller=$(busiest small.csv)
has_values "calendar peaks count within the clock's seconds, minutes and days" "$caller" \
	.peak_second 2 .peak_10_seconds 3 .peak_minute 4 .peak_hour 4 .peak_day 4
has_values "rolling peaks count across them" "$caller" \
	.rolling_peak_second 3 .rolling_peak_10_seconds 3 .rolling_peak_minute 5 .rolling_peak_day 5
has_values "days follow the zone" "$(busiest small.csv --timezone Asia/Tokyo)" \
	.peak_day 5 .active_days 1 .requests_per_day 5
has_values "a request that ends makes room for one that arrives" "$caller" .peak_concurrency 2 .duplicates 1
has_values "costs add up, in all and by the minute" "$caller" .cost 25 .peak_minute_cost 18
has_values "a refusal is recovered by the next success of that call" "$caller" \
	.logged_refused 1 .retries 1 .recovered 1 .recovery_p50_s 1.5
has_values "a burst second has more requests than the threshold" "$(busiest small.csv --burst-threshold 1)" \
	.burst_seconds 1 .burst_requests 2 .burst_share 0.4
echo 'input: {fields: {caller: path}}' >by-path.yaml
has_values "a policy says how to read the log" "$(busiest small.csv --policy by-path.yaml)" .caller /y .requests 3

cut -d, -f1,2 small.csv >bare.csv
has_values "what the log cannot give is null" "$(busiest bare.csv)" \
	.peak_concurrency null .cost null .logged_refused null .duplicates null
has "and people are told" "$(ratefit audit bare.csv 2>&1)" "Not measurable from this log"

{
	echo time,caller,path,status
	for i in 1 2 3 4 5 6 7 8; do echo "$((1800000000 + i * 10)).001,poller,/status,$((i % 2 ? 200 : 429))"; done
} >poller.csv
has_values "a poller that keeps its pace does not retry" "$(busiest poller.csv)" .retries 0 .retry_style none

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
has_values "calls that recur by chance are no retries" "$(audit repeats.csv)" \
	'.callers[].caller' 'retries browses' '.callers[].retry_style' 'backoff none' '.callers[].retries > 0' \
	'true false'

# The generator names each caller's retry style in its user agent.
ratefit-generate --format csv --lines 20k --callers 40 --days 1 --agents 100% --burst 15 --shape plain >throttled.csv
generated_styles() {
	awk -F, 'NR > 1 {
		caller = $2; style = $10
		sub(/\/1/, "", style)
		if (style != "retry-after") sub(/retry-/, "", style)
		print caller, style
	}' throttled.csv | LC_ALL=C sort -u
}
result=$(audit throttled.csv)
same_output "retry styles are told apart" \
	"$(jq -r '.callers[] | "\(.caller) \(.retry_style)"' <<<"$result" | LC_ALL=C sort)" "$(generated_styles)"
# A caller is impatient if over a third of its retries are early.
impatient='.callers[] | select(.retry_style != "none" and .early_retries * 3 > .retries)'
has_values "only impatient styles retry before Retry-After" "$result" \
	"[$impatient | .retry_style] | unique[]" 'backoff immediate'

ratefit-generate --format envoy --lines 60k --callers 30 >week.json
same_output "threads and spilling change nothing" \
	"$(audit week.json --threads 3 --memory 1M)" "$(audit week.json --threads 1)"

needs_shared
# shellcheck source=tests/support/traces.bash
. "$RATEFIT_SOURCE/tests/support/traces.bash"

# Puts an audit in the terms of expected.json.
as_expected() {
	jq -S 'def peaks: {peak_second, peak_minute, seconds_over_10: .burst_seconds};
	{
		lines: .input.lines,
		requests: .input.requests,
		unreadable_lines: .input.unreadable,
		callers: .caller_count,
		first_time: .input.first,
		last_time: .input.last,
		total_cost: .overall.cost,
		all_callers_together: (.overall | peaks),
		busiest: [.callers[:5][] | {caller, requests} + peaks],
		any_one_caller: {
			peak_second: ([.callers[].peak_second] | max),
			peak_minute: ([.callers[].peak_minute] | max),
			seconds_over_10: ([.callers[].burst_seconds] | add)
		}
	}'
}

# expected TRACE: its figures, with the microseconds written as stamps.
expected() {
	jq -S --arg trace "$1" '
	def fraction: if . > 0 then "." + (. + 1e6 | tostring)[1:] else "" end;
	def stamp: (. / 1e6 | floor | todate[:-1]) + (. % 1e6 | fraction) + "Z";
	.[$trace] |
		{lines, requests, unreadable_lines, callers, total_cost} +
		{all_callers_together, busiest, any_one_caller} +
		{first_time: (.first_time_us | stamp), last_time: (.last_time_us | stamp)}' "$TRACES/expected.json"
}

for trace in "${traces[@]}"; do
	trace_arguments "$trace"
	same_output "$trace matches expected.json" "$(audit "${arguments[@]}" | as_expected)" "$(expected "$trace")"
done
has_values "the recorded callers never retried" "$(audit "$SHARED/data/recordings/traefik-rate/access.log")" \
	.refusals.logged_refused 665 .refusals.retries 0
has "no burst seconds is said in words" \
	"$(ratefit audit "$TRACES"/erddap-2024-05/*.gz 2>&1)" "There are no burst seconds"
finish
