#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >haproxy.cfg <<'END'
defaults
    mode http
    option httplog
backend per_key
    stick-table type string len 64 size 1m expire 5s store http_req_rate(1m)
backend per_address
    stick-table type ipv6 size 1m expire 10m store http_req_rate(10s),conn_cur
frontend api
    bind :80
    capture request header User-Agent len 64
    http-request capture req.hdr(X-Api-Key) len 64
    acl office src -f /etc/haproxy/office.lst 10.0.0.0/8
    acl login path_beg /login
    acl paying req.hdr(X-Api-Key) -m str gold platinum
    http-request allow if office
    http-request track-sc0 req.hdr(X-Api-Key) table per_key unless login
    http-request track-sc1 src table per_address if login METH_POST
    http-request deny deny_status 429 if !paying { sc_http_req_rate(0) gt 5 }
    http-request deny deny_status 429 if { sc0_http_req_rate ge 11 }
    http-request tarpit if { sc_http_req_rate(1) gt 2 }
    use_backend reports if { path_end .csv }
    default_backend app
backend reports
    stick-table type string size 1k expire 1m store conn_cur
    http-request track-sc2 str(all)
    http-request deny if { sc_conn_cur(2) gt 3 }
backend app
END
echo '198.51.100.7' >office.lst
imports haproxy haproxy.cfg
nothing_noted "haproxy: all of it is modelled"
is "haproxy: gt, ge and an ACL of callers" "$(passes 'a GET /' 'gold GET /' '- GET /')" "5 10 20"
is "haproxy: allow, with a file of networks" "$(passes 'a GET / 10.0.0.1' 'b GET / 198.51.100.7')" "20 20"
is "haproxy: a path and a method" "$(passes 'a POST /login' 'b POST /login' 'c GET /login')" "2 0 20"
is "haproxy: a backend's own rules" "$(passes 'gold GET /a.csv' 'platinum GET /b.csv')" "3 0"
has "haproxy: the key is the second capture" "$(<now.yaml)" "caller: capture1"
has "haproxy: an entry that expires early" "$(<now.yaml)" "expire: 5s"
is "haproxy: each rule's status" "$(grep -o 'status: [0-9]\+' now.yaml | sort -u | cut -c9- | paste -sd ' ')" "403 429 500"

# logged LINE FORMAT...: what the imported policy makes of a line, where the frontend has these settings.
logged() {
	cat >logged.cfg <<END
defaults
    log-format %ci
frontend api
    ${*:2}
    capture request header User-Agent len 64
    capture request header X-Api-Key len 64
    stick-table type string size 1k store http_req_rate(1s)
    http-request track-sc0 req.hdr(x-api-key)
    http-request deny if { sc_http_req_rate(0) gt 5 }
END
	imports haproxy logged.cfg
	echo "$1" >logged.log
	rm -f logged.db
	ratefit ingest logged.log --policy now.yaml --db logged.db --quiet >/dev/null
	ratefit query logged.db 'SELECT time_us, caller, path, status, duration_us FROM requests' --csv | tail -n 1 | tr -d '\r'
}
usual='2001:db8::1:50000 [05/Mar/2025:10:00:00.123] fe~ be/s1 0/-1/-1/-1/7 403 200 - - PR-- 1/1/0/0/0 0/0 {c 1|k1} "GET /a HTTP/1.1"'
is "haproxy: the frontend's httplog beats a default log-format" "$(logged "$usual" option httplog)" 1741168800123000,k1,/a,403,7000
# shellcheck disable=SC2016
is "haproxy: httplog with more" "$(logged "$usual id=7" 'log-format "${HAPROXY_HTTP_LOG_FMT} id=%ID"')" 1741168800123000,k1,/a,403,7000
is "haproxy: a capture by itself, through syslog" \
	"$(logged 'Mar  5 10:00:00 lb haproxy[7]: 192.0.2.1 "c 1" "k1" (05/Mar/2025:10:00:00.123) GET /a 200' \
		'log-format %ci\ %{+Q}[capture.req.hdr(0)]\ %{+Q}[capture.req.hdr(1)]\ (%tr)\ %HM\ %HU\ %ST')" 1741168800123000,k1,/a,200,
is "haproxy: a key after unquoted words" \
	"$(logged '05/Mar/2025:10:00:00.123 200 GET /a HTTP/1.1 c 1 (x) k1' \
		'log-format "%tr %ST %r %[capture.req.hdr(0)] %[capture.req.hdr(1)]"')" 1741168800123000,k1,/a,200,
is "haproxy: whole seconds" "$(logged '05/Mar/2025:11:00:00 +0100 200 {c|k1}' 'log-format "%Tl %ST %hr"')" 1741168800000000,k1,,200,
imports haproxy logged.cfg
noted "haproxy: which is said" "logged.cfg:4: this log lacks each request's start to the millisecond"

tr '\n' '\r' <haproxy.cfg >old-mac.cfg
imports haproxy old-mac.cfg
is "haproxy: lines that end in a carriage return" "$(passes 'a GET /')" 5
refused "a command that printed nothing" "there is no configuration in it" import haproxy - </dev/null

