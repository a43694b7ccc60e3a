#!/usr/bin/env bash
# Requests that were exported twice count once, from logs and through a store. Equal requests do not merge.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/duplicates.bash
. "$RATEFIT_SOURCE/tests/support/duplicates.bash"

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
is "in a span" "$(audit rolling-?.log --since 2026-11-03 | jq -c .callers)" \
	"$(audit all.log --since 2026-11-03 | jq -c .callers)"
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
# Going back in time, a join shows only where the traffic's pace is even.
ratefit-generate --lines 25k --callers 60 --days 2 --format envoy --shape plain | head -n 20000 >even.json
for export in $(seq 0 99); do
	slice even.json $((export * 200 + 1)) $((export * 200 + 210)) >"short-$export.json"
done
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
	"$(counts - < <(slice all.log 1 20 | sed 's/\[[^]]*\]/[02\/Nov\/2026:00:00:00 +0000]/' |
		tee batch.log && cat batch.log))" "40 0 false"
sed 's/"request_id":"./"request_id":"x/' all.json >other-ids.json
is "lines with other request ids are other requests" "$(counts all.json other-ids.json | cut -d ' ' -f 1,2)" "40000 0"
awk 'NR <= 8000 || NR % 97' a.log >lacking.log
is "an export that lacks the lines that came late" "$(counts lacking.log b.log.gz)" "20000 3959 false"

needs_shared
zcat "$TRACES"/elastic-apache-2015-05.log.gz >real.log
slice real.log 1 6000 >real-a.log
slice real.log 5001 10000 >real-b.log
counts_once "a real log in two exports" real.log 1000 real-?.log
for trace in "$TRACES"/erddap-2024-05 "$TRACES"/*.gz; do
	is "no copy in ${trace##*/}" "$(counts "$trace" | cut -d ' ' -f 2,3)" "0 false"
done
finish
