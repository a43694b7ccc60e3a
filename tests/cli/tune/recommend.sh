#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# rows COUNT ROW: prints the row so many times.
rows() {
	yes "$2" | head -n "$1"
}

# figures FILTER ARGUMENT...
figures() {
	ratefit recommend "${@:2}" --json 2>/dev/null | jq -c "$1"
}

# passes_check NAME LOG OPTION...: what recommend writes passes check on the same log, with no further flags.
passes_check() {
	rm -f written.yaml
	ratefit recommend "${@:2}" --write-policy written.yaml >/dev/null 2>&1
	succeeds "$1: the written policy passes check" Passed: check "$2" --policy written.yaml
}

numbers='def numbers: [.limits[] | .rate, .burst, .max | values];'
default="$numbers .policy.tiers.default | numbers"

# 21 requests at one instant. One may be refused, so the burst is 20, and a bucket refills within a minute.
# The 20th and 21st find it over 90% used: too many for the p95, so the fit is the next pair up.
{
	echo time,caller
	rows 21 2026-03-02T10:15:00.5Z,a
} >burst.csv
is "the fit by hand" "$(figures "$default" burst.csv --tiers 1 --margin 1 --target utilization_p95=none)" '["20/min",20]'
is "utilization counts" "$(figures "$default" burst.csv --tiers 1 --margin 1)" '["25/min",25]'
is "the margin is rounded up" "$(figures "$default" burst.csv --tiers 1)" '["40/min",40]'
is "the horizon" "$(figures "$default" burst.csv --tiers 1 --horizon 10s)" '["40/10s",40]'
is "need and setter" "$(figures '[.callers[0].need, (.fits[0].burst_set_by | .caller, .target, .minute)]' burst.csv)" \
	'[40,"a","utilization_p95","2026-03-02T10:15:00Z"]'
is "another algorithm" "$(figures '.policy.tiers.default.limits[0] | [.algorithm, .rate]' burst.csv --algorithm fixed-window)" '["fixed-window","40/min"]'
is "nginx's burst leaves out the request itself" "$(figures "$default" burst.csv --gateway nginx)" '["40/min",39]'
is "nginx has no rate between whole numbers a minute" "$(figures "$default" burst.csv --gateway nginx --horizon 1h --margin 1)" '["1/min",24]'
is "Kong has no window of ten seconds" "$(figures '.policy.tiers.default.limits[0] | [.algorithm, .rate]' burst.csv --gateway kong --horizon 10s)" '["kong","40/min"]'
is "a floor lifts each number" "$(figures "$default" burst.csv --floor 'token-bucket rate=70/min burst=5')" '["70/min",40]'
is "a window as the floor" "$(figures "$default" burst.csv --floor 'fixed-window rate=100/10s')" '["600/min",100]'
is "a floor that holds for nothing is pointed out" "$(figures '.input.warnings | any(.code == "unused-floor")' burst.csv --floor 'name=x rate=1/s burst=1')" true
is "one day has no backtest" "$(figures '[.backtest, .trust.level]' burst.csv)" '[null,"low"]'
run ratefit recommend burst.csv
has "people are told so" "$stdout" "no backtest"
has "and that it is too short" "$stdout" "cannot measure a rate"

# Retrying at once only adds refusals, which crowd the bucket; the fit knows nothing of that.
is "clients raise the limit" "$(figures '[.passed, .fits[0].fit.burst, .fits[0].recommended.burst, .replay.lost]' burst.csv --margin 1 \
	--target utilization_p95=none --target lost=0% --clients 'immediate attempts=3')" "[true,20,25,0]"

run ratefit recommend burst.csv --target capacity=5/s --write-policy never.yaml
is "conflicting targets exit 1, and write nothing" "$status $(ls never.yaml 2>/dev/null)" "1 "
has "and are named" "$stdout" "\`capacity\` conflicts with \`rejection\`"
is "the margin gives way to capacity" "$(figures '[.passed, .margin]' burst.csv --target capacity=20/s --target utilization_p95=none)" "[true,1]"

