#!/usr/bin/env bash
# export nginx --patch. tests/differential runs patched files on nginx itself.
# shellcheck disable=SC2016
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

mkdir -p start/sites-available start/sites-enabled
cat >start/nginx.conf <<'END'
events {}
http {
    log_format main '$remote_addr $host $msec "$request" $status $http_x_api_key';
    access_log access.log main;
    map $http_x_api_key $plan {
        default free;
        k-1     pro;    # signed in May
        k-2     pro;
    }
    map $plan $free_key { free $http_x_api_key; }
    map $plan $pro_key { pro $http_x_api_key; }
    limit_req_zone $free_key zone=free:10m rate=60r/m;  # as promised
    limit_req_zone $pro_key  zone=pro:10m  rate=600r/m;
    limit_req_zone $binary_remote_addr zone=login:1m rate=6r/m;
    limit_req_status 429;
    include sites-enabled/*;
}
END
cat >start/sites-available/api <<'END'
server {
    server_name api.test;
    limit_req zone=free burst=2 nodelay;
    limit_req zone=pro burst=9 nodelay;
    location /login {
        limit_req zone=login;
    }
    location = /ping { return 204; }
}
server {
    server_name open.test;
}
END
ln -s ../sites-available/api start/sites-enabled/api

# patches SED [FLAG...]: edits the policy of a fresh copy, patches the copy, and imports it. $changed has the diff's lines.
patches() {
	rm -rf etc && cp -a start etc
	again "$@"
}
again() {
	ratefit import nginx etc/nginx.conf 2>/dev/null | sed "$1" >new.yaml
	run ratefit export nginx --policy new.yaml --patch etc/nginx.conf "${@:2}"
	warnings=$stderr
	echo "$stdout" >change.diff
	changed=$(grep -a '^[-+]' change.diff | grep -av '^\(---\|+++\)')
	[ -z "$stdout" ] || patch -s -p0 --fuzz=0 --binary <change.diff
	imports nginx etc/nginx.conf
}
# callers CALLER...: how many of 20 pass on /.
callers() {
	local caller requests=()
	for caller; do requests+=("$caller GET / 192.0.2.1 api.test"); done
	passes "${requests[@]}"
}
login() { passes 'a GET /login 192.0.2.9 api.test'; }
last_line() { printf '$a %s' "$1"; }

patches ''
is "the policy unchanged gives an empty diff" "[$changed$warnings] $(callers a k-1) $(login)" "[] 3 10 1"
patches 's|rate: 60/min, burst: 2|rate: 2/s, burst: 4|; s|rate: 6/min|rate: 6/min, burst: 3, nodelay: true|; s|burst: 0, ||'
is "numbers change where they stand" "$changed" '-    limit_req_zone $free_key zone=free:10m rate=60r/m;  # as promised
+    limit_req_zone $free_key zone=free:10m rate=2r/s;  # as promised
-    limit_req zone=free burst=2 nodelay;
+    limit_req zone=free burst=4 nodelay;
-        limit_req zone=login;
+        limit_req zone=login burst=3 nodelay;'
is "the paths are as given, but for a link" "$(grep '^+++' change.diff | xargs)" "+++ etc/nginx.conf +++ etc/sites-available/api"

patches 's|  k-1: pro|  k-3: pro|'
is "callers move in the configuration's own map" "$changed $(callers k-1 k-2 k-3)" '-        k-1     pro;    # signed in May
+        "k-3" pro; 3 10 10'

override='overrides: {k-1: {limits: [{name: pro, algorithm: nginx, rate: 600/min, burst: 14, nodelay: true, except: [open, login, ping], status: 429, retry_after: false}]}}'
patches "$(last_line "$override")"
is "an override stands beside its tier's limit" "$(callers a k-1 k-2) $(login) [$warnings]" "3 15 10 1 []"
has "whose zone keeps its key, or nginx would refuse the reload" "$(<etc/nginx.conf)" 'limit_req_zone $pro_key  zone=pro:10m'
has "and it imports as an override" "$(<now.yaml)" "overrides:"
again 's/burst: 14/burst: 16/'
is "a second patch changes its number" "$(wc -l <<<"$changed") $(callers k-1 k-2)" "2 17 10"

patches "$(last_line 'exempt: [monitor, "a\\"b; }"]')"
is "exempt callers" "$(callers a monitor) $(passes 'monitor GET /login 192.0.2.9 api.test') $(login)" "3 20 20 1"
has "a zone whose key must change gets a new name" "$changed" "+        limit_req zone=login_2;"
has "and names stay text" "$changed" '"a\"b; }" "";'

new_limit='s|^routes:|&\n  find: {host: api.test, method: POST, path: /find}|
	s|^limits:|&\n  - {name: pro, rate: 3/min, burst: 2, routes: [find], per: address, retry_after: false}|
	s|{name: pro, algorithm|{name: plan, algorithm|'
patches "$new_limit"
is "a new limit on a new route, with no clash of names" \
	"$(passes 'k-1 POST /find 192.0.2.1 api.test' 'k-2 GET /find 192.0.2.2 api.test') $(grep -c '^-' <<<"$changed")" "2 10 0"
again 's|^routes:|&\n  up: {host: api.test, path: /up}|; s|^limits:|&\n  - {name: up, algorithm: concurrency, max: 4, routes: [up], per: all}|'
is "and another after it" "$(passes 'k-1 POST /find 192.0.2.1 api.test' 'k-2 GET /up 192.0.2.2 api.test')" "2 4"

patches '/name: login/d; /^limits:/d'
is "a location that loses its last limit inherits none" "$(login) $(grep -c zone=login etc/nginx.conf)" "20 0"
patches 's|^limits:|&\n  - {name: all, rate: 1/s, burst: 19, per: all, retry_after: false}|'
has "what nginx answers before any limit is named" "$warnings" "before any limit, such as /ping"

patches 's/status: 429/status: 503/; s/retry_after: false/retry_after: 5s/'
is "a status and a Retry-After" "$(grep -c 'status: 503, retry_after: 5s' now.yaml)" 3
patches '/name: login/s/status: 429/status: 503/'
is "a location gets a status of its own" "$changed" "+        limit_req_status 503;"
patches '/name: pro/s/status: 429/status: 503/'
has "or a warning, where the limits of one block disagree" "$warnings" "pro: it refuses with 429"
patches '/name: pro/s/}$/, dry_run: true}/'
has "a dry run of one limit among others is refused" "[$changed] $warnings" "[] ratefit: etc/nginx.conf: no patch"
patches '/name: login/s/}$/, dry_run: true}/'
is "a dry run" "$changed" "+        limit_req_dry_run on;"

patches 's/burst: 2,/burst: 1,/' --shadow
is "--shadow only adds" "$(grep -c '^-' <<<"$changed") $(callers a k-1) $(grep -c 'mirror /' etc/sites-available/api)" "0 3 10 2"
has "the candidate" "$(<etc/nginx.conf)" "limit_req zone=ratefit_shadow_free burst=1 nodelay;"
refused "once" "it has a shadow already" export nginx --policy new.yaml --patch etc/nginx.conf --shadow
patch -s -p0 -R <change.diff
step "and patch -R takes it out" diff -r start etc

patches ''
ratefit import nginx etc/nginx.conf --host api.test 2>/dev/null | sed 's/burst: 9/burst: 5/' >one.yaml
refused "a policy for one host is not put on all" "name the host" export nginx --policy one.yaml --patch etc/nginx.conf
has "but on that host" "$(ratefit export nginx --policy one.yaml --patch etc/nginx.conf --host api.test)" "burst=5"
sed 's/{caller: http_x_api_key}/{caller: remote_user}/' new.yaml >other.yaml
refused "a policy for another key" "it counts callers by 'http_x_api_key'" export nginx --policy other.yaml --patch etc/nginx.conf
sed 's/k-1:/fp-0123456789abcdef:/' new.yaml >hidden.yaml
refused "a fingerprint" "give --callers" export nginx --policy hidden.yaml --patch etc/nginx.conf
refused "a gateway with no patcher" "cannot patch 'aws'" export aws --policy new.yaml --patch etc/nginx.conf

patches "$(last_line 'exempt: [192.0.2.0/25]')"
is "an exempt network narrows each limit where it stands" \
	"$(callers a k-1) $(passes 'a GET / 192.0.2.200 api.test') $(grep -c '^+.*limit_req zone' <<<"$changed")" "20 20 3 1"
run ratefit export nginx --policy new.yaml --patch etc/nginx.conf
is "and the same policy then changes nothing" "$status [$stdout$stderr]" "0 []"
patches 's/^default_tier: free/default_tier: pro/'
is "another default tier, which also limits requests with no key" "$(callers a -)" "10 10"
patches 's/^default_tier: free/default_tier: pro/; /name: pro/s/}$/, missing: unlimited}/'
is "or does not" "$(tail -n 1 <<<"$changed") $(callers a)" "+        default pro; 10"
patches "$(last_line "${override/k-1/K-2}")"
lacks "a name with a twin in another case is no plain key" "$changed" '"K-2" '

# small TEXT SED [FLAG...]: patches a configuration of one file, which has a zone `z` of 1r/m by $key.
small() {
	rm -rf etc && mkdir etc
	printf '%s\n' 'limit_req_zone $key zone=z:1m rate=1r/m;' "$1" >etc/nginx.conf
	again "${@:2}"
}
by_address='map "" $key { default $binary_remote_addr; }'
allowed='geo $limited { default 1; 10.0.0.0/8 0; } map $limited $key { 1 $binary_remote_addr; }'
small "$allowed limit_req zone=z;" 's|10.0.0.0/8|&, 192.0.2.0/24|'
has "a network joins the configuration's own list" "$changed" "10.0.0.0/8 0; 192.0.2.0/24 0; }"
small "$allowed limit_req zone=z;" 's|, exempt: .10.0.0.0/8.||'
has "or leaves it" "$changed" '+geo $limited { default 1;  }'
small "$allowed server { limit_req zone=z; location /admin { if (\$limited) { return 403; } } }" 's|10.0.0.0/8|&, 192.0.2.0/24|'
is "but not a list that also lets people in" "$(grep -c '10.0.0.0/8 0; }' etc/nginx.conf) $(passes '- GET /')" "1 20"

agents='map $http_user_agent $key { default $binary_remote_addr; ~*uptime ""; } server { limit_req zone=z; }'
small "$agents" "$(last_line 'exempt: [192.0.2.0/24]')"
is "a condition that the policy lacks stays in force" "$(grep -c 'default $key_all' etc/nginx.conf) $(passes '- GET /')" "1 20"
small "$agents" 's/per: address/per: all/'
has "and a limit that has one is not written anew" "[$changed] $warnings" "[] ratefit: etc/nginx.conf: no patch gives it the policy's limits: the limit at etc/nginx.conf:2"
small "$by_address"' server { location / { try_files $uri @app; }
	location @app { limit_req zone=z burst=5 nodelay; proxy_pass http://app; } }' \
	'$a routes: {in: {path: /session}}\nlimits: [{name: in, rate: 3/min, burst: 2, routes: [in], per: address, status: 503, retry_after: false}]'
is "a new limit goes where its requests are limited, so files stay free" \
	"$(grep -c 'limit_req zone' etc/nginx.conf) $(passes '- GET /session' '- GET /x 192.0.2.2')" "1 2 6"

small "$by_address"' server { location /a { limit_req zone=z burst=1 nodelay; } location /b { limit_req zone=z burst=3 nodelay; } }' \
	'$a overrides: {192.0.2.1: {limits: [{name: z, algorithm: nginx, rate: 1/min, burst: 5, nodelay: true, routes: [b], per: address, counter: z, status: 503, retry_after: false}]}}'
is "an override in a shared zone keeps its caller's one counter" \
	"$(passes '- GET /b' '- GET /a' '- GET /b 192.0.2.2' '- GET /a 192.0.2.2')" "6 0 4 0"

two_hosts="$by_address"' server { server_name a.test www.a.test; limit_req zone=z; }
	server { server_name b.test; limit_req zone=z; }'
small "$two_hosts" 's|1/min|2/min|' --host a.test
is "--host gives the host a zone of its own" "$(grep -o 'zone=[a-z_]*:[^;]*' etc/nginx.conf | xargs)" "zone=z:1m rate=1r/m zone=rf_z:10m rate=2r/m"
small "$two_hosts" 's/status: 503/status: 429/' --host a.test
is "but gives its server a status, and names its other names" "$(grep -c 'a.test; limit_req zone=z' etc/nginx.conf) $(grep -c '{ limit_req_status 429; server_name a' etc/nginx.conf) $warnings" \
	"1 1 warning: new.yaml: www.a.test gets the change too, since the same lines set its limits"

# As Windows saves it: a byte order mark, CRLF, a comment in Latin-1, and no final line break.
(printf '\xef\xbb\xbf' && sed 's/as promised/caf\xe9/; s/$/\r/' start/nginx.conf | head -c -2) >saved && mv saved start/nginx.conf
patches "s|rate: 60/min|rate: 30/min|; $(last_line "$override")"
is "a file keeps its bytes and its line ends" "$(callers k-1) $(grep -ac $'rate=30r/m;  # caf\xe9\r' etc/nginx.conf) $(grep -acv $'\r$' etc/nginx.conf)" "15 1 1"

finish
