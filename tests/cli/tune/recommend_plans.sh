#!/usr/bin/env bash
# Tiers: those that a log or a policy names, those that are proposed, and the refit of a policy.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/recommend.bash
. "$RATEFIT_SOURCE/tests/support/recommend.bash"

# Plans: big is on free, and needs more than anyone on pro.
{
	echo time,caller,plan
	rows 100 2026-03-02T10:00:00.5Z,big,free
	for caller in f1 f2 f3; do rows 4 "2026-03-02T11:00:00.5Z,$caller,free"; done
	rows 10 2026-03-02T12:00:00.5Z,p1,pro
	rows 300 2026-03-02T12:00:00.5Z,e1,enterprise
} >plans.csv

free=".policy.tiers.free | $numbers"
pro=".policy.tiers.pro | $numbers"
enterprise=".policy.tiers.enterprise | $numbers"

has_values "logged plans keep their order, and each gets twice the one below" "$(recommended plans.csv "${plain[@]}")" \
	.policy.default_tier free "$free" '["100/min",100]' "$pro" '["200/min",200]' "$enterprise" '["400/min",400]'
has_values "--tier-order gives another order" \
	"$(recommended plans.csv "${plain[@]}" --tier-order pro,free,enterprise)" \
	.policy.default_tier pro "$free" '["100/min",100]' "$pro" '["10/min",10]' "$enterprise" '["300/min",300]'
is "a caller that has outgrown its plan is to be moved" \
	"$(figures '[.outgrown[] | .caller, .advice]' plans.csv "${plain[@]}")" '["big","move it to pro"]'
has_values "an excused caller sets nothing" "$(recommended plans.csv "${plain[@]}" --target excused=big)" \
	.policy.default_tier free "$free" '["3/min",3]' "$pro" '["10/min",10]' "$enterprise" '["300/min",300]'
is "may_fail names who fails" \
	"$(figures '[.fits[0].fit.burst, .tolerated[].caller]' plans.csv "${plain[@]}" --target may_fail=25%)" \
	'[3,"big"]'
has "people are told who fails" \
	"$(ratefit recommend plans.csv "${plain[@]}" --target may_fail=25% 2>/dev/null)" "may_fail allows: big."

is "--tiers 1 sets plans aside" "$(figures '.policy.tiers | keys' plans.csv --tiers 1)" '["default"]'
cut -d, -f1,2 plans.csv >bare.csv
printf '%s\n' caller,tier e1,enterprise p1,pro big,free f1,free f2,free f3,free >callers.csv
echo 'callers: callers.csv' >named.yaml
has_values "a callers file gives plans too" "$(recommended bare.csv --policy named.yaml "${plain[@]}")" \
	"$free" '["100/min",100]' "$pro" '["200/min",200]' "$enterprise" '["400/min",400]' \
	".policy.tiers.default | $numbers" '["50/min",50]'
printf '%s\n' 'default_tier: free' 'callers: {e1: Enterprise, p1: pro, f1: PRO}' >named.yaml
is "so do callers that are listed in the policy" \
	"$(figures '[.plan[] | .tier, .callers]' bare.csv --policy named.yaml)" '["free",3,"pro",2,"Enterprise",1]'
sed '2,$s/[a-z]*$//' plans.csv >blank.csv
is "a plan column that is empty names no plans" \
	"$(figures '[.tiers_proposed, .policy.callers["e1"]]' blank.csv --cover 80%)" '[true,"tier-2"]'
is "with one tier, the heaviest caller is to get an override" \
	"$(figures '[.outgrown[] | .caller, .advice]' bare.csv --tiers 1)" '["e1","give it an override"]'
# e1's 300 at once are too many for the shared limit. One of the six may fail.
has_values "may_fail falls on the heaviest where capacity needs it" \
	"$(recommended bare.csv "${plain[@]}" --cover 80% --target may_fail=17% --target capacity=110/s)" \
	.passed true ".policy | $numbers" '["110/s"]' '.tolerated[].caller' e1

cat >old.yaml <<'YAML'
tiers:
  free: {limits: [token-bucket rate=1/s burst=5, fixed-window rate=50/day]}
  pro: {limits: [token-bucket rate=5/s burst=20, fixed-window rate=7777/day pinned]}
  enterprise: {limits: [token-bucket rate=9/s burst=50]}
  unused: {limits: [token-bucket rate=11/s burst=777]}
YAML
# big gets an override. e1 is alone on its tier, so that is raised, and the idle one above keeps twice its allowance.
is "a refit leaves what serves, and what is pinned" \
	"$(figures "[.policy.tiers[], .policy.overrides.big | $numbers]" plans.csv --policy old.yaml "${plain[@]}")" \
	'[["1/s",5,"50/day"],["5/s",20,"7777/day"],["9/s",300],["1000/min",777],["100/min",100,"100/day"]]'
write_burst
cat >quota.yaml <<'YAML'
tiers:
  top: {limits: [rate=20/s burst=200, fixed-window rate=500/day]}
  low: {limits: [rate=10/s burst=10]}
YAML
is "a quota does not make a plan the lower one" \
	"$(figures '[.plan[].tier]' burst.csv --policy quota.yaml)" '["low","top","top"]'
has "old stands beside new" "$(ratefit recommend plans.csv --policy old.yaml 2>/dev/null)" "1/s with bursts of 5"
sed 's/7777/2/' old.yaml >pinned.yaml
run ratefit recommend plans.csv --policy pinned.yaml
is "a pinned limit that fails a caller exits 1" "$status" 1
has "and is blamed" "$stdout" "pinned limit"

for flags in "--tiers 0" "--cover 0%" "--margin 0.5" "--horizon 10ms" "--algorithm bucket" "--gateway headers" \
	"--floor fast" "--tier-order free,gold"; do
	read -ra words <<<"$flags"
	refused "$flags is refused" "${words[0]}" recommend plans.csv "${words[@]}"
done

# A probe has no plan, and calls once a minute for three days. Ten callers on free each send 40 at once.
{
	echo time,caller,path,status,plan
	calls probe 2 0 4320 60 /healthz | sed 's/$/,/'
	for caller in {0..9}; do calls "f$caller" 2 3600 40 0 | sed 's/$/,free/'; done
} >probed.csv
# Its 1 a minute allows 1,441 a day, and twice that rounds up to 3,000, which is more than 30 times free's 40.
is "a tier that needs no quota leaves the next one its own" \
	"$(figures '[.quotas[] | [.tier, .quota]]' probed.csv "${plain[@]}")" '[["free",3000]]'
run ratefit recommend probed.csv "${plain[@]}"
has "the tier that has none is named" "$stdout" "No daily quota on default"
has "so is a default tier that rests on a probe" "$stdout" "fitted to only 1 caller. The log has health checks. To leave them out: --exclude path=/healthz"
finish
