#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs nginx
start_backend

cat >nginx.conf <<END
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
    client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool; uwsgi_temp_path spool; scgi_temp_path spool;
    log_format timed '\$remote_addr [\$time_local] "\$request" \$status \$msec \$request_time \$limit_req_status "\$http_x_api_key"';
    access_log access.log timed;
    upstream app { server 127.0.0.1:$backend_port; keepalive 64; }
    proxy_http_version 1.1;
    proxy_set_header Connection "";
    include limits.conf;
    server { listen 127.0.0.1:$port; include locations.conf; }
}
END
echo 'location / { proxy_pass http://app; }' >locations.conf
nginx=(nginx -p "$PWD" -c nginx.conf -e stderr)
policy=$DATA/gateway/live.yaml

# exports POLICY OPTION...
exports() {
	# shellcheck disable=SC2016
	ratefit export nginx --key '$http_x_api_key' --policy "$@" >limits.conf 2>/dev/null
}

for example in "$RATEFIT_SOURCE"/docs/examples/*.yaml; do
	[[ $example != */llm-provider.yaml ]] || continue # its routes are by model, which nginx cannot see
	keys=()
	[[ $example != */shopify.yaml ]] || keys=(--key org=X-Shop)
	stderr="the export failed"
	exports "$example" "${keys[@]}" && run "${nginx[@]}" -t
	has "nginx -t takes ${example##*/}" "$stderr" "test is successful"
done

seq 5000 | sed '1i caller,tier
s/.*/customer-key-&,pro/' >many.csv
sed 's/^callers:.*/callers: many.csv/' "$policy" >many.yaml
exports many.yaml
run "${nginx[@]}" -t
is "nginx -t takes 5,000 callers, with no warning" "$status $(grep -c warn <<<"$stderr")" "0 0"

exports "$DATA/gateway/awkward.yaml"
start "${nginx[@]}"
holds_awkward_names

exports "$policy"
start "${nginx[@]}"
play
ratefit import nginx nginx.conf >now.yaml
predicts "the export, imported again" "$refused" --policy now.yaml
(cat "$policy" && sed -n '/^input:/,/fields:/p' now.yaml) >written.yaml
predicts "the policy as written" "$refused" --policy written.yaml

exports "$policy" --shadow --listen "unix:$PWD/shadow.sock"
chmod a+x . # the workers reach the socket
(sed -n 's/^#> //p' limits.conf && echo 'location / { proxy_pass http://app; }') >locations.conf
start "${nginx[@]}"
play
is "--shadow refuses nothing" "$refused" 0
mv ratefit-shadow.log access.log
predicts "and logs what the policy would" "$(grep -c REJECTED_DRY_RUN access.log)" --policy "$policy"

echo 'location / { proxy_pass http://app; }' >locations.conf
runs() {
	ratefit export nginx --policy "$@" >limits.conf 2>/dev/null
	start "${nginx[@]}"
}
finds_customers runs
reads_fields runs

cp "$DATA"/gateway/nginx/{limits,locations}.conf .
start "${nginx[@]}"
play
ratefit import nginx nginx.conf >now.yaml
predicts "a configuration with locations, map and geo" "$refused" --policy now.yaml

finish
