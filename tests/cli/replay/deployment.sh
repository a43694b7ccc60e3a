#!/usr/bin/env bash
# What replicas, balancers and an outage of the counters' store do to a limit.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

bucket=(--limit 'token-bucket rate=1/s burst=10')

# Of 60 requests at once, each bucket admits 10.
log time,caller,replica '40*100.001,a,r1' '20*100.001,a,r2'
is "local replicas admit that many times the limit" \
	"$(figures '.requests - .refused' "${bucket[@]}" --replicas 1,3 --counters local)" "10 30"
is "the overshoot is what one bucket would have refused" \
	"$(figures '.deployment | .overshoot, .limit_factor' "${bucket[@]}" --replicas 3)" "20 3"
is "shared counters admit the limit once" "$(figures .refused "${bucket[@]}" --replicas 3 --counters shared)" 50
is "so does a hashed balancer" \
	"$(figures '.refused, .deployment.limit_factor' "${bucket[@]}" --replicas 3 --balancer hashed)" "50 1"
is "a random one uses every bucket" "$(figures .refused "${bucket[@]}" --replicas 3 --balancer random)" 30
is "logged replicas each have a bucket" \
	"$(figures '.refused, .deployment.replicas' "${bucket[@]}" --balancer logged)" "40 2"

# The outage takes the second minute, and so the 30. The bucket refuses 2 of each 12.
log time,caller '12*59.999,a' '30*60,a' '12*120,a'
outage=("${bucket[@]}" --outage 1970-01-01T00:01/1min)
is "failing open admits all of the outage's requests" \
	"$(figures '.refused, .deployment.overshoot' "${outage[@]}")" "4 30"
is "failing closed refuses them, and is named as the cause" \
	"$(figures '.refused, (.callers[0] | .limit, .longest_lockout_s)' "${outage[@]}" --on-outage closed)" \
	"34 store outage 60.001"
run ratefit simulate log.csv "${bucket[@]}" --on-outage closed --counters local
has "--on-outage needs an outage" "$stderr" "there is no outage"
has "--counters needs replicas" "$stderr" "change nothing with one replica"
is "falling back to local buckets admits 10 on each replica" \
	"$(figures .refused "${outage[@]}" --on-outage local --replicas 2)" 14
echo '{limits: [token-bucket rate=1/s burst=10], deployment: {outages: [{from: "1970-01-01 00:01", for: 1min}]}}' \
	>policy.yaml
is "flags amend the policy's deployment" "$(figures .refused --policy policy.yaml --on-outage closed)" 34

rejects "no replica" "--replicas" "${bucket[@]}" --replicas 0
rejects "local counters have no outage" "no shared store" "${outage[@]}" --counters local
finish
