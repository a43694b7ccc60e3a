#!/usr/bin/env bash
# Patched files must load with no warning, and give the new policy's verdicts. No period ends during a test.
# shellcheck disable=SC2016 # sed's last line
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs haproxy patch

# patched NAME FIGURES POLICY-EDIT OPTION...: of eight requests each, so many pass for a caller on free, for gold, for
# silver, for an exempt caller, for a revoked one, and for one with no key on /login.
patched() {
	cp -r "$DATA/gateway/haproxy/." .
	sed -i "s/:8080/:$port/" haproxy.cfg
	ratefit import haproxy haproxy.cfg | sed "$3" >new.yaml
	ratefit export haproxy --policy new.yaml --patch haproxy.cfg "${@:4}" 2>/dev/null | patch -s -p0
	run haproxy -c -f haproxy.cfg
	start haproxy -db -f haproxy.cfg
	is "$1" "$status$stderr $(for key in a gold silver uptime revoked; do passed "$key" GET /; done | xargs) $(
		passed '' GET /login)" "0 $2"
	stop
}

override='$a overrides: {gold: {limits: [{name: per_key_2, algorithm: haproxy, rate: '
patched "the files as they are" "3 5 5 8 0 2" ''
patched "new numbers, and a moved caller" "4 6 4 8 0 1" 's|3/h|4/h|; s|5/h|6/h|; s|2/h|1/day|; /silver/d'
patched "an override on the same table" "3 7 5 8 0 2" "${override}7/h}]}}"
patched "and on one of its own" "3 2 5 8 0 2" "${override}2/day}]}}"
patched "a new limit for one plan" "3 4 4 8 0 2" '/name: per_key_2/a\      - {algorithm: haproxy, rate: 4/day}'
patched "a new limit of another kind" "3 3 0 8 0 0" '/name: per_address/a\  - {algorithm: haproxy, rate: 11/day, per: all}'
patched "a removed limit" "3 5 5 8 0 8" '/name: per_address/d; /^limits:/d'
patched "plans with different periods" "3 6 6 8 0 2" 's|5/h|6/2h|'
patched "a shadow changes no verdict" "3 5 5 8 0 2" 's|5/h|4/h|; s|2/h|1/2h|' --shadow
is "and logs the candidate's" "$(grep -o '{.*DRY_RUN}' access.log | xargs)" \
	"{gold|REJECTED_DRY_RUN} {silver|REJECTED_DRY_RUN} {|REJECTED_DRY_RUN}"
finish
