#!/usr/bin/env bash
# The figures and decisions of a replay, and the options that shape its demand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# The target: more than 5% of at least 20 requests in a day.
log time,caller '3*0.001,small' '4*0.001,over' '2*0.001,daily' '5*86400.001,daily' 86430.001,daily 86500.001,daily
tight=(--limit 'token-bucket rate=1/min burst=2')
# On its second day, daily loses 3 of 5 at once and the request at 30 s. Its next token comes at 60 s.
result=$(candidate "${tight[@]}")
has_values "one refusal fails nobody" "$result" \
	'.callers[].caller' 'daily over small' '.callers[].refused' '4 2 1' '.callers[].failing_windows' '1 1 0'
has_values "the totals are those of the callers" "$result" \
	.requests 16 .attempts 16 .refused 7 .lost 7 .callers_refused 3 .callers_failing 2
has_values "a caller's worst window and longest lockout are given" "$result" \
	'.callers[0].worst_window' 1970-01-02T00:00:00Z '.callers[0].worst_refused' 4 '.callers[0].worst_requests' 7 \
	'.callers[0].longest_lockout_s' 60
is "with no floor, one refusal fails a caller" "$(figures .callers_failing "${tight[@]}" --target min_requests=1)" 3
is "the excused are refused, but do not fail" \
	"$(figures '.refused, .callers_failing, .excused_failing' "${tight[@]}" --target excused=over)" "7 1 1"

log time,caller 0.001,b 1,a 60,b 61,a
is "a lockout ends when the limit would have let it in" \
	"$(figures '.callers[0].longest_lockout_s' --limit 'fixed-window rate=1/10s per=all')" 9

log time,caller '10*0.001,a' '10*0.001,b'
# Each caller finds 0 to 9 of its 20 tokens gone.
has_values "utilization is taken before the charge" "$(candidate --limit 'token-bucket rate=1/s burst=20')" \
	'.limits[0].utilization_p50' 0.2 '.limits[0].utilization_p95' 0.45 '.limits[0].fill_p5' 0.55
# Of each caller's ten, one passes at once, seven wait 1 to 7 s, and two find the queue full.
has_values "a queue reports its delay" "$(candidate --limit 'leaky-bucket rate=1/s burst=8')" \
	.refused 4 .delayed 14 '.tiers[0].delay_p50_s' 3 '.tiers[0].delay_max_s' 7

log time,caller,tier 0.001,a,free 1,a,Pro 2,a, 3,b,pro 4,c,gold 5,d,
echo '{tiers: {free: {}, pro: {}}, default_tier: free, callers: {b: free}}' >tiers.yaml
is "callers, then the latest logged tier, then the default" "$(figures '.callers[].tier' --policy tiers.yaml)" \
	"pro free free free"
run ratefit simulate log.csv --policy tiers.yaml
has "an unknown logged tier is told" "$stderr" "1 caller on a tier that the policy lacks, such as 'gold'"

log time,caller 0.001,=cmd 0.001,=cmd 0.5,=cmd
verdicts 'limits: [{name: main, rate: 1/10s, burst: 2}]' >/dev/null
is "--decisions has a row for each attempt" "$(cut -d, -f1,2,6-9 decisions.csv)" \
	"time,caller,verdict,limit,remaining,retry_after_s
1970-01-01T00:00:00.001000Z,'=cmd,admitted,main,1,
1970-01-01T00:00:00.001000Z,'=cmd,admitted,main,0,
1970-01-01T00:00:00.500000Z,'=cmd,refused,main,0,10"
is "on standard output" \
	"$(ratefit simulate log.csv --policy policy.yaml --decisions - -o /dev/null -q)" "$(<decisions.csv)"
rejects "but not mixed with the result" "-o /dev/null" --policy policy.yaml --decisions -

log time,caller '4*10,a'
is "whole seconds are replayed spread too" \
	"$(figures '.refused, .spread.refused, .spread.changes_verdict' --limit 'token-bucket rate=4/s burst=1')" \
	"3 0 true"
is "--growth multiplies the requests" \
	"$(figures '.requests, .refused' --limit 'fixed-window rate=5/s' --growth 2.5)" "10 5"

log time,caller,status,path 1.001,a,200,/p 2,a,429,/p 3,a,429,/p 3.5,a,200,/q 4,a,200,/p 5,a,200,/p 6,a,429,/p \
	99,a,200,/p
for treatment in keep:8 drop:5 fold:6; do
	is "--logged-refusals ${treatment%:*}" \
		"$(figures .requests --limit 'fixed-window rate=5/s' --logged-refusals "${treatment%:*}")" \
		"${treatment#*:}"
done

one='algorithm: fixed-window, rate: 1/day'
log time,caller,org 1.001,a,x 2,b,x
for field in caller org; do echo "{input: {fields: {caller: $field}}, limits: [{$one}]}" >"$field.yaml"; done
run ratefit simulate log.csv --policy caller.yaml --policy org.yaml --logged-refusals drop
has "policies that read the log differently draw a warning" "$stderr" \
	"org.yaml: its input's fields 'caller=org' is not used"
has "so does dropping refusals that the log cannot show" "$stderr" "none is dropped or folded"

log time,caller 1,a
rejects "no candidate" "nothing to simulate"
rejects "a cap needs durations" "--field duration=NAME" --limit 'concurrency max=1'
rejects "logged costs need costs" "--field cost=NAME" --limit 'fixed-window rate=1/s cost=logged'
rejects "per org needs orgs" "--field org=NAME" --limit 'fixed-window rate=1/s per=org'
rejects "per a field needs it" "--field team=NAME" --limit 'fixed-window rate=1/s per=team'
routes='routes: {report: {method: POST, path: "/r/{id}"}, health: {path: /health}}'
echo "{$routes, limits: [{$one, routes: [health]}]}" >policy.yaml
rejects "routes need paths" "policy.yaml:1: the limit" --policy policy.yaml
rejects "growth of 0" "--growth" --limit 'fixed-window rate=1/s' --growth 0
finish
