#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

MONDAY=1793577600 # 2026-11-02 00:00 UTC

# traffic DAYS [AWK]: a request every 97 s from one of 30 keys, with millisecond stamps. AWK may change the row's
# variables, or skip it with `continue`.
traffic() {
	awk -v days="$1" -v monday=$MONDAY 'BEGIN {
		print "time,api_key,ip,user_agent,status"
		for (n = 0; n * 97 < days * 86400; n++) {
			t = n * 97; day = int(t / 86400); hour = int(t / 3600) % 24
			fraction = sprintf(".%03d", n * 7 % 1000)
			key = "key-" n % 30; ip = "198.51.100." n % 30; agent = "sdk/" n % 3; status = 200; copies = 1
			'"${2:-}"'
			while (copies--)
				printf "%.0f%s,%s,%s,%s,%d\n", monday + t, fraction, key, ip, agent, status
		}
	}'
}

warnings() {
	ratefit audit --json "$@" 2>/dev/null | jq -c .input.warnings
}

# expect NAME CODES [OPTION...]: log.csv, and a store made of it, both draw just these warnings.
expect() {
	local name=$1 codes=$2
	shift 2
	said=$(warnings log.csv "$@")
	is "$name" "$(jq -r '"[" + (map(.code) | sort | join(" ")) + "]"' <<<"$said")" "[$codes]"
	rm -f log.db
	ratefit ingest log.csv --db log.db >/dev/null 2>&1
	is "$name, from a store" "$(warnings log.db "$@")" "$said"
}

traffic 7 >log.csv
expect "a healthy week" ""
has "a mistyped role" "$(warnings log.csv --field calller=ip)" "Did you mean --field caller=NAME?"
expect "three days of it" "short-log" --since 2026-11-06
traffic 7 'if (hour < 8 || hour > 17) continue' >log.csv
expect "quiet nights are no gap, and do not shorten a week" ""
traffic 11 'if (hour < 8 || hour > 17 || day % 7 > 4) continue' >log.csv
expect "nor is an office's weekend" ""
traffic 9 'if (n % 1500) continue' >log.csv
expect "nor are the empty days of a sparse log" "short-log"

traffic 6.5 >log.csv
expect "six days and a half" "short-log"
traffic 7 'fraction = ""' >log.csv
expect "whole seconds" "coarse-time"

traffic 8 'if (day == 2 && hour >= 10 && hour < 13) continue' >log.csv
expect "three missing hours" "gap"
has "the gap's times" "$said" "from 2026-11-04 10:00 to 2026-11-04 13:00"
traffic 9 'if (hour < 8 || hour > 17 || day == 2) continue' >log.csv
expect "an office's missing Wednesday" "gap"
traffic 10 'if (day == 5 || day == 6) continue' >log.csv
expect "a missing weekend, where traffic never stops" "gap"
traffic 1 'if (hour == 10 || hour == 11) continue' >log.csv
expect "a gap in a single day" "gap short-log"

traffic 7 't = t - t % 3600 + 300 + n % 60' >log.csv
expect "every stamp in one minute of the hour" "implausible-time"
has "the minute" "$said" "minute :05 of the hour"
traffic 7 't -= t % 60; copies = 10' >log.csv
expect "stamps rounded to the minute" "implausible-time"
traffic 7 'if (n == 2000) copies = 150000' >log.csv
expect "one huge spike is no pattern" ""
traffic 7 'if (n == 100) t -= 86400 * 3000' >log.csv
expect "a stamp eight years early" "implausible-time"
has "the way to leave it out" "$said" "--since 2026-11-02 --until 2026-11-09"

traffic 7 'key = ""' >log.csv
expect "addresses only" "keyed-by-address"
traffic 7 'key = ""; if (n % 10) ip = "10.0.0." n % 2' >log.csv
expect "a load balancer" "keyed-by-address proxy-address"
has "its share" "$said" "5,612 of 6,236 requests"
expect "a load balancer, masked" "keyed-by-address proxy-address" --mask-callers
lacks "masked means masked" "$said" "10.0.0."
for proxy in 127.0.0.1 172.31.0.9 192.168.1.1 100.64.0.1 ::1 0:0:0:0:0:0:0:1 \
	169.254.0.1 ::ffff:10.0.0.1 fd00::1 FE80::1 localhost unix:; do
	traffic 7 'key = ""; if (n % 10) ip = "'"$proxy"'"' >log.csv
	expect "a proxy at $proxy" "keyed-by-address proxy-address"
