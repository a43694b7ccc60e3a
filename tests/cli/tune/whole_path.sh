#!/usr/bin/env bash
# why, check and report on policies with providers and clients. The figures are worked out by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# From 10:00, a sends a call of 2 s each second, for a minute. b sends one at 10:01:00.5.
awk 'BEGIN { print "time,api_key,model,duration_ms,prompt_tokens,completion_tokens"
	for (i = 0; i < 60; i++) print 1793613600 + i ".25,a,gpt-4o,2000,1000,100"
	print "1793613660.5,b,gpt-4o,2000,1000,100" }' >calls.csv
# with PROVIDER [REST] writes the policy.
with() {
	printf 'providers: {api: {%s}}\nchains: {default: {providers: [api], retries: 0}}\n%s\n' "$1" "${2:-}" >policy.yaml
}
ask() {
	ratefit "$1" calls.csv --policy policy.yaml --quiet "${@:2}"
}
quota() {
	echo "[{algorithm: fixed-window, rate: $1/h}]"
}
incident='incidents: [{during: 2026-11-02T10:00:10/3s, status: 503}]'

with "$incident" 'limits: [rate=100/s]'
has_values "errors make an episode" "$(ask why --caller a --json)" .refused 0 .lost 3 .lost_at.provider 3 \
	'.episodes[].lost' 3 '[.timeline[].lost] | add' 3 '.remedies | length' 0
has "why names the layer" "$(ask why --caller a)" "would be lost at a provider"
has "check names the loss" "$(ask check)" "No refusal reaches a client, but 3 requests are never served."
has_values "the report's verdict names a loss within the target" "$(ask report --json)" .passed true .lost 3 \
	'.verdict | endswith("It loses 3 requests (4.9%), which the targets allow.")' true
echo 'limits: [rate=100/s]' >plain.yaml
has "a change that only loses requests hurts" "$(ask check --baseline plain.yaml)" "1 caller loses more requests"

# Call n ends at 2n + 2 s, and is due at n + 30 s.
cp plain.yaml policy.yaml
has_values "a deadline loses calls in the client" "$(ask why --caller a --json --clients 'fixed workers=1 deadline=30s')" \
	.refused 0 .lost_at.client 31 '[.timeline[].lost] | add' 31

# At a call in 2 s, the last of 60 waits 59 s.
echo 'limits: [rate=30/min burst=1]' >policy.yaml
for wait in "70s [59]" "30s []"; do
	has_values "a pace keeps to a deadline of ${wait% *}" "$(ask why --caller a --json --clients "none deadline=${wait% *}")" \
		'[.remedies[] | select(.kind == "pace").wait_s]' "${wait#* }"
done

raises='[.remedies[] | select(.kind != "pace") | "\(.layer) \(.provider) \(.limit | capture("rate=(?<n>[0-9]+)").n) \(.lost_left)"]'
with "own_limits: $(quota 40), limits: $(quota 100)"
has_values "our limiter is raised where the provider has room" "$(ask why --caller a --json)" .lost_at.own_limits 20 \
	"$raises" '["own_limits api 60 0"]' .binding_provider null
has "the remedy names its layer" "$(ask why --caller a)" "in place of 40/h in the own_limits of api"
with "own_limits: $(quota 40), $incident"
has_values "a remedy tells what errors still lose" "$(ask why --caller a --json)" "$raises" '["own_limits api 60 3"]'
for provider in "own_limits: $(quota 40), limits: $(quota 50)" "limits: $(quota 40), acquire_timeout: 1s" "limits: $(quota 40)"; do
	with "$provider"
	has_values "the provider binds: $provider" "$(ask why --caller a --json)" "$raises" '[]' .binding_provider api
done
has "why points to recommend" "$(ask why --caller a)" "ratefit recommend"
with "limits: $(quota 60)" "limits: $(quota 40)"
has_values "no remedy takes b's call from it" "$(ask why --caller a --json)" "$raises" '[]' .binding_provider api
with "limits: $(quota 61)" "limits: $(quota 40)"
has_values "... but one more call has room for both" "$(ask why --caller a --json)" "$raises" '["limits null 60 0"]'
with "limits: [rate=1/h burst=40]" "limits: [rate=1/min burst=39]"
has_values "the report advises no raise that only moves the loss" "$(ask report --json)" \
	'[.actions[].kind | select(. == "raise")]' '[]' '[.actions[].reason | select(endswith("lose 21 requests."))] | length' 1
