#!/usr/bin/env bash
# Patches the numbers of Envoy, Envoy Gateway and ingress-nginx.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# starts GATEWAY: imports GATEWAY.yaml, which the same policy leaves as it is.
starts() {
	gateway=$1
	ratefit import "$gateway" "$gateway.yaml" >now.yaml 2>/dev/null
	run ratefit export "$gateway" --policy now.yaml --patch "$gateway.yaml"
	is "$gateway: an unchanged policy gives an empty diff" "$status $stdout" "0 "
}

# patched NAME POLICY-EDIT FILE-EDIT: the patch for the first sed script does to the file what the second does.
patched() {
	sed "$2" now.yaml >new.yaml
	run ratefit export "$gateway" --policy new.yaml --patch "$gateway.yaml"
	patch -s -p0 -o patched.out <<<"$stdout"
	is "$gateway: $1" "$status $(<patched.out)" "0 $(sed "$3" "$gateway.yaml")"
}

cat >envoy.yaml <<'END'
http_filters:
- name: local
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
    filter_enabled: {default_value: {numerator: 100}}
    filter_enforced: {default_value: {numerator: 100}}
    rate_limits: [{actions: [{request_headers: {header_name: x-api-key, descriptor_key: k}}]}]
    token_bucket: {max_tokens: 900, tokens_per_fill: 800, fill_interval: {seconds: 1}} # everyone
    descriptors:
    - {entries: [{key: k}], token_bucket: {max_tokens: 4, fill_interval: 60s}}
    - {entries: [{key: k, value: a}], token_bucket: {max_tokens: 50, tokens_per_fill: 20, fill_interval: 1s}}
    - {entries: [{key: k, value: b}], token_bucket: {max_tokens: 50, tokens_per_fill: 20, fill_interval: 1s}}
- name: global
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
    domain: api
    rate_limits: [{actions: [{remote_address: {}}]}]
---
domain: api
descriptors: [{key: remote_address, rate_limit: {unit: HOUR, requests_per_unit: 7000}}]
END
starts envoy
patched "each caller of a tier gets the numbers" 's|20/s, burst: 50|30/s, burst: 75|' 's/: 50,/: 75,/; s/: 20,/: 30,/'
patched "a default count is written out" 's|1/min|3/500ms|' 's/{max_tokens: 4, fill_interval: 60s}/{max_tokens: 4, fill_interval: 0.500s, tokens_per_fill: 3}/'
patched "an interval keeps its form" 's|800/s|800/10s|' 's/seconds: 1}/seconds: 10}/'
patched "the service's unit keeps its case" 's|7000/h|90000/day|' 's/HOUR/DAY/; s/7000/90000/'

cat >envoy-gateway.yaml <<'END'
kind: BackendTrafficPolicy
metadata: {name: p}
spec:
  rateLimit:
    local:
      rules:
      - clientSelectors: [{sourceCIDR: {type: Distinct, value: 0.0.0.0/0}}]
        limit: {requests: 10, unit: Second}
      - clientSelectors: [{sourceCIDR: {type: Distinct, value: "::/0"}}]
        limit: {requests: 10, unit: Second}
    global:
      rules:
      - clientSelectors: [{headers: [{name: x-team, type: Distinct}]}]
        limit:
          requests: 5000 # by contract
          unit: Hour
        cost: {request: {from: Number, number: 0}, response: {from: Metadata, metadata: {namespace: ai, key: tokens}}}
END
starts envoy-gateway
patched "a token budget" 's|5000/h|200000/day|' 's/5000/200000/; s/Hour/Day/'
patched "a burst raises the count, for both kinds of address" 's|10/s, burst: 10|12/s, burst: 15|' 's/: 10,/: 15,/'
has "and that is noted" "$stderr" "it is rounded up to 15/s"
echo "---
{kind: HTTPRoute, metadata: {name: r}, spec: {rules: [{matches: [{path: {value: /a}}, {path: {value: /b}}]}]}}" >>envoy-gateway.yaml
sed -i 's/^spec:$/&\n  targetRef: {kind: HTTPRoute, name: r}/' envoy-gateway.yaml
starts envoy-gateway
patched "a rule of several routes gets the most that one needs" '0,/5000/s/5000/9000/; s/5000/100/' 's/5000/9000/'

cat >ingress-nginx.yaml <<'END'
kind: Ingress
metadata:
  name: one
  annotations:
    nginx.ingress.kubernetes.io/limit-connections: '7'
    nginx.ingress.kubernetes.io/limit-rps: "4" # agreed
spec: {rules: [{http: {paths: [{path: /a}]}}]}
---
kind: Ingress
metadata:
  name: two
  annotations:
    nginx.ingress.kubernetes.io/limit-rps: "3"
    nginx.ingress.kubernetes.io/limit-rpm: "90"
    nginx.ingress.kubernetes.io/limit-burst-multiplier: "2"
spec: {rules: [{http: {paths: [{path: /b}]}}]}
END
starts ingress-nginx
patched "a rate and a cap" 's|4/s, burst: 20|6/s, burst: 30|; s/max: 7/max: 9/' "s/\"4\"/\"6\"/; s/'7'/'9'/"
patched "a rate for the minute takes the annotation's place" 's|4/s, burst: 20|30/min, burst: 150|' 's/rps: "4"/rpm: "30"/'
patched "a burst is rounded up to a multiple, which is written out" 's|4/s, burst: 20|4/s, burst: 27|' \
	'/agreed/a\    nginx.ingress.kubernetes.io/limit-burst-multiplier: "7"'
patched "two rates have one multiplier" 's|3/s, burst: 6|3/s, burst: 12|' 's/"2"/"4"/'
has "so the other's burst grows too" "$stderr" "it is rounded up to 90r/m burst=360"
finish
