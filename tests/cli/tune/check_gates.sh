#!/usr/bin/env bash
# Plans that must not pass, although few of all the requests seem to be refused.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

review() {
	run ratefit check "$@" --json --quiet
	jq --argjson status "$status" '.status = $status' <<<"$stdout"
}

# A call a minute for ten hours, and ten exports at once. Other callers export once, so the limit's utilization is low.
awk 'BEGIN { print "time,api_key,path,status"
	for (i = 0; i < 600; i++) print 1793491200 + i * 60 ".001,acme,/v1/x,200"
	for (i = 0; i < 10; i++) print "1793500000.00" i ",acme,/v1/exports,200"
	for (i = 0; i < 400; i++) print 1793491200 + i * 90 ".002,k" i ",/v1/exports,200" }' >exports.csv
printf '%s\n' 'routes: {exports: {path: /v1/exports}}' \
	'limits: [{name: exports, rate: 1/min, burst: 1, routes: [exports]}, {name: all, rate: 100/s, pinned: true}]' >exports.yaml
has_values "a limit on one route is judged among the requests that it sees" "$(review exports.csv --policy exports.yaml)" \
	.status 1 '.failures[] | [.caller, .limit, .worst_refused, .worst_requests]' '["acme","exports",9,10]'
has "and is named" "$(ratefit check exports.csv --policy exports.yaml --quiet)" \
	"acme: the limit 'exports' refused 9 of the 10 requests that it saw"
sed 's/burst: 1,/burst: 9,/' exports.yaml >nine.yaml
has_values "min_requests allows for one of ten" "$(review exports.csv --policy nine.yaml)" .status 0 .refused 1
sed 's/routes: \[exports\]/routes: [exports], per: all/' exports.yaml >shared.yaml
has_values "a shared limit too" "$(review exports.csv --policy shared.yaml)" '.failures[0].caller' acme
for policy in exports shared; do
	has_values "recommend fits to the same rule: $policy" \
		"$(ratefit recommend exports.csv --policy $policy.yaml --margin 1 --json --quiet)" .passed true '[.fits[].fit.burst] | max' 10
done

# The same rule, counted by awk from each decision.
ratefit-generate --lines 20k --callers 60 --format csv >week.csv
echo '{routes: {writes: {method: [POST, PUT]}}, limits: [{rate: 20/h, burst: 2, routes: [writes]}]}' >writes.yaml
failing=$(ratefit simulate week.csv --policy writes.yaml --decisions - -o /dev/null --quiet | awk -F, '
	NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
	$at["method"] != "GET" { day = $at["caller"] " " substr($at["time"], 1, 10); seen[day]++; refused[day] += $at["verdict"] == "refused" }
	END { for (day in seen) if (20 * refused[day] > (seen[day] > 20 ? seen[day] : 20)) print day }' | cut -d' ' -f1 | sort | uniq -c)
is "each caller's failing days" "$(review week.csv --policy writes.yaml |
	jq -r '.callers[] | select(.failing_windows > 0) | .caller as $caller | range(.failing_windows) | $caller' | sort | uniq -c)" "$failing"

echo 'limits: [{rate: 100/s}]' >wide.yaml
# spoiled COUNT: 1,000 requests, and so many lines that are none.
spoiled() {
	awk -v count="$1" 'BEGIN { print "time,api_key"
		for (i = 0; i < 1000; i++) print 1793491200 + i * 7 ".5,k" i % 9
		for (i = 0; i < count; i++) print "never,k" i }'
}
spoiled 52 >few.csv && spoiled 53 >some.csv && spoiled 1500 >most.csv
has_values "52 of 1,053 lines may be unreadable" "$(review few.csv --policy wide.yaml)" .status 0
has_values "53 of 1,054 may not" "$(review some.csv --policy wide.yaml --junit out.xml)" .status 1 '.failures[].target' unreadable
has "in JUnit too" "$(<out.xml)" 'failures="1"'
has_values "unless the target is off" "$(review most.csv --policy wide.yaml --target unreadable=none)" .status 0
refused "recommend refuses a log that is mostly unreadable" "most.csv:1002: 1,500 of the 2,501 lines" recommend most.csv
ratefit recommend some.csv --write-policy accepted.yaml >/dev/null 2>&1
has "it writes the share that it accepted" "$(<accepted.yaml)" "unreadable: 6%"
succeeds "so that its policy passes" Passed check some.csv --policy accepted.yaml
ratefit recommend few.csv --write-policy clean.yaml >/dev/null 2>&1
lacks "and tightens nothing" "$(grep -v '#' clean.yaml)" unreadable
run ratefit recommend some.csv --target unreadable=5%
is "a target that was given stands" "$status" 1
ratefit recommend most.csv --target unreadable=none --write-policy off.yaml >/dev/null 2>&1
succeeds "none is written too" Passed check most.csv --policy off.yaml

