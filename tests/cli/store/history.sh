#!/usr/bin/env bash
# A store's history is not overwritten or dropped by accident.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# add STORE DAY...: one request on each day. Further flags for ingest are in $flags.
add() {
	{ echo time,caller && printf '%sT12:00:00.250Z,acme\n' "${@:2}"; } |
		ratefit ingest - --db "$1" --quiet ${flags:+"$flags"} >/dev/null
}

# Each saved month, with its requests and the burst of its policy.
saved() {
	ratefit query "${1:-t.db}" 'SELECT * FROM months ORDER BY month' --json |
		jq -r 'def requests: .summary | fromjson.requests;
			def burst: .policy // "" | capture("burst\\D+(?<n>\\d+)").n // "none";
			[.rows[] | "\(.month):\(requests):\(burst)"] | join(" ")'
}

report() {
	run ratefit report "${store:-t.db}" --json --quiet "$@"
}

for burst in 11 22; do
	printf '%s\n' "tiers: {free: {limits: [token-bucket rate=1/s burst=$burst]}, pro: {}}" 'callers: {acme: free}' \
		>$burst.yaml
done
add t.db 2025-01-05 2025-02-05 2025-02-06

for future in 2062-11-01 2062-11 "$(date -u -d '1 hour' +%FT%TZ)"; do
	run ratefit prune t.db --before "$future"
	has "prune refuses $future" "$status $stderr" "2 ratefit: --before: $future is in the future"
done
run ratefit prune t.db --before "$(date -u -d '1 hour ago' '+%F %T')" --timezone America/New_York
is "... and a time that is in the future in its zone" "$status" 2
is "... and drops nothing" "$(ratefit audit t.db --json --quiet | jq .input.requests)" 3

report --policy 11.yaml --month 2025-02
is "a report saves its months" "$status $(saved)" "0 2025-01:1:11 2025-02:2:11"
report --policy 22.yaml --month 2025-02
is "trying another policy leaves them" "$status $(saved)" "0 2025-01:1:11 2025-02:2:11"
has "... and says so" "$stderr" "2025-02 stays as it was saved"
report --policy 11.yaml --month 2025-02 --target rejection=1%
has "another target is another policy" "$stderr" "2025-02 stays as it was saved"
report --policy 22.yaml --month 2025-02 --replace
is "--replace takes that month alone" "$status $(saved)" "0 2025-01:1:11 2025-02:2:22"
report --policy 11.yaml --month 2025-02 --replace --growth 2
is "--replace with nothing to save is an error" "$status $(saved)" "2 2025-01:1:11 2025-02:2:22"

add t.db 2025-01-20
report --policy 22.yaml --month 2025-02 --replace
is "late logs do not put an earlier month under today's policy" "$status $(saved)" "0 2025-01:1:11 2025-02:2:22"
has "... and the warning names it" "$stderr" "--month 2025-01 --replace"
for arguments in '--policy 22.yaml --month 2025-01' '--month 2025-01' '--policy 22.yaml' ''; do
	# shellcheck disable=SC2086
	report $arguments
	is "a month that grew, with '$arguments', is neither replaced nor ready to prune" "$status $(saved)" \
		"2 2025-01:1:11 2025-02:2:22"
done
report --policy 22.yaml --month 2025-01 --no-save
is "--no-save reads it" "$status $(jq .requests <<<"$stdout")" "0 2"
report --policy 11.yaml --month 2025-01
is "its own policy brings it up to date" "$status $(saved)" "0 2025-01:2:11 2025-02:2:22"

flags=--mask-callers add masked.db 2025-01-05
sed 's/acme: free/acme: pro/' 11.yaml >moved.yaml
store=masked.db report --policy 11.yaml
store=masked.db report --policy moved.yaml
has "a masked store tells policies apart by their callers" "$stderr" "2025-01 stays as it was saved"
flags=--mask-callers add masked.db 2025-01-06
store=masked.db report --policy 11.yaml --mask-callers
is "... and knows its own" "$status $(saved masked.db)" "0 2025-01:2:11"

add full.db 2025-01-05
run bash -c 'ulimit -f 0 && ratefit report full.db --policy 11.yaml --csv --quiet 2>&1 | cat; exit "${PIPESTATUS[0]}"'
is "a report that cannot write to its store exits with 2" "$status [$(saved full.db)]" "2 []"
has "... and says not to prune" "$stdout" "do not prune"
finish
