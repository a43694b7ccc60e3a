#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# The target: more than 5% of at least 20 requests in a day.
log time,caller '3*0.001,small' '4*0.001,over' '2*0.001,daily' '5*86400.001,daily' 86430.001,daily 86500.001,daily
tight=(--limit 'token-bucket rate=1/min burst=2')
is "one refusal fails nobody" "$(figures '.callers[] | .caller, .refused, .failing_windows' "${tight[@]}")" \
	"daily 4 1 over 2 1 small 1 0"
is "totals" "$(figures '.requests, .refused, .callers_refused, .callers_failing, .attempts, .lost' "${tight[@]}")" \
	"16 7 3 2 16 7"
is "worst window and lockout" \
	"$(figures '.callers[0] | .worst_window, .worst_refused, .worst_requests, .longest_lockout_s' "${tight[@]}")" \
	"1970-01-02T00:00:00Z 4 7 60"
is "--target" "$(figures .callers_failing "${tight[@]}" --target min_requests=1)" 3
is "the excused are refused, but do not fail" \
	"$(figures '.refused, .callers_failing, .excused_failing' "${tight[@]}" --target excused=over)" "7 1 1"

log time,caller 0.001,b 1,a 60,b 61,a
is "a lockout ends when the limit would have let it in" \
	"$(figures '.callers[0].longest_lockout_s' --limit 'fixed-window rate=1/10s per=all')" 9

log time,caller '10*0.001,a' '10*0.001,b'
is "utilization is taken before the charge" \
	"$(figures '.limits[0] | .utilization_p50, .utilization_p95, .fill_p5' --limit 'token-bucket rate=1/s burst=20')" \
	"0.2 0.45 0.55"
is "a queue reports its delay" \
	"$(figures '.refused, .delayed, (.tiers[0] | .delay_p50_s, .delay_max_s)' --limit 'leaky-bucket rate=1/s burst=8')" \
	"4 14 3 7"

log time,caller,tier 0.001,a,free 1,a,Pro 2,a, 3,b,pro 4,c,gold 5,d,
echo '{tiers: {free: {}, pro: {}}, default_tier: free, callers: {b: free}}' >tiers.yaml
is "callers, then the latest logged tier, then the default" "$(figures '.callers[].tier' --policy tiers.yaml)" \
	"pro free free free"
run ratefit simulate log.csv --policy tiers.yaml
has "an unknown logged tier is told" "$stderr" "1 caller on a tier that the policy lacks, such as 'gold'"

one='algorithm: fixed-window, rate: 1/day'
two='algorithm: fixed-window, rate: 2/day'
log time,caller,method,path 1.001,a,POST,/r/1 2,a,POST,/r/2 3,a,GET,/r/1 4,a,GET,/health 5,a,GET,/x/1 6,a,GET,/x/2
routes='routes: {report: {method: POST, path: "/r/{id}"}, health: {path: /health}}'
is "a limit on a route" "$(verdicts "{$routes, limits: [{$one, routes: [report]}]}")" AXAAAA
is "except" "$(verdicts "{$routes, limits: [{$one, except: [health]}]}")" AXXAXX
is "refusals by route" "$(figures '.routes[] | .route, .refused' --policy policy.yaml | sed 's/[{:][a-z]*}*/ID/g')" \
	"/x/ID 2 report 1 /r/ID 1"
is "costs" "$(verdicts "{$routes, limits: [{algorithm: fixed-window, rate: 7/day, cost: {report: 5, health: 0}}]}")" AXAAAX
is "per path parameter" "$(verdicts "{$routes, limits: [{$one, per: [caller, id], missing: unlimited}]}")" AAAAAA
is "per route" "$(verdicts "{$routes, limits: [{$one, per: [caller, route]}]}")" AXAAAX
is "a refusal charges no other limit" "$(verdicts "{$routes, limits: [{$one, routes: report}, {$two}]}")" AXAXXX
is "unless that limit counts refusals" \
	"$(verdicts "{$routes, limits: [{$one, routes: report}, {$two, count_refused: true}]}")" AXXXXX
is "or stands in an earlier stage" "$(verdicts "{$routes, limits: [{$one, routes: report, stage: 2}, {$two}]}")" AXXXXX
is "each refusal names its limit" "$(figures '.limits[].refused, .callers[0].limit' --policy policy.yaml)" \
	"4 1 fixed-window rate=2/day"
is "limits may share a counter" \
	"$(verdicts "{$routes, limits: [{$one, routes: health, counter: z}, {$two, routes: report, counter: z}]}")" AAAXAA

