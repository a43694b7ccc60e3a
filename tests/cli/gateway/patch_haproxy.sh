#!/usr/bin/env bash
# Patches HAProxy's files: numbers, maps, overrides, removals and shadows. tests/live/haproxy_patch.sh runs the results.
# shellcheck disable=SC2016 # sed's last line
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

cp -r "$DATA/gateway/haproxy/." .
ratefit import haproxy haproxy.cfg >now.yaml

# changes NAME POLICY-EDIT LINE...: the patch for this sed script removes and adds just these lines.
changes() {
	sed "$2" now.yaml >new.yaml
	run ratefit export haproxy --policy new.yaml --patch haproxy.cfg
	is "$1" "$status$(grep -E '^[-+]' <<<"$stdout" | grep -vE '^(---|\+\+\+) |^.$' | sed -E 's/^(.) */ \1/')" \
		"0$([ $# -lt 3 ] || printf ' %s\n' "${@:3}")"
}

deny='http-request deny deny_status 429'
by_plan="$deny hdr Retry-After 60 if too_fast"
guessing="$deny if login { sc_http_req_rate(1) gt 2 } # guessing"
override='$a overrides: {gold: {limits: [{name: per_key_2, algorithm: haproxy, status: 429, retry_after: 1min, rate: '

changes "an unchanged policy gives an empty diff" ''
changes "a bound changes where it stands" 's| 2/h| 40/h|' "-$guessing" "+${guessing/gt 2/gt 40}"
changes "or in its map" 's| 5/h| 70/h|' '-pro 5' '+pro 70'
changes "a longer period gets a longer expiry" 's| 2/h| 2/day|' \
	'-stick-table type ipv6 size 1m expire 2h store http_req_rate(1h)' \
	'+stick-table type ipv6 size 1m expire 2d store http_req_rate(1d)'
changes "a fixed Retry-After changes too" 's|after: 1min|after: 5s|' "-$by_plan" "+${by_plan/60/5}"
changes "callers move in the map of plans" 's|silver: pro|bronze: pro|' '-silver pro' '+bronze pro'
changes "an exempt caller joins those that are allowed, not those that are denied" 's|- uptime|&\n  - ping|' '+ping'
changes "an override shares the table" "${override}9/h}]}}" "-$by_plan" \
	"+acl own_limit req.fhdr(x-api-key) -m str -- 'gold'" "+$by_plan !own_limit" \
	"+$deny hdr Retry-After 60 if own_limit { sc_http_req_rate(0) gt 9 }"
changes "with another period it gets a table, and a free slot" "${override}9/3h}]}}" '+backend limit_per_key_2' \
	'+stick-table type string len 64 size 1m expire 6h store http_req_rate(3h)' \
	"+acl own_limit req.fhdr(x-api-key) -m str -- 'gold'" \
	'+http-request track-sc2 req.hdr(x-api-key) table limit_per_key_2 if own_limit' "-$by_plan" "+$by_plan !own_limit" \
	"+$deny hdr Retry-After 60 if own_limit { sc_http_req_rate(2) gt 9 }"
changes "a limit goes with all that only it used" '/name: per_address/d; /^limits:/d' '-backend per_address' \
	'-stick-table type ipv6 size 1m expire 2h store http_req_rate(1h)' '-acl login path_beg /login' \
	'-http-request track-sc1 src table per_address if login' "-$guessing"

sed 's|5/h|5/2h|' now.yaml >new.yaml
run ratefit export haproxy --policy new.yaml --patch haproxy.cfg
has "plans that no longer fit one table are still read from the map" "$stdout" "if { var(txn.plan) -i -m str -- 'pro' }"
sed 's|/h,|/2h,|' now.yaml >new.yaml
refused "a shadow takes no slot that is in use" "have 1 of the slots sc0 to sc2 free, and the new limits need 2" \
	export haproxy --policy new.yaml --patch haproxy.cfg --shadow