has "... nor does it recommend one" "$(ask report --markdown)" "None: most of what higher limits let through would be lost"

# a's call number n waits n seconds for a bucket that gains one in two seconds.
echo '{limits: [rate=30/min burst=1], clients: none rate=30/min burst=1}' >policy.yaml
has "check tells of a client's queue" "$(ask check)" "It keeps 59 requests (96.7%) waiting in queues, for up to 59 s."
lacks "... and does not call it nothing" "$(ask check)" "Nothing in this log"
has "why tells of it too" "$(ask why --caller a)" "59 of all 60 calls (98.3%) would wait in queues, for up to 59 s."
with "own_limits: [rate=30/min burst=1], acquire_timeout: 2min"
has_values "... and of the queue for a provider" "$(ask why --caller a --json)" .queued 59 .queue_max_s 59 .delayed 0
echo 'limits: [leaky-bucket rate=30/min burst=100]' >policy.yaml
has_values "... and of holds" "$(ask why --caller a --json)" .queued 0 .delayed 59 .delay_max_s 59

# Against 2 an hour, a team's keys send 6 calls, 4 calls, and 8 calls that are too far apart for one episode.
awk 'BEGIN { print "time,api_key,org"; split("6 4 8", calls)
	for (key = 1; key <= 3; key++) for (i = 0; i < calls[key]; i++) print 1793613600 + i * (key == 3 ? 400 : 1) ".5,k" key ",team" }' >team.csv
echo "limits: $(quota 2)" >policy.yaml
has_values "what a remedy leaves is counted for the whole team" "$(ratefit why team.csv --policy policy.yaml --caller team --json --quiet)" \
	.caller k1 '.remedies[0] | (.limit | contains("rate=6/")), .refused_left, .lost_elsewhere' "true 2 2"

threats='.protection[] | select(.scenario != "herd").admitted'
with "own_limits: $(quota 40), limits: $(quota 50)"
has_values "threats meet our limiter" "$(ask check --json)" "$threats" "40 960"
has_values "... on each replica, and then the provider" "$(ask check --json --replicas 2)" "$threats" "50 1200"
cat >policy.yaml <<'POLICY'
costs: {usd: {prompt_tokens: 0.001}}
providers:
  main: {limits: [{algorithm: fixed-window, rate: 70/day, cost: usd}]}
  slow: {limits: [{algorithm: concurrency, max: 1}], duration: 30x}
chains: {default: [main, slow]}
POLICY
has_values "a chain's providers add up: 70 dollars, and a call a minute" "$(ask check --json)" "$threats" "130 1510"
has_values "a --limit has the costs of the policy beside it" \
	"$(ratefit simulate calls.csv --limit 'fixed-window rate=45/day cost=usd' --policy policy.yaml --json --quiet)" \
	'.candidates[0].refused' 15
has "audit says what its cost is" "$(ratefit audit calls.csv --quiet)" "Cost is the log's prompt_tokens+completion_tokens."

# Four calls end October and four begin November, against a bucket of five.
awk 'BEGIN { print "time,api_key"; for (i = -4; i < 4; i++) print 1793491200 + i ".5,a" }' >turn.csv
echo 'limits: [rate=1/h burst=5]' >five.yaml
has_values "a month's replay has the calls just before it" \
	"$(ratefit why turn.csv --caller a --policy five.yaml --month 2026-11 --json --quiet)" .requests 4 .refused 3 \
	'.remedies[0].limit | contains("burst=8")' true .habit.active_days 1
head -n 5 turn.csv >october.csv
refused "... which are no traffic of that month" "no request found" why october.csv --caller a --policy five.yaml --month 2026-11

# Berlin's clocks go back at 01:00 UTC on 2026-10-25.
printf '%s\n' time,api_key,status 2026-10-25T01:30:00.5Z,a,429 >autumn.csv
has "an hour that comes twice has its offset" "$(ratefit why autumn.csv --caller a --timezone Europe/Berlin --quiet)" \
	"from 2026-10-25 02:30:00 +01:00 Europe/Berlin"
finish
