#!/usr/bin/env bash
# What callers do when they are refused: retries, pacing, breakers and budgets.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

bucket=(--limit 'token-bucket rate=1/s burst=10')

# client SPEC EXPECTED OPTION...: the attempts, refusals and lost requests.
client() {
	is "$1" "$(figures '.attempts, .refused, .lost' --clients "$1" "${@:3}")" "$2"
}

# Ten pass at once, and then one a second.
log time,caller,method '20*0.001,a,GET'
client none "20 10 10" "${bucket[@]}"
client 'retry-after attempts=3' "39 27 8" "${bucket[@]}"
client immediate "40 30 10" "${bucket[@]}"
client 'fixed delay=2s' "38 24 6" "${bucket[@]}"                 # at 2 s and 4 s
client 'backoff base=1s attempts=4' "46 29 3" "${bucket[@]}"     # at 1 s, 3 s and 7 s
client 'backoff cap=2s attempts=4' "46 31 5" "${bucket[@]}"      # at 1 s, 3 s and 5 s
client 'retry-after deadline=1500ms' "30 19 9" "${bucket[@]}"    # no second retry
client 'retry-after budget=4' "25 13 8" "${bucket[@]}"           # the one that succeeds gives its retry back
client 'sequential attempts=2' "30 10 0" "${bucket[@]}"          # each of the last ten is refused once
client 'rate=1/s burst=10 acquire_timeout=3s' "13 0 7" "${bucket[@]}"
client paced "20 0 0" "${bucket[@]}"
client 'paced acquire_timeout=4s' "14 0 6" "${bucket[@]}"
client openai "39 27 8" "${bucket[@]}"
client urllib3 "47 34 7" "${bucket[@]}"
# The eleventh is refused and opens the breaker. One refusal in 20 meets the rejection target.
echo '{limits: [rate=1/s burst=10], clients: none breaker=1, targets: {utilization_p95: none}}' >breaker.yaml
has_values "requests that are never sent are lost, but not refused" "$(candidate --policy breaker.yaml)" \
	.refused 1 .lost 10 .clients.unsent 9 .callers_failing 0
for command in simulate check report; do
	has "$command tells of them" "$(ratefit $command log.csv --policy breaker.yaml --markdown --quiet)" \
		"Clients give up 9 requests unsent"
done
run ratefit simulate log.csv "${bucket[@]}" --clients none --clients paced --markdown --quiet
has "pacing's price stands beside its gain" "$(grep '^| paced |' <<<"$stdout")" "| 10 s |"
# Ten retry after 1 s and nine after 2 s, which makes 39 attempts for 20 requests. One gets in each time.
has_values "what the retries cost is given" "$(candidate "${bucket[@]}" --clients retry-after)" \
	.refused_requests 10 .amplification 1.95 \
	.clients.recovery_p50_s 1 .clients.recovery_p99_s 2 .clients.retry_peak 10
is "candidates that differ in their clients are named by them" \
	"$(figures .name "${bucket[@]}" --clients aws --clients openai)" "aws openai"
is "those that differ in limits and replicas are named by both" \
	"$(figures .name --limit 'kong rate=1/s' --limit 'kong rate=2/s' --replicas 1,2 | cut -c1-24)" \
	"kong rate=1/s, 1 replica"
run ratefit simulate log.csv "${bucket[@]}" --clients retry-after --target lost=39% --target recovery_p95=1s
has "a missed target for losses is told" "$stdout" "The target lost is missed. 8 of 20"
has "and one for recovery" "$stdout" "The target recovery_p95 is missed. 1 of 2"
is "a reserve starts the pacing early" \
	"$(figures '.clients | .queued, .queued_p99_s' "${bucket[@]}" --clients paced --clients 'paced reserve=5')" \
	"10 10 15 15"
is "the target counts first attempts" \
	"$(figures .callers_failing "${bucket[@]}" --clients immediate --target rejection=50%)" 0

slow=(--limit 'token-bucket rate=1/3min burst=10')
client openai "20 10 10" "${slow[@]}"    # gives up on a Retry-After above two minutes
client openai-node "40 30 10" "${slow[@]}" # backs off instead
client anthropic "39 27 8" "${slow[@]}"    # waits, and one of the ten gets in each time
client anthropic-node "39 27 8" "${slow[@]}"
client 'retry-after attempts=100' "20 20 20" --limit 'token-bucket rate=1/s burst=10 cost=11'

