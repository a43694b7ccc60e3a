#!/usr/bin/env bash
# The review of a change: regressions, whom to notify, and steps, on logs small enough to replay by hand.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
unset COLUMNS

# burst CALLER TIME COUNT [PATH]: COUNT requests at one instant.
burst() {
	for ((i = 0; i < $3; i++)); do echo "2026-$2.001Z,$1,${4:-/a}"; done
}

# policy FILE BURST_ON_A BURST_ON_B [MORE YAML]
policy() {
	printf '%s\n' 'routes: {a: {path: /a}, b: {path: /b}}' 'tiers:' '  pro:' '    limits:' \
		"      - {name: a, algorithm: token-bucket, rate: 1/s, burst: $2, routes: [a]}" \
		"      - {name: b, algorithm: token-bucket, rate: 1/s, burst: $3, routes: [b]}" "$4" >"$1.yaml"
}

# review FILTER PLAN BASELINE ARGUMENT...: the exit code, and the filtered JSON.
review() {
	run ratefit check log.csv --policy "$2.yaml" --baseline "$3.yaml" --json "${@:4}"
	echo "$status $(jq -c "$1" <<<"$stdout")"
}

{
	echo time,caller,path
	burst old 01-05T10:00:00 100
	burst old 01-06T10:00:00 30 /b
	burst new 01-05T11:00:00 25 /b
	burst near 01-05T12:00:00 21 /b
	burst late 02-05T12:00:00 3
} >log.csv
policy now 50 40
policy tighter 40 40
policy looser 60 40
policy moved 90 20
new=(--fail-on new --target utilization_p95=none)
windows='[.regressions[] | [.caller, .limit, .worst_window[:10], .worst_refused]]'

is "a policy passes against itself" "$(review '[.passed, .regressions, .failures[0].caller]' now now --fail-on new)" '0 [true,[],"old"]'
is "also with clients that wait at random" "$(review .regressions now now --fail-on new --clients openai)" '0 []'
is "but not by default" "$(review '[.passed, .regressions]' now now)" '1 [false,[]]'
is "failing less is no regression" "$(review "$windows" looser now "${new[@]}")" '0 []'
is "failing worse is one" "$(review "$windows" tighter now "${new[@]}")" '1 [["old","a","2026-01-05",60]]'
is "so is failing on another day, though by less and with fewer refusals in all" "$(review "$windows" moved now "${new[@]}")" \
	'1 [["old","b","2026-01-06",10],["new","b","2026-01-05",5]]'
is "regressions have the keys of failures" "$(review '[.regressions[0], .failures[0] | keys] | .[0] == .[1]' tighter now)" '1 true'
is "what may_fail covers is none" "$(review "$windows" moved now "${new[@]}" --target may_fail=50%)" '0 []'
is "nor is harm on an excused caller" "$(review "$windows" tighter now "${new[@]}" --target excused=old)" '0 []'

# With old's 100 at once, the peak is the burst on /a.
others='[.regressions[] | select(.caller == null) | [.target, .value]]'
is "a target that is missed by more" "$(review "$others" looser now "${new[@]}" --target capacity=45/s)" '1 [["capacity",60]]'
is "or newly" "$(review "$others" looser now "${new[@]}" --target capacity=55/s)" '1 [["capacity",60]]'
is "but not one that is missed by less" "$(review "$others" tighter now "${new[@]}" --target capacity=30/s --target excused=old)" '0 []'
is "nor one that could never be measured" "$(review "$others" now now "${new[@]}" --target capacity=5)" '0 []'
sed 's/pro:/paid:/; s/name: a/name: first/' now.yaml >renamed.yaml
is "new names make nothing worse" "$(review '[.regressions, .failures[-1].limit]' renamed now --fail-on new)" '0 [[],"first"]'

