#!/usr/bin/env bash
# A pacing client holds each call back until every limit has room for it.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# sends NAME EXPECTED POLICY CLIENT: the second of each attempt, with an x if it is refused.
sends() {
	echo "$3" >policy.yaml
	ratefit simulate log.csv --policy policy.yaml --clients "$4" --decisions decisions.csv >/dev/null 2>errors
	is "$1" "$(awk -F, 'NR > 1 { split($1, clock, ":")
		printf "%s%d%s", (NR > 2 ? " " : ""), clock[2] * 60 + clock[3], ($6 == "refused" ? "x" : "") }' decisions.csv)" "$2"
}

tokens='rate=100/s burst=1000 cost=logged name=tpm'
both="limits: [rate=1/s burst=10 name=rpm, $tokens]"
log time,caller,cost,duration_ms '3*0.001,a,400,10000' 0.002,a,100,10000
sends "without pacing, the third call is refused" "0 0 0x 0" "$both" none
sends "it waits for 200 more tokens, and a small call waits behind it" "0 0 2 3" "$both" paced
sends "a bare reserve is in tokens, and leaves the requests alone" "0 1 5 6" "$both" 'paced reserve=300'
sends "as a reserve by cost does" "0 1 5 6" "$both" 'paced reserve=logged:300'
sends "a reserve by name" "0 1 2 3" "$both" 'paced reserve=rpm:9'
sends "a share is of each limit" "0 3 7 8" "$both" 'paced reserve=50%'
sends "a call that cannot wait makes way" "0 0 0" "$both" 'paced acquire_timeout=1s'

# The first two end at 10 s and leave 200 tokens. The third then owes 400, so the fourth needs 500.
sends "calls in flight count under a limit that charges at the end" "0 0 12 13" \
	"limits: [$tokens charge=completion]" paced
sends "one that waits for their end gives up in time" "0 0 5" "limits: [$tokens charge=completion]" \
	'paced acquire_timeout=5s'
# Each takes 900 on arrival. The second is covered at 8 s. At 10 s the first gives back 500, which makes 700.
sends "a limit's reserve is what a call needs, until it is settled" "0 8 12 18" "limits: [$tokens reserve=900]" paced

provider="providers: {p: {limits: [$tokens]}, q: {}}"
sends "a provider's limit is paced too" "0 0 2 3" "{$provider, chains: {default: [p, q]}}" paced
# The second reaches the provider at 0.5 s, and leaves 250. The third would follow it at 1 s, and be refused.
sends "calls that our limit holds count against the provider" "0 0 2 3" \
	"{limits: [leaky-bucket rate=2/s burst=10], $provider, chains: {default: [p]}}" paced

log time,caller,cost,duration_ms 0.001,a,600,1000 0.002,a,5000,1000 0.003,a,400,1000
sends "a call larger than the limit holds nothing up" "0 0x 0" "$both" paced
# It goes once the first has ended and been refilled. At 8 s it leaves a debt of 4,000.
sends "charged at the end, it waits until the limit is whole" "0 7 52" "limits: [$tokens charge=completion]" paced

log time,caller,prompt_tokens,response_cost '3*0.001,a,10,0.4'
spend='limits: [rate=0.1/s burst=1 cost=response_cost, rate=1000/s cost=prompt_tokens]'
sends "a reserve of money is exact" "0 1 5" "$spend" 'paced reserve=response_cost:0.25'
rejects "a bare number among two costs" "could be in response_cost or in prompt_tokens" \
	--policy policy.yaml --clients 'paced reserve=5'
rejects "a reserve for no limit" "unknown limit or cost 'tokens'" --policy policy.yaml --clients 'paced reserve=tokens:5'
rejects "a part of a request" "write a share with %" --limit rate=1/s --clients 'paced reserve=0.1'

# Answers come late where a hold has a second stage behind it, and each of them may change when the next call can go.
awk 'BEGIN { print "time,caller"; for (i = 0; i < 300; i++) printf "%.3f,a\n", 1772445600 + i * 0.2 + i * i % 17 / 100 }' >log.csv
losses() {
	printf '%s\n' 'limits: [nginx rate=3/s burst=20 delay=0, rate=2/s burst=3 stage=2]' 'clients: paced deadline=20s' "$@" >policy.yaml
	ratefit simulate log.csv --policy policy.yaml --json 2>/dev/null | jq -ce '.candidates[0] | [.lost, .refused, .attempts]'
}
is "a provider that refuses nothing changes nothing" "$(losses || echo failed)" "$(losses 'providers: {p: {}}')"

for seed in 1 2; do
	"$RATEFIT_SOURCE/tests/support/naive_pacing.py" $seed >expected
	ratefit simulate log.csv --policy policy.yaml --decisions decisions.csv >/dev/null 2>&1
	has "the shared limit refuses in the naive model" "$(<expected)" refused
	is "every attempt is the naive model's" "$(awk -F, 'NR > 1 { split($1, clock, ":")
		printf "%d,%s,%s\n", clock[2] * 60 + clock[3], $2, $6 }' decisions.csv)" "$(<expected)"
done
finish
