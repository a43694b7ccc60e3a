#!/usr/bin/env bash
# Named costs, decimals and reserves, worked out by hand. A is admitted and X refused.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# What is left after each attempt of the last replay.
left() {
	tail -n +2 decisions.csv | cut -d, -f8 | xargs
}

is "a naive model in fractions agrees" "$(python3 -B "$RATEFIT_SOURCE/tests/support/costs_model.py" "$(command -v ratefit)" 1)" equal

day='algorithm: fixed-window, rate'
log time,caller,path,prompt_tokens,cached_tokens,completion_tokens,response_cost \
	1.001,a,/opus,1000,400,100,0.1 2,a,/mini,1000,,100,0.2 3,a,/mini,100,900,0,0.000000000001 4,a,/mini,,,,
is "a negative weight, and a sum that stops at 0" \
	"$(verdicts "{costs: {input: {prompt_tokens: 1, cached_tokens: -1}}, limits: [{$day: 1600/day, cost: input}]}") $(left)" \
	"AAAA 1000 0 0 0"
is "0.1 and 0.2 are 0.3, and a trillionth more is too much" \
	"$(verdicts "limits: [{$day: 0.3/day, cost: response_cost}]") $(left)" "AAXA 0.2 0 0 0"
is "a line with no value may have a cost" "$(verdicts "limits: [{$day: 2101/day, cost: prompt_tokens, unlogged_cost: 2}]")" AAAX
routes='routes: {opus: {path: /opus}, mini: {path: /mini}}'
usd='usd: {prompt_tokens: 0.0000025, completion_tokens: 1e-5, per_request: 0.001, routes: {opus: {prompt_tokens: 0.000015}}}'
is "a route replaces single weights" "$(verdicts "{$routes, costs: {$usd}, limits: [{$day: 50/day, cost: usd}]}") $(left)" \
	"AAAA 49.983 49.9785 49.97725 49.97625"
echo "{$routes, costs: {usd: {routes: {opus: {prompt_tokens: 1}}}}, limits: [{$day: 50/day, cost: usd}]}" >policy.yaml
rejects "a route with no weights is not free" "policy.yaml:1: the cost 'usd' has no weights for the route 'mini'" --policy policy.yaml
is "unless the limit does not see it" \
	"$(verdicts "{$routes, costs: {usd: {routes: {opus: {prompt_tokens: 1}}}}, limits: [{$day: 50/day, cost: usd, routes: opus}]}")" XAAA
for algorithm in token-bucket leaky-bucket gcra fixed-window sliding-log sliding-counter; do
	is "$algorithm counts a month of dollars in trillionths" \
		"$(verdicts "limits: [{algorithm: $algorithm, rate: 99999.97/month, cost: response_cost}]" >/dev/null && left | cut -d' ' -f1)" 99999.87
done
rejects "more is an error" "is above 1,000,000, the most" --limit 'token-bucket rate=2M/month cost=response_cost'
rejects "nginx counts no decimals" "counts only whole numbers" --limit 'nginx rate=1/s cost=response_cost'
rejects "a name that is no cost and no field" "prompt_tokens" --limit 'token-bucket rate=1/s cost=promt_tokens'
rejects "requests have no decimals" "not a whole number" --limit 'token-bucket rate=1/s burst=2.5'
rejects "a reserve needs a cost" "reserve needs a cost" --limit 'token-bucket rate=1/s reserve=5'
for bad in '{usd: {}}|needs fields' '{usd: {a: cheap}}|is not a number' '{logged: {a: 1}}|cannot name a cost' \
	'{usd: {routes: {opus: {a: 1}}}}|unknown route'; do
	echo "costs: ${bad%|*}" >policy.yaml
	rejects "costs: ${bad%|*}" "${bad#*|}" --policy policy.yaml
done

log time,caller,response_cost 0.001,a,0.5 59,a,0.5 61,a,0.75 62,a,2.5 241,a,2.5
is "0.75/min is a window of a minute" "$(verdicts "limits: [{$day: 0.75/min, cost: response_cost}]")" AXAXX
is "a bucket of 2.50" "$(verdicts "limits: [{rate: 0.75/min, burst: 2.50, cost: response_cost}]") $(left)" "AAAXA 2 2 1.27 1.28 0"
cp policy.yaml bucket.yaml
is "sweep takes and gives decimals" \
	"$(ratefit sweep log.csv --cost response_cost --rate 0.75/min --burst 2.5,0.6 --json 2>/dev/null |
		jq -r '[.candidates[] | .rate, .burst, .allowance, .refused] | join(" ")')" "0.75/min 2.5 3.25 1 0.75/min 0.6 1.35 3"
