#!/usr/bin/env bash
# Logs that are rotated or read with other options never count twice, and what version 1.0 damaged is made whole.
# tests/live/rotation.sh has the races.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# lines FIRST LAST
lines() {
	awk -v first="$1" -v last="$2" 'BEGIN {
		for (n = first; n <= last; n++) {
			printf "192.0.2.%d - key-%d ", n % 7, n * n % 41
			printf "[02/Nov/2026:%02d:%02d:%02d +0000] ", n / 3600, n / 60 % 60, n % 60
			printf "\"GET /v1/items/%d HTTP/1.1\" 200 5 \"-\" \"sdk\" %d\n", n, 20 + n % 90
		}
	}'
}

json() {
	ratefit "$@" --json 2>/dev/null
}

# The outcome of each file, and what the store then holds.
ingest() {
	json ingest "$@" | jq -r '[.files[].outcome, .store.requests] | join(" ")'
}

figures() {
	json audit "$@" | jq -c '[.input.requests, .overall, .callers]'
}

mkdir logs
lines 0 299 >logs/access.log.2
lines 300 799 >logs/access.log.1
lines 800 1399 >logs/access.log

# Version 1.0 made these while access.log, of which it had 400 lines, was rotated. They are never made again.
# In `mixed` the new file's facts lie over the old one's blocks, in `emptied` an empty file's, and in `orphans` none.
for damage in mixed emptied orphans; do
	zcat "$DATA/store/version-1-$damage.db.gz" >"$damage.db"
done
run ratefit audit orphans.db --json
is "a store with blocks of no log opens" "$status $(jq -r '.input.warnings[0].code' <<<"$stdout")" "0 damaged-store"
dropped="400 requests from 2026-11-02 00:05 to 2026-11-02 00:11 (UTC) belonged to no log, and were dropped"
has "and says what it dropped" "$stderr" "$dropped"
has "so does a query" "$(ratefit query orphans.db days --json 2>&1)" "$dropped"
has "and the ingest that mends it" "$(ratefit ingest logs --db orphans.db 2>&1)" "$dropped"
is "a store with another file's facts keeps its requests" "$(json audit emptied.db | jq .input.requests)" 700
for damage in mixed emptied orphans; do
	is "$damage: whole after an ingest" \
		"$(ingest logs --db $damage.db | grep -o '[0-9]*$') $(figures $damage.db)" "1400 $(figures logs)"
	is "$damage: and nothing is new after that" "$(ingest logs --db $damage.db)" "known known known 1400"
	lacks "$damage: nor damaged" "$(ratefit audit $damage.db 2>&1)" damaged
done

zcat "$DATA/store/version-1-emptied.db.gz" >old.db
lines 200 999 >export.log
is "an export is compared with what version 1.0 stored" "$(ingest export.log --db old.db)" "new 1000"

zcat "$DATA/store/version-1-emptied.db.gz" >old.db
has "a store with another file's facts says so" "$(ratefit audit old.db 2>&1)" "it may lack requests or hold them twice"

lines 0 499 >access.log
is "a first reading" "$(ingest access.log --db t.db)" "new 500"
is "a new store is for its owner alone" "$(stat -c %a t.db)" 600
is "a name that a rotation took away is left for the next run" "$(ingest access.log access.log.1 --db t.db)" "known 500"
has "but not one that was mistyped" "$(ratefit ingest access.log acess.log --db t.db 2>&1)" "acess.log: cannot open it"
: >empty.log
is "a log that was just rotated is no error" "$(ingest empty.log --db t.db)" "skipped 500"
printf 'hunter2passphrase,x\n1,2\n' >stray.csv
ratefit ingest access.log stray.csv --db t.db >/dev/null 2>&1
is "a store keeps the name of a skipped file, and not its first row" \
	"$(grep -ac stray.csv t.db) $(grep -ac hunter2 t.db)" "1 0"
lines 500 1999 >>access.log
timed=(--field duration=extra1:ms --field caller=remote_addr)
is "a grown log with other fields is read anew" "$(ingest access.log --db t.db "${timed[@]}")" "reread 2000"
is "in place of the old reading" "$(figures t.db)" "$(figures access.log "${timed[@]}")"
lines 2000 2099 >>access.log
run ratefit ingest access.log --db t.db
has "options that were only forgotten replace nothing" "$status $stderr" "2 ratefit: t.db: access.log was ingested with"
is "with them it grows" "$(ingest access.log --db t.db "${timed[@]}")" "grown 2100"
run ratefit ingest access.log --db t.db --regex '^\S+1 - (?<caller>\S+) \[(?<time>[^]]+)\]'
has "nor does a reading that loses requests" "$status $stderr" \
	"these options find 300 requests in it, and the store has read 2,100"
ratefit prune t.db --before '2026-11-02 00:10' >/dev/null
is "a log that has not grown is read anew too, less what was pruned" \
	"$(ingest access.log --db t.db --field caller=remote_user)" "reread $((2100 - 601))"

# The first lines name their time in another field, so the other options find another first request.
awk 'BEGIN {
	for (n = 0; n < 2000; n++) {
		time_field = n % 2 ? "time" : "at"
		printf "{\"%s\":%d,\"user\":\"k%d\",\"path\":\"/%d\"}\n", time_field, 1793577600 + n, n % 9, n
	}
}' >all.json
head -n 1000 all.json >grown.json
is "half of a log is unreadable" "$(ingest grown.json --db fields.db)" "new 500"
is "until the fields are named" "$(ingest all.json --db fields.db --field 'time=time|at')" "reread 2000"

lines 0 999 >first.log
lines 600 1999 >second.log
ratefit ingest first.log --db exports.db >/dev/null 2>&1
is "exports overlap whatever their options" "$(ingest second.log --db exports.db --field caller=remote_addr)" "new 2000"
is "the store knows their copies" \
	"$(json query exports.db 'SELECT requests, duplicates, kept FROM sources' | jq -c '.rows[1]')" \
	'{"requests":1400,"duplicates":400,"kept":1000}'

run ratefit ingest second.log --db exports.db "${timed[@]}"
has "a reading that moves the times of only one is refused" "$status $stderr" \
	"2 ratefit: second.log: read with these options"
is "and that of both is not" "$(ingest first.log second.log --db exports.db "${timed[@]}")" "reread reread 2000"

# gzip writes an archive over some time, and only then removes the log.
mkdir compressing
cp logs/access.log compressing/access.log.1
gzip <logs/access.log >whole.gz
head -c 1000 whole.gz >compressing/access.log.1.gz
for part in $(seq 0 29); do
	tail -c +$((1001 + part * 100)) whole.gz | head -c 100
	sleep 0.01
done | cat - <(tail -c +4001 whole.gz) >>compressing/access.log.1.gz &
is "an archive that is being written is waited for" "$(json audit compressing | jq .input.requests)" 600
wait
finish
