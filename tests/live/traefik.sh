#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs traefik
start_backend

cat >traefik.yml <<END
global: {checkNewVersion: false, sendAnonymousUsage: false}
entryPoints: {web: {address: "127.0.0.1:$port"}}
providers: {file: {directory: dynamic, watch: false}}
log: {level: ERROR, filePath: server.err}
accessLog: {filePath: access.log, format: json, fields: {headers: {names: {X-Api-Key: keep}}}}
END
mkdir dynamic
echo "http: {services: {app: {loadBalancer: {servers: [{url: 'http://127.0.0.1:$backend_port'}]}}}}" >dynamic/app.yml

# Traefik listens before it has read its routers.
serves() {
	local tries
	start traefik --configFile traefik.yml
	for ((tries = 0; tries < 200; tries++)); do
		[[ $(statuses monitor /) == 200* ]] && break
		sleep 0.05
	done
}

runs() {
	ratefit export traefik --policy "$@" >dynamic/limits.yml 2>/dev/null
	serves
}

runs "$DATA/gateway/awkward.yaml"
holds_awkward_names

runs "$DATA/gateway/live.yaml"
play
ratefit import traefik traefik.yml >now.yaml
predicts "the export, imported again" "$refused" --policy now.yaml

finds_customers runs

cat >hosts.yaml <<'END'
routes: {shop: {host: [shop.test, '*.shop.test']}, menu: {path: /caf%C3%A9%20menu}}
exempt: [monitor]
limits:
  - {rate: 1/min, burst: 2, per: all, except: [shop, menu]}
  - {rate: 1/min, burst: 4, per: address, routes: [menu]}
  - {rate: 1/min, burst: 3, routes: [shop], missing: shared}
END
runs hosts.yaml
is "per: all is one budget, whatever the host" \
	"$(admitted 'Host: a.test') $(admitted 'Host: b.test' 'X-Api-Key: b') $(admitted 'Host: c.test')" "2 0 0"
is "a route takes its hosts, in any case and on any port" "$(admitted 'Host: Shop.test:81' 'X-Api-Key: a') $(
	admitted 'Host: www.shop.test' 'X-Api-Key: a') $(admitted 'Host: A.b.shop.test' 'X-Api-Key: b')" "3 0 3"
is "a route's path is spelled as in the log" "$(passed a GET /caf%c3%a9%20menu)" 4
is "a refusal has the real wait" "$(curl -s --noproxy '*' -o /dev/null -D - "http://127.0.0.1:$port/" |
	grep -cE '^Retry-After: (5[0-9]|60)\b')" 1
stop
run ratefit import traefik traefik.yml
has "an import spells that path as the log does" "$stdout" /caf%C3%A9%20menu
is "per: all is imported as one budget" "$(grep -c 'burst: 2.*per: all' <<<"$stdout") $stderr" "1 "

cat >dynamic/limits.yml <<'END'
http:
  routers:
    api: {rule: PathPrefix(`/`), service: app, middlewares: [cors, perkey]}
    login: {rule: PathPrefix(`/login`), service: app, middlewares: [slow]}
  middlewares:
    cors: {headers: {accessControlAllowOriginList: ['https://{{ env "SITE" }}']}}
    perkey: {rateLimit: {average: 1, period: 1m, burst: 2, sourceCriterion: {requestHeaderName: X-Api-Key}}}
    slow:
      rateLimit:
        average: 500 # a second
END
ratefit import traefik traefik.yml 2>/dev/null | sed 's|burst: 2|burst: 5|; s|500/s, burst: 1|1/day, burst: 3|' >new.yaml
ratefit export traefik --policy new.yaml --patch traefik.yml 2>/dev/null | patch -s -p0
serves
preflights=$(statuses a / -X OPTIONS -H 'Origin: https://a.test' -H 'Access-Control-Request-Method: GET')
is "a patched file has the new numbers, and preflights are not counted" "$preflights/ $(passed a GET /) $(passed a GET /login)" \
	"200 200 200 200 200 200 / 5 3"
stop
run ratefit calibrate access.log --policy new.yaml --exclude caller=monitor --json
is "which the policy predicts" "$(jq -c '[.logged_refused, .predicted_refused]' <<<"$stdout")" "[8,8]"

# Traefik has no dry run, so all that a script could add beside the limits in force is an empty file.
echo 'limits: [{rate: 1/min, burst: 4}]' >in-force.yaml
echo 'limits: [{rate: 1/min, burst: 2, dry_run: true}]' >dry.yaml
runs in-force.yaml
before=$(statuses a /)
stop
ratefit export traefik --policy in-force.yaml --shadow >dynamic/a-shadow.yml 2>/dev/null
exits=$?
ratefit export traefik --policy dry.yaml >dynamic/a-dry-run.yml 2>/dev/null
is "a shadow is refused, and so is a policy of dry runs" "$exits $?" "2 2"
runs in-force.yaml
is "the verdicts stay" "$before/ $(statuses a /)" "200 200 200 200 429 429 / 200 200 200 200 429 429 "
stop

finish
