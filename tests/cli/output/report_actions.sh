#!/usr/bin/env bash
# The report's actions, on logs whose refusals can be counted by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# sends CALLER COUNT GAP_S [STATUS]: at noon on $days days from 2 November.
days=2
sends() {
	awk -v days=$days -v caller="$1" -v count="$2" -v gap="$3" -v status="${4:-200}" 'BEGIN {
		for (day = 0; day < days; day++)
			for (i = 0; i < count; i++)
				printf "%.3f,%s,/v1/items,%d\n", 1793620800.5 + day * 86400 + i * gap, caller, status
	}'
}

# Eight callers that send a request a minute, and what comes on standard input.
write_log() {
	{
		echo time,caller,path,status
		for i in 1 2 3 4 5 6 7 8; do sends "calm-$i" 100 60; done
		cat
	} >log.csv
}

# write_policy FREE PRO [TOP]
write_policy() {
	printf '%s\n' 'routes: {reports: {path: /v1/reports/*}}' 'default_tier: free' 'callers: {calm-8: pro}' \
		'tiers:' \
		"  free: {limits: [$1]}" "  pro: {limits: [$2]}" "${3:+  top: {limits: [$3]\}}" >policy.yaml
}

report() {
	ratefit report log.csv --json --quiet "$@" >report.json
}

# action KIND [KEYS]
action() {
	jq -r --arg kind "$1" ".actions[] | select(.kind == \$kind) | ${2:-\"\(.title): \(.reason)\"}" report.json
}

kinds() {
	jq -r '[.actions[].kind | select(. != "health" and . != "mismatch")] | join(" ")' report.json
}

small='token-bucket rate=600/min burst=10' large='token-bucket rate=1200/min burst=200'

# 40 at once against a burst of 10: 30 are refused each day.
sends wide 40 0 | write_log
write_policy "$small" "$large"
report --policy policy.yaml
is "the verdict counts the missed targets and failing callers" "$(jq -r .verdict report.json)" \
	"The policy misses 1 of 5 targets: in the replay, 1 of 9 callers has more than 5% refused in a day."
is "one caller is moved, and no limit is raised" "$(kinds)" outgrown
is "a caller that has outgrown its tier is told where to move" "$(action outgrown)" \
	"wide has outgrown free: The replay refuses 30 of its 40 requests on 2026-11-02. \
Move it to pro, where it would never be refused."
is "a tier's need is its own callers': 1 + 1/min on free, and 40 + 40/min on pro with the one that is moved" \
	"$(jq -c '[.trend.tiers[].need]' report.json)" '[2,80]'
is "its timeline has the burst that emptied the bucket" \
	"$(jq -c '.timelines[0] | [.caller, (.points[] | select(.fill) | .admitted, .refused, .fill)]' report.json)" \
	'["wide",10,30,0]'
has "a gateway that refused none of the 60" "$(action mismatch)" "The log shows no refusal, where the policy makes 60."

write_policy "$small" 'token-bucket rate=1200/min burst=20' 'token-bucket rate=2400/min burst=200'
report --policy policy.yaml
is "a tier with a higher rate but too small a burst is passed over" "$(action outgrown .new_tier)" top
write_policy "$small" 'token-bucket rate=1200/min burst=20'
report --policy policy.yaml
# Alone, its 40 would use a burst of 40 in full. The next round number is 50, and 80 with the margin.
has "with no tier to hold it, it gets an override" "$(action raise)$(action outgrown)" \
	"Give it an override of 600/min with bursts of 80, with which it would never be refused."

write_policy "$small pinned=true" 'token-bucket rate=1200/min burst=20'
report --policy policy.yaml
is "a pinned limit gets no number" \
	"$(action raise)$(action missed-target)$(action pinned '[.title, .new_limit] | tojson')" \
	"[\"Raise free's rate limit\",null]"

write_policy "$small" "$large"
report --policy policy.yaml --target excused=wide
is "an excused caller asks for nothing" "$(action outgrown)$(action raise)$(jq .passed report.json)" true

# Two retries get 6 and 6 more past a bucket of 10 that refills 6 a second: 18 of 40 are lost each day.
cat >losing.yaml <<'END'
limits: [rate=6/s burst=10]
clients: retry-after
targets: {rejection: 100%, utilization_p95: none, lost: 0%}
END
report --policy losing.yaml
is "a target that is switched off is not quoted" \
	"$(jq -r .verdict report.json)" "The policy misses 1 of 3 targets: lost is missed."
is "losses call for a raise" "$(kinds)" raise
has "and are its reason" \
	"$(action raise)" "36 of 1,680 requests (2.1%) are never served. Replayed with this raise, every target is met."
