#!/usr/bin/env bash
# ratefit why, on small logs whose episodes and remedies are worked out by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

key=sk_live_4eC39HqLyjWDarjtT1zdp7dc
other=sk_live_9zX81KmNopQRstuvW2abc3de
monday=1793613600 # 2026-11-02 10:00 UTC
head=time,api_key,org,plan,ip,method,path,status,duration

# calls KEY ORG PLAN SECONDS_FROM_MONDAY COUNT GAP [ADMITTED [PATH]]: those after the first ADMITTED are logged as 429.
calls() {
	awk -v OFS=, -v key="$1" -v org="$2" -v plan="$3" -v start=$((monday + $4)) -v count="$5" -v gap="$6" \
		-v admitted="${7:-$5}" -v path="${8:-}" 'BEGIN { for (i = 0; i < count; i++)
		print sprintf("%.3f", start + i * gap), key, org, plan, "192.0.2." length(org), "GET",
			path ? path : "/v1/items/" i, i < admitted ? 200 : 429, "0.450" }'
}
why() {
	ratefit why "$@" --json --quiet --field time=time:start
}
# remedies LOG CALLER LIMITS
remedies() {
	echo "limits: [$3]" >one.yaml
	why "$1" --caller "$2" --policy one.yaml |
		jq -r '[.remedies[] | "\(.kind): \([.limit, .other_limits // empty] | join("; "))"] | join(", ")'
}

{
	echo $head
	calls $key acme free -10800 5 0.001
	calls $key acme free -30 1 1
	calls $key acme free 0 20 0.1 6
	calls $key acme free 30 1 1
	calls $other globex free 86400 3 1
} >burst.csv
cat >limits.yaml <<END
tiers:
  free: {limits: [{name: free, rate: 60/min, burst: 5, exempt: [$other]}]}
  huge: {limits: [{rate: 6000/min, burst: 100}]}
  globex-plan: {limits: [{rate: 600/min, burst: 10}]}
  plus: {limits: [{rate: 120/min, burst: 10}]}
callers: callers.csv
END
printf '%s\n' api_key,name "$key,Acme Ltd" "$other,Globex" sk_live_00000000000000000000,Initech >callers.csv

# 20 calls in 1.9 s regain 1.9 tokens: 6 pass. They need a burst of 18.1, or 15 tokens in 1.9 s, or 15 s.
has_values "an episode and its least remedies" "$(why burst.csv --caller acme --policy limits.yaml)" \
	'.episodes[] | [.start, .end, .requests, .refused, .logged_refused, .limit]' \
	'["2026-11-02T10:00:00Z","2026-11-02T10:00:01.900000Z",20,14,14,"free"]' \
	'.remedies[].kind' 'burst rate tier pace' \
	'.remedies[].limit | [scan("rate=\\S+ burst=\\d+")][0]' \
	'rate=60/min burst=19 rate=474/min burst=5 rate=600/min burst=10 rate=60/min burst=5' \
	'.remedies[0, 1].round_limit | [scan("rate=\\S+ burst=\\d+")][0]' 'rate=60/min burst=20 rate=500/min burst=5' \
	'.remedies[2].tier' globex-plan '.remedies[3].wait_s' 13.1 \
	'.timeline[] | [.requests, .refused]' '[10,5] [10,9]' '.routes[] | [.route, .requests]' '["/v1/items/{id}",20]' \
	.retries.sent_again 0 .habit.is_habit false
has_values "with no policy, the log's refusals" "$(why burst.csv --caller acme)" \
	'.episodes[] | [.requests, .refused, .limit]' '[20,14,null]' .remedies '[]' .replayed false
has_values "a caller that was never refused" "$(why burst.csv --caller globex --policy limits.yaml)" \
	.episodes '[]' .remedies '[]' .requests 3

is "a second limit grows with the first" \
	"$(remedies burst.csv acme 'rate=60/min burst=5, sliding-log rate=10/min' | cut -d , -f 1)" \
	"burst: token-bucket rate=60/min burst=19; sliding-log rate=21/min"
has "costs count" "$(remedies burst.csv acme 'rate=60/min burst=15 cost=3')" "burst: token-bucket rate=60/min burst=59 "
# Of 5 tokens taken three hours before, 2 are still missing. One more goes 30 s before the 20 calls.
has "so does use long before the episode" "$(remedies burst.csv acme 'rate=1/h burst=5')" "rate=1/h burst=24,"
has "a cap needs room for the 5 calls that overlap" "$(remedies <(grep -v 17936028 burst.csv) acme 'concurrency max=2')" \
	"rate: concurrency max=5, pace: "
has "nginx's burst leaves out the request itself" \
	"$(echo 'limits: [nginx rate=60/min burst=4 nodelay]' >one.yaml && ratefit why burst.csv --caller acme --policy one.yaml 2>&1)" \
	"A burst of 20 (nginx's burst=19) in place of 5; the least is 19 (burst=18)"

