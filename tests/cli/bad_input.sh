#!/usr/bin/env bash
# The bounds of docs/limits.md, from both sides, and huge values; all under a cap on memory and time.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

# capped KILOBYTES COMMAND...: the sanitizers reserve terabytes of addresses, so they get no cap on memory.
capped() (
	[ -n "${RATEFIT_SANITIZED-}" ] || ulimit -v "$1"
	ulimit -t 60
	exec timeout 120 "${@:2}"
)

ratefit() {
	capped 1500000 ratefit "$@"
}

# gives NAME FILTER EXPECTED ARGUMENT...
gives() {
	is "$1" "$(ratefit "${@:4}" --json 2>/dev/null | jq -c "$2")" "$3"
}

# unreadable NAME CAUSE REQUESTS ARGUMENT...: one line is counted as unreadable, and those around it are read.
unreadable() {
	run ratefit audit "${@:4}" --json
	is "$1" "$status $(jq -c '.input | [.requests, .unreadable]' <<<"$stdout")" "0 [$3,1]"
	has "$1: the cause" "$stderr" "$2"
}

# repeated COUNT CHARACTER
repeated() {
	head -c "$1" /dev/zero | tr '\0' "$2"
}

at=2026-11-01T10:00:00Z
opening='{"time":"'$at'","caller":"a"'
printf '%s\n' time,caller,status $at,a,200 $at,a,429 $at,a,429 >a.csv
echo 'limits: [{rate: 1/min, burst: 1}]' >tight.yaml

# Logs

line_of() {
	printf '%s,"p":"%s"}\n' "$opening" "$(repeated $(($1 - ${#opening} - 8)) x)"
}
{ echo "$opening}" && line_of $((16 << 20)) && line_of $(((16 << 20) + 1)) && echo "$opening}"; } >long.json
unreadable "a line of 16 MiB, and one more byte" "longer than 16 MiB (long.json:3)" 3 long.json
run capped 200000 ratefit audit - --threads 1 < <(repeated 300000000 x)
has "a line larger than the memory" "$status $stderr" "2 ratefit: standard input: no request found"

nested() {
	echo "$opening,\"p\":$(repeated $(($1 - 1)) '[')$(repeated $(($1 - 1)) ']')}"
}
{ nested 2 && nested 128 && nested 129; } >deep.json
unreadable "JSON 128 deep, and 129" "nested more than 128 deep (deep.json:3)" 2 deep.json
{ nested 2 && nested 1000000 && nested 2; } >deep.json
unreadable "JSON a million deep" "nested more than 128 deep" 2 deep.json

printf '%s\n' time,caller $at,a "$at,$(repeated 1024 k)" "$at,$(repeated 1025 k)" >names.csv
unreadable "a name of 1,024 bytes, and 1,025" "longer than 1,024 bytes (names.csv:4)" 2 names.csv

printf '%s\n' "$at a" "$at $(repeated 60 a)!" "$at aa" >plain.log
unreadable "a pattern that backtracks for ever" "too costly for the pattern (plain.log:2)" 2 plain.log \
	--regex '^(?<time>\S+) (?<caller>(a+)+)$'

printf '%s\n' time,caller 1971-01-01T00:00:00Z,a $at,a 2199-12-31T23:59:59Z,a 2200-01-01T00:00:00Z,a >ages.csv
unreadable "times up to 2199" "(ages.csv:5)" 3 ages.csv

printf '%s\n' time,caller,cost $at,a,1000000000000 $at,a,1000000000001 $at,a,1000000000000 >costs.csv
unreadable "a cost of 10^12, and one more" "10^12 (costs.csv:3)" 2 costs.csv

# Policies

repeated 1000000 '[' >deep.yaml
refused "YAML a million deep" "deep.yaml:1: nested more than 64 deep" explain --policy deep.yaml
{
	echo 'a0: &a0 [x, x, x, x, x, x, x, x]'
	for n in {1..12}; do echo "a$n: &a$n [$(printf "*a$((n - 1)), %.0s" {1..8}) x]"; done
} >aliases.yaml
refused "aliases that multiply" "aliases expand to more than 64 MiB" explain --policy aliases.yaml
echo 'tiers: &self {a: *self}' >cycle.yaml
refused "an alias of itself" "cycle.yaml:1:" explain --policy cycle.yaml
echo 'tiers: {a: {extends: b}, b: {extends: a}}' >cycle.yaml
refused "tiers that extend each other" "cycle.yaml:1:" explain --policy cycle.yaml
refused "a policy with no end" "larger than 256 MiB" explain --policy /dev/zero
echo 'callers: /dev/zero' >endless.yaml
refused "a callers file with no end" "larger than 256 MiB" explain --policy endless.yaml
echo "limits: [{rate: $(repeated 3000000 x)}]" >wordy.yaml
refused "a value of 3 MB" "is not a rate" explain --policy wordy.yaml
is "its message does not quote it whole" "$((${#stderr} > 0 && ${#stderr} < 3000))" 1
{ echo routes: && seq -f '  r%g: {path: /a}' 10001; } >routes.yaml
refused "10,001 routes" "routes.yaml:" explain --policy routes.yaml
printf '%s\n' time,caller,path "$at,a,/$(repeated 60 a)!" >path.csv
echo "{routes: {slow: {regex: '^/(a+)+\$'}}, limits: [{rate: 1/s, routes: [slow]}]}" >slow.yaml
refused "a route that backtracks for ever" "more than 1,000,000 steps" simulate path.csv --policy slow.yaml

