#!/usr/bin/env bash
# Imports Traefik's routers and middlewares, from files, labels and Kubernetes resources.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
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
is "a chain applies both limits, and inFlightReq counts by host" "$(passes 'a GET /' 'b GET /')" "6 2"
is "the longer rule wins; rateLimit counts by address" \
	"$(passes 'a GET /find' 'b GET /search/x' 'c HEAD /find')" "1 0 6"
is "a priority beats a longer rule, and requests with no key share a bucket" \
	"$(passes 'a GET /find 10.0.0.1' '- GET /' '- GET / 192.0.2.2')" "20 6 0"
has "a period is read as a Go duration" "$(<now.yaml)" "rate: 100/70s"
has "the key's header is named as it is logged" "$(<now.yaml)" "caller: request_X-Api-Key"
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
echo '{kind: Ingress, metadata: {annotations: {traefik.ingress.kubernetes.io/router.middlewares: a-limit}}}' \
	>ingress.yml
imports traefik compose.yml ingress.yml
noted "an Ingress is noted" "ingress.yml:1: an Ingress is not read as a router"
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
echo 'http: {routers: {a: {middlewares: [b]}}, middlewares: {b: {chain: {middlewares: [b]}}}}' >loop.yml
refused "a chain that holds itself is refused" "loop.yml:1: this router has over 1000" import traefik loop.yml
echo "http: {routers: {a: {rule: 'Path(/a)'}}}" >rule.yml
refused "a broken rule is refused" "rule.yml:1: this rule cannot be read" import traefik rule.yml
finish