is "a remedy is in cents" "$(ratefit why log.csv --caller a --policy bucket.yaml --json 2>/dev/null | grep -o -m1 'burst=3[0-9.]*')" burst=3.72
is "explain gives decimals" "$(ratefit explain --policy bucket.yaml --json | jq '.limits[0].per_minute')" 3.25

# Each call takes 10 s. The first uses 100 of its 800; the fourth uses 900 of its 200.
log time,caller,duration_ms,total_tokens,max_tokens 0.001,a,10000,100,800 5,a,10000,100,800 11,a,10000,100,700 \
	12,a,10000,900,200 23,a,10000,1, 61,a,10000,1,1001 62,a,10000,1,
reserving="rate: 1000/min, cost: total_tokens, reserve"
is "a reserve is refunded, or topped up into debt" \
	"$(verdicts "limits: [{algorithm: fixed-window, $reserving: max_tokens}]") $(left)" "AXAAXXA 200 200 200 0 0 1000 1000"
has "one above the limit never passes" "$(ratefit simulate log.csv --policy policy.yaml 2>&1)" "1 request costs more than a limit holds"
is "a reserve of 0 charges on completion" "$(verdicts "limits: [{algorithm: fixed-window, $reserving: 0}]")" AAAAXAA
is "a call that a later stage refuses costs nothing" \
	"$(verdicts "limits: [{algorithm: fixed-window, $reserving: 600}, {$day: 1/day, stage: 2}]" >/dev/null &&
		figures '.limits[].refused' --policy policy.yaml)" "1 5"

log time,caller,duration_ms,total_tokens 55.001,a,10000,0 61,a,60000,0 66,a,1000,0
is "a window that has turned over gets no refund" "$(verdicts "limits: [{algorithm: fixed-window, $reserving: 600}]")" AAX
log time,caller,duration_ms,total_tokens 55.001,a,10000,1100 66,a,1000,0
is "but it pays the excess" "$(verdicts "limits: [{algorithm: fixed-window, $reserving: 400}]") $(left)" "AX 600 300"
log time,caller,duration_ms,total_tokens 0.001,a,59000,0 60,a,1000,0 60.001,a,1000,0
is "a refund does not overfill a bucket" "$(verdicts "limits: [{$reserving: 600}]")" AAX

log time,caller,duration_ms,completion_tokens,max_tokens,response_cost,spend 0.001,a,1000,100,8000,0.001,0.001
weights='costs: {usd: {completion_tokens: 0.00001}, credits: {completion_tokens: 5}, most: {max_tokens: 1}, estimate: {max_tokens: 0.00001}}'
for pair in usd/max_tokens usd/most credits/max_tokens response_cost/max_tokens spend/max_tokens completion_tokens/response_cost; do
	echo "{$weights, limits: [{rate: 50/day, cost: ${pair%/*}, reserve: ${pair#*/}}]}" >policy.yaml
	rejects "a reserve in another unit ($pair)" "is not in the unit of the cost" --policy policy.yaml
done
is "a priced reserve" "$(verdicts "{$weights, limits: [{$day: 50/day, cost: usd, reserve: estimate}]}") $(left)" "A 49.92"

log time,caller,duration_ms,total_tokens 0.001,a,30000,700 40,a,1000,0
cut_off='clients: none deadline=5s'
is "a call that is cut off gets its reserve back" \
	"$(verdicts "{$cut_off, limits: [{algorithm: fixed-window, $reserving: 600}]}")" AA
echo "{$cut_off, limits: [{algorithm: fixed-window, $reserving: 600}], chains: {default: [p]},
  providers: {p: {limits: [{algorithm: fixed-window, $reserving: 600}]}}}" >policy.yaml
is "behind a chain, it pays only the provider" "$(figures '.limits[].refused' --policy policy.yaml)" "0 1"

