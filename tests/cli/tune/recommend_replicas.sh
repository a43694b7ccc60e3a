#!/usr/bin/env bash
# How a deployment changes the numbers that are fitted.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

write_burst

# Each of three replicas gets 7 of the 21, so a burst of 6 refuses three, and 8 is the next round number.
is "local replicas share the burst" "$(default_limits burst.csv --replicas 3 "${plain[@]}")" '["8/min",8]'
is "unless a caller keeps to one" \
	"$(default_limits burst.csv --replicas 3 --balancer hashed "${plain[@]}")" '["20/min",20]'
is "or they share a store" "$(default_limits burst.csv --replicas 3 --counters shared "${plain[@]}")" '["20/min",20]'
# Three buckets of 8, and 24 a minute for the 59 min 59.95 s up to its last request.
has "local replicas each hold a runaway caller" "$(ratefit recommend burst.csv --replicas 3 "${plain[@]}" 2>&1)" \
	"gets 1,463 of 72,000 through"
passes_check "replicas" burst.csv --replicas 3
echo 'deployment: {replicas: 7, balancer: hashed}' >deployed.yaml
is "flags replace the policy's deployment key by key" \
	"$(figures '.policy.deployment | [.replicas, .balancer]' burst.csv --policy deployed.yaml --replicas 3)" \
	'[3,"hashed"]'
{
	echo time,caller,node
	rows 11 2026-03-02T10:15:00.5Z,a,east
	rows 10 2026-03-02T10:15:00.5Z,a,west
} >nodes.csv
is "logged replicas need only their own shares" \
	"$(default_limits nodes.csv --balancer logged --field replica=node "${plain[@]}")" '["10/min",10]'
echo 'limits: [rate=1/s burst=1 per=all]' >shared.yaml
is "a limit that callers share is split too" \
	"$(figures '.policy.limits[0].burst' burst.csv --policy shared.yaml --replicas 3 "${plain[@]}")" 8
run ratefit recommend burst.csv --outage 2026-03-02T10:00/1h --on-outage closed
has "an outage that fails closed is blamed" "$stdout" "an outage that fails closed"
finish
