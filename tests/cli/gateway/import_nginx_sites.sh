#!/usr/bin/env bash
# Hosts, keys and plans: what the shared steps of an import make of them, tried with nginx.
# shellcheck disable=SC2016
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >hosts.conf <<'END'
log_format main '$remote_addr $host $msec "$request" $status';
access_log access.log main;
limit_req_zone $binary_remote_addr zone=one:1m rate=5r/s;
server { server_name a.test; limit_req zone=one burst=1 nodelay; }
server { listen 80 default_server; server_name _; return 444; }
server { server_name B.test .b.example; location /v1 { limit_req zone=one burst=2 nodelay; } }
server { server_name open.b.example; }
END
# hosts HOST/PATH...: how many of 20 pass, with a new address for each.
hosts() {
	local url requests=()
	for url; do requests+=("- GET /${url#*/} 192.0.2.$((${#requests[@]} + 1)) ${url%%/*}"); done
	passes "${requests[@]}"
}
imports nginx hosts.conf
nothing_noted "all hosts go into one policy"
is "each has its own server's limits" "$(hosts a.test/ b.test/ b.test/v1 unknown.test/v1)" "2 20 3 20"
is "a whole name beats a wildcard" "$(hosts b.example/v1 x.b.example/v1 open.b.example/v1)" "3 3 20"
is "and they share the zone" "$(passes '- GET / 192.0.2.1 a.test' '- GET /v1 192.0.2.1 b.test')" "2 1"
imports nginx hosts.conf --host x.b.example
is "--host needs no route by host" "$(passes '- GET /v1')" 3
has "and reads only that host's lines" "$(<now.yaml)" "host=x.b.example"
refused "an unknown host" "no server has the name or port c.test" import nginx hosts.conf --host c.test
refused "a host with no limit" "none of its limits is in the policy for open.b.example" \
	import nginx hosts.conf --host open.b.example

sed 's/ $host//' hosts.conf >unlogged.conf
imports nginx unlogged.conf
noted "a log with no host" "its lines get the limits of a.test"
printf '192.0.2.1 1800000000.000 "GET / HTTP/1.1" %s\n' 200 200 503 >access.log
agreement() { ratefit calibrate access.log --policy now.yaml --json 2>/dev/null | jq -c '[.agreement, .logged_refused]'; }
is "replays as the first limited host's" "$(agreement)" "[1,1]"
sed -i 's/server_name a.test;/listen 80 default_server;/; /444/d' unlogged.conf
imports nginx unlogged.conf
is "also where that is the default server" "$(agreement)" "[1,1]"

