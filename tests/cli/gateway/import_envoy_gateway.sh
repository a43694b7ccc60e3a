#!/usr/bin/env bash
# Imports Envoy Gateway's resources, and runs the manual's move to it. `passes` sends each request 20 times at once.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# policy NAME TARGET SCOPE RULE...: prints a policy, whose first rule is on its eighth line.
policy() {
	printf -- '---\nkind: BackendTrafficPolicy\nmetadata: {name: %s}\nspec:\n  %s\n  rateLimit:\n    %s: {rules: [\n' "${@:1:3}"
	printf '      {%s},\n' "${@:4}"
	echo '     ]}'
}
hourly() {
	echo "limit: {requests: $1, unit: Hour}"
}
whole='targetRefs: [{kind: Gateway, name: eg}]'
by_key='{name: x-api-key, type: Distinct}'

policy p "$whole" global \
	"clientSelectors: [{headers: [$by_key, {name: x-api-key, value: gold, invert: true}]}], $(hourly 9)" \
	"clientSelectors: [{headers: [$by_key], methods: [{value: POST}, {value: PUT}]}, {path: {value: /orders}}], $(hourly 2)" \
	"clientSelectors: [{sourceCIDR: {type: Distinct, value: 198.51.100.0/24}}], $(hourly 4)" \
	"clientSelectors: [{sourceCIDR: {value: 203.0.113.0/24}}], $(hourly 5)" \
	"clientSelectors: [{path: {type: RegularExpression, value: '/r/[0-9]+/.*'}}], cost: {request: {from: Number, number: 3}}, $(hourly 10)" \
	"clientSelectors: [{queryParams: [{name: q, value: x}]}], $(hourly 1)" >global.yaml
imports envoy-gateway global.yaml
is "Distinct counts each key, invert spares one, and no key meets no rule" \
	"$(passes 'a GET /' 'b GET /' 'gold GET /' '- GET /')" "9 9 20 20"
is "all selectors must hold, and one method of several" \
	"$(passes 'a POST /orders/1' 'b PUT /orders' 'c GET /orders' 'd POST /ordersx')" "2 2 9 9"
is "a network has a counter for each address, or one for all" "$(passes '- GET / 198.51.100.1' '- GET / 198.51.100.2' \
	'- GET / 203.0.113.1' '- GET / 203.0.113.2')" "4 4 5 0"
is "a request's cost" "$(passes 'gold GET /r/1/x')" 3
noted "a selector that a policy cannot test" "global.yaml:13: a policy cannot test a query's parameters"
noted "the routes are asked for" "no HTTPRoute is in these files"
has "the key is named" "$(<now.yaml)" "caller: x_api_key"

policy p "$whole" local "clientSelectors: [{headers: [{name: x-api-key, value: gold}]}], $(hourly 9)" "$(hourly 3)" >local.yaml
imports envoy-gateway local.yaml
is "only requests that match no other local rule pay the default" "$(passes 'gold GET /' 'a GET /' '- GET /')" "9 3 0"
has "a local rule is a bucket of its count" "$(<now.yaml)" "algorithm: envoy-local, rate: 9/h, burst: 9"

policy p "$whole" global "clientSelectors: [{headers: [{name: x-team, type: Distinct}]}], shadowMode: true, $(hourly 5000),
        cost: {request: {from: Number, number: 0}, response: {from: Metadata, metadata: {namespace: ai, key: tokens}}}" >tokens.yaml
cat >>tokens.yaml <<'END'
---
kind: EnvoyProxy
spec: {telemetry: {accessLog: {settings: [{format: {json: {team: "%REQ(X-TEAM)%", used: "%DYNAMIC_METADATA(ai:tokens)%"}}}]}}}
END
imports envoy-gateway tokens.yaml
has "shadow mode" "$(<now.yaml)" "dry_run: true"
# The second request arrives before the first is charged. The third finds 6,000 of 5,000 used.
printf '%s\n' time,team,used,duration 1800000000,red,3000,2s 1800000001,red,3000,1s 1800000005,red,1,1s \
	1800000006,blue,1,1s >tokens.csv
ratefit simulate tokens.csv --policy now.yaml --decisions decisions.csv --quiet >/dev/null
is "tokens are charged to the team after the response, by the log's own names" \
	"$(tail -n +2 decisions.csv | sort | awk -F, '{ print $6 == "refused" }' | paste -sd ' ')" "0 0 1 0"

