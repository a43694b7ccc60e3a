# shellcheck shell=bash
# Sourced by each script in tests/live, after tap.bash: real gateways on loopback, and what they must agree with.
PATH=$PATH:/usr/sbin
traffic=$RATEFIT_SOURCE/tests/live/traffic.py
gateway='' backend=''
# shellcheck disable=SC2154 # tap.bash sets scratch
trap 'kill $gateway $backend 2>/dev/null; wait; rm -rf "$scratch"' EXIT

# needs PROGRAM...: skips the script unless all are installed; then finds $port and $backend_port.
needs() {
	local program
	for program in "$@" python3 curl; do
		command -v "$program" >/dev/null && continue
		skip "$1" "$program is not installed"
		finish
	done
	read -r port backend_port < <("$traffic" ports)
}

# await PROCESS PORT
await() {
	local tries
	for ((tries = 0; tries < 600; tries++)); do
		kill -0 "$1" 2>/dev/null || break
		(: <"/dev/tcp/127.0.0.1/$2") 2>/dev/null && return
		sleep 0.05
	done
	echo "Bail out! The server did not start: $(tail -n 3 server.err)"
	exit 1
}

start_backend() {
	"$traffic" serve "$backend_port" 2>>server.err &
	backend=$!
	await "$backend" "$backend_port"
}

# start COMMAND...: runs a gateway that listens on $port, and whose log is access.log or its standard output.
start() {
	: >access.log
	"$@" >>access.log 2>>server.err &
	gateway=$!
	await "$gateway" "$port"
}

# stop [SIGNAL]. On QUIT, nginx first finishes and logs the requests in hand.
# shellcheck disable=SC2120 # other scripts give the signal
stop() {
	kill -s "${1:-TERM}" "$gateway"
	wait "$gateway"
	gateway=''
}

# Three seconds of ten callers, the last with no key. Sets $refused to the 429s that they got, and stops the gateway.
# shellcheck disable=SC2034
play() {
	refused=$("$traffic" play "$port" '["hammer", "agent", "near", "poller", "pro-hammer", "pro-agent", "pro-near",
		"guest", "monitor", ""]' | jq '.["429"] // 0')
	stop
}

# predicts NAME REFUSED ARGUMENT...: the log shows REFUSED, which is many, and calibrate predicts it to within 2%.
# shellcheck disable=SC2154 # run sets stdout
predicts() {
	run ratefit calibrate access.log "${@:3}" --json
	is "$1" "$(jq -r --argjson refused "$2" 'if .logged_refused == $refused and $refused > 100 and
		(.predicted_refused - $refused | fabs) <= 0.02 * $refused and .agreement_by_stamp > 0.9 then "within 2%"
		else [$refused, .logged_refused, .predicted_refused, .agreement_by_stamp] end' <<<"$stdout")" "within 2%"
}

# passed KEY METHOD PATH: how many of eight requests were not refused.
passed() {
	curl -s --noproxy '*' -X "$2" -H "X-Api-Key: $1" -o /dev/null -w '%{http_code}\n' \
		"http://127.0.0.1:$port$3?page=[1-8]" | grep -c 200
}

# statuses KEY PATH CURL-OPTION...: the statuses of six requests, on one line.
statuses() {
	curl -s --noproxy '*' -H "X-Api-Key: $1" -o /dev/null -w '%{http_code} ' "${@:3}" "http://127.0.0.1:$port$2?page=[1-6]"
	echo
}

# admitted HEADER...: how many of six requests with these headers were not refused.
admitted() {
	statuses "" / "${@/#/-H}" | grep -o 200 | wc -l
}

# finds_customers RUNS: the gateway gives each customer its tier, however the policy knows them. `RUNS POLICY OPTION...`
# starts it on that export. In tests/data/gateway/plans.yaml free admits two requests, and pro four.
finds_customers() {
	local plans=$DATA/gateway/plans.yaml fingerprint
	fingerprint=fp-$(printf %s s3cret-token | sha256sum | cut -c 1-16)
	printf 'caller\ns3cret-token\n' >real.csv
	(cat "$plans" && echo "input: {fields: {caller: http_authorization}}" && echo "callers: {$fingerprint: pro}") >tokens.yaml
	"$1" tokens.yaml --callers real.csv
	is "a bearer token gets the tier of its fingerprint" \
		"$(admitted 'Authorization: Bearer s3cret-token') $(admitted 'Authorization: Bearer other')" "4 2"
	stop

	printf 'time,x_client,plan\n1800000000,paying,Pro\n1800000001,trying,free\n' >plans.csv
	"$1" "$plans" plans.csv --field caller=x_client
	is "a caller gets the tier that the log shows" "$(admitted 'X-Client: paying') $(admitted 'X-Client: trying')" "4 2"
	stop
}

# reads_fields RUNS: likewise, for a gateway that can take the tier and the org from a request.
reads_fields() {
	(cat "$DATA/gateway/plans.yaml" && echo "callers: {demoted: free}") >named.yaml
	"$1" named.yaml --tier X-Plan
	is "--tier: the request names the tier, unless the policy lists the caller" "$(admitted 'X-Api-Key: a' 'X-Plan: Pro') $(
		admitted 'X-Api-Key: b' 'X-Plan: unknown') $(admitted 'X-Api-Key: demoted' 'X-Plan: pro')" "4 2 2"
	stop

	echo '{input: {fields: {org: http_x_org}}, limits: [{rate: 1/min, burst: 3, per: org}]}' >orgs.yaml
	"$1" orgs.yaml
	is "an org's callers share its budget, and a caller with no org has its own" "$(admitted 'X-Api-Key: a' 'X-Org: acme') $(
		admitted 'X-Api-Key: b' 'X-Org: acme') $(admitted 'X-Api-Key: c') $(admitted 'X-Api-Key: d')" "3 0 3 3"
	stop
}

# The gateway runs tests/data/gateway/awkward.yaml. Asks `passed` about each name and route, and stops it.
holds_awkward_names() {
	local key counts=''
	# shellcheck disable=SC2016
	for key in default '~^key' 'a"b\c $host ${x} %{y} {{z}}; #`' "it's -f, é" -i '}' Twin \
		0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789; do
		counts+=$(passed "$key" GET /)
	done
	is "listed callers get their tier, whatever their names" "$counts" 55555555
	is "names that only resemble them do not" "$(passed key-1 GET /)$(passed two GET /)$(passed -f GET /)" 333
	is "exempt callers" "$(passed twin GET /)$(passed monitor POST /v1/reports/1)" 88
	is "an excepted route, and one that only starts alike" "$(passed a GET /healthz)$(passed a GET /healthz2)" 83
	is "a path parameter is one segment" "$(passed b GET /v1/users/7)$(passed b GET /v1/users/7/posts)" 13
	is "a path to quote" "$(passed c GET "/v1/o'd;d\$x/1")" 1
	is "a route with a method" "$(passed d POST /v1/reports/1)$(passed d GET /v1/reports/1)" 13
	is "the first route wins" "$(passed -i POST /v1/reports/1)$(passed -i PUT /v1/reports/1)" 02
	stop
}
