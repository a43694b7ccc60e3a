#!/usr/bin/env bash
# Loki's query_range responses give what the log gives that Loki holds. Parquet needs duckdb, so tests/live has it.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# 230 lines, four a second. One caller repeats its call, so equal lines lie on both sides of every page's edge.
awk 'BEGIN { for (i = 0; i < 230; i++)
	printf "192.0.2.1 - %s [01/Nov/2026:10:00:%02d +0000] \"GET /v1/a HTTP/1.1\" 200 5 \"-\" \"c\\x22\"\n",
		i % 9 ? "ann" : "bob" i, i / 4 }' >plain.log

# pages FROM UNTIL...: a response for each range of lines, newest first, in two streams. Line i has the time i / 4 s.
pages() {
	jq -cRn '[inputs] as $lines | $ARGS.positional | map(tonumber) | range(0; length; 2) as $at | .[$at:$at + 2] |
		[range(.[0]; .[1]) | {pod: "web-\(. / 8 | floor % 2)", entry: ["\(179352720000 + 25 * .)0000000", $lines[.]]}] |
		{status: "success", data: {resultType: "streams",
			result: group_by(.pod) | map({stream: {pod: .[0].pod}, values: map(.entry) | reverse}), stats: {}}}' \
		--args "$@" <plain.log
}

figures() {
	ratefit audit "$@" --json --quiet |
		jq -c '[.input.requests, .input.unreadable, [.input.warnings[].code | select(test("cut|overlap|skip"))]], .callers'
}

pages 0 230 130 230 31 131 0 32 0 35 30 130 0 30 0 0 | split -l 1 -a 1 -d - page
expected=$(figures plain.log)
has "the plain log" "$expected" "[230,0,[]]"
same_output "one response" "$(figures page0)" "$expected"
{ printf '\xef\xbb\xbf' && jq -S '.data.result[].values[] += [{structuredMetadata: {trace: .status}, parsed: {}}]' page0; } |
	gzip >pretty.gz
same_output "indented, with sorted keys and structured metadata, from a pipe" "$(figures - <pretty.gz)" "$expected"
same_output "a long warning before the data" "$(jq -c '{status, warnings: ["slow " * 200], data}' page0 | figures -)" "$expected"
has "a log that only begins like a response" \
	"$(echo '{"status":"success","time":1793527200,"user":"a","data":{"resultType":"list"}}' | figures -)" "[1,0,[]]"
cat page[123] page1 >joined
same_output "pages that share an entry, in one file" "$(figures joined)" "$expected"
same_output "... and list their labels in another order" \
	"$({ jq '.data.result[].stream |= {app: "a"} + .' page[13] && jq '.data.result[].stream.app = "a"' page2; } | figures -)" \
	"$expected"
same_output "such pages in three files" "$(figures page[123])" "$expected"
same_output "pages that share a second" "$(figures page[124])" "$expected"
same_output "pages that share nothing keep their equal lines" "$(figures page[156])" "$expected"
for page in 1 2 3 2; do ratefit ingest page$page --db pages.db >/dev/null 2>&1; done
same_output "pages ingested one by one" "$(figures pages.db)" "$expected"

run ratefit audit page1
has "a full page with none to follow it" "$stderr" "page1 (100 entries, and none just before 2026-11-01 10:00"
has "a page that is missing" "$(figures page1 page3)" '[132,0,["cut-result"]]'
has "... in one file" "$(cat page1 page3 | figures -)" '[132,0,["cut-result"]]'
has "an empty page ends the result" "$(cat page1 page7 | figures -)" '[100,0,[]]'
has "... and so does a null" "$({ cat page1 && jq '.data.result = null' page7; } | figures -)" '[100,0,[]]'
jq -c '.data.result[] | .stream as $labels | .values[] | {$labels, line: .[1], timestamp: .[0]}' page1 >logcli
has "logcli's limit" "$(figures logcli)" '[100,0,["cut-result"]]'

mkdir folder && cp page0 folder
echo '{"status":"error","errorType":"timeout","error":"query timed out"}' >folder/late
refused "an error, even in a folder" 'folder/late: response 1 is an error from Loki: "query timed out"' audit folder
{ cat page1 && echo "too many outstanding requests"; } >failed
refused "an error in plain text" "failed: line 2 has text that is no JSON after response 1" audit failed
echo '{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[1793527200,"4"]]}]}}' >folder/late
refused "a matrix" "folder/late: it is Loki's answer to a metric query" audit folder
jq -c '{status, warnings: ["Lines were dropped by sampling"], data}' page0 >sample
refused "a sample" "sample: response 1 is a sample from Loki" audit sample
head -c -3 page0 >short
refused "a response that ends early" "short: its JSON is truncated" audit short

mkdir table && printf 'PAR1\x15\0' >table/part-0 && cp plain.log table
run env PATH="$RATEFIT_BUILD" ratefit audit table
has "Parquet without duckdb is an error, even in a folder" "$status $stderr" \
	"2 ratefit: table/part-0: it is a Parquet file, and reading one needs the duckdb program"

mkdir -p job/_temporary && sed 1,30d plain.log >job/part-0 && head -n 30 plain.log >job/_temporary/part-1
touch job/_SUCCESS job/.part-0.crc "job/day=1_\$folder\$" && tar -cf job.tar job
is "what a job leaves beside its files is not read" \
	"$({ figures job && figures job/* && figures job.tar; } | grep -cxF '[200,0,[]]')" 3
has "... unless it alone is named" "$(figures job/_temporary)" '[30,0'
for sign in "_delta_log|a Delta" ".hoodie|a Hudi" "00001-a.metadata.json|an Iceberg"; do
	touch "job/${sign%|*}" && tar -cf job.tar job
	refused "${sign#*|} table" "job: it is ${sign#*|} table" audit job
	refused "... by its parts" "job: it is ${sign#*|} table" audit job/part-0 "job/${sign%|*}"
	refused "... in a tar" "job.tar: it is ${sign#*|} table" audit job.tar
	rm "job/${sign%|*}"
done
finish
