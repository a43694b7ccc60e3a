#!/usr/bin/env bash
# The report's figures, its trend and its forms. Its actions are in report_actions.sh.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/report.bash
. "$RATEFIT_SOURCE/tests/support/report.bash"

write_months
november=(months.log --policy limits.yaml --since 2026-11-01 --json --quiet)
ratefit ingest months.log --db traffic.db --field time=extra1 --field duration=extra2:s --field tier=extra3 --quiet >/dev/null
ratefit report traffic.db --policy limits.yaml --month 2026-11 --json --quiet >report.json
ratefit simulate "${november[@]}" >simulate.json
ratefit recommend "${november[@]}" >recommend.json
ratefit audit months.log --since 2026-11-01 --field time=extra1 --field duration=extra2:s --json --quiet >audit.json

# agrees NAME FILE THEIRS OURS
agrees() {
	is "$1" "$(jq -c "$4" report.json)" "$(jq -c "$3 | if . == null or . == [] then empty else . end" "$2")"
}

totals='[.requests, .refused, .callers_refused, .callers_failing]'
agrees "totals are simulate's" simulate.json ".candidates[0] | $totals" "$totals"
is "and there are failures to compare" "$(jq -c '[.passed, .callers_failing > 2, .logged_refused > 0]' report.json)" '[false,true,true]'
callers='.callers | map([.caller, .tier, .requests, .refused, .failing_windows])'
agrees "callers are simulate's" simulate.json ".candidates[0] | $callers" "$callers"
tiers='map([.tier, .requests, .refused, .callers_failing])'
agrees "tiers are simulate's" simulate.json ".candidates[0].tiers | $tiers" ".watch.rejection | $tiers"
limits='map([.tier, .requests, .refused, .utilization_p50, .utilization_p95, .utilization_p99])'
agrees "limits are simulate's" simulate.json ".candidates[0].limits | $limits" ".watch.utilization | $limits"
agrees "routes are simulate's" simulate.json .candidates[0].routes .watch.routes
peaks='.callers | map([.caller, .peak_second, .peak_minute, .logged_refused])'
agrees "peaks and logged refusals are audit's" audit.json "$peaks" "$peaks"
agrees "the policy is recommend's" recommend.json .policy .recommendation.policy
agrees "the backtest is recommend's" recommend.json .backtest .recommendation.backtest
agrees "series add up to the totals" report.json '[.requests, .refused, .logged_refused, .refused, .logged_refused]' \
	'[(.traffic | [.requests.points[].requests], [.refusals.points[].refused], [.refusals.points[].logged_refused],
	   [.peaks[].points[].refused]), [.watch.logged_routes[].refused] | add]'

awk '$NF == "pro"' months.log >pro.log
jq -c '.what_if.tiers[] | select(.tier == "pro") | .points | .[0], .[length / 2 | floor], .[] | select(.refused > 0)' report.json |
	awk 'NR % 25 == 1' >points.json
mapfile -t tried < <(jq -r '"--limit=\(.limit)"' points.json)
is "what-if points are simulate's" "$(jq -c '[.refused, .callers_refused, .callers_failing]' points.json)" \
	"$(ratefit simulate pro.log "${tried[@]}" --since 2026-11-01 --field time=extra1 --field duration=extra2:s --json --quiet |
		jq -c '.candidates[] | [.refused, .callers_refused, .callers_failing]')"

figures='del(.input, .command, .recommendation)'
same_output "logs give what a store gives, in any number of threads" \
	"$(ratefit report months.log --policy limits.yaml --month 2026-11 --threads 1 --json --quiet | jq "$figures")" \
	"$(jq "$figures" report.json)"

