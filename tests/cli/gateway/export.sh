#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

awkward=$DATA/gateway/awkward.yaml
# shellcheck disable=SC2016
hostile='a"b\c $host ${x} %{y} {{z}}; #`'

# exports GATEWAY POLICY-TEXT OPTION...
exports() {
	echo "$2" >policy.yaml
	run ratefit export "$1" --policy policy.yaml "${@:3}"
}

# The live suite asks running gateways the same questions.
for gateway in nginx haproxy traefik envoy; do
	ratefit export "$gateway" --policy "$awkward" >exported 2>/dev/null
	imports "$gateway" exported
	is "$gateway: tiers and exempt callers come back" \
		"$(passes 'a GET /' 'default GET /' '~^key GET /' '} GET /' 'Twin GET /' 'twin GET /' '- GET /')" \
		"3 5 5 5 5 20 3"
	is "$gateway: routes come back" \
		"$(passes 'a GET /healthz' 'b GET /v1/users/7' 'b GET /v1/users/7/x' "c GET /v1/o'd;d\$x/1" \
			'd POST /v1/reports/1' 'd GET /v1/reports/1' '-i POST /v1/reports/1' '-i PUT /x')" \
		"20 1 3 1 1 3 5 2"
	has "$gateway: a name with every kind of quote comes back" "$(<now.yaml)" "'$hostile':"
	has "$gateway: and one with a line break" "$(<now.yaml)" '"two\u000alines":'
done
cat >shared.yaml <<'END'
tiers:
  free: {limits: [{rate: 1/min, burst: 3, per: address}]}
  pro: {limits: [{rate: 1/min, burst: 5, per: all}]}
callers: {gold: pro, silver: pro}
END
seq 1000 | sed '1i caller,tier
s/.*/key-&,pro/' >many.csv
sed 's/^callers:.*/callers: many.csv/' "$DATA/gateway/live.yaml" >many.yaml
for gateway in nginx haproxy envoy; do
	imports "$gateway" - < <(ratefit export "$gateway" --policy shared.yaml 2>/dev/null)
	is "$gateway: tiers that count by something else" \
		"$(passes 'a GET /' 'b GET /' 'gold GET /' 'silver GET /')" "3 0 5 0"
	imports "$gateway" - < <(ratefit export "$gateway" --policy many.yaml 2>/dev/null)
	is "$gateway: a thousand callers" "$(passes 'key-1000 GET /' 'key-1001 GET /')" "15 10"
done
ratefit export kong --policy "$awkward" --key consumer >exported 2>/dev/null
imports kong exported
has "kong: a name with every kind of quote comes back" "$(<now.yaml)" "'$hostile':"
lacks "traefik: nothing is left for its templates" "$(ratefit export traefik --policy "$awkward" 2>/dev/null)" "{{"
# shellcheck disable=SC2016
has "aws: nothing is left to interpolate" "$(ratefit export aws --policy "$awkward" 2>/dev/null)" \
	'"a\"b\\c $host \u0024{x} \u0025{y} {{z}}; #`" = "pro_tier"'
# shellcheck disable=SC2016
has "cloudflare: a name in an expression" \
	"$(ratefit export cloudflare --policy "$awkward" 2>/dev/null | jq -r '.rules[2].expression')" \
	'"a\"b\\c $host ${x} %{y} {{z}}; #`" "it'"'"'s -f, é" "-i" "}" "two\x0alines"'

bucket='limits: [{name: api, rate: 120/min, burst: 20}]'
# shellcheck disable=SC2016
exports nginx "$bucket" --key '$http_x_api_key'
is "nginx: burst is one less than the capacity" "$(grep '^limit_req' <<<"$stdout" | paste -sd ' ')$stderr" \
	"limit_req_zone \$ratefit_caller zone=api:10m rate=120r/m; \
limit_req zone=api burst=19 nodelay; limit_req_status 429;"
exports nginx 'limits: [{rate: 10/min, burst: 1}]' --key address
has "nginx: burst=0 is not written" "$stdout" "limit_req zone=limit nodelay;"
has "nginx: its rounding is told" "$stderr" "r/m is exact only for multiples of 3"
exports haproxy "$bucket"
has "haproxy: the period is the time to refill" "$stdout" "http_req_rate(10s)"
has "haproxy: the bound is the capacity" "$stdout" "sc_http_req_rate(0) gt 20 }"
has "haproxy: the difference is told" "$stderr" \
	"policy.yaml:1: api: it becomes 20/10s (haproxy), which decides differently and counts refusals"
