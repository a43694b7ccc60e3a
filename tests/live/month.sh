#!/usr/bin/env bash
# A synthetic month of a company, whose nginx's every refusal is known.
# shellcheck disable=SC2016 # the variables in single quotes are jq's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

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
run ratefit import nginx month/nginx/nginx.conf -o now.yaml
is "its nginx configuration imports with no warning, and agrees as well" \
	"[$stderr] $(ratefit calibrate month/logs --policy now.yaml --json --quiet | by_caller predicted_refused)" "[] $refusals"
{ cat "$policy" && echo 'callers: month/customers.csv'; } >today.yaml
is "also with today's customer list" \
	"$(ratefit calibrate month/logs --policy today.yaml --json --quiet | by_caller predicted_refused)" "$refusals"

ratefit ingest month/logs --db month.db >/dev/null 2>&1
is "so does a replay of the store" "$(ratefit simulate month.db --policy "$policy" --json --quiet | by_caller refused)" "$refusals"
is "without the incident, its storm is gone" \
	"$(ratefit simulate month.db --policy "$policy" --exclude time=2026-11-12T09:00/20min --json --quiet | by_caller refused |
		jq -c keys)" "$(truth '.keys as $keys | [(.refused | keys) - .storm | .[] | $keys[.]] | sort | tojson')"

sed 's,600/min,300/min,' today.yaml >cut.yaml
COLUMNS=80 run ratefit check month.db --policy cut.yaml --baseline today.yaml --fail-on new --month 2026-11 --notify hurt.csv
is "a cut of pro fails, in one screen" "$status $(($(wc -l <<<"$stdout") <= 40))" "1 1"
is "and newly fails the batch and the weekly syncs" "$(awk -F, '$6 == "fails" { print $4 }' hurt.csv | sort | paste -sd' ')" \
	"ops@batch.example ops@weekly0.example ops@weekly1.example"
succeeds "the policy passes against itself" Passed check month.db --policy "$policy" --baseline "$policy" --fail-on new

# 260 calls in 7.77 s regain 77.7 at 600/min, so 183 must pass at once: nginx's burst=182.
has_values "why tells acme's burst" \
	"$(ratefit why month.db --caller acme --at '2026-11-17 14:05' --policy "$policy" --json --quiet)" \
	'.episodes[] | [.start, .requests, .refused, .logged_refused, .limit]' '["2026-11-17T14:05:10Z",260,82,82,"pro"]' \
	'.remedies[0] | .limit, .round_limit | scan("burst=\\d+")' 'burst=182 burst=199' '.remedies[2].tier' enterprise

# With keys replaced by their customers' names.
named() {
	jq --slurpfile truth month/truth.json '($truth[0].keys | with_entries({key: .value, value: .key})) as $names |
		(.set_aside, .outgrown, .callers)[].caller |= ($names[.] // .)'
}
is "the answer fits a screen" "$(($(COLUMNS=100 ratefit recommend month.db --policy "$policy" --write-policy refit.yaml 2>/dev/null | wc -l) <= 40))" 1
has_values "a refit raises neither free nor pro, and names the storm and the scraper" \
	"$(ratefit recommend month.db --policy "$policy" --json --quiet 2>/dev/null | named)" \
	'.policy.tiers | .free, .pro | .limits[] | [.rate, .burst]' '["60/min",20] ["600/min",100]' \
	'.incidents[] | [.start, .end, .callers]' '["2026-11-12T09:00:00Z","2026-11-12T09:10:00Z",12]' \
	'[.set_aside[] | select(.reason == "storm") | .caller] | sort' "$(truth '.storm | sort | tojson')" \
	'.set_aside[] | select(.reason == "id-walk") | [.caller, .day]' '["scraper","2026-11-21"] ["scraper","2026-11-22"]' \
	'[.set_aside[] | select(.reason != "storm" and .reason != "id-walk") | .caller] | unique' '["upgrade0","upgrade1","upgrade2"]' \
	'.outgrown[].caller' acme '[.callers[] | select(.refused > 0 and (.caller | test("^(weekly|batch)")))]' '[]' \
	'[.callers[] | select(.caller | startswith("198.51.100.")) | .label] | unique' '["browser"]' \
	'.callers[] | select(.caller == "scraper") | .label' suspect
succeeds "it passes check" Passed check month.db --policy refit.yaml

ratefit recommend month/logs --policy now.yaml --write-policy next.yaml >/dev/null 2>&1
ratefit export nginx --policy next.yaml --patch month/nginx/nginx.conf | patch -s -p0
ratefit import nginx month/nginx/nginx.conf >patched.yaml
limits() { grep -o '{name: .*' "$1" | sort; }
is "the configuration, patched with a refit of its import, imports as that refit" "$(limits patched.yaml)" "$(limits next.yaml)"
lacks "which is not the policy that it had" "$(limits now.yaml)" "$(limits next.yaml)"

ratefit recommend month.db --where host=api.example.com --exclude path=/healthz --write-policy new.yaml >/dev/null 2>&1
succeeds "the recommended policy passes, on the traffic that it names" Passed check month/logs --policy new.yaml
has_values "the report gives each refusal to the tier of its time" \
	"$(ratefit report month.db --policy "$policy" --no-save --json --quiet)" \
	'[.actions[].kind] | index("raise")' null '.actions[0].kind' incident \
	'[.. | objects | select(.tier == "free" and has("logged_refused") and (has("caller") | not)) | .logged_refused] | first' \
	"$(grep -c 'plan=free .*REJECTED' <(cat month/logs/*))"

finish