# The trend, on a log whose months can be counted by hand. December has no traffic.
month_of() {
	for caller in "${@:2}"; do printf "%s-%sT12:00:00.250Z,$caller\n" "$1" 05 "$1" 06; done
}
{ echo time,caller; month_of 2025-11 a; month_of 2026-01 a b; month_of 2026-02 a b c; month_of 2026-03 b d e f; } >few.csv
echo 'limits: [token-bucket rate=60/min burst=10]' >few.yaml
echo 'limits: [token-bucket rate=60/min burst=99]' >other.yaml
ratefit ingest few.csv --db few.db --quiet >/dev/null
trend() {
	ratefit report "${input:-few.db}" --json --quiet "$@" | jq -c '.trend.months | map([.month, .requests, .new_callers, .departed_callers])'
}
saved() {
	ratefit query few.db "SELECT month, policy LIKE '%99%' AS other FROM months ORDER BY 1" --json |
		jq -r '"[" + ([.rows[] | "\(.month),\(.other)"] | join(" ")) + "]"'
}
months='[["2025-11",2,null,null],["2026-01",4,null,null],["2026-02",6,1,0],["2026-03",8,3,2]]'
is "the trend crosses a gap" "$(trend --policy few.yaml --month 2026-03 --no-save)" "$months"
is "in logs too" "$(input=few.csv trend --policy few.yaml --month 2026-03)" "$months"
omitted() {
	ratefit report "$@" --json --quiet 2>/dev/null | jq -r '.trend | "\(.months | length) \(.omissions)"'
}
has "a pipe's other months are said to be missing" "$(omitted - --month 2026-03 < <(cat few.csv))" '1 ["A pipe can be read only once'
is "unless it has none" "$(omitted - --month 2025-11 < <(cat few.csv))" '1 []'
{ echo time,caller; for month in {2020..2022}-{01..12} 2023-0{1,2}; do month_of "$month" a; done; } >years.csv
has "36 months before the one asked for" "$(omitted years.csv --month 2023-02)" '37 ["One report works out 36 months at most, so 2020-01 and'
has "or the last 36 of 38" "$(omitted years.csv)" '36 ["One report works out 36 months at most, so 2020-02 and'
printf '%s\n' time,caller,duration_ms 2025-12-05T12:00:00.250Z,a,5 >timed.csv
echo 'limits: [concurrency max=3]' >cap.yaml
has "a month from before durations were logged" "$(omitted few.csv timed.csv --policy cap.yaml --month 2025-12)" '1 ["2025-11 cannot be worked out'
trend --policy few.yaml --since 2026-03-06 >/dev/null
trend --policy few.yaml --month 2026-03 --growth 2 >/dev/null
is "--no-save, a part of a month and a supposed one save nothing" "$(saved)" '[]'
trend --policy few.yaml --month 2026-03 >/dev/null
is "a report saves its months" "$(saved)" '[2025-11,0 2026-01,0 2026-02,0 2026-03,0]'
trend --policy other.yaml >/dev/null
trend --month 2026-03 >/dev/null
is "a report on everything, or with no policy, leaves them" "$(saved)" '[2025-11,0 2026-01,0 2026-02,0 2026-03,0]'
has "a change of policy is told" "$(ratefit report few.db --policy other.yaml --month 2026-03 --replace --markdown --quiet)" "policy changed after 2026-02"
is "and --replace takes that month alone" "$(saved)" '[2025-11,0 2026-01,0 2026-02,0 2026-03,1]'
ratefit prune few.db --before 2026-02-06 >/dev/null
is "the trend survives prune" "$(trend --policy few.yaml --month 2026-03)" "$months"
is "a half-pruned month keeps its figures" "$(trend --policy few.yaml --month 2026-02)" "${months%,\[*}]"
is "new callers are marked" "$(ratefit report few.db --month 2026-03 --json --quiet | jq -c '[.callers[] | select(.new).caller]')" '["d","e","f"]'
{ echo time,caller; month_of 2026-03 late; month_of 2026-04 b; } >late.csv
ratefit ingest late.csv --db few.db --quiet >/dev/null
has "late logs of the month before are counted" "$(trend --policy few.yaml --month 2026-04)" '["2026-03",10,4,2],["2026-04",2,0,4]'
is "a month is the zone's" "$(printf 'time\n2026-10-31T23:30:00Z\n2026-11-30T23:30:00Z\n2026-11-30T23:40:00Z\n' |
	ratefit report - --month 2026-11 --timezone Europe/Berlin --json --quiet | jq .requests)" 1
# 5 February and 5 March are Thursdays, with 3 and 4 requests. The three between are not in the log.
is "a gap lowers no mean of the heat map" "$(ratefit report few.csv --since 2026-02-01 --json --quiet |
	jq '.traffic.week.points[] | select(.weekday == 3 and .hour == 12).mean_requests')" 3.5
run ratefit report few.db --month November
has "a bad month" "$status $stderr" "2 ratefit: --month: 'November' is not a month"
run ratefit report few.db --month 2030-01 -o none.html
is "an empty month writes no file" "$status $(echo none*)" '2 none*'

# The forms.
mkdir bare
ln -s "$(command -v ratefit)" bare
run env PATH="$PWD/bare" ratefit report traffic.db --policy limits.yaml --month 2026-11 -o bare.html --quiet
has "without gnuplot it says what to install" "$status $stderr" "0 warning: the report has no plots: gnuplot is not installed (install gnuplot-nox"
has "on the page too" "$(<bare.html)" "install gnuplot-nox"
has "which has the tables" "$(<bare.html)" "data-key=\"refused\" data-value=\"$(jq .refused report.json)\""
lacks "and no empty figure" "$(<bare.html)" "<figure"
if command -v script >/dev/null; then
	has "a terminal gets text, and not the page" "$(script -qc 'ratefit report few.csv --quiet' /dev/null </dev/null)" "add -o report.html"
else
	skip "a terminal gets text, and not the page" "script is absent"
fi
is "--csv lists the callers" "$(ratefit report traffic.db --month 2026-11 --csv --quiet --no-save | tail -n +2 | wc -l)" "$(jq .caller_count report.json)"

ratefit-generate --lines 12k --shape all-new >many.log
{ echo 'tiers: {free: {limits: [token-bucket rate=1/s burst=5]}}'; awk 'BEGIN { print "callers:" } { print "  " $3 ": free" }' many.log | sed 's/key-/a-long-and-secret-key-/'; } >many.yaml
run env PATH="$PWD/bare" ratefit report many.log --policy many.yaml --quiet
is "a page lists 1,000 of 12,000 callers" "$(grep -c '^<tr><td><bdi>' <<<"$stdout")" 1000
has "and cuts a long policy, saying so" "$stdout" "Its long lists of callers are cut"

