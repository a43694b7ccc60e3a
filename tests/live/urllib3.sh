#!/usr/bin/env bash
# The real urllib3 meets the real nginx, and must make the attempts and lose the requests that its model does.
#
# Timing cannot matter. A limit of 1r/m admits two requests and then none for a minute, and no client takes over 3 s.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs nginx
if ! /usr/bin/python3 -c 'import urllib3' 2>/dev/null; then
	skip urllib3 "python3-urllib3 is not installed"
	finish
fi

# A case is a status, a Retry-After in seconds or "none", and optionally urllib3's status_forcelist.
cases=(429-1 429-none 503-1 503-none 413-1 403-1 500-1 429-none-429 403-1-403 444-1 408-1 499-1)

location() {
	local status wait_s
	IFS=- read -r status wait_s _ <<<"$1"
	echo "location = /$1 { limit_req zone=slow burst=1 nodelay; limit_req_status $status; empty_gif;"
	[ "$wait_s" = none ] || echo "add_header Retry-After $wait_s always;"
	echo "}"
}

cat >nginx.conf <<END
daemon off;
pid nginx.pid;
events {}
http {
    client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool; uwsgi_temp_path spool; scgi_temp_path spool;
    log_format paths '\$uri';
    access_log access.log paths;
    limit_req_zone \$uri zone=slow:1m rate=1r/m;
    limit_req_zone \$uri zone=fast:1m rate=2r/s;
    server {
        listen 127.0.0.1:$port;
        location = /recovers { limit_req zone=fast burst=1 nodelay; limit_req_status 429; add_header Retry-After 1 always; empty_gif; }
        $(for case in "${cases[@]}"; do location "$case"; done)
    }
}
END
start nginx -p "$PWD" -c nginx.conf -e stderr
client=("$RATEFIT_SOURCE/tests/live/urllib3_client.py" "$port")
"${client[@]}" /recovers >recovers.lost &
clients=($!)
for case in "${cases[@]}"; do
	IFS=- read -r _ _ forced <<<"$case"
	"${client[@]}" "/$case" --post ${forced:+--status-forcelist "$forced"} >"$case.lost" &
	clients+=($!)
done
wait "${clients[@]}"
stop QUIT

printf '%s\n' time,caller,method 1800000000.00{1..5},a,GET 1800000005.001,a,POST >demand.csv
for case in "${cases[@]}"; do
	IFS=- read -r status wait_s forced <<<"$case"
	[ "$wait_s" = none ] && retry_after=false || retry_after=${wait_s}s
	is "status $status, Retry-After $wait_s${forced:+, status_forcelist $forced}: attempts and lost requests" \
		"$(ratefit simulate demand.csv --clients "urllib3${forced:+ retry_on=$forced}" --json --quiet \
			--limit "nginx rate=1/min burst=1 nodelay status=$status retry_after=$retry_after" |
			jq -r '.candidates[0] | "\(.attempts) \(.lost)"')" \
		"$(grep -cx "/$case" access.log) $(<"$case.lost")"
done

# Here timing can change the attempts, but not the losses: four refusals a second apart take more than four other requests.
is "a limit that refills loses nothing to a client that is told to wait" \
	"$(ratefit simulate demand.csv --where method=GET --clients urllib3 --json --quiet \
		--limit 'nginx rate=2/s burst=1 nodelay retry_after=1s' | jq '.candidates[0].lost')" "$(<recovers.lost)"
finish
