# shellcheck shell=bash disable=SC2034
# Inputs with invented secrets in every place that can hold one.

# These are secrets by their shape, in any field.
shaped_keys=(
	sk_live_invented0stripe0key0001 sk-proj-invented-openai-key-0002 ghp_Invented0GitHub0Token0003
	AKIAINVENTEDAWS00004 xoxb-1111-2222-inventedslack0005 00112233445566778899aabbccdd0006
	123e4567-e89b-42d3-a456-426614170007 qZv7/Kx9+WmJ2pTf/Hn4bYc8Rd0008= qZvKxWmJpTfHnbYcRdGsLwXe
)
# These are secrets only because they come from a field that holds keys.
plain_keys=(open-sesame-said-ali correct-horse-battery swordfish-on-fridays)

jwt=eyJhbGciOiJub25lIn0.eyJzdWIiOiJpbnZlbnRlZCJ9.aW52ZW50ZWQtc2lnbmF0dXJl
# No store keeps the secrets of these paths.
credential_paths=(
	/v1/keys/sk_live_inventedinapath "/v1/verify/$jwt" '/v1/callback#access_token=in-a-fragment'
	/v1/items%3Fapi_key=after-an-escape '/v1/items&api_key=after-an-ampersand' '/v1/items;token=after-a-semicolon'
	'/v1/items?api_key=inside-a-query'
)
credentials=(inventedinapath "${jwt: -20}" in-a-fragment after-an-escape after-an-ampersand
	after-a-semicolon inside-a-query)
webhook_token=wXqJzKvBnMfGhTpYcLdRsWkZ
org_key=Org7qZv9Kx2WmJ4pTf8Hn6bY agent_key=sk_test_inventedinanagent team_key=team-secret-passphrase
file_key=ghp_InventedInAFileName01 row_key=first-row-passphrase

readable_callers=(acme key-17 jane.doe@example.com 203.0.113.200)
readable_path=/blog/how-to-set-rate-limits

# write_canary_log FIELD CALLER...: two days of bursts, of which the gateway refused the ends.
write_canary_log() {
	jq -nc --arg field "$1" --arg org $org_key --arg agent "bot/1.0 (key $agent_key)" --arg team $team_key \
		--arg paths "${credential_paths[*]} /hooks/$webhook_token $readable_path" '
		($paths | split(" ")) as $paths | $ARGS.positional | to_entries[] | .key as $n | .value as $caller |
		range(2) as $day | range(45) as $i | ($paths[($i + $n) % ($paths | length)]) as $path |
		{time: (1762164000 + $day * 86400 + $n * 100 + $i / 8), ($field): $caller, ip: "192.0.2.\($n)",
		 method: "GET", path: $path, status: (if $i >= 20 then 429 else 200 end),
		 duration_ms: (if $i % 9 == 0 then 900 else 5 end),
		 org: $org, user_agent: $agent, team_token: $team}' --args "${@:2}"
}

# write_canary_policy KEY...: it names the keys in every section that takes callers.
write_canary_policy() {
	local keys=("$@" "$@" "$@")
	cat <<END
input: {fields: {team: team_token}}
routes: {hook: {path: /hooks/$webhook_token}}
limits:
  - {algorithm: token-bucket, rate: 1/s, burst: 9, exempt: ["${keys[0]}"]}
  - {algorithm: fixed-window, rate: 3/min, routes: [hook], only: ["${keys[1]}", acme]}
tiers:
  free: {limits: [token-bucket rate=1/min burst=5]}
  pro: {limits: [token-bucket rate=2/min burst=8]}
default_tier: free
callers: {acme: pro, $(printf '"%s": {tier: pro, org: '$org_key'}, ' "$@")}
overrides: {acme: {limits: [gcra rate=1/min]}, $(printf '"%s": {limits: [gcra rate=1/min]}, ' "$@")}
exempt: ["${keys[2]}"]
clients: [{caller: ["${keys[3]}"], model: none}]
targets: {excused: {"${keys[4]}": "was ${keys[5]}"}}
END
}

# write_canary FOLDER FIELD KEY...: FOLDER/logs, with a stray list of customers in it, and FOLDER/limits.yaml.
write_canary() {
	mkdir -p "$1/logs"
	write_canary_log "$2" "${@:3}" "${readable_callers[@]}" >"$1/logs/access.json"
	echo "not JSON $3" >>"$1/logs/access.json"
	printf '%s,pro\n' $row_key "${@:3}" >"$1/logs/customers.csv"
	printf '%s,user\n' "${shaped_keys[@]}" >"$1/logs/$file_key.csv"
	write_canary_policy "${@:3}" >"$1/limits.yaml"
}
