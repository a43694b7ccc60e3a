#!/usr/bin/env bash
# Imports HAProxy's stick tables, ACLs and log formats.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >haproxy.cfg <<'END'
defaults
    mode http
    option httplog
backend per_key
    stick-table type string len 64 size 1m expire 5s store http_req_rate(1m)
backend per_address
    stick-table type ipv6 size 1m expire 10m store http_req_rate(10s),conn_cur
frontend api
    bind :80
    capture request header User-Agent len 64
    http-request capture req.hdr(X-Api-Key) len 64
    acl office src -f /etc/haproxy/office.lst 10.0.0.0/8
    acl login path_beg /login
    acl paying req.hdr(X-Api-Key) -m str gold platinum
    http-request allow if office
    http-request track-sc0 req.hdr(X-Api-Key) table per_key unless login
    http-request track-sc1 src table per_address if login METH_POST
    http-request deny deny_status 429 if !paying { sc_http_req_rate(0) gt 5 }
    http-request deny deny_status 429 if { sc0_http_req_rate ge 11 }
    http-request tarpit if { sc_http_req_rate(1) gt 2 }
    use_backend reports if { path_end .csv }
    default_backend app
backend reports
    stick-table type string size 1k expire 1m store conn_cur
    http-request track-sc2 str(all)
    http-request deny if { sc_conn_cur(2) gt 3 }
backend app
END
echo '198.51.100.7' >office.lst
imports haproxy haproxy.cfg
nothing_noted "all of it is modelled"
is "gt 5 admits 5, ge 11 admits 10, and a request with no key is not tracked" \
	"$(passes 'a GET /' 'gold GET /' '- GET /')" "5 10 20"
is "allow exempts the networks of an ACL and of its file" "$(passes 'a GET / 10.0.0.1' 'b GET / 198.51.100.7')" "20 20"
is "a limit on a path and a method takes only requests with both" \
	"$(passes 'a POST /login' 'b POST /login' 'c GET /login')" "2 0 20"
is "a backend's own rules apply to what is sent to it" "$(passes 'gold GET /a.csv' 'platinum GET /b.csv')" "3 0"
has "the key is the second capture" "$(<now.yaml)" "caller: capture1"
has "an entry that expires before its period keeps its expiry" "$(<now.yaml)" "expire: 5s"
is "each rule keeps its status" \
	"$(grep -o 'status: [0-9]\+' now.yaml | sort -u | cut -c9- | paste -sd ' ')" "403 429 500"

# logged LINE FORMAT...: the time, caller, path, status and duration that the imported policy reads from a line,
# where the frontend has these settings.
logged() {
	cat >logged.cfg <<END
defaults
    log-format %ci
frontend api
    ${*:2}
    capture request header User-Agent len 64
    capture request header X-Api-Key len 64
    stick-table type string size 1k store http_req_rate(1s)
    http-request track-sc0 req.hdr(x-api-key)
    http-request deny if { sc_http_req_rate(0) gt 5 }
END
	imports haproxy logged.cfg
	echo "$1" >logged.log
	rm -f logged.db
	ratefit ingest logged.log --policy now.yaml --db logged.db --quiet >/dev/null
	ratefit query logged.db 'SELECT time_us, caller, path, status, duration_us FROM requests' --csv |
		tail -n 1 | tr -d '\r'
}

usual='2001:db8::1:50000 [05/Mar/2025:10:00:00.123] fe~ be/s1 0/-1/-1/-1/7 403 200 - - PR-- 1/1/0/0/0 0/0'
usual+=' {c 1|k1} "GET /a HTTP/1.1"'
is "the frontend's httplog beats a default log-format" \
	"$(logged "$usual" option httplog)" 1741168800123000,k1,/a,403,7000
# shellcheck disable=SC2016
is "fields may follow those of httplog" \
	"$(logged "$usual id=7" 'log-format "${HAPROXY_HTTP_LOG_FMT} id=%ID"')" 1741168800123000,k1,/a,403,7000
