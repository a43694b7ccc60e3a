#!/usr/bin/env bash
# The whole path, from a client through our limits and our limiter to a provider. Every figure is worked out by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# policy LINE...: writes policy.yaml. Its chain is a and then b, unless a line gives `chains`.
policy() {
	printf '%s\n' "$@" >policy.yaml
	grep -q '^chains' policy.yaml || echo "chains: {default: [a$(grep -q ' b: ' policy.yaml && echo ', b')]}" >>policy.yaml
}

# gives NAME FILTER EXPECTED OPTION...
gives() {
	is "$1" "$(figures "$2" --policy policy.yaml "${@:4}")" "$3"
}

# calls: the second, verdict, provider, layer and status of each line of --decisions.
calls() {
	ratefit simulate log.csv --policy policy.yaml --decisions decisions.csv >/dev/null 2>&1
	awk -F, 'NR > 1 { printf "%s%d:%s:%s:%s:%s", (NR > 2 ? " " : ""), substr($1, 15, 2) * 60 + substr($1, 18, 2), $6, $12, $14, $15 }' decisions.csv
}

columns=time,caller,duration_ms,tokens
from_start=1970-01-01T00:00:00

# Our limits come first.
log $columns '2*0.001,ann,1000,9000'
policy 'limits: [rate=1000/min burst=1000 cost=tokens]' 'providers: {a: {}}'
gives "a request with a chain meets our limits" '.refused, .lost, .calls, .layers[1][]' "2 2 0 limits 2 2"
policy 'limits: [fixed-window rate=1/10s]' 'providers: {a: {}}' 'clients: retry-after'
is "the client retries our refusal" "$(calls)" "0:admitted:a:provider: 0:refused::limits:429 10:admitted:a:provider:"
gives "and its wait is part of the latency" '.attempts, .latency_p50_s, .latency_max_s, .queue_max_s' "3 1 11 0"
policy 'limits: [fixed-window rate=2/min]' 'providers: {a: {failures: 100%}, b: {}}'
gives "our limits are charged once for two providers" '.refused, .calls, .limits[0].requests' "0 4 2"

# The first request is refused by a, waits 11 s, and is served until 12 s. Our slot is held all that time.
log $columns 0.001,bob,1,1 0.002,ann,1000,1 11.5,ann,1000,1 12.002,ann,1000,1
policy 'limits: [concurrency max=1]' 'providers: {a: {limits: [fixed-window rate=1/10s]}}'
gives "our slot is held until the chain ends" '.limits[0].refused, .lost, .providers[0].served' "1 1 3"

# 80 are reserved at 0 s. The chain fails at 2 s and gives them back, so only the request at 1 s is refused.
log $columns 0.001,ann,2000,50 1,ann,2000,50 3,ann,2000,50
policy 'limits: [fixed-window rate=100/min cost=tokens reserve=80]' 'providers: {a: {failures: 100%}}'
is "a reserve is settled when the chain ends" "$(calls)" "0:failed:a:provider:502 1:refused::limits:429 3:failed:a:provider:502"

# The rejection target counts what reaches the client.
log $columns '30*0.001,ann,1000,1'
policy 'providers: {a: {limits: [fixed-window rate=10/min], retries: 0}, b: {}}'
gives "a refusal that is made good fails nobody" '.refused, .callers_failing, .providers[0].refused' "0 0 20"
run ratefit check log.csv --policy policy.yaml
is "and check passes" "$status" 0
policy 'providers: {a: {limits: [fixed-window rate=10/min], retries: 0}}'
gives "one that is not does" '.refused_requests, .callers_failing, .layers[3][]' "20 1 provider 20 20"
gives "the client obeys the last Retry-After" '.attempts, .lost, .latency_max_s' "60 0 121" --clients openai

log $columns '30*0.001,ann,1000,1'
policy 'limits: [{name: team, rate: 29/min, burst: 29}]' 'targets: {utilization_p95: none, rejection: 100%, lost: 5%}' \
	'providers: {a: {limits: [fixed-window rate=10/min], retries: 0}}'
