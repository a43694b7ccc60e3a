#!/usr/bin/env bash
# Exports to Envoy and Envoy Gateway, and imports the results again. tests/live/re2.sh gives the regexes to RE2.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# exports GATEWAY POLICY OPTION...: sets $stdout and $stderr, and writes exported.yaml.
exports() {
	echo "$2" >policy.yaml
	run ratefit export "$1" --policy policy.yaml "${@:3}"
	echo "$stdout" >exported.yaml
}

exports envoy '{routes: {search: {path: /v1/*/search}}, limits: [{rate: 1/s, except: [search]}]}'
has "a wildcard stops at the query" "$stdout" '^/v1/[^?]*/search(?:\?.*)?$'
has "an address may be the client's own word" "$stderr" "use_remote_address: true"
exports envoy "{routes: {odd: {regex: '/a\\hb'}}, limits: [{rate: 1/s, routes: [odd]}]}"
has "a regex that RE2 refuses is named" "$stderr" "envoy has no \`\\h\` in a regex, which the route 'odd' uses"
exports envoy 'limits: [{rate: 6/min, burst: 2, status: 529}, {rate: 9/s, status: 420, retry_after: false}]'
is "a status that Envoy lacks becomes the nearest" "$(grep -o 'code: [0-9]*' exported.yaml | paste -sd ' ')" \
	"code: 503 code: 429"
has "and that is noted" "$stderr" "it refuses with 503: envoy has no status 529"
is "Retry-After is the time of one token, where the limit sends it" "$(grep -o 'key: Retry-After.*"' exported.yaml)" \
	'key: Retry-After, value: "10"'

exports envoy '{routes: {big: {path: /big}, free: {path: /free}}, limits: [{rate: 1/h, burst: 12, cost: {big: 5, free: 0}}]}'
imports envoy exported.yaml
is "costs are charged to one bucket" "$(passes 'a GET /big' 'a GET /x' 'a GET /free')" "2 2 20"

hosts='routes:
  status: {host: api.example.com, path: /status}
  api: {host: [api.example.com, "*.example.org"]}
  login: {method: POST, path: /login}
limits: [{rate: 3/h, routes: [api], missing: unlimited}, {rate: 5/h, routes: [login], missing: unlimited}]'
for gateway in envoy envoy-gateway; do
	exports "$gateway" "$hosts"
	imports "$gateway" exported.yaml
	is "$gateway: routes by host come back" "$(passes 'a GET /status 192.0.2.1 api.example.com' \
		'b POST /login 192.0.2.1 api.example.com' 'c GET /status 192.0.2.1 eu.example.org' \
		'd POST /login 192.0.2.1 example.net' 'e GET /login 192.0.2.1 example.net')" "20 3 3 5 20"
	lacks "$gateway: whatever their query" "$stderr" query
done

exports envoy-gateway 'tiers: {free: {limits: [{rate: 3/h}]}, pro: {limits: [{algorithm: fixed-window, rate: 7/day}]}}
callers: {gold: pro, "a|b": pro}
exempt: [monitor, 10.0.0.0/8]'
imports envoy-gateway exported.yaml
is "tiers, exemptions and requests with no key come back" "$(passes 'a GET /' 'gold GET /' 'a|b GET /' 'monitor GET /' \
	'b GET / 10.1.2.3' '- GET /' '- GET / 2001:db8::1')" "3 7 7 20 20 3 3"
has "a bucket is local" "$(<now.yaml)" "algorithm: envoy-local, rate: 3/h, burst: 3"
has "a window is global" "$(<now.yaml)" "algorithm: envoy-service, rate: 7/day"
has "with the shortest Retry-After" "$(<now.yaml)" "retry_after: 20min"

exports envoy-gateway 'limits: [{algorithm: nginx, rate: 4/s, burst: 12, nodelay: true, per: address}]'
is "a rate and a burst need two units" "$(grep -o 'requests: .*[a-z]' exported.yaml | uniq | paste -sd ';')" \
	"requests: 240, unit: Minute;requests: 13, unit: Second"
imports envoy-gateway exported.yaml
is "the rules for IPv4 and IPv6 are one limit again" "$(grep -c 'per: address' now.yaml) $(grep -c only: now.yaml)" "2 0"

exports envoy-gateway '{limits: [{rate: 3/h, per: address}], exempt: [10.0.0.0/8, 192.168.0.0/16]}' --key address
has "several exempt networks need more rules than are local" "$stderr" "so they are global"
imports envoy-gateway exported.yaml
is "and just those are spared" "$(passes '- GET / 10.0.0.1' '- GET / 192.168.255.1' '- GET / 11.0.0.0' \
	'- GET / 192.169.0.0' '- GET / 9.255.255.255' '- GET / 2001:db8::1')" "20 20 3 3 3 3"

exports envoy-gateway 'limits: [{algorithm: fixed-window, rate: 1M/min, cost: logged, charge: completion, missing: unlimited}]' \
	--backend HTTPRoute/chat
has "the target is named" "$stdout" "kind: HTTPRoute, name: chat}"
has "and keeps its Gateway's limits" "$stdout" "mergeType: StrategicMerge"
imports envoy-gateway exported.yaml
has "a token budget comes back" "$(<now.yaml)" "rate: 1000000/min, cost: logged, unlogged_cost: 0, charge: completion"
refused "a target needs its kind" "try Gateway/NAME" export envoy-gateway --policy policy.yaml --backend chat
exports envoy-gateway 'limits: [{rate: 3/h, missing: unlimited}]' --shadow
imports envoy-gateway exported.yaml
has "a shadow is global, so that it spares no local rule" "$(grep dry_run now.yaml)" envoy-service
lacks "and changes no answer" "$(<exported.yaml)" responseOverride
finish
