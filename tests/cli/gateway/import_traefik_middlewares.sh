#!/usr/bin/env bash
# Imports what stands before Traefik's limiters, and what its log lacks. Each answer was seen on Traefik 3.7.1.
# `passes` sends each request 20 times at once, so a figure is the tightest limit that applies, or 20 for none.
# shellcheck disable=SC2016 # backquotes and variables are the configuration's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# behind MIDDLEWARE [STATIC-KEYS]: imports a router with that middleware, and then a limit of three.
behind() {
	echo "{entryPoints: {web: {address: ':80'}}, accessLog: {format: json}}" >static.yml
	[[ ${2-} ]] && echo "{$2}" >static.yml
	cat >dynamic.yml <<END
http:
  routers: {a: {rule: "${rule:-PathPrefix(\`/\`)}", middlewares: [${order:-first, limit}], ${router-}}}
  middlewares:
    first: {$1}
    limit: {rateLimit: {average: 1, burst: 3, ${criterion:+sourceCriterion: $criterion}}}
END
	imports traefik static.yml dynamic.yml
}

behind 'headers: {accessControlAllowOriginList: [a], frameDeny: true}'
is "CORS preflights are answered first" "$(passes '- OPTIONS /' '- GET /')" "20 3"
noted "which are told by their method" "dynamic.yml:4: first answers CORS preflights"
order='limit, first' behind 'headers: {addVaryHeader: true}'
is "but not after the limit" "$(passes '- OPTIONS /')" 3
nothing_noted "where they need no note"
behind 'ipAllowList: {sourceRange: [10.0.0.0/8]}'
is "an ipAllowList answers other addresses" "$(passes '- GET / 10.0.0.1' '- GET /')" "3 20"
behind 'stripPrefix: {prefixes: [/a]}'
nothing_noted "a rewrite is harmless"
behind 'redirectRegex: {regex: "^https?://[^/]+/old/(.*)", replacement: "/new/$1"}'
is "redirectRegex answers its paths" "$(passes '- GET /old/1' '- GET /x/old/1')" "20 3"
nothing_noted "exactly"
rule='Host(`a.test`) || Host(`www.a.test`)' behind \
	'redirectRegex: {regex: "^(http|https)://(?:www\\.)?(.+)", replacement: "${1}://www.${2}"}'
is "and its hosts, unless the URL stays the same" "$(passes '- GET / ::1 a.test' '- GET / ::1 www.a.test')" "20 3"
order='strip, first, limit' behind $'redirectRegex: {regex: /old}}\n    strip: {addPrefix: {prefix: /a}'
noted "after a rewrite it is noted" "first may redirect requests before the limit"
behind 'redirectScheme: {scheme: https}'
has "redirectScheme leaves a plain entry point no limited request" "$stderr" "was found to meet it"
router='tls: {}' behind 'redirectScheme: {scheme: https}'
nothing_noted "but passes requests with TLS"
router='tls: null' behind 'redirectScheme: {scheme: https}'
is "a null turns no TLS on" "$status" 2
behind 'basicAuth: {users: [a]}'
noted "authentication is noted" "first turns requests away before the limit"
criterion='{requestHeaderName: X-User}' behind 'basicAuth: {users: [a], headerField: X-User}'
is "a limit by its user spares what it turns away" "$(passes 'a GET /' '- GET /')" "3 20"
order='limit, first' behind 'plugin: {mine: {}}'
noted "an unknown plugin is noted, even after the limit" 'does not know `mine`'
router='newKey: 1' behind 'compress: {}'
noted "an unknown key is noted" 'does not know `newKey`'
criterion='{requestHeaderName: X-Api-Key}' behind 'headers: {customRequestHeaders: {x-api-key: one}}'
is "a key that a middleware sets is one for all" "$(passes 'a GET /' 'b GET / ::1')" "3 0"
behind 'headers: {customResponseHeaders: {Retry-After: "7"}}'
has "a middleware can set Retry-After" "$(<now.yaml)" "retry_after: 7s"
behind 'errors: {status: [400-499], statusRewrites: {"429": 503}}'
has "an error page replaces the refusal" "$(<now.yaml)" "status: 503, retry_after: false"
behind 'inFlightReq: {amount: 0}'
noted "an amount of 0 is not taken for no limit" "it refuses every request"

