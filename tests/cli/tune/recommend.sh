#!/usr/bin/env bash
# The numbers that are fitted to one caller's traffic, worked out by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

# 21 requests at one instant. One may be refused, so the burst is 20, and a bucket refills within a minute.
# The 20th and 21st find it over 90% used: too many for the p95, so the fit is the next pair up.
write_burst
is "the fit is the least that meets the rejection target" \
	"$(default_limits burst.csv --tiers 1 --margin 1 --target utilization_p95=none)" '["20/min",20]'
is "the utilization target raises it" "$(default_limits burst.csv --tiers 1 --margin 1)" '["25/min",25]'
is "the margin is rounded up" "$(default_limits burst.csv --tiers 1)" '["40/min",40]'
is "--horizon is the time in which the bucket refills" \
	"$(default_limits burst.csv --tiers 1 --horizon 10s)" '["40/10s",40]'
has_values "a caller's need, and what sets the burst, are given" "$(recommended burst.csv)" \
	'.callers[0].need' 40 \
	'.fits[0].burst_set_by.caller' a \
	'.fits[0].burst_set_by.target' utilization_p95 \
	'.fits[0].burst_set_by.minute' 2026-03-02T10:15:00Z
first_limit='.policy.tiers.default.limits[0] | [.algorithm, .rate]'
is "--algorithm chooses what is fitted" \
	"$(figures "$first_limit" burst.csv --algorithm fixed-window)" '["fixed-window","40/min"]'
is "nginx's burst leaves out the request itself" "$(default_limits burst.csv --gateway nginx)" '["40/min",39]'
is "nginx has no rate between whole numbers a minute" \
	"$(default_limits burst.csv --gateway nginx --horizon 1h --margin 1)" '["1/min",24]'
is "Kong has no window of ten seconds" \
	"$(figures "$first_limit" burst.csv --gateway kong --horizon 10s)" '["kong","40/min"]'
is "a floor lifts each number" "$(default_limits burst.csv --floor 'token-bucket rate=70/min burst=5')" '["70/min",40]'
is "a window as the floor gives a rate and a burst" \
	"$(default_limits burst.csv --floor 'fixed-window rate=100/10s')" '["600/min",100]'
is "a floor that holds for nothing is pointed out" \
	"$(figures '.input.warnings | any(.code == "unused-floor")' burst.csv --floor 'name=x rate=1/s burst=1')" true
is "a moment has no backtest, forecast or quota" "$(figures '[.backtest, .forecast.high, .quotas]' burst.csv)" '[null,null,[]]'
run ratefit recommend burst.csv --verbose
has "people are told so" "$stdout" "no backtest"
has "and that it is too short" "$stdout" "cannot measure a rate"

# Retrying at once only adds refusals, which crowd the bucket; the fit knows nothing of that.
has_values "clients raise the limit until none of their requests is lost" \
	"$(recommended burst.csv "${plain[@]}" --target lost=0% --clients 'immediate attempts=3')" \
	'.fits[0].fit.burst' 20 '.fits[0].recommended.burst' 25 .replay.lost 0 .passed true

# The first day sets a burst of 20. On the second, 10 of 30 are refused, and so are both retries of each.
{
	cat burst.csv
	rows 30 2026-03-03T10:15:00.5Z,a
} >two-days.csv
is "the backtest's refused counts attempts, and refused_requests first attempts" \
	"$(figures '.backtest.failing[0] | [.refused, .refused_requests]' two-days.csv --tiers 1 "${plain[@]}" \
		--clients 'immediate attempts=3')" '[30,10]'

run ratefit recommend burst.csv --target capacity=5/s --write-policy never.yaml
is "conflicting targets exit 1, and write nothing" "$status $(ls never.yaml 2>/dev/null)" "1 "
has "and are named" "$stdout" "\`rejection\` conflicts with \`capacity\`"
is "the margin gives way to a floor on utilization: the 20th of 21 finds 19 of 25 in use" \
	"$(figures '[.passed, .margin]' burst.csv --target utilization_floor=70%)" "[true,1]"

# The one caller may fail, so only the p95 stands in the way of a burst of 20.
is "a failure that may_fail allows sets no number" \
	"$(figures '.fits[0] | [.fit.burst, .burst_set_by.target]' burst.csv --target may_fail=100% \
		--target rejection=0%)" '[25,"utilization_p95"]'