exports envoy "$bucket"
has "envoy: the bucket" "$stdout" "{max_tokens: 20, tokens_per_fill: 120, fill_interval: 60s}"
has "envoy: more than 20 callers" "$stdout" "max_dynamic_descriptors: 100000"
exports kong 'limits: [{rate: 60/min, burst: 100}]'
has "kong: a window that holds the burst, and a shorter one" "$stdout" "{minute: 160, hour: 3600,"
exports ingress-nginx \
	'limits: [{rate: 5/s, burst: 16, per: address, exempt: [10.0.0.0/8]}, {algorithm: concurrency, max: 4}]'
is "ingress-nginx" "$(grep -o 'limit-[a-z-]*: ".*"$' <<<"$stdout" | tail -n 4 | paste -sd ' ')" \
	'limit-rps: "5" limit-burst-multiplier: "3" limit-connections: "4" limit-whitelist: "10.0.0.0/8"'
exports aws 'limits: [{rate: 90/min, burst: 20}, {algorithm: fixed-window, rate: 1M/month}]'
is "aws: a throttle and a quota" \
	"$(grep -E '^ +(rate_|burst_)?(limit|period)' <<<"$stdout" | tr -d ' ' | paste -sd ' ')" \
	'rate_limit=1.5 burst_limit=20 limit=1000000 period="MONTH"'
exports cloudflare 'limits: [{rate: 2/s, burst: 50, ban: 5min, per: address}]'
is "cloudflare: an allowed period" \
	"$(jq -c '.rules[] | [.action, .ratelimit[]]' <<<"$stdout")" '["block",["cf.colo.id","ip.src"],60,120,300]'
exports cloudflare "tiers: {free: {$bucket}, unused: {$bucket}}" --field tier=
is "cloudflare: no rule for a tier that nobody is on" "$(jq '.rules | length' <<<"$stdout")" 1
has "and that is told" "$stderr" "no caller is on the tier unused"
hosts='{routes: {api: {host: [API.example.com, "*.example.org"], path: /v1}}, limits: [rate=1/s routes=api]}'
exports cloudflare "$hosts"
is "cloudflare: a route by host" "$(jq -r '.rules[].expression' <<<"$stdout" | grep -oE '"[^"]*"| and ' | paste -sd '')" \
	'"api.example.com""api.example.com:*""*.example.org""*.example.org:*" and "/v1"'
exports redis "$hosts"
has "redis: takes such a route by its name" "$stdout" "cost = false, costs = {['api'] = 1}"
exports providers \
	'providers: {openai: {limits: [{rate: 5/s, burst: 50}, {algorithm: concurrency, max: 3}],
  acquire_timeout: 1500ms}}'
is "providers" "$(grep '^    ' <<<"$stdout" | tr -d ' ' | paste -sd ' ')" \
	"requests_per_minute:300 burst:50 max_concurrent:3 acquire_timeout:1.5"

exports headers 'limits: [{name: api, rate: 6/min, burst: 3}]'
is "headers: a success, and a refusal" "$(grep -v '^#\|^$\|^{' <<<"$stdout" | paste -sd '|')" \
	"$(paste -sd '|' <<'END'
HTTP/1.1 200 OK
X-RateLimit-Limit: 3
X-RateLimit-Remaining: 2
X-RateLimit-Reset: 10
RateLimit-Policy: "api";q=6;w=60
RateLimit: "api";r=2;t=10
HTTP/1.1 429 Too Many Requests
Content-Type: application/json
Retry-After: 10
X-RateLimit-Limit: 3
X-RateLimit-Remaining: 0
X-RateLimit-Reset: 30
RateLimit-Policy: "api";q=6;w=60
RateLimit: "api";r=0;t=10
END
	)"
is "headers: the body" "$(grep '^{' <<<"$stdout" | jq -c '[.limit, .retry_after]')" '["api",10]'

for gateway in nginx haproxy envoy; do
	exports "$gateway" "$bucket" --shadow
	imports "$gateway" - <<<"$stdout"
	has "$gateway: --shadow is a dry run" "$(<now.yaml)" "dry_run: true"
done
exports cloudflare "$bucket" --shadow
is "cloudflare: --shadow only logs" "$(jq -r '.rules[].action' <<<"$stdout")" log
refused "a gateway with no dry run" "traefik has no dry run" export traefik --policy policy.yaml --shadow
refused "a key that is no name" "--key: nginx cannot name the caller" export nginx --policy policy.yaml --key 'a; }'
refused "an unknown target" "did you mean haproxy?" export haprox --policy policy.yaml

exports nginx 'routes: {big: {path: /big}}
limits:
  - {name: tokens, rate: 9/s, cost: logged}
  - {name: orgs, rate: 9/s, per: org}
  - {name: weights, rate: 9/s, cost: {big: 3}}
  - {name: banned, rate: 9/s, ban: 1h}'
for part in '3: tokens: it is left out' '4: orgs: it is left out' \
	'5: weights: nginx has no weighted costs' '6: banned: the ban is left out'; do
	has "what cannot be said is listed, in the file too: $part" \
		"$(grep -qF "$part" <<<"$stdout" && echo "$stderr")" "policy.yaml:$part"