# The second call is 1.25 s early.
log time,caller '2*0.001,a'
recoveries() {
	figures .clients.recovery_p50_s --limit "rate=4/5s burst=1 $1" \
		--clients={openai,openai-node,anthropic,anthropic-node,urllib3,retry-after}
}
is "only the SDKs read retry-after-ms" "$(recoveries retry_after_ms)" "1.25 1.25 1.25 1.25 2 2"
is "and only where the limit sends it" "$(recoveries '')" "2 2 2 2 2 2"
is "a fixed wait has milliseconds too" "$(recoveries 'retry_after_ms retry_after=1500ms')" "1.5 1.5 1.5 1.5 2 2"
rejects "milliseconds of no wait" "no wait to send" --limit 'rate=1/s retry_after=false retry_after_ms'

log time,caller,method '20*0.001,a,POST'
client urllib3 "20 10 10" "${bucket[@]}"
log time,caller '200*0.001,a'
client aws "996 995 199" --limit 'fixed-window rate=1/day'          # five attempts at each of 199
client aws-standard "300 299 199" --limit 'fixed-window rate=1/day' # its budget holds a hundred retries
log time,caller '2*0.001,a' '2*10,a' '2*20,a'
# Two successes earn a retry.
client 'immediate attempts=2 budget=1 budget_refill=50%' "8 5 3" --limit 'fixed-window rate=1/10s'

log time,caller,duration_ms '6*0.001,a,1000'
client workers=2 "6 0 0" --limit 'concurrency max=2'
client workers=3 "6 4 4" --limit 'concurrency max=2'
client 'workers=2 acquire_timeout=1s' "4 0 2" --limit 'concurrency max=2'

log time,caller '20*0.001,a' 4,a 5.001,a 6,a
client 'breaker=3 recovery=5s' "15 3 11" "${bucket[@]}"
is "a refused probe opens the breaker again" \
	"$(figures '.attempts, .clients.breaker_trips' --limit 'fixed-window rate=10/day' \
		--clients 'breaker=3 recovery=5s')" "14 2"

log time,caller,path,duration_ms,cost 0.001,a,/p,1000,7 0.5,a,/p,1000,7 0.6,a,/q,1000,7 0.7,b,/p,1000,7 \
	1.001,a,/p,1000,7
is "duplicates are counted for a client that does nothing" \
	"$(figures '.clients.duplicates' "${bucket[@]}" --clients none --clients 'none dedupe')" "2 0"
has_values "duplicates are served, at their cost" "$(candidate "${bucket[@]}" --clients retry-after)" \
	.attempts 5 .lost 0 .clients.duplicates 2 .clients.duplicate_cost 14 .clients.deduplicated 0
has_values "unless the client drops them" "$(candidate "${bucket[@]}" --clients 'retry-after dedupe')" \
	.attempts 4 .lost 0 .clients.duplicates 0 .clients.duplicate_cost 0 .clients.deduplicated 1

