#!/usr/bin/env bash
# A Parquet file, read through duckdb, gives what the same log gives as JSON lines.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/shards.bash
. "$RATEFIT_SOURCE/tests/support/shards.bash"

if ! duckdb=$(command -v duckdb); then
	skip "Parquet" "duckdb is not installed"
	finish
fi

sql() {
	"$duckdb" -init /dev/null -bail -c "SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'; $1" 2>&1 |
		grep -v '^-- Loading' | sed 's/^/# /'
}

figures() {
	ratefit audit "$@" --json --quiet 2>&1 | jq -c '(.input | del(.sources, .files, .formats, .mapping, .lines)), .callers'
}

# The first rows have no key.
awk 'BEGIN { for (i = 0; i < 3000; i++) {
	ms = i * 110 + i * i % 97
	printf "{\"ts\":\"2026-11-01T10:%02d:%06.3fZ\",\"api_key\":%s,\"ip\":\"192.0.2.%d\",\"tier\":\"%s\",\"method\":\"GET\",",
		ms / 60000, ms % 60000 / 1000, i < 700 ? "null" : "\"k" i * i % 23 "\"", i % 5, i * i % 23 % 2 ? "pro" : "a/b c"
	printf "\"path\":\"/v1/%d\",\"status\":%d,\"duration_s\":%.3f,\"tokens\":%d,\"note\":\"n%d\"}\n",
		i % 7, i % 50 ? 200 : 429, i % 40 / 100, i % 9, i } }' >log.json
sed 's/Z"/"/' log.json >zoneless.json
sed 's/\.[0-9]*Z"/Z"/' log.json >seconds.json
mkdir mixed
head -n 1000 log.json >mixed/a.json
sql "CREATE TABLE t AS SELECT * REPLACE (ts::TIMESTAMPTZ AS ts, duration_s::DECIMAL(9, 3) AS duration_s) FROM 'log.json';
COPY t TO 'log.parquet' (ROW_GROUP_SIZE 2048);
COPY (SELECT * REPLACE (ts::TIMESTAMP::TIMESTAMP_MS AS ts) FROM t) TO 'ms.parquet';
COPY (SELECT * REPLACE (ts::TIMESTAMP AS ts) FROM t) TO 'us.parquet';
COPY (SELECT * REPLACE (ts::TIMESTAMP::TIMESTAMP_NS AS ts) FROM t) TO 'ns.parquet';
COPY (SELECT * REPLACE (date_trunc('second', ts) AS ts) FROM t) TO 'seconds.parquet';
COPY (SELECT * REPLACE (epoch_ms(ts) * 0.001 AS ts, duration_s::FLOAT AS duration_s, status::DOUBLE AS status,
	tokens::DOUBLE AS tokens, api_key::BLOB AS api_key, '\\xff'::BLOB AS note) FROM t) TO 'numbers.parquet';
COPY (SELECT {'at': ts, 'x': [1, 2]} AS \"it's \"\"odd\"\"; --
.quit\", ip, tier, tokens, to_milliseconds((1000 * duration_s)::INT) AS duration, status AS \"response.status\",
	{method: method, path: path, headers: CASE WHEN api_key NOTNULL THEN MAP {'x-api-key': api_key} END} AS request
	FROM t) TO 'nested.parquet';
COPY t TO 'hive' (FORMAT parquet, PARTITION_BY (tier, api_key));
COPY (FROM t LIMIT 1000 OFFSET 1000) TO 'mixed/b.parquet';
COPY (SELECT 1 AS other, tokens, duration_s, status, path, method, tier, ip, api_key, ts AS time FROM t OFFSET 2000)
	TO 'mixed/c' (FORMAT parquet);
COPY (SELECT list(t) AS records FROM t) TO 'envelope.parquet';
COPY (FROM t OFFSET 1900) TO 'later.parquet';
COPY (SELECT ts AS timestamp, to_json(l)::VARCHAR AS message FROM (SELECT * REPLACE (ts::VARCHAR AS ts) FROM t) l) TO 'wrapped.parquet';"

expected=$(figures log.json)
has "the log in JSON" "$expected" '"requests":3000'
same_output "times with a zone, decimals and NULLs" "$(TZ=Asia/Tokyo figures log.parquet)" "$expected"
same_output "... which --timezone does not move" "$(figures log.parquet --timezone Asia/Tokyo)" \
	"$(figures log.json --timezone Asia/Tokyo)"
in_tokyo=$(figures zoneless.json --timezone Asia/Tokyo)
for unit in ms us ns; do
	same_output "times in $unit with no zone" "$(figures $unit.parquet --timezone Asia/Tokyo)" "$in_tokyo"
done
same_output "whole seconds" "$(figures seconds.parquet)" "$(figures seconds.json)"
same_output "other kinds of number, and bytes" "$(figures numbers.parquet)" "$expected"
same_output "structs, maps, intervals and odd names" \
	"$(figures nested.parquet --field "time=it's \"odd\"; --"$'\n'".quit.at")" "$expected"