has "a retry that succeeds is no loss" "$(ratefit recommend burst.csv "${plain[@]}" --clients retry-after --verbose 2>&1)" \
	"refused 1 of 21 requests at first, and loses none"
# At 20 a minute one request leaves every 3 s, so the 20th waits 57 s.
has "a queue's wait is told" "$(ratefit recommend burst.csv "${plain[@]}" --algorithm leaky-bucket 2>&1)" \
	"holds back 19 requests (90.5%) before it admits them, for up to 57 s"

{
	echo time,caller,cost
	rows 20 2026-03-02T10:15:00.5Z,a,10
	echo 2026-03-02T11:15:00.5Z,a,9000
} >giant.csv
has "a request that could never pass is pointed out" \
	"$(ratefit recommend giant.csv 2>&1)" "1 request costs more than a limit holds"
passes_check "clients" burst.csv "${plain[@]}" --clients retry-after --target lost=0%
echo 'limits: [rate=1/s burst=1, fixed-window rate=50/day pinned]' >capped.yaml
has "a quota holds a runaway caller too" \
	"$(ratefit recommend burst.csv --policy capped.yaml 2>&1)" "gets 50 of 72,000 through"
has "with everyone excused there is nothing to fit" \
	"$(ratefit recommend burst.csv --target excused=a 2>&1)" "every caller is excused"

{
	echo time,caller,path
	rows 21 2026-03-02T10:15:00.5Z,a,/cheap
} >routes.csv
printf '%s\n' 'routes: {dear: {path: /dear}}' 'limits: [{rate: 1/s, burst: 600, cost: {dear: 450}}]' \
	'targets: {utilization_floor: 50%}' >dear.yaml
is "a route that the log lacks still fits the bucket after a cut" \
	"$(figures '.policy.limits[0].burst' routes.csv --policy dear.yaml)" 500
echo 'limits: [sliding-log rate=5/10s]' >window.yaml
is "a window keeps its length on another gateway" \
	"$(figures '.policy.limits[0] | [.algorithm, .rate]' routes.csv --policy window.yaml --gateway haproxy)" \
	'["haproxy","40/10s"]'

# 100 a day on 30 and 31 March and on 1 April: no month has more than two of these days.
{
	echo time,caller
	for day in 03-30 03-31 04-01; do rows 100 "2026-${day}T10:00:00.5Z,a"; done
} >days.csv
echo 'limits: [fixed-window rate=1/month, sliding-log rate=1/7d, fixed-window rate=1/day]' >quotas.yaml
# 200 in 2 days make 3,000 in a month. 300 in 3 days make 700 in a week, and 800 is the next round number.
has_values "a quota that outlasts the log is scaled up to its period" \
	"$(recommended days.csv --policy quotas.yaml "${plain[@]}")" \
	'.fits[].scaled_from_days' '2 3 null' '.fits[].recommended.rate' '3000/month 800/7days 100/day'
has "and a review says that it is not fully tested" "$(ratefit check days.csv --policy quotas.yaml 2>/dev/null)" \
	"at most 2 days of a period of the quota of 1/month"

# Reads take 0.1 s, writes 0.4 s and reports 5 s, whatever their id. The file that has no durations is read first.
{
	echo time,caller,method,path,duration_ms
	rows 100 2026-03-02T10:15:00.5Z,a,GET,/users/17,100
	rows 30 2026-03-02T10:16:00.5Z,a,POST,/users,400
	for id in $(seq 101 120); do echo "2026-03-02T10:17:00.5Z,a,GET,/reports/$id,5000"; done
} >timed.csv
{
	echo time,caller,path
	rows 500 2026-03-02T10:18:00.5Z,b,/untimed
} >untimed.csv
has_values "routes are classed, and weighed by their durations" "$(recommended timed.csv untimed.csv --threads 1)" \
	'.route_classes.classes[].path' '/reports/{id} null null' '.route_classes.classes[].weight' '50 4 1'
recommended timed.csv | jq -r .route_classes.policy_text >weighted.yaml
is "and they can be fitted" "$(figures '.fits[0].fit.burst' timed.csv --policy weighted.yaml "${plain[@]}")" 800
finish