# A day of calls at 10 cents: a spends 2.30, and b 0.70.
log time,caller,response_cost 23*1.001,a,0.1 7*2,b,0.1
echo "{targets: {rejection: 0%, utilization_p95: none}, limits: [{$day: 0.05/day, cost: response_cost, per: all}]}" >policy.yaml
ratefit recommend log.csv --policy policy.yaml --margin 1.2 --write-policy fitted.yaml >/dev/null 2>&1
has "a refit takes 3.00 times its margin, and rounds up" "$(grep -v '#' fitted.yaml)" "rate: 4/day, cost: response_cost"
has "a gateway that cannot weigh leaves the limit out" "$(ratefit export nginx --policy policy.yaml 2>&1)" \
	"counts requests, not the cost 'response_cost'"

# Three calls at once reserve 0.06 each, and cost 0.0045 each.
log time,caller,path,duration_ms,prompt_tokens,completion_tokens 3*1.001,a,/mini,9000,1000,100
echo "{$routes, costs: {$usd}, targets: {rejection: 0%, utilization_p95: none},
  limits: [{$day: 0.10/day, cost: usd, reserve: 0.06, per: all}]}" >policy.yaml
ratefit recommend log.csv --policy policy.yaml --margin 1.2 --write-policy fitted.yaml >/dev/null 2>&1
has "a refit leaves room for the reserves" "$(cat fitted.yaml)" "is 0.20 usd/day"
is "and its file has the same costs" "$(verdicts "$(cat fitted.yaml)") $(left)" "AAA 0.19 0.13 0.07"

traps() {
	echo "$1" >policy.yaml
	ratefit explain --policy policy.yaml --json | jq -r '.traps[].message'
}
has "explain finds the call that never passes" "$(traps "{$routes, costs: {$usd}, limits: [{rate: 0.75/min, cost: usd}]}")" \
	"A call on opus with more than 50,000 prompt_tokens is above the capacity of 0.75 usd"
has "and the reserve" "$(traps "limits: [{$reserving: 1001}]")" "A request reserves 1,001, above the capacity of 1,000"
has "and a budget that calls in flight overspend" "$(traps "limits: [{$day: 5/day, cost: usd, charge: completion}]")" "Reserve the most"
cat >policy.yaml <<'END'
routes: {opus: {path: /opus}}
costs:
  usd: {prompt_tokens: 0.001, completion_tokens: 0.002}
  dear: {prompt_tokens: 0.001, completion_tokens: 0.002, routes: {opus: {prompt_tokens: 0.01}}}
  most: {prompt_tokens: 0.001, max_tokens: 0.002}
  half: {prompt_tokens: 0.001, max_tokens: 0.001}
limits:
  - {name: zero, rate: 500/day, cost: usd, reserve: 0}
  - {name: number, rate: 500/day, cost: usd, reserve: 0.01}
  - {name: half, rate: 500/day, cost: usd, reserve: half}
  - {name: most, rate: 500/day, cost: usd, reserve: most}
  - {name: route, rate: 500/day, cost: dear, reserve: most}
  - {name: field, rate: 1M/day, cost: completion_tokens, reserve: max_tokens}
  - {name: other, rate: 1M/day, cost: prompt_tokens, reserve: max_tokens}
END
has_values "so does any reserve that may be below the cost, and such a limit is no bound" \
	"$(ratefit explain --policy policy.yaml --json)" '.traps[] | select(.code == "overshoot").limit' "zero number half route other" \
	'.limits[] | select(.can_overspend | not).limit' "most field"
is "only limits of one cost are compared" \
	"$(traps "limits: [{rate: 5.5/min, cost: usd}, {rate: 1M/min, cost: tokens}, {rate: 6/min, cost: usd}]")" \
	"It can never bind: 5.50 usd/min with bursts of 5.50 always refuses first. Lower it, or remove it."

echo '{costs: {dollars: {prompt_tokens: 1}}, limits: [{rate: 5/day, cost: dolars}]}' >misspelt.yaml
run ratefit explain --policy misspelt.yaml
has "a misspelt cost is matched to the policy's own" "$stderr" "did you mean 'dollars'?"
refused "a bare rate is told its key" "write rate=60/min" explain --limit 60/min
finish
