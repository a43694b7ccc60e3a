#!/usr/bin/env bash
# A request meets the tier on its own line, and routes match any role. The counts are worked out by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# burst CALLER PLAN SECOND COUNT [STATUS]: so many requests at one instant.
burst() {
	for ((i = 0; i < $4; i++)); do
		echo "$((1793491200 + $3)).001,$1,$2,${5:-200}"
	done
}
header=time,api_key,plan,status
cat >plans.yaml <<'END'
tiers:
  free: {limits: [{rate: 1/min, burst: 5}]}
  pro: {limits: [{rate: 1/min, burst: 50}]}
END
replay() {
	ratefit simulate "$@" --json --quiet | jq .candidates[0]
}

{ echo $header && burst down pro 0 40 && burst down free 9 3 && burst up free 0 30 && burst up pro 9 30; } >moves.csv
has_values "each line meets its own tier" "$(replay moves.csv --policy plans.yaml)" .refused 25 \
	'.callers[] | [.caller, .tier, .requests, .refused, .worst_requests]' '["up","free",60,25,30] ["down","free",43,0,null]' \
	'.tiers[] | [.tier, .caller_count, .requests, .refused, .callers_failing]' '["free",2,33,25,1] ["pro",2,70,0,0]' \
	.caller_count 2 .callers_failing 1
has_values "with clients too" "$(replay moves.csv --policy plans.yaml --clients 'fixed delay=20s attempts=2')" \
	'.tiers[] | [.tier, .requests, .refused, .lost]' '["free",33,50,25] ["pro",70,0,0]'
echo 'callers: {up: pro, down: free}' | cat plans.yaml - >listed.yaml
has_values "callers places a caller for good" "$(replay moves.csv --policy listed.yaml)" \
	'.callers[] | [.caller, .refused]' '["up",10] ["down",38]'
{ echo $header && burst up free 0 5 && burst up free 0 25 429 && burst up pro 9 30 && burst down pro 0 40; } >logged.csv
has_values "but calibrate prefers the line" "$(ratefit calibrate logged.csv --policy listed.yaml --json --quiet)" \
	.agreement 1 .predicted_refused 25

{ echo $header && burst k "" 0 2 && burst k free 1 2 && burst k "" 2 4 && burst k pro 3 1 && burst k "" 4 20; } >blank.csv
has_values "a line with no tier has the one before" "$(replay blank.csv --policy plans.yaml)" \
	'.tiers[] | [.requests, .refused]' '[8,3] [21,0]'
{ echo $header && burst k free 0 4 && burst k pro 1 1 && burst k free 2 4; } >back.csv
has_values "a tier's counter waits for its caller" "$(replay back.csv --policy plans.yaml)" .refused 3
echo 'limits: [{rate: 1/min, burst: 35}]' | cat - plans.yaml >shared.yaml
has_values "a top-level limit counts across tiers" "$(replay moves.csv --policy shared.yaml)" \
	'.callers[] | [.caller, .refused]' '["up",25] ["down",8]'
{ echo $header && burst k free 0 30 && burst k pro 9 80; } >both.csv
has_values "a caller that fails on two tiers is one" "$(replay both.csv --policy plans.yaml)" \
	.callers_failing 1 .callers_refused 1 '.tiers[].callers_failing' '1 1' .refused 55
{ echo $header && burst k gold 0 30 && burst k pro 9 1; } >unknown.csv
has "an earlier tier that the policy lacks is said" "$(ratefit simulate unknown.csv --policy plans.yaml 2>&1)" "such as 'gold'"

has_values "recommend fits each tier to its own lines" \
	"$(ratefit recommend moves.csv --policy plans.yaml --margin 1 --target utilization_p95=none --target rejection=0% --keep-outliers --json --quiet)" \
	'.fits[] | select(.tier) | .fit.burst' '30 40'

# Where every limit is a tier's own, a caller that changes plan is like one caller on each.
ratefit-generate --lines 20k --callers 60 --format csv --shape plain |
	awk -F, -v OFS=, 'NR > 1 && int(NR / 700 + length($2)) % 3 == 0 { $3 = "free" } 1' >often.csv
