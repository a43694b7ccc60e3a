#!/usr/bin/env bash
# --where and --exclude, and audit --by: against awk, and alike on logs and stores.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

cat >small.csv <<'END'
time,api_key,ip,host,method,path,status,plan,user_agent,region
2026-11-12T08:59:59.999Z,alice,192.0.2.1,API.example.com:443,GET,/v1/users/17?page=2,200,Pro,"Mozilla/5.0 (KHTML, like Gecko)",eu
2026-11-12T09:00:00.000Z,alice,192.0.2.1,api.example.com,post,/v1/orders,502,pro,sdk/1,eu
2026-11-12T09:19:59.999Z,bob,2001:db8::7,api.example.com,GET,/v1/users/18/keys,429,free,sdk/2,us
2026-11-12T09:20:00.000Z,,10.0.0.5,app.example.com,GET,/healthz,200,,ELB-HealthChecker/2.0,
2026-11-13T00:30:00.000Z,carol,198.51.100.9,eu.app.example.com,GET,/static/a/b.js,404,free,Amazon CloudFront,us
END
region=(--field region=region)
ratefit ingest small.csv "${region[@]}" --db small.db >/dev/null 2>&1

# counts INPUT FLAG...: the requests that are kept, and those left out.
counts() {
	ratefit audit --json --quiet "$@" 2>&1 | jq -r '"\(.input.requests) \(.input.excluded)"'
}

printf 'time,api_key,ip\n1793491200,Bearer abcdef,2001:db8::a\n1793491201,k,192.0.2.1\n' >spellings.csv
ratefit ingest spellings.csv --db spellings.db --mask-callers >/dev/null 2>&1
for condition in caller=abcdef 'caller="Bearer abcdef"' address=2001:DB8:0::A; do
	is "$condition, in a log and a masked store" \
		"$(counts spellings.csv --exclude "$condition"), $(counts spellings.db --exclude "$condition")" "1 1, 1 1"
done

while IFS='|' read -r kept condition; do
	is "$condition" "$(counts small.csv "${region[@]}" --where "$condition"), $(counts small.db --where "$condition"), $(
		counts small.csv "${region[@]}" --exclude "$condition")" \
		"$kept $((5 - kept)), $kept $((5 - kept)), $((5 - kept)) $kept"
