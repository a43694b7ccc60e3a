#!/usr/bin/env bash
# Quotas whose period is longer than the log, and tiers that stand for orgs. The figures are worked out by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# For 3 days, each hour, a (of red) spends 10 and b (of blue) spends 1. In 30 days that is 7,200 and 720, in 720 calls each.
awk 'BEGIN { print "time,caller,org,usd"
	for (i = 0; i < 72; i++) printf "%d.5,a,red,10\n%d.5,b,blue,1\n", 1793577600 + 3600 * i, 1793577600 + 3600 * i }' >calls.csv
# with LIMITS [REST] writes the policy.
with() {
	printf 'costs: {spend: {usd: 1}}\nlimits: [%s]\n%s\n' "$1" "${2:-}" >policy.yaml
}
monthly() {
	echo "{algorithm: fixed-window, rate: $1/month, $2}"
}
ask() {
	run ratefit "$1" calls.csv --policy policy.yaml --quiet "${@:2}"
}

with "$(monthly 2000 'cost: spend, per: org')"
ask check
has "check fails a budget that the log's pace uses up" "$status $stdout" \
	"red uses up 2,000 spend/month on day 9 of 30, and needs 7,200."
is "with exit code 1" "$status" 1
ask simulate
has "simulate says so" "$stdout" "red uses up 2,000 spend/month on day 9 of 30"
ask report -o report.md
has "and so does the report" "$(<report.md)" "red uses up 2,000 spend/month on day 9 of 30"
ask recommend --json
# 720 in 3 days is served by 800, which is 8,000 a month, and 12,000 with the margin.
has_values "a refit raises it" "$stdout" .passed true '.fits[0].recommended.rate' 12000/month

with "$(monthly 7200 'cost: spend, per: org')"
ask check
is "a budget that just lasts passes" "$status" 0
with "$(monthly 719 'per: caller')"
ask check
has "a quota on requests is judged too" "$stdout" "on day 30 of 30, and needs 720. 1 more runs out too."
ask check --target may_fail=100%
is "may_fail covers callers' own quotas" "$status" 0
ask check --target min_requests=73
is "too few requests set no pace" "$status" 0
with "$(monthly 400 'per: caller'), {algorithm: fixed-window, rate: 12/day}"
ask check --target rejection=50% --target utilization_p95=none
is "nor do requests that another limit refuses" "$status" 0
# It drains by 7,200 - 3,600 a month, so 1,200 last for 10 days.
with '{rate: 3600/month, burst: 1200, cost: spend}'
ask check
has "a bucket refills meanwhile" "$stdout" "a uses up 3,600 spend/month on day 11 of 30"

# Blue keeps its 720 with the margin, 1,100, and red gets the rest.
with "$(monthly 2000 'cost: spend, per: org'), $(monthly 3000 'cost: spend, per: all, pinned: true')"
for bound in '' --oversubscribe=1; do
	ask recommend --json $bound
	has_values "a shared budget that runs out is divided, and misses $bound" "$stdout" .passed false \
		'.division.quotas[0].teams[].need' '720 7200' '.division.quotas[0].teams[].limit' '1100 1900'
done
ask recommend --write-policy new.yaml
has "the result gives the day" "$status $stdout" "they would use it up on day 12 of 30"
run ratefit check calls.csv --policy new.yaml --quiet
lacks "once it is divided, only a team runs out" "$stdout" "all traffic together"

with '' 'providers: {api: {limits: [{algorithm: fixed-window, rate: 720/month}]}, spare: {}}
chains: {default: [api]}'
ask check
has "a provider's quota runs out too" "$stdout" "on day 16 of 30, and needs 1,440."
sed -i 's/\[api\]/[api, spare]/' policy.yaml
ask check
is "unless another provider takes over" "$status" 0

with '' 'tiers:
  default: {}
  red: {org: red, limits: [{algorithm: fixed-window, rate: 5/min, cost: spend, per: org}]}
  blue: {org: blue, limits: [{algorithm: fixed-window, rate: 5/min, cost: spend, per: org}]}'
ask recommend --json --quota none
has_values "tiers that stand for orgs are fitted alone" "$stdout" '.fits[].recommended.rate' '15/min 5/min'
sed -i 's/^costs: .*/costs: {spend: {usd: 10}, billed: {usd: 10}}/; s,5/min,50/min,' policy.yaml
echo 'providers: {api: {limits: [{rate: 160/min, burst: 160, cost: billed}]}}' >>policy.yaml
ask recommend --quota none
has "their sum is set against a provider's limit on an equal cost" "$stdout" "add up to 1.25× api's 160 billed/min"

finish
