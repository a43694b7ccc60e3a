#!/usr/bin/env bash
# Imports the ways in which HAProxy's rules count, refuse, answer, rewrite and log. The figures are those of HAProxy
# 2.6.12; tests/live/haproxy_rules.sh holds some of them to the running program.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# frontend LINE...: imports a frontend with these lines, the first of which is line 16.
frontend() {
	cat >haproxy.cfg <<END
global
    log stdout format raw local0
defaults
    mode http
    log global
    option httplog
backend keys
    stick-table type string len 64 size 1k store http_req_rate(1m)
backend app
    server one 127.0.0.1:9000
frontend web
    bind :80
    stick-table type ip size 1k store http_req_rate(1m),conn_rate(1m),gpc0
    capture request header X-Api-Key len 64
    default_backend app
$(printf '    %s\n' "$@")
END
	imports haproxy haproxy.cfg
}

# gives NAME FIGURES REQUEST...: so many pass, and nothing was noted.
gives() {
	is "$1" "$(passes "${@:3}")$stderr" "$2"
}

# refusal NAME WORDS: the status and Retry-After of the policy's limit.
refusal() {
	is "$1" "$(grep -oE '(status|retry_after): [0-9a-z]+' now.yaml | xargs)$stderr" "$2"
}

track='http-request track-sc0 src'
over='if { sc_http_req_rate(0) gt 5 }'
deny="http-request deny deny_status 429 $over"

frontend 'tcp-request connection track-sc0 src' "tcp-request connection reject $over"
is "a rule that is tested once for each connection is no limit on requests" "$status" 2
has "and it is reported" "$stderr" "haproxy.cfg:17: this limit is left out: it is tested once for each connection"
frontend 'tcp-request session track-sc0 src' "$deny"
gives "what a connection tracks counts each of its requests" 5 '- GET /'
frontend 'tcp-request content track-sc0 src' "tcp-request content reject $over"
gives "a content rule is tested before the request is counted" 6 '- GET /'
has "and what it rejects is never counted" "$(<now.yaml)" "count_refused: false"
frontend 'use_backend b' 'backend b' 'tcp-request content track-sc2 src table web' \
	'tcp-request content reject if { src_http_req_rate(web) ge 5 }' 'server one :1'
gives "so is a backend's" 5 '- GET /'
frontend 'tcp-request content track-sc0 src' 'tcp-request content reject if { sc_conn_rate(0) gt 5 }'
gives "conn_rate counts each request that a rule tracks, at once" 5 '- GET /'
frontend "$track" 'http-request deny if { sc_http_req_rate(0) 3: }'
gives "a range is a bound" 2 '- GET /'
frontend "$track" 'http-request allow if { sc_http_req_rate(0) lt 4 }' 'http-request deny'
gives "allow below a bound, and then deny" 3 '- GET /'
frontend "$track" "http-request set-var(txn.abuse) bool(1) $over" 'http-request deny if { var(txn.abuse) -m bool }'
gives "a verdict can pass through a variable" 5 '- GET /'
frontend "$track" "http-request set-var-fmt(txn.why) fast $over" "http-request deny $over { path /a }"
gives "a rule that only records the reason is no limit" "5 20" '- GET /a' '- GET /b'
frontend "$track" 'http-request track-sc1 src' "$deny"
is "an entry in two slots counts twice" "$(passes '- GET /')" 2
frontend "$track if { path /login }" 'http-request deny if { src_http_req_rate gt 5 }'
noted "refusing what is not counted is noted" "haproxy.cfg:17: this rule also refuses requests that its table"
frontend "$track unless { src 10.0.0.0/8 }" 'http-request deny if { src_http_req_rate gt 5 }'
gives "but not where the key is never counted" "5 20" '- GET /' '- GET / 10.0.0.1'
frontend "$track" 'http-request track-sc1 hdr(x-api-key) table keys' "$deny" \
	'http-request deny if { sc_http_req_rate(0) gt 2 } { sc_http_req_rate(1) gt 3 }'
noted "two counters in one condition are noted" "haproxy.cfg:19: this rule is left out: it acts only while another"
frontend "$track" "http-request sc-inc-gpc0(0) $over" 'http-request deny if { sc_get_gpc0(0) gt 0 }'
is "a ban starts at its bound" "$(passes '- GET /')" 5
noted "and that it lasts is noted" "haproxy.cfg:18: sc_get_gpc0 is not modelled"
frontend 'http-request track-sc0 hdr(x-api-key) table keys' "$deny !{ src 10.0.0.0/8 } !{ hdr(x-api-key) gold }" \
	'http-request deny if !{ src 10.0.0.0/8 } { sc_http_req_rate(0) gt 30 }'