# Plans: big is on free, and needs more than anyone on pro.
{
	echo time,caller,plan
	rows 100 2026-03-02T10:00:00.5Z,big,free
	for caller in f1 f2 f3; do rows 4 "2026-03-02T11:00:00.5Z,$caller,free"; done
	rows 10 2026-03-02T12:00:00.5Z,p1,pro
	rows 300 2026-03-02T12:00:00.5Z,e1,enterprise
} >plans.csv
plans="$numbers [.policy.default_tier, (.policy.tiers | .free, .pro, .enterprise | numbers)]"
plain=(--margin 1 --target utilization_p95=none)
is "logged plans keep their order" "$(figures "$plans" plans.csv "${plain[@]}")" '["free",["100/min",100],["100/min",100],["300/min",300]]'
is "or take the one given" "$(figures "$plans" plans.csv "${plain[@]}" --tier-order pro,free,enterprise)" '["pro",["100/min",100],["10/min",10],["300/min",300]]'
is "who has outgrown its plan" "$(figures '[.outgrown[] | .caller, .advice]' plans.csv "${plain[@]}")" '["big","move it to pro"]'
is "an excused caller sets nothing" "$(figures "$plans" plans.csv "${plain[@]}" --target excused=big)" '["free",["3/min",3],["10/min",10],["300/min",300]]'
is "may_fail names who fails" "$(figures '[.fits[0].fit.burst, .tolerated[].caller]' plans.csv "${plain[@]}" --target may_fail=25%)" '[3,"big"]'
# The one caller may fail, so only the p95 stands in the way of a burst of 20.
is "a failure that may_fail allows sets no number" \
	"$(figures '.fits[0] | [.fit.burst, .burst_set_by.target]' burst.csv --target may_fail=100% --target rejection=0%)" '[25,"utilization_p95"]'
# Each of three replicas gets 7 of the 21, so a burst of 6 refuses three, and 8 is the next round number.
is "local replicas share the burst" "$(figures "$default" burst.csv --replicas 3 "${plain[@]}")" '["8/min",8]'
is "unless a caller keeps to one" "$(figures "$default" burst.csv --replicas 3 --balancer hashed "${plain[@]}")" '["20/min",20]'
is "or they share a store" "$(figures "$default" burst.csv --replicas 3 --counters shared "${plain[@]}")" '["20/min",20]'
has "local replicas each hold a runaway caller" "$(ratefit recommend burst.csv --replicas 3 "${plain[@]}" 2>&1)" \
	"held to 16 requests in a minute and 11,528 in a day, by each replica"
passes_check "replicas" burst.csv --replicas 3
passes_check "clients" burst.csv "${plain[@]}" --clients retry-after --target lost=0%
echo 'deployment: {replicas: 7, balancer: hashed}' >deployed.yaml
is "flags replace the policy's deployment key by key" "$(figures '.policy.deployment | [.replicas, .balancer]' burst.csv --policy deployed.yaml --replicas 3)" '[3,"hashed"]'
{
	echo time,caller,node
	rows 11 2026-03-02T10:15:00.5Z,a,east
	rows 10 2026-03-02T10:15:00.5Z,a,west
} >nodes.csv
is "logged replicas" "$(figures "$default" nodes.csv --balancer logged --field replica=node "${plain[@]}")" '["10/min",10]'
echo 'limits: [rate=1/s burst=1 per=all]' >shared.yaml
is "a limit that callers share is split too" "$(figures '.policy.limits[0].burst' burst.csv --policy shared.yaml --replicas 3 "${plain[@]}")" 8
has "a retry that succeeds is no loss" "$(ratefit recommend burst.csv "${plain[@]}" --clients retry-after 2>&1)" "refused 1 of 21 requests at first, and loses none"
# At 20 a minute one request leaves every 3 s, so the 20th waits 57 s.
has "a queue's wait is told" "$(ratefit recommend burst.csv "${plain[@]}" --algorithm leaky-bucket 2>&1)" "holds back 19 requests (90.5%) before it admits them, for up to 57 s"
{
	echo time,caller,cost
	rows 20 2026-03-02T10:15:00.5Z,a,10
	echo 2026-03-02T11:15:00.5Z,a,9000
} >giant.csv
has "a request that could never pass is pointed out" "$(ratefit recommend giant.csv 2>&1)" "1 request costs more than a limit holds"
run ratefit recommend burst.csv --outage 2026-03-02T10:00/1h --on-outage closed
has "an outage that fails closed is blamed" "$stdout" "an outage that fails closed"
echo 'limits: [rate=1/s burst=1, fixed-window rate=50/day pinned]' >capped.yaml
has "a quota holds a runaway caller too" "$(ratefit recommend burst.csv --policy capped.yaml 2>&1)" "80 requests in a minute and 100 in a day"
has "with everyone excused there is nothing to fit" "$(ratefit recommend burst.csv --target excused=a 2>&1)" "every caller is excused"
is "--tiers 1 sets plans aside" "$(figures '.policy.tiers | keys' plans.csv --tiers 1)" '["default"]'
cut -d, -f1,2 plans.csv >bare.csv
printf '%s\n' caller,tier e1,enterprise p1,pro big,free f1,free f2,free f3,free >callers.csv
echo 'callers: callers.csv' >named.yaml
is "a callers file gives plans too" "$(figures "$plans | .[1:]" bare.csv --policy named.yaml "${plain[@]}")" '[["100/min",100],["100/min",100],["300/min",300]]'
printf '%s\n' 'default_tier: free' 'callers: {e1: Enterprise, p1: pro, f1: PRO}' >named.yaml
is "so do callers that are listed in the policy" "$(figures '[.plan[] | .tier, .callers]' bare.csv --policy named.yaml)" '["free",3,"pro",2,"Enterprise",1]'
sed '2,$s/[a-z]*$//' plans.csv >blank.csv
is "a plan column that is empty names no plans" "$(figures '[.tiers_proposed, .policy.callers["e1"]]' blank.csv --cover 80%)" '[true,"tier-2"]'
is "who is worth an override" "$(figures '[.outgrown[] | .caller, .advice]' bare.csv --tiers 1)" '["e1","give it an override"]'
# e1 could have a tier of its own, but its 300 at once are too many. One of the six may fail.
is "may_fail falls on the heaviest where capacity needs it" \
	"$(figures "$numbers [.passed, (.policy.tiers[] | numbers), .tolerated[].caller]" bare.csv "${plain[@]}" --cover 80% --target may_fail=17% --target capacity=110/s)" \
	'[true,["100/min",100],"e1"]'