criterion='{ipStrategy: {depth: 1}}' behind 'compress: {}'
is "X-Forwarded-For is dropped unless it is trusted" "$(passes '- GET /' '- GET / ::1')" "3 0"
behind 'compress: {}' "entryPoints: {web: {address: ':80', forwardedHeaders: {insecure: true}}}"
has "where it is, the default is still the peer" "$(<now.yaml)" "address: ClientAddr"
criterion='{ipStrategy: {excludedIPs: [10.0.0.0/8]}}' behind 'compress: {}' 'accessLog: {format: json}'
has "excludedIPs are the policy's proxies" "$(<now.yaml)" 'trusted_proxies: [10.0.0.0/8]'
behind 'compress: {}' 'accessLog: {format: json, filters: {statusCodes: [400-599]}}'
noted "a log's filters are noted" "static.yml:1: the limits count requests that these filters keep out"
router='observability: {accessLogs: false}' behind 'compress: {}'
noted "so is a router that is not logged" "dynamic.yml:2: these requests are limited but not logged"
router='service: api@internal' behind 'compress: {}'
noted "and one of Traefik's own services" "requests to api@internal are limited but not logged"

# on ENTRY-POINT...: how many of five requests on each pass now.yaml.
on() {
	local name
	for name in "$@"; do
		printf '{"StartUTC":"2027-01-01T00:00:00.00%sZ","ClientHost":"::1","RequestPath":"/","entryPointName":"%s"}\n' \
			1 "$name" 2 "$name" 3 "$name" 4 "$name" 5 "$name"
	done >access.log
	ratefit simulate access.log --policy now.yaml --decisions decisions.csv --quiet >/dev/null
	grep -c admitted decisions.csv
}
behind 'compress: {}' "entryPoints: {a: {address: ':1'}, b: {address: ':2'}}"
is "entry points share a router's counter" "$(on a b)" 3
behind 'compress: {}' "entryPoints: {a: {address: ':1'}, b: {address: ':2', http: {middlewares: [first@file]}}}"
is "unless one adds to the router" "$(on a b)" 6
behind 'compress: {}' "entryPoints: {a: {address: ':1', asDefault: true}, b: {address: ':2'}}"
is "a router is on the default entry points" "$(on a) $(on b)" "3 5"
behind 'compress: {}' "accessLog: {format: json, addInternals: true},
  entryPoints: {a: {address: ':1', http: {redirections: {entryPoint: {to: b}}}}, b: {address: ':2'}}"
is "an entry point's redirection comes first" "$(on a) $(on b)" "5 3"

criterion='{requestHost: true}' behind 'compress: {}' 'accessLog: {format: json}'
for host in a.test a.test a.test a.test a.test:8080 A.TEST; do
	echo '{"StartUTC":"2027-01-01T00:00:00.001Z","RequestPath":"/","RequestAddr":"'$host'","ClientHost":"::1"}'
done >access.log
is "requestHost counts each spelling and port apart" "$(ratefit simulate access.log --policy now.yaml --decisions decisions.csv --quiet >/dev/null
	grep -c admitted decisions.csv)" 5
order=limit behind 'rateLimit: {average: 9}' 'providers: {file: {filename: dynamic.yml}}'
has "a limit that no router uses is a remark" "$stderr" "note: dynamic.yml:4: no router uses first"
order=limit behind 'rateLimit: {average: 9}' 'providers: {file: {filename: dynamic.yml}, docker: {}}'
has "unless another provider may have routers" "$stderr" "warning: dynamic.yml:4: this limit is left out"

cat >layers.yml <<'END'
http:
  routers:
    parent: {rule: PathPrefix(`/p`), middlewares: [five]}
    child: {rule: Path(`/p/1`), parentRefs: [parent], middlewares: [two]}
    one: {rule: Path(`/1`), service: shared}
    two: {rule: Path(`/2`), service: shared}
    twin: {rule: Path(`/2`)}
  services: {shared: {middlewares: [two]}}
  middlewares: {two: {rateLimit: {average: 1, burst: 2}}, five: {rateLimit: {average: 1, burst: 5}}}
END
imports traefik layers.yml
is "a parent counts its children's requests" "$(passes '- GET /p/1' '- GET /p/2' '- GET /p/2 ::1')" "2 0 5"
is "routers share their service's counter" "$(passes '- GET /1' '- GET /2')" "2 0"
noted "routers of one priority are noted" "layers.yml:7: two and twin have one priority"
finish