gives "what a key sends from a spared network counts against it, on each tier" "20 0 20 10" 'a GET / 10.0.0.1' 'a GET /' \
	'gold GET / 10.0.0.1' 'gold GET /'
frontend 'bind :::80' "$track" "$deny"
is "a table of type ip counts no IPv6 address" "$(passes '- GET /' '- GET / 2001:db8::1')" "5 20"

printf 'HTTP/1.1 429 Too Many Requests\r\nretry-after: 7\r\n\r\nRetry-After: 8\n' >slow.http
frontend "$track" "use_backend full $over" 'backend full'
gives "a backend with no server refuses" 5 '- GET /'
refusal "with 503" "status: 503 retry_after: false"
frontend "$track" "use_backend full $over" 'backend full' 'errorfile 503 slow.http'
refusal "or with what its error file says" "status: 429 retry_after: 7s"
has "though the log has 503" "$(grep -A2 refused_status now.yaml)" 503
frontend "$track" "use_backend full $over" 'backend full' 'http-request tarpit' 'server one :1'
refusal "a backend's tarpit" "status: 500 retry_after: false"
frontend "$track" 'use_backend app if { path /free }' "use_backend full $over" 'backend full' \
	'http-request return status 429 hdr Retry-After 30'
gives "an earlier use_backend spares its requests" "5 20" '- GET /' '- GET /free'
refusal "a backend's return" "status: 429 retry_after: 30s"
frontend "$track" 'use_backend app if { sc_http_req_rate(0) le 4 }' 'use_backend full' 'backend full'
gives "use_backend below a bound" 4 '- GET /'
frontend "$track" 'errorfiles pages' "$deny" 'http-errors pages' 'errorfile 429 slow.http'
refusal "deny sends the proxy's error file" "status: 429 retry_after: 7s"
frontend "$track" 'errorfile 429 slow.http' "http-request return status 429 $over"
refusal "return does not" "status: 429 retry_after: false"
frontend "$track" 'http-error status 429 hdr Retry-After 9' "$deny"
refusal "http-error" "status: 429 retry_after: 9s"
frontend "$track" "$deny" 'http-after-response set-header Retry-After 3 if { status 429 }' \
	'http-after-response set-header Retry-After 4 if { status 503 }' 'http-response set-header Retry-After 5'
refusal "a refusal meets http-after-response, and not http-response" "status: 429 retry_after: 3s"

frontend 'monitor-uri /up' 'http-request redirect location / if { path /old }' \
	'http-request use-service prometheus-exporter if { path /metrics }' 'http-request auth if { path /admin }' \
	'http-request deny if { src 203.0.113.0/24 }' 'redirect location / if { path /late }' 'stats uri /stats' \
	"$track" "$deny"
gives "what answers before the limiter is not limited" "20 20 20 20" '- GET /old' '- GET /metrics' \
	'- GET /admin' '- GET / 203.0.113.1'
gives "a monitor's path is in the log only with a query, and then it is limited" 5 '- GET /up'
gives "redirect and stats come after http-request" "5 5" '- GET /late' '- GET /stats 192.0.2.2'
frontend 'stats uri /stats' 'use_backend b' 'backend b' "$track table web" "$deny" 'server one :1'
gives "but before a backend" "20 5" '- GET /stats/x' '- GET /'
frontend 'http-request redirect scheme https unless { hdr(x-forwarded-proto) https }' "$track" "$deny"
is "an answer that a policy cannot foresee is taken not to come" "$(passes '- GET /')" 5
noted "and is noted" "haproxy.cfg:16: this rule answers some requests before the limiter"
frontend "$track" "$deny" 'http-request deny if { hdr_sub(user-agent) bot }' 'use_backend app if { cook(a) b }' \
	'http-request set-header X-Left %[sc_http_req_rate(0)]' 'http-request track-sc1 hdr(user-agent) table keys'
gives "rules that do not bear on a limit are passed over" 5 '- GET /'

for line in 'option dontlog-normal' 'no log' 'http-request set-log-level silent if { hdr(a) b }' \
	'http-response set-log-level silent'; do
	frontend "$line" "$track" "$deny"
	has "$line is noted" "$(grep haproxy.cfg:16 <<<"$stderr")" "requests use up the limit but are not logged"
done
for line in 'log stdout sample 1:10 local0' 'log stdout local0 notice'; do
	frontend 'no log' "$line" "$track" "$deny"
	has "$line is noted" "$(grep haproxy.cfg:17 <<<"$stderr")" "requests use up the limit but are not logged"