done
exports traefik \
	'{routes: {big: {path: /big}}, limits: [{name: all, rate: 9/s}, {name: big, rate: 1/s, routes: [big]}]}' \
	--key address
has "traefik: a limit that is split among routers keeps its place" "$stdout" "middlewares: [ratefit-all_2, ratefit-big]"
exports traefik 'limits: [{algorithm: fixed-window, rate: 1000/day}]'
has "traefik: a quota does not hold" "$stderr" "it will not hold as a quota"

targets=(nginx haproxy traefik envoy kong providers ingress-nginx envoy-gateway aws cloudflare redis headers)
by_model=$RATEFIT_SOURCE/docs/examples/llm-provider.yaml
refused "a gateway that sees no model refuses routes by model" "matches by model" export nginx --policy "$by_model"
succeeds "and LiteLLM takes them" '"team_id": "acme", "max_budget": 5000' export litellm --policy "$by_model"
for example in "$RATEFIT_SOURCE"/docs/examples/*.yaml; do
	[ "$example" != "$by_model" ] || continue
	failed=$(for gateway in "${targets[@]}"; do
		ratefit export "$gateway" --policy "$example" >/dev/null 2>errors ||
			grep -q "$gateway can hold none" errors || echo "$gateway"
	done)
	is "${example##*/} goes to every target that has tiers, and can hold a limit of it" "$failed" ingress-nginx
done

# Ten at once, twice, three seconds apart: the bucket has gained three tokens, and Traefik has forgotten it.
awk 'BEGIN { print "time,caller"; for (i = 0; i < 20; i++) printf "180000000%d.001,a\n", i < 10 ? 0 : 3 }' >log.csv
exports traefik 'limits: [{rate: 1/s, burst: 10}]' log.csv
has "the policy is replayed" "$stderr" "Replayed as written: 7 of 20 requests refused"
has "and the export" "$stderr" "Replayed as traefik: 0 of 20 requests refused"
has "and each caller's difference shown" "$stderr" "a: 0 refused in place of 7"
lacks "but not in the configuration" "$stdout" Replayed
exports nginx 'limits: [{rate: 1/s, burst: 10}]' log.csv
has "an exact export" "$stderr" "refuses each caller as often as the policy does"
# Ten at once from each, in turn. Their own limits admit 4, 2 and 6; of c's six, the shared ten leave four.
awk 'BEGIN { print "time,caller"; for (i = 0; i < 30; i++) printf "1800000000.%03d,%c\n", i + 1, 97 + i / 10 }' >three.csv
exports nginx 'limits: [{name: all, rate: 3/min, burst: 10, per: all}, {name: own, rate: 3/min, burst: 2}]
overrides: {a: {limits: [{name: own, rate: 3/min, burst: 4}]}, c: {limits: [{name: own, rate: 3/min, burst: 6}]}}' three.csv
has "overrides keep their numbers and a shared counter in the export's replay" "$stderr" "Replayed as nginx: 20 of 30 requests refused"
sed '1s/$/,address/; 2,$s/$/,192.0.2.1/; 2,6s/,a/,gold/' log.csv >office.csv
exports kong '{limits: [fixed-window rate=6/min per=address], tiers: {free: {}, pro: {}}, callers: {gold: pro}}' \
	office.csv
has "kong: tiers share an address's count" "$stderr" "Replayed as kong: 14 of 20"
exports aws 'limits: [{rate: 1/s, burst: 10}]' log.csv
has "no replay without a model" "$stderr" "no exact model of aws"

echo 'limits: [{rate: 400k/min, cost: prompt_tokens}]' >tokens.yaml
refused "an export that would limit nothing" "nginx can hold none of them" export nginx --policy tokens.yaml
has "says why" "$stderr" "nginx counts requests"
# shellcheck disable=SC2016
echo 'http { limit_req_zone $http_x_api_key zone=api:1m rate=1r/s; server { limit_req zone=api; } }' >running.conf
refused "and a patch that would only take limits out" "nginx can hold none of them" export nginx --policy tokens.yaml --patch running.conf
exports nginx '{limits: [{rate: 1/s}], tiers: {a: {limits: [{name: daily, algorithm: fixed-window, rate: 1440/day}]}, b: {}}, default_tier: a,
  callers: {k: a}, overrides: {k: {limits: [{name: daily, algorithm: fixed-window, rate: 14400/day}]}}}'
has "a tier's limit is told by its tier" "$stderr" "a, daily: it becomes 1r/m"
has "an override's is not" "$stderr" "an override, daily: it becomes 10r/m"
has "and the remedy is named" "$stderr" "recommend --gateway nginx"
finish
