#!/usr/bin/env bash
# Patches the numbers of Traefik's middlewares in each form that they are written in.
# shellcheck disable=SC2016 # backquotes and variables are the configuration's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# plan FILE SED-SCRIPT: writes new.yaml, the file's import after that edit.
plan() {
	ratefit import traefik "$1" 2>/dev/null | sed "$2" >new.yaml
}

# patched NAME FILE POLICY-EDIT FILE-EDIT: the patch for the first sed script does to the file what the second does.
patched() {
	local expected
	expected=$(sed "$4" "$2")
	plan "$2" "$3"
	run ratefit export traefik --policy new.yaml --patch "$2"
	patch -s --binary -p0 -o patched.out <<<"$stdout"
	is "$1" "$status $(<patched.out)" "0 $expected"
}

cat >dynamic.yml <<'END'
# Größen: é € 😀
http:
  routers:
    api: {rule: PathPrefix(`/`), middlewares: [perkey, busy]}
    login: {rule: PathPrefix(`/login`), middlewares: [slow]}
  middlewares:
    perkey:
      rateLimit:
        average: 100 # agreed
        period: 1m
        burst: "20"
    busy: {inFlightReq: {amount: 8}}
    slow:
      rateLimit:
        average: 2 # few
        sourceCriterion:
          requestHost: true
END
plan dynamic.yml ''
run ratefit export traefik --policy new.yaml --patch dynamic.yml
is "an unchanged policy gives an empty diff" "$status $stdout" "0 "
patched "numbers change where they stand" dynamic.yml 's|100/min, burst: 20|5/s, burst: 30|; s/max: 8/max: 12/' \
	's/100 #/300 #/; s/"20"/"30"/; s/amount: 8/amount: 12/'
patched "missing keys are added" dynamic.yml 's|2/s, burst: 1|7/day, burst: 3|' \
	's/2 # few/7 # few\n        period: 24h\n        burst: 3/'
(cat dynamic.yml && echo 'accessLog: {format: json}') >logged.yml
patched "a limit by the Host header changes too" logged.yml 's/max: 8/max: 12/' 's/amount: 8/amount: 12/'
printf '\xef\xbb\xbf%s\r\n' "$(sed '$!s/$/\r/' dynamic.yml)" >windows.yml
patched "line ends and a byte order mark stay" windows.yml 's|2/s, burst: 1|2/s, burst: 3|' \
	's/# few/&\r\n        burst: 3/'
(printf 'kind: ConfigMap\ndata:\n  dynamic.yml: |\n' && sed 's/^/    /' dynamic.yml) >map.yml
patched "a file in a ConfigMap" map.yml 's|2/s, burst: 1|4/s, burst: 3|' 's/2 # few/4 # few\n            burst: 3/'

echo '{"http": {"middlewares": {"a": {"rateLimit": {"average": 5, "period": 1}}}}}' >one.json
patched "JSON stays JSON" one.json 's|5/s, burst: 1|7/min, burst: 2|' 's/5, "period": 1/7, "period": "1m", "burst": 2/'
printf 'kind: Middleware\nmetadata: {name: a}\nspec: {rateLimit: {average: 5}}\n' >resource.yml
patched "a Kubernetes resource" resource.yml 's|burst: 1|burst: 9|' 's/average: 5/&, burst: 9/'

cat >anchors.yml <<'END'
x-usual: &usual {average: &rate 5, burst: 10}
http:
  middlewares:
    a:
      rateLimit:
        <<: *usual
    b: {rateLimit: {average: *rate, burst: 3}}
END
patched "what is borrowed from an anchor is overridden" anchors.yml 's|burst: 10|burst: 11|; s|5/s, burst: 3|6/s, burst: 3|' \
	's/<<:/burst: 11\n        &/; s/\*rate/6/'

cat >compose.yml <<'END'
services:
  one:
    labels:
      - traefik.http.routers.one.rule=Path(`/1`)
      - traefik.http.routers.one.middlewares=limit
      - "traefik.http.middlewares.limit.ratelimit.average=5" # agreed
  two:
    labels:
      traefik.http.middlewares.limit.ratelimit.average: '5'
  three: {labels: [traefik.http.middlewares.limit.ratelimit.average=5]}
END
label=traefik.http.middlewares.limit.ratelimit.burst
patched "each container's labels change, and get those that they lack" compose.yml 's|5/s, burst: 1|6/s, burst: 2|' \
	"s/=5\" # agreed/=6\" # agreed\n      - \"$label=2\"/; s/'5'/'6'\n      $label: '2'/; s/=5]/=6, $label=2]/"
sed '7,$d; s/=5/=${RATE:-5}/' compose.yml >variable.yml
patched "a variable's default changes" variable.yml 's|5/s|50/s|' 's/:-5/:-50/'
has "with a warning" "$stderr" 'variable.yml:6: this changes the default of ${RATE}'
RATE=5 refused "a variable that is set does not" 'this value comes from ${RATE} (make it 50 there' \
	export traefik --policy new.yaml --patch variable.yml

mkdir rules
sed -n '2,5p' dynamic.yml | sed 's/\[slow/[perkey/' >rules/routers.yml
sed '3,5d; 13,$d' dynamic.yml >rules/limits.yml
plan rules 's/burst: 20/burst: 25/'
is "a folder's files are named as given" "$(ratefit export traefik --policy new.yaml --patch rules 2>/dev/null | grep '^+' | xargs)" \
	"+++ rules/limits.yml + burst: 25"
plan rules '/perkey_login/s/burst: 20/burst: 25/'
refused "routers that share a middleware must agree" "are both the middleware perkey" \
	export traefik --policy new.yaml --patch rules
finish