done
frontend 'monitor-uri /up' 'tcp-request session track-sc0 src' "$deny"
noted "a monitor's requests count where a connection tracks" "haproxy.cfg:16: these requests use up the limit"
frontend 'log stderr local0 err' 'http-request set-log-level silent if { path /up }' "$track unless { path /up }" "$deny"
gives "unlogged requests that no limit counts are harmless" "5 20" '- GET /' '- GET /up'
frontend 'http-request track-sc0 hdr(x-token) table keys' "$deny" 'http-request capture hdr(x-token) len 64'
noted "a capture after the refusal is noted" "haproxy.cfg:18: requests that line 17 refuses are logged without"

limit_search=("$track if { path_beg /search }" "$deny")
frontend 'http-request replace-path ^/v1/(.*) /\1' "${limit_search[@]}"
gives "a rule sees the path without the prefix that was taken off" "5 0 20" '- GET /v1/search' '- GET /search' '- GET /v1/a'
frontend 'http-request set-path /search%[path] if { path_beg /q }' "${limit_search[@]}"
gives "and with one that was put on" "5 20" '- GET /q/1' '- GET /a'
frontend 'http-request set-path /other if { path /search/old }' "${limit_search[@]}"
gives "and a new path" "20 5" '- GET /search/old' '- GET /search/new'
frontend 'http-request set-path %[path,regsub(^/api,)]' "${limit_search[@]}"
gives "and after regsub" "5 20" '- GET /api/search' '- GET /api/a'
frontend 'http-request replace-path ^/(\w+)/(\w+) /\2/\1' "${limit_search[@]}"
noted "any other rewrite is noted" "haproxy.cfg:16: this rewrite is not modelled"
frontend 'http-request set-src hdr(x-forwarded-for) if { src 10.0.0.0/8 }' "$track" "$deny"
is "the log has the address that set-src gives" "$(passes '- GET /' '- GET / 10.0.0.1')$(grep warning <<<"$stderr")" "5 5"
frontend "$track" 'http-request set-src hdr(x-forwarded-for)' "$deny"
noted "so a later set-src is noted" "haproxy.cfg:17: the log has the address that this rule sets, but line 16"

frontend 'http-request lua.guard' 'filter spoe config a.conf' 'option novel' 'novelty 1' \
	"$track if !{ rand(10) 0 }" 'http-request track-sc1 src,ipmask(24) table keys' "$deny" \
	'http-request deny if { sc_http_req_rate(1) gt 9 }'
for line in 16 17 18 19 20 21; do
	noted "what is not known on line $line is reported" "haproxy.cfg:$line: "
done

frontend 'capture request header X-Token len 64' 'http-request set-var(txn.key) hdr(x-api-key)' \
	'http-request set-var(txn.key,ifnotset) hdr(x-token)' 'http-request track-sc0 var(txn.key) table keys' "$deny"
is "a key falls back through variables" "$(grep -o 'caller: .*' now.yaml | tr -d "\"'}")$stderr" "caller: capture0|capture1"
frontend 'capture request header X-Token len 64' 'http-request track-sc0 hdr(x-token) table keys' \
	'http-request track-sc0 hdr(x-api-key) table keys' 'http-request track-sc0 src table keys' "$deny"
is "and through one slot" "$(grep -o 'caller: .*' now.yaml | tr -d "\"'}")$stderr" "caller: capture1|capture0"
gives "and last to the address" "5 5" '- GET /' 'a GET /'
frontend 'capture request header X-Org len 64' 'capture request header X-Team len 64' \
	'http-request track-sc0 hdr(x-api-key) table keys' "$deny" 'http-request set-var(txn.group) hdr(x-org)' \
	'http-request set-var(txn.group,ifnotset) hdr(x-team)' 'http-request set-var(txn.group,ifnotset) src' \
	'http-request track-sc1 var(txn.group) table groups' 'http-request deny if { sc_http_req_rate(1) gt 9 }' \
	'backend groups' 'stick-table type string size 1k store http_req_rate(1m)'
is "a second key falls back too" "$(grep -oE 'by_x_org: [^,}]*|missing: address' now.yaml | xargs)$stderr" \
	"by_x_org: capture1|capture2 missing: address"
frontend "http-request set-var(txn.user) http_auth_bearer,jwt_payload_query('\$.sub')" \
	'http-request capture var(txn.user) len 64' 'http-request track-sc0 var(txn.user) table keys' "$deny"
is "a logged variable is the key, however it was made" "$(grep -o 'caller: \w*' now.yaml)$stderr" "caller: capture1"
frontend 'capture request header X-Plan len 9' 'http-request track-sc0 hdr(x-api-key) table keys' \
	"$deny !{ hdr(x-plan) pro }" 'http-request deny if { sc_http_req_rate(0) gt 9 }'
