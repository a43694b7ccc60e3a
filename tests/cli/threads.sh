#!/usr/bin/env bash
# Each kind of parallel work gives what one thread gives. CI also runs this under ThreadSanitizer.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

figures() {
	jq 'del(.command)'
}

# same NAME COMMAND...: a missed target (exit 1) is a result too.
same() {
	run ratefit "${@:2}" --json --threads 4 --memory 1M
	local threaded="exit $status: $stderr"
	[ "$status" -gt 1 ] || threaded=$(figures <<<"$stdout")
	same_output "$1" "$threaded" "$(ratefit "${@:2}" --json --threads 1 2>/dev/null | figures)"
}

ratefit-generate --format envoy --lines 15k --callers 40 --burst 10 >week.json
mkdir parts
split -l 5000 --filter "gzip >\$FILE.gz" week.json parts/access.
policy=$RATEFIT_SOURCE/tests/bench/three-tiers.yaml

same "one file, read in ranges" audit week.json
same "compressed files" audit parts
same "a policy with routes" simulate week.json --policy "$policy"
same "a shared limit" simulate week.json --limit 'token-bucket rate=1/s burst=9 per=all'
same "retries and replicas" simulate week.json --limit 'rate=1/min burst=3' --clients backoff --replicas 2
same "a sweep" sweep week.json --rate 1/min,1/s --burst 2,20
same "a recommendation" recommend week.json
same "a review" check week.json --policy "$policy"
same "an inferred limit" calibrate week.json
succeeds "an ingest" Added ingest week.json --db week.db --threads 4
same "a store" audit week.db
same "a report" report week.json --policy "$policy"

# Routes matter to a recommendation only if the log has durations, which a pipe shows too late to read it again.
jq -c 'del(.duration)' week.json >untimed.json
for log in week.json untimed.json; do
	same_output "a recommendation from a pipe of $log" \
		"$(ratefit recommend - --verbose --quiet --memory 1M < <(cat $log) | tail -n +3)" \
		"$(ratefit recommend $log --verbose --quiet | tail -n +3)"
done

# With little memory all callers stay in one partition, and a grid reads the log anew for each point. Here keys share
# addresses in threes, and only every other key asks for pages.
awk 'BEGIN {
	print "time,caller,address,path"
	for (line = 0; line < 9000; line++) {
		seed = (seed * 75 + 74) % 65537
		key = seed % 24
		ms += seed % 500 ? seed % 90 : 40000000
		printf "%.3f,key%d,10.0.%d.%d,/%s\n", 1700000000 + ms / 1000, key, key / 3, (key + line % 2) % 3, key % 2 || line % 3 == 0 ? "api" : "page"
	}
}' >addresses.csv
cat >addresses.yaml <<-EOF
	version: 1
	routes: {api: {path: /api}, pages: {path: /page}}
	limits:
	  - {name: api, algorithm: nginx, rate: 20/min, burst: 5, nodelay: true, routes: [api]}
	  - {name: pages, algorithm: nginx, rate: 10/min, burst: 3, nodelay: true, routes: [pages], per: address}
EOF
by_address=(addresses.csv --policy addresses.yaml)
same "a refit of a limit per address" recommend "${by_address[@]}"
same_output "its replay, with callers split by address" \
	"$(ratefit simulate "${by_address[@]}" --json --threads 4 2>/dev/null | figures)" \
	"$(ratefit simulate "${by_address[@]}" --json --memory 1M 2>/dev/null | figures)"
finish
