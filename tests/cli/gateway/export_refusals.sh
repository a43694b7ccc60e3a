#!/usr/bin/env bash
# The status and the Retry-After in the exports that no gateway of the live suite runs.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# exports GATEWAY POLICY-TEXT OPTION...
exports() {
	echo "$2" >policy.yaml
	run ratefit export "$1" --policy policy.yaml "${@:3}"
}

# refusal SPEC: the status line, Retry-After and RateLimit of that limit's refusal, and the wait in its body.
refusal() {
	exports headers "limits: [$1 name=a]"
	sed '1,/refused by/d' <<<"$stdout" | grep -oE '^(HTTP|Retry-After|RateLimit:|#).*|"retry_after.*' | paste -sd '|'
}
is "headers: t is the time to the next token, which may be before the request can pass" \
	"$(refusal 'rate=6/min burst=6 cost=2')" \
	'HTTP/1.1 429 Too Many Requests|Retry-After: 20|RateLimit: "a";r=0;t=10|"retry_after": 20}'
is "headers: in a window both are its end" "$(refusal 'fixed-window rate=6/min status=503')" \
	'HTTP/1.1 503 Service Unavailable|Retry-After: 60|RateLimit: "a";r=0;t=60|"retry_after": 60}'
is "headers: a fixed wait" "$(refusal 'rate=6/min retry_after=15s status=529')" \
	'HTTP/1.1 529 |Retry-After: 15|RateLimit: "a";r=0;t=10|"retry_after": 15}'
is "headers: a shorter one has no t to contradict it" "$(refusal 'rate=6/min retry_after=1s')" \
	'HTTP/1.1 429 Too Many Requests|Retry-After: 1|RateLimit: "a";r=0|"retry_after": 1}'
is "headers: no wait" "$(refusal 'rate=6/min retry_after=false')" 'HTTP/1.1 429 Too Many Requests|RateLimit: "a";r=0;t=10'
is "headers: no response" "$(refusal 'rate=6/min status=444')" '# The connection is closed with no response.'

exports cloudflare 'limits: [rate=1/s status=403, rate=2/s status=429, rate=3/s status=503 retry_after=false name=c]'
is "cloudflare: a status of 4xx is a custom response" \
	"$(jq -c '[.rules[].action_parameters.response.status_code]' <<<"$stdout")" '[403,null,null]'
has "cloudflare: another is told" "$stderr" "c: it refuses with 429 in place of 503"
has "cloudflare: and so is its own Retry-After" "$stderr" "c: its retry_after is left out"
exports cloudflare 'limits: [rate=1/s status=403]' --shadow
is "cloudflare: a rule that only logs has no response" "$(jq -c '.rules[] | [.action, .action_parameters]' <<<"$stdout")" '["log",null]'

# plan_for COUNT: the note on so many rules.
plan_for() {
	exports cloudflare "limits: [$(seq -s, -f 'rate=%g/s' "$1")]"
	grep -oE '(need at least|more than the 100 that) Cloudflare.s [A-Za-z]+' <<<"$stderr" || echo none
}
is "cloudflare: the plan that so many rules need" "$(for count in 1 2 3 5 6 100 101; do plan_for $count; done |
	sed 's/need at least Cloudflare.s //' | paste -sd ,)" \
	"none,Pro,Business,Business,Enterprise,Enterprise,more than the 100 that Cloudflare's Enterprise"

# responses: the type, the status and the Retry-After of each response in the Terraform.
responses() {
	sed -nE 's/.*(response_type|status_code|Retry-After") *= //p' <<<"$stdout" | tr -d "\"'" | paste -sd ' '
}
exports aws 'tiers: {free: {limits: [rate=6/min, fixed-window rate=99/day status=403 retry_after=1h]}, pro: {limits: [rate=2/min]}}
callers: {a: pro}'
is "aws: the throttles share the wait of the slowest, and the quota has its own" "$(responses)" \
	"THROTTLED 429 30 QUOTA_EXCEEDED 403 3600"
exports aws 'tiers: {free: {limits: [rate=6/min]}, pro: {limits: [rate=9/min status=503 retry_after=false name=b]}}
callers: {a: pro}'
has "aws: a throttle cannot have a status of its own" "$stderr" "b: it refuses with 429, the API's status for every throttle"
has "aws: nor go without the header" "$stderr" "b: its Retry-After is 10 s"
exports aws 'limits: [rate=6/min retry_after=false]'
lacks "aws: its own response has no header" "$stdout" gateway_response
finish