run ratefit check log.csv --policy looser.yaml --baseline now.yaml "${new[@]}" --junit out.xml --markdown
has "JUnit and Markdown pass with the exit code" "$status $(grep -o 'failures="[0-9]*"' out.xml | sort -u) $(grep -o 'Passed\|Failed' <<<"$stdout")" \
	'0 failures="0" Passed'
run ratefit check log.csv --policy moved.yaml --baseline now.yaml "${new[@]}" --junit out.xml
has "and fail with it" "$status $(<out.xml)" 'failures="1"'
has "JUnit names the callers" "$(<out.xml)" "Who: old, new"
has "the review names the change" "$stdout" "pro, limit b: burst 40 → 20"
has "and counts whom it hurts" "$stdout" "1 caller newly fails; 1 fails worse; 1 is refused more, within the target"
has "by the episode that is new" "$(grep '^ *old ' <<<"$stdout")" "2026-01-06 10:00"
lacks "and leaves out the rest" "$stdout" "What it stops"
has "unless it is verbose" "$(ratefit check log.csv --policy moved.yaml --baseline now.yaml --verbose 2>&1)" "What it stops"
has "without a baseline, the worst hit have their episodes too" "$(ratefit check log.csv --policy now.yaml 2>&1 | grep '^ *old ')" "50% in "
is "--month takes one month" "$(review .requests now now --month 2026-02)" '0 3'

printf '%s\n' key,org,name,limit old,one,Old,x 'new,two,=New(),y' near,two,Near,z >callers.csv
policy listed 90 20 'callers: callers.csv'
ratefit check log.csv --policy listed.yaml --baseline now.yaml --notify hurt.csv >/dev/null 2>&1
is "notices are grouped by org, with the callers' columns as text" "$(cut -d, -f1-9 hurt.csv)" \
	"org,caller,name,customer_limit,tier,effect,requests,refused_before,refused
two,new,'=New(),y,pro,fails,25,0,5
two,near,Near,z,pro,within target,21,0,1
one,old,Old,x,pro,fails worse,130,50,20"
has "with the least burst that avoids the new episode" "$(grep ^one hurt.csv)" "a burst of 30"
ratefit check log.csv --policy now.yaml --baseline now.yaml --notify hurt.csv >/dev/null 2>&1
is "with nobody hurt, there is only a header" "$(wc -l <hurt.csv)" 1

is "steps are round, and name who is first hit" \
	"$(review '[.steps[] | [[.policy.tiers.pro.limits[].burst], [.first_hit[].caller]]]' moved now --steps 3 --write-steps steps)" \
	'1 [[[90,30],[]],[[90,25],["old"]],[[90,20],["new","near"]]]'
is "the last is the plan" "$(review .changes steps/step-3 moved)" '1 []'
succeeds "a step exports" limit_req export nginx --policy steps/step-1.yaml --key address

# rates FROM TO STEPS
rates() {
	echo "limits: [$1]" >from.yaml
	echo "limits: [$2]" >to.yaml
	review '[.steps[].policy.limits[0].rate] | join(" ")' to from --steps "$3" | cut -d'"' -f2
}
is "steps between close numbers are finer" "$(rates 'nginx rate=600/min' 'nginx rate=300/min' 6)" \
	"550/min 500/min 450/min 400/min 350/min 300/min"
is "they are in the plan's period" "$(rates 'nginx rate=10/s' 'nginx rate=300/min' 3)" "500/min 400/min 300/min"
is "and fewer where no number lies between" "$(rates 'nginx rate=3/s' 'nginx rate=1/s' 5)" "2/s 1/s"
is "a new limit comes down from a multiple" "$(rates '' 'gcra rate=100/min' 3)" "300/min 200/min 100/min"
is "a raise is one step" "$(rates 'gcra rate=1/s' 'gcra rate=9/s' 3)" "9/s"