done <<'END'
3|host=api.example.com
3|host=API.Example.com:8443
1|host=*.app.example.com
4|host=api.example.com, app.example.com
2|path=/healthz,/static/*
1|path=/v1/users/{id}
2|path=/v1/users/*
1|path=*.js
1|route=/v1/users/{id}/keys
1|method=POST
1|status=5xx
2|status=4xx
3|status=200,40x
1|verdict=refused
2|tier=PRO
1|tier=""
1|agent=ELB-*
1|agent=Amazon CloudFront
1|agent="*KHTML, like*"
1|address=10.0.0.0/8
1|address=2001:DB8:0::/32
3|address=192.0.2.1,198.51.100.0/24
2|caller=alice
1|caller=10.0.0.0/8
2|caller=fp-2bd806c97f0e00af
2|region=eu
2|time=2026-11-12T09:00/20min
2|time=2026-11-12 09:00/2026-11-12 09:20
4|time=2026-11-12
1|host=api.example.com status=2xx
1|agent=Amazon CloudFront status=404
END

is "several --where keep what meets any" "$(counts small.csv --where caller=bob --where caller=carol)" "2 3"
is "--exclude has the last word" "$(counts small.csv --exclude status=5xx --where caller=alice)" "1 4"
is "a time is in --timezone" "$(counts small.csv --timezone America/New_York --where time=2026-11-12)" "5 0"
is "masking hides no network" "$(counts small.csv --mask-callers --where address=10.0.0.0/8), $(
	counts small.db --mask-callers --where address=10.0.0.0/8)" "1 4, 1 4"
is "query" "$(ratefit query small.db 'SELECT host, count(*) FROM requests GROUP BY 1' --csv --exclude caller=bob |
	sed 1d | paste -sd' ')" "api.example.com,2 app.example.com,1 eu.app.example.com,1"

echo 'input: {where: [host=api.example.com], exclude: status=5xx}' >policy.yaml
is "a policy's filter" "$(counts small.csv --policy policy.yaml)" "2 3"
is "an --exclude adds to it" "$(counts small.csv --policy policy.yaml --exclude caller=bob)" "1 4"
is "a --where replaces its own" "$(counts small.csv --policy policy.yaml --where host=app.example.com)" "1 4"
ratefit ingest small.csv --policy policy.yaml --db all.db >/dev/null 2>&1
is "ingest keeps everything" "$(counts all.db), $(counts all.db --policy policy.yaml)" "5 0, 2 3"
has "and says so of a flag" "$(ratefit ingest small.csv --exclude caller=bob --db all.db 2>&1)" "keeps every request"
ratefit recommend small.csv --exclude caller=carol --mask-callers --write-policy masked.yaml >/dev/null 2>&1
lacks "a masked policy names no caller in its filter" "$(<masked.yaml)" carol
is "and still leaves it out" "$(counts small.csv --policy masked.yaml)" "4 1"

echo 'limits: [rate=1/s]' | cat policy.yaml - >limits.yaml
exported=$(ratefit export nginx --policy limits.yaml 2>&1)
has "an export says where its limits belong" "$exported" "where: host=api.example.com\` is not enforced"
lacks "but nothing of the past" "$exported" 5xx

ratefit ingest small.csv --mask-callers --db masked.db >/dev/null 2>&1
is "a masked store knows a caller by its name" "$(counts masked.db --where caller=alice)" "2 3"
lacks "and does not repeat that name" "$(ratefit audit masked.db --exclude caller=carol 2>&1)" carol
sed s/carol/zebra7crossing/ small.csv >keys.csv
ratefit check keys.csv --exclude caller=zebra7crossing --policy policy.yaml -o page.md >/dev/null 2>&1
ratefit report keys.csv --exclude caller=zebra7crossing -o page.html >/dev/null 2>&1
lacks "a key in a condition is shortened like any other" "$(cat page.md page.html)" zebra7crossing
digits=$(printf zebra7crossing | sha256sum | cut -c 1-10)
is "a shortened key stands for its caller" "$(counts keys.csv --where "caller=zeb…$digits")" "1 4"
is "... with three dots, beside a name" "$(counts keys.csv --exclude "caller=bob,zeb...$digits")" "3 2"
digits=$(printf alice | sha256sum | cut -c 1-10)
is "... in a store, masked or not" \
	"$(counts small.db --exclude "caller=a…$digits"), $(counts masked.db --exclude "caller=a…$digits")" "3 2, 3 2"
refused "a masked store knows no network" "the store is masked" audit masked.db --exclude address=10.0.0.0/8
refused "a role that the log lacks" "needs each request's org" audit small.csv --exclude org=acme
refused "... in a store" "needs each request's org" audit small.db --exclude org=acme
refused "... in a query" "needs each request's org" query small.db top-callers --where org=acme
refused "a mistyped role" "did you mean host?" audit small.csv --where hots=a
refused "nothing is left" "no request is left of 5 after --where host=a.example" audit small.csv --where host=a.example
for mistake in "healthz|is not ROLE=VALUE" "host!=a|under exclude" "host=|empty value" "status=50|not a status" \
	"host=a,path=/b|comma between two terms" 'agent="a|not closed' "time=2026-11-12T09:00|has no end" \
	"address=10.0.0/8|not a network" "path=/a?b=1|has a query" "cost=1|cannot be chosen by their cost" \
	"host=https://a.example|not a host"; do
	refused "--where ${mistake%|*}" "${mistake#*|}" audit small.csv --where "${mistake%|*}"
done
printf 'input:\n  exclude:\n    - status=bad\n' >bad.yaml
refused "a policy's mistake has its line" "bad.yaml:3: 'bad' is not a status" audit small.csv --policy bad.yaml

codes() {
	ratefit audit --json --quiet "$@" | jq -r '[.input.warnings[].code] | join(" ") | "[\(.)]"'
}
has "a condition that matches nothing" "$(ratefit audit small.csv --exclude path=/helthz 2>&1)" \
	"--exclude path=/helthz matches no request"
lacks "one that matches does not" "$(codes small.csv --exclude path=/healthz)" unmatched-filter
printf 'time,api_key\n2026-11-12T10:00:00.5Z,dave\n' >no-host.csv
has "a log with no host among others" "$(codes small.csv no-host.csv --where host=api.example.com)" partly-logged
lacks "refusals that are left out are no sign of a limit" "$(codes small.csv --exclude status=429)" already-throttled

ratefit-generate --lines 40k --callers 100 --burst 20 >week.log
chosen=(--where host=api.example.com --exclude path=/healthz --exclude status=5xx)
awk '/ host=api.example.com / && $7 != "/healthz" && $9 < 500' week.log >by-hand.log
figures() {
	ratefit "$@" --json --quiet | jq -c '.input |= {requests, first, last}'
}
same_output "audit equals that of a log cut by hand" "$(figures audit week.log "${chosen[@]}")" "$(figures audit by-hand.log)"
limit=(--limit 'token-bucket rate=1/s burst=10 per=all')
same_output "so does a replay, spilling" "$(figures simulate week.log "${chosen[@]}" "${limit[@]}" --memory 1M --threads 3)" \
	"$(figures simulate by-hand.log "${limit[@]}")"
ratefit ingest week.log --db week.db >/dev/null 2>&1
same_output "a store gives all that its log does" "$(ratefit audit week.db "${chosen[@]}" --json --quiet)" \
	"$(ratefit audit week.log "${chosen[@]}" --json --quiet)"
head -n 30000 week.log >first.log && tail -n +20001 week.log >second.log
is "exports that overlap: each health check counts once" "$(counts first.log second.log --where path=/healthz)" \
	"$(grep -c healthz week.log) $(grep -vc healthz week.log)"

grep -v '04/Nov' week.log >holed.log
has "a missing day is a gap" "$(codes holed.log)" gap
lacks "unless it is excluded" "$(codes holed.log --exclude time=2026-11-04)" gap
lacks "an excluded day is none" "$(codes week.log --exclude time=2026-11-05/26h)" gap
has "another day's stays" "$(codes holed.log --exclude time=2026-11-06)" gap
has "the callers that are left decide a warning" "$(codes week.log --where host=app.example.com)" keyed-by-address

hints() {
	ratefit audit --json --quiet "$@" | jq -r '[.suggested_filters[] | "\(.flag) \(.condition)"] | "[\(join(" "))]"'
}
is "audit suggests a host and the health checks" "$(hints week.log) $(hints week.db)" \
	"[--where host=api.example.com --exclude path=/healthz] [--where host=api.example.com --exclude path=/healthz]"
succeeds "and prints the flag" "To leave them out: --exclude path=/healthz" audit week.log
is "but not once they are gone" "$(hints week.log "${chosen[@]}") $(hints by-hand.log)" "[] []"
is "by whatever condition" "$(hints week.log --where host=api.example.com --exclude address=10.0.0.0/8)" "[]"
sed 's|/healthz|/|; s/host=[a-z]*/host=api/' week.log >root.log
is "a health check is known by its agent too" "$(hints root.log)" "[--exclude agent=ELB-HealthChecker*]"
sed 's|/healthz|/v1/jobs/7/ready|; s/ELB-HealthChecker/sdk/; s/host=[a-z]*/host=api/' week.log >own.log
is "a path of the API's own is none" "$(hints own.log)" "[]"