# Each minute, a heavy caller asks for 13 calls of 1,000 tokens and gets 10. Light callers' calls cost 10.
tokens() {
	awk -v free="$1" 'BEGIN { print "time,api_key,path,status,total_tokens"
		for (minute = 0; minute < 20; minute++) {
			at = 1793491200 + minute * 60
			for (i = 0; i < 13; i++) print at + i ".5,heavy,/chat," (i < 10 ? "200,1000" : "429," free)
			for (i = 0; i < 40; i++) print at + i ".7,light" i ",/chat,200,10" } }'
}
echo '{limits: [fixed-window rate=10000/min cost=logged], targets: {utilization_p95: none}}' >tokens.yaml
for free in 0 ""; do
	tokens "$free" >tokens.csv
	has_values "a refused call that logs a cost of '$free' costs what its caller's others do" \
		"$(review tokens.csv --policy tokens.yaml)" .status 1 .refused 60 \
		'.input.warnings[] | select(.code == "estimated-cost") | .message | startswith("60 refused or failed requests")' true
done
sed 's/10000/12500/' tokens.yaml >more.yaml
has_values "... and not what other callers' do" "$(review tokens.csv --policy more.yaml)" .refused 20
has_values "sweep agrees" "$(ratefit sweep tokens.csv --cost logged --rate 1/day --burst 200k --json --quiet)" '.candidates[0].refused' 60
has_values "calibrate finds the token limit" "$(ratefit calibrate tokens.csv --json --quiet)" .agreement 1
sed 's/,200,/,,/' tokens.csv >failures-only.csv
has_values "a log that marks only failures is compared whole" \
	"$(ratefit calibrate failures-only.csv --limit 'fixed-window rate=1/h' --refused-status 429 --json --quiet)" \
	.compared 1060 .close false
sed '0,/heavy,.chat,429/s//new,\/chat,429/' tokens.csv >new.csv
echo 'limits: [fixed-window rate=9/min cost=logged only=new]' >nine-tokens.yaml
has_values "a caller with no admitted call gets its route's cost" "$(review new.csv --policy nine-tokens.yaml)" .refused 1

# One worker, a call a second, and two seconds each: 29 end within their deadline, 71 are lost, and none is refused.
awk 'BEGIN { print "time,api_key,duration_ms"; for (i = 0; i < 100; i++) print 1793491200 + i ".5,k,2000" }' >slow.csv
clients=(--clients 'fixed workers=1 deadline=30s')
has_values "requests that clients never get served" "$(review slow.csv --policy wide.yaml "${clients[@]}")" \
	.status 1 .refused 0 '.failures[] | [.target, .bound]' '["lost",0.05]'
has_values "follow the rejection share" "$(review slow.csv --policy wide.yaml "${clients[@]}" --target rejection=95%)" .status 0
has_values "unless lost is off" "$(review slow.csv --policy wide.yaml "${clients[@]}" --target lost=none)" .status 0

sampled() {
	awk -v rate="$1" 'BEGIN { print "time,api_key,sample_rate"; for (i = 0; i < 50; i++) print 1793491200 + i ".5,k," rate }'
}
sampled 10 >sampled.csv && sampled 1 >whole.csv
ratefit ingest sampled.csv --db sampled.db >/dev/null 2>&1
for input in sampled.csv sampled.db; do
	has_values "$input: audit warns" "$(ratefit audit $input --json --quiet)" '[.input.warnings[].code] | index("sampled") != null' true
	refused "check gives no verdict" "--field sample_rate=" check $input --policy wide.yaml
	refused "recommend no limit" "Peaks cannot be had from a sample" recommend $input
	refused "and report neither" "Peaks cannot be had from a sample" report $input --no-save --json
	succeeds "unless the role is emptied" Passed check $input --policy wide.yaml --field sample_rate=
done
succeeds "a rate of 1 is no sample" Passed check whole.csv --policy wide.yaml
for rate in 1/10 1:10 '1 in 10'; do
	sampled "$rate" >fraction.csv
	refused "$rate is a sample" "Peaks cannot be had from a sample" check fraction.csv --policy wide.yaml
done
awk 'BEGIN { for (i = 0; i < 9000; i++)
	printf "{\"time\": %d.5, \"api_key\": \"k\"%s}\n", 1793491200 + i, i < 8000 ? "" : ", \"sample_rate\": 10" }' >later.json
refused "so is a log that becomes one" "Peaks cannot be had from a sample" check later.json --policy wide.yaml

mkdir rotated
seq -f '192.0.2.1 - - [05/Mar/2025:10:00:%02.0f +0000] "GET /v1/a HTTP/1.1" 200 5' 5 >rotated/access.log.1
seq -f '05-Mar-2025_10h01m00s client:192.0.2.1 GET:/v1/a/%.0f=>200' 995 >rotated/access.log
seq -f '2025/03/05 10:01:00 [error] 7#7: *%.0f limiting requests, request: "GET /v1/a HTTP/1.1"' 500 >rotated/error.log
ratefit ingest rotated --db rotated.db >/dev/null 2>&1
for input in rotated rotated.db; do
	has_values "$input: a file of requests in an unknown format is unreadable, and an error log is not" \
		"$(review $input --policy wide.yaml)" .status 1 '.failures[0].target' unreadable .input.unreadable 995
done

{ echo time,api_key,status,total_tokens && seq -f '%.0f.5,k,429,0' 1793491200 1793491249; } >all-refused.csv
echo 'limits: [{rate: 10000/min, cost: logged}]' >cost.yaml
refused "no cost can be estimated if nothing was admitted" "every request was refused" check all-refused.csv --policy cost.yaml

finish
