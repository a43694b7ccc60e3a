#!/usr/bin/env bash
# Replays of whole logs: the same however the work is divided, and as the public traces expect.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

ratefit-generate --lines 30k --callers 40 --days 1 --format csv >week.csv
echo 'limits: [token-bucket rate=1/s burst=5, sliding-log rate=300/min per=all, concurrency max=3]' >shared.yaml

# replay OPTION...: the figures, and then the decisions.
replay() {
	ratefit simulate week.csv --policy shared.yaml --limit 'token-bucket rate=1/s burst=5' --decisions d.csv "$@" \
		--json 2>/dev/null | jq .candidates | cat - d.csv
}
replay --threads 1 >alone
replay --threads 3 --memory 1M >spilled
is "each of two candidates decides 30,000 requests" "$(wc -l <d.csv)" 60001
is "the figures and decisions are the same with any threads and memory" \
	"$([ -s alone ] && cmp alone spilled && echo same)" same

for growth in 0.5 1 1.5; do
	ratefit simulate week.csv --limit 'sliding-log rate=20/min' --growth "$growth" --json >apart.json 2>/dev/null
	ratefit simulate week.csv --limit 'sliding-log rate=20/min' --limit 'kong rate=1/s per=all' --growth "$growth" \
		--json >together.json 2>/dev/null
	same_output "a candidate is the same beside one that puts all callers in one partition, at growth $growth" \
		"$(jq '.candidates[0]' together.json)" "$(jq '.candidates[0] | select(.refused > 0)' apart.json)"
done

needs_shared
# shellcheck source=tests/support/traces.bash
. "$RATEFIT_SOURCE/tests/support/traces.bash"

# limit_options EXPECTED: the limits of a trace's entries in expected.json.
limit_options() {
	jq -r '.[] | "--limit",
		if .limit then "fixed-window rate=\(.limit)/\(.window_seconds)s"
		else "token-bucket rate=\(.refill_tokens)/\(.refill_seconds)s burst=\(.capacity)"
			+ (if .cost == "1" then "" else " cost=logged" end)
		end' <<<"$1"
}

# Puts a result in the terms of expected.json.
as_expected() {
	jq '.candidates[] |
		{refused, callers_refused, callers_over_5_percent: .callers_failing,
		 refused_of_busiest: [.callers[:5][].refused]}'
}

for trace in "${traces[@]}"; do
	trace_arguments "$trace"
	expected=$(jq -c --arg trace "$trace" '.[$trace] | .token_buckets + [.fixed_window]' "$TRACES/expected.json")
	mapfile -t limits < <(limit_options "$expected")
	run ratefit simulate "${arguments[@]}" "${limits[@]}" --target window=all --target min_requests=1 --json
	same_output "$trace matches expected.json" "$(as_expected <<<"$stdout")" \
		"$(jq '.[] | {refused, callers_refused, callers_over_5_percent, refused_of_busiest}' <<<"$expected")"
done
run ratefit simulate "$SHARED/data/recordings/nginx-seconds/access.log" --limit 'nginx rate=5/s burst=15 nodelay' --json
has_values "a recording with whole seconds is replayed at its stamps, and spread" "$stdout" \
	'.candidates[0].refused' 921 '.candidates[0].spread.refused' 788
finish
