#!/usr/bin/env bash
# Imports Kong's plugins, with their order of precedence.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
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
has "Redis counts refusals" "$(grep 2/s now.yaml)" "count_refused: true"
noted "another limiting plugin is noted" "kong.yaml:4: the plugin response-ratelimiting is left out"

imports kong - <<<'{"data": [{"name": "rate-limiting", "route": null, "config": {"second": null, "minute": 4}}]}'
is "the Admin API's list of plugins is read" "$(passes 'a GET /')" 4
finish