done
for public in 172.32.0.9 100.128.0.1 2001:db8::1 ff02::1; do
	traffic 7 'key = ""; if (n % 10) ip = "'"$public"'"' >log.csv
	expect "$public is not private" "keyed-by-address"
done
traffic 7 'key = ""; ip = "10.0.0." n % 200' >log.csv
expect "many private callers are no proxy" "keyed-by-address"
traffic 7 'key = ""; ip = ""' >log.csv
expect "no caller at all" "no-caller"

traffic 7 'if (n % 30 == 4) agent = "browser/" int(n / 30) % 25' >log.csv
expect "one key with many agents" "shared-identity"
has "it is named" "$said" "key-4 (10 or more user agents"
is "a command that reads other columns says the same" \
	"$(ratefit simulate log.csv --limit 'token-bucket rate=1/s burst=5' --json 2>/dev/null |
		jq -c .input.warnings)" "$said"
traffic 7 'if (n % 30 == 4) ip = "203.0.113." int(n / 30) % 200' >log.csv
expect "one key from many addresses" "shared-identity"
traffic 14 'agent = "sdk/" day; ip = "203.0.113." day * 2 + (hour > 12)' >log.csv
expect "upgrades and new leases are no crowd" ""

traffic 7 'if (n % 100 == 0) status = 429' >log.csv
expect "logged refusals" "already-throttled"
has "their count" "$said" "63 of 6,236 requests"
expect "two days of them" "already-throttled short-log" --until 2026-11-04
has "count those days alone" "$said" "18 of 1,782 requests"

mkdir logs
traffic 7 'if (day > 2) continue' >logs/a.csv
traffic 7 'if (day <= 2) continue' | awk '{ print } NR >= 1000 && NR < 1400 { print "noon,key-1,,,200" }' >logs/b.csv
said=$(warnings logs)
has "unreadable lines are counted" "$said" "400 of 6,638 lines"
has "the first are named" "$said" "logs/b.csv:1001, :1003, :1005"
has "by file" "$said" "By file: b.csv (400, 10.1%)"
has "by day" "$said" "By day (UTC): 2026-11-06 (400, 31"
ratefit ingest logs --db logs.db >/dev/null 2>&1
is "the same from a store" "$(warnings logs.db)" "$said"
cp logs/a.csv logs/copy.csv
has "a copy" "$(warnings logs)" "logs/copy.csv repeats logs/a.csv"
{ head -n 1 logs/a.csv && tail -n 200 logs/a.csv; } | sed 's/$/,note/' >excerpt.csv
has "an excerpt in other words beside its log" \
	"$(warnings logs/a.csv excerpt.csv)" "in the time shared by logs/a.csv and excerpt.csv"
awk 'NR == 1 || NR % 2' logs/a.csv >replica-1.csv
awk 'NR == 1 || NR % 2 == 0' logs/a.csv >replica-2.csv
lacks "two replicas' logs are no excerpts" "$(warnings replica-?.csv)" overlapping-input

needs_shared
codes() {
	warnings "$@" | jq -r 'map(.code) | sort | join(" ")'
}
is "ERDDAP" "$(codes "$TRACES"/erddap-2024-05/*.gz)" "coarse-time keyed-by-address unreadable"
is "Elastic" \
	"$(codes "$TRACES"/elastic-apache-2015-05.log.gz)" "coarse-time implausible-time keyed-by-address short-log"
is "NASA" "$(codes "$TRACES"/nasa-1995-08-01.tsv.gz)" "coarse-time keyed-by-address short-log"
is "EDGAR" "$(codes "$TRACES"/edgar-2017-06-30.csv.gz --field time=date+time --field status=code)" \
	"already-throttled coarse-time keyed-by-address short-log"