log time,caller,org,address,team 1.001,a,x,10.0.0.1,t 2,b,x,10.0.0.2,t 3,c,y,10.0.0.1,u 4,d,,10.0.1.1,u 5,e,,10.0.1.2,
is "per org; a caller with none is its own" "$(verdicts "limits: [{$one, per: org}]")" AXAAA
is "the policy's org wins" "$(verdicts "{limits: [{$one, per: org}], callers: {b: {org: z}, e: {org: y}}}")" AAAAX
is "per address" "$(verdicts "limits: [{$one, per: address}]")" AAXAA
is "per all" "$(verdicts "limits: [{$two, per: all}]")" AAXXX
is "per a field of one's own" "$(verdicts "limits: [{$one, per: squad}]" --field squad=team)" AXAXA
is "exempt callers and networks" "$(verdicts "{limits: [{$one, per: all}], exempt: [b, 10.0.1.0/24]}")" AAXAA
is "masked, they still match" "$(verdicts "{limits: [{$one, per: all}], exempt: [b, 10.0.1.2]}" --mask-callers)" AAXXA
rejects "but a network cannot" "addresses are masked" --limit 'fixed-window rate=1/s exempt=10.0.1.0/24' --mask-callers
is "only" "$(verdicts "limits: [{$one, per: all, only: [b, d]}]")" AAAXA
is "a tier's limit counts that tier alone" \
	"$(verdicts "{tiers: {f: {limits: [{$one, per: all}]}, p: {extends: f}}, default_tier: f, callers: {c: p}}")" AXAXX
is "seats raise an org's limit" \
	"$(verdicts "{limits: [{$one, per: org, per_seat: 1, seats_included: 1}], callers: {a: {seats: 2}}}")" AAAAA

log time,caller,org 1.001,a,x 2,a,y 3,b,y 4,c,x
is "a caller that works for several orgs" "$(verdicts "limits: [{$one, per: org}]")" AAXX
is "and with threads" "$(figures .refused --policy policy.yaml --threads 4)" 2

log time,caller,address 1.001,k,10.0.0.1 2,k,10.0.0.1 3,,10.0.0.1 4,,10.0.0.1 5,,10.0.0.2
is "no identity: by address" "$(verdicts "limits: [{$one}]")" AXAXA
is "no identity: unlimited" "$(verdicts "limits: [{$one, missing: unlimited}]")" AXAAA
is "no identity: one counter" "$(verdicts "limits: [{$one, missing: shared}]")" AXAXX
is "a limit for the anonymous alone" "$(verdicts "limits: [{$one, anonymous: true}]")" AAAXA
is "an override" "$(verdicts "{limits: [{name: n, $one}], overrides: {k: {limits: [{name: n, $two}]}}}")" AAAXA

log time,caller,duration_ms,cost,status,path 0.001,a,500,8,200,/p 0.1,a,0,1,429,/p 0.501,a,500,1,200,/p 0.6,a,500,1,200,/p
is "an end comes before a start" "$(verdicts 'limits: [concurrency max=1]')" AXAX
is "a logged refusal lasts its route's median" "$(verdicts 'limits: [concurrency max=2]')" AAAA
log time,caller,duration_ms,cost,status,path 0.001,a,500,8,200,/p 0.1,a,0,1,429,/p 0.2,a,500,,200,/p 0.7,a,500,1,200,/p
is "and so holds a slot" "$(verdicts 'limits: [concurrency max=2]')" AAXA
is "logged costs" "$(verdicts 'limits: [fixed-window rate=9/day cost=logged]')" AAXX
is "charged on completion" "$(verdicts 'limits: [fixed-window rate=5/day cost=logged charge=completion]')" AAAX
log time,caller,duration_ms,status,path 0.001,b,1235,200,/p 0.001,b,1234,200,/p 0.001,b,1233,200,/p 0.001,b,9000,200,/q \
	0.001,b,9000,200,/q 10,a,0,429,/p 11.233,a,1,200,/r 11.234,a,1,200,/r 20,a,0,429,/s 21.232,a,1,200,/t 21.233,a,1,200,/t
is "medians are exact, and over all routes for one that has none" \
	"$(verdicts 'limits: [concurrency max=1 only=a]')" AAAAAAXAAXA
log time,caller,duration_ms '3*0.001,a,900'
is "a held request takes no slot yet" \
	"$(verdicts 'limits: [nginx rate=1/s burst=5, nginx-conn max=1]')" ADD

log time,caller 0.001,=cmd 0.001,=cmd 0.5,=cmd
verdicts 'limits: [{name: main, rate: 1/10s, burst: 2}]' >/dev/null
is "decisions" "$(cut -d, -f1,2,6-9 decisions.csv | xargs -d '\n')" "time,caller,verdict,limit,remaining,retry_after_s \
1970-01-01T00:00:00.001000Z,'=cmd,admitted,main,1, 1970-01-01T00:00:00.001000Z,'=cmd,admitted,main,0, \
1970-01-01T00:00:00.500000Z,'=cmd,refused,main,0,10"
is "on standard output" "$(ratefit simulate log.csv --policy policy.yaml --decisions - -o /dev/null -q)" "$(<decisions.csv)"
rejects "but not mixed with the result" "-o /dev/null" --policy policy.yaml --decisions -