run ratefit report log.csv --policy policy.yaml -o report.json
is "the report blames no limit of ours for what a provider loses" "$(grep -c '"raise"' report.json)" 0

# Three workers share a budget of 6 a minute. In the outage each admits 6, and the provider refuses 12 of the 18.
log $columns '30*0.001,ann,1000,1'
outage=(--replicas 3 --outage "$from_start/10min")
budget='[fixed-window rate=6/min]'
figures='.providers[0] | .served, .refused, .own_refused'
for limiter in "own_limits: $budget" "acquire_timeout: 5s"; do
	policy "providers: {a: {limits: $budget, $limiter, retries: 0}}"
	gives "$limiter, shared" "$figures" "6 0 24" --replicas 3 --counters shared
	gives "$limiter, falling back to each worker" "$figures" "6 12 12" "${outage[@]}" --on-outage local
	gives "$limiter, failing open" "$figures" "6 24 0" "${outage[@]}" --on-outage open
	gives "$limiter, failing closed" "$figures" "0 0 30" "${outage[@]}" --on-outage closed
done
gives "a closed outage refuses in the layer that it stops" '.limits[] | select(.refused > 0) | .layer, .requests, .refused' \
	"own_limits 30 30" "${outage[@]}" --on-outage closed
run ratefit simulate log.csv --policy policy.yaml "${outage[@]}" --on-outage local
has "the text names the layers" "$stdout" "Your limiters for providers refuse 12 calls, and the providers refuse 12 calls."
has "and what the outage changes" "$stdout" "With shared counters that never fail, the providers would refuse no call"
policy "providers: {a: {limits: $budget}}"
run ratefit simulate log.csv --policy policy.yaml "${outage[@]}" --on-outage local
has "an outage needs a limiter of ours to act on" "$stdout" "only the real limits of a"
policy "providers: {a: {limits: [concurrency max=4], own_limits: [concurrency max=2], counters: local, retries: 0}}"
# The first four calls fill the provider, and one worker. That one refuses its other 8, and the two others send their 18.
gives "a cap in each process" "$figures" "4 18 8" --replicas 3 --counters shared
run ratefit explain --policy policy.yaml --replicas 3 --json
has_values "replicas multiply our limiter, and not the provider's limit" "$stdout" '[.. | .in_flight? | numbers]|join(" ")' "4 6"

# 6 pass at once. At 10 s the store goes down, and the other 18 of the queue find new buckets.
log $columns '24*0.001,ann,1000,1'
policy "providers: {a: {own_limits: $budget, acquire_timeout: 30s}}"
gives "an outage reaches the calls that wait" '.lost, .queue_max_s' "0 9.999" \
	--replicas 3 --outage 1970-01-01T00:00:10/1min --on-outage local

log time,caller,path,duration_ms '2*0.001,ann,/big,1000' 1,ann,/small,1000
policy 'routes: {big: {path: /big}}' 'providers: {a: {own_limits: [fixed-window rate=1/min routes=big], acquire_timeout: 2min}}'
is "a call passes those that wait for other counters" "$(calls)" "0:admitted:a:provider: 1:admitted:a:provider: 60:admitted:a:provider:"
log $columns '3*0.001,ann,1000,1'
policy 'providers: {a: {own_limits: [concurrency max=1, fixed-window rate=2/min], acquire_timeout: 2min, queue_for: concurrency}}'
is "queueing for slots only" "$(calls)" "0:admitted:a:provider: 1:admitted:a:provider: 1:refused:a:own_limits:429"

# A call hangs for an hour. At 10 s its worker goes to the request that has waited since 5 s.
log $columns 0.001,ann,3600000,1 5.001,ann,1000,1
for providers in 'providers: {a: {}}' 'chains: {}'; do
	policy "$providers" 'clients: none workers=1 deadline=10s' 'targets: {queue_max: 4s, latency_p95: 6s}'
	gives "a deadline frees its worker ($providers)" '.lost, .clients.lost_past_deadline, .queue_max_s, .latency_max_s' "1 1 5 6"
	run ratefit check log.csv --policy policy.yaml --json
	has_values "targets bound the queue and the latency" "$stdout" \
		'.targets[] | select(.target | test("queue|latency")) | .passed' "false true"