# Ten lines a day for five days. Two of the second day's are broken, and all of the fourth's.
{
	echo time,caller
	printf '%s,a\n' 2026-11-01T10:00:0{0..9}.5Z 2026-11-02T10:00:0{0..7}.5Z
	yes broken | head -n 2
	printf '%s,a\n' 2026-11-03T10:00:0{0..9}.5Z
	yes broken | head -n 10
	printf '%s,a\n' 2026-11-05T10:00:0{0..9}.5Z
} >days.csv

lost() {
	ratefit audit days.csv --json "$@" 2>/dev/null | jq -j '.input | "\(.unreadable) of \(.lines)"'
}

is "unreadable lines of the whole file" "$(lost)" "12 of 51"
is "of a clean day in it" "$(lost --until 2026-11-02)" "0 of 11"
is "of a bad day in it" "$(lost --since 2026-11-02 --until 2026-11-03)" "2 of 11"
is "of a span that starts with a lost day" "$(lost --since 2026-11-04)" "10 of 21"

# In New York, 01:00 to 02:00 came twice on 1 November 2026.
printf '%s\n' time 2026-11-01T{00:30,01:30,01:50,01:10,01:40,02:10}:07.5 >autumn.csv
has "the hour that comes twice" \
	"$(warnings autumn.csv --timezone America/New_York)" "The clocks went back an hour on 2026-11-01"
lacks "not in a zone that changed a week before" "$(warnings autumn.csv --timezone Europe/Paris)" "clocks went back"
has "stamps that step back, with no zone given" "$(warnings autumn.csv)" "--exclude time=2026-11-01T01:00:00Z/1h"
lacks "but not once that hour is left out" "$(warnings autumn.csv --exclude time=2026-11-01T01:00/1h)" "step back"
sed '2,$s/$/Z/' autumn.csv >zoned.csv
lacks "nor where they name one" "$(warnings zoned.csv)" "step back"
printf '%s\n' time 2026-11-01T{00:30,01:30,00:50,02:10,01:20,03:00,00:10}:07.5 >unsorted.csv
lacks "nor in a log that is in no order" "$(warnings unsorted.csv)" "step back"

# keyed FIRST END: a day with a request each minute, which has a key from minute FIRST up to END.
keyed() {
	awk -v first="$1" -v end="$2" 'BEGIN { print "time,ip,api_key"
		for (i = 0; i < 1440; i++) print 1793491200 + i * 60 + i % 50 ".5,192.0.2." i % 7 "," (i >= first && i < end ? "k" i % 7 : "") }'
}
keyed 480 1440 >late.csv && keyed 0 1440 >keyed.csv
has "a key that is logged from some time on" "$(warnings late.csv)" "none from 2026-11-01 00:00 to 2026-11-01 08:00"
keyed 0 600 >early.csv
has "or until some time" "$(warnings early.csv)" partly-keyed
lacks "not one that is always there" "$(warnings keyed.csv)" partly-keyed
{ keyed 0 0 && keyed 540 1020 | grep ',k'; } >office.csv
lacks "nor office hours among health checks" "$(warnings office.csv)" partly-keyed

# unavailable CONDITION: ten calm callers and one that bursts each minute; the requests that meet it get a 503.
unavailable() {
	awk 'function line(at, caller, nth) { printf "%.3f,%s,%d\n", 1793491200 + at, caller, ('"$1"') ? 503 : 200 }
		BEGIN { print "time,api_key,status"; srand(1)
			for (minute = 0; minute < 20; minute++) {
				for (i = 0; i < 30; i++) line(minute * 60 + i * 0.1, "agent", i)
				for (i = 0; i < 120; i++) line(minute * 60 + i * 0.5, "calm" i % 10, 0) } }' >unavailable.csv
	warnings unavailable.csv "${@:2}"
}
has "503s that bunch in one caller's bursts" "$(unavailable 'nth >= 10')" "400 answers with status 503 bunch in the bursts of 1 caller"
lacks "not once they count as refusals" "$(unavailable 'nth >= 10' --refused-status 503)" refused-with-503
lacks "an outage is no limit" "$(unavailable 'at >= 300 && at < 420')" refused-with-503
lacks "nor is a short one, in a burst" "$(unavailable 'at >= 300.5 && at < 303')" refused-with-503
lacks "nor a backend that fails now and then" "$(unavailable 'rand() < 0.05')" refused-with-503

finish
