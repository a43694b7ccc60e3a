#!/usr/bin/env bash
# Imports Envoy's local and global limits, also as Istio patches them in.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >envoy.yaml <<'END'
static_resources:
  listeners:
  - filter_chains:
    - filters:
      - typed_config:
          access_log:
          - typed_config: {log_format: {json_format: {start_time: "%START_TIME%", key: "%REQ(X-API-KEY)%"}}}
          route_config:
            virtual_hosts:
            - domains: ["*"]
              rate_limits: [{actions: [{request_headers: {header_name: x-api-key, descriptor_key: client}}]}]
              routes:
              - match: {path: /healthz}
                typed_per_filter_config: {local: {disabled: true}, global: {disabled: true}}
              - match: {prefix: /reports}
                route: {rate_limits: [{actions: [{generic_key: {descriptor_value: reports}}, {remote_address: {}}]}]}
              - match: {prefix: /}
          http_filters:
          - name: local
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
              stat_prefix: local
              filter_enabled: {default_value: {numerator: 100}}
              filter_enforced: {default_value: {numerator: 100}}
              token_bucket: {max_tokens: 15, tokens_per_fill: 1, fill_interval: 1s}
              descriptors:
              - entries: [{key: client}]
                token_bucket: {max_tokens: 4, fill_interval: 60s}
              - entries: [{key: client, value: gold}]
                token_bucket: {max_tokens: 9, fill_interval: {seconds: 30}}
          - name: global
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit, domain: api}
END
cat >service.yaml <<'END'
domain: api
descriptors:
- key: generic_key
  value: reports
  descriptors: [{key: remote_address, rate_limit: {unit: MINUTE, requests_per_unit: 2}}]
END
imports envoy envoy.yaml service.yaml
is "a value comes before the wildcard, and all draw on the default bucket" \
	"$(passes 'a GET /' 'gold GET /' 'b GET /')" "4 9 2"
is "a route may turn its filters off, and no key leaves only the default bucket" \
	"$(passes 'a GET /healthz' '- GET /')" "20 15"
is "the rate limit service's limit applies" "$(passes 'a GET /reports/1')" 2
has "the key is named as it is logged" "$(<now.yaml)" "caller: key"
noted "the bound on a wildcard's values is noted" "envoy.yaml:27: Envoy keeps only the last 20 values"
imports envoy envoy.yaml
noted "the service's file is asked for" \
	"envoy.yaml:31: the limits of the domain api are in the rate limit service's file"
sed -i /filter_enabled/d envoy.yaml
imports envoy envoy.yaml service.yaml
noted "a filter that is not enabled is noted" "without filter_enabled, Envoy does not apply it"
is "and limits nothing" "$(passes 'a GET /')" 20

cat >patch.yaml <<'END'
typed_per_filter_config:
  local:
    "@type": type.googleapis.com/udpa.type.v1.TypedStruct
    type_url: type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
    value:
      token_bucket: {max_tokens: 4, fill_interval: 0.5s}
      filter_enabled: {default_value: {numerator: 100}}
      filter_enforced: {default_value: {numerator: 100}}
END
imports envoy patch.yaml
is "Istio's patch to a route is one bucket for all" "$(passes 'a GET /' 'b GET /')" "4 0"
noted "and the absence of that route is noted" "patch.yaml:5: no route is defined here"
cat >mesh.yaml <<'END'
kind: List
items:
- kind: ConfigMap
  data:
    config.yaml: |
      domain: shop
      descriptors:
      - {key: PATH, value: /cart, rate_limit: {unit: minute, requests_per_unit: 2}}
      - {key: PATH, rate_limit: {unit: minute, requests_per_unit: 7}}
- kind: EnvoyFilter
  spec:
    configPatches:
    - applyTo: HTTP_FILTER
      patch:
        value:
          name: envoy.filters.http.ratelimit
          typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit, domain: shop}
    - applyTo: VIRTUAL_HOST
      patch: {value: {rate_limits: [{actions: [{request_headers: {header_name: ":path", descriptor_key: PATH}}]}]}}
- kind: BackendTrafficPolicy
  spec:
    rateLimit: {type: Global}
END
imports envoy mesh.yaml
is "Istio's global limit is read out of a ConfigMap" \
	"$(passes 'a GET /cart' 'b GET /cart' 'a GET /x' 'a GET /y')" "2 0 7 7"
has "lines count from the top of the outer file" "$(<now.yaml)" "# mesh.yaml:8"
noted "Envoy Gateway's resource is noted" "mesh.yaml:22: rateLimit is left out"
finish