is "a logged plan gives the tier" "$(grep -o 'tier: capture\w*' now.yaml)$stderr" "tier: capture1"
echo 'gold pro' >plans.map
frontend 'http-request set-var(txn.plan) hdr(x-api-key),map(plans.map,free)' 'http-request capture var(txn.plan) len 9' \
	'http-request track-sc0 hdr(x-api-key) table keys' "$deny { var(txn.plan) -m str free }" \
	'http-request deny if { sc_http_req_rate(0) gt 9 }'
is "so does a logged variable from a map" "$(grep -oE '(caller|tier): capture.|default_tier.*' now.yaml | xargs)$stderr" \
	"caller: capture0 tier: capture1 default_tier: free"
frontend 'http-request track-sc0 src table mesh/t' "$deny" 'peers mesh' 'peer a :1' 'peer b :2' \
	'table t type ip size 1k store http_req_rate(1m)'
noted "a table that peers share is noted" "haproxy.cfg:21: peers overwrite each other's counts"

printf 'api.example limited\n' >hosts.map
frontend 'capture request header Host len 64' 'use_backend %[req.hdr(host),lower,field(1,:),map(hosts.map)]' \
	'use_backend app' 'backend limited' "$track table web" "$deny" 'server one :1'
gives "a map of hosts chooses the backend" "5 20" '- GET / 192.0.2.1 api.example' '- GET / 192.0.2.1 www.example'
frontend 'capture request header Host len 64' "$track if { hdr_end(host) -i .api.example } or { base_beg b.example/v1 }" "$deny"
gives "hosts by their end, and with a path" "5 20 5 20" '- GET / 192.0.2.1 eu.api.example' '- GET / 192.0.2.2 api.example' \
	'- GET /v1/a 192.0.2.3 b.example' '- GET /v2 192.0.2.4 b.example'
frontend 'bind :8080' 'capture request header Host len 64' "$track if { hdr(host) a.example }" "$deny"
noted "on another port, that a Host may have one is noted" "haproxy.cfg:18: to rules like this one, a Host header with a port"

frontend 'bind :443 ssl crt a.pem' 'http-request redirect scheme https unless { ssl_fc }' "$track" "$deny" \
	'frontend inner' 'bind :81' 'default_backend app'
for name in web~ web inner; do
	for _ in {1..8}; do
		echo "192.0.2.1:1 [05/Mar/2025:10:00:00.123] $name app/one 0/0/0/0/7 200 9 - - ---- 1/1/0/0/0 0/0 \"GET /$RANDOM HTTP/1.1\""
	done
done >access.log
refused_in_log() {
	ratefit simulate access.log --policy now.yaml --json 2>/dev/null | jq -r '[.. | objects | select(has("refused"))][0] | "\(.refused) of \(.requests)"'
}
is "the log's frontend tells listeners apart, and TLS" "$(refused_in_log)$stderr" "3 of 24"
imports haproxy haproxy.cfg --host web
is "--host keeps to one frontend, with TLS and without" "$(refused_in_log)" "11 of 16"

for policy in "$DATA"/gateway/{live,awkward}.yaml "$RATEFIT_SOURCE/docs/examples/tiers.yaml"; do
	ratefit export haproxy --policy "$policy" --key X-Api-Key >haproxy.cfg 2>/dev/null
	imports haproxy haproxy.cfg
	nothing_noted "the export of ${policy##*/} imports with no notice"
done
cat >policy.yaml <<'END'
routes: {api: {host: "*.api.example", path: /v1/*}}
limits:
  - {algorithm: haproxy, rate: 7/min, routes: [api], count_refused: false, status: 503}
  - {algorithm: haproxy, rate: 9/h, per: address, stage: 2, retry_after: false}
END
ratefit export haproxy --policy policy.yaml --key X-Api-Key >haproxy.cfg
imports haproxy haproxy.cfg
gives "an export keeps hosts, stages and uncounted refusals" "7 2" 'a GET /v1/a 192.0.2.1 eu.api.example' 'a GET /v1/a'
refusal "and each limit's answer" "status: 429 retry_after: false status: 503 retry_after: 1min"
echo '{limits: [{rate: 1/s, only: [a], status: 403}, {rate: 1/s, status: 503}]}' >policy.yaml
is "an export refuses in the policy's order" \
	"$(ratefit export haproxy --policy policy.yaml --key X-Api-Key 2>/dev/null | grep -o 'deny_status ...' | xargs)" \
	"deny_status 403 deny_status 503"
finish
