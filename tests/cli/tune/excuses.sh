#!/usr/bin/env bash
# Excuses that name their days.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

# 30 at once against a burst of 10: 20 are refused on the 2nd and on the 3rd. On the 4th, 1 of 11 is.
{ echo time,caller,path,status && calls 10.0.0.1 2 7200 30 0 && calls 10.0.0.1 3 7200 30 0 && calls 10.0.0.1 4 7200 11 0; } >days.csv
write_policy() {
	printf '%s\n' 'limits: [rate=1/min burst=10]' "targets: {utilization_p95: none, excused: {$1}}" >policy.yaml
}
checked() {
	ratefit check days.csv --policy policy.yaml --json --quiet "$@"
}
swept() {
	ratefit sweep days.csv --policy policy.yaml --rate 1/min --burst 10 --json --quiet | jq -c '.candidates[] | [.refused, .callers_failing]'
}

write_policy '10.0.0.1: {days: [2026-11-02], reason: an outage}'
has_values "only the day that is named is excused" "$(checked)" .refused 41 .callers_failing 1 '.failures[] | .worst_window' 2026-11-03T00:00:00Z
is "in a sweep too" "$(swept)" '[41,1]'
write_policy '10.0.0.0/8: {days: [2026-11-03, 2026-11-02]}'
has_values "with both, the caller passes, and its refusals are still counted" "$(checked)" .passed true .refused 41 .callers_refused 1
is "in a sweep too" "$(swept)" '[41,0]'
has_values "a longer window leaves those days out" "$(checked --target window=all)" .passed true
has_values "the days are the time zone's" "$(checked --timezone America/New_York)" .passed false
write_policy '10.0.0.1: {days: 2026-11-02}'
has_values "--target excuses it on every day" "$(checked --target excused=10.0.0.1)" .passed true
has_values "masking keeps the days" "$(checked --mask-callers --until 2026-11-03)" .callers_failing 0

# The grid and the replay count excused days apart by different code.
ratefit-generate --lines 20k --callers 40 --format csv --shape plain >week.csv
excuses=$(for n in $(seq 1 2 40); do printf 'key-%d: {days: [2026-11-0%d, 2026-11-0%d]}, ' "$n" $((n % 4 + 2)) $((n % 3 + 5)); done)
for window in day 1h all; do
	for size in 20/min:5 6/min:20; do
		printf '%s\n' "limits: [rate=${size%:*} burst=${size#*:}]" "targets: {window: $window, excused: {$excuses}}" >week.yaml
		counts='.candidates[0] | [.refused, .callers_refused, .callers_failing]'
		same_output "a sweep equals a replay: $size, window $window" \
			"$(ratefit sweep week.csv --policy week.yaml --rate "${size%:*}" --burst "${size#*:}" --json --quiet | jq -c "$counts")" \
			"$(ratefit simulate week.csv --policy week.yaml --json --quiet | jq -c "$counts")"
	done
done

for entry in 'days: [2026-11-31]' 'days: [2026-11]' 'days: []' 'reason: why' 'day: 2026-11-02'; do
	write_policy "a: {$entry}"
	refused "{$entry} is refused" "policy.yaml:2" check days.csv --policy policy.yaml
done

run ratefit simulate days.csv --limit rate=1/s --target excused=10.0.0.1,nobody,192.0.2.0/24
is "a flag's excuse for no caller draws a warning" "$(grep -o 'has no caller [^ ]*' <<<"$stderr")" "has no caller nobody"
calls scraper 3 0 3000 0.1 '/v1/users/%d' | write_site
succeeds "the user's excuses are not called set aside" "outside what is excused or set aside" recommend site.csv --target excused=c1
finish
