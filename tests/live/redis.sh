#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs redis-server redis-cli

redis=(redis-server --bind 127.0.0.1 --port "$port" --save '' --dir "$PWD")

# loads POLICY OPTION...: starts Redis with the export, and sets $script to its digest.
loads() {
	start "${redis[@]}"
	script=$(ratefit export redis --policy "$@" | redis-cli -p "$port" -x script load)
}

# The script is told its route, as an application would.
passed() {
	local route=''
	case "$2 $3" in
	*" /healthz") route=health ;;
	*" /v1/users/7" | *" /v1/o'd"*) route="user's page" ;;
	"POST /v1/reports/"*) route=reports ;;
	POST* | PUT*) route=writes ;;
	esac
	redis-cli -p "$port" --csv -r 8 evalsha "$script" 1 limits caller "$1" route "$route" | grep -c '^1,'
}
loads "$DATA/gateway/awkward.yaml"
holds_awkward_names

cat >costs.yaml <<'END'
routes: {reports: {path: /reports}, health: {path: /healthz}}
tiers:
  free:
    limits:
      - {name: rate, rate: 700/min, burst: 12, cost: {reports: 5}, except: [health]}
      - {name: tokens, rate: 1000/s, burst: 900, cost: logged, per: org}
  pro:
    limits:
      - {name: rate, rate: 30/s, burst: 20, cost: {reports: 5}}
callers: {k0: pro, k1: {org: acme}, k2: {org: acme}}
END

# Writes access.log from 1,500 requests in three seconds, with the time that Redis gave each.
decide() {
	awk 'BEGIN { split("reports health other other", routes); for (i = 0; i < 1500; i++) {
		x = (x * 75 + 74) % 65537; printf "k%d,%s,%d\n", x % 5, routes[1 + x % 4], x % 199 } }' >requests.csv
	awk -F, -v script="$script" '{ print "evalsha", script, 1, "limits caller", $1, "route", $2, "cost", $3; fflush()
		if (NR % 15 == 0) system("sleep 0.03") }' requests.csv | redis-cli -p "$port" --csv >answers.csv
	stop
	paste -d, requests.csv answers.csv | awk -F, 'BEGIN { print "time,caller,path,cost,status" }
		{ printf "%s.%s,%s,/%s,%d,%d\n", substr($8, 1, 10), substr($8, 11), $1, $2 == "health" ? "healthz" : $2, $3,
			$5 == "\"\"" ? 200 : 429 }' >access.log
}

loads costs.yaml
decide
predicts "costs, tiers and orgs" "$(grep -c '^0,' answers.csv)" --policy costs.yaml
is "to the request" "$(jq .agreement <<<"$stdout")" 1

loads costs.yaml --shadow
decide
is "--shadow refuses nothing" "$(grep -c '^1,' answers.csv)" 1500
predicts "and names the limit that would" "$(grep -c '^1,"[a-z]' answers.csv)" --policy costs.yaml

# asks SCRIPT ARGUMENT...: how many of six requests the script admits.
asks() {
	redis-cli -p "$port" --csv -r 6 eval "$(<"$1")" 1 limits "${@:2}" | grep -c '^1,'
}
echo 'limits: [{name: api, rate: 1/min, burst: 4}]' >api.yaml
loads api.yaml
ratefit export redis --policy api.yaml >in-force.lua
ratefit export redis --policy api.yaml --shadow >shadow.lua
is "a shadow spends nothing of the script in force" "$(asks shadow.lua caller a) $(asks in-force.lua caller a)" "6 4"
ratefit export redis --policy "$DATA/gateway/plans.yaml" --tier plan >plans.lua
is "--tier: the tier is passed as the log spells it" "$(asks plans.lua caller b plan Pro) $(asks plans.lua caller c)" "4 2"
stop

echo 'limits: [{name: slow, rate: 2/s, burst: 3, cost: logged}]' >slow.yaml
loads slow.yaml
answers=$(for request in "0 3" "100000 1" "500000 1" "500000 4"; do
	redis-cli -p "$port" --csv evalsha "$script" 1 limits caller a time_us "${request% *}" cost "${request#* }"
done | tr -d '"' | paste -sd ' ')
is "the budget left and the wait" "$answers" "1,,0,0,0 0,slow,0,400,100000 1,,0,0,500000 0,slow,0,-1,500000"
for wait in 30s=30000 false=-1; do
	echo "limits: [{name: told-${wait%=*}, rate: 1/min, retry_after: ${wait%=*}}]" >told.yaml
	is "retry_after: ${wait%=*} is the wait of a refusal" "$(redis-cli -p "$port" --csv -r 2 \
		eval "$(ratefit export redis --policy told.yaml)" 1 limits caller a | cut -d, -f1,4 | paste -sd ' ')" "1,0 0,${wait#*=}"
done
stop

finish
