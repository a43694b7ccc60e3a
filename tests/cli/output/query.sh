#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

cat >one.csv <<'CSV'
time,api_key,tier,method,path,status,duration_ms,cost
2026-11-02T10:00:00.100Z,ann-secret-key-0001,pro,GET,/v1/users/17?token=hunter2,200,20,5
2026-11-02T10:00:00.200Z,ann-secret-key-0001,pro,GET,/v1/users/18,429,,
2026-11-02T10:00:30Z,bob,,POST,/v1/jobs,201,1500,0
CSV
cat >two.csv <<'CSV'
time,api_key,tier,method,path,status,duration_ms,cost
2026-11-03T23:30:00Z,ann-secret-key-0001,pro,GET,/v1/users/17,200,40,7
2026-11-03T23:45:00Z,17,,GET,/v1/users/19,200,60,1
CSV
ratefit ingest one.csv two.csv --db t.db >/dev/null 2>&1

# rows QUERY [OPTION...]: each row's values.
rows() {
	ratefit query t.db "$@" --json | jq -c '[.rows[] | [.[]]]'
}

has_values "a row has the logged fields, in order" "$(ratefit query t.db 'SELECT * FROM requests LIMIT 1' --json)" \
	'.rows[0] | keys_unsorted[]' 'time_us caller tier method path status duration_us cost' \
	'.rows[0] | [.[]]' '[1793613600100000,"ann-secret-key-0001","pro","GET","/v1/users/17",200,20000,5]'
is "what is not logged is NULL, and 0 is 0" \
	"$(rows 'SELECT tier, duration_us, cost, verdict = '"'refused'"' FROM requests WHERE status > 200')" \
	'[["pro",null,null,1],[null,1500000,0,0]]'

