#!/usr/bin/env bash
# Calibrate finds the limits with which a naive limiter throttled calls to a language model.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# throttle LIMIT... OPTION...: writes calls.csv.
throttle() {
	"$RATEFIT_SOURCE/tests/support/throttled_calls.py" --calls 450 "$@" >calls.csv
}

calibrate() {
	ratefit calibrate calls.csv "$@" --json 2>/dev/null
}

# finds NAME LIMITS CONFIDENCE
finds() {
	has_values "$1" "$(calibrate --write-policy found.yaml)" '[.inferred.limits[].limit] | join("; ")' "$2" \
		.inferred.confidence "$3"
}

throttle bucket:50:60:requests bucket:60000:60:tokens
finds "requests and tokens, though refusals log no tokens" \
	'token-bucket rate=50/min burst=50 per=all; token-bucket rate=60000/min burst=60000 cost=logged per=all' high
has_values "they are written as a provider's, which recommend does not raise" \
	"$(ratefit recommend calls.csv --policy found.yaml --target lost=100% --target rejection=100% --json 2>/dev/null)" \
	'.policy.providers.provider.limits[].rate' '50/min 60000/min' .policy.limits null
cat >providers.yaml <<'END'
costs: {all: {prompt_tokens: 1, completion_tokens: 1}}
providers:
  first: {limits: [rate=50/min, rate=60k/min cost=all], retries: 3, failures: 50%}
  second: {}
chains: {default: [first, second]}
clients: openai
END
has_values "a provider's limits are borne out as far as the missing tokens allow" "$(calibrate --policy providers.yaml)" \
	.explanation refused-cost
throttle bucket:50:60:requests bucket:60000:60:tokens --refused-tokens
has_values "and wholly with them, as a line is not retried and does not fall back" \
	"$(calibrate --policy providers.yaml)" .agreement 1 .predicted_refused "$(cut -d, -f3 calls.csv | grep -c 429)"
is "the written policy reads back" "$(calibrate --policy found.yaml | jq .agreement)" 1

throttle log:40:60:requests:each window:70000:60:input:end
finds "requests for each caller, and input for all at the end" \
	'sliding-log rate=40/min; fixed-window rate=70000/min cost=prompt_tokens charge=completion per=all' high
is "a provider's limit for each caller says so" "$(grep -c 'per: caller' found.yaml)" 1
throttle window:9000:60:output:each --calls 200
finds "output alone gets no second limit" 'fixed-window rate=9000/min cost=completion_tokens' high

openai='x-ratelimit-{part}-{unit}'
throttle bucket:500:60:requests bucket:370000:60:tokens --headers "$openai"
finds "headers give the limits with no refusal" \
	'token-bucket rate=500/min burst=500 per=all; token-bucket rate=370000/min burst=370000 cost=logged per=all' high
has_values "they can be one's own" "$(calibrate --limits-of gateway)" '.policy.limits[].rate' '500/min 370000/min'
has_values "and contradict a policy" "$(calibrate --limit rate=500/min)" '.headers[].in_policy' 'true false'
has_values "by its period too" "$(calibrate --limit rate=500/s)" '.headers[0].in_policy' false
has_values "a log of one caller gives limits that all callers share" "$(calibrate --field caller=status)" \
	'.policy.providers.provider.limits[].per' 'null null'
sed -i 0~2d calls.csv
has_values "with half of the traffic unlogged, they are not confirmed" "$(calibrate)" \
	'.inferred.limits[].rate' '500/min 370000/min' '.headers[1].finding' contradicted .inferred.confidence low
sed -i '2s/,500,/,600,/; 2s/,370000,/,300000,/' calls.csv
refused "a header that varies gives no limit" "varies from 500 to 600" calibrate calls.csv

throttle bucket:50:60:requests bucket:90000:60:input bucket:20000:60:output --headers 'anthropic-ratelimit-{unit}-{part}'
has_values "Anthropic's three limits" "$(calibrate)" '.inferred.limits[] | "\(.rate) \(.cost)"' \
	'50/min null 90000/min prompt_tokens 20000/min completion_tokens' .inferred.confidence high
throttle window:5000:3600:requests:each --headers 'sent_http_x_ratelimit_{part}'
finds "the plain headers take their period from the reset" 'fixed-window rate=5000/h' high
cut -d, -f1-7 calls.csv >bare.csv
refused "a size alone is no limit" "log the reset header" calibrate bare.csv

throttle window:45:60:requests --headers "$openai" --calls 200
sed -i -E 's/,45(,[^,]*,[^,]*)$/,500\1/' calls.csv
has_values "refusals overrule a header that they contradict" "$(calibrate)" \
	.inferred.limit 'fixed-window rate=45/min per=all' .inferred.source refusals
finish
