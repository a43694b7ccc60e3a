#!/usr/bin/env bash
# Whatever happens to a store or its writer, the result is the right one or an error.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# rows FIRST COUNT: requests that compress badly.
rows() {
	awk -v first="$1" -v count="$2" 'BEGIN {
		print "time,caller,path"
		for (n = first; n < first + count; n++)
			printf "%d,key-%d,/p%x/q%x/r%x\n", 1793577600 + n, n % 50, rand() * 1e9, rand() * 1e9, rand() \
				* 1e9
	}'
}

held() {
	ratefit query "$1" 'SELECT count(*) AS n FROM requests' --json | jq '.rows[0].n'
}

# poke FILE OFFSET OCTAL
poke() {
	printf '%b' "\\0$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

rows 0 300 >small.csv
rows 300 250000 >large.csv
ratefit ingest small.csv --db good.db >/dev/null

cp good.db t.db
run bash -c 'ulimit -f 300 && ratefit ingest large.csv --db t.db'
is "no room: an error" "$status" 2
has "that says what to check" "$stderr" "free space"
is "and the store is as it was" "$(held t.db) $(cksum <t.db)" "300 $(cksum <good.db)"

# The writer's input stays open, so it holds the store for as long as the test likes.
mkfifo feed
ratefit ingest - --db t.db <feed >/dev/null &
writer=$!
exec 3>feed
cat large.csv >&3
run ratefit ingest small.csv --db t.db --wait 50ms
has "a second writer says why not" "$status $stderr" "t.db: the store is locked"
kill -KILL $writer
wait $writer 2>/dev/null
exec 3>&-
is "a killed writer leaves the store as it was" "$(held t.db)" 300
is "and the next adds the file whole" "$(ratefit ingest large.csv --db t.db --json | jq .added)" 250000

rows 400000 3000 >second.csv
for log in small.csv second.csv second.csv; do
	ratefit ingest $log --db race.db >/dev/null &
done
wait
is "writers that start together take turns" "$(held race.db)" 3300

cp good.db t.db
gzip <second.csv | head -c 20000 >cut.gz
run ratefit ingest cut.gz --db t.db
is "a truncated archive adds nothing" "$status $(held t.db)" "2 300"

echo 'no request here' >prose.txt
for log in cut.gz prose.txt; do
	run ratefit ingest $log --db first.db
	is "a failed first ingest leaves no file: $log" "$status $(echo first.db*)" "2 first.db*"
done
for blocks in 0 12 300; do
	run bash -c "ulimit -f $blocks && ratefit ingest large.csv --db first.db"
	is "nor does one with room for $blocks KiB" "$status $(echo first.db*)" "2 first.db*"
done
ratefit prune t.db --before "$(date -u +%FT%TZ)" >/dev/null
run ratefit ingest cut.gz --db t.db
is "an empty store that was there before stays" "$status $(held t.db)" "2 0"

ratefit ingest - --db first.db <feed 2>/dev/null &
exec 3>feed
gzip -1 <large.csv | head -c 2000000 >&3
ratefit ingest small.csv --db first.db >/dev/null 3>&- &
sleep 0.2
exec 3>&-
wait
is "a writer that waited for the failed one makes the store" "$(held first.db)" 300

cp good.db t.db
poke t.db 63 002
for command in "audit t.db" "query t.db days" "ingest small.csv --db t.db" "prune t.db --before 2020-01"; do
	# shellcheck disable=SC2086
	run ratefit $command
	has "a newer schema: $command" "$status $stderr" "schema version 2, which is newer"
done
cp good.db t.db
poke t.db 71 001
run ratefit ingest small.csv --db t.db
has "another program's database is left alone" "$stderr" "not a ratefit store"
cp small.csv victim.csv
run ratefit ingest second.csv --db victim.csv
is "as is a log named by mistake" "$status $(cksum <victim.csv)" "2 $(cksum <small.csv)"

cp good.db t.db
poke t.db $(($(LC_ALL=C grep -boa RFB t.db | head -n 1 | cut -d: -f1) + 9)) 125
for command in "audit t.db" "query t.db days"; do
	# shellcheck disable=SC2086
	run ratefit $command
	has "a damaged block: $command" "$status $stderr" "damaged: the block of small.csv from 2026-11-02T00:00:00Z"
done
head -c 40000 good.db >t.db
run ratefit audit t.db
has "a truncated store" "$status $stderr" "the store is damaged"

# The first release made the fixture, and it is never made again. It holds the two logs beside it, and one whose
# request n of 1,500 is from c(n % 300) to /p(n % 700), n * n seconds after 2026-11-05.
cat "$DATA/store/version-1.db" >old.db
is "format 1: every column" "$(ratefit query old.db "$(<"$DATA/store/version-1.sql")" --csv --until 2026-11-04)" \
	"$(<"$DATA/store/version-1.csv")"
run ratefit audit old.db --until 2026-11-04 --json
pinned='[.input | .lines, .requests, .unreadable, .first, .last],
	[.input.warnings[].code],
	[.callers[] | [.caller, .requests, .peak_second, .logged_refused]]'
same_output "format 1: audit" "$(jq -c "$pinned" <<<"$stdout")" "$(<"$DATA/store/version-1.json")"
rows_as_made="SELECT count(*) AS n FROM (SELECT *, row_number() OVER (ORDER BY time_us) - 1 AS n FROM requests)
	WHERE time_us = (1793836800 + n * n) * 1000000 AND caller = 'c' || (n % 300) AND path = '/p' || (n % 700)"
is "format 1: a large block" "$(ratefit query old.db --since 2026-11-05 --json "$rows_as_made" | jq '.rows[0].n')" 1500
is "format 1: a month" "$(ratefit query old.db 'SELECT * FROM months' --json | jq -c .rows)" \
	'[{"month":"2026-10","summary":"{\"requests\":7}","policy":"version: 1\n"}]'
is "format 1: its logs are still known" "$(ratefit ingest "$DATA/store/gateway.txt" --db old.db --json | jq .added)" 0
finish
