#!/usr/bin/env bash
# Imports the annotations of Ingresses. nginx admits its burst and one more at once, and the burst is a rate times the
# multiplier. `passes` sends each request 20 times at once.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# ingress NAME HOST PATHS ANNOTATION...: prints an Ingress, whose first annotation is on its sixth line.
ingress() {
	printf -- '---\nkind: Ingress\nmetadata:\n  name: %s\n  annotations:\n' "$1"
	[ $# -eq 3 ] || printf '    nginx.ingress.kubernetes.io/%s\n' "${@:4}"
	echo "spec: {rules: [{host: '$2', http: {paths: [$3]}}]}"
}
root='{path: /, pathType: Prefix}'
cat >controller.yaml <<'END'
kind: List
items:
- kind: ConfigMap
  metadata: {name: ingress-nginx-controller}
  data:
    limit-req-status-code: "429"
    proxy-body-size: 8m
    log-format-upstream: '$remote_addr [$time_local] "$request" $status $host'
- {kind: Deployment, metadata: {name: ingress-nginx-controller}, spec: {replicas: 1}}
END

{
	ingress shop shop.example "$root" 'limit-rps: "1"' 'limit-whitelist: 10.0.0.0/8, 192.0.2.9' 'proxy-body-size: 1m'
	ingress api shop.example '{path: /api, pathType: Prefix}, {path: /login, pathType: Exact}' 'limit-rpm: "2"' \
		'limit-burst-multiplier: "1"' 'enable-cors: "true"' 'server-alias: alias.example'
	ingress files shop.example '{path: /static, pathType: ImplementationSpecific}'
	ingress moved shop.example '{path: /old, pathType: Prefix}' 'permanent-redirect: https://example.org'
	ingress tenants '*.example' "$root" 'limit-connections: "4"'
} >ingresses.yaml
imports ingress-nginx ingresses.yaml controller.yaml
nothing_noted "with the controller's resources, nothing is in doubt"
on_shop() {
	passes "${@/%/ shop.example}"
}
is "the default multiplier is 5, and listed networks are spared" \
	"$(on_shop '- GET / 192.0.2.1' '- GET / 10.1.1.1' '- GET / 192.0.2.9')" "6 20 20"
is "an Ingress has one counter for all its paths, apart from another's" \
	"$(on_shop '- GET /api 192.0.2.1' '- GET /login 192.0.2.1' '- GET /api/x 192.0.2.2' '- GET / 192.0.2.1')" "3 0 3 6"
is "Prefix takes segments, Exact one path, and ImplementationSpecific any ending" \
	"$(on_shop '- GET /apix 192.0.2.1' '- GET /login/ 192.0.2.2' '- GET /statics 192.0.2.3')" "6 6 20"
is "preflights and redirects are answered first" "$(on_shop '- OPTIONS /api 192.0.2.1' '- GET /old 192.0.2.1')" "20 20"
is "an alias, a wildcard and any other host" "$(passes '- GET / 192.0.2.1 alias.example' \
	'- GET / 192.0.2.1 a.example' '- GET / 192.0.2.1 example.org')" "6 4 20"
has "a rate has the ConfigMap's status" "$(grep shop_rps now.yaml)" "status: 429, retry_after: false"
has "and a cap the default" "$(grep tenants_connections now.yaml)" "status: 503"
# shellcheck disable=SC2016
has "the log's format is the ConfigMap's" "$(grep log_format now.yaml)" '$status $host'
sed -i 's/replicas: 1/replicas: 3/' controller.yaml
imports ingress-nginx ingresses.yaml controller.yaml
has "each replica counts for itself" "$(grep -A1 ^deployment now.yaml)" "replicas: 3"

{
	ingress old '' '{path: /v1, pathType: Prefix}' 'limit-rps: "1"' 'configuration-snippet: "return 403;"' 'novelty: "on"' \
		'limit-rate: "100"' 'auth-url: http://auth'
	ingress new '' '{path: /v1, pathType: Prefix}' 'limit-rps: "2"'
	ingress regex '' "{path: '/u/[0-9]+', pathType: ImplementationSpecific}" 'use-regex: "true"' 'limit-rps: "3"'
	ingress canary '' "$root" 'canary: "true"' 'limit-rps: "1"'
} >odd.yaml
imports ingress-nginx odd.yaml
is "the older Ingress keeps a path, and one regex makes all paths regexes in any case" \
	"$(passes '- GET /v1/a' '- GET /V1x 192.0.2.2' '- GET /u/17/x' '- GET /')" "6 6 16 20"
noted "a snippet is noted" "odd.yaml:7: ratefit does not know \`configuration-snippet\`"
noted "and an unknown annotation" "odd.yaml:8: ratefit does not know \`novelty\`"
lacks "but not one that acts after the limits" "$stderr" auth-url
has "a bound on bandwidth is a remark" "$(sed -n '/^# Remarks/,$p' now.yaml)" "odd.yaml:9: limit-rate is left out"
noted "a canary's limit is not applied" "a canary's requests meet the limits of its main Ingress"
noted "the ConfigMap is asked for" "without the controller's ConfigMap"
noted "and the replicas" "each pod of the controller counts for itself"
# The first line's 503 is the backend's, and the second the limit's.
printf '192.0.2.1 - - [05/Mar/2026:10:00:0%s +0000] "GET /v1 HTTP/1.1" 503 9 "-" "c" 90 0.001 [default-api-80] [] %s\n' \
	1 '10.1.1.1:80 9 0.001 503 a1' 2 '- - - - a2' >access.log
is "only the limit's own 503 is a refusal" \
	"$(ratefit audit access.log --policy now.yaml --json 2>/dev/null | jq .refusals.logged_refused)" 1

ingress both api.example "$root" 'limit-rps: "2"' 'limit-rpm: "120"' 'limit-connections: "9"' \
	'limit-burst-multiplier: "3"' 'limit-allowlist: 10.0.0.0/8' >both.yaml
imports ingress-nginx both.yaml
ratefit export ingress-nginx --policy now.yaml >exported.yaml 2>/dev/null
is "an import exports as the same annotations" "$(grep -oP 'io/limit-\K.*' exported.yaml | sort | paste -sd ' ')" \
	'burst-multiplier: "3" connections: "9" rpm: "120" rps: "2" whitelist: "10.0.0.0/8"'
imports ingress-nginx exported.yaml
is "and that imports again" "$(passes '- GET /' '- GET / 10.0.0.1')" "7 20"

ingress bad '' "$root" 'limit-rps: "1.5"' >bad.yaml
refused "a rate is a whole number" "bad.yaml:6: limit-rps must be a whole number" import ingress-nginx bad.yaml
ingress bad '' "$root" 'limit-rps: "1"' 'limit-whitelist: office' >bad.yaml
refused "a network is checked" "bad.yaml:7: 'office' is no address" import ingress-nginx bad.yaml
ingress snippet '' "$root" 'server-snippet: "limit_req zone=a;"' >snippet.yaml
refused "limits that are only in a snippet" "the output of \`nginx -T\`" import ingress-nginx snippet.yaml
for gateway in nginx envoy envoy-gateway; do
	refused "$gateway points to the right importer" "try: ratefit import ingress-nginx" import "$gateway" both.yaml
done

ingress api '' '{path: /v1, pathType: Prefix}, {path: /auth, pathType: Prefix}' 'limit-rps: "2"' >two.yaml
has "a route of two paths is named after both" "$(ratefit import ingress-nginx two.yaml 2>/dev/null)" "auth_and_v1: {path:"
finish
