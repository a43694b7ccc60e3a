#!/usr/bin/env bash
# A synthetic month of a company, whose nginx's every refusal is known.
# shellcheck disable=SC2016 # the variables in single quotes are jq's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

python3 "$DATA/saas-month/write.py" month >/dev/null
policy=$DATA/saas-month/policy.yaml
truth() {
	jq -r "$1" month/truth.json
}

audit=$(ratefit audit month/logs --by host --json --quiet)
has_values "with no flags, callers are keys and times have milliseconds" "$audit" \
	.input.requests "$(truth .requests)" .input.resolution_s 0.001 '[.input.warnings[].code]' '["already-throttled"]' \
	"[.callers[].caller | select(startswith(\"sk_test_\"))] | length > 200" true \
	'.breakdown | map({key: .value, value: .requests}) | from_entries' "$(truth '.by_host | tojson')" \
	'.suggested_filters[].condition' 'host=api.example.com path=/healthz'

refusals=$(truth '.keys as $keys | .refused | with_entries(.key |= $keys[.]) | to_entries | sort_by(.key) | from_entries | tojson')
by_caller() {
	jq -c --arg count "$1" '[.. | objects | select(.caller and .[$count] > 0) | {key: .caller, value: .[$count]}] |
		sort_by(.key) | from_entries'
}
calibration=$(ratefit calibrate month/logs --policy "$policy" --json --quiet)
has_values "calibrate agrees" "$calibration" '.agreement >= 0.9999' true .compared "$(truth .requests)"
is "and names exactly the callers that were refused" "$(by_caller predicted_refused <<<"$calibration")" "$refusals"
{ cat "$policy" && echo 'callers: month/customers.csv'; } >today.yaml
is "also with today's customer list" \
	"$(ratefit calibrate month/logs --policy today.yaml --json --quiet | by_caller predicted_refused)" "$refusals"

ratefit ingest month/logs --db month.db >/dev/null 2>&1
is "so does a replay of the store" "$(ratefit simulate month.db --policy "$policy" --json --quiet | by_caller refused)" "$refusals"
is "without the incident, its storm is gone" \
	"$(ratefit simulate month.db --policy "$policy" --exclude time=2026-11-12T09:00/20min --json --quiet | by_caller refused |
		jq -c keys)" "$(truth '.keys as $keys | [(.refused | keys) - .storm | .[] | $keys[.]] | sort | tojson')"

ratefit recommend month.db --where host=api.example.com --exclude path=/healthz --write-policy new.yaml >/dev/null 2>&1
succeeds "the recommended policy passes, on the traffic that it names" Passed check month/logs --policy new.yaml
has_values "the report gives each refusal to the tier of its time" \
	"$(ratefit report month.db --policy "$policy" --no-save --json --quiet)" \
	'[.. | objects | select(.tier == "free" and has("logged_refused") and (has("caller") | not)) | .logged_refused] | first' \
	"$(grep -c 'plan=free .*REJECTED' <(cat month/logs/*))"

finish
