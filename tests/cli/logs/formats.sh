#!/usr/bin/env bash
# Runs tests/data/logs/*.cases. A case is "== title", then in any order "$ flags", "> what is expected", and the log.
# Expected are an error; or a summary, and perhaps every row: the time in UTC (with its date, unless that is
# 2025-03-05), caller, method, path, status, microseconds and verdict. Where the title starts with "host", the rows are
# the caller, the host and the replica.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# shellcheck disable=SC2016
SUMMARY='.input | .formats[0] as $way | "\($way.format): \(.requests) requests, \(.other_records) other, " +
	"\(.unreadable) unreadable" + ($way.suggested_fields | to_entries | map(" \(.key)=\(.value)") |
	if length > 0 then "; try" + add else "" end)'
ROWS="SELECT replace(datetime(time_us / 1000000, 'unixepoch'), '2025-03-05 ', '') ||
	printf('.%03d ', time_us / 1000 % 1000) || caller || ' ' ||
	ifnull(method, '-') || ' ' || ifnull(path, '-') || ' ' || ifnull(status, '-') || ' ' ||
	ifnull(duration_us, '-') || ' ' || ifnull(verdict, '-') ||
	ifnull(' cost=' || cost, '') || ifnull(' tier=' || tier, '') || ifnull(' replica=' || replica, '') AS row
	FROM requests ORDER BY time_us"
HOSTS="SELECT caller || ' ' || ifnull(host, '-') || ifnull(' replica=' || replica, '') AS row
	FROM requests ORDER BY time_us"

titles=() expectations=() errors=()

# Adds the case's results to results.json, for one run of jq: it is slower to start than all else here.
run_case() {
	[ -n "$title" ] || return
	printf '%s' "${log%$'\n'}" >sample.log
	expected=${expected%$'\n'}
	eval "run ratefit ingest sample.log --db $checks-${#titles[@]}.db --json $flags"
	if [[ $expected == error:* ]]; then
		has "$title" "$([ "$status" -eq 2 ] && echo "$stderr")" "${expected#error: }"
		return
	fi
	echo "$stdout" >&3
	local rows=$ROWS
	[[ $title != host* ]] || rows=$HOSTS
	[[ $expected != *$'\n'* ]] || ratefit query "$checks-${#titles[@]}.db" "$rows" --json >&3
	echo '{"end": true}' >&3
	titles+=("$title") expectations+=("$expected") errors+=("$([ "$status" -eq 0 ] || echo "$stderr")")
}

title=
while IFS= read -r line; do
	case $line in
	'== '*)
		run_case
		title=${line:3} flags='' expected='' log=''
		;;
	'$ '*) flags=${line:2} ;;
	'> '*) expected+=${line:2}$'\n' ;;
	*) log+=$line$'\n' ;;
	esac
done < <(for file in "$DATA"/logs/*.cases; do cat "$file" && echo; done && echo '== ') 3>results.json

# A tilde ends each case's text.
as_text="if .end then \"~\" elif .rows then \"\n\" + .rows[].row else $SUMMARY end"
mapfile -d '~' -t results < <(jq -j "$as_text" results.json)
for index in "${!titles[@]}"; do
	is "${titles[index]}" "${results[index]}${errors[index]}" "${expectations[index]}"
done
finish
