#!/usr/bin/env bash
# Gives the regexes of Envoy's exports to RE2, the library with which Envoy loads and matches them.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

if ! pkg-config --exists re2; then
	skip "RE2" "libre2-dev is absent"
	finish
fi
read -ra flags < <(pkg-config --cflags --libs re2)
step "the matcher builds" c++ -o re2_match "$RATEFIT_SOURCE/tests/live/re2_match.cc" "${flags[@]}"

# exports KEY VALUE: exports a limit on one route, and sets $regex and $allowed, the most that Envoy lets its size be.
exports() {
	echo "{routes: {r: {$1: '$2'}}, limits: [{rate: 1/s, routes: [r], missing: unlimited}]}" >policy.yaml
	run ratefit export envoy --policy policy.yaml
	regex=$(grep -oP "regex: \{regex: (['\"]?)\K.*?(?=\1(, google_re2.*)?\}\}\}\$)" <<<"$stdout")
	allowed=$(grep -oP 'max_program_size: \K\d+' <<<"$stdout" || echo 100)
}

# matches KEY VALUE TEXT...
matches() {
	exports "$1" "$2"
	./re2_match "${@:3}" <<<"$regex" | cut -d ' ' -f 2-
}

is "a wildcard stays out of the query" "$(matches path '/v1/*/search' /v1/a/search '/v1/a/search?q=1' \
	'/v1/charges?x=/search' /v1/a/searchx)" "1 1 0 0"
is "so does a parameter" "$(matches path '/u/{id}/keys' '/u/1/keys?a=/b' '/u/1?x/keys' /u/1/2/keys)" "1 0 0"
is "a regex with no anchors" "$(matches regex 'admin' /x/admin/y '/admin?q' '/x?admin')" "1 1 0"
is "classes that hold a question mark" "$(matches regex '^/a\S+[!-@]\W$' '/ab1-?q' '/a?1-' '/ab?-' '/ab1?')" "1 0 0 0"
is "an end in brackets, in any case" "$(matches regex '(?i)^/api(/|$)' '/API?q' /api/x /apix '/b?/api')" "1 1 0 0"
is "a question mark is in no path" "$(matches regex '^/a\?b|^/c$' '/a?b' '/c?d')" "0 1"

largest=0
while read -r key value; do
	exports "$key" "$value"
	size=$(./re2_match <<<"$regex")
	largest=$((size > largest ? size : largest))
	is "$value loads" "$((${#regex} > 0 && size > 0 && size <= allowed))" 1
done <<'END'
path /v1/orgs/{org}/projects/{project}/environments/{env}/deployments/{id}/logs
path /{a}/{b}/{c}/{d}/{e}/{f}/{g}/{h}/{i}/{j}/{k}/{l}
regex ^/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/\w{2,40}$
regex (?i)\.(png|jpe?g|svg|css|js|woff2?|ico|webp|map|txt|xml)$
regex ^/\pL+/[[:alpha:]é]{3}/\Qa.b\E
END
is "some of those are over the default size" "$((largest > 100))" 1
exports path '/v1/users/{id}/keys'
is "a usual path needs no more than the default" "$allowed" 100

while read -r value; do
	exports regex "$value"
	is "RE2 refuses $value, and the export says so" \
		"$(./re2_match <<<"$value") $(grep -c "it is left out: envoy has no .* in a regex" <<<"$stderr")" "-1 1"
done <<'END'
/a\hb
/a\Rb
/a\Z
/a\Kb
/(?!x)
/(?<=a)b
/(?>a)
/(a)\1
/a++
/a{2}+
/a{1001}
/(a{40}){40}
(?x)/a
/(?#c)a
/(?|a|b)
/[\h]
/\e
END
finish