is "a quoted capture is read, behind a syslog prefix" \
	"$(logged 'Mar  5 10:00:00 lb haproxy[7]: 192.0.2.1 "c 1" "k1" (05/Mar/2025:10:00:00.123) GET /a 200' \
		'log-format %ci\ %{+Q}[capture.req.hdr(0)]\ %{+Q}[capture.req.hdr(1)]\ (%tr)\ %HM\ %HU\ %ST')" \
	1741168800123000,k1,/a,200,
is "a key is found after unquoted words" \
	"$(logged '05/Mar/2025:10:00:00.123 200 GET /a HTTP/1.1 c 1 (x) k1' \
		'log-format "%tr %ST %r %[capture.req.hdr(0)] %[capture.req.hdr(1)]"')" 1741168800123000,k1,/a,200,
is "a local time in whole seconds is read" \
	"$(logged '05/Mar/2025:11:00:00 +0100 200 {c|k1}' 'log-format "%Tl %ST %hr"')" 1741168800000000,k1,,200,
imports haproxy logged.cfg
noted "and its lack of milliseconds is noted" "logged.cfg:4: this log lacks each request's start to the millisecond"

tr '\n' '\r' <haproxy.cfg >old-mac.cfg
imports haproxy old-mac.cfg
is "lines may end in a carriage return" "$(passes 'a GET /')" 5
refused "empty input is refused" "there is no configuration in it" import haproxy - </dev/null

cat >rates.cfg <<'END'
frontend api
    stick-table type string size 1m expire 1h store http_req_rate(1m)
    http-request track-sc0 req.hdr(x-api-key)
    http-request set-var(req.limit) req.hdr(x-api-key),map_str_int(rates.map,4)
    http-request set-var(req.rate) sc_http_req_rate(0)
    acl abuse var(req.limit),sub(req.rate) lt 0
    http-request deny deny_status 429 if abuse
END
printf 'gold 9\nsilver 6\n' >rates.map
imports haproxy rates.cfg
is "a map gives each caller its limit, and the rest its default" \
	"$(passes 'a GET /' 'silver GET /' 'gold GET /')" "4 6 9"
noted "a key that is not logged is noted" \
	"rates.cfg:1: the limits count by the header x-api-key, which this frontend does not log"

cat >before.cfg <<'END'
frontend api
    stick-table type ip size 1m expire 1h store http_req_rate(1m)
    http-request deny deny_status 429 if { src_http_req_rate ge 7 }
    http-request track-sc0 src
END
imports haproxy before.cfg
is "a rule before track-sc sees the earlier requests" "$(passes '- GET /')" 7
has "and its refusals are not counted" "$(<now.yaml)" "count_refused: false"

cat >before.cfg <<'END'
frontend api
    stick-table type ip size 1m expire 1h store http_req_rate(1m)
    http-request track-sc0 src unless { src_http_req_rate gt 7 }
    http-request deny if { src_http_req_rate gt 7 }
END
imports haproxy before.cfg
noted "tracking that stops at the limit is noted" "before.cfg:3: HAProxy counts refused requests only up to this bound"

cat >unmodelled.cfg <<'END'
frontend api
    stick-table type ip size 1m store conn_rate(3s),conn_cur,http_err_rate(10s),http_req_rate(10s)
    rate-limit sessions 100
    tcp-request connection track-sc0 src
    tcp-request connection reject if { sc_conn_rate(0) gt 20 }
    tcp-request connection reject if { sc_conn_cur(0) gt 20 }
    http-request deny if { sc_http_err_rate(0) gt 5 }
    use_backend slow if { sc_http_req_rate(0) gt 3 }
    http-request deny if { sc_http_req_rate(0) eq 5 }
backend slow
    server one 127.0.0.1:1 maxconn 5
END
imports haproxy unmodelled.cfg
for line in 3 5 6 7 8 9 11; do
	noted "what line $line limits is reported" "unmodelled.cfg:$line: "
done
echo 'geo {' >other.conf
refused "a file of another kind is refused" "other.conf:1: \`geo\` stands outside any section" import haproxy other.conf
finish
