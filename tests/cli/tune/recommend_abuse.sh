#!/usr/bin/env bash
# What is set aside and what is not, the daily quota, and the forecast, on a site whose callers are all alike.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

aside='[.set_aside[] | [.caller, .day, .reason] | join(" ")]'
default=".policy.tiers.default | $numbers"
usual='["15/min",15,"300/day"]'

# sets_aside NAME EXPECTED [OPTION...]: and the limits are as if the traffic were not there.
sets_aside() {
	has_values "$1" "$(recommended site.csv "${@:3}")" "$aside" "$2" "$default" "$usual" '.policy.tiers | length' 1
}

write_site </dev/null
sets_aside "the quota is 30 times a day's need, which is 10" '[]'
is "--quota is that factor" "$(default_limits site.csv --quota 8)" '["15/min",15,"80/day"]'
is "or none" "$(default_limits site.csv --quota none)" '["15/min",15]'
is "a quota that would not halve the day's 14,410 is left out" "$(default_limits site.csv --quota 800 --margin 1)" '["10/min",10]'
has_values "nginx has no quota" "$(recommended site.csv --gateway nginx)" "$default" '["15/min",14]' '.quotas[].state' unenforceable
for gateway in envoy kong aws redis; do
	ratefit recommend site.csv --gateway $gateway --write-policy $gateway.yaml >/dev/null 2>&1
	has "$gateway has one, which is exported" "$(grep -c 300/day $gateway.yaml) $(ratefit export $gateway --policy $gateway.yaml 2>/dev/null | grep -c '\b300\b' | sed 's/^[1-9][0-9]*$/some/')" "1 some"
done
is "a day is the time zone's" "$(figures '.policy.tiers.default.limits[1].align' site.csv --timezone Asia/Tokyo)" '"calendar"'
# The mean is 7/16 and r is 2/7, so the chances of 0, 1 and 2 are 76.7%, 13.3% and 5.2%.
has_values "with no failure in 8 days, the forecast is that of half a caller" "$(recommended site.csv)" \
	.forecast '{"days":7,"low":0,"high":2}' '.trust | has("level")' false

calls loop 3 40000 6000 0.05 | write_site
sets_aside "a one-day outlier" '["loop 2026-11-03 outlier"]'
passes_check "it is excused on its day" site.csv
has "by name" "$(<written.yaml)" 'loop: {days: ["2026-11-03"], reason: "one-day outlier"}'
is "it is still replayed: 15 pass at once, and 15 a minute for 5 minutes" "$(figures .replay.refused site.csv)" 5911
for flags in --keep-outliers "--keep loop"; do
	read -ra words <<<"$flags"
	is "$flags keeps it" "$(figures '[.set_aside, .replay.refused]' site.csv "${words[@]}")" '[[],0]'
done
refused "a name to keep must be a caller's" "no caller named 'lop'" recommend site.csv --keep lop
calls loop 4 40000 6000 0.05 >>site.csv
run ratefit check site.csv --policy written.yaml --json
has_values "the excuse holds for no other day" "$stdout" '.failures[] | select(.caller) | .caller' loop .passed false
is "on two days it is a customer" "$(figures .set_aside site.csv)" '[]'

calls loop 3 86250 6000 0.05 | write_site
sets_aside "but not for running over midnight" '["loop 2026-11-03 outlier","loop 2026-11-04 outlier"]'
calls slow 3 43200 8600 10 | write_site
sets_aside "nor for going from noon to noon" '["slow 2026-11-03 outlier","slow 2026-11-04 outlier"]'
for bot in 1 2 3 4 5 6; do calls "bot$bot" 3 $((84300 + bot * 600)) 600 0.1; done | write_site
has_values "a botnet on both sides of midnight" "$(recommended site.csv)" '.set_aside | length' 6 "$default" "$usual"
calls c1 3 40000 6000 0.05 | write_site
awk -F, -v OFS=, '{ print $0, (NR == 1 ? "plan" : $2 ~ /^c[12]$/ ? "pro" : "free") }' site.csv >plans.csv
is "a plan of two callers has its outliers too" "$(figures "$aside" plans.csv)" '["c1 2026-11-03 outlier"]'
calls slow 3 0 8000 10 | write_site
sets_aside "a day just under the rate is an outlier too" '["slow 2026-11-03 outlier"]'
for day in 3 4 5; do calls heavy $day 0 400 60; done | write_site
has_values "a caller that sends much each day doubles the quota at most, and gets an override" "$(recommended site.csv)" \
	"$default" '["15/min",15,"600/day"]' ".policy.overrides.heavy | $numbers" '["12000/day"]'

