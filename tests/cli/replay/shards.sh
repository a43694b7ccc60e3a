#!/usr/bin/env bash
# The plumbing commands, driven by hand: no Spark is needed to hold them to the results of one machine.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/shards.bash
. "$RATEFIT_SOURCE/tests/support/shards.bash"

mkdir logs
ratefit-generate --format csv --lines 6k --callers 40 --days 3 --burst 25 >whole.csv
# An org for each caller, in two files, and a copy of the first as it was earlier.
awk 'NR == 1 { print $0 ",org"; next } { split($0, field, /key-/); print $0 ",org-" field[2] % 7 }' whole.csv >orgs.csv
head -n 4000 orgs.csv >logs/a.csv
sed '2,4000d' orgs.csv | gzip >logs/b.csv.gz
head -n 1000 orgs.csv >earlier.csv
cat "$RATEFIT_SOURCE/tests/bench/three-tiers.yaml" >limits.yaml

same audit audit logs
same "audit of content that comes twice" audit logs earlier.csv
mkdir untidy && cp logs/a.csv untidy && echo "These are the logs of May." >untidy/README && : >untidy/_SUCCESS
echo broken >>untidy/a.csv && sed -n '1p;4500,4600p' orgs.csv | sed 's/key-/z-/; 9s/.*/broken/' >untidy/z.csv
tar -czf untidy/more.tgz -C logs b.csv.gz
same "audit of a folder that holds other files too" audit untidy
sed -n '1p;3990,4300p' orgs.csv >export.csv
same "audit of exports that overlap" audit logs export.csv
{ cat logs/a.csv && sed 1d export.csv; } >joined.csv
same "audit of such exports in one file" audit joined.csv
for side in inbound outbound; do
	awk -v side=$side 'NR == 1 { print $0 ",upstream_cluster,request_id"; next }
		{ print $0 "," side "|80||," NR }' orgs.csv >$side.csv
done
same "audit of a mesh's two sides" audit inbound.csv outbound.csv
is "... which are one" "$(jq '.input.requests == .input.duplicates' <<<"$stdout")" true
same "a span of time" audit logs --since 2026-11-03 --until 2026-11-04 --mask-callers
same "chosen traffic" audit logs export.csv --where host=api.example.com --exclude path=/healthz --exclude agent=none --by route
same "a filter that leaves nothing of one file" audit logs --where time=2026-11-04
awk -F, 'BEGIN { print "time,caller,model,status,prompt_tokens,response_cost"
	for (i = 0; i < 300; i++)
		printf "%.1f,c%d,gpt-%d,%d,%d,%.6f\n", 1800000000 + i * i / 99, i % 7, i % 2, i % 9 ? 200 : 429, i % 9 * i, i % 9 / 7e3 }' >tokens.csv
same "the peaks of tokens and dollars" audit tokens.csv
same "a limit on dollars" simulate tokens.csv --limit 'fixed-window rate=0.002/min cost=response_cost'
echo '{routes: {zero: {model: gpt-0}}, costs: {usd: {routes: {zero: {response_cost: 1}}}}, limits: [{rate: 1/min, cost: usd}]}' >unpriced.yaml
run sharded simulate tokens.csv --policy unpriced.yaml
has "a shard that meets a call with no price fails" "$stderr" "has no weights"
same sweep sweep logs --rate 10/min,1/s --burst 5,20
same "simulate with clients" simulate logs --policy limits.yaml --clients 'backoff attempts=3 jitter=full'
same "a limit by org" simulate logs --limit 'token-bucket rate=20/min burst=15 per=org'
same check check logs --policy limits.yaml --growth 1.5
echo 'limits: [token-bucket rate=20/min burst=15]' >roomy.yaml
echo 'limits: [token-bucket rate=10/min burst=6]' >tight.yaml
same "a change in steps" check logs --policy tight.yaml --baseline roomy.yaml --fail-on new --steps 2
# Only its method shows that this call is repeated, and only its path that the other walks through ids.
awk 'BEGIN { print "time,caller,method,path,status"
	for (i = 0; i < 60; i++) printf "%.1f,storm,GET,/v1/jobs,%d\n", 1793700000 + i / 2, i % 2 ? 200 : 429
	for (i = 0; i < 3000; i++) printf "%d,walker,GET,/v1/items/%d,200\n", 1793700100 + i, i }' >abuse.csv
same recommend recommend logs abuse.csv --quota 3 --forecast 60
has "... which sees the storm" "$stdout" '"storm"'
same "recommend with a policy" recommend logs --policy limits.yaml

run sharded audit earlier.csv --field caller=none
has "an error has the user's name for the file" "$stderr" "ratefit: earlier.csv: --field"
run sharded simulate logs --limit 'token-bucket rate=1/s burst=5 per=all'
has "a limit shared by all is refused" "$status $stderr" "2 ratefit: the policy cannot be split"

ratefit shard-merge job --next next -- simulate logs --policy limits.yaml
next_step
ratefit shard-merge job --next next --parts parts
next_step
cp job job.before
cp parts/1 parts/again
run ratefit shard-merge job --parts parts
cp job job.twice && cp job.before job && rm parts/again
run ratefit shard-merge job --parts parts
is "a task that ran twice changes nothing" "$([ -s job ] && cmp job.twice job && echo same)" same
run ratefit shard-merge job --parts parts
has "a partial result of another step is refused" "$status $stderr" "fingerprint differs"

cp job.before job && mv parts/1 kept
run ratefit shard-merge job --parts parts
has "a missing shard is refused" "$status $stderr" "2 ratefit: shard 1 of 3 is missing"
head -c -1 kept >parts/1
run ratefit shard-merge job --parts parts
has "a cut partial result is refused" "$stderr" "damaged or cut short"
run ratefit shard-run job --shard 1 blocks/1 blocks/1 -o partial
has "repeated blocks are refused" "$stderr" "missing, repeated"
cp kept parts/1 && sed -i 's/burst: 60/burst: 61/' limits.yaml
run ratefit shard-merge job --parts parts
has "a changed policy is refused" "$stderr" "policy has changed"
finish