sed 's|/min|/20min|' "$RATEFIT_SOURCE/tests/bench/three-tiers.yaml" | sed 's/max: 5/max: 2/' >three.yaml
by_tier() {
	replay often.csv --policy three.yaml "$@" | jq -c '{tiers, limits, routes}'
}
same_output "plans that change often" "$(by_tier --threads 3)" "$(by_tier --field caller=caller+tier)"
has_values "... and that refuse" "$(by_tier)" '[.limits[].refused] | add > 100' true

cat >routed.csv <<'END'
time,api_key,ip,host,path,status,user_agent,region
1793491200.1,a,192.0.2.1,api.example.com,/x,200,sdk/1,eu
1793491200.2,a,192.0.2.1,App.example.com:8443,/x,200,sdk/1,eu
1793491200.3,a,192.0.2.1,api.example.com,/x,200,crawlbot/2,eu
1793491200.4,a,10.1.2.3,api.example.com,/x,200,sdk/1,eu
1793491200.5,a,192.0.2.1,api.example.com,/x,401,sdk/1,eu
1793491200.6,a,192.0.2.1,api.example.com,/x,200,sdk/1,us
1793491200.7,a,192.0.2.1,api.example.com,/y,200,sdk/1,eu
1793491200.8,a,192.0.2.1,api.example.com,/x,200,sdk/1,eu
END
cat >routes.yaml <<'END'
input: {fields: {region: region}}
routes:
  app: {host: [app.example.com, "*.cdn.example.com"]}
  bots: {agent: "*bot*"}
  inside: {address: 10.0.0.0/8}
  denied: {status: 4xx}
  abroad: {region: us, path: /x}
  x: {host: api.example.com, path: /x}
limits:
END
for route in app bots inside denied abroad x; do
	echo "  - {name: $route, rate: 1/min, routes: [$route]}"
done >>routes.yaml
ratefit recommend routed.csv --policy routes.yaml --write-policy written.yaml >/dev/null 2>&1
for policy in routes written; do
	has_values "$policy.yaml has routes by any role" "$(replay routed.csv --policy $policy.yaml)" \
		'.limits[] | "\(.limit):\(.requests)"' 'app:1 bots:1 inside:1 denied:1 abroad:1 x:2'
done
has_values "a limit per host" "$(replay routed.csv --limit 'rate=1/min per=host')" .refused 6
cut -d, -f1-3,5- routed.csv >no-host.csv
refused "a log with no host" "needs each request's host" simulate no-host.csv --policy routes.yaml
sed s/,a,/,b,/ no-host.csv >older.csv
has "one among others" "$(ratefit simulate older.csv routed.csv --policy routes.yaml 2>&1)" "8 of 16 requests (50%) have no host"
sed 1d routes.yaml >unmapped.yaml
refused "a role that nothing maps" "--field region=NAME" simulate routed.csv --policy unmapped.yaml
echo 'routes: {a: {hots: x}}' >typo.yaml
refused "a mistyped key" "host" explain --policy typo.yaml
refused "an export drops no term" "the route 'bots' matches by agent" export nginx --policy routes.yaml

# The last two lines have no plan, so they are on pro, and meet at its route's shared limit.
cat >routed.csv <<-EOF
	time,caller,path,tier
	1700000000,a,/x,free
	1700000001,a,/x,pro
	1700000002,b,/x,free
	1700000003,b,/x,pro
	1700000004,a,/y,
	1700000005,b,/y,
EOF
cat >routed.yaml <<-EOF
	routes: {paid: {path: /y, tier: pro}}
	limits: [{algorithm: fixed-window, rate: 1/day, per: all, routes: [paid]}]
	tiers: {free: {limits: [{rate: 9/s, burst: 9}]}, pro: {limits: [{rate: 9/s, burst: 99}]}}
	default_tier: free
EOF
has_values "a route by plan takes lines without one" \
	"$(ratefit simulate routed.csv --policy routed.yaml --json 2>/dev/null)" '.candidates[0].refused' 1
has_values "also for one customer" "$(ratefit why routed.csv --policy routed.yaml --caller b --json 2>/dev/null)" .refused 1

finish