done
log $columns 0.001,bob,3600000,1 0.002,ann,1000,1 20,ann,1000,1
policy 'providers: {a: {own_limits: [concurrency max=1], acquire_timeout: 1h}}' \
	'clients: [{caller: ann, model: none, deadline: 5s}]'
gives "a deadline ends the wait at our limiter" '.queue_max_s, .layers[2].lost, .calls' "5 2 1"
log time,caller 0.001,ann
policy 'providers: {a: {}}' 'targets: {latency_p95: 1s}'
gives "with no durations there is no latency" '.latency_p95_s' null
policy 'providers: {a: {duration: 2s, own_limits: [concurrency max=1]}}'
gives "unless the provider gives one" '.latency_p95_s' 2
policy 'providers: {a: {duration: 2x}}'
rejects "a factor needs durations" "the provider 'a' needs" --policy policy.yaml

policy 'providers: {a: {timeout: 1s}}'
rejects "and so does a timeout" "the \`timeout\` of the provider 'a' needs each call's duration" --policy policy.yaml
policy 'providers: {a: {timeout: 1s, duration: 2s}}'
gives "unless the provider gives them" '.providers[0].timeouts' 1
policy 'providers: {a: {}}' 'clients: none deadline=1s'
rejects "and a deadline with nothing else to bound" "needs each request's duration" --policy policy.yaml
log time,caller '2*0.001,ann'
run ratefit simulate log.csv --limit 'rate=1/10s burst=1' --clients 'retry-after deadline=10s' --clients 'retry-after deadline=9s' --json
has_values "one that bounds retries works, up to its last instant" "$stdout" '[.candidates[].lost] | join(" ")' "0 1" \
	'[.input.warnings[] | select(.code == "no-durations")] | length' 1

# The second request could be sent again at 60 s, which is its deadline. The third would then find no tokens.
log $columns 0.001,ann,1000,600 2.001,ann,1000,600 62.001,ann,1000,600
tokens='[rate=600/min burst=600 cost=tokens]'
for limits in "limits: $tokens, chains: {}" "providers: {a: {limits: $tokens}}" \
	"providers: {a: {limits: $tokens, retries: 1}}" "providers: {a: {limits: $tokens, acquire_timeout: 58s}}"; do
	echo "{$limits, clients: retry-after deadline=58s}" >policy.yaml
	gives "nothing is sent at its deadline ($limits)" '.lost, .refused_requests < 2' "1 true"
done

# A call hangs for an hour, and is given up at 10 s.
log $columns 0.001,ann,3600000,1 9,ann,1000,1 10.001,ann,1000,1
for providers in 'providers: {a: {}}' 'chains: {}'; do
	policy "$providers" 'clients: none deadline=10s' 'limits: [concurrency max=1]'
	gives "a deadline frees our slot ($providers)" '.refused, .lost' "1 2"
done
policy 'providers: {a: {limits: [concurrency max=1]}}' 'clients: none deadline=10s'
gives "but not the provider's" '.refused, .lost' "2 3"
# The second request would be held until 10 s. It is given up at 5 s, and leaves the day's second request to the third.
log $columns '2*0.001,ann,1,1' 30,ann,1,1
policy 'chains: {}' 'clients: none deadline=5s' 'limits: [nginx rate=6/min burst=1, fixed-window rate=2/day stage=2]'
gives "a request that is given up in a hold meets no later stage" '.refused, .lost' "0 1"

# The second request is refused, and told to wait 100 ms, or a second.
log $columns '2*0.001,ann,1000,1'
policy 'providers: {a: {limits: [{rate: 10/s, burst: 1, retry_after_ms: true}]}}'
gives "with one provider, only the client retries" '.attempts, .calls, .lost, .latency_max_s' "3 3 0 1.1 2 2 1 1" --clients openai --clients none
gives "with no client, the chain does" '.attempts, .calls, .latency_max_s' "2 3 3"
echo 'clients: openai' >>policy.yaml
run ratefit export litellm --policy policy.yaml
has "and an export adds no retry to the client's" "$stdout" "num_retries: 0"

