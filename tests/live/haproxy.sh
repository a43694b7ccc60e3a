#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs haproxy
start_backend

printf 'global\n  log stdout format raw local0\n  nbthread 2\ndefaults\n  mode http\n  log global\n  option httplog\n  option dontlognull\n' >main.cfg
files=(-f main.cfg -f limits.cfg)

# exports POLICY OPTION...
exports() {
	ratefit export haproxy --key X-Api-Key --listen "127.0.0.1:$port" --backend "127.0.0.1:$backend_port" \
		--policy "$@" >limits.cfg 2>/dev/null
}

for example in "$RATEFIT_SOURCE"/docs/examples/*.yaml; do
	[[ $example != */llm-provider.yaml ]] || continue # its routes are by model, which HAProxy cannot see
	keys=()
	[[ $example != */shopify.yaml ]] || keys=(--key org=X-Shop)
	exports "$example" "${keys[@]}"
	run haproxy -c -f limits.cfg
	is "haproxy -c takes ${example##*/}, with no warning" "$status$stderr" 0
done

exports "$DATA/gateway/awkward.yaml"
start haproxy -db "${files[@]}"
holds_awkward_names

exports "$DATA/gateway/live.yaml"
start haproxy -db "${files[@]}"
play
ratefit import haproxy main.cfg limits.cfg >now.yaml
predicts "the export, imported again" "$refused" --policy now.yaml
run ratefit export haproxy --policy "$DATA/gateway/live.yaml" access.log --field caller=capture0
has "export's own replay says the same" "$stderr" \
	"as haproxy: $(ratefit calibrate access.log --policy now.yaml --json 2>/dev/null | jq .predicted_refused) of"

exports "$DATA/gateway/live.yaml" --shadow
start haproxy -db "${files[@]}"
play
is "--shadow refuses nothing" "$refused" 0
ratefit import haproxy main.cfg limits.cfg >now.yaml
predicts "and logs what the policy would" "$(grep -c 'REJECTED_DRY_RUN' access.log)" --policy now.yaml

runs() {
	ratefit export haproxy --listen "127.0.0.1:$port" --backend "127.0.0.1:$backend_port" --policy "$@" >limits.cfg 2>/dev/null
	start haproxy -db "${files[@]}"
}
finds_customers runs
reads_fields runs

cat >limits.cfg <<END
listen api
    bind 127.0.0.1:$port
    capture request header X-Api-Key len 64
    stick-table type string size 1k expire 1m store http_req_rate(1s)
    http-request deny deny_status 429 if { req.hdr(x-api-key),table_http_req_rate ge 12 }
    http-request track-sc0 req.hdr(x-api-key)
    server app 127.0.0.1:$backend_port
END
start haproxy -db "${files[@]}"
play
ratefit import haproxy main.cfg limits.cfg >now.yaml
predicts "a configuration that tracks only what it admits" "$refused" --policy now.yaml

cat >limits.cfg <<END
listen api
    bind 127.0.0.1:$port
    log-format '{"at":"%tr","from":"%ci:%cp","key":"%[var(txn.key),json(utf8s)]","line":%{+Q}r,"code":%ST,"took":%Ta}'
    stick-table type string size 1k expire 1m store http_req_rate(1s)
    http-request set-var(txn.key) req.hdr(x-api-key)
    http-request track-sc0 var(txn.key)
    http-request deny deny_status 429 if { sc_http_req_rate(0) gt 12 }
    server app 127.0.0.1:$backend_port
END
start haproxy -db "${files[@]}"
play
ratefit import haproxy main.cfg limits.cfg >now.yaml
predicts "a log-format of the user's" "$refused" --policy now.yaml

finish