has "people are told who fails" "$(ratefit recommend plans.csv "${plain[@]}" --target may_fail=25% 2>/dev/null)" "may_fail allows: big."

{
	echo time,caller,path
	rows 21 2026-03-02T10:15:00.5Z,a,/cheap
} >routes.csv
printf '%s\n' 'routes: {dear: {path: /dear}}' 'limits: [{rate: 1/s, burst: 500, cost: {dear: 450}}]' >dear.yaml
is "a route that the log lacks still fits the bucket" "$(figures '.policy.limits[0] | [.rate, .burst]' routes.csv --policy dear.yaml)" '["40/min",500]'
echo 'limits: [sliding-log rate=5/10s]' >window.yaml
is "a window keeps its length on another gateway" "$(figures '.policy.limits[0] | [.algorithm, .rate]' routes.csv --policy window.yaml --gateway haproxy)" '["haproxy","40/10s"]'

# 100 a day on 30 and 31 March and on 1 April: no month has more than two of these days.
{
	echo time,caller
	for day in 03-30 03-31 04-01; do rows 100 "2026-${day}T10:00:00.5Z,a"; done
} >days.csv
echo 'limits: [fixed-window rate=1/month, sliding-log rate=1/7d, fixed-window rate=1/day]' >quotas.yaml
is "a quota that outlasts the log is scaled up to its period" \
	"$(figures '[.fits[] | .scaled_from_days, .recommended.rate]' days.csv --policy quotas.yaml "${plain[@]}")" '[2,"3000/month",3,"800/7days",null,"100/day"]'
has "and a review says that it is not fully tested" "$(ratefit check days.csv --policy quotas.yaml 2>/dev/null)" "at most 2 days of a period of the quota of 1/month"

# Reads take 0.1 s, writes 0.4 s and reports 5 s, whatever their id. The file that has no durations is read first.
{
	echo time,caller,method,path,duration_ms
	rows 100 2026-03-02T10:15:00.5Z,a,GET,/users/17,100
	rows 30 2026-03-02T10:16:00.5Z,a,POST,/users,400
	for id in $(seq 101 120); do echo "2026-03-02T10:17:00.5Z,a,GET,/reports/$id,5000"; done
} >timed.csv
{
	echo time,caller,path
	rows 500 2026-03-02T10:18:00.5Z,b,/untimed
} >untimed.csv
is "route classes and weights" "$(figures '[.route_classes.classes[] | .path, .weight]' timed.csv untimed.csv --threads 1)" '["/reports/{id}",50,null,4,null,1]'
ratefit recommend timed.csv --json 2>/dev/null | jq -r .route_classes.policy_text >weighted.yaml
is "and they can be fitted" "$(figures '.fits[0].fit.burst' timed.csv --policy weighted.yaml "${plain[@]}")" 800

# A day of four callers: a probe, a fan-out, one call a minute, and a visit.
{
	echo time,caller,status
	rows 12 2026-03-02T01:00:00.5Z,probe,404
	rows 60 2026-03-02T02:00:00.5Z,agent,200
	for minute in $(seq -w 0 59); do echo "2026-03-02T03:$minute:00.5Z,cron,200"; done
	rows 5 2026-03-02T04:00:00.5Z,visitor,200
} >kinds.csv
is "labels" "$(figures '[.callers[] | {(.caller): .label}] | add | [.probe, .agent, .cron, .visitor]' kinds.csv)" \
	'["suspect","bursty agent","steady integration","occasional visitor"]'
{
	echo time,caller
	for day in $(seq 10 21); do for second in $(seq 10 19); do rows 6 "2026-03-${day}T02:00:$second.5Z,batch"; done; done
} >daily.csv
is "a spike each day is no occasional visit" "$(figures '.callers[0].label' daily.csv)" '"bursty agent"'
has "a suspect that sets a limit is pointed out" "$(ratefit recommend kinds.csv --target excused=agent 2>/dev/null)" "make room for a suspect, probe: 12 of 12"

