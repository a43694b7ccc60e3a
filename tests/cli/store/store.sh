#!/usr/bin/env bash
# A store gives what its logs give, and takes each line once.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# lines FIRST COUNT: nginx lines over three days. Stamps tie often, and the order of ties decides what is refused.
lines() {
	awk -v first="$1" -v count="$2" 'BEGIN {
		for (n = first; n < first + count; n++) {
			t = int(n / 40) * 300
			method = n % 3 ? "GET" : "POST"
			status = n % 97 ? 200 : 429
			printf "192.0.2.%d - user-%d ", n % 7, n * n % 11
			printf "[%02d/Nov/2026:%02d:%02d:00 +0000] ", 2 + int(t / 86400), t / 3600 % 24, t / 60 % 60
			printf "\"%s /v1/items/%d?page=%d HTTP/1.1\" %d 9 \"-\" \"sdk\"\n",
				method, n % 50, n % 4, status
		}
	}'
}

cat >limits.yaml <<'YAML'
routes: {writes: {method: POST}}
tiers: {all: {limits: [{algorithm: token-bucket, rate: 1/min, burst: 9, cost: {writes: 4}}]}}
default_tier: all
YAML

# A command that fails gives no result.
json() {
	ratefit "$@" --json >result.json 2>/dev/null && jq -cS . result.json
}

added() {
	json ingest "$@" | jq .added
}

# same NAME LOGS STORE [OPTION...]
same() {
	local name=$1 logs=$2 store=$3
	shift 3
	same_output "$name: audit" "$(json audit "$store" "$@")" "$(json audit "$logs" "$@")"
	same_output "$name: simulate" "$(json simulate "$store" --policy limits.yaml "$@")" \
		"$(json simulate "$logs" --policy limits.yaml "$@")"
}

mkdir logs
lines 0 20020 >logs/a.log
{ lines 20020 9980 && echo "broken"; } >logs/b.log
is "a first ingest takes everything" "$(added logs --db t.db)" 30000
same "the store and its logs" logs t.db
same "a span" logs t.db --since '2026-11-02 13:00' --until 2026-11-04
same "masked" logs t.db --mask-callers
same "on five threads, spilling" logs t.db --threads 5 --memory 1M
same "in another zone" logs t.db --timezone Asia/Tokyo

before=$(cksum <t.db)
is "again" "$(added logs --db t.db)" 0
gzip <logs/a.log >renamed.gz
is "renamed and gzipped" "$(added renamed.gz --db t.db)" 0
is "through a pipe" "$(added - --db t.db <logs/b.log)" 0
head -n 5000 logs/a.log >earlier.log
is "an earlier copy" "$(added earlier.log --db t.db)" 0
is "none of which changed the file" "$(cksum <t.db)" "$before"

lines 30000 500 >>logs/b.log
is "a grown log adds its new lines" "$(added logs --db t.db)" 500
same "grown" logs t.db
lines 30500 2 >two.log
head -c 30 two.log >>logs/b.log
is "half a line is no request" "$(added logs --db t.db)" 0
tail -c +31 two.log | head -c -4 >>logs/b.log
is "the rest of it is one, as is a last line that lacks only its end" "$(added logs --db t.db)" 2
tail -c 4 two.log >>logs/b.log
is "which is not taken twice" "$(added logs --db t.db)" 0
same "after half-written lines" logs t.db
sed -n '2p;2p' two.log >>logs/b.log
is "equal lines are not merged" "$(added logs --db t.db)" 2
{ head -n 100 logs/a.log && lines 40000 10; } >logs/twin.log
is "a log that only begins like another adds the rest" "$(added logs --db t.db)" 10
same "with a twin" logs t.db

refused "another mapping is refused, and named" "cannot read it again with --field caller=remote_addr" \
	audit t.db --field caller=remote_addr
