#!/usr/bin/env bash
# A refit changes only what the evidence demands.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

# write_policy FREE PRO
write_policy() {
	printf '%s\n' 'default_tier: free' 'tiers:' "  free: {limits: [$1]}" "  pro: {limits: [$2]}" >policy.yaml
}

# refits NAME FREE PRO [FILTER EXPECTED]...
refits() {
	has_values "$1" "$(recommended site.csv --policy policy.yaml --write-policy new.yaml)" .passed true \
		".policy.tiers.free | $numbers" "$2" ".policy.tiers.pro | $numbers" "$3" "${@:4}"
}

write_site </dev/null
write_policy 'rate=20/min burst=17' 'rate=1/s burst=70'
refits "a policy that serves is left alone" '["20/min",17]' '["1/s",70]' '[.fits[].change]' '["kept","kept"]' \
	'.quotas[0] | [.state, .quota]' '["offered",300]'
is "--quota adds the quotas" "$(figures '[.policy.tiers[].limits[1].rate]' site.csv --policy policy.yaml --quota 30)" '["300/day","600/day"]'
write_policy 'rate=10/s burst=100' 'rate=20/s burst=200'
refits "a cut is by half, and keeps its unit" '["5/s",50]' '["20/s",200]'
is "six days are too few for one" "$(figures '.fits[0].change' site.csv --policy policy.yaml --until 2026-11-07)" '"kept"'
write_policy 'rate=20/min burst=17, fixed-window rate=300/day' 'rate=1/s burst=70'
refits "a quota keeps its room" '["20/min",17,"300/day"]' '["1/s",70]'

write_policy 'rate=10/s burst=100' 'rate=20/s burst=200'
calls batch 3 40000 3000 0.111 | write_site
refits "a one-day job that is served today stays so" '["10/s",100]' '["20/s",200]' .set_aside '[]' .replay.refused 0
calls c1 3 40000 3000 0.02 /v1/orders 502 | write_site
refits "a storm justifies no cut, and no raise" '["10/s",100]' '["20/s",200]' '.set_aside[].reason' storm

write_policy 'rate=20/min burst=17' 'rate=1/s burst=70'
{ for day in 3 4; do calls grown $day 40000 40 0 && calls huge $day 40000 100 0; done && calls once 5 40000 30 0; } | write_site
refits "a few callers get a higher plan if they fail again and again, and else an override" '["20/min",17]' '["1/s",70]' \
	.policy.callers '{"grown":"pro"}' '.policy.overrides | keys' '["huge","once"]'
succeeds "and that passes check" Passed check site.csv --policy new.yaml
printf '%s\n' 'targets: {capacity: 500/s}' 'tiers: {free: {limits: [rate=20/min burst=17 status=503 retry_after=30s]}}' >answers.yaml
is "overrides, quotas and a limit for the capacity refuse as today's limit does" \
	"$(figures '.policy | [[.overrides.huge, .tiers.free, .] | .[].limits[] | [.name, .status, .retry_after]] | map(join(" "))' \
		site.csv --policy answers.yaml --quota 30)" \
	'["requests 503 30s","requests 503 30s","daily 503 30s","capacity 503 30s"]'
is "a second refit finds nothing to change" "$(figures '[.fits[].change] | unique' site.csv --policy new.yaml)" '["kept"]'

for flags in "--target may_fail=20%" "--target rejection=100%"; do
	read -ra words <<<"$flags"
	is "with $flags, those few raise nothing by their utilization either" \
		"$(figures "[.passed, (.policy.tiers.free | $numbers)]" site.csv --policy policy.yaml "${words[@]}")" '[true,["20/min",17]]'
done
write_policy 'rate=20/min burst=17' ''
refits "no caller is moved to a tier with no limit" '["20/min",17]' '[]' '.policy.callers | length' 0
write_policy '"rate=20/min burst=17 per=caller,route"' '"rate=1/s burst=70 per=caller,route"'
refits "a limit with another key gets overrides too" '["20/min",17]' '["1/s",70]' '.policy.overrides | keys | index("huge") != null' true
printf '%s\n' 'routes: {search: {path: /v1/search}, other: {path: /v1/other}}' \
	'limits: [rate=5/min burst=4 routes=search counter=zone, rate=5/min burst=9 routes=other counter=zone]' >zone.yaml
ratefit recommend site.csv --policy zone.yaml --write-policy new.yaml >/dev/null 2>&1
succeeds "limits that share a counter keep one rate" Passed check site.csv --policy new.yaml
write_policy 'rate=10/s burst=100' 'rate=20/s burst=200'
{ echo time,caller,path,status && for n in {1..12}; do calls "k$n" 1 $((n * 3000)) 100 5; done && for day in {1..8}; do calls other "$day" 0 1 0; done; } >site.csv
refits "a cut needs days of the limit's own traffic" '["10/s",100]' '["20/s",200]'

# 8 callers need 40 at once, which is 60 with the margin. One needs far more.
for day in 3 4; do
	for caller in 1 2 3 4 5 6 7 8; do calls wide$caller $day 40000 40 0; done
	calls huge $day 40000 1000 0
done | write_site
write_policy 'rate=60/min burst=17' 'rate=90/min burst=30'
refits "many raise the limit, but the heaviest does not set it, and pro keeps today's ratio" '["60/min",60]' '["90/min",120]' \
	'.policy.overrides | keys' '["huge"]'

calls walker 3 0 5000 4 /v1/items/%d | write_site
write_policy 'rate=20/min burst=17' 'rate=1/s burst=70'
refits "a scraper under the rate gets its tier a quota" '["20/min",17,"300/day"]' '["1/s",70]' .replay.refused 4700

{
	echo time,caller,path,duration_ms
	rows 100 2026-03-02T10:15:00.5Z,a,/users,100
	rows 20 2026-03-02T10:17:00.5Z,a,/reports,5000
} >timed.csv
printf '%s\n' 'routes: {users: {path: /users}}' 'limits: [rate=10/s burst=200]' >routed.yaml
has_values "a slow route gets a weight and a limit to consider" "$(recommended timed.csv --policy routed.yaml)" \
	'.route_classes.classes[0] | [.path, .weight, .limit_per_minute]' '["/reports",50,30]'

# Ten callers need five times free's quota, and one of pro's two needs a little more than pro's.
awk 'BEGIN { print "time,caller,tier"
	for (c = 0; c < 12; c++) for (i = 0; i < (c < 10 ? 200 : c == 10 ? 250 : 30); i++)
		printf "%d,c%d,%s\n", 1793613600 + i * 100, c, c < 10 ? "free" : "pro" }' >lifted.csv
write_policy 'fixed-window rate=40/day' 'fixed-window rate=200/day'
is "no override is below its tier's new limit" "$(figures '[.passed, .policy.overrides]' lifted.csv --policy policy.yaml)" '[true,null]'

write_burst
echo 'limits: [rate=1/min burst=2]' >low.yaml
succeeds "no shadow is advised for a raise" "Next: ratefit export" recommend burst.csv --policy low.yaml --write-policy raised.yaml
finish