for status in 503 429; do
	{
		for day in 3 4 5; do calls c1 $day 40000 600 0.1 /v1/orders $status; done
		calls c2 4 40030 600 0.1 /v1/users $status
	} | write_site
	sets_aside "storms of $status, also on several days" \
		'["c1 2026-11-03 storm","c1 2026-11-04 storm","c2 2026-11-04 storm","c1 2026-11-05 storm"]'
done
is "callers that storm together are an incident" "$(figures '.incidents' site.csv)" \
	'[{"start":"2026-11-04T11:06:00Z","end":"2026-11-04T11:09:00Z","callers":2,"repeats":1198}]'
passes_check "storms" site.csv
for day in 3 4; do
	calls c1 $day 40000 600 0.1 /v1/orders 503
	calls c1 $day 50000 100 0
done | write_site
is "the rest of a storm's day still counts" "$(figures '.fits[0].fit.burst' site.csv "${plain[@]}")" 100
for day in 3 4; do calls wants-more $day 40000 600 0.1 '/v1/search?q=%d' 429; done | write_site
is "being refused a lot is no abuse" "$(figures .set_aside site.csv)" '[]'
for day in 3 4; do calls graphql $day 40000 600 0.1 /graphql | awk -F, -v OFS=, 'NR % 5 != 1 { $4 = 429 } 1'; done | write_site
is "nor where all calls look alike" "$(figures .set_aside site.csv)" '[]'
for day in 3 4; do calls graphql $day 40000 6000 0.5 /graphql | awk -F, -v OFS=, 'NR % 7 == 0 || NR % 7 == 1 { next } NR % 21 != 4 { $4 = 429 } 1'; done | write_site
is "and come with pauses" "$(figures .set_aside site.csv)" '[]'

{ calls walker 3 40000 300 0.2 /v1/items/%d && calls walker 4 40000 300 0.2 /v1/items/7%03d/parts/1; } | write_site
sets_aside "a walk through new ids each night" '["walker 2026-11-03 id-walk","walker 2026-11-04 id-walk"]'
ratefit ingest site.csv --db site.db >/dev/null 2>&1
same_output "in a store too" "$(figures '[.set_aside, .policy.tiers]' site.db)" "$(figures '[.set_aside, .policy.tiers]' site.csv)"
for day in 1 8; do calls sync $day 40000 300 0.2 /v1/items/%d; done | write_site
is "a weekly sync is a customer" "$(figures .set_aside site.csv)" '[]'
for day in 2 3 5; do calls sync $day 40000 300 0.2 "/v1/items/$day%03d"; done | write_site
is "as is a short one on several nights" "$(figures .set_aside site.csv)" '[]'
for day in 3 4; do calls scanner $day 40000 60 0.1 /admin-%d.php 404; done | write_site
sets_aside "a scanner" '["scanner 2026-11-03 client-errors","scanner 2026-11-04 client-errors"]'
{ echo time,caller,path,status && calls scanner 3 0 200 0.1 /admin-%d.php 404; } >scanned.csv
refused "a log of nothing else has no limits to fit" "--keep-outliers" recommend scanned.csv

# Everyone's 10 calls cost 100 each, but on one day a caller's cost a million.
write_site </dev/null
awk -F, -v OFS=, '{ print $0, (NR == 1 ? "cost" : $2 == "c1" && $1 < 1793577600 ? 1000000 : 100) }' site.csv >costs.csv
has_values "a cost budget has its outliers and its quota too" "$(recommended costs.csv)" \
	"$aside" '["c1 2026-11-01 outlier"]' "$default" '["15/min",15,"1500/min",1500,"300/day","30000/day"]'

is "no abuser and no excuse loosens the default tier" \
	"$(python3 -B "$RATEFIT_SOURCE/tests/support/default_tier_properties.py" "$(command -v ratefit)" 6)" "enough trials"

cases=$DATA/policies/retry-storm
has_values "a storm of three keys raises nothing" "$(recommended "$cases/log.csv" --policy "$cases/policy.yaml")" \
	".policy.tiers.free | $numbers" '["60/min",20]' '.incidents[].callers' 3 .outgrown '[]'
finish
