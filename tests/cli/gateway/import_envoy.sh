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

# manager KEY...: writes envoy.yaml, a connection manager with these keys from its third line on.
manager() {
	printf '%s\n' '"@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager' \
		'use_remote_address: true' "$@" >envoy.yaml
}
http=type.googleapis.com/envoy.extensions.filters.http
on='filter_enabled: {default_value: {numerator: 100}}, filter_enforced: {default_value: {numerator: 100}}'
local_type="\"@type\": $http.local_ratelimit.v3.LocalRateLimit, stat_prefix: l, max_dynamic_descriptors: 99999, $on"
any_route='route_config: {virtual_hosts: [{domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: a}}]}]}'
for_all='actions: [{generic_key: {descriptor_value: all}}]'
all_entries='entries: [{key: generic_key, value: all}]'
bucket() {
	echo "token_bucket: {max_tokens: $1, fill_interval: 60s}"
}
# with_local SETTING...: imports one local filter, on the fourth line.
with_local() {
	manager "$any_route" "http_filters: [{name: local, typed_config: {$local_type$(printf ', %s' "$@")}}]"
	imports envoy envoy.yaml
}

with_local "$(bucket 3)"
nothing_noted "a plain filter needs no note"
has "Envoy sends no Retry-After by itself" "$(<now.yaml)" "retry_after: false"
with_local 'status: {code: ServiceUnavailable}' 'local_cluster_rate_limit: {}' 'novelty: 1' \
	"response_headers_to_add: [{header: {key: retry-after, value: '7'}}]" "rate_limits: [{$for_all}]" \
	"descriptors: [{$all_entries, shadow_mode: true, $(bucket 3)}]"
has "a status by name, a Retry-After and shadow mode" "$(<now.yaml)" "status: 503, retry_after: 7s, dry_run: true"
noted "a budget that replicas divide" "envoy.yaml:4: the replicas divide this budget"
noted "an unknown setting of the filter" "envoy.yaml:4: ratefit does not know \`novelty\`"
with_local "$(bucket 3)" 'status: {code: 503}'
lacks "the log's flag tells refusals from a backend's 503" "$(<now.yaml)" refused_status
with_local "$(bucket 3)" 'enable_retry_after_header: true'
lacks "the real wait is sent" "$(<now.yaml)" retry_after
with_local "$(bucket 3)" 'status: {code: 529}'
refused "a status that Envoy lacks" "envoy.yaml:4: Envoy has no status '529'" import envoy envoy.yaml
with_local "$(bucket 3)" 'local_rate_limit_per_downstream_connection: true'
refused "a limit that no policy can hold" "it counts per connection" import envoy envoy.yaml

with_local "rate_limits: [{$for_all, hits_addend: {number: 4}}]" "descriptors: [{$all_entries, $(bucket 13)}]"
is "hits_addend is a cost" "$(passes 'a GET /')" 3
echo '{domain: llm, descriptors: [{key: generic_key, value: all, rate_limit: {unit: hour, requests_per_unit: 900}}]}' >service.yaml
manager "$any_route" 'access_log: [{typed_config: {log_format: {json_format: {used: "%DYNAMIC_METADATA(ai:tokens)%"}}}}]' \
	"http_filters: [{name: g, typed_config: {\"@type\": $http.ratelimit.v3.RateLimit, domain: llm, status: {code: Forbidden}," \
	"  rate_limits: [{$for_all, hits_addend: {number: 0}}," \
	"    {$for_all, apply_on_stream_done: true, hits_addend: {format: '%DYNAMIC_METADATA(ai:tokens)%'}}]}}]"
imports envoy envoy.yaml service.yaml
has "a cost after the response" "$(<now.yaml)" "rate: 900/h, cost: logged, unlogged_cost: 0, charge: completion"
has "is read from its field of the log" "$(<now.yaml)" "cost: used"
has "the service's refusals have the filter's status" "$(<now.yaml)" "status: 403"