cat >old.yaml <<'YAML'
tiers:
  free: {limits: [token-bucket rate=1/s burst=5, fixed-window rate=50/day]}
  pro: {limits: [token-bucket rate=5/s burst=20, fixed-window rate=7777/day pinned]}
  enterprise: {limits: [token-bucket rate=9/s burst=50]}
  unused: {limits: [token-bucket rate=11/s burst=777]}
YAML
is "a refit leaves pinned and idle limits" "$(figures "$numbers [.policy.tiers[] | numbers]" plans.csv --policy old.yaml "${plain[@]}")" \
	'[["100/min",100,"100/day"],["100/min",100,"7777/day"],["300/min",300],["11/s",777]]'
echo 'tiers: {top: {limits: [rate=20/s burst=200, fixed-window rate=500/day]}, low: {limits: [rate=10/s burst=10]}}' >quota.yaml
is "a quota does not make a plan the lower one" "$(figures '[.plan[].tier]' burst.csv --policy quota.yaml)" '["low","top","top"]'
has "old stands beside new" "$(ratefit recommend plans.csv --policy old.yaml 2>/dev/null)" "1/s with bursts of 5"
sed 's/7777/2/' old.yaml >pinned.yaml
run ratefit recommend plans.csv --policy pinned.yaml
is "a pinned limit that fails a caller exits 1" "$status" 1
has "and is blamed" "$stdout" "pinned limit"

ratefit-generate --lines 60k --callers 160 >week.log
ratefit-generate --lines 30k --callers 80 --format csv >week.csv
agents=$(awk -F'"' '$6 ~ /agent/ { split($1, words, " "); print words[3] }' week.log | sort -u)
promoted=$(figures '.policy.callers | keys[]' week.log --cover 80% | tr -d '"' | sort)
is "with --cover 80% no agent stays on the default tier" "$(wc -l <<<"$agents") $(comm -23 <(echo "$agents") <(echo "$promoted") | wc -l)" "20 0"
same_output "any thread count gives the same" "$(figures . week.log --threads 1)" "$(figures . week.log --threads 3)"
passes_check "proposed tiers" week.log
has "it has the reasons" "$(grep '#' written.yaml)" "sets the rate"
passes_check "costs and durations, no margin" week.csv --margin 1
is "they get a budget and a cap" "$(figures '[.policy.tiers.free.limits[].name]' week.csv)" '["requests","cost","concurrency"]'
for gateway in nginx haproxy traefik envoy kong; do
	passes_check "$gateway" week.csv --gateway "$gateway" --margin 1
done
is "the fit and the replay draw the same replicas" \
	"$(figures '[.fits[0].raises, .replay.callers_failing]' week.log --replicas 3 --balancer random --tiers 1 --margin 1)" '[0,0]'
passes_check "some may fail" week.csv --margin 1 --target may_fail=5%
passes_check "mapped fields" week.csv --field caller=user_agent --tiers 1

for flags in "--tiers 0" "--cover 0%" "--margin 0.5" "--horizon 10ms" "--algorithm bucket" "--gateway headers" "--floor fast" "--tier-order free,gold"; do
	read -ra words <<<"$flags"
	run ratefit recommend plans.csv "${words[@]}"
	has "$flags is refused" "$([ "$status" = 2 ] && echo "$stderr")" "${words[0]}"
done

needs_shared
ratefit recommend "$TRACES"/erddap-2024-05/*.gz --until 2024-05-18 --write-policy fitted.yaml --json >fitted.json 2>/dev/null
ratefit check "$TRACES"/erddap-2024-05/*.gz --since 2024-05-18 --policy fitted.yaml --json >checked.json 2>/dev/null
ratefit simulate "$TRACES"/erddap-2024-05/*.gz --since 2024-05-18 --policy fitted.yaml --json >later.json 2>/dev/null
is "ERDDAP holds on later days" "$(jq -sc '.[0] as $fit | [.[1].failures[].caller | values] as $failed | .[2].candidates[0].callers as $later |
	($fit.plan | map({(.tier): .allowance}) | add) as $allowance |
	[($later | length), ($failed | length <= 3), ($failed - [$fit.callers[].caller] == $failed), ([$later[] | $allowance[.tier]] | add / length <= 100)]' \
	fitted.json checked.json later.json)" "[277,true,true,true]"
is "and that is the backtest of the whole log" \
	"$(figures '.backtest | [.policy.tiers, .callers, .callers_failing]' "$TRACES"/erddap-2024-05/*.gz)" \
	"$(jq -sc '[.[0].policy.tiers, 277, .[1].candidates[0].callers_failing]' fitted.json later.json)"
finish
