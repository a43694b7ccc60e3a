#!/usr/bin/env bash
# Where nginx counts a request: after what answers first, and after internal redirects.
# shellcheck disable=SC2016
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# server TEXT: imports one server, in which `limit` lets 3 through and `wide` 7.
server() {
	local text=${1//wide;/limit_req zone=two burst=6 nodelay;}
	printf '%s\n' 'limit_req_zone $binary_remote_addr zone=one:1m rate=1r/m;' \
		'limit_req_zone $binary_remote_addr zone=two:1m rate=1r/m;' \
		"server { ${text//limit;/limit_req zone=one burst=2 nodelay;} }" >nginx.conf
	imports nginx nginx.conf
	stderr=$(grep -v '^note:' <<<"$stderr")
}

# each REQUEST...: how many of 20 pass, with a new address for each.
each() {
	local request requests=()
	for request; do
		[[ $request == /* ]] && request="GET $request"
		requests+=("- $request 192.0.2.$((${#requests[@]} + 1))")
	done
	passes "${requests[@]}"
}

server 'location / { try_files $uri @app; } location /assets/ { } location @app { limit; proxy_pass http://app; }'
is "try_files falls back to a named location" "$(each /x /assets/x)" "3 20"
noted "and says that files escape" "nginx.conf:3: a request that a file answers meets no limit"
server 'location / { try_files /dev/null @app; } location @app { limit; proxy_pass http://app; }'
nothing_noted "a try_files that can find no file is certain"
server 'location / { wide; try_files $uri @app; } location @app { limit; proxy_pass http://app; }'
is "a request is counted only in its first location" "$(each /x)" 7
server 'location / { try_files $uri $uri/ /index.php?$args; } location /up/ { } location ~ \.php$ { limit; }'
is "try_files falls back to a URI" "$(each /blog/post /x.php /up/a.png)" "3 3 20"

server 'index front.php; location ~ \.php$ { limit; } location /api { proxy_pass http://app; }'
is "index takes folders to their script" "$(each / /docs/ /docs/a.html /api/)" "3 3 20 20"
server 'index index.html app.php; location = /app.php { limit; }'
is "a later index file, in one folder" "$(each / /docs/)" "3 20"

server 'location / { error_page 418 = @app; if ($request_method = POST) { return 418; } proxy_pass http://app; }
	location @app { limit; proxy_pass http://app; }'
is "return and error_page" "$(each /x 'POST /x')" "20 3"
nothing_noted "which is certain"
server 'limit; error_page 404 /404.html; location /old { return 404; } location /gone { return 410; }'
is "an error page meets the server's limit" "$(each /old /gone)" "3 20"
server 'location / { error_page 404 = @app; } location @app { limit; proxy_pass http://app; }'
is "error_page as the fallback for missing files" "$(each /x)" 3
server 'location / { auth_request /auth; proxy_pass http://app; } location = /auth { limit; proxy_pass http://app; }'
noted "a subrequest that meets a limit" "nginx.conf:3: this sends requests that met no limit to a location with one"

server 'rewrite ^/api/(.*)$ /v2/$1 last; location /v2/ { wide; } location /v2/search { limit; } location /api/ { }'
is "a rewrite keeps the rest of the path" "$(each /api/x /api/search /v2/search /other)" "7 3 3 20"
nothing_noted "which is certain"
server 'location /a { wide; rewrite ^ /b last; } location /c { wide; rewrite ^ /b break; } location = /b { limit; }'
is "last chooses the location again, and break does not" "$(each /a /c)" "3 7"
server 'limit; rewrite ^/old /new permanent; location /away { rewrite ^ https://x.test; }'
is "a redirect answers first" "$(each /old/x /away /new)" "20 20 3"
server 'location / { limit; rewrite ^/(\w+)/(\w+)$ /$2/$1 last; } location /b { wide; }'
noted "a rewrite that cannot be followed" "nginx.conf:3: a policy cannot test the URI that this makes"
server 'location / { rewrite ^ /in last; } location /in { internal; limit; } location /other { }'
is "an internal location is reached only from inside" "$(each /x /in)" "3 20"

server 'limit; location /api/ { proxy_pass http://app; } location /files/ { }'
is "a proxied folder's name is redirected first" "$(each /api /api/ /files)" "20 3 3"
server 'limit; location / { if ($request_method ~ ^(OPTIONS|HEAD)$) { return 204; } }'
is "an if that answers" "$(each 'OPTIONS /' 'HEAD /' /)" "20 20 3"
server 'limit; if ($http_x_forwarded_proto != https) { return 301 https://$host; }'
is "one that cannot be tested is taken not to answer" "$(each /)" 3
noted "and is reported" "nginx.conf:3: "
server 'listen 443 ssl; limit; if ($scheme != https) { return 301 https://$host; }'
is "the scheme is the port's" "$(each /) [$stderr]" "3 []"
server 'limit; if ($http_origin ~ x) { set $cors 1; } location / { if ($cors) { add_header A b; } }'
nothing_noted "conditions on which no limit depends are not reported"
server 'limit; if ($request_uri = /ping) { return 204; }'
noted "\$request_uri has the query" 'holds the query too'

server 'location / { limit; if ($request_method ~ ^(OPTIONS|HEAD)$) { return 204; } limit_except GET { deny all; } }'
is "limit_except takes a method past the location's if" "$(each 'OPTIONS /' 'HEAD /')" "3 20"
server 'log_format m "$msec $request_method $uri"; access_log a m; error_page 503 /slow.html; location /a { limit; }'
noted "an error page that hides a refusal's route from the log" "refused requests are logged as a GET of this page"
server 'location = /login { limit; }'
is "paths are matched as nginx reads them" "$(each //login /%6Cogin /a/../login /./login /login/. /login%)" "3 3 3 3 20 20"
printf '%s\n' 'map $http_user_agent $key { "" ""; ~*bot ""; default $binary_remote_addr; }' \
	'limit_req_zone $key zone=one:1m rate=1r/m; limit_req zone=one;' >nginx.conf
imports nginx nginx.conf
is "a request is taken to have an ordinary agent" "$(each /)" 1
noted "which is reported" "nginx.conf:1: a policy cannot test the header user-agent"
server 'limit; location /a { wide; return 204; }'
is "a limit that nginx itself never reaches is only a remark" "[$stderr] $(grep -c 'no request meets' now.yaml)" "[] 1"

finish
