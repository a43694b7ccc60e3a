#!/usr/bin/env bash
# An export keeps each caller's tier, or it is refused. tests/live runs the results.
# shellcheck disable=SC2016 # the variables are nginx's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"
# shellcheck source=tests/support/export.bash
. "$RATEFIT_SOURCE/tests/support/export.bash"

digits() {
	printf %s "$1" | sha256sum | cut -c "1-$2"
}

all_have="has has has has has has has has" all_refuse="2 2 2 2 2 2 2 2"

# Fingerprints and shortened keys.
printf 'name,api_key\nAcme,sk_live_acme\nOther,sk_live_other\n' >real.csv
for hidden in "fp-$(digits sk_live_acme 16)" "sk_…$(digits sk_live_acme 10)"; do
	for section in "callers: {$hidden: pro}" "overrides: {$hidden: {limits: [{rate: 9/s}]}}" "exempt: [$hidden]" \
		"limits: [{rate: 9/s, exempt: [$hidden]}]" "limits: [{rate: 9/s, only: [$hidden]}]"; do
		policy 'input: {mask_callers: true, fields: {tier: ""}}' "$section"
		is "refused: $section" "$(outcomes sk_live_acme)" "$all_refuse"
		is "and resolved by a callers file" "$(outcomes sk_live_acme --callers real.csv)" "$all_have"
	done
done
lacks "no other name of that file is written" \
	"$(ratefit export nginx --policy policy.yaml --callers real.csv 2>&1)" sk_live_other
refused "the remedy" "give --callers" export nginx --policy policy.yaml
refused "the callers file is never overwritten" real.csv export nginx --policy policy.yaml --callers real.csv \
	-o real.csv
policy 'input: {mask_callers: true}' "callers: {fp-$(digits sk_live_acme 16): pro, fp-$(digits unknown 16): pro}"
refused "one name that the file lacks" "fp-$(digits unknown 16), so 1 caller" export nginx --policy policy.yaml \
	--callers real.csv
policy 'input: {mask_callers: true}' "callers: {sk_live_acme: pro, fp-$(digits unknown 16): free}"
is "mask_callers masks no export, and the default tier needs no names" "$(outcomes sk_live_acme)" "$all_have"
succeeds "headers names no caller" X-RateLimit-Limit export headers --policy policy.yaml

printf 'caller,tier\nsk_live_acme,pro\n' >customers.csv
policy 'callers: customers.csv' "overrides: {fp-$(digits sk_live_acme 16): {limits: [{rate: 1/min, burst: 3}]}}"
imports nginx - < <(ratefit export nginx --policy policy.yaml 2>/dev/null)
is "the policy's own callers file resolves an override" "$(passes 'sk_live_acme GET /' 'other GET /')" "3 2"

policy 'input: {fields: {caller: http_authorization}}' "callers: {fp-$(digits sk_live_acme 16): pro}"
is "a token is carried with Bearer; Kong and AWS cannot list by that header" \
	"$(outcomes 'Bearer sk_live_acme' --callers real.csv)" \
	"has has has has 2 2 has has"
policy 'callers: {Bearer sk_live_acme: pro}'
has "a token in the policy stays whole, and shows the header" \
	"$(ratefit export traefik --policy policy.yaml 2>/dev/null)" \
	'Header(`authorization`, `Bearer sk_live_acme`)'
policy "callers: {fp-$(digits sk_live_acme 16): pro}"
refused "tokens are not taken to be in X-Api-Key" "--key Authorization" export nginx --policy policy.yaml \
	--callers real.csv

# Tiers from the log.
printf '%s\n' time,api_key,plan 1800000000,paying,free 1800000001,paying,Pro 1800000002,trying,free >log.csv
policy
is "tiers that only a log knows" "$(outcomes paying)" "$all_refuse"
refused "the remedy" "--tier" export nginx --policy policy.yaml
is "are taken from the logs" "$(outcomes paying log.csv)" "$all_have"
is "which list nobody on the default tier" \
	"$(outcomes trying log.csv)" "lacks lacks lacks lacks lacks lacks lacks lacks"
ratefit ingest log.csv --db traffic.db >/dev/null 2>&1
is "or from a store" "$(outcomes paying traffic.db)" "$all_have"
is "masked logs need the real names" "$(outcomes paying log.csv --mask-callers)" "$all_refuse"
cut -d , -f 1,2 log.csv >untiered.csv
is "a log with no tier is no help" "$(outcomes paying untiered.csv)" "$all_refuse"
is "--tier, where a request can name it" "$(outcomes pro --tier X-Plan)" "has has 2 2 2 2 2 has"
refused "a tier that comes with the answer is too late" "as a request arrives" export nginx --policy policy.yaml \
	--tier '$upstream_http_x_plan'
run ratefit export nginx --policy policy.yaml --tier '$plan' log.csv
has "--tier is replayed with the log's tiers" "$stderr" "refuses each caller as often as the policy does"
lacks "and lists no caller" "$stdout" paying
policy 'input: {fields: {tier: plan}}' 'callers: {listed: pro}'
is "a policy that lists some callers, and maps the tier" "$(outcomes listed)" "$all_refuse"
policy 'overrides: {paying: {limits: [{rate: 1/min, burst: 3}]}}'
refused "an override whose tier only a request tells" "1 caller with an override" export nginx --policy policy.yaml \
	--tier '$plan'
imports nginx - < <(ratefit export nginx --policy policy.yaml log.csv 2>/dev/null)
is "an override extends the logged tier" "$(passes 'paying GET /' 'trying GET /')" "3 2"

# Callers that a gateway would not find.
policy 'callers: {gold: pro}'
refused "ingress-nginx has no tiers" "callers on 'pro' would lose" export ingress-nginx --policy policy.yaml
refused "Kong has none by a header" "--key consumer" export kong --policy policy.yaml --key X-Api-Key
refused "a name is no address" "they are names" export nginx --policy policy.yaml --key address
policy 'callers: {gold: pro, 192.0.2.1: pro}'
is "an address, where a missing key does not fall back on it" "$(outcomes 192.0.2.1)" "has has 2 2 2 2 2 has"
policy 'callers: {gold: pro}' 'exempt: [10.0.0.0/8]'
is "an exempt network" "$(outcomes 10.0.0.0/8)" "has has 2 2 2 2 has 2"
policy "callers: {$(printf '%01001d' 0): pro}"
refused "a name too long for nginx" "over 1000 bytes" export nginx --policy policy.yaml
echo '{limits: [{rate: 1/min, burst: 2, per_seat: 1}], callers: {a: {org: acme, seats: 3}, b: {org: acme}}}' \
	>policy.yaml
imports nginx - < <(ratefit export nginx --policy policy.yaml 2>/dev/null)
is "callers of one org get its seats" "$(passes 'a GET /' 'b GET /' 'c GET /')" "8 8 4"

# The export renames the tier, and its replay must still give that tier's callers their client. With a burst of 1,
# the retry after a second takes the token that the request at 1.5 s would have had: 2 refusals, and 1 without it.
printf 'time,caller\n1800000000.0,ann\n1800000000.1,ann\n1800000001.5,ann\n' >retries.csv
cat >retries.yaml <<'END'
tiers: {free: {limits: [rate=1/s burst=9]}, "pro plan": {limits: [rate=1/s burst=1]}}
callers: {ann: pro plan}
clients: [{tier: pro plan, model: retry-after, attempts: 2}]
END
run ratefit export redis --policy retries.yaml retries.csv
has "a tier's clients are replayed under the export too" "$stderr" "Replayed as redis: 2 of 3 requests refused"

finish
