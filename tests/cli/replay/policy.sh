#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# The policy language from the file to the verdicts. A is admitted, D delayed and X refused.

# verdicts POLICY ROW...: each row is "milliseconds,caller,method,path,org,address,duration_ms,cost".
verdicts() {
	printf '%s\n' "$1" >policy.yaml
	shift
	printf '%s\n' "$@" | awk -F, -v OFS=, 'BEGIN { print "time,caller,method,path,org,address,duration_ms,cost" }
		{ $1 = sprintf("%.3f", 1800000000 + $1 / 1000); $8 = $8; print }' >requests.csv
	ratefit simulate requests.csv --policy policy.yaml --decisions decisions.csv --quiet >/dev/null &&
		grep -oE ',(admitted|delayed|refused),' decisions.csv | cut -c2 | tr adr ADX | paste -sd ' '
}

is "when one limit refuses, none is charged" \
	"$(verdicts 'limits: [kong rate=2/s, kong rate=4/min]' 0,a 100,a 200,a 300,a 1000,a 1100,a)" "A A X X A A"
is "refusals that count drain the other limits" \
	"$(verdicts 'limits: [envoy-service rate=2/s, envoy-service rate=4/min]' 0,a 100,a 200,a 300,a 1000,a 1100,a)" \
	"A A X X X X"
is "an earlier stage keeps what it took" \
	"$(verdicts 'limits: [envoy-local rate=2/min, envoy-local rate=1/s stage=2]' 0,a 100,a 1500,a)" "A X X"
is "a held request takes its slot only after the hold" \
	"$(verdicts 'limits: [nginx rate=1/s burst=5, nginx-conn max=1]' 0,a,,,,,900 100,a,,,,,1500 200,a,,,,,100)" \
	"A D X"

routes='routes: {reports: {path: /reports/*}, writes: {method: POST}, health: {path: /up}, room: {path: "/rooms/{id}"}}'
is "weighted costs, and a route that is left out" \
	"$(verdicts "$routes"$'\nlimits: [{rate: 1/h, burst: 10, cost: {writes: 4, reports: 5}, except: [health]}]' \
		0,a,POST,/reports/x 1,a,POST,/orders 2,a,POST,/orders 3,a,GET,/orders 4,a,GET,/orders 5,a,GET,/up)" \
	"A A X A X A"
is "a counter for each path parameter" \
	"$(verdicts "$routes"$'\nlimits: [{rate: 1/h, routes: [room], per: [caller, id]}]' \
		0,a,GET,/rooms/1 1,a,GET,/rooms/2 2,a,GET,/rooms/1 3,b,GET,/rooms/1)" "A A X A"
one_counter='
limits:
- nginx rate=1/min burst=2 nodelay routes=writes counter=z
- nginx rate=1/min except=writes counter=z'
is "two routes share a counter under different bursts" \
	"$(verdicts "$routes$one_counter" 0,a,POST,/x 1,a,GET,/x 2,a,POST,/x)" "A X A"

is "per org; a caller with none is its own" \
	"$(verdicts 'limits: [{rate: 1/h, per: org}]' 0,a,,,acme 1,b,,,acme 2,c 3,d 4,c)" "A X A A X"
is "a missing key can be shared" \
	"$(verdicts 'limits: [{rate: 1/h, per: org, missing: shared}]' 0,a,,,acme 1,c 2,d)" "A A X"
anonymous_then_named=({0,1}",,,,,192.0.2.1" {2,3}",a,,,,192.0.2.1")
is "or unlimited" \
	"$(verdicts 'limits: [{rate: 1/h, missing: unlimited}]' "${anonymous_then_named[@]}")" "A A A X"
is "a limit for anonymous requests" \
	"$(verdicts 'limits: [{rate: 1/h, anonymous: true}]' "${anonymous_then_named[@]}")" "A X A A"
is "a top-level counter spans the tiers" \
	"$(verdicts $'limits: [{rate: 1/h, per: all}]\ntiers: {free: , pro: }\ncallers: {b: pro}' 0,a 1,b)" "A X"
is "an inherited one does not" \
	"$(verdicts $'tiers: {free: {limits: [{rate: 1/h, per: all}]}, pro: {extends: free}}\ncallers: {b: pro}' \
		0,a 1,b 2,c)" "A A X"

is "an override replaces the limit of its name" \
	"$(verdicts $'limits: [{name: r, rate: 1/h}]\noverrides: {b: {limits: [{name: r, rate: 2/h}]}}' \
		0,a 1,a 2,b 3,b 4,b)" "A X A A X"
is "exempt callers and networks" \
	"$(verdicts $'limits: [{rate: 1/h}]\nexempt: [a, 10.0.0.0/8]' \
		0,a 1,a 2,b,,,,10.1.2.3 3,b,,,,10.1.2.3 4,b,,,,192.0.2.1 5,b,,,,192.0.2.1)" \
	"A A A A A X"
is "seats raise a limit up to its cap" \
	"$(verdicts $'limits: [fixed-window rate=1/h per_seat=1 seats_included=1 cap=2]\ncallers: {b: {seats: 9}}' \
		0,a 1,a 2,b 3,b 4,b)" \
	"A X A A X"
is "a ban outlasts the window" \
	"$(verdicts 'limits: [fixed-window rate=1/s ban=10s]' 0,a 500,a 5000,a 10500,a)" "A X X A"
is "a logged cost on arrival" \
	"$(verdicts 'limits: [{rate: 100/h, cost: logged}]' 0,a,,,,,,60 1,a,,,,,,60 2,a,,,,,,40)" "A X A"
is "and on completion" \
	"$(verdicts 'limits: [{rate: 100/h, cost: logged, charge: completion}]' \
		0,a,,,,,100,60 1,a,,,,,100,60 200,a,,,,,100,1)" "A A X"

for wait in 0s 30 soon; do
	refused "retry_after=$wait is an error" "'$wait' is not true, false or a wait above zero" \
		explain --limit "rate=1/s retry_after=$wait"
done

# One org sends 40 requests of 400 tokens to each of two models, within a second.
awk 'BEGIN {
	print "time,caller,org,method,path,duration_ms,input_tokens,output_tokens,cost,model"
	for (i = 0; i < 80; i++) {
		model = i % 2
		path = model ? "/v1/reports/x" : "/admin/api/2026-01/graphql.json"
		printf "%.3f,token-a,acme,POST,%s,1,300,100,50,m%d\n", 1800000000 + i / 1000, path, model
	}
}' >calls.csv

refusals_under() {
	ratefit simulate calls.csv --policy "$RATEFIT_SOURCE/docs/examples/$1.yaml" --json --quiet | jq \
		'.candidates[0].refused'
}
is "llm-provider.yaml: 30 a minute for each model" "$(refusals_under llm-provider)" 20
is "github.yaml: 80 writes fit in 900 points" "$(refusals_under github)" 0
is "stripe.yaml: and in 100 a second" "$(refusals_under stripe)" 0
is "shopify.yaml: 40 queries of 50 points just fit" "$(refusals_under shopify)" 0
is "tiers.yaml: one report and two writes empty the bucket" "$(refusals_under tiers)" 77

finish
