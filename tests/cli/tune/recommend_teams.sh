#!/usr/bin/env bash
# Dividing a shared quota among teams. Windows are fixed and no refusal is allowed, so a need is a busiest minute.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# calls COUNT MM:SS KEY TEAM TOKENS
calls() {
	for ((call = 0; call < $1; call++)); do
		echo "2026-03-02T10:$2.500Z,$3,$4,$5"
	done
}

# policy [LINE...]: 1,000 tokens a minute for all, and 2,000 for each team.
policy() {
	printf '%s\n' 'targets: {rejection: 0%, utilization_p95: none}' 'limits:' \
		'  - {name: quota, algorithm: fixed-window, rate: 1000/min, cost: logged, per: all, pinned: true}' \
		"  - {name: team, algorithm: fixed-window, rate: ${each:-2000}/min, cost: logged, per: org}" "$@" >p.yaml
}

divide() {
	ratefit recommend "$@" --policy p.yaml --json 2>/dev/null
}
parts='.division.quotas[0].teams[]'

# In one minute a wants 900, and then b 400, and then c 100.
{ echo time,caller,org,cost; calls 45 00:01 a1 a 10; calls 45 00:02 a2 a 10; calls 40 00:20 b1 b 10; calls 10 00:40 c1 c 10; } >busy.csv
policy
result=$(divide busy.csv --write-policy new.yaml)
has_values "c gets its need with the margin, b its need, and a the rest" "$result" .passed false \
	"$parts.need" '900 400 100' "$parts.limit" '450 400 150' '.division.quotas[0].oversubscription' 1.4 \
	'.division.teams[].lost' '45 0 0' '.division.teams[].lost_today' '0 30 10'
has_values "a has used most when the others are refused" "$result" \
	'(.division.starved_today[] | .by + ">" + .team, .refused)' 'a>b 30 a>c 10' '(.division.starved | length)' 0
has_values "the written policy gives the promised figures" \
	"$(ratefit simulate busy.csv --policy new.yaml --json 2>/dev/null)" '(.candidates[0].tiers[] | .tier, .refused)' \
	'default 0 a 45 b 0 c 0'
run ratefit recommend busy.csv --policy p.yaml
is "a quota that is too small is a miss" $status 1
has "the answer says how far it is oversubscribed" "$stdout" "need 1.4× the shared 1,000 cost/min; their limits add up to 100%"
has "and who starves whom" "$stdout" "Today, a starves b (30 refusals), a starves c (10)."
sed 's/,a[12],/,a3,/' busy.csv >later.csv
has_values "a team's new caller meets its limit" "$(ratefit simulate later.csv --policy new.yaml --json 2>/dev/null)" \
	'.candidates[0].tiers[].refused' '0 45 0 0'
has_values "a second run changes the same tiers" "$(ratefit recommend busy.csv --policy new.yaml --json 2>/dev/null)" \
	"$parts.limit" '450 400 150' '(.policy.tiers | keys[])' 'a b c default'
has_values "a new team is held to the part of a fourth" "$result" '.division.quotas[0].new_team' 250
sed -i 's/, pinned: true//' p.yaml
has_values "a quota on a cost is divided even if it is not pinned" "$(divide busy.csv)" "$parts.limit" '450 400 150' \
	'.policy.limits[0].rate' 1000/min
sed -i 's/, per: org//' p.yaml
has_values "and among callers, if those have the limits" "$(divide busy.csv)" "$parts.team" 'a1 a2 b1 c1' \
	"$parts.limit" '283 283 283 150'
has "it says whose limit is too full" "$(ratefit recommend busy.csv --policy p.yaml --target utilization_p95=90% 2>&1)" "The tightest is a1's."
{ head -n 1 busy.csv; for key in {1..101}; do calls 1 00:01 "k$key" '' 10; done; } >many.csv
has_values "with too many callers to divide it, it still stays" "$(divide many.csv)" .passed false '.policy.limits[].rate' \
	'1000/min 1000/min'
sed -i 's/cost: logged/cost: 1/; s/1000/200/' p.yaml
has_values "a cap on requests is refitted, and no caller's limit is above it" "$(divide busy.csv)" .division null \
	'.policy.limits[].rate' '200/min 200/min'

each=300 policy
sed -i 's/per: org/&, pinned: true/; s/1000/5000/' p.yaml
run ratefit recommend busy.csv --policy p.yaml
has "a pinned limit that binds is named" "$stdout" "To pass, unpin the limit that holds a to 300/min."
policy '  - {name: key, algorithm: fixed-window, rate: 20/min}'
run ratefit recommend busy.csv --policy p.yaml
has "and so is a limit that is not divided" "$stdout" "To pass, raise your limit 'key', which refuses most."
each=3000 policy
sed -i 's/1000/3000/' p.yaml
has_values "margins come before the slack of today's limits" "$(divide busy.csv --oversubscribe 1)" "$parts.limit" '1400 800 800'

