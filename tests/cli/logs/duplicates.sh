#!/usr/bin/env bash
# Requests that were exported or logged twice count once, from logs and through a store. Equal requests do not merge.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# traffic FORMAT [SEED]: 20,000 lines.
traffic() {
	ratefit-generate --lines 25k --callers 60 --days 2 --format "$1" --seed "${2:-1}" | head -n 20000
}

# slice FILE FIRST LAST
slice() {
	sed -n "$2,$3p" "$1"
}

audit() {
	ratefit audit --json --quiet "$@" | jq -c '{requests: .input.requests, duplicates: .input.duplicates, overall, callers,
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

traffic combined >all.log
traffic envoy >all.json
is "the logs themselves have no copy" "$(counts all.log) $(counts all.json)" "20000 0 false 20000 0 false"

for export in 0 1 2 3 4; do
	slice all.log $((export * 2800 + 1)) $((export * 2800 + 8800)) >rolling-$export.log
done
counts_once "five rolling exports" all.log 24000 rolling-?.log
same_output "the limits are those of the log" "$(ratefit recommend rolling-?.log --json --quiet | jq .policy.tiers)" \
	"$(ratefit recommend all.log --json --quiet | jq .policy.tiers)"
is "on five threads, spilling" "$(audit rolling-?.log --threads 5 --memory 1M)" "$(audit rolling-?.log)"
is "in a span" "$(audit rolling-?.log --since 2026-11-03 | jq -c .callers)" "$(audit all.log --since 2026-11-03 | jq -c .callers)"
cat rolling-{0,3,1,4,2}.log >joined.log
counts_once "the same, joined out of order" all.log 24000 joined.log

slice all.log 1 12000 >a.log
slice all.log 8001 20000 | gzip >b.log.gz
counts_once "two exports" all.log 4000 a.log b.log.gz
is "joined in a pipe" "$(counts - < <(zcat -f a.log b.log.gz))" "20000 4000 false"
is "one file three times in a pipe" "$(counts - < <(cat a.log a.log a.log))" "12000 24000 false"
is "a copy of a whole file is counted too" "$(counts a.log - < <(cat a.log))" "12000 12000 false"
slice all.log 5001 5400 >excerpt.log
counts_once "an excerpt" all.log 400 all.log excerpt.log

for export in $(seq 0 99); do
	slice all.json $((export * 200 + 1)) $((export * 200 + 210)) >"short-$export.json"
done
is "a hundred exports that share ten lines" "$(counts short-*.json)" "20000 990 false"
is "the same, joined" "$(counts - < <(cat short-{0..99}.json))" "20000 990 false"
is "the same, each newest first, joined" "$(counts - < <(tac short-{0..99}.json))" "20000 990 false"
is "the same, joined last first" "$(counts - < <(cat short-{99..0}.json))" "20000 990 false"
slice all.json 1 60 >first-60.json
for export in $(seq 10 25); do
	slice all.json $((export * 3 - 29)) $((export * 3 - 15)) >"tiny-$export.json"
done
counts_once "exports with three new lines each" first-60.json 180 tiny-*.json

awk 'NR % 2' all.json >replica-1.json
awk 'NR % 2 == 0' all.json >replica-2.json
slice replica-1.json 1 6000 >replica-1a.json
slice replica-1.json 4001 10000 >replica-1b.json
counts_once "two replicas, one exported with an overlap" all.json 2000 replica-1[ab].json replica-2.json

slice all.json 1 15000 | jq -s . >short-array.json
jq -cs . all.json >long-array.json
counts_once "a JSON array, exported again when longer" all.json 15000 {short,long}-array.json
slice all.json 1 12000 | tac >newest-first-a.json
slice all.json 8001 20000 | tac >newest-first-b.json
counts_once "exports that are newest first" all.json 4000 newest-first-?.json
is "the same, joined" "$(counts - < <(cat newest-first-?.json))" "20000 4000 false"
slice all.log 8001 20000 | sort -s -r -k 4,4 >ties-in-order.log
counts_once "one that is newest first, but not within a second" all.log 4000 a.log ties-in-order.log
ratefit-generate --lines 25k --format csv | head -n 20001 >all.csv
{ head -n 12001 all.csv && head -n 1 all.csv && tail -n 12000 all.csv; } | sed 's/$/\r/' >joined.csv
counts_once "two tables, joined" all.csv 4000 joined.csv

sed p all.log >pairs.log
is "equal lines side by side are two requests" "$(counts pairs.log)" "40000 0 false"
slice pairs.log 1 24001 >pairs-a.log
slice pairs.log 16002 40000 >pairs-b.log
counts_once "... also where an export's cut parts them" pairs.log 8000 pairs-?.log
slice pairs.log 24002 40000 >pairs-b.log
is "... or a rotation" "$(counts pairs-?.log)" "40000 0 false"
is "a caller may repeat a batch within a second" \
	"$(counts - < <(slice all.log 1 20 | sed 's/\[[^]]*\]/[02\/Nov\/2026:00:00:00 +0000]/' | tee batch.log && cat batch.log))" "40 0 false"
sed 's/"request_id":"./"request_id":"x/' all.json >other-ids.json
is "lines with other request ids are other requests" "$(counts all.json other-ids.json | cut -d ' ' -f 1,2)" "40000 0"

# probes FIRST LAST PATH NODES: each node calls every ten seconds, on the day before the traffic and its own two.
probes() {
	awk -v first="$1" -v last="$2" -v path="$3" -v nodes="$4" 'BEGIN {
		for (n = first; n <= last; n++)
			for (node = 0; node < nodes; node++)
				printf "10.0.0.%d - - [%02d/Nov/2026:%02d:%02d:%02d +0000] \"GET %s HTTP/1.1\" 200 2 \"-\" \"lb\"\n",
					node, 1 + n / 8640, n / 360 % 24, n / 6 % 60, n % 6 * 10 + node, path
	}'
}
mkdir one two
probes 0 499 /healthz 6 | tee one/access.log >two/access.log
is "replicas with the same health checks alone are both kept" "$(counts one two)" "6000 0 true"
ratefit ingest one two --db probes.db >/dev/null 2>&1
probes 500 599 /healthz 6 | tee -a one/access.log >>two/access.log
has "an ingest says so too" "$(ratefit ingest one two --db probes.db 2>&1)" "3,600 lines in both one/access.log and two/access.log"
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
			printf "{\"time\":%d,\"api_key\":\"key-%d\",\"path\":\"/v1/config\"}\n", 1793577600 + n, n % keys
	}'
}
polls 0 19999 3 >polls.json
polls 0 11999 3 >polls-a.json
polls 8000 19999 3 >polls-b.json
counts_once "exports of steady traffic" polls.json 4000 polls-?.json
polls 0 9999 9 >load-1.json
polls 1 10000 9 >load-2.json
is "two replicas under one steady load" "$(counts load-?.json)" "20000 0 true"
for replica in 1 2; do
	{ polls 0 9999 60 && polls 0 9999 1 | awk "NR % 300 == $replica * 100" | sed 's/key-0/other/'; } | sort -s -k 1,1.18 >fleet-$replica.json
