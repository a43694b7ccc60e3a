#!/usr/bin/env bash
# Imports Traefik's routers and middlewares, from files, labels and Kubernetes resources.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
# shellcheck disable=SC2016 # backquotes are Traefik's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >dynamic.yml <<'END'
http:
  routers:
    api: {rule: "Host(`api.test`)", middlewares: [both@file]}
    search: {rule: "Host(`api.test`) && (PathPrefix(`/search`) || Path(`/find`)) && !Method(`HEAD`)", middlewares: [slow]}
    office: {rule: "ClientIP(`10.0.0.0/8`)", priority: 1000}
  middlewares:
    both: {chain: {middlewares: [perkey, busy]}}
    perkey: {rateLimit: {average: 100, period: 1m10s, burst: 6, sourceCriterion: {requestHeaderName: x-api-key}}}
    busy: {inFlightReq: {amount: 8}}
    slow: {rateLimit: {average: 1}}
    unused: {rateLimit: {average: 5}}
    plugged: {plugin: {fail2ban: {}}}
END
imports traefik dynamic.yml
at='192.0.2.1 api.test'
is "a chain applies both limits, and inFlightReq counts by host" \
	"$(passes "a GET / $at" "b GET / $at" 'c GET / 192.0.2.1 other.test')" "6 2 20"
is "the longer rule wins; rateLimit counts by address" \
	"$(passes "a GET /find $at" "b GET /search/x $at" "c HEAD /find $at")" "1 0 6"
is "a priority beats a longer rule, and requests with no key share a bucket" \
	"$(passes 'a GET /find 10.0.0.1 api.test' "- GET / $at" '- GET / 192.0.2.2 api.test')" "20 6 0"
has "a period is read as a Go duration" "$(<now.yaml)" "rate: 100/70s"
has "the key's header is named as it is logged" "$(<now.yaml)" "caller: request_X-Api-Key"
is "only rateLimit sends Retry-After" "$(grep -c 'retry_after: false' now.yaml) $(grep -c 'busy.*retry_after: false' now.yaml)" "1 1"
noted "a limit on no router is noted" "dynamic.yml:11: this limit is left out"
noted "a plugin is noted" "dynamic.yml:12: the middleware plugged is left out"
cat >compose.yml <<'END'
services:
  app:
    labels:
      - traefik.http.routers.app.rule=PathPrefix(`/api`)
      - traefik.http.routers.app.middlewares=limit@docker
      - traefik.http.middlewares.limit.ratelimit.average=1
      - traefik.http.middlewares.limit.ratelimit.burst=3
END
imports traefik compose.yml
is "Compose labels are read" "$(passes '- GET /api/x' '- GET /')" "3 20"
sed /routers.app.middlewares/d compose.yml >flags.yml
echo '  proxy: {command: [--entryPoints.web.http.middlewares=limit@docker]}' >>flags.yml
imports traefik flags.yml
is "an entry point's middleware applies, when given as a flag" "$(passes '- GET /api/x' '- GET /')" "3 20"
cat >resources.yml <<'END'
kind: Middleware
metadata: {name: limit}
spec: {rateLimit: {average: 1, burst: 4}}
---
kind: IngressRoute
spec: {routes: [{match: "PathPrefix(`/api`)", middlewares: [{name: limit}]}]}
END
imports traefik resources.yml
is "Kubernetes resources are read" "$(passes '- GET /api/x' '- GET /')" "4 20"
cat >ingress.yml <<'END'
kind: Ingress
metadata: {annotations: {traefik.ingress.kubernetes.io/router.middlewares: shop-limit@kubernetescrd}}
spec: {rules: [{host: shop.test, http: {paths: [{path: /cart, pathType: Exact}, {path: /pay, pathType: Prefix}]}}]}
END
imports traefik resources.yml ingress.yml
is "each path of an Ingress is a router" \
	"$(passes '- GET /cart ::1 shop.test' '- GET /cart/1 ::1 shop.test' '- GET /pay/1 ::1 shop.test')" "4 20 4"