log time,caller,agent '2*0.001,a,curl/8' '2*0.001,b,OpenAI/Python' '2*0.001,c,curl/8' '2*0.001,d,curl/8'
cat >policy.yaml <<'POLICY'
limits: [fixed-window rate=1/day]
tiers: {free: {}, pro: {clients: immediate attempts=4}}
default_tier: free
callers: {c: pro, d: pro}
clients:
  - {model: immediate, attempts: 2}
  - {agent: OpenAI/*, model: immediate, attempts: 3}
  - {caller: d, model: immediate, attempts: 5}
POLICY
is "clients by default, agent, tier and caller" "$(figures '.callers[].refused' --policy policy.yaml)" "2 3 4 5"
sed -i 's,OpenAI/\*,openai,' policy.yaml
run ratefit simulate log.csv --policy policy.yaml
has "a rule that takes no agent is told" "$stderr" "matches the client rule for 'openai'"
is "--clients replaces them" "$(figures '.callers[].refused' --policy policy.yaml --clients none)" "1 1 1 1"

# A thousand callers send two requests each, and the second is refused.
{ echo time,caller && seq -f '0.001,c%g' 1000 | sed p; } >log.csv
once=(--limit 'fixed-window rate=1/day')
echo '{limits: [fixed-window rate=1/day], clients: {mix: [immediate attempts=2 share=30%, none share=70%]}}' \
	>policy.yaml
is "a mix divides the callers" "$(figures '.attempts - 2300 | fabs < 50' --policy policy.yaml)" true
peaks=$(figures .clients.retry_peak "${once[@]}" --clients 'fixed attempts=2' \
	--clients 'backoff attempts=2 jitter=full' \
	--clients 'backoff attempts=2 jitter=equal' --clients 'fixed attempts=2 jitter=20%')
is "jitter spreads 1,000 retries over 1 s, 0.5 s and 0.4 s" \
	"$(jq -sc '[.[0], (.[1:] | map(. / 50 | floor))]' <<<"$peaks")" "[1000,[2,4,5]]"

ratefit-generate --lines 20k --callers 40 --days 1 --format csv >log.csv
storm=(--limit 'token-bucket rate=1/min burst=3' --clients 'backoff jitter=full attempts=6'
	--replicas 2 --balancer random)
first=$(figures '.attempts, .refused, .lost, .clients[]' "${storm[@]}" --threads 1)
is "the same seed, with any threads" \
	"$(figures '.attempts, .refused, .lost, .clients[]' "${storm[@]}" --threads 4)" "$first"
is "and in one partition" "$(figures '.attempts, .refused, .lost, .clients[]' "${storm[@]}" --decisions d.csv)" "$first"
lacks "another seed differs" "$(figures '.attempts, .refused, .lost, .clients[]' "${storm[@]}" --seed 2)" "$first"
is "attempts are bounded" "$(figures '.attempts <= 6 * .requests' "${storm[@]}")" true

log time,caller 0.001,a
rejects "an unknown model" "retry-after" "${bucket[@]}" --clients retry-afer
rejects "a key that the model lacks" "takes no base" "${bucket[@]}" --clients 'fixed base=1s'
rejects "a status that is none" "'42' is not a status" "${bucket[@]}" --clients 'urllib3 retry_on=429,42'
rejects "unbounded attempts" "attempts" "${bucket[@]}" --clients 'fixed attempts=101'
rejects "a cap below the base" "cap is below base" "${bucket[@]}" --clients 'backoff base=10s cap=1s'
rejects "a setting with no effect" "without breaker" "${bucket[@]}" --clients 'recovery=1s'
rejects "duplicates need paths" "--field path=NAME" "${bucket[@]}" --clients 'none dedupe'
printf 'clients:\n  mix: [none share=50%%, fixed share=40%%]\n' >policy.yaml
rejects "a mix must be whole" "policy.yaml:2: the shares of a mix add up to 90" --policy policy.yaml

# The figures are those of a separate model in Python, with exact fractions.
needs_shared

# on_nasa SPEC OPTION...
on_nasa() {
	ratefit simulate "$TRACES"/nasa-*.gz --limit 'token-bucket rate=1/10s burst=5' --clients "$@" \
		--json 2>/dev/null |
		jq '.candidates[0] | {attempts, refused, lost, utilization_p95: .limits[0].utilization_p95} +
			(.clients | {breaker_trips, retry_peak, recovery_p95_s})'
}
has_values "NASA: clients that obey Retry-After" "$(on_nasa retry-after)" \
	.attempts 37404 .refused 7614 .lost 1179 .utilization_p95 1 \
	.breaker_trips 0 .retry_peak 15 .recovery_p95_s 19
has_values "NASA: backoff with a deadline" "$(on_nasa 'backoff cap=5s attempts=6 deadline=13s')" \
	.attempts 43927 .refused 14531 .lost 1573 .utilization_p95 0.96 \
	.breaker_trips 0 .retry_peak 12 .recovery_p95_s 12
has_values "NASA: a fixed delay, on two replicas" "$(on_nasa 'fixed delay=2s attempts=4' --replicas 2)" \
	.attempts 31512 .refused 662 .lost 119 .utilization_p95 0.44 \
	.breaker_trips 0 .retry_peak 7 .recovery_p95_s 6
has_values "NASA: a fixed delay, with a breaker" "$(on_nasa 'fixed delay=2s attempts=4 breaker=4 recovery=7s')" \
	.attempts 34790 .refused 6330 .lost 2509 .utilization_p95 0.92 \
	.breaker_trips 1007 .retry_peak 4 .recovery_p95_s 6
finish