write_hostile
hostile=(hostile.json --policy hostile.yaml --quiet --show-keys)
is "JSON holds names whole" "$(ratefit report "${hostile[@]}" --json | jq -c '[.callers[].caller] | sort')" \
	"$(jq -nc '$ARGS.positional | sort' --args "${hostile_names[@]}")"
lacks_match "CSV has no formula" "$(ratefit report "${hostile[@]}" --csv)" '(^|,)"?='
jq -c '{time, status, api_key: "sk_live_\(.caller | @base64)_secret"}' hostile.json >keys.json
for form in html md; do
	ratefit report keys.json --field caller=api_key --policy hostile.yaml --target excused=sk_live_YHRvdWNoIG93bmVkYA==_secret -o keys.$form --quiet 2>/dev/null
	lacks "keys are shortened in $form" "$(cat keys.$form)" _secret
done

if ! command -v gnuplot >/dev/null; then
	skip plots "gnuplot is absent"
	finish
fi

# writes NAME FILE ARGUMENT...: the report goes to FILE, and nothing is printed.
writes() {
	run ratefit report "${@:3}" -o "$2"
	is "$1" "$status [$stdout$stderr] $([ -s "$2" ] && echo written)" "0 [] written"
}

mkdir out
writes "Markdown is written without a word" 'out/my month.md' traffic.db --policy limits.yaml --month 2026-11 --quiet
has "it has the verdict" "$(<'out/my month.md')" "$(jq -r .verdict report.json)"
is "it links each SVG file beside it" "$(grep -oE 'my%20month-[a-z0-9-]+\.svg' 'out/my month.md' | sed 's/%20/ /' | sort)" "$(cd out && printf '%s\n' *.svg | sort)"
is "every kind of plot is drawn" "$(printf '%s\n' out/*-1.svg | cut -d - -f 2 | xargs)" \
	"burstiness distribution frontier months peaks refusals timeline traffic utilization week"

printf 'time\n2026-11-02T00:00:00Z\n' >one.csv
writes "one request can be plotted" one.html one.csv --quiet
echo 'limits: [fixed-window rate=1/month]' >monthly.yaml
run ratefit report few.csv --policy monthly.yaml -o few.md --quiet
is "so can refusals, where the log has no statuses" "$status $stderr $(echo few-refusals-*)" "0  few-refusals-1.svg"

# 600 requests, one a minute, all refused in the log and every other one in the replay.
awk 'BEGIN { print "time,caller,status"; for (n = 0; n < 600; n++) print 1793577600 + n * 60 ",a,429" }' >steady.csv
printf '%s,b,429\n' 930000000 930000000 930000000 2000000000 2000000000 | cat steady.csv - >strays.csv
echo 'limits: [fixed-window rate=1/2min]' >halving.yaml
plotted() {
	ratefit report "$1" --policy halving.yaml --json --quiet | jq -c '.traffic | [.unplotted, (.requests.points | length),
		([.requests.points[].requests], [.refusals.points[].logged_refused], [.refusals.points[].refused] | add),
		([.peaks[0].points[].peak_minute] | max), ([.week.points[].mean_requests] | add)]'
}
is "stamps years away are left out of the plots" "$(plotted strays.csv)" "[5,600,600,600,300,1,600]"
has "and the page says so" "$(ratefit report strays.csv --markdown --quiet)" "leave out 5 requests"
seq -f '%.0f,b,200' 930000000 930000099 | cat steady.csv - >two-periods.csv
is "a real share of the traffic is no stray" "$(plotted two-periods.csv | jq -c '[.[0], .[2]]')" "[0,700]"

for form in html md; do
	writes "hostile names in $form" hostile.$form "${hostile[@]}"
	writes "hostile plans in $form" hostile-plans.$form hostile.json --quiet --show-keys
done
is "gnuplot drew them, and ran none of them" "$(echo hostile-traffic-* owned*)" 'hostile-traffic-1.svg owned*'
is "pages have their own script alone, and no image" "$(cat hostile*.html | grep -oE '<(script|img)' | xargs)" "<script <script"
has "names are still there to read" "$(<hostile.html)" '&lt;script&gt;document.title='
lacks_match "no escape sequence is written" "$(cat hostile*.{html,md,svg})" $'[\e\a]'
# shellcheck disable=SC2016
outside_code=$(sed -E '/^```/,/^```/d; s/(`+).*\1//' hostile*.md)
lacks_match "Markdown has no tag or link of theirs" "$outside_code" '<(script|img|/svg)|[^\\]\]\(owned'
if command -v xmllint >/dev/null; then
	run xmllint --noout --nonet out/*.svg hostile*.svg
	is "SVG files are well-formed" "$status $stderr" "0 "
else
	skip "SVG files are well-formed" "xmllint is absent"
fi
finish
