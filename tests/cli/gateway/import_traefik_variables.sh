#!/usr/bin/env bash
# Imports Traefik's configuration with Compose's variables and Go templates in it.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
# shellcheck disable=SC2016 # backquotes and variables are the configuration's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >compose.yml <<'END'
services:
  app:
    labels:
      - traefik.http.routers.${APP}.rule=${RULE}
      - traefik.http.routers.${APP}.middlewares=${APP?must be set}-limit
      - traefik.http.middlewares.${APP}-limit.ratelimit.average=1
      - traefik.http.middlewares.${APP}-limit.ratelimit.burst=${BURST:-${USUAL:-3}}
END
refused "a rule that is a variable needs its value" \
	'compose.yml:4: the variable ${RULE} is not set (set it, or pipe in docker compose config)' import traefik compose.yml
RULE='PathRegexp(`^/a$`)' imports traefik compose.yml
is "the environment gives it, and a name needs none" "$(passes '- GET /a' '- GET /ab')" "3 20"
noted "a default is noted" 'compose.yml:7: ${BURST} is not set here, so the policy has its default'
printf '%s\n' '# sizes' 'export USUAL=5 # a comment' "RULE='Path(\`/b\`)'" >.env
imports traefik compose.yml
is ".env is read" "$(passes '- GET /b')" 5
BURST=7 USUAL=9 imports traefik compose.yml
is "the environment wins" "$(passes '- GET /b')" 7
rm .env
sed 's/${RULE}/PathRegexp(`^\/a$$`)/; s/burst=.*/burst=$BURST/' compose.yml >number.yml
refused "a number needs its value" 'number.yml:7: the variable ${BURST} is not set' import traefik number.yml
BURST=2 imports traefik number.yml
is "two dollars are one" "$(passes '- GET /a' '- GET /ab')" "2 20"

cat >hosts.yml <<'END'
services:
  app:
    labels:
      traefik.http.routers.site.rule: Host(`${DOMAIN}`)
      traefik.http.routers.site.middlewares: two
      traefik.http.routers.api.rule: Host(`api.${DOMAIN}`)
      traefik.http.routers.api.middlewares: four
      traefik.http.routers.free.rule: Host(`free.test`)
      traefik.http.routers.other.rule: ${OTHER_RULE}
      traefik.http.middlewares.two.ratelimit.average: 1
      traefik.http.middlewares.two.ratelimit.burst: 2
      traefik.http.middlewares.four.ratelimit.average: 1
      traefik.http.middlewares.four.ratelimit.burst: 4
END
imports traefik hosts.yml
is "an unknown part of a host is any text" \
	"$(passes '- GET / ::1 a.test' '- GET / ::1 api.a.test' '- GET / ::2 free.test')" "2 4 20"
noted "and is noted" "the policy takes the host to be api.*"
noted "an unknown rule with no limit is only noted" 'hosts.yml:9: the variable ${OTHER_RULE} is not set'

cat >dynamic.yml <<'END'
{{/* Limits */}}
http:
  routers:
    shop: {rule: "Host(`{{ env "SITE" }}`)", middlewares: [limit]}
  middlewares:
    login: {forwardAuth: {address: "https://login.{{env "SITE"}}/check"}}
    limit:
      rateLimit:
        average: 1
        burst: {{ env "BURST" | default 3 }}
END
SITE=shop.test imports traefik dynamic.yml
is "a template takes the environment, or its default" "$(passes '- GET / ::1 shop.test' '- GET / ::1 a.test')" "3 20"
BURST=6 imports traefik dynamic.yml
is "a host that is not known is any" "$(passes '- GET / ::1 a.test')" 6
sed 's/burst: .*/burst: {{ mul 2 3 }}/' dynamic.yml >computed.yml
refused "any other template in a limit is named" "computed.yml:10: the template {{ mul 2 3 }} has no value" \
	import traefik computed.yml
sed '$d' dynamic.yml >branches.yml
printf '        %s\n' '{{- if env "BIG" }}' 'burst: 8' '{{- else }}' 'burst: 2' '{{- end }}' >>branches.yml
imports traefik branches.yml
is "a block's first branch is read" "$(passes '- GET /')" 8
noted "and noted" "branches.yml:10: this template is not run"
printf '%s\n' 'http:' '{{ range $i := until 2 }}' '  - a' '{{ end }}' '  routers: {}' >broken.yml
refused "a file that needs its template run says so" "broken.yml:2: the file is no YAML until" import traefik broken.yml
finish
