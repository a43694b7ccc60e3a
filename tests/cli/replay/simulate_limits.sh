#!/usr/bin/env bash
# Which requests a limit counts, and on whose counter. A is admitted, D delayed and X refused.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

one='algorithm: fixed-window, rate: 1/day'
two='algorithm: fixed-window, rate: 2/day'
log time,caller,method,path 1.001,a,POST,/r/1 2,a,POST,/r/2 3,a,GET,/r/1 4,a,GET,/health 5,a,GET,/x/1 6,a,GET,/x/2
routes='routes: {report: {method: POST, path: "/r/{id}"}, health: {path: /health}}'
is "a limit on a route counts that route alone" "$(verdicts "{$routes, limits: [{$one, routes: [report]}]}")" AXAAAA
is "except leaves a route out" "$(verdicts "{$routes, limits: [{$one, except: [health]}]}")" AXXAXX
is "refusals by route" "$(figures '.routes[] | .route, .refused' --policy policy.yaml | sed 's/[{:][a-z]*}*/ID/g')" \
	"/x/ID 2 report 1 /r/ID 1"
is "a route may cost more, or nothing" \
	"$(verdicts "{$routes, limits: [{algorithm: fixed-window, rate: 7/day, cost: {report: 5, health: 0}}]}")" AXAAAX
is "per path parameter" "$(verdicts "{$routes, limits: [{$one, per: [caller, id], missing: unlimited}]}")" AAAAAA
is "per route" "$(verdicts "{$routes, limits: [{$one, per: [caller, route]}]}")" AXAAAX
is "a refusal charges no other limit" "$(verdicts "{$routes, limits: [{$one, routes: report}, {$two}]}")" AXAXXX
is "unless that limit counts refusals" \
	"$(verdicts "{$routes, limits: [{$one, routes: report}, {$two, count_refused: true}]}")" AXXXXX
is "or stands in an earlier stage" "$(verdicts "{$routes, limits: [{$one, routes: report, stage: 2}, {$two}]}")" AXXXXX
is "each refusal names its limit" "$(figures '.limits[].refused, .callers[0].limit' --policy policy.yaml)" \
	"4 1 fixed-window rate=2/day"
is "limits may share a counter" \
	"$(verdicts "{$routes, limits: [{$one, routes: health, counter: z}, {$two, routes: report, counter: z}]}")" \
	AAAXAA

log time,caller,org,address,team 1.001,a,x,10.0.0.1,t 2,b,x,10.0.0.2,t 3,c,y,10.0.0.1,u 4,d,,10.0.1.1,u 5,e,,10.0.1.2,
is "per org; a caller with none is its own" "$(verdicts "limits: [{$one, per: org}]")" AXAAA
is "the policy's org wins" "$(verdicts "{limits: [{$one, per: org}], callers: {b: {org: z}, e: {org: y}}}")" AAAAX
is "per address" "$(verdicts "limits: [{$one, per: address}]")" AAXAA
is "per all" "$(verdicts "limits: [{$two, per: all}]")" AAXXX
is "per a field of one's own" "$(verdicts "limits: [{$one, per: squad}]" --field squad=team)" AXAXA
is "exempt callers and networks" "$(verdicts "{limits: [{$one, per: all}], exempt: [b, 10.0.1.0/24]}")" AAXAA
is "masked, they still match" "$(verdicts "{limits: [{$one, per: all}], exempt: [b, 10.0.1.2]}" --mask-callers)" AAXXA
rejects "but a network cannot" "addresses are masked" --limit 'fixed-window rate=1/s exempt=10.0.1.0/24' --mask-callers
is "only leaves the other callers out" "$(verdicts "limits: [{$one, per: all, only: [b, d]}]")" AAAXA
is "a tier's limit counts that tier alone" \
	"$(verdicts "{tiers: {f: {limits: [{$one, per: all}]}, p: {extends: f}}, default_tier: f, callers: {c: p}}")" \
	AXAXX
is "seats raise an org's limit" \
	"$(verdicts "{limits: [{$one, per: org, per_seat: 1, seats_included: 1}], callers: {a: {seats: 2}}}")" AAAAA

log time,caller,org 1.001,a,x 2,a,y 3,b,y 4,c,x
is "a caller that works for several orgs" "$(verdicts "limits: [{$one, per: org}]")" AAXX
is "and with threads" "$(figures .refused --policy policy.yaml --threads 4)" 2

log time,caller,address 1.001,k,10.0.0.1 2,k,10.0.0.1 3,,10.0.0.1 4,,10.0.0.1 5,,10.0.0.2
is "no identity: by address" "$(verdicts "limits: [{$one}]")" AXAXA
is "no identity: unlimited" "$(verdicts "limits: [{$one, missing: unlimited}]")" AXAAA
is "no identity: one counter" "$(verdicts "limits: [{$one, missing: shared}]")" AXAXX
is "a limit for the anonymous alone" "$(verdicts "limits: [{$one, anonymous: true}]")" AAAXA
is "an override replaces the limit of the same name" \
	"$(verdicts "{limits: [{name: n, $one}], overrides: {k: {limits: [{name: n, $two}]}}}")" AAAXA

log time,caller,duration_ms,cost,status,path 0.001,a,500,8,200,/p 0.1,a,0,1,429,/p 0.501,a,500,1,200,/p \
	0.6,a,500,1,200,/p
is "an end comes before a start" "$(verdicts 'limits: [concurrency max=1]')" AXAX
is "a logged refusal lasts its route's median" "$(verdicts 'limits: [concurrency max=2]')" AAAA
log time,caller,duration_ms,cost,status,path 0.001,a,500,8,200,/p 0.1,a,0,1,429,/p 0.2,a,500,,200,/p 0.7,a,500,1,200,/p
is "and so holds a slot" "$(verdicts 'limits: [concurrency max=2]')" AAXA
is "logged costs are charged on arrival" "$(verdicts 'limits: [fixed-window rate=9/day cost=logged]')" AAXX
is "or on completion" "$(verdicts 'limits: [fixed-window rate=5/day cost=logged charge=completion]')" AAAX
log time,caller,duration_ms,status,path 0.001,b,1235,200,/p 0.001,b,1234,200,/p 0.001,b,1233,200,/p \
	0.001,b,9000,200,/q \
	0.001,b,9000,200,/q 10,a,0,429,/p 11.233,a,1,200,/r 11.234,a,1,200,/r 20,a,0,429,/s 21.232,a,1,200,/t \
	21.233,a,1,200,/t
is "medians are exact, and over all routes for one that has none" \
	"$(verdicts 'limits: [concurrency max=1 only=a]')" AAAAAAXAAXA
log time,caller,duration_ms '3*0.001,a,900'
is "a held request takes no slot yet" \
	"$(verdicts 'limits: [nginx rate=1/s burst=5, nginx-conn max=1]')" ADD
finish