# query_notes MATCHER...: whether the import warns of the query, for each matcher of :path.
query_notes() {
	for matcher; do
		with_local "descriptors: [{entries: [{key: header_match, value: v}], $(bucket 3)}]" \
			"rate_limits: [{actions: [{header_value_match: {descriptor_value: v, headers: [{name: ':path', string_match: {$matcher}}]}}]}]"
		[[ $stderr == *"envoy.yaml:4: Envoy tests the path with its query"* ]] && echo yes || echo "no$stderr"
	done | paste -sd ' '
}
is "a query changes these matchers' answers" "$(query_notes 'exact: /a' 'suffix: .png' 'contains: /a' \
	"safe_regex: {regex: '/a/[0-9]+'}" "safe_regex: {regex: '/a/.*/b.*'}" "safe_regex: {regex: '/a.*|/b'}")" \
	"yes yes yes yes yes yes"
is "and not these" "$(query_notes 'prefix: /a' "safe_regex: {regex: '/a/[0-9]+/.*'}" \
	"safe_regex: {regex: '^/a(\\?.*)?\$'}" "safe_regex: {regex: '/a.*|/b.*'}")" "no no no no"
with_local "rate_limits: [{actions: [{request_headers: {header_name: ':path', descriptor_key: p}}]}]" \
	"descriptors: [{entries: [{key: p, value: /a}], $(bucket 3)}]"
noted "a descriptor of :path holds the query" "envoy.yaml:4: :path holds the query too"

manager "route_config: {virtual_hosts: [{domains: ['*'], cors: {}, require_tls: ALL, rate_limits: [{$for_all}], routes: [" \
	'  {match: {prefix: /old}, redirect: {path_redirect: /}}, {match: {prefix: /}, route: {cluster: a}}]}]}' 'http_filters:' \
	"- {name: h, typed_config: {'@type': $http.health_check.v3.HealthCheck, pass_through_mode: false," \
	"    headers: [{name: ':path', string_match: {prefix: /ping}}]}}" \
	'- {name: envoy.filters.http.cors}' '- {name: envoy.filters.http.jwt_authn}' '- {name: envoy.filters.http.lua}' \
	"- {name: local, typed_config: {$local_type, descriptors: [{$all_entries, $(bucket 3)}]}}" '- {name: envoy.filters.http.wasm}'
imports envoy envoy.yaml
is "health checks, preflights and redirects meet no descriptor" \
	"$(passes 'a GET /ping' 'a OPTIONS /' 'a GET /old' 'a GET /')" "20 20 20 3"
noted "a check of access before the limit" "envoy.yaml:9: jwt_authn turns requests away before the limits"
noted "an unknown filter before it" "envoy.yaml:10: ratefit does not know \`lua\`"
lacks "and none after it" "$stderr" wasm
noted "an unknown key of a virtual host" "envoy.yaml:3: ratefit does not know \`require_tls\`"

# host_with DOMAINS TOKENS
host_with() {
	echo "{domains: [$1], routes: [{match: {prefix: /}}], typed_per_filter_config: {local: {$local_type, $(bucket "$2")}}}"
}
manager "route_config: {virtual_hosts: [$(host_with "'*'" 2), $(host_with "'*.example.com'" 3)," \
	"  $(host_with "api.example.com, 'API.example.org:8443'" 5)]}" "http_filters: [{name: local, typed_config: {$local_type}}]"
imports envoy envoy.yaml
is "every virtual host is in the policy, by its closest domain" "$(passes 'a GET / 192.0.2.1 api.example.org' \
	'a GET / 192.0.2.1 api.example.com' 'a GET / 192.0.2.1 www.example.com' 'a GET / 192.0.2.1 other.net')" "5 0 3 2"

with_local "rate_limits: [{actions: [{remote_address: {}}]}]" "descriptors: [{entries: [{key: remote_address}], $(bucket 3)}]"
sed -i /use_remote_address/d envoy.yaml
imports envoy envoy.yaml
has "an address that the client writes is a remark" "$(sed -n '/^# Remarks/,$p' now.yaml)" "without use_remote_address"
finish