cat >rates.cfg <<'END'
frontend api
    stick-table type string size 1m expire 1h store http_req_rate(1m)
    http-request track-sc0 req.hdr(x-api-key)
    http-request set-var(req.limit) req.hdr(x-api-key),map_str_int(rates.map,4)
    http-request set-var(req.rate) sc_http_req_rate(0)
    acl abuse var(req.limit),sub(req.rate) lt 0
    http-request deny deny_status 429 if abuse
END
printf 'gold 9\nsilver 6\n' >rates.map
imports haproxy rates.cfg
is "haproxy: limits from a map" "$(passes 'a GET /' 'silver GET /' 'gold GET /')" "4 6 9"
noted "haproxy: a key that is not logged" "rates.cfg:1: the limits count by the header x-api-key, which this frontend does not log"

cat >before.cfg <<'END'
frontend api
    stick-table type ip size 1m expire 1h store http_req_rate(1m)
    http-request deny deny_status 429 if { src_http_req_rate ge 7 }
    http-request track-sc0 src
END
imports haproxy before.cfg
is "haproxy: a rule before track-sc sees the earlier requests" "$(passes '- GET /')" 7
has "haproxy: and its refusals are not counted" "$(<now.yaml)" "count_refused: false"
sed -i '3d; s/sc0 src/& unless { src_http_req_rate gt 7 }\n    http-request deny if { src_http_req_rate gt 7 }/' before.cfg
imports haproxy before.cfg
noted "haproxy: tracking that stops at the limit" "before.cfg:3: tracking that depends on a counter is not modelled"

cat >unmodelled.cfg <<'END'
frontend api
    stick-table type ip size 1m store conn_rate(3s),conn_cur,http_err_rate(10s),http_req_rate(10s)
    rate-limit sessions 100
    tcp-request connection track-sc0 src
    tcp-request connection reject if { sc_conn_rate(0) gt 20 }
    tcp-request connection reject if { sc_conn_cur(0) gt 20 }
    http-request deny if { sc_http_err_rate(0) gt 5 }
    use_backend slow if { sc_http_req_rate(0) gt 5 }
    http-request deny if { sc_http_req_rate(0) eq 5 }
backend slow
    server one 127.0.0.1:1 maxconn 5
END
imports haproxy unmodelled.cfg
for line in 3 5 6 7 8 9 11; do
	noted "haproxy: what line $line limits is reported" "unmodelled.cfg:$line: "
done
refused "haproxy: another gateway's file" "limits.conf:1: \`geo\` stands outside any section" import haproxy "$DATA/gateway/nginx/limits.conf"

cat >dynamic.yml <<'END'
http:
  routers:
    api: {rule: "Host(`api.test`)", middlewares: [both@file]}
    search: {rule: "Host(`api.test`) && (PathPrefix(`/search`) || Path(`/find`)) && !Method(`HEAD`)", middlewares: [slow]}
    office: {rule: "ClientIP(`10.0.0.0/8`)", priority: 1000}
  middlewares:
    both: {chain: {middlewares: [perkey, busy]}}
    perkey: {rateLimit: {average: 100, period: 1m10s, burst: 6, sourceCriterion: {requestHeaderName: x-api-key}}}
    busy: {inFlightReq: {amount: 8}}
    slow: {rateLimit: {average: 1}}
    unused: {rateLimit: {average: 5}}
    plugged: {plugin: {fail2ban: {}}}
END
imports traefik dynamic.yml
is "traefik: a chain; inFlightReq counts by host" "$(passes 'a GET /' 'b GET /')" "6 2"
is "traefik: the longer rule wins; rateLimit counts by address" "$(passes 'a GET /find' 'b GET /search/x' 'c HEAD /find')" "1 0 6"
is "traefik: a priority; no key is one bucket" "$(passes 'a GET /find 10.0.0.1' '- GET /' '- GET / 192.0.2.2')" "20 6 0"
has "traefik: Go's durations" "$(<now.yaml)" "rate: 100/70s"
has "traefik: the header as it is logged" "$(<now.yaml)" "caller: request_X-Api-Key"
noted "traefik: a limit on no router" "dynamic.yml:11: this limit is left out"
noted "traefik: a plugin" "dynamic.yml:12: the middleware plugged is left out"
cat >compose.yml <<'END'
services:
  app:
    labels:
      - traefik.http.routers.app.rule=PathPrefix(`/api`)
      - traefik.http.routers.app.middlewares=limit@docker
      - traefik.http.middlewares.limit.ratelimit.average=1
      - traefik.http.middlewares.limit.ratelimit.burst=3
