# shellcheck shell=bash
# What the tests of requests that come twice share.

# traffic FORMAT [SEED]: 20,000 lines.
traffic() {
	ratefit-generate --lines 25k --callers 60 --days 2 --format "$1" --seed "${2:-1}" | head -n 20000
}

# slice FILE FIRST LAST
slice() {
	sed -n "$2,$3p" "$1"
}

audit() {
	ratefit audit --json --quiet "$@" | jq -c '{requests: .input.requests, duplicates: .input.duplicates,
		overall, callers,
		warnings: [.input.warnings[] | select(.code | test("overlap|throttled|address")) | .message]}'
}

# counts_once NAME WHOLE COPIES FILE...: the files give the figures of WHOLE, however they are read.
counts_once() {
	local name=$1 expected file
	expected=$(audit "$2" | jq -c ".duplicates = $3")
	shift 3
	same_output "$name" "$(audit "$@")" "$expected"
	rm -f together.db apart.db
	ratefit ingest "$@" --db together.db >/dev/null 2>&1
	same_output "$name: ingested together" "$(audit together.db)" "$expected"
	for file in $(printf '%s\n' "$@" | tac) "$@"; do
		ratefit ingest "$file" --db apart.db >/dev/null 2>&1
	done
	same_output "$name: ingested last first, and again" "$(audit apart.db) $(held apart.db)" \
		"$expected $(jq .requests <<<"$expected")"
}

held() {
	ratefit query "$1" 'SELECT count(*) AS n FROM requests' --json | jq '.rows[0].n'
}

# Requests, duplicates, and whether a doubt was voiced.
counts() {
	audit "$@" | jq -r '"\(.requests) \(.duplicates) \(.warnings | any(test("all were counted")))"'
}