policy 'teams: {d: {floor: 40%}}'
has_values "an idle team keeps its floor" "$(divide busy.csv)" "$parts.limit" '225 225 150 400' '.policy.tiers.d.org[0]' d
policy 'teams: {a: 3}'
has_values "what c leaves goes three to one" "$(divide busy.csv)" "$parts.limit" '637 212 150'
has_values "and so it does with masked callers" "$(divide busy.csv --mask-callers)" "$parts.limit" '637 212 150'
has_values "a kept limit above the quota takes no more than its share" "$(divide busy.csv --keep c)" "$parts.limit" '637 212 2000'
policy 'teams: {a: 3, b: {floor: 30%}, c: {floor: 150/min}}'
has_values "floors come first" "$(divide busy.csv)" "$parts.limit" '550 300 150'
policy 'teams: {a: {floor: 70%}, b: {floor: {quota: 400/min}}}'
refused "floors above the quota" "p.yaml:5: the floors add up to 1100/min" recommend busy.csv --policy p.yaml
named='tiers: {default: {}, first: {org: [a, search]}, last: {org: [d, etl]}}'
policy "$named" 'teams: {search: 3}' 'callers: {a2: {org: search}}'
has_values "a team's alias names it too" "$(divide busy.csv)" "$parts.limit" '637 212 150' '.division.teams[0] | .team, .alias' 'a search'
has "and people see that" "$(ratefit recommend busy.csv --policy p.yaml --keep search 2>&1)" "Today, search starves b"
policy "$named" 'teams: {search: {floor: 60%}, etl: {floor: 10%}}'
has_values "a floor goes to the team of that alias, idle or not" "$(divide busy.csv)" "$parts.team" 'a b c d' "$parts.floor" '600 0 0 100'
policy "$named" 'teams: {search: 3, a: 2}'
refused "a team under two names" "p.yaml:6: 'search' and 'a' are one team" recommend busy.csv --policy p.yaml
policy 'teams: {aa: 2}'
refused "an unknown team" "p.yaml:5: the log has no request of a team named aa" recommend busy.csv --policy p.yaml
policy 'teams: {a: {floor: 5/day}}'
refused "a floor of no quota" "no shared quota fits this floor" recommend busy.csv --policy p.yaml
policy 'teams: {a: {floor: much}}'
refused "every command checks the key" "p.yaml:5: a floor is a share" simulate busy.csv --policy p.yaml
echo 'teams: {a: 2}' >none.yaml
refused "teams with no quota" "there is no shared quota" recommend busy.csv --policy none.yaml
each=300 policy
# a, b and c use 300, 300 and 100, and d the rest. Then b is refused by both limits, and c by the quota alone.
{ cat busy.csv; calls 30 00:41 d1 d 10; calls 5 00:50 b1 b 10; calls 2 00:50 c1 c 10; } >four.csv
sed -i '$a teams: {b: 2}' p.yaml
has_values "what a team's own limit refuses is not starved" "$(divide four.csv)" \
	'(.division.starved_today[] | .team, .refused)' 'c 2'
each=700 policy
has_values "a kept team keeps its limit" "$(divide busy.csv --keep a --oversubscribe 1)" "$parts.limit" '700 150 150'

# The same calls, each team in a minute of its own.
sed 's/00:20/01:20/; s/00:40/02:40/' busy.csv >apart.csv
each=950 policy
succeeds "limits that fit are kept" "keep the policy as it is" recommend apart.csv --policy p.yaml
each=200 policy
has_values "a raise has the margin, but stops at the quota" "$(divide apart.csv)" .passed true "$parts.limit" '1000 600 200'
has_values "unless the limits must add up" "$(divide apart.csv --oversubscribe 1)" .passed false "$parts.limit" '450 400 150'
has_values "a refit stops at the quota too" "$(divide apart.csv --quota none --margin 3)" '.policy.limits[1].rate' 1000/min \
	'.shared_quotas[0].limits_factor' 3

# With b once beside a, no limits serve both. Shares would cut a in every minute, and sharing hurts nobody more.
{ cat apart.csv; calls 90 03:01 a1 a 10; calls 90 04:01 a1 a 10; calls 60 05:01 b1 b 10; calls 60 06:01 b1 b 10; calls 12 04:30 b1 b 10; } >mostly.csv
policy
has_values "a scarce quota is divided, and what that costs is told" "$(divide mostly.csv)" "$parts.limit" '425 425 150' \
	.replay.lost 180 .division.lost_above_shares 2
has_values "the limits rise if they may" "$(divide mostly.csv --oversubscribe 3)" .replay.lost 2

{ echo time,caller,org,cost; calls 1 00:01 a1 a 800; calls 80 00:20 b1 b 10; } >large.csv
policy
run ratefit recommend large.csv --policy p.yaml --oversubscribe 1 --json
has_values "a limit holds its team's largest call" "$stdout" "$parts.share" '500 500' "$parts.limit" '800 500'

# With no orgs, each caller is a team. x wants 60 calls and 6 dollars, and y 10 calls and 5 dollars.
{ echo time,caller,org,tokens; calls 60 00:01 x '' 100; calls 10 00:20 y '' 500; } >money.csv
cat >p.yaml <<'POLICY'
costs: {usd: {tokens: 0.001}}
limits:
  - {algorithm: fixed-window, rate: 50/min, per: all, pinned: true}
  - {algorithm: fixed-window, rate: 7.50/day, cost: usd, per: all, pinned: true}