cat >ports.conf <<'END'
log_format main '$remote_addr $server_port $msec "$request" $status';
access_log access.log main;
limit_req_zone $binary_remote_addr zone=one:1m rate=5r/s;
server { listen 80; server_name a.test; return 301 https://a.test; }
server { listen 443 ssl; server_name a.test; limit_req zone=one; }
END
imports nginx ports.conf
printf '192.0.2.1 %s 1800000000.000 "GET / HTTP/1.1" %s\n' 80 301 80 301 443 200 443 503 >access.log
is "a logged port tells servers of one name apart" "[$stderr] $(agreement)" "[] [1,1]"
imports nginx - < <(sed 's/ $server_port//' ports.conf)
noted "and one that is not logged is reported" "-:4: requests on 80 meet other limits than on 443"

imports nginx - < <(sed 's/$server_port/$host/; s/443 ssl; server_name a.test/443 ssl; server_name *.test/' ports.conf)
is "a host gets the limits of another port's wildcard" "$(hosts a.test/)" 1

cat >keys.conf <<'END'
map $http_x_api_key $key { "" $second; default $http_x_api_key; }
map $arg_key $second { "" $http_x_token; default $arg_key; }
map $key $plan { default free; "" anon; k-pro pro; k-big pro; k-also pro; }
map $plan $anon_key { anon $binary_remote_addr; }
map $plan $free_key { free $key; }
map $plan $pro_key { pro $key; }
limit_req_zone $anon_key zone=anon:1m rate=1r/m;
limit_req_zone $free_key zone=free:1m rate=1r/m;
limit_req_zone $pro_key zone=pro:1m rate=1r/m;
limit_req zone=anon; limit_req zone=free burst=1 nodelay; limit_req zone=pro burst=4 nodelay;
access_log access.log main;
END
# logging VARIABLES: imports keys.conf with a log that has them.
logging() {
	imports nginx - < <(cat keys.conf && echo "log_format main '\$remote_addr \$msec \"\$request\" \$status $1';")
}
logging '$http_x_api_key $arg_key $http_x_token'
nothing_noted "a key that falls back through three fields"
is "keeps its tiers, and the limit for requests with none" "$(passes 'a GET /' 'k-pro GET /' '- GET /')" "2 5 1"
printf '192.0.2.1 1800000000.000 "GET / HTTP/1.1" %s\n' '200 a - -' '200 - a -' '503 - - a' '200 - - b' '200 - - -' \
	'503 - - -' >access.log
is "one caller has one counter, whichever field names it" "$(agreement)" "[1,2]"
logging '$http_x_api_key'
noted "a fallback that is not logged" 'the limits count by $arg_key, which this log does not record'
logging '$key $plan'
has "a logged key and plan are read from the log" "[$stderr] $(grep fields: now.yaml)" "[]   fields: {caller: key, tier: plan}"
printf '192.0.2.1 1800000000.000 "GET / HTTP/1.1" %s\n' '200 new pro' '200 new pro' '200 new pro' '200 - anon' \
	'503 - anon' >access.log
is "so a caller that the map no longer lists has the plan that it had" "$(agreement)" "[1,1]"
has "and the export counts by the same variables" "$(ratefit export nginx --policy now.yaml 2>/dev/null | grep '^map' | xargs)" \
	'map $key $ratefit_caller { default $key;  $remote_addr; } map $plan '

sed -i 's/^map $plan $pro_key/map $plan $any_pro/' keys.conf
cat >>keys.conf <<'END'
map $key $pro_key { default $any_pro; k-big ""; }
map $key $big_key { k-big $key; }
limit_req_zone $big_key zone=big:1m rate=1r/m;
limit_req zone=big burst=8 nodelay;
END
logging '$key $plan'
is "a caller whose limits differ from its plan's" "$(passes 'k-big GET /' 'k-pro GET /')" "9 5"
has "has an override" "$(sed -n '/^overrides/,$p' now.yaml | xargs)" "overrides: k-big: limits:"

imports nginx - <<'END'
map $http_x_plan $gold { gold $http_x_api_key; }
map $http_x_plan $rest { gold ""; default $http_x_api_key; }
limit_req_zone $gold zone=gold:1m rate=1r/m;
limit_req_zone $rest zone=rest:1m rate=1r/m;
limit_req zone=gold burst=2 nodelay; limit_req zone=rest;
log_format main '$remote_addr $msec "$request" $status $http_x_api_key $http_x_plan';
access_log access.log main;
END
printf '192.0.2.1 1800000000.000 "GET / HTTP/1.1" %s\n' '200 a gold' '200 a gold' '200 a gold' '503 a gold' '200 b -' \
	'503 b -' >access.log
is "a plan that requests carry" "[$stderr] $(agreement)" "[] [1,2]"

imports nginx - <<'END'
map $http_x_api_key $client { "" $remote_addr; default $http_x_api_key; }
limit_req_zone $http_x_api_key zone=key:1m rate=1r/m;
limit_req_zone $client zone=client:1m rate=1r/m;
server {
    location / { limit_req zone=key burst=9 nodelay; try_files /dev/null /a; }
    location /a { limit_req zone=client; }
    location /b { limit_req zone=client burst=2 nodelay; }
}
END
is "requests with no key meet a shared zone on each of its routes" \
	"$(passes '- GET /b' '- GET /a' '- GET /x 192.0.2.2' 'k GET /x' 'k GET /b')" "3 0 1 10 3"

# chain ZONE...: imports zones beside a key that falls back from an org's header to the API key to the address.
chain() {
	imports nginx - <<<'map $http_x_api_key $key { "" $remote_addr; default $http_x_api_key; }
		map $http_x_org $org { "" $key; default $http_x_org; }
		limit_req_zone $org zone=org:1m rate=1r/m; limit_req zone=org;
		log_format m "$remote_addr $msec $status $http_x_org $http_x_api_key"; access_log a m;'"$*"
}
printf '192.0.2.1 1800000000.000 %s\n' '200 - -' '503 - -' '200 - k' '503 - k' '200 o k' '503 o j' >access.log
chain
is "a chain whose likeliest name is not its first" "[$stderr] $(agreement)" "[] [1,3]"
chain 'limit_req_zone $http_x_api_key zone=key:1m rate=1r/m; limit_req zone=key burst=9 nodelay;'
is "and one that is not the caller's" "[$stderr] $(agreement)" "[] [1,3]"
chain 'limit_req_zone $http_x_api_key zone=key:1m rate=1r/m; limit_req zone=key;
	map $http_x_org $none { "" $remote_addr; } limit_req_zone $none zone=none:1m rate=1r/m; limit_req zone=none;'
noted "a limit for requests without such a key" "for requests without the header x-org, this limit applies"

imports nginx - <<'END'
map $http_x_plan $plan { default free; gold pro; platinum pro; }
map $plan $pro { pro $remote_addr; }
limit_req_zone $pro zone=pro:1m rate=1r/m; limit_req zone=pro;
log_format main '$remote_addr $msec $status $plan $http_x_api_key'; access_log access.log main;
limit_req_zone $http_x_api_key zone=key:1m rate=1r/m; limit_req zone=key burst=9 nodelay;
END
printf '192.0.2.1 1800000000.000 %s\n' '200 free a' '200 free a' '200 pro b' '503 pro b' >access.log
is "a plan that requests carry, logged as the map gives it" "[$stderr] $(agreement)" "[] [1,1]"

finish
