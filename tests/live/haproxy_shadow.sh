#!/usr/bin/env bash
# HAProxy's shadow, added as its head says, beside limits in force. No period ends during a test.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs haproxy
start_backend

# Each writes the tables and the rules of an export, as NAME.tables and NAME.rules.
exports() {
	ratefit export haproxy --key X-Api-Key --policy "${@:2}" >exported 2>/dev/null
	grep -B 1 --no-group-separator '^ *stick-table' exported >"$1.tables"
	grep -E '^ +(acl|http-request) ' exported >"$1.rules"
}

# observe FRONTEND BACKEND: runs HAProxy with these rules, and prints the statuses that two callers get.
observe() {
	cat >haproxy.cfg <<END
global
    log stdout format raw local0
defaults
    mode http
    log global
    option httplog
    timeout client 9s
    timeout connect 9s
    timeout server 9s
backend own
    stick-table type string size 1k expire 1h store http_req_cnt
backend own_address
    stick-table type ip size 1k expire 1h store http_req_rate(1h)
$(cat ./*.tables)
frontend web
    bind 127.0.0.1:$port
    $1
    default_backend app
backend app
    $2
    server app 127.0.0.1:$backend_port
END
	start haproxy -db -f haproxy.cfg
	statuses a /
	statuses gold /
	stop
}

# unchanged NAME REFUSED FRONTEND BACKEND [FRONTEND-WITH-SHADOW BACKEND-WITH-SHADOW]: this many of 12 get 429 either way.
unchanged() {
	observe "$3" "$4" >before
	observe "${5:-$3$'\n'$(<shadow.rules)}" "${6:-$4}" >after
	is "$1" "$(grep -o 429 after | wc -l) refused$(diff before after)" "$2 refused"
}

# own_limit SLOT: admits four, by a counter that the shadow's table lacks, so that a lost slot shows.
own_limit() {
	echo "http-request track-sc$1 req.hdr(x-api-key) table own
    http-request deny deny_status 429 if { sc_http_req_cnt($1) gt 4 }"
}

policy() {
	echo "{tiers: {free: {limits: [{name: api, rate: 1/h, burst: $1}]}, pro: {limits: [{name: api, rate: 1/h, burst: $2}]}}, callers: {$3: pro}}"
}
policy 2 3 gold >new.yaml
exports shadow new.yaml --shadow

unchanged "a limit in the frontend" 4 "$(own_limit 0)" ""
is "the shadow logs the policy's verdicts on what that admits" "$(grep -o '{.*REJECTED_DRY_RUN}' access.log | uniq -c | xargs)" \
	"2 {a|REJECTED_DRY_RUN} 1 {gold|REJECTED_DRY_RUN}"
unchanged "a limit in a backend" 4 "" "$(own_limit 0)"
unchanged "one slot in the frontend, and the next in a backend" 4 "http-request track-sc0 src table own_address" "$(own_limit 1)"
unchanged "a frontend that has the shadow's slot" 4 "$(own_limit 2)" ""
is "then the log says so, and gives no verdict" "$(grep -c SLOT_TAKEN access.log) $(grep -c DRY_RUN access.log)" "8 0"
unchanged "a backend that has the shadow's slot (step 3)" 4 "" "$(own_limit 2)" " " "$(own_limit 2 && grep -v capture shadow.rules)"

policy 4 5 a >old.yaml
exports in-force old.yaml
unchanged "an earlier export in force, with the same names" 3 "$(<in-force.rules)" ""

finish