END
imports traefik compose.yml
is "traefik: Compose labels" "$(passes '- GET /api/x' '- GET /')" "3 20"
sed /routers.app.middlewares/d compose.yml >flags.yml
echo '  proxy: {command: [--entryPoints.web.http.middlewares=limit@docker]}' >>flags.yml
imports traefik flags.yml
is "traefik: an entry point's middleware, given as a flag" "$(passes '- GET /api/x' '- GET /')" "3 20"
echo '{kind: Ingress, metadata: {annotations: {traefik.ingress.kubernetes.io/router.middlewares: a-limit}}}' >ingress.yml
imports traefik compose.yml ingress.yml
noted "traefik: an Ingress" "ingress.yml:1: an Ingress is not read as a router"
cat >resources.yml <<'END'
kind: Middleware
metadata: {name: limit}
spec: {rateLimit: {average: 1, burst: 4}}
---
kind: IngressRoute
spec: {routes: [{match: "PathPrefix(`/api`)", middlewares: [{name: limit}]}]}
END
imports traefik resources.yml
is "traefik: Kubernetes resources" "$(passes '- GET /api/x' '- GET /')" "4 20"
echo 'http: {routers: {a: {middlewares: [b]}}, middlewares: {b: {chain: {middlewares: [b]}}}}' >loop.yml
refused "traefik: a chain that holds itself" "loop.yml:1: this router has over 1000" import traefik loop.yml
echo "http: {routers: {a: {rule: 'Path(/a)'}}}" >rule.yml
refused "traefik: a broken rule" "rule.yml:1: this rule cannot be read" import traefik rule.yml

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
is "envoy: a value before the wildcard, then the default bucket" "$(passes 'a GET /' 'gold GET /' 'b GET /')" "4 9 2"
is "envoy: a route with its filters off; no key" "$(passes 'a GET /healthz' '- GET /')" "20 15"
is "envoy: the service" "$(passes 'a GET /reports/1')" 2
has "envoy: the key's name in the log" "$(<now.yaml)" "caller: key"
noted "envoy: 20 descriptors" "envoy.yaml:27: Envoy keeps only the last 20 values"
imports envoy envoy.yaml
noted "envoy: the service's file is asked for" "envoy.yaml:31: the limits of the domain api are in the rate limit service's file"
sed -i /filter_enabled/d envoy.yaml
imports envoy envoy.yaml service.yaml
noted "envoy: a filter that is not enabled" "without filter_enabled, Envoy does not apply it"
is "envoy: and limits nothing" "$(passes 'a GET /')" 20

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
is "envoy: Istio's patch to a route" "$(passes 'a GET /' 'b GET /')" "4 0"
noted "envoy: which is not in the file" "patch.yaml:5: no route is defined here"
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
is "envoy: Istio's global limit, out of a ConfigMap" "$(passes 'a GET /cart' 'b GET /cart' 'a GET /x' 'a GET /y')" "2 0 7 7"
has "envoy: lines count from the top of the outer file" "$(<now.yaml)" "# mesh.yaml:8"
noted "envoy: Envoy Gateway's resource" "mesh.yaml:22: rateLimit is left out"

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
is "kong: the global plugin, a consumer's, and the address for no key" \
	"$(passes 'a GET /' 'gold GET /' '- GET /' '- GET / 192.0.2.2')" "5 9 5 5"
is "kong: a route's plugin replaces the global one" "$(passes 'a PUT /files/1' 'b PUT /files/2' 'a GET /files/1')" "2 0 5"
is "kong: a consumer's outranks a route's; a disabled one is passed over" "$(passes 'gold PUT /files/1' 'a GET /healthz')" "9 5"
is "kong: the advanced plugin runs as well" "$(passes 'a GET /search')" 3
has "kong: Redis counts refusals" "$(grep 2/s now.yaml)" "count_refused: true"
noted "kong: another limiting plugin" "kong.yaml:4: the plugin response-ratelimiting is left out"

imports kong - <<<'{"data": [{"name": "rate-limiting", "route": null, "config": {"second": null, "minute": 4}}]}'
is "kong: the Admin API's list" "$(passes 'a GET /')" 4

cat >providers.yaml <<'END'
providers:
  openai: {requests_per_minute: 500, burst: 50, max_concurrent: 10, acquire_timeout: 2.5}
  azure-east: {requests_per_minute: 60, burst: 5, tokens_per_minute: 9}
END
RATE_LIMIT_AZURE_EAST_RPM=90 RATE_LIMIT_AZURE_EAST_CONCURRENCY=3 RATE_LIMIT_OTHER_BURST=1 imports providers providers.yaml
noted "providers: an unknown key" "providers.yaml:3: tokens_per_minute is left out"
noted "providers: a variable for no provider" "RATE_LIMIT_OTHER_BURST is left out"
is "providers: the file, overridden by the environment" \
	"$(ratefit explain --policy now.yaml --json | jq -c '[.tiers[] | [.per_minute, .in_flight]]')" "[[550,10],[95,3]]"
has "providers: the timeout is in seconds" "$(<now.yaml)" "acquire_timeout: 2500ms"
RATE_LIMIT_OPENAI_BURST=many refused "providers: a variable that is no number" RATE_LIMIT_OPENAI_BURST import providers providers.yaml
refused "providers: no such map" "kong.yaml: it has no \`providers:\` map" import providers kong.yaml

finish