# One caller loses 100 - 20 calls on /a in the morning, and sends 50 to /b in the afternoon.
{
	echo time,caller,path
	burst al 01-05T10:00:00 100
	burst al 01-05T16:40:00 50 /b
} >log.csv
policy now 20 50
policy cut 20 30
policy swapped 60 30
is "relief on one route hides no harm on another" "$(review "$windows" swapped now "${new[@]}")" '1 [["al","b","2026-01-05",20]]'
sed 's/{a: {path: .a}, b: {path: .b}}/{b: {path: \/a}, c: {regex: ^\/b}}/; s/\[b\]/[c]/; s/\[a\]/[b]/' swapped.yaml >moved.yaml
is "nor where the routes get other names" "$(review "$windows" moved now "${new[@]}")" '1 [["al","b","2026-01-05",20]]'
echo '{routes: {x: {path: [/a, /c]}}, limits: [{rate: 1/s, burst: 20, routes: [x]}]}' >wide.yaml
echo '{routes: {x: {path: /c}, y: {path: /a}}, limits: [{rate: 1/s, burst: 30, routes: [y]}]}' >split.yaml
is "a path that moves to another route is the same traffic" "$(review '[.regressions, .refused]' split wide "${new[@]}")" '0 [[],70]'
echo 'targets: {excused: {x: a scanner}}' | cat now.yaml - >one.yaml
sed 's/scanner/&, al: ""/' one.yaml >two.yaml
has "an entry with no value is added" "$(ratefit check log.csv --policy two.yaml --baseline one.yaml --quiet)" "targets.excused.al: added"
ratefit check log.csv --policy cut.yaml --baseline now.yaml --notify grown.csv >/dev/null 2>&1
has "the episode told is the one that grew" "$(<grown.csv)" "16:40:00.001000Z,50,20,b,"
policy raised 21 50
is "a missed utilization does not regress by a raise" "$(review .regressions raised now --fail-on new)" '0 []'

printf 'limits: [{rate: 1/s, burst: 90}]\nclients: retry-after attempts=20\n' >told.yaml
sed 's/burst: 90/&, retry_after: false/; s/attempts=20/attempts=2/' told.yaml >untold.yaml
run ratefit check log.csv --policy untold.yaml --baseline told.yaml
has "requests that are never served hurt" "$(tr -s ' ' <<<"$stdout")" "al 10 → 10 0 → "
echo 'limits: [nginx rate=1/s burst=200 nodelay=true]' >at-once.yaml
echo 'limits: [nginx rate=1/s burst=200]' >held.yaml
run ratefit check log.csv --policy held.yaml --baseline at-once.yaml
has "new delays are told" "$stdout" "delays: 0 → $((99 + 49)), the longest by 99 s"
echo 'limits: [fixed-window rate=400/day align=calendar]' | tee utc.yaml >tokyo.yaml
echo 'input: {timezone: Asia/Tokyo}' >>tokyo.yaml
refused "a calendar window cannot move unseen" "utc.yaml:1: this window follows the calendar of UTC" \
	check log.csv --policy tokyo.yaml --baseline utc.yaml
printf 'caller,tier,notes,account\nal,pro,was sk_live_4eC39HqLyjWDarjtT1zdp7dc,cus_NffrFeUfNV2Hib\n' >notes.csv
policy noted 20 50 'callers: notes.csv'
ratefit check log.csv --policy noted.yaml --notify noted.csv >/dev/null 2>&1
lacks "a key in a note is shortened" "$(<noted.csv)" T1zdp7dc
has "an account's id is not" "$(<noted.csv)" cus_NffrFeUfNV2Hib

refused "--fail-on new needs a baseline" "add --baseline" check log.csv --policy now.yaml --fail-on new
refused "so does --steps" "add --baseline" check log.csv --policy now.yaml --steps 2
refused "--write-steps needs --steps" "add --steps" check log.csv --policy now.yaml --write-steps more
refused "--fail-on takes two words" "use any or new" check log.csv --policy now.yaml --fail-on all
refused "--notify keeps off the callers file" "is an input too" check log.csv --policy listed.yaml --notify callers.csv

finish