has "with the cheaper remedy" "$stderr" "into this store again"
refused "by ingest too" "t.db: " ingest logs --db t.db --field caller=remote_addr
run ratefit audit t.db --refused-status 503
has "so is another rule for refusals" "$stderr" "without --refused-status"
is "a mapping that it has is fine" "$(json audit t.db --field address=remote_addr | jq .caller_count)" 6
run ratefit audit logs t.db
has "a store beside logs" "$status $stderr" "t.db: a store must be the only input"
run ratefit ingest t.db --db other.db
has "a store is no log" "$stderr" "this is a store"
run ratefit ingest logs --db t.db --since 2026-11-03
has "ingest takes no span" "$stderr" "takes each log whole"
run ratefit ingest logs --db t.db --mask-callers
has "masked and clear do not mix" "$stderr" "are not masked"

ratefit ingest logs --db masked.db --mask-callers >/dev/null 2>&1
is "a masked store reads as masked logs do" \
	"$(json audit masked.db | jq -c .callers)" "$(json audit logs --mask-callers | jq -c .callers)"

printf 'time,caller,shop,zone\n1793577600,a,s1,z1\n' >one.csv
printf 'time,caller,zone\n1793577601,a,z2\n' >two.csv
ratefit ingest one.csv --db own.db --field area=shop --field region=zone >/dev/null 2>&1
ratefit ingest two.csv --db own.db --field region=zone >/dev/null 2>&1
is "the user's own fields are matched by name" \
	"$(json query own.db 'SELECT area, region FROM requests' | jq -c .rows)" \
	'[{"area":"s1","region":"z1"},{"area":null,"region":"z2"}]'
printf 'time,caller\n2026-11-02 09:00:00,a\n' >local.csv
ratefit ingest local.csv --db local.db --timezone Europe/Paris >/dev/null 2>&1
is "stamps with no zone keep the one they were read in" \
	"$(json audit local.db | jq -r .input.first)" 2026-11-02T08:00:00Z
run ratefit audit local.db --timezone Asia/Tokyo
has "and cannot be moved" "$stderr" "with --timezone 'Europe/Paris'"

size=$(wc -c <t.db)
is "prune drops what came before" "$(json prune t.db --before '2026-11-04 01:00' | jq .dropped)" $((49 * 12 * 40))
is "and shrinks the file" "$(($(wc -c <t.db) < size))" 1
is "what is left is what --since gives" "$(json simulate t.db --policy limits.yaml)" \
	"$(json simulate logs --policy limits.yaml --since '2026-11-04 01:00')"
is "pruned logs are still known" "$(added logs --db t.db)" 0
lines 50000 3 >>logs/a.log
is "and can still grow" "$(added logs --db t.db)" 3
ratefit prune --db t.db --before 2026-12 >/dev/null
run ratefit audit t.db
has "an emptied store says so" "$stderr" "holds no requests"

ratefit ingest logs --db logs/inside.db >/dev/null 2>&1
is "a store in the logs' folder is passed over" "$(added logs --db logs/inside.db)" 0

needs_shared
ratefit ingest "$TRACES"/erddap-2024-05 --db erddap.db >/dev/null 2>&1
same "ERDDAP" "$TRACES"/erddap-2024-05 erddap.db
for recording in nginx-conn traefik-rate haproxy-rate caddy-plain; do
	ratefit ingest "$SHARED/data/recordings/$recording/access.log" --db "$recording.db" >/dev/null 2>&1
	same "$recording" "$SHARED/data/recordings/$recording/access.log" "$recording.db"
done
printf 'time,caller\n1793577600,a\nnever,b\n1793577601,a\n1793577602,a\n' >flawed.csv
run ratefit ingest flawed.csv --db loud.db
has "ingest warns of what it could not read" "$stderr" "could not be read"
has "and says how it read the rest" "$stdout" "time=time"
run ratefit ingest flawed.csv --db quiet.db --quiet
is "with --quiet it adds them, and does not warn" "$status [$stderr] $(grep -o '^Added 3' <<<"$stdout")" "0 [] Added 3"
lacks "nor say how it read them" "$stdout" time=time
is "whose JSON keeps all" "$(json ingest flawed.csv --db quiet-json.db --quiet | jq .input.unreadable)" 1
finish