# The two keys of acme use up its counters, and so does an org of the same length at the same address.
{
	echo $head
	calls first acme free 0 8 0.1
	calls third beta free 1 3 0.1
	calls second acme free 2 6 0.1
	calls fourth gamma free 2 9 0.1
} >shared.csv
has "an org's limit counts its other keys" "$(remedies shared.csv second 'sliding-log rate=10/min per=org')" \
	"rate: sliding-log rate=14/min per=org"
has "an address's limit counts other orgs" "$(remedies shared.csv acme 'sliding-log rate=10/min per=address')" \
	"rate: sliding-log rate=17/min per=address"
has "a limit for all counts everyone" "$(remedies shared.csv fourth 'sliding-log rate=10/min per=all')" \
	"rate: sliding-log rate=26/min per=all"

# Each Monday it sends one call over and over. It is on plus in the last week.
{
	echo $head
	calls sync acme free 0 20 0.1 6 /v1/export
	calls sync acme free 86400 2 1
	calls sync acme free 604800 30 0.1 7 /v1/export
	calls sync acme plus 1209600 20 0.1 13 /v1/export
} >weekly.csv
weekly=(weekly.csv --caller sync --policy limits.yaml)
has_values "the worst episode comes first, and each is on the tier of its time" "$(why "${weekly[@]}")" \
	'.episodes[].refused' '23 14 7' '.habit | [.is_habit, .episode_days, .active_days, .highest_peak]' '[true,3,4,2]' \
	'.retries | [.failed, .sent_again]' '[23,22]'
has_values "--at chooses another, whose remedy leaves the worst" "$(why "${weekly[@]}" --at '2026-11-02 10:00')" \
	.found_at true '.episodes[0].refused' 14 '.remedies[0].refused_left' $((30 - 21 + 7))
has_values "--at is in the time zone" "$(why "${weekly[@]}" --at '2026-11-16 11:00' --timezone Europe/Paris)" \
	.found_at true '.episodes[0].refused' 7 '.remedies[2].tier' globex-plan
succeeds "a habit has its time" "always a Monday" why "${weekly[@]}"
succeeds "a time with no episode gets the nearest" "Nothing was refused from 2026-11-03" why "${weekly[@]}" --at 2026-11-03
refused "a bad time" "--at: 'Tuesday' is not a time" why "${weekly[@]}" --at Tuesday

hash=$(printf %s $key | sha256sum)
for name in $key "sk_l…${hash:0:10}" "Acme Ltd (sk_l...${hash:0:10})" "fp-${hash:0:16}" ACME 'acme ltd'; do
	has_values "the name $name" "$(why burst.csv --caller "$name" --policy limits.yaml)" .caller $key
done
ratefit ingest burst.csv --db masked.db --mask-callers --field time=time:start >/dev/null 2>&1
has_values "a masked store is asked by the key" "$(ratefit why masked.db --caller $key --policy limits.yaml --json --quiet)" \
	.caller "fp-${hash:0:16}" .refused 14
refused "a near name is offered" "the nearest: acme" why burst.csv --caller acne
refused "a key is offered shortened" "the nearest: sk_l…${hash:0:10}" why burst.csv --caller "${key%?}x"
refused "a customer with no traffic" "has no request" why burst.csv --caller Initech --policy limits.yaml
refused "no name" "--caller NAME" why burst.csv

letter=$(ratefit why burst.csv --caller acme --policy limits.yaml --markdown 2>/dev/null)
has "the customer reads its episode" "$letter" "20 calls in 2 s, 14 (70%) refused by free's limit"
lacks_match "and no key, file or other customer" "$letter" "${key: -10}|${other: -10}|[Gg]lobex|\.csv|\.yaml|callers|ratefit"

sed 's/name: free/name: all-but-globex/' limits.yaml >named.yaml
letter=$(ratefit why burst.csv --caller acme --policy named.yaml --markdown 2>/dev/null)
has "a limit that is named after another customer" "$letter" "refused by free's limit '(withheld)'"
lacks "is withheld everywhere" "$letter" globex

printf 'caller,tier\nsync,plus\n' >today.csv
sed 's/^callers: .*/callers: today.csv/' limits.yaml >today.yaml
has_values "today's plan does not rewrite the past" "$(why weekly.csv --caller sync --policy today.yaml)" \
	'.episodes[].refused' '23 14 7'
has_values "--at takes a zone with no seconds" "$(why "${weekly[@]}" --at 2026-11-02T11:00+01:00)" .found_at true

printf 'time,user\n1793613600,ann\n1793613601,bob\n' >twins.csv
echo 'callers: people.csv' >twins.yaml
printf 'caller,name,email\nann,J. Smith,a@one.example\nbob,J. Smith,b@two.example\n' >people.csv
refused "two people of one name" "fits 2 callers" why twins.csv --caller 'J. Smith' --policy twins.yaml

sed -i 's/,Globex/,Acme Ltd/' callers.csv
refused "two orgs of one name" "of globex" why burst.csv --caller 'Acme Ltd' --policy limits.yaml

finish