while read -r condition count; do
	condition=${condition//_AND_/ AND }
	is "$condition" "$(rows "SELECT count(*) FROM requests WHERE $condition")" "[[$count]]"
done <<'CASES'
time_us>=1793613630000000 3
time_us>1793613630000000 2
time_us<=1793748600000000 4
time_us<1793748600000000 3
time_us=1793613630000000 1
time_us>1793613629999999.5 3
time_us<'1793613630000000' 2
time_us>NULL 0
caller='bob' 1
caller=17 1
caller='BOB' 0
caller='BOB'COLLATE"nocase" 1
caller='bob'_AND_caller='17' 0
caller='ann-secret-key-0001'_AND_time_us>1793613600100000 2
"caller"IN('bob','17') 2
CASES
is "an OR of two scans" \
	"$(rows "SELECT count(*) FROM requests WHERE caller = 'bob' OR time_us > 1793613600200000")" '[[3]]'
is "a join with itself" "$(rows 'SELECT count(*) FROM requests a JOIN requests b USING (caller)')" '[[11]]'

is "callers" "$(rows "SELECT caller, requests, refused, cost FROM callers WHERE caller LIKE 'ann%'")" \
	'[["ann-secret-key-0001",3,1,12]]'
is "days" "$(rows days)" '[["2026-11-02",3,2,1,5],["2026-11-03",2,2,0,8]]'
is "days follow the zone" "$(rows 'SELECT day FROM days' --timezone Europe/Paris)" '[["2026-11-02"],["2026-11-04"]]'
is "a span" "$(rows 'SELECT count(*) FROM requests' --since '2026-11-02 10:00:01' --until '2026-11-03 23:45')" '[[2]]'
is "top-callers" \
	"$(rows top-callers | jq -c 'map(.[:4])')" '[["ann-secret-key-0001",3,0.6,1],["17",1,0.2,0],["bob",1,0.2,0]]'
is "hourly-peaks" "$(rows hourly-peaks)" '[["2026-11-02 10:00",3,2,3],["2026-11-03 23:00",2,1,1]]'
is "routes" "$(rows routes)" '[["GET","/v1/users/{id}",4,2,1,0.04],["POST","/v1/jobs",1,1,0,1.5]]'
is "refusals-by-caller" "$(rows refusals-by-caller)" '[["ann-secret-key-0001",1,3,0.3333]]'
is "new-callers" "$(rows new-callers)" '[["17","2026-11-03 23:45:00",1,0]]'
is "sources" "$(rows sources | jq -c 'map([.[0], .[2], .[4], .[5]])')" \
	'[["one.csv",3,3,"2026-11-02 10:00:00"],["two.csv",2,2,"2026-11-03 23:30:00"]]'
is "--list" "$(ratefit query --list --json | jq -r '[.queries[].name] | sort | join(" ")')" \
	"days hourly-peaks new-callers refusals-by-caller routes sources top-callers"
is "--top" "$(rows 'SELECT status FROM requests' --top 2)" '[[200],[429]]'
is "no rows" "$(rows 'SELECT * FROM months')" '[]'
is "equal names, odd bytes" \
	"$(ratefit query t.db "SELECT 1 AS a, x'ff00' AS a" --json | jq -c .rows)" '[{"a":1,"a_":"\\xFF\\x00"}]'

lacks "Markdown shortens keys, under any name" \
	"$(ratefit query t.db 'SELECT caller AS who FROM callers' --markdown)" secret-key-0001
has "unless told not to" "$(ratefit query t.db top-callers --markdown --show-keys)" secret-key-0001
is "masking" "$(rows "SELECT caller FROM requests WHERE status = 201" --mask-callers)" \
	"[[\"fp-$(printf bob | sha256sum | cut -c1-16)\"]]"

before=$(cksum <t.db)
for sql in 'DELETE FROM block_index' 'DELETE FROM requests' 'DROP TABLE block_data' 'CREATE TEMP TABLE x (y)' \
	"ATTACH 'made.db' AS other" "VACUUM INTO 'made.db'" 'PRAGMA user_version = 7' 'COMMIT;' \
	"UPDATE sqlite_master SET sql = ''"; do
	run ratefit query t.db "$sql"
	has "$sql" "$status $stderr" "a query is read-only"
done
is "nothing was written" "$(cksum <t.db) $(echo ./*.db)" "$before ./t.db"
run ratefit query t.db 'SELECT 1; SELECT 2'
has "two statements" "$stderr" "more than one statement"
run ratefit query t.db 'SELECT "calller" FROM requests'
has "a mistyped column" "$stderr" "no such column: calller"
run ratefit query t.db top-caller
has "a mistyped name" "$stderr" "did you mean top-callers"
run ratefit query t.db 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n' --memory 1M
has "an endless result" "$stderr" "passes the memory budget"
numbers() { echo "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT $1) SELECT $2 AS i FROM n"; }
is "CSV streams past the budget" "$(ratefit query t.db "$(numbers 300000 i)" --csv --memory 1M | cksum)" "$({ echo i && seq 300000; } | cksum)"
is "--top counts across batches" "$(ratefit query t.db "$(numbers -1 i)" --csv --top 200000 | tail -n 1)" 200000
# The absolute value of the least integer overflows, which is an error in SQLite.
failing=$(numbers 20 "CASE i WHEN 10 THEN abs(-9223372036854775807 - 1) ELSE printf('%.1000000c', 'x') END")
ratefit query t.db "$failing" --csv >cut.csv 2>/dev/null
is "an error midway leaves CSV with an open quote" "$? $(tail -n 1 cut.csv)" '2 "ratefit: an error cut these rows short'
ratefit query t.db "$failing" --json >cut.json 2>/dev/null
is "and JSON with open brackets" "$? $(tail -c 4 cut.json)" '2 x"}'
run ratefit query t.db "$failing" -o never.csv
is "and no file" "$status $([ -e never.csv ] || echo none)" "2 none"
run ratefit query missing.db days
has "no store" "$stderr" "missing.db: cannot open the store: No such file"
run ratefit query one.csv days
has "a log" "$stderr" "one.csv: not a ratefit store"

succeeds "microseconds can be pasted" 1793613600100000 query t.db 'select time_us from requests'
finish
