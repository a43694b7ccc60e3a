#!/usr/bin/env bash
# A shadow shares nothing with the limits in force. tests/live proves it on the gateways that run here.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

policy=$DATA/gateway/live.yaml
for gateway in nginx haproxy envoy cloudflare; do
	ratefit export "$gateway" --policy "$policy" >"$gateway.real" 2>/dev/null
	ratefit export "$gateway" --policy "$policy" --shadow >"$gateway.shadow" 2>/dev/null
done

# shared GATEWAY REGEX: how many of the names that match are in the real export, and how many in the shadow too.
shared() {
	comm <(grep -oP "$2" "$1.real" | sort -u) <(grep -oP "$2" "$1.shadow" | sort -u) |
		awk '/^\t\t/ { both++ } !/^\t[^\t]/ { real++ } END { print (real ? "some" : "none"), both + 0 }'
}

is "nginx: the http block gets nothing that a server would inherit" \
	"$(grep -oE '^[a-z_]+' nginx.shadow | sort -u | paste -sd ' ')" \
	"geo limit_conn_zone limit_req_zone log_format map server upstream"
is "nginx: no zone or variable of an export in force" "$(shared nginx '_zone .* zone=\K\w+|^map \S+ \K\S+')" "some 0"
is "haproxy: no section, ACL, variable or slot" \
	"$(shared haproxy '^(back|front)end \S+|acl \S+|txn\.\w+|track-sc\d')" "some 0"
is "envoy: no filter name, statistic or runtime key" \
	"$(shared envoy 'name: envoy\S+|stat_prefix: \S+|runtime_key: [^,]+')" "some 0"
lacks "envoy: nothing can enforce it" "$(<envoy.shadow)" filter_enforced
is "cloudflare: it cannot replace the ruleset" \
	"$(jq -c keys cloudflare.real cloudflare.shadow | paste -sd ' ')" '["rules"] ["how_to_add","rules"]'

echo 'limits: [{rate: 1/s}, {algorithm: concurrency, max: 3}]' >capped.yaml
run ratefit export nginx --policy capped.yaml --shadow
has "nginx: what a shadow cannot measure is told" "$stderr" "it is left out: nginx answers a shadow's copies at once"
refused "nginx: its server is never public" "loopback" export nginx --policy capped.yaml --shadow --listen 0.0.0.0:8429

echo 'limits: [{rate: 1/s, dry_run: true}]' >dry.yaml
for gateway in nginx haproxy envoy cloudflare redis; do
	is "$gateway: a policy of dry runs is a shadow" "$(ratefit export "$gateway" --policy dry.yaml 2>/dev/null)" \
		"$(ratefit export "$gateway" --policy dry.yaml --shadow 2>/dev/null)"
done
for gateway in traefik kong ingress-nginx aws; do
	refused "$gateway: and refused, since it would replace the limits with none" "has no dry run" export \
		"$gateway" --policy dry.yaml
done

# Adding the shadow must not change what ratefit takes to be in force.
configuration() {
	echo "http { limit_req_zone \$http_x_api_key zone=api:1m rate=1r/m; limit_req zone=api burst=3 nodelay;
		server { $1
		location / { proxy_pass http://app; } } $2
	}"
}
imports nginx - < <(configuration "$(sed -n 's/^#> //p' nginx.shadow)" "$(<nginx.shadow)")
is "nginx: import finds the limits in force beside a shadow" \
	"$(passes 'a GET /' 'pro-near GET /') $(grep -c 'dry_run\|ratefit.shadow' now.yaml)" "4 4 0"

finish