cat >hosts.yml <<'END'
http:
  routers:
    shop: {rule: 'Host(`Shop.test`) || HostRegexp(`^(www\.)?(a|b)\.test$`)', middlewares: [two]}
    tenants: {rule: 'HostRegexp(`^.+\.app\.test$`)', middlewares: [each]}
    free: {rule: 'Host(`free.app.test`)', priority: 99}
    all: {rule: 'Path(`/all`)', middlewares: [all]}
  middlewares:
    two: {rateLimit: {average: 1, burst: 2}}
    each: {rateLimit: {average: 1, burst: 3, sourceCriterion: {requestHost: true}}}
    all: {rateLimit: {average: 1, burst: 4, sourceCriterion: {requestHeaderName: (all requests)}}}
END
imports traefik hosts.yml
is "hosts that a wildcard spells exactly need no note" "$(grep -c . <<<"$stderr")" 1
noted "a host's spellings do, if the log is not known" "hosts.yml:9: Traefik counts each spelling and port of a host apart"
is "a router has one counter for all its hosts" \
	"$(passes '- GET / ::1 shop.test' '- GET / ::1 www.b.test' '- GET / ::2 a.test' '- GET / ::3 c.test')" "2 0 2 20"
is "requestHost counts each host apart" \
	"$(passes '- GET / ::1 x.app.test' '- GET / ::2 x.app.test' '- GET / ::1 y.app.test' '- GET / ::1 free.app.test')" "3 0 3 20"
is "a header that no request can have counts all together" "$(passes '- GET /all ::1 x.test' '- GET /all ::2 y.test')" "4 0"
imports traefik hosts.yml --host x.app.test
is "--host keeps one host's limits" "$(grep -c 'algorithm: traefik' now.yaml) $(passes '- GET / ::1 x.app.test')" "1 3"
sed -i 's/\^\.+/^[a-z]+/' hosts.yml
imports traefik hosts.yml
noted "a narrower pattern is noted" "to be all of *.app.test"

mkdir -p folder/inner
echo 'http: {middlewares: {limit: {rateLimit: {average: 1, burst: 2}}}}' >folder/a.yml
sed 's/burst: 2/burst: 9/' folder/a.yml >folder/b.yml
echo 'http: {routers: {a: {rule: Path(`/a`), middlewares: [limit]}}}' >folder/inner/routers.yml
imports traefik folder
is "folders in the folder are read, and the first definition holds" "$(passes '- GET /a' '- GET /')" "2 20"
cat >mounted.yml <<'END'
services:
  proxy:
    image: traefik:v3.7
    command: --providers.file.directory=/rules --providers.docker.exposedByDefault=false
    volumes: [./folder:/rules:ro]
  app:
    labels:
      traefik.enable: true
      traefik.http.routers.b.rule: Path(`/b`)
      traefik.http.routers.b.middlewares: limit
      traefik.http.routers.c.rule: Path(`/c`)
      traefik.http.routers.c.middlewares: limit@file
      traefik.http.middlewares.limit.ratelimit.average: 1
  off: {labels: [traefik.http.routers.d.rule=Path(`/d`), traefik.http.routers.d.middlewares=limit]}
END
imports traefik mounted.yml
is "mounted files are read, providers have their own names, and a container must be enabled" \
	"$(passes '- GET /a' '- GET /b' '- GET /c' '- GET /d')" "2 1 2 20"

echo 'http: {routers: {a: {middlewares: [b]}}, middlewares: {b: {chain: {middlewares: [b]}}}}' >loop.yml
refused "a chain that holds itself is refused" "loop.yml:1: this list has over 1000" import traefik loop.yml
echo "http: {routers: {a: {rule: 'Path(/a)'}}}" >rule.yml
refused "a broken rule is refused" "rule.yml:1: this rule cannot be read" import traefik rule.yml
finish