done
is "a fleet that polls two replicas" "$(counts fleet-?.json | cut -d ' ' -f 1,2)" "$((20000 + 34 + 33)) 0"
awk 'NR <= 8000 || NR % 97' a.log >lacking.log
is "an export that lacks the lines that came late" "$(counts lacking.log b.log.gz)" "20000 3959 false"

# side NAME DELAY-MS: all.json as one end of Istio's mesh logs it. The receiver sees another address.
side() {
	awk -v side="$1" -v delay="$2" '{
		printf "[2026-11-02T%02d:%02d:%02d.%03dZ] \"GET /v1/items/%d HTTP/1.1\" 200 - via_upstream - \"-\" 0 9 4 3 \"-\" \"sdk\" ",
			NR / 3600, NR / 60 % 60, NR % 60, NR * 7 % 900 + delay, NR % 50
		printf "\"id-%d\" \"api\" \"10.1.0.9:80\" %s|80||api 10.1.0.2:4000 10.2.0.1:80 10.%d.0.%d:0 - default\n", NR, side, delay, NR % 23
	}' all.json
}
side inbound 2 >inbound.log
side outbound 0 >outbound.log
paste -d '\n' inbound.log outbound.log >mesh.log
counts_once "a mesh's two sides in one file" inbound.log 20000 mesh.log
counts_once "... and in two" inbound.log 20000 inbound.log outbound.log
slice mesh.log 1 24001 >mesh-a.log
slice mesh.log 16002 40000 >mesh-b.log
counts_once "... and in exports that overlap" inbound.log 28000 mesh-?.log
is "a gateway's outbound lines alone all count" "$(counts outbound.log)" "20000 0 false"
is "so do a service's own calls, which carry its callers' ids" \
	"$(counts inbound.log - < <(sed 's,/v1/items,/stock,' outbound.log) | cut -d ' ' -f 1,2)" "40000 0"
sed -i 's/"id-[0-9]*"/"-"/; s,items/[0-9]*,items,' inbound.log outbound.log
awk 'NR % 4 == 0' inbound.log >one-pod.log
is "with no ids, one pod's line stands for one of the gateway's" "$(counts outbound.log one-pod.log | cut -d ' ' -f 1,2)" "20000 5000"
side outbound 0 | sed 's/200 - via_upstream/429 RL local_rate_limited/' >refused.log
is "a try that the sender refused is no copy of the next" "$(counts refused.log mesh.log | cut -d ' ' -f 1,2)" "40000 20000"
jq -c '(. + {upstream_cluster: "inbound|80||"}), (. + {upstream_cluster: "outbound|80||api"})' all.json >mesh.json
counts_once "a mesh in JSON" all.json 20000 mesh.json

needs_shared
zcat "$TRACES"/elastic-apache-2015-05.log.gz >real.log
slice real.log 1 6000 >real-a.log
slice real.log 5001 10000 >real-b.log
counts_once "a real log in two exports" real.log 1000 real-?.log
for trace in "$TRACES"/erddap-2024-05 "$TRACES"/*.gz; do
	is "no copy in ${trace##*/}" "$(counts "$trace" | cut -d ' ' -f 2,3)" "0 false"
done
finish
