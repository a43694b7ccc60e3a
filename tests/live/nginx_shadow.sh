#!/usr/bin/env bash
# nginx's shadow, added as its head says, beside limits in force. Nothing refills during a test: a burst is all that passes.
# shellcheck disable=SC2016 # the variables are nginx's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs nginx
chmod a+rx . # the workers serve files from here, and reach the socket
nginx=(nginx -p "$PWD" -c nginx.conf -e stderr)
spool='client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool; uwsgi_temp_path spool; scgi_temp_path spool;'

# The backend logs each request that reaches it, so a copy or a lost body shows.
cat >backend.conf <<END
daemon off; master_process off; pid backend.pid; events {}
http {
    $spool
    log_format seen '\$request_method \$request_uri \$request_length';
    server { listen 127.0.0.1:$backend_port; access_log backend.log seen; client_max_body_size 0; return 200; }
}
END
nginx -p "$PWD" -c backend.conf -e stderr 2>>server.err &
backend=$!
await "$backend" "$backend_port"
app="proxy_pass http://127.0.0.1:$backend_port;"
mkdir -m 777 site && echo hello >site/index.html
head -c 2000000 /dev/zero >body

gold=$(printf 'gold%060d' 0) # too long for a map of the default size
cat >policy.yaml <<END
input: {fields: {caller: http_x_api_key}}
routes: {writes: {method: POST, path: /v1/*}}
tiers:
  free: {limits: [{name: api, rate: 1/min, burst: 2, except: [writes]}, {name: writes, rate: 1/min, burst: 1, routes: [writes]}]}
  pro: {limits: [{name: api, rate: 1/min, burst: 3}]}
callers: {$gold: pro}
END

# writes_shadow POLICY OPTION...: the file for the http block, and the lines for a server.
writes_shadow() {
	ratefit export nginx --shadow --listen "unix:$PWD/shadow.sock" --policy "$@" >shadow.conf 2>/dev/null
	sed -n 's/^#> //p' shadow.conf >shadow.server
}

# starts_with HTTP SERVER [FOR-HTTP FOR-SERVER]: runs nginx with these lines in its http block and its server.
starts_with() {
	cat >nginx.conf <<END
daemon off; pid nginx.pid; events {}
http {
    $spool
    log_format own '\$request_method \$request_uri \$status \$limit_req_status';
    access_log access.log own;
    limit_req_zone \$http_x_api_key zone=api:1m rate=1r/m;
    $1
    server { listen 127.0.0.1:$port; root site; ${4-} $2 }
    ${3-}
}
END
	rm -f ratefit-shadow.log && : >backend.log
	start "${nginx[@]}"
}

# Six requests of each of three kinds. Prints all that the clients, the access log and the backend saw.
observe() {
	statuses "a" "/v1/users"
	statuses "$gold" "/"
	statuses "b" "/v1/orders" --data-binary @body -H Expect:
	stop QUIT
	sort access.log && cut -d ' ' -f 1,2 backend.log | sort
}

# unchanged NAME REFUSED HTTP SERVER [SERVER-WITH-SHADOW]: of the 18 requests, this many get 429 with and without it.
unchanged() {
	starts_with "$3" "$4"
	observe >before
	starts_with "$3" "${5:-$4}" "include shadow.conf;" "include shadow.server;"
	observe >after
	is "$1" "$(head -n 3 after | grep -o 429 | wc -l) refused$(diff before after)" "$2 refused"
}

# What the shadow logged: caller (its first letter), method, path and verdict (likewise), with repeats counted.
shadow_log() {
	jq -r '[.http_x_api_key[:1], .method, .path, .limit_req_status[:1]] | join(" ")' ratefit-shadow.log | uniq -c |
		awk '{ $1 = $1; print }' | paste -sd ,
}

writes_shadow policy.yaml
limit='limit_req zone=api burst=3 nodelay; limit_req_status 429;' # admits four
big='client_max_body_size 10m;'

unchanged "a limit in a location" 6 "" "location / { $big $limit $app }"
is "the shadow logs what that admits, with the policy's verdicts" "$(shadow_log)" \
	"2 a GET /v1/users P,2 a GET /v1/users R,3 g GET / P,1 g GET / R,1 b POST /v1/orders P,3 b POST /v1/orders R"
read -ra calibrate < <(sed -n 's/^#   ratefit calibrate //p' shadow.conf)
is "the head's command reads that log" \
	"$(ratefit calibrate "${calibrate[@]/POLICY/policy.yaml}" --json 2>/dev/null | jq -c '[.logged_refused, .predicted_refused, .agreement_by_stamp]')" \
	"[6,6,1]"
is "and so does audit, with no flag" \
	"$(ratefit audit ratefit-shadow.log --json 2>/dev/null | jq -r '[.callers[].caller] | sort | join(" ")')" "a b $gold"

unchanged "a limit in the server" 6 "" "$big $limit location / { $app }"
unchanged "a limit in the http block" 6 "$big $limit" "location / { $app }"
unchanged "no limit" 0 "$big" "location / { $app }"
unchanged "a dry run of the user's, and a location that enforces" 4 "$big $limit limit_req_dry_run on;" \
	"location / { $app } location /v1/ { limit_req_dry_run off; $app }"
unchanged "a location whose own limit spares the caller is not charged to the server's" 0 \
	"$big limit_req_zone \$arg_none zone=none:1m rate=1r/m;" "$limit location / { limit_req zone=none; $app }"
unchanged "a cap on requests in flight" 0 "$big limit_conn_zone \$binary_remote_addr zone=all:1m; limit_conn all 2; limit_conn_status 429;" \
	"location / { $app }"
unchanged "a password for the whole http block" 6 "$big $limit auth_basic all; auth_basic_user_file none;" \
	"location / { auth_basic off; $app }"
unchanged "a rewrite of every path in the server" 6 "$big $limit" "rewrite ^ /app\$uri; location /app/ { $app }"
unchanged "logs of subrequests, error pages, a cache and maps of the user's" 6 \
	"$big $limit log_subrequest on; map_hash_bucket_size 128; map \$uri \$ratefit_route { default 1; }
	proxy_cache_path cache keys_zone=cache:1m; proxy_cache cache; proxy_cache_valid 204 1h; proxy_intercept_errors on;" \
	"error_page 429 502 = @slow; location @slow { return 429; } location / { $app }"
is "the cache keeps no request from the shadow" "$(wc -l <ratefit-shadow.log)" 12

unchanged "internal redirects" 6 "$big $limit" "location / { index index.html; } location /v1/ { try_files \$uri @app; } location @app { $app }"
is "each request is seen once, under the path that it asked for" "$(shadow_log)" \
	"2 a GET /v1/users P,2 a GET /v1/users R,3 g GET / P,1 g GET / R,1 b POST /v1/orders P,3 b POST /v1/orders R"

copy="location = /copy { internal; $app }"
unchanged "a mirror of the user's (step 3)" 6 "$big $limit" "$copy location / { mirror /copy; $app }" \
	"$copy location / { mirror /copy; mirror /.ratefit-shadow; $app }"
is "both mirrors get every admitted request" "$(grep -c /copy backend.log) $(wc -l <ratefit-shadow.log)" "12 12"

unchanged "a mirror in the http block (step 3)" 6 "$big $limit mirror /copy;" "$copy location / { $app }" "mirror /copy; $copy location / { $app }"
unchanged "a location that streams bodies (step 4)" 6 "$big $limit" "location / { proxy_request_buffering off; $app }" \
	"location / { proxy_request_buffering off; mirror off; $app }"

# Twenty requests wait while the worker is stopped, so that it finds them all at once. Prints how many got 200.
served_together() {
	local worker connection connections=()
	worker=$(pgrep -P "$gateway")
	kill -STOP "$worker"
	for _ in {1..20}; do
		exec {connection}<>"/dev/tcp/127.0.0.1/$port"
		printf 'GET / HTTP/1.0\r\nX-Api-Key: a\r\n\r\n' >&"$connection"
		connections+=("$connection")
	done
	kill -CONT "$worker"
	for connection in "${connections[@]}"; do
		cat <&"$connection"
		exec {connection}<&-
	done | grep -c '^HTTP/1.1 200'
}
one_slot='limit_conn_zone $binary_remote_addr zone=all:1m; limit_conn all 1;'
starts_with "$one_slot" "location / { index index.html; }" "include shadow.conf;" "include shadow.server;"
is "a file frees its slot of a limit_conn at once, as it does with no shadow" "$(served_together)" 20
stop QUIT
starts_with "${one_slot/all 1/all 9}" "location / { $app }" "include shadow.conf;" "include shadow.server;"
statuses a / --data hello -H 'Expect: 100-continue' >/dev/null && statuses a / >/dev/null
stop QUIT
is "proxied requests under a limit_conn are still copied" "$(wc -l <ratefit-shadow.log)" 12

for place in "$big $limit include shadow.conf;" "include shadow.conf; $big $limit"; do
	starts_with "$place" "location / { $app }"
	is "the file alone, before the servers, changes no verdict" "$(statuses a /)" "200 200 200 200 429 429 "
	stop QUIT
done

ratefit export nginx --policy policy.yaml >in-force.conf 2>/dev/null
unchanged "an earlier export in force, with the same names" 12 "$big include in-force.conf;" "location / { $app }"

sed 's/rate: /dry_run: true, rate: /g' policy.yaml >dry.yaml
ratefit export nginx --policy dry.yaml --listen "unix:$PWD/shadow.sock" >shadow.conf 2>/dev/null
unchanged "a policy of dry runs is a shadow too" 6 "" "location / { $big $limit $app }"

# Mirroring without the body would switch this timeout off.
starts_with "client_body_timeout 100ms;" "location / { $app }" "include shadow.conf;" "include shadow.server;"
exec 3<>"/dev/tcp/127.0.0.1/$port"
printf 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n' >&3
timeout 20 cat <&3 >/dev/null
exec 3<&-
stop QUIT
has "a body that never comes still times out" "$(<access.log)" "POST / 408"

cat >roles.yaml <<'END'
tiers:
  free: {limits: [{rate: 1/min, burst: 2, per: org}]}
  pro: {limits: [{rate: 1/min, burst: 5, exempt: [127.0.0.2]}]}
END
writes_shadow roles.yaml --key '$token' --key org=X-Org --tier '$plan'
starts_with 'map $http_x_api_key $token { default $http_x_api_key; } map $token $plan { c Pro; d pro; }' "location / { $app }" \
	"include shadow.conf;" "include shadow.server;"
{ statuses a / -H 'X-Org: acme' && statuses b / -H 'X-Org: acme' && statuses c / && statuses d / --interface 127.0.0.2; } >/dev/null
stop QUIT
is "the shadow gets the user's variables, the org and the client's address" \
	"$(jq -r 'select(.limit_req_status == "PASSED") | .token' ratefit-shadow.log | paste -sd '')" aacccccdddddd

printf '%s\n' time,x_api_key,plan '1800000000,paying,$pro' 1800000001,trying,free >plans.csv
sed 's/^  pro:/  $pro:/' "$DATA/gateway/plans.yaml" >logged.yaml
writes_shadow logged.yaml plans.csv
starts_with "" "location / { $app }" "include shadow.conf;" "include shadow.server;"
{ statuses paying / && statuses trying /; } >/dev/null
stop QUIT
is "tiers that came from a log are in the shadow's, so that its replay agrees" \
	"$(ratefit calibrate ratefit-shadow.log --policy logged.yaml --json 2>/dev/null | jq -c '[.logged_refused, .predicted_refused]')" "[6,6]"

finish
