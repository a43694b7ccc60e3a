#!/usr/bin/env bash
# Imports Kong's plugins, with their order of precedence.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
# shellcheck disable=SC2016 # templates are decK's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >kong.yaml <<'END'
_format_version: "3.0"
plugins:
- {name: rate-limiting, config: {minute: 5, hour: 100}}
- {name: response-ratelimiting, config: {limits: {video: {minute: 1}}}}
- {name: rate-limiting, route: health, enabled: false, config: {second: 1}}
services:
- name: api
  routes:
  - {name: all, paths: [/]}
  - {name: health, paths: [/healthz]}
  - name: upload
    paths: ['~/files/\d+$']
    methods: [PUT]
    plugins: [{name: rate-limiting, config: {second: 2, limit_by: ip, policy: redis}}]
  - name: search
    paths: [/search]
    plugins: [{name: rate-limiting-advanced, config: {limit: [3], window_size: [60]}}]
consumers:
- {username: gold, plugins: [{name: rate-limiting, config: {minute: 9}}]}
END
imports kong kong.yaml
is "a consumer's plugin replaces the global one, and no key counts by address" \
	"$(passes 'a GET /' 'gold GET /' '- GET /' '- GET / 192.0.2.2')" "5 9 5 5"
is "a route's plugin replaces the global one" "$(passes 'a PUT /files/1' 'b PUT /files/2' 'a GET /files/1')" "2 0 5"
is "a consumer's outranks a route's; a disabled one is passed over" \
	"$(passes 'gold PUT /files/1' 'a GET /healthz')" "9 5"
is "the advanced plugin runs as well" "$(passes 'a GET /search')" 3
is "a path is normalized before it is routed" "$(passes 'a GET /x/..//%73earch')" 3
has "Redis counts refusals" "$(grep 2/s now.yaml)" "count_refused: true"
noted "another limiting plugin is noted" "kong.yaml:4: the plugin response-ratelimiting is left out"

imports kong - <<<'{"data": [{"name": "rate-limiting", "route": null, "config": {"second": null, "minute": 4}}]}'
is "the Admin API's list of plugins is read" "$(passes 'a GET /')" 4

# limited CONFIG PLUGIN...: imports a route with a limit of three, and the plugins beside it.
limited() {
	local IFS=,
	imports kong - <<<"{routes: [{name: r, paths: [/]}], plugins: [{name: rate-limiting, config: {minute: 3, $1}}, ${*:2}]}"
}

# The order of the plugins, and what each answers, are from Kong's source.
limited '' '{name: cors}'
is "cors answers preflights first" "$(passes 'a OPTIONS /' 'a POST /')" "20 3"
noted "which are told by their method" "takes every OPTIONS request for one"
limited '' '{name: cors, config: {preflight_continue: true}}' '{name: request-termination}' '{name: proxy-cache}'
is "unless it passes them on" "$(passes 'a OPTIONS /')" 3
nothing_noted "plugins that answer after the limiter are harmless"
limited '' '{name: key-auth, config: {run_on_preflight: false}}'
is "authentication answers requests with no consumer" "$(passes '- GET /' 'a GET /' '- OPTIONS /')" "20 3 3"
limited '' '{name: key-auth, config: {anonymous: guest}}'
is "unless they go on as one" "$(passes 'guest GET /')" 3
limited 'limit_by: ip' '{name: jwt}' '{name: acl}' '{name: my-plugin}' '{name: zipkin, ordering: {after: {}}}'
noted "a limit by address cannot spare them" "jwt turns requests away before the limit"
noted "acl is noted" "--exclude status=403"
noted "an unknown plugin is noted" "does not know \`my-plugin\`"
noted "and so is an order of the user's own" "does not know \`ordering\`"
limited 'limit_by: ip' '{name: ip-restriction, config: {allow: [10.0.0.0/8], deny: [10.9.0.0/16]}}'
is "ip-restriction answers first" "$(passes '- GET / 10.0.0.1' '- GET / 10.9.0.1' '- GET / 192.0.2.1')" "3 20 20"
limited 'limit_by: header, header_name: apikey' '{name: key-auth, config: {hide_credentials: true}}'
is "a hidden key leaves the address to count by" "$(passes 'a GET /' 'b GET /')" "3 0"
limited 'hide_client_headers: true, new_setting: 1'
has "hide_client_headers drops Retry-After" "$(<now.yaml)" "retry_after: false"
noted "an unknown setting is noted" "does not know \`new_setting\`"

cat >hosts.yaml <<'END'
_format_version: "2.1"
_plugin_configs: {shared: {minute: 4}}
services:
- name: api
  routes:
  - {name: any, hosts: ['*.api.test'], paths: [/v1], plugins: [{name: rate-limiting, _config: shared}]}
  - name: own
    hosts: [Own.api.test]
    paths: [/]
    plugins: [{name: rate-limiting, config: {minute: ${{ env "DECK_MINUTE" | toInt }} }}, {name: file-log}]
  - {name: old, paths: ['/users/\d+'], plugins: [{name: rate-limiting, config: {minute: 1}}]}
- {name: closed, enabled: false, routes: [{name: closed, hosts: [own.api.test], paths: [/v1]}]}
END
refused "decK's variable must have a value" 'hosts.yaml:10: the template ${{ env "DECK_MINUTE"' import kong hosts.yaml
DECK_MINUTE=2 imports kong hosts.yaml
is "all hosts are in the policy, and a whole name beats a wildcard" \
	"$(passes 'a GET /v1 ::1 own.api.test' 'a GET /v1 ::1 x.api.test' 'a GET /v1 ::1 api.test')" "2 4 20"
is "an old file's regex has no tilde" "$(passes 'a GET /users/7 ::1 a.test')" 1
noted "a limited route that no plugin logs is noted" "hosts.yaml:6: this route's requests are limited, but no logging"

echo 'limits: [{algorithm: kong, rate: 5/min, retry_after: false}]' >silent.yaml
ratefit export kong --policy silent.yaml >silent.yml 2>/dev/null
has "an export hides Retry-After if the limit has none" "$(<silent.yml)" "hide_client_headers: true"
finish