cat >routes.yaml <<'END'
kind: Gateway
metadata: {name: eg}
spec: {listeners: [{name: https, protocol: HTTPS, hostname: "*.example.com"}]}
---
kind: HTTPRoute
metadata: {name: api, labels: {tier: public}}
spec:
  parentRefs: [{name: eg}]
  hostnames: [api.example.com]
  rules:
  - matches: [{path: {value: /}}]
  - {name: orders, matches: [{path: {value: /orders}}]}
  - {matches: [{path: {type: Exact, value: /old}}], filters: [{type: RequestRedirect}]}
---
kind: HTTPRoute
metadata: {name: web}
spec: {parentRefs: [{name: eg}]}
END
# routed POLICIES: what passes of the API's two rules, of the other route, and of a host that has none.
routed() {
	imports envoy-gateway routes.yaml - <<<"$1"
	passes 'a GET / 192.0.2.1 api.example.com' 'a GET /orders/1 192.0.2.1 api.example.com' \
		'a GET / 192.0.2.1 www.example.com' 'a GET / 192.0.2.1 example.org'
}
for_gateway=$(policy g "$whole" global "$(hourly 5)")
api='targetRefs: [{kind: HTTPRoute, name: api}]'
is "each route counts for itself" "$(routed "$for_gateway")" "5 5 5 20"
is "a redirect meets no limit" "$(passes 'a GET /old 192.0.2.1 api.example.com')" 20
is "unless the rule is shared" "$(routed "$(policy g "$whole" global "shared: true, $(hourly 5)")")" "5 0 0 20"
is "a route's policy replaces the Gateway's" "$(routed "$for_gateway
$(policy r "$api" global "$(hourly 8)")")" "8 8 5 20"
is "even if it has no limit" "$(routed "$for_gateway
---
{kind: BackendTrafficPolicy, spec: {$api, timeout: {}}}")" "20 20 5 20"
is "but it may merge with it" "$(routed "$for_gateway
$(policy r "$api"$'\n  mergeType: StrategicMerge' global "clientSelectors: [{path: {value: /orders}}], $(hourly 2)")")" "5 2 5 20"
is "a policy for one rule, and one by labels" \
	"$(routed "$(policy l 'targetSelectors: [{kind: HTTPRoute, matchLabels: {tier: public}}]' global "$(hourly 7)")
$(policy s 'targetRef: {kind: HTTPRoute, name: api, sectionName: orders}' local "$(hourly 3)")")" "7 3 20 20"
{
	echo "$for_gateway"
	policy late "$whole" global "$(hourly 1)"
	echo '---' && echo "{kind: SecurityPolicy, spec: {$whole, jwt: {}, cors: {}}}"
} >policies.yaml
imports envoy-gateway routes.yaml policies.yaml
noted "the later of two policies for one target is left out" "policies.yaml:11: this policy is left out"
noted "a check of access comes before the limits" "policies.yaml:20: jwt turns requests away"
is "and so do preflights" "$(passes 'a OPTIONS / 192.0.2.1 api.example.com' 'a GET / 192.0.2.1 api.example.com')" "20 5"

policy p "$whole" local "$(hourly 1)" "$(hourly 2)" >bad.yaml
refused "two default rules" "bad.yaml:9: Envoy Gateway takes only one" import envoy-gateway bad.yaml
policy p "$whole" global "limit: {requests: 1, unit: Minutes}" >bad.yaml
refused "a wrong unit" "bad.yaml:8: unknown unit 'Minutes'" import envoy-gateway bad.yaml
for gateway in envoy nginx ingress-nginx; do
	refused "$gateway points to the right importer" "try: ratefit import envoy-gateway" import "$gateway" local.yaml
done

# The manual's Ingress admits 11 at once, over both its paths, and Envoy Gateway 11 on each. Both spare 10.0.0.0/8.
for request in '192.0.2.1 /v1' '192.0.2.1 /auth' '192.0.2.2 /v1' '10.0.0.1 /v1' '10.0.0.1 /v1'; do
	read -r address path <<<"$request"
	for _ in {1..10}; do
		echo "$address - - [05/Mar/2026:10:00:00 +0000] \"GET $path HTTP/1.1\" 200 9 \"-\" \"c\" 90 0.000 [default-api-80] [] 10.1.1.1:80 9 0.000 200 a"
	done
done >access.log
# shellcheck disable=SC2016 # a code fence, not a command
run bash -ec "$(sed -n '/^```sh$/,/^```$/{/^```/d;p}' "$RATEFIT_SOURCE/docs/kubernetes.md" | sed '/^ratefit check/s/$/ --json/')"
has_values "the manual's move relieves the caller that uses both paths" "$stdout" \
	'.relieved[] | .caller, .before, .after' "192.0.2.1 9 0" .refused 0
finish