sed 's|2/h|1/2h|' now.yaml >new.yaml
ratefit export haproxy --policy new.yaml --patch haproxy.cfg --shadow 2>/dev/null | patch -s -p0
is "import passes over a shadow" "$(ratefit import haproxy haproxy.cfg 2>/dev/null | grep -v '#')" "$(grep -v '#' now.yaml)"
run ratefit export haproxy --policy new.yaml --patch haproxy.cfg --shadow
is "a later shadow takes its place" "$(patch -s -p0 -o - <<<"$stdout" | grep -c 'track-sc.*shadow')" 1

cat >haproxy.cfg <<'END'
global
    setenv MOST 8
frontend web
    stick-table type string size 1k store http_req_rate(1m),conn_cur
    acl staff hdr(x-api-key) ann
    acl abuse sc0_conn_cur ge 3
    acl abuse sc0_http_req_rate gt "${MOST}"
    http-request set-var(txn.most) hdr(x-api-key),map_str_int(most.map,4)
    http-request track-sc0 hdr(x-api-key) unless staff
    http-request track-sc1 hdr(x-api-key) table slow
    http-request tarpit if { sc_http_req_rate(0) gt 20 }
    http-request deny if abuse || { sc_http_req_rate(1),sub(txn.most) gt 0 }
backend slow
    stick-table type string size 1k store http_req_rate(1h)
END
echo 'gold 6' >most.map
ratefit import haproxy haproxy.cfg >now.yaml 2>/dev/null
last='http-request deny if abuse'
changes "a harsher rule stays above the bound, and a variable gives way to the number" 's|8/min|30/min|' \
	'-acl abuse sc0_http_req_rate gt "${MOST}"' '+acl abuse sc0_http_req_rate gt 30' \
	'-http-request tarpit if { sc_http_req_rate(0) gt 20 }' '+http-request tarpit if { sc_http_req_rate(0) gt 42 }'
changes "an override joins a map of bounds" \
	"\$a overrides: {it's: {limits: [{name: $(grep -om 1 'slow[_0-9]*' now.yaml), algorithm: haproxy, rate: 9/h}]}}" "+it's 9"
changes "one line of an ACL goes" '/concurrency/d' '-acl abuse sc0_conn_cur ge 3'
changes "one alternative of a condition goes" '/name: slow/d' \
	'-http-request set-var(txn.most) hdr(x-api-key),map_str_int(most.map,4)' \
	'-http-request track-sc1 hdr(x-api-key) table slow' "-$last || { sc_http_req_rate(1),sub(txn.most) gt 0 }" \
	'-backend slow' '-stick-table type string size 1k store http_req_rate(1h)' "+$last"

cat >haproxy.cfg <<'END'
global
    set-var proc.most str(login),map_str_int(most.map,1)
frontend web
    stick-table type ip size 1k store http_req_rate(1m)
    http-request redirect location / if { path /old }
    http-request track-sc0 src
    http-request deny if { path /a } { sc0_http_req_rate gt 6 } || { path /b } { sc0_http_req_rate gt 6 }
    http-request tarpit if { path /login } { sc0_http_req_rate,sub(proc.most) gt 0 }
END
echo 'login 6' >most.map
ratefit import haproxy haproxy.cfg >now.yaml
both='http-request deny if { path /a } { sc0_http_req_rate gt 6 } || { path /b } { sc0_http_req_rate gt 6 }'
changes "equal numbers change apart: those of one limit" '/403/s|6/min|7/min|' "-$both" "+${both//6/7}"
changes "and that of another" '/500/s|6/min|8/min|' '-login 6' '+login 8'
sed '/^tiers:/i limits: [{algorithm: haproxy, rate: 9/h, per: all, routes: [login]}]' now.yaml >new.yaml
ratefit export haproxy --policy new.yaml --patch haproxy.cfg | patch -s -p0
is "a new limit is tracked after the old, and tested before it" "$(grep -oE 'track-sc.|deny_status|deny if' haproxy.cfg | xargs)" \
	"track-sc0 track-sc1 deny_status deny if"
ratefit import haproxy haproxy.cfg | sed '/403/s/rate:/count_refused: false, &/' >new.yaml
run ratefit export haproxy --policy new.yaml --patch haproxy.cfg
has "what the order of the rules cannot give is noted" "$stderr" "it also counts the requests that it refuses"
finish
