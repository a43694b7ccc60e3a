#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# allows FILTER ARGUMENT...
allows() {
	ratefit explain "${@:2}" --json | jq -c "[.tiers[] | $1]"
}
spans='[.per_second, .per_minute, .per_day]'

is "a bucket: its burst and its rate" "$(allows "$spans" --limit 'token-bucket rate=2/s burst=10')" "[[12,130,172810]]"
is "a window: one more than fit" "$(allows "$spans" --limit 'fixed-window rate=100/min')" "[[200,200,144100]]"
is "a sliding log" "$(allows "$spans" --limit 'sliding-log rate=100/min')" "[[100,100,144000]]"
is "nginx: burst + 1, and 0.016 a second" "$(allows "$spans" --limit 'nginx rate=1/min burst=4')" "[[5,5,1387]]"
is "replicas" "$(allows '[.replicas, .per_minute]' --limit 'token-bucket rate=1/s burst=10' --replicas 1,3)" \
	"[[1,70],[3,210]]"

cat >plan.yaml <<'END'
routes: {reports: {path: /reports}, health: {path: /healthz}}
deployment: {replicas: 2, counters: local}
tiers:
  free:
    limits:
      - {rate: 60/min, burst: 60, cost: {reports: 10}, except: [health]}
      - {algorithm: sliding-log, rate: 1000/day, except: [health]}
      - {algorithm: concurrency, max: 5}
END
is "the tightest limit, by route, on the policy's replicas" \
	"$(allows '[.route, .per_minute, .per_day, .in_flight]' --policy plan.yaml)" \
	'[[null,240,2000,10],["reports",24,2000,10],["health",null,null,10]]'

# traps LIMITS CODES
traps() {
	echo "limits: [$1]" >traps.yaml
	is "$1: ${2:-no trap}" \
		"$(ratefit explain --policy traps.yaml --json | jq -r '"[" + ([.traps[].code] | join(" ")) + "]"')" \
		"[$2]"
}
traps 'token-bucket rate=5/s burst=10' ''
traps 'token-bucket rate=5/s burst=1' no-burst
traps 'fixed-window rate=5/s' window-edge
traps 'token-bucket rate=5/s per=address' by-address
traps 'token-bucket rate=1/s burst=10, sliding-log rate=70/min' never-binds
traps 'token-bucket rate=1/s burst=10, sliding-log rate=69/min' ''
traps 'token-bucket rate=1/s burst=10, sliding-log rate=70/min per=org' ''
traps 'concurrency max=5, concurrency max=5' never-binds
traps 'token-bucket rate=5/s burst=10 cost=11' cost-above-capacity
traps 'token-bucket rate=5/s burst=10 cost=10' ''
traps 'haproxy rate=5/s' refusals-count
traps 'token-bucket rate=5/s missing=unlimited' keyless-unlimited
traps 'token-bucket rate=5/s dry_run' dry-run
traps 'token-bucket rate=5/s retry_after=false' no-retry-after
traps 'token-bucket rate=5/s retry_after=10s status=503' ''
traps 'token-bucket rate=5/s status=403' status-not-retried
traps 'nginx rate=5/s burst=9 nodelay status=444 retry_after=false' no-response
traps 'nginx rate=5/s burst=9 nodelay' nginx-503
traps 'nginx rate=5/s status=429' no-burst
traps 'nginx rate=10/min burst=9 nodelay status=429' nginx-rounding
traps 'nginx rate=12/min burst=9 nodelay status=429' ''
traps 'nginx rate=5/s burst=9 status=429' nginx-holds
traps 'traefik rate=1/s burst=10' traefik-early-refill
traps 'traefik rate=10/s burst=10' ''
traps 'envoy-local rate=5/s burst=10' envoy-descriptors
traps 'envoy-local rate=5/s burst=10 per=all' ''

echo "{limits: [sliding-log rate=99/min], tiers: {free: {limits: [sliding-log rate=9/min]}, pro: {}}}" >common.yaml
is "a limit that binds on another tier is no trap" "$(ratefit explain --policy common.yaml --json | jq -c .traps)" "[]"
has "the rounded rate is given" "$(ratefit explain --limit 'nginx rate=10/min burst=5')" "10r/m is really 9.96 a minute"
refused "it takes no log" "and no log" explain --policy plan.yaml access.log

finish
