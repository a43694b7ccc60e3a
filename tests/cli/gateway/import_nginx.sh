#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

mkdir -p nginx/conf.d nginx/sites-enabled
cat >nginx/nginx.conf <<'END'
events {}
http {
    include /etc/nginx/mime.types;
    log_format main '$remote_addr [$time_local] "$request" $status '
                    '$msec $request_time "$http_x_api_key"';  # in two pieces
    access_log /var/log/nginx/access.log main;
    include /etc/nginx/conf.d/*.conf;
    include sites-enabled/*;
}
END
cat >nginx/conf.d/zones.conf <<'END'
limit_req_zone $http_x_api_key zone=api:10m rate=1r/s;
limit_req_zone $binary_remote_addr zone=login:10m rate=6r/m;
limit_conn_zone $server_name zone=whole:1m;
limit_req zone=api burst=9 nodelay;
END
cat >nginx/sites-enabled/api <<'END'
server { listen 80; server_name api.test; access_log off; return 301 https://$host$request_uri; }
server {
    listen 443 ssl;
    server_name api.test;
    location / { proxy_pass http://app; }
    location = /healthz { return 200; }
    location /login { limit_req zone=login; proxy_pass http://app; }
    location /v1/ {
        limit_req zone=api burst=4 nodelay;
        location /v1/inner/ { proxy_pass http://app; }
        location ~ \.csv$ { limit_req zone=api burst=1 nodelay; }
    }
    location ^~ /static/ { limit_conn whole 7; }
    location ~* \.(png|jpe?g)$ { limit_req zone=login burst=2 nodelay; }
}
END
imports nginx nginx/nginx.conf
nothing_noted "includes are followed, in a copy of /etc/nginx too"
is "a location inherits, or has only its own" \
	"$(passes 'a GET /' 'b GET /v1/x' 'c GET /v1/inner/x' 'd GET /login')" "10 5 5 1"
is "return answers before any limit" "$(passes 'a GET /healthz' 'a GET /healthz/more')" "20 10"
is "a nested regex comes before an outer one" "$(passes 'a GET /v1/x.csv' 'b GET /x.csv' 'c GET /v1/x.PNG')" "2 10 3"
is "^~ stops regexes, and limit_conn is inherited apart" "$(passes 'a GET /static/x.png' 'b GET /static/y')" "7 0"
is "locations share a zone" "$(passes 'a GET /v1/x' 'a GET /')" "5 5"
is "a key by address" "$(passes 'a GET /login' 'b GET /login' 'b GET /login 192.0.2.2')" "1 0 1"
is "an empty key is not limited" "$(passes '- GET /')" 20
for second in 0 1 2; do
	echo '192.0.2.1 [15/Jan/2027:08:00:00 +0000] "GET /login HTTP/1.1"' \
		"$((second ? 503 : 200)) 180000000$second.000 0.000 \"k\""
done >access.log
is "the input section reads the log, and 503 as a refusal" \
	"$(ratefit calibrate access.log --policy now.yaml --json |
		jq -c '[.agreement, .logged_refused, .callers[0].caller]')" '[1,2,"k"]'

for file in nginx/nginx.conf nginx/conf.d/zones.conf nginx/sites-enabled/api; do
	echo "# configuration file /etc/$file:" && cat "$file"
done >dump
imports nginx - <dump
is "the output of nginx -T" "$(passes 'a GET /' 'b GET /v1/x')" "10 5"
(printf '\xef\xbb\xbf' && sed 's/$/\r/' dump) >windows
imports nginx windows
is "saved on Windows" "$(passes 'a GET /' 'b GET /v1/x')" "10 5"

cat "$DATA"/gateway/nginx/limits.conf <(echo 'server {') "$DATA"/gateway/nginx/locations.conf <(echo '}') >maps.conf
imports nginx maps.conf
is "a map makes tiers" "$(passes 'a GET /' 'pro-agent GET /' 'pro-agent GET /v1/search')" "11 20 20"
is "geo exempts networks" "$(passes 'a GET / 10.1.2.3' 'b GET / 127.0.0.3' 'c GET / 127.0.0.4')" "20 20 11"
is "a map of methods" "$(passes 'a GET /v1/orders' 'a PUT /v1/orders/1' 'a POST /v1/reports/1')" "20 5 11"

cat >allowlist.conf <<'END'
geo $limit { default 1; 10.0.0.0/8 0; 10.9.0.0/16 1; 2001:db8::/32 0; }
map $limit $limit_key { 0 ""; 1 $binary_remote_addr; }
limit_req_zone $limit_key zone=one:10m rate=5r/s;
server { location / { limit_req zone=one burst=3 nodelay; } }
END
imports nginx allowlist.conf
is "the manual's allowlist" "$(passes '- GET /' '- GET / 10.0.0.1' '- GET / 2001:db8::1')" "4 20 20"
noted "a network inside an exempt one" "allowlist.conf:4: 10.9.0.0/16 is limited inside an exempt network"

cat >fallback.conf <<'END'
map $http_authorization $client { "" $binary_remote_addr; "Bearer internal" ""; default $http_authorization; }
limit_req_zone $client zone=one:10m rate=5r/s;
limit_req zone=one burst=3 nodelay;
END
imports nginx fallback.conf
is "a key, else the address" "$(passes 'a GET /' 'b GET /' '- GET /' '- GET / 192.0.2.2')" "4 4 4 4"
has "and an exempt key" "$(<now.yaml)" '- "Bearer internal"'

cat >unmodelled.conf <<'END'
http {
    limit_req_zone $binary_remote_addr zone=idle:1m rate=1r/s;
    map $http_user_agent $bot { default ""; ~*crawler $binary_remote_addr; }
    limit_req_zone $bot zone=bots:1m rate=1r/s;
    upstream app { server 127.0.0.1:1 max_conns=5; }
    include gone.conf;
    server {
        limit_rate 100k;
        limit_req zone=bots;
        access_by_lua_block { require("resty.limit.req") --[[ } ]] }
    }
}
stream { limit_conn_zone $binary_remote_addr zone=tcp:1m; server { limit_conn tcp 1; } }
END
refused "limits that all stay out of the policy are an error" "a policy can hold none of them" import nginx unmodelled.conf
has "a condition that a policy cannot test" "$stderr" "unmodelled.conf:3: a policy cannot test the header user-agent"
for line in 4 5 6 8 10 13; do
	has "what line $line limits is reported" "$stderr" "unmodelled.conf:$line: "
done

cat >unknown.conf <<'END'
limit_req_zone $binary_remote_addr zone=idle:1m rate=1r/s;
limit_req_zone $binary_remote_addr zone=one:1m rate=1r/s;
server {
    modsecurity on;
    gzip on;
    location / { limit_req zone=one; testcookie on; proxy_pass http://app; }
    location /open { echo hello; }
}
END
imports nginx unknown.conf
is "unknown directives on a limited request's way are reported, before trivia" "$(cut -d' ' -f1,2 <<<"$stderr" | xargs)" \
	"warning: unknown.conf:4: warning: unknown.conf:6: note: unknown.conf:1:"
# shellcheck disable=SC2016
imports nginx - <<<'log_format m "$remote_addr $request $status"; access_log syslog:server=unix:/dev/log m;
	limit_req_zone all zone=a:1m rate=1r/s; limit_req zone=a;'
noted "a log with no time" "this log has no time of its own"

cat >both.conf <<'END'
log_format main '$remote_addr "$request" $status $msec $request_time $limit_req_status';
access_log access.log main;
limit_req_zone $binary_remote_addr zone=rate:1m rate=9r/s;
limit_conn_zone $binary_remote_addr zone=busy:1m;
limit_req zone=rate burst=9 nodelay;
limit_conn busy 1;
END
printf '192.0.2.1 "GET / HTTP/1.1" %s PASSED\n' '503 1800000000.100 0.000' '200 1800000000.500 0.500' >access.log
imports nginx both.conf
is "limit_req's PASSED does not hide limit_conn's refusal" \
	"$(ratefit calibrate access.log --policy now.yaml --json 2>/dev/null | jq -c '[.agreement, .logged_refused]')" \
	'[1,1]'
echo 'limit_conn_dry_run on;' >>both.conf
imports nginx both.conf
noted "a dry run that the log does not show" "both.conf:2: this log does not record the dry run's verdicts"

for page in '=429 /slow.json' '= @slow'; do
	imports nginx - <<<"limit_req_zone all zone=a:1m rate=1r/s;
		server { limit_req zone=a; error_page 502 503 $page; location @slow { return 429; } }"
	has "error_page 503 $page" "$(<now.yaml)" "status: 429"
done

# broken NAME PART TEXT
broken() {
	printf '%b\n' "$3" >bad.conf
	refused "$1" "bad.conf:$2" import nginx bad.conf
}
broken "an unknown zone" "2: no limit_req_zone defines the zone 'x'" '\nlimit_req zone=x;'
broken "a rate per hour" "1: nginx takes no rate=5r/h" 'limit_req_zone k zone=x:1m rate=5r/h; limit_req zone=x;'
broken "a lost semicolon" "1: limit_req takes no" 'limit_req_zone k zone=x:1m rate=5r/s; limit_req zone=x\nlisten 80;'
broken "a zone twice" "2: this block uses the zone x twice" 'limit_req_zone k zone=x:1m rate=5r/s; limit_req zone=x;\nlimit_req zone=x;'
broken "an open block" "1: this block has no closing" 'http {\nserver { }'
broken "an open quote" "1: a quote is never closed" 'log_format a "b;'
broken "a file that includes itself" "1: blocks and includes nest over 32 deep" 'include bad.conf;'
broken "deep blocks" "1: blocks and includes nest" "$(printf 'a {%.0s' {1..100})"
broken "an included folder" "1: nginx is not a plain file" 'include nginx;'
for level in {1..15}; do echo "include $((level + 1)).conf; include $((level + 1)).conf;" >"$level.conf"; done
: >16.conf
refused "includes that multiply" "or 10000 files" import nginx 1.conf
refused "a missing file" "gone.conf: No such file" import nginx gone.conf
refused "an unknown gateway" "did you mean nginx?" import ngnix gone.conf

cat >unlogged.conf <<'END'
limit_req_zone $binary_remote_addr zone=all:1m rate=1r/s;
server {
    limit_req zone=all burst=5 nodelay;
    location /static/ { access_log off; }
    location /ping { access_log off; return 204; }
}
END
imports nginx unlogged.conf
noted "limited requests that are not logged" "unlogged.conf:4: requests here use up a limit but are not logged"
is "but not those that meet no limit" "$(grep -c 'not logged' now.yaml)" 1

finish
