#!/usr/bin/env bash
# Recommendations for whole logs: the kinds of callers, generated weeks, and a public trace.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

# A day of four callers: a probe, a fan-out, one call a minute, and a visit.
{
	echo time,caller,status
	rows 12 2026-03-02T01:00:00.5Z,probe,404
	rows 60 2026-03-02T02:00:00.5Z,agent,200
	for minute in $(seq -w 0 59); do echo "2026-03-02T03:$minute:00.5Z,cron,200"; done
	rows 5 2026-03-02T04:00:00.5Z,visitor,200
} >kinds.csv
has_values "each kind of caller gets its label" "$(figures '[.callers[] | {(.caller): .label}] | add' kinds.csv)" \
	.probe suspect .agent 'bursty agent' .cron 'steady integration' .visitor 'occasional visitor'
{
	echo time,caller,path
	for hour in 10 11 12 13 14; do
		echo "17724${hour}000.5,person,/dashboard"
		for chunk in {1..14}; do echo "17724${hour}000.6,person,/static/chunk-$chunk.JS?v=2"; done
	done
	seq 0 1499 | awk '{ printf "%.1f,scraper,/v1/items/%d.json\n%.1f,pager,/v1/items/page/%d\n", 1772445600 + $1 * 1.5, $1, 1772445600 + $1 * 1.5, $1 }'
} >paths.csv
has_values "a page load is no agent, and a long run no occasional visit" \
	"$(figures '[.callers[] | {(.caller): .label}] | add' paths.csv --keep-outliers)" \
	.person browser .scraper suspect .pager 'steady integration'

{
	echo time,caller
	for day in {10..21}; do
		for second in {10..19}; do rows 6 "2026-03-${day}T02:00:$second.5Z,batch"; done
	done
} >daily.csv
is "a spike each day is no occasional visit" "$(figures '.callers[0].label' daily.csv)" '"bursty agent"'
has "a suspect that sets a limit is pointed out" \
	"$(ratefit recommend kinds.csv --target excused=agent --keep probe 2>/dev/null)" "make room for a suspect, probe: 12 of 12"

ratefit-generate --lines 60k --callers 160 --shape plain --format combined >week.log
ratefit-generate --lines 30k --callers 80 --format csv >week.csv
agents=$(awk -F'"' '$6 ~ /agent/ { split($1, words, " "); print words[3] }' week.log | sort -u)
promoted=$(figures '.policy.callers | keys[]' week.log --cover 80% | tr -d '"' | sort)
is "the week has 20 agents" "$(wc -l <<<"$agents")" 20
same_output "with --cover 80% every agent is promoted" "$(comm -12 <(echo "$agents") <(echo "$promoted"))" "$agents"
same_output "any thread count gives the same" "$(figures . week.log --threads 1)" "$(figures . week.log --threads 3)"
passes_check "proposed tiers" week.log
has "it has the reasons" "$(grep '#' written.yaml)" "sets the rate"
passes_check "costs and durations, no margin" week.csv --margin 1
is "they get a budget, a cap and two quotas" \
	"$(figures '[.policy.tiers.free.limits[].name]' week.csv)" '["requests","cost","concurrency","daily","daily-cost"]'
for gateway in nginx haproxy traefik envoy kong; do
	passes_check "$gateway" week.csv --gateway "$gateway" --margin 1
done
is "the fit and the replay draw the same replicas" \
	"$(figures '[.fits[0].raises, .replay.callers_failing]' week.log --replicas 3 --balancer random --tiers 1 \
		--margin 1)" '[0,0]'
passes_check "some may fail" week.csv --margin 1 --target may_fail=5%
passes_check "mapped fields" week.csv --field caller=user_agent --tiers 1

needs_shared
erddap=("$TRACES"/erddap-2024-05/*.gz)
recommended "${erddap[@]}" --until 2024-05-18 --write-policy fitted.yaml >fitted.json
ratefit check "${erddap[@]}" --since 2024-05-18 --policy fitted.yaml --json >checked.json 2>/dev/null
ratefit simulate "${erddap[@]}" --since 2024-05-18 --policy fitted.yaml --json >later.json 2>/dev/null
later_days=$(jq -s '. as [$fit, $check, $replay] |
	($fit.plan | reverse | map({(.tier): .allowance}) | add) as $allowance |
	[$check.failures[].caller | values] as $failed |
	$replay.candidates[0].callers as $callers | {
		callers: ($callers | length),
		failed: ($failed | length),
		failed_and_known: ($failed - ($failed - [$fit.callers[].caller])),
		mean_allowance: ([$callers[] | $allowance[.tier]] | add / length)
	}' fitted.json checked.json later.json)
has_values "a tight fit to ERDDAP's first days fails only a few new callers on later ones" "$later_days" \
	.callers 277 '.failed <= 3' true .failed_and_known '[]' '.mean_allowance <= 100' true
same_output "and that is the backtest of the whole log" \
	"$(figures '.backtest | [.policy.tiers, .callers, .callers_failing]' "${erddap[@]}")" \
	"$(jq -sc '[.[0].policy.tiers, 277, .[1].candidates[0].callers_failing]' fitted.json later.json)"
has_values "ERDDAP's scanner earns no tier, and the default allows a day under a tenth of 43,230" \
	"$(recommended "${erddap[@]}")" \
	'.callers[] | select(.caller == "152.91.93.52") | .tier' default \
	'.set_aside[] | select(.caller == "152.91.93.52") | [.day, .reason]' '["2024-05-16","client-errors"]' \
	'.protection[] | select(.tier == "default" and .scenario == "scraper") | .admitted <= 4323' true
finish