log time,caller '4*10,a'
is "whole seconds are replayed spread too" \
	"$(figures '.refused, .spread.refused, .spread.changes_verdict' --limit 'token-bucket rate=4/s burst=1')" "3 0 true"
is "growth" "$(figures '.requests, .refused' --limit 'fixed-window rate=5/s' --growth 2.5)" "10 5"

log time,caller,status,path 1.001,a,200,/p 2,a,429,/p 3,a,429,/p 3.5,a,200,/q 4,a,200,/p 5,a,200,/p 6,a,429,/p 99,a,200,/p
for treatment in keep:8 drop:5 fold:6; do
	is "--logged-refusals ${treatment%:*}" \
		"$(figures .requests --limit 'fixed-window rate=5/s' --logged-refusals "${treatment%:*}")" "${treatment#*:}"
done

log time,caller,org 1.001,a,x 2,b,x
for field in caller org; do echo "{input: {fields: {caller: $field}}, limits: [{$one}]}" >"$field.yaml"; done
run ratefit simulate log.csv --policy caller.yaml --policy org.yaml --logged-refusals drop
has "policies that read the log differently" "$stderr" "org.yaml: its input's fields 'caller=org' is not used"
has "refusals that the log cannot show" "$stderr" "none is dropped or folded"

log time,caller 1,a
rejects "no candidate" "nothing to simulate"
rejects "a cap needs durations" "--field duration=NAME" --limit 'concurrency max=1'
rejects "logged costs need costs" "--field cost=NAME" --limit 'fixed-window rate=1/s cost=logged'
rejects "per org needs orgs" "--field org=NAME" --limit 'fixed-window rate=1/s per=org'
rejects "per a field needs it" "--field team=NAME" --limit 'fixed-window rate=1/s per=team'
echo "{$routes, limits: [{$one, routes: [health]}]}" >policy.yaml
rejects "routes need paths" "policy.yaml:1: the limit" --policy policy.yaml
rejects "growth of 0" "--growth" --limit 'fixed-window rate=1/s' --growth 0

ratefit-generate --lines 30k --callers 40 --days 1 --format csv >week.csv
echo 'limits: [token-bucket rate=1/s burst=5, sliding-log rate=300/min per=all, concurrency max=3]' >shared.yaml
for way in '--threads 1' '--threads 3 --memory 1M'; do
	# shellcheck disable=SC2086 # two flags
	ratefit simulate week.csv --policy shared.yaml --limit 'token-bucket rate=1/s burst=5' --decisions d.csv $way \
		--json 2>/dev/null | jq .candidates | cat - d.csv | cksum
done >sums
for growth in 0.5 1 1.5; do
	ratefit simulate week.csv --limit 'sliding-log rate=20/min' --growth "$growth" --json >apart.json 2>/dev/null
	ratefit simulate week.csv --limit 'sliding-log rate=20/min' --limit 'kong rate=1/s per=all' --growth "$growth" \
		--json >together.json 2>/dev/null
	same_output "a candidate is the same beside one that puts all callers in one partition, at growth $growth" \
		"$(jq '.candidates[0]' together.json)" "$(jq '.candidates[0] | select(.refused > 0)' apart.json)"
done
is "the same figures and decisions with any threads and memory" "$(wc -l <d.csv) $(sort -u sums | wc -l)" "60001 1"

needs_shared
# shellcheck source=tests/support/traces.bash
. "$RATEFIT_SOURCE/tests/support/traces.bash"
for trace in "${traces[@]}"; do
	trace_arguments "$trace"
	expected=$(jq -c --arg trace "$trace" '.[$trace] | .token_buckets + [.fixed_window]' "$TRACES/expected.json")
	mapfile -t limits < <(jq -r '.[] | "--limit", if .limit then "fixed-window rate=\(.limit)/\(.window_seconds)s"
		else "token-bucket rate=\(.refill_tokens)/\(.refill_seconds)s burst=\(.capacity)"
			+ (if .cost == "1" then "" else " cost=logged" end) end' <<<"$expected")
	is "$trace" "$(ratefit simulate "${arguments[@]}" "${limits[@]}" --target window=all --target min_requests=1 \
		--json 2>/dev/null | jq -c '[.candidates[] | [.refused, .callers_refused, .callers_failing, [.callers[:5][].refused]]]')" \
		"$(jq -c 'map([.refused, .callers_refused, .callers_over_5_percent, .refused_of_busiest])' <<<"$expected")"
done
is "a recording with whole seconds, at its stamps and spread" \
	"$(ratefit simulate "$SHARED/data/recordings/nginx-seconds/access.log" --limit 'nginx rate=5/s burst=15 nodelay' \
		--json 2>/dev/null | jq -r '.candidates[0] | "\(.refused) \(.spread.refused)"')" "921 788"
finish