is "what the clients did" "$(jq .watch.clients.lost_out_of_attempts report.json)" 36
echo 'limits: [rate=600/min burst=10 per=all]' >shared.yaml
report --policy shared.yaml
has "a limit that all share is named" "$(action raise .title)" "the burst of the overall rate limit"
report --policy policy.yaml --replicas 2
has_values "on two replicas, 20 of 40 are refused each day, in the what-if too" "$(<report.json)" \
	.refused 40 '.what_if.tiers[0].points[] | select(.current).refused' 40 '.traffic.peaks[0].allowance' 1220
report --policy policy.yaml --outage 2026-11-02T12:00/10min --on-outage closed
has "an outage is blamed: 8 x 10 + 40" "$(action missed-target)" "The outage fails closed and refuses 120 attempts"
echo '{providers: {a: {limits: [rate=1/s]}}, chains: {default: [a]}}' >outbound.yaml
refused "report has nothing to tune in providers alone" "outbound.yaml: all its limits are providers'" \
	report log.csv --policy outbound.yaml --quiet

{ sends wide 40 0; sends calm-8 30 60 429; } | write_log
report --policy policy.yaml
is "harm logged on pro is not hidden by a failure on free" \
	"$(action logged-harm .title)" "The gateway's own limit hurt 1 caller"

sends wide 40 0 404 | write_log
report --policy policy.yaml
is "a scanner is questioned, and not promoted" "$(kinds)" suspect
has "with the evidence" "$(action suspect)" \
	"Find out whether wide is a customer: On 2026-11-02 (and on 1 other day), wide got client errors for 40 of 40"

for i in 1 2 3 4; do sends "wide-$i" 40 0; done | write_log
report --policy policy.yaml
is "many callers mean that the limit is wrong" "$(action outgrown)$(action raise)" \
	"Raise free's burst from 10 to 60: In the replay, 4 callers have more than 5% refused in a day, 8 times in all. \
Replayed with this raise, every target is met."
is "scripts get the new limit, with the rate that it had" "$(action raise .new_limit)" "token-bucket rate=600/min burst=60"

# The window refuses nothing today, since the bucket lets only 10 through.
write_policy "$small, {name: window, algorithm: fixed-window, rate: 20/min}" "$large"
report --policy policy.yaml
is "the limit behind the first is raised too" "$(action raise .title)" \
	"Raise the burst of free's rate limit from 10 to 60
Raise free's window limit from 20/min to 60/min"
write_policy "$(action raise '.new_limit | tojson' | paste -s -d ,)" "$large"
succeeds "and check passes what they propose" Passed: check log.csv --policy policy.yaml --quiet

days=7
write_log </dev/null
write_policy "$small, {name: reports, algorithm: sliding-log, rate: 5/min, routes: [reports]}" "$large" \
	"$large, sliding-log rate=50/min routes=reports"
report --policy policy.yaml
is "a calm week; a tier of one caller or none gets no cut" "$(jq -r '.actions[] | select(.kind != "health").title' report.json)" \
	"free has headroom
free's reports limit never bound"
has "a cut is by half" "$(action headroom)" "300/min with bursts of 5 would do, in place of 600/min with bursts of 10"
has "the policy to copy owns up to it" "$(ratefit report log.csv --policy policy.yaml --markdown --quiet)" "it tightens 1 limit"
report --policy policy.yaml --until 2026-11-08
is "six days are no ground for a cut" "$(kinds)" never-bound

# October's bursts of 400 needed more than November's cut allows.
for i in 1 2 3 4; do sends "wide-$i" 400 0; done | awk -F , -v OFS=, '{ $1 = sprintf("%.3f", $1 - 20 * 86400) } 1' | write_log
report --policy policy.yaml --month 2026-11
is "nor is a month that is calmer than the last" "$(kinds)" never-bound

days=2
# Each day, 30 refusals 10 ms apart, and success a second after the first.
{ sends eager 30 0.01 429; sends eager 1 0 | sed 's/00\.500/01.500/'; } | write_log
report
is "with no policy" "$(kinds)" "adopt incident logged-harm log-only retry-storm"
has "retries at once" \
	"$(action retry-storm)" "Ask eager to back off: It retries a refusal at once, and the gateway refused it 60 times."
has_values "the logged refusals and recoveries are counted" "$(<report.json)" \
	'.watch.rejection[0].logged_refused' 60 \
	'.watch.rejection[0].logged_callers_failing' 1 \
	'.watch.rejection[0].logged_worst_share == 30 / 31' true \
	'.watch.recovery[0].logged_recovered' 2 \
	'.watch.recovery[0].logged_p95_s * 10 | round' 10

yes 'no request' | head -n 200 | write_log
report
has "many unreadable lines come first" "$(jq -r '.actions[0].reason' report.json)" "200 of 1,80"
finish