log time,caller,path 0.001,a,/x 0.002,bob,/x
echo 'providers: {api: {limits: [rate=1/h burst=1]}}' >policy.yaml
gives "a sole provider needs no chain" '.calls, .lost' "2 1"
echo 'providers: {a: {limits: [rate=1/h burst=1]}}' >policy.yaml
gives "but takes only the caller of its name, if there is one" '.calls, .lost' "1 0"
for unreached in 'providers: {p: {}, q: {}}' '{routes: {y: {path: /y}}, providers: {p: {}}, chains: {y: [p]}}'; do
	echo "$unreached" >policy.yaml
	for command in simulate check recommend; do
		refused "$command needs a request to reach a provider" "chains: {default: [p]}" $command log.csv --policy policy.yaml
	done
done

# Providers that misbehave. A call costs 100 tokens at 0.01 at a, and at 0.025 at b.
log $columns 0.001,ann,2000,100
costs='costs: {cheap: {tokens: 0.01}, dear: {tokens: 0.025}}'
b='b: {price: dear, duration: {base: 500ms, each: 10ms, cost: tokens}}'
bill='.latency_max_s, .price, .price_unserved'
incident() { echo "incidents: [{during: $from_start/$1, status: $2}]"; }
policy "$costs" "providers: {a: {price: cheap, duration: 1.5x}, $b}"
gives "a speed and a price" "$bill" "3 1 0"
gives "beside a candidate with no providers" '.latency_max_s, .price' "3 1 2 null" --limit rate=1/s
policy "$costs" "providers: {a: {price: cheap, $(incident 1min 503)}, $b}"
gives "an error is not billed" "$bill" "1.5 2.5 0"
policy "$costs" "providers: {a: {price: cheap, timeout: 30s, $(incident 1min timeout)}, $b}"
gives "nor is a call that hangs" "$bill, .providers[0].timeouts" "31.5 2.5 0 1"
policy "$costs" "providers: {a: {price: cheap, timeout: 1s}, $b}"
gives "a slow call that we give up is" "$bill" "2.5 3.5 1"
policy "$costs" "providers: {a: {price: cheap, failures: 100%}, $b}"
gives "and so is bad output" "$bill" "3.5 3.5 1"
policy "$costs" "providers: {a: {price: cheap, limits: [rate=9/min cost=tokens], retries: 5}, $b}"
gives "a refusal is not, and a call that can never pass is not retried" "$bill, .calls" "1.5 2.5 0 2"
policy "providers: {a: {retries: 3, backoff: 1s, backoff_cap: 3s, $(incident 5s outage)}}"
is "retries back off" "$(calls)" "0:failed:a:provider: 1:failed:a:provider: 3:failed:a:provider: 6:admitted:a:provider:"
policy "providers: {a: {$(incident 1h 503)}, b: {$(incident 1h 500)}}" 'chains: {default: {providers: [a, b], retries: 2}}'
gives "retries multiply: 3 attempts, 2 providers, 3 calls" '.attempts, .call_amplification, .refused, .lost' "3 18 0 1" --clients openai
gives "a client retries the last status as its model says" '.attempts, .clients.lost_chain_exhausted' "1 1" --clients 'fixed retry_on=503'
policy "providers: {a: {$(incident 1h 503)}, b: {}, c: {}}" 'chains: {default: {spread: {a: 9, c: 1}, providers: [b], retries: 1}}'
is "a spread draws again by weight" "$(calls)" "0:failed:a:provider:503 0:failed:a:provider:503 0:admitted:b:provider:"
policy "providers: {a: {$(incident 1h 429)}}"
gives "an incident's 429 is a refusal" '.refused, (.providers[0] | .refused, .failed), (.limits[] | .layer, .refused), .callers[0].limit' \
	"1 1 0 provider 1 provider's incident"
