#!/usr/bin/env bash
# Probes and pollers write the same lines on every replica. Those are kept, and overlapping exports are still found.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/duplicates.bash
. "$RATEFIT_SOURCE/tests/support/duplicates.bash"

traffic combined >all.log

# probes FIRST LAST PATH NODES: each node calls every ten seconds, on the day before the traffic and its own two.
probes() {
	awk -v first="$1" -v last="$2" -v path="$3" -v nodes="$4" 'BEGIN {
		for (n = first; n <= last; n++)
			for (node = 0; node < nodes; node++) {
				printf "10.0.0.%d - - [%02d/Nov/2026:%02d:%02d:%02d +0000] ",
					node, 1 + n / 8640, n / 360 % 24, n / 6 % 60, n % 6 * 10 + node
				printf "\"GET %s HTTP/1.1\" 200 2 \"-\" \"lb\"\n", path
			}
	}'
}
mkdir one two
probes 0 499 /healthz 6 | tee one/access.log >two/access.log
is "replicas with the same health checks alone are both kept" "$(counts one two)" "6000 0 true"
ratefit ingest one two --db probes.db >/dev/null 2>&1
probes 500 599 /healthz 6 | tee -a one/access.log >>two/access.log
has "an ingest says so too" \
	"$(ratefit ingest one two --db probes.db 2>&1)" "3,600 lines in both one/access.log and two/access.log"
is "as does its store, in which both have grown" "$(counts probes.db)" "7200 0 true"
gzip <one/access.log >one/access.log.1.gz
is "but a log of them and its own archive are one" "$(counts one)" "3600 3600 false"
probes 0 499 / 2 >steady-1.log
probes 100 599 / 2 >steady-2.log
is "steady probes of any path are kept" "$(counts steady-?.log)" "2000 0 true"
for replica in 1 2; do
	{ awk "NR % 2 == $replica - 1" all.log && probes 0 25919 /status 2; } | sort -s -k 4,4 >probed-$replica.log
done
is "replicas whose traffic differs keep the probes of quiet nights" "$(counts probed-?.log)" "123680 0 false"
slice probed-1.log 1 19000 >probed-1a.log
slice probed-1.log 17001 61840 >probed-1b.log
is "... also beside an overlap" "$(counts probed-1[ab].log probed-2.log)" "123680 2000 false"

sed 's,/healthz,/,; s,"lb","ELB-HealthChecker/2.0",' two/access.log | tee web1.log >web2.log
is "health checks are known by their agent too" "$(counts web?.log)" "7200 0 true"

# polls FIRST LAST KEYS: each key in turn makes the same call, one a second.
polls() {
	awk -v first="$1" -v last="$2" -v keys="$3" 'BEGIN {
		for (n = first; n <= last; n++)
			printf "{\"time\":%d,\"api_key\":\"key-%d\",\"path\":\"/v1/config\"}\n", 1793577600 + n, n % \
				keys
	}'
}
polls 0 19999 3 >polls.json
polls 0 11999 3 >polls-a.json
polls 8000 19999 3 >polls-b.json
counts_once "exports of steady traffic" polls.json 4000 polls-?.json
polls 0 9999 9 >load-1.json
polls 1 10000 9 >load-2.json
is "two replicas under one steady load" "$(counts load-?.json)" "20000 0 true"

# other_calls REPLICA: a call every five minutes that only this replica gets.
other_calls() {
	polls 0 9999 1 | awk "NR % 300 == $1 * 100" | sed 's/key-0/other/'
}
for replica in 1 2; do
	{ polls 0 9999 60 && other_calls $replica; } | sort -s -k 1,1.18 >fleet-$replica.json
done
is "a fleet that polls two replicas" "$(counts fleet-?.json | cut -d ' ' -f 1,2)" "$((20000 + 34 + 33)) 0"
finish