teams: {y: {floor: {usd: 4.25/day}}}
targets: {rejection: 0%, utilization_p95: none}
POLICY
has_values "requests and dollars are each divided" "$(divide money.csv)" '.policy.overrides[].limits[].rate' \
	'35/min 3.25/day 15/min 4.25/day' '.division.teams[].lost' '28 2'

cat >p.yaml <<'POLICY'
providers: {llm: {limits: [{algorithm: fixed-window, rate: 1000/min, cost: logged}], retries: 0}}
chains: {default: [llm]}
teams: {}
targets: {rejection: 0%, utilization_p95: none}
POLICY
kept=(--keep 'retries,attempts,pace,workers,rate,deadline')
has_values "a provider's limit is a shared quota" "$(divide busy.csv "${kept[@]}")" "$parts.limit" '450 400 150' \
	'.division.starved_today[].refused' '30 10'
divide busy.csv "${kept[@]}" --write-policy new.yaml >/dev/null
{ head -n 1 busy.csv; calls 30 00:01 d1 d 10; } >newcomer.csv
has_values "a new team has a limit, where the policy had none" "$(ratefit simulate newcomer.csv --policy new.yaml --json 2>/dev/null)" \
	'.candidates[0].lost' 5
has_values "replicas that count apart split it" "$(divide busy.csv "${kept[@]}" --replicas 2)" '.division.quotas[0].quota' 500
sed -i 's/retries: 0/&, tier: low, tiers: {low: {limits: [fixed-window rate=1000\/min cost=logged]}, high: {limits: [fixed-window rate=1400\/min cost=logged]}}/
	s/limits: \[{algorithm[^]]*\], //' p.yaml
has_values "teams that peak apart share the lower tier" "$(divide apart.csv "${kept[@]}")" .passed true .policy.providers.llm.tier low
has_values "and shares that meet their needs take the higher" "$(divide apart.csv "${kept[@]}" --oversubscribe 1)" .passed true \
	.policy.providers.llm.tier high "$parts.limit" '900 400 100'
sed -i 's/^teams.*/teams: {a: {floor: 1100\/min}}/' p.yaml
has_values "and so does a floor above the lower" "$(divide apart.csv "${kept[@]}")" .passed true .policy.providers.llm.tier high

# As LiteLLM's import has it: each team may use 400 tokens that are not cached. a wants 600 in all, and b 200.
# b keeps its 400, and a gets the rest of the quota; with none, 600 times the margin, rounded up.
tokens() {
	echo time,caller,org,duration,prompt_tokens,completion_tokens,cached_tokens,total_tokens
	printf "18000000%s,1s,90,10,$1,100\n" {10,12,14,16,18,20},a1,a {30,32},b1,b
}
cat >p.yaml <<'POLICY'
costs: {uncached: {prompt_tokens: 1, cached_tokens: -1, completion_tokens: 1}}
tiers:
  default: {}
  a: {org: a, limits: [{name: tpm, algorithm: fixed-window, rate: 400/min, cost: uncached, per: org}]}
  b: {org: b, limits: [{name: tpm, algorithm: fixed-window, rate: 400/min, cost: uncached, per: org}]}
providers: {llm: {limits: [{algorithm: fixed-window, rate: 2000/min, cost: total_tokens}]}}
targets: {rejection: 0%, utilization_p95: none}
teams: {}
POLICY
limits='(.policy.tiers | .a, .b | .limits[] | .rate, .cost)'
tokens 0 >uncached.csv
tokens 20 >cached.csv
has_values "costs that are equal on the log make one limit" "$(divide uncached.csv "${kept[@]}")" "$limits" '1600/min uncached 400/min uncached'
has_values "a limit that counts a cache otherwise takes the quota's cost" "$(divide cached.csv "${kept[@]}")" .passed true \
	"$limits" '1600/min total_tokens 400/min total_tokens'
sed 's/org: a,/org: [a, search],/; $a limits: [{name: budget, algorithm: fixed-window, rate: 5000/month, cost: total_tokens, per: org}]' p.yaml >budget.yaml
{ cat uncached.csv; echo 1800007200,b1,b,1s,90,10,0,100; } >hours.csv
sed -i 's/2000/1000/' budget.yaml
run ratefit recommend hours.csv --policy budget.yaml "${kept[@]}" --json
has_values "a budget that runs out does not hold the teams to their shares of another quota" "$stdout" .passed false "$parts.limit" '900 400'
has "and it names the team by its alias" "$(ratefit recommend hours.csv --policy budget.yaml "${kept[@]}" 2>&1)" "search uses up"
sed -i '/^teams/d; s/^providers.*/providers: {llm: {}}/' p.yaml
has_values "with no quota, the limit in the way is raised, and no other team's" "$(divide uncached.csv)" .policy.clients null \
	"$limits" '1000/min uncached 400/min uncached'
finish
