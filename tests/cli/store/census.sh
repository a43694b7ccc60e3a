#!/usr/bin/env bash
# `why` reads only one customer's blocks of a store, and says just what it says of the logs.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# lines DAY: 8,500 nginx lines. `small` sends 6 of the first, `many` has 12 agents, and 130 others fill it.
# `small` moves to pro on the 4th, and `user-9` has a plan that the policy lacks.
lines() {
	awk -v day="$1" 'BEGIN {
		srand(day)
		for (n = 0; n < 8500; n++) {
			t = int(n / 50) + (n > 6000) * 30000
			user = n >= 20 && n < 26 ? "small" : n % 9 && n < 7000 ? "user-" int(rand() * rand() * 130) : "many"
			agent = user == "many" ? "app/" n % 108 : "sdk"
			printf "192.0.2.1 - %s [%02d/Nov/2026:%02d:%02d:%02d +0000] ", user, day, t / 3600, t / 60 % 60, t % 60
			printf "\"GET /v1/%d/%d?q=%d HTTP/1.1\" %d 9 \"-\" \"%s\"", rand() * 1e9, rand() * 1e9, rand() * 1e9,
				n % 23 ? 200 : 429, agent
			plan = user == "user-9" ? "gone" : user == "small" && day == 4 ? "pro" : "free"
			printf " plan=%s org=%s\n", plan, user == "small" || user == "user-100" ? "acme" : "others"
		}
	}'
}
# sql STORE STATEMENT
sql() {
	python3 -ISc 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2]).fetchone() or [])' "$@"
}
why() {
	ratefit why "$@" --json 2>/dev/null
}
# agree NAME STORE ARGUMENT...
agree() {
	same_output "$1" "$(why "${@:2}")" "$(why ./*.log "${@:3}")"
}

for day in 2 3 4; do lines $day >day$day.log; done
limit='algorithm: token-bucket, rate: 1/min, burst: 2'
printf '%s\n' "tiers: {free: {limits: [{$limit}]}, pro: {limits: [{rate: 1/min, burst: 5}]}}" 'default_tier: free' >own.yaml
echo "limits: [{$limit, per: all}]" >shared.yaml
printf '%s\n' "limits: [{$limit}]" 'clients: [{agent: "app/*", model: immediate, attempts: 2}]' >agents.yaml
ratefit ingest ./*.log --db all.db --threads 1 >/dev/null

# Only a census can stand in for the last block of each day, which `small` is not in.
cp all.db holed.db
sql holed.db 'DELETE FROM block_data WHERE id IN (SELECT id FROM block_index WHERE requests < 1000)' >/dev/null
story=$(why holed.db --caller small --policy own.yaml)
has_values "the customer's figures, and everybody's" "$story" .requests 18 .refused 9 .input.requests 25500
has "a warning about another caller" "$story" shared-identity
has "and one about another's plan" "$story" gone
same_output "the same story as from the logs" "$story" "$(why ./*.log --caller small --policy own.yaml)"
refused "a shared limit needs everybody" "it is missing" why holed.db --caller small --policy shared.yaml

agree "a client that only others use" all.db --caller small --policy agents.yaml
agree "an org" all.db --caller ACME --policy own.yaml
agree "a span that cuts a log" all.db --caller small --policy own.yaml --until '2026-11-04 00:01'
agree "a filter" all.db --caller small --policy own.yaml --exclude caller=many

cp all.db changed.db
sql changed.db "UPDATE source_censuses SET data = substr(data, 1, 900) WHERE source = 1" >/dev/null
same_output "a damaged census" "$(why changed.db --caller small --policy own.yaml)" "$story"

sed -n '21,26s/:00:00:00 /:23:00:00 /p' day4.log >later
cat later >>day4.log
ratefit ingest day4.log --db all.db >/dev/null
agree "a log that has grown" all.db --caller small --policy own.yaml

cp all.db before.db
ratefit prune --db all.db --before '2026-11-02 00:01' >/dev/null
censuses='SELECT group_concat(source) FROM source_censuses'
is "a prune leaves no census of a log that has changed, as it names callers" "$(sql all.db "$censuses")" 2
has_values "and what is left is counted" "$(why all.db --caller small)" .requests 18 .input.requests 22506

# An older ratefit prunes a log and leaves its census.
sql all.db "INSERT INTO source_censuses VALUES $(sql before.db "SELECT printf('(1, %d, %s)', checksum, quote(data)) FROM source_censuses WHERE source = 1")" >/dev/null
has_values "such a census is not used" "$(why all.db --caller small)" .input.requests 22506
ratefit prune --db all.db --before 2026-11-01 >/dev/null
is "and the next prune drops it" "$(sql all.db "$censuses")" 2

finish