same_output "lines in a column" "$(figures wrapped.parquet)" "$expected"
has "a list of records in one row" "$(figures envelope.parquet)" '"requests":3000'
same_output "compressed, from a pipe" "$(gzip <log.parquet | figures -)" "$expected"
touch hive/_SUCCESS hive/._SUCCESS.crc && cp log.parquet hive/_metadata
same_output "Hive's partitions are columns" "$(figures hive | tail -n 1)" "$(tail -n 1 <<<"$expected")"
same_output "... wherever it is named from" "$(cd hive/tier=pro/api_key=k1 && figures .)" "$(figures hive/tier=pro/api_key=k1)"
same_output "files with different columns, beside JSON" "$(figures mixed)" "$expected"
has "exports that overlap" "$(figures mixed/b.parquet later.parquet)" '"duplicates":100'
sql "COPY (SELECT 1793527200 AS time, 1001::DOUBLE AS user_id, 7::DECIMAL(38, 9) AS org, 3221225985::UINTEGER AS client_ip,
	{url: {hostname: 'a.example'}} AS http_request) TO 'ids.parquet'"
has "whole numbers as names, and an address as a number" \
	"$(figures ids.parquet --where 'caller=1001 org=7 address=192.0.2.1 host=a.example')" '"requests":1'
# duckdb cannot write bytes of a fixed length, so Arrow wrote these three rows. The key is k1 and two NULs. The ip has
# 16 bytes: 2001:db8::1, ::ffff:192.0.2.1, and the text 192.0.2.1 with NULs.
base64 -d <<END | gunzip >fixed.parquet
H4sIAAAAAAACAwtwDDIUZRBVEVXREWUDMthE2WQYGBiYgJiNcQHv86yFQLwIiHEqyjZkYIBhoFyOaA4WRQqMvDsYEIARwfz//wADE6OhpZGegZ6RniFU
VJRF0seUQYKtODkjNTdRlI1BlEmVSYKlJDM3lUGUT5RDlEmCOTu1EsRWALKZMgsYxNgkZSRt1BhkRJkkVdkYJCGqRYHiYl5iXmocnjKiIPcxMdhoskmq
MbABbQEp5oMoBpkGVxuEXy3QNrDSSYxApDaHEYtqsWVMYmxqHECKQUOhILGosDS1RDe5oEA3sagov1yhLLWoODM/T8HIFOhrA0kbYEBBEMNPIA4AxgkA
5OARmpgBAAA=
END
has "a padded name, and an address as bytes or padded" \
	"$(figures fixed.parquet --where 'caller=k1 address=2001:db8::1,192.0.2.1')" '"requests":3'
same "on shards" simulate mixed later.parquet --limit 'token-bucket rate=10/min burst=3'

mkdir s3: && cp log.parquet "s3:/it's [a]*?.parquet" && cp log.parquet ./-x && cp later.parquet "s3:/it's ab.parquet"
same_output "a name with a quote, a glob and a scheme" "$(figures "s3://it's [a]*?.parquet")" "$expected"
has "a name with a dash" "$(ratefit audit --json -- -x 2>&1)" '"requests": 3000'
mkdir home && echo ".shell touch $scratch/read" >home/.duckdbrc
same_output "the user's start-up file is not read" "$(HOME=$scratch/home figures log.parquet; ls read 2>/dev/null)" "$expected"

for _ in 1 2; do ratefit ingest log.parquet --db log.db >/dev/null 2>&1; done
same_output "ingest, twice" "$(figures log.db)" "$expected"
ratefit ingest log.parquet --db log.db --field user=note >/dev/null 2>&1
has "... and again with one more column" "$(figures log.db)" '"requests":3000'

sql "COPY (SELECT 1793527200 + i AS time, repeat('a', 1000) AS agent FROM range(300000) r(i)) TO 'large.parquet'"
peak_mb=$(python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)' ratefit audit large.parquet --memory 64M)
is "300 MB of rows are streamed" "$((${peak_mb:-999} < 150))" 1

head -c -9 log.parquet >mixed/cut.parquet
refused "a truncated file" "mixed/cut.parquet: duckdb cannot read this Parquet file" audit mixed
{ head -c 40 /dev/zero && tail -c +41 log.parquet; } >mixed/cut.parquet
refused "a file that has lost its beginning" "mixed/cut.parquet: it is damaged" audit mixed
{ head -c 4 log.parquet && head -c 400 /dev/zero && tail -c +405 log.parquet; } >pages.parquet
refused "a damaged page" "pages.parquet: duckdb cannot read this Parquet file" audit pages.parquet

cat log.parquet later.parquet | gzip >joined.gz
refused "files that were joined" "joined.gz: it is several Parquet files in one" audit joined.gz
sql "COPY (SELECT 1793527200 AS time, 'QQQQ' AS agent) TO 'text.parquet' (COMPRESSION uncompressed)"
LC_ALL=C sed -i 's/QQQQ/\xff\xff\xff\xff/g' text.parquet
refused "text that is no UTF-8" "export it as binary" audit text.parquet

# This duckdb notes its queries, and dies after 2,000 whole rows.
mkdir bin && cat >bin/duckdb <<SCRIPT
#!/bin/sh
echo "\$*" >"$scratch/query"
"$duckdb" "\$@" | head -n 2000
case "\$*" in *read_parquet*) kill -KILL \$\$ ;; esac
SCRIPT
chmod +x bin/duckdb
PATH=$scratch/bin:$PATH refused "a duckdb that dies midway" "log.parquet: duckdb died" audit log.parquet
has "a column with a role is read" "$(<query)" "'api_key'"
lacks "and one with none is not" "$(<query)" "'note'"
finish