# Gateways' configurations

echo 'http { include again.conf; }' >nginx.conf
echo 'include again.conf;' >again.conf
refused "a file that includes itself" "again.conf:1: blocks and includes nest over 32 deep" import nginx nginx.conf
for n in {1..20}; do echo "include $((n + 1)).conf; include $((n + 1)).conf;" >"$n.conf"; done
: >21.conf
echo 'http { include 1.conf; }' >nginx.conf
refused "includes that multiply" "files" import nginx nginx.conf
yes 'location / {' | head -n 100000 >nginx.conf
refused "blocks 100,000 deep" "over 32 deep" import nginx nginx.conf
for gateway in traefik envoy kong; do
	refused "$gateway: YAML a million deep" "nested more than 64 deep" import $gateway deep.yaml
done
refused "a configuration with no end" "larger than 64 MiB" import haproxy /dev/zero

# Candidates and values

mapfile -t limits < <(seq -f '--limit=rate=%g/s' 1025)
gives "1,024 candidates" '.candidates | length' 1024 simulate a.csv "${limits[@]:1}"
refused "1,025 candidates" "at most" simulate a.csv "${limits[@]}"
rates=$(seq -s , -f %g/s 256)
is "a grid of 65,536" "$(ratefit sweep a.csv --rate "$rates" --burst "$(seq -s , 256)" --csv -q | wc -l)" 65537
refused "a larger grid" "65,536" sweep a.csv --rate "$rates" --burst "$(seq -s , 257)"

refusals='[.candidates[].refused]'
gives "the fastest and the slowest rate" "$refusals" '[0,1]' simulate a.csv \
	--limit 'rate=1000000000000000/s' --limit 'rate=1/3650d burst=2'
gives "the largest costs, to the unit" "$refusals" '[0,1,2]' simulate costs.csv \
	--limit 'rate=1000000/s burst=2000000000000 cost=logged' \
	--limit 'rate=1000000/s burst=1999999999999 cost=logged' \
	--limit 'fixed-window rate=999999999999/s cost=logged'
refused "a rate past 64 bits" "is not a rate" simulate a.csv --limit rate=99999999999999999999/s
refused "a rate past 10^15" "1000000000000001/s" simulate a.csv --limit rate=1000000000000001/s
refused "a bucket too fine to count" "too large to count exactly" simulate a.csv --limit 'rate=1/3650d burst=1000000000'
for flag in --top --seed --threads --replicas --growth --memory; do
	refused "$flag past 64 bits" "$flag" simulate a.csv --policy tight.yaml $flag 99999999999999999999
done

# Every command that reads logs

commands=(audit "simulate --policy tight.yaml --target window=1s" "sweep --rate 1/s --burst 1" recommend
	"check --policy tight.yaml" "report --policy tight.yaml" "calibrate --policy tight.yaml" "ingest --db new.db")
printf '%s\n' time,caller,status,cost,duration_ms 1972-01-01T00:00:00Z,a,200,1000000000000,31000000000 \
	$at,a,200,1000000000000,0 $at,a,429,0,1 2199-12-31T23:59:59Z,b,200,1,1 >extremes.csv
cp a.csv secret.csv
chmod 0 secret.csv
# Root may read anything, unless it gives that up.
as_user=()
[ ! -r secret.csv ] || as_user=(setpriv --bounding-set '-dac_override,-dac_read_search')
for command in "${commands[@]}"; do
	read -ra words <<<"$command"
	name=${words[0]}
	gives "$name: two centuries, and the largest costs" .input.requests 4 "${words[@]}" extremes.csv
	refused "$name: a missing file among others" "missing.csv: cannot open it: No such file" "${words[@]}" a.csv \
		missing.csv
	refused "$name: a file that fails to read" "Input/output error" "${words[@]}" a.csv /proc/self/mem
	if "${as_user[@]}" test ! -r secret.csv; then
		run "${as_user[@]}" ratefit "${words[@]}" a.csv secret.csv
		has "$name: a forbidden file" "$status [$stdout] $stderr" \
			"2 [] ratefit: secret.csv: cannot open it: Permission denied"
	else
		skip "$name: a forbidden file" "this user may read everything"
	fi
done

# The machine

ratefit-generate --lines 100k --callers 50 >large.log
run capped 1500000 env TMPDIR=/nonexistent ratefit audit large.log --memory 64K
has "nowhere to spill" "$status [$stdout] $stderr" "2 [] ratefit: /nonexistent"
run bash -c 'ulimit -f 16; exec ratefit audit large.log --memory 64K'
is "no room to spill" "$status [$stdout]" "2 []"
has "no room to spill: the cause" "$stderr" "File too large"
if [ -z "${RATEFIT_SANITIZED-}" ]; then
	run capped 200000 ratefit explain --policy /dev/zero
	has "out of memory" "$status [$stdout] $stderr" "2 [] ratefit: out of memory"
fi
finish
