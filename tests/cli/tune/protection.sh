#!/usr/bin/env bash
# What a policy stops, and whether the backend's capacity is guaranteed.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

# threats POLICY [OPTION...]: on site.csv
threats() {
	ratefit check site.csv --policy "$@" --json --quiet | jq -c '[.protection[] | {(.tier + " " + .scenario): [.sent, .admitted]}] | add'
}

write_site </dev/null
cat >tiers.yaml <<'END'
default_tier: free
callers: {c0: pro, c1: pro}
routes: {static: {path: /static/*}, slow: {path: /v1/exports}, api: {path: /v1/*}}
tiers:
  free: {limits: ['rate=1/s burst=4 routes=api,slow', 'rate=1/min burst=1 routes=slow', 'fixed-window rate=1200/day routes=api,slow']}
  pro: {limits: ['nginx rate=5/s burst=20 nodelay']}
END
# 99% of 86,400 and of 432,000. Over a second, 4 of each free caller's 10 pass: the bucket gains its next after that.
has_values "each tier meets each threat, on its most open route" "$(threats tiers.yaml)" \
	'.["free runaway"]' '[72000,1200]' '.["free scraper"]' '[85536,1200]' '.["free herd"]' '[180,72]' \
	'.["pro scraper"]' '[427680,427680]' '.["pro herd"]' '[20,20]'
has "in words" "$(ratefit check site.csv --policy tiers.yaml --quiet)" "gets 1,200 a day, 120 times the busiest real day"
same_output "the report has the same" "$(ratefit report site.csv --policy tiers.yaml --json --quiet | jq -c .protection)" \
	"$(ratefit check site.csv --policy tiers.yaml --json --quiet | jq -c .protection)"

{ echo time,caller,path,status && calls runaway 1 0 72000 0.05; } |
	awk -F, -v OFS=, 'NR > 1 { $1 = sprintf("%.2f", $1 - 0.5) } 1' >runaway.csv
for limits in 'nginx rate=7/s burst=20 nodelay' 'haproxy rate=100/10s' 'sliding-counter rate=90/min, rate=2/s burst=9 stage=2' \
	'rate=3/s burst=5 ban=1min' 'kong rate=500/min, fixed-window rate=9000/hour'; do
	echo "limits: [$limits]" >one.yaml
	is "a runaway caller gets what a replay gives it: $limits" "$(threats one.yaml | jq '.["default runaway"][1]')" \
		"$(ratefit simulate runaway.csv --policy one.yaml --json --quiet | jq '.candidates[0] | .requests - .refused')"
done

# Calls of 1 usd that last a minute. Each budget below runs out in the first 3,000, which so stand for the whole threat.
awk 'BEGIN { print "time,caller,duration_ms,prompt_tokens,max_tokens"
	for (i = 0; i < 3000; i++) printf "%.2f,k,60000,1000,40\n", 1793577600 + i / 20 }' >spend.csv
budget='algorithm: fixed-window, rate: 50/day, cost: usd'
for policy in "limits: [{$budget, reserve: 0}]" "limits: [{$budget, reserve: 0.01}]" "limits: [{$budget, reserve: 7}]" \
	"limits: [{$budget, reserve: guess}]" "limits: [{$budget, charge: completion}, concurrency max=70]" \
	"limits: [{algorithm: fixed-window, rate: 50k/day, cost: prompt_tokens, reserve: max_tokens}]" \
	"limits: [{$budget, reserve: 0}], providers: {api: {duration: 2s}}" \
	"limits: [{$budget}], providers: {api: {limits: [{algorithm: fixed-window, rate: 30/day}]}}" \
	"providers: {a: {own_limits: [{$budget, reserve: 0.5}]}, b: {limits: [{$budget, reserve: 0}]}}, chains: {default: [a, b]}"; do
	echo "{costs: {usd: {prompt_tokens: 0.001}, guess: {max_tokens: 0.002}}, $policy}" >one.yaml
	[[ $policy == *"reserve: 7"* ]] && served=44 || # 7 at a time, until less than 7 usd is left
		served=$(ratefit simulate spend.csv --policy one.yaml --clients none --json --quiet | jq '.candidates[0] | .requests - .lost')
	has_values "threats get what a replay gives them: $policy" "$(ratefit check spend.csv --policy one.yaml --json --quiet)" \
		'.protection[] | select(.scenario != "herd").admitted' "$served $served"
done

echo "limits: ['rate=1/s burst=5 per=caller,path']" >paths.yaml
has_values "a limit for each path holds a runaway caller, but no scraper" "$(threats paths.yaml)" \
	'.["default runaway"]' '[72000,3604]' '.["default scraper"]' '[1728000,1728000]'

# A bucket with a quota has a quick loop, which a replay that writes its decisions does not take.
ratefit-generate --lines 20k --callers 40 --format csv --shape plain >week.csv
for quota in 30/hour 200/day; do
	echo "limits: [rate=20/min burst=8, fixed-window rate=$quota]" >both.yaml
	same_output "a bucket and a quota of $quota refuse the same on both paths" \
		"$(ratefit simulate week.csv --policy both.yaml --json --quiet | jq .candidates)" \
		"$(ratefit simulate week.csv --policy both.yaml --json --quiet --decisions decisions.csv | jq .candidates)"
done

cases=$DATA/policies/capacity
has_values "a capacity gets its shared limit" "$(recommended "$cases/log.csv" --target capacity=30 --write-policy shared.yaml)" \
	.passed true '.backend[] | [.guaranteed, .reached_by[].callers]' '[true,1]' \
	'.protection[] | select(.scenario == "herd") | [.sent, .admitted]' '[400,60]'
has_values "which holds when the callers coincide" "$(ratefit check "$cases/overlap.csv" --policy shared.yaml --json --quiet)" \
	'.targets[] | select(.target == "capacity") | .value' 30

# guards POLICY_LINE...: what check says of a capacity of 50 a second.
guards() {
	printf '%s\n' 'targets: {capacity: 50/s}' "$@" >guard.yaml
	ratefit check site.csv --policy guard.yaml --quiet | grep -o 'The capacity of 50/s [^:;,]*'
}
held="The capacity of 50/s held on this log" safe="The capacity of 50/s cannot be exceeded"
is "a limit on each caller only holds on the log" "$(guards 'limits: [rate=1/s burst=20]')" "$held"
is "a shared bucket must have room for its burst" "$(guards 'limits: [rate=40/s burst=20 per=all]')" "$held"
is "as this one has" "$(guards 'limits: [rate=30/s burst=20 per=all]')" "$safe"
is "but not on each of two replicas" "$(guards 'limits: [rate=30/s burst=20 per=all]' 'deployment: {replicas: 2}')" "$held"
is "nor with exempt callers" "$(guards 'limits: [rate=30/s burst=20 per=all]' 'exempt: [c1]')" "$held"
is "nor before a queue" "$(guards 'limits: [rate=30/s burst=20 per=all, leaky-bucket rate=1/s burst=20]')" "$held"

is "Kong has no counter for all callers, so nothing is promised" \
	"$(figures '[.policy.limits, .backend[].guaranteed]' site.csv --target capacity=90/s --gateway kong)" '[null,false]'

for caller in $(seq 30); do calls "f$caller" 1 0 100 0.03; done | sed '1i time,caller,path,status' >flood.csv
for flags in "" "--gateway nginx" "--replicas 3" "--algorithm leaky-bucket"; do
	read -ra words <<<"$flags"
	ratefit recommend site.csv --target capacity=90/s "${words[@]}" --write-policy guarded.yaml >/dev/null 2>&1
	has_values "a flood stays within the capacity: $flags" "$(ratefit check flood.csv --policy guarded.yaml --json --quiet)" \
		'.targets[] | select(.target == "capacity") | .value <= 90 and .value > 20' true '.backend[].guaranteed' true
done
finish