by() {
	ratefit audit "$@" --json --quiet | jq -r '[.breakdown[] | "\(.value):\(.requests):\(.callers):\(.logged_refused)"] | join(" ")'
}
is "--by host" "$(by small.csv --by host)" "api.example.com:3:2:1 app.example.com:1:1:0 eu.app.example.com:1:1:0"
is "--by tier, with those that have none" "$(by small.db --by tier)" "free:2:2:1 null:1:1:0 Pro:1:1:0 pro:1:1:0"
# Hosts of one length, with the same first and last letter, meet in the table of a batch's recent values.
awk 'BEGIN { print "time,caller,status,host"; split("a1.test a2.test a1.test A1.test http://a3.test/ -", hosts)
	for (i = 0; i < 600; i++) print 1772445600 + 60 * i ",c," (i % 3 ? 200 : 404) "," hosts[1 + i % 6] }' >alike.csv
is "hosts that look alike stay apart" "$(by alike.csv --by host | tr ' ' '\n' | grep '^a' | paste -sd ' ')" \
	"a1.test:300:1:0 a2.test:100:1:0 a3.test:100:1:0"
cut -d, -f1-3 alike.csv >statuses.csv
is "--by status, which an audit's own pass leaves out" "$(by statuses.csv --by status)" "200:400:1:0 404:200:1:0"
is "--by status" "$(by small.csv --by status --where host=api.example.com)" "200:1:1:0 429:1:1:1 502:1:1:0"
is "--by a role of one's own" "$(by small.csv --by region "${region[@]}")" "eu:2:1:0 us:2:2:1 null:1:1:0"
is "--by route, as CSV, with one caller's peak" "$(ratefit audit week.log --by route --csv --quiet | grep ^/healthz | cut -d, -f2,4,5)" \
	"$(grep -c healthz week.log),1,1"
refused "--by a role that the log lacks" "the log gives no org" audit small.csv --by org
refused "--by a mistyped one" "did you mean host?" audit small.csv --by hots

zcat "$DATA/store/version-1-hosts.db.gz" >old.db
is "a host that format 1 kept as the user's own field" "$(by old.db --by host)" "api.example.com:2:2:null app.example.com:1:1:null"
is "... is filtered, with the flag that it was ingested with" "$(counts old.db --field host=site --where host=api.example.com)" "2 1"
cp "$DATA/store/version-1.db" hostless.db
refused "a store of format 1 with no hosts" "ingest the logs again" audit hostless.db --where host=api.example.com
printf 'time,api_key\n2026-10-05T10:00:00.5Z,dave\n' >october.csv
ratefit ingest october.csv --db all.db >/dev/null 2>&1
has_values "an earlier month with no hosts stops no report" \
	"$(ratefit report all.db --month 2026-11 --policy limits.yaml --no-save --json --quiet)" '.trend.omissions | length' 1

finish