run ratefit why log.csv --caller ann --policy policy.yaml
has "and why names it" "$stdout" "refused in a provider's incident"
policy "providers: {a: {incidents: [{during: 1970-01-01T01:00/1min, status: 503}]}}"
gives "an incident's time is in the log's zone" '.lost' 1 --timezone Europe/Berlin

log $columns {1..9}.001,ann,100,1
policy "providers: {a: {$(incident 6s 503)}}" 'clients: none breaker=2 recovery=3s'
is "errors open a breaker" "$(calls)" \
	"1:failed:a:provider:503 2:failed:a:provider:503 5:failed:a:provider:503 8:admitted:a:provider: 9:admitted:a:provider:"
gives "and it loses requests in the client" '.layers[0].lost, .layers[3].lost' "4 3"
policy "providers: {a: {$(incident 6s 429)}}"
gives "an incident locks a caller out from 1.001 s to 6 s" '.callers[0].longest_lockout_s' 4.999
policy "providers: {a: {cooldown: {after: 2, for: 3s}, $(incident 4s 503)}, b: {}}"
gives "a provider cools down from 2 s to 5 s" '.providers[0] | .failed, .skipped, .served, .cooldowns' "2 2 5 1"
policy "providers: {a: {limits: [fixed-window rate=1/min name=rpm], cooldown: {for: 1s, obey_retry_after: true}}}"
# The second call is refused, and retried in the next minute. The other seven find the provider cooling down.
gives "a refusal cools it down until its Retry-After" '.refused, .providers[0].skipped, .callers[0].limit' "7 7 a: rpm"
run ratefit why log.csv --caller ann --policy policy.yaml
has "why names the limit behind a cooldown" "$stdout" "a: rpm"
policy "providers: {a: {cooldown: {after: 2, within: 1s, for: 3s}, $(incident 4s 503)}, b: {}}"
gives "but not for failures far apart" '.providers[0] | .failed, .skipped' "3 0"
# At 3 s the second call fails, and the first is due again. The failure comes first, and begins the cooldown.
log $columns 0.001,ann,1,1 2.001,ann,1,1
policy "providers: {a: {retries: 1, backoff: 2s, cooldown: {after: 2, for: 9s}, $(incident 1h '503, after: 1s')}}"
gives "at one instant, what ends comes first" '.calls, .providers[0].skipped' "2 1"
log $columns {1..9}.001,ann,100,1
policy 'providers: {a: {tiers: {low: {limits: [fixed-window rate=2/min]}, high: {limits: [fixed-window rate=5/min], fee: 19.99}}, tier: high, retries: 0}}'
gives "the tier in force sets the limits" '.providers[0].served' 5

while IFS='|' read -r provider message; do
	policy "providers: {a: {$provider}}"
	rejects "$provider" "policy.yaml:1: $message" --policy policy.yaml
done <<'END'
tiers: {low: {}}|say which of the provider's tiers is in force
incidents: [{status: 503}]|an incident needs a time and a status
incidents: [{during: 2026-11-03T14:00/1h, status: 200}]|an incident's status is a number from 400 to 599
duration: {each: 1ms}|a duration needs
price: 0.5|price names a cost
cooldown: {after: 2}|a cooldown needs times above 0
counters: local|`counters` is for your limiter
END
# One call in each of three seconds. The first two hang for 30 s. Then all fail at once, and are sent twice more.
log $columns 0.001,ann,100,1 1.001,ann,100,1 2.001,ann,100,1
load() {
	ratefit check log.csv --policy policy.yaml --json 2>/dev/null | jq '.targets[] | select(.target == "capacity") | .value'
}
policy "providers: {a: {timeout: 30s, incidents: [{during: $from_start/2s, status: timeout}]}}" 'targets: {capacity: 1}'
is "calls that hang are in flight" "$(load)" 3
policy "providers: {a: {retries: 2, incidents: [{during: $from_start/1min, status: 503}]}}" 'targets: {capacity: 1/min}'
is "a chain's retries are load" "$(load)" 9

finish
