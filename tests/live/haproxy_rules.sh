#!/usr/bin/env bash
# Imports rules whose figures are easy to get wrong, and holds the policy to what HAProxy did with the same requests.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs haproxy

# agrees NAME REFUSED LINE...: HAProxy refuses so many of 18 requests under these lines, and so does their import.
agrees() {
	cat >haproxy.cfg <<END
global
    log stdout format raw local0
defaults
    mode http
    log global
    option httplog
    option dontlognull
backend app
    http-request return status 200
backend full
    errorfile 503 slow.http
frontend web
    bind 127.0.0.1:$port
    stick-table type ip size 1k store http_req_rate(1h)
    capture request header Host len 64
    default_backend app
$(printf '    %s\n' "${@:3}")
END
	start haproxy -db -f haproxy.cfg
	local refused
	refused=$({ statuses a /v1/search && statuses a /old && statuses a /search -H 'Host: b.test:80'; } |
		grep -oE '429|000' | wc -l)
	stop
	ratefit import haproxy haproxy.cfg >now.yaml 2>notes
	run ratefit calibrate access.log --policy now.yaml --json
	is "$1" "$refused $(jq -r '"\(.logged_refused) \(.predicted_refused)"' <<<"$stdout")$(<notes)" "$2 $2 $2"
}

printf 'HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\n\r\n' >slow.http
over='{ sc_http_req_rate(0) gt 5 }'
deny="http-request deny deny_status 429 if $over"
agrees "a backend's content rule comes before the count" 12 'use_backend b' 'backend b' \
	'tcp-request content track-sc0 src table web' "tcp-request content reject if $over" 'http-request return status 200'
agrees "a backend with no server, and an error file" 13 'http-request track-sc0 src' "use_backend full if $over"
agrees "a redirect before the limiter" 7 'http-request redirect location / if { path /old }' 'http-request track-sc0 src' "$deny"
agrees "a rewritten path" 7 'http-request replace-path ^/v1/(.*) /\1' 'http-request track-sc0 src if { path /search }' "$deny"
agrees "one host is refused by what all have sent" 6 'http-request track-sc0 src' "$deny { hdr_beg(host) b.test }"

echo '{routes: {b: {host: [b.test, "*.c.test"]}}, limits: [{algorithm: haproxy, rate: 2/h, routes: [b], count_refused: false}]}' >hosts.yaml
ratefit export haproxy --policy hosts.yaml --key X-Api-Key --listen "127.0.0.1:$port" --backend "127.0.0.1:$backend_port" >haproxy.cfg
start_backend
start haproxy -db -f haproxy.cfg
is "an export routes by host" "$(admitted 'X-Api-Key: a' 'Host: B.test:80') $(admitted 'X-Api-Key: b' 'Host: x.c.test') $(
	admitted 'X-Api-Key: c' 'Host: c.test')" "2 2 6"
has "and its refusals send Retry-After" \
	"$(curl -si --noproxy '*' -H 'X-Api-Key: a' -H 'Host: b.test' "http://127.0.0.1:$port/")" "retry-after: 3600"
stop
finish
