#!/usr/bin/env bash
# Fields whose reading needs more than a few lines: later headers, rare labels, sample rates and a callers file's seats.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

CALLERS='"\(.input.unreadable) unreadable" + ([.callers[] | " \(.caller)=\(.requests)"] | sort | add)'

# Twelve exports of 10,000 rows, in three orders of columns. A quoted note of each holds what looks like a header.
awk 'BEGIN {
	for (part = 0; part < 12; part++) {
		print part % 3 == 0 ? "time,caller,tier,note" : part % 3 == 1 ? "time,tier,caller,note" : "key;note;timestamp"
		for (row = 0; row < 10000; row++) {
			time = 1741168800 + 10000 * part + row
			note = row % 1000 == 7 ? "\"x\ntier,caller,time\ny\"" : "plain"
			if (part % 3 == 0) print time ",a,pro," note
			else if (part % 3 == 1) print time ",free,b," note
			else print "c;" note ";" time
		}
	}
}' >joined.csv
gzip -k joined.csv
for threads in 1 4; do
	for file in joined.csv joined.csv.gz; do
		is "$file, with later headers, on $threads threads" \
			"$(ratefit audit $file --json --quiet --threads $threads | jq -r "$CALLERS")" \
			"0 unreadable a=40000 b=40000 c=40000"
	done
done
printf 'caller,tier\na,pro\na,pro\n' >>joined.csv
refused "a later header with no time is an error, with its line" \
	"joined.csv: the header on line $(($(wc -l <joined.csv) - 2)) changes the columns" audit joined.csv

# The key and the verdict are logged only where they are set, and first on line 2,001.
awk 'BEGIN {
	for (row = 0; row < 2010; row++)
		printf "192.0.2.1 - - [05/Mar/2025:10:%02d:%02d +0000] \"GET /%d HTTP/1.1\" 503 5 \"-\" \"c/1\" %srt=0.001\n",
			row / 60, row % 60, row, row < 2000 ? "" : "key=k1 lrs=REJECTED "
}' >late.log
is "labels that the first lines lack" \
	"$(ratefit audit late.log --json --quiet | jq -r "$CALLERS"' + " refused=\([.callers[].logged_refused] | add)"')" \
	"0 unreadable 192.0.2.1=2000 k1=10 refused=10"

# The server is reloaded, with the key in its format, after 60,000 of 70,000 requests: past the longest head.
gains_key() {
	awk -v shape="$1" -v added="$2" 'BEGIN {
		for (i = 0; i < 70000; i++) {
			clock = sprintf("%02d:%02d:%02d", i / 3600, i / 60 % 60, i % 60)
			printf shape "\n", clock, i < 60000 || i % 2 ? "" : added
		}
	}'
}
LINE='192.0.2.1 - - [05/Mar/2025:%s +0000] "GET /v1/a HTTP/1.1" 200 512 "-" "curl/8"'
gains_key "$LINE%s" ' key=k1 plan=pro' >gains-labels.log
gains_key "$LINE rt=0.001%s" ' key=k1 plan=pro' >gains-more-labels.log
gains_key '{"time": "2025-03-05T%sZ", "ip": "192.0.2.1", "path": "/v1/a", "status": 200%s}' \
	', "api_key": "k1", "plan": "pro"' >gains-members.log
gains_key 'time=2025-03-05T%sZ ip=192.0.2.1 method=GET path=/v1/a status=200%s' ' api_key=k1 plan=pro' >gains-pairs.log
for file in gains-*.log; do
	gzip -k "$file"
	ratefit ingest "$file" --db "$file.db" --quiet >/dev/null
	for input in "$file" "$file.gz" "$file.db"; do
		is "$input has its later keys and tiers, and a warning" \
			"$(ratefit audit "$input" --json --quiet | jq -r "$CALLERS"' + " \(.input.formats[0].fields.tier)"
				+ " \(any(.input.warnings[]; .code == "partly-keyed"))"')" "0 unreadable 192.0.2.1=65000 k1=5000 plan true"
	done
done
refused "a pipe cannot be read again" "add --field 'caller=key|' --field 'tier=plan|'" audit - < <(cat gains-labels.log)
is "but is read with those flags" "$(ratefit audit - --field 'caller=key|' --field 'tier=plan|' --json --quiet \
	< <(cat gains-labels.log) | jq -r "$CALLERS")" "0 unreadable 192.0.2.1=65000 k1=5000"

# sample_rate_field MEMBER [OPTION...]: the field that has the role, in a record with that member.
sample_rate_field() {
	echo "{\"time\": 1741168800, \"key\": \"k1\", $1}" >sampled.log
	ratefit audit sampled.log --json --quiet "${@:2}" | jq -r '.input.formats[0].fields.sample_rate // "none"'
}
for name in sample_rate sampleRate samplerate itemCount ItemCount sampleInterval _sample_interval SampleInterval; do
	is "$name is the sample rate" "$(sample_rate_field "\"$name\": 10")" $name
done
for member in '"sample_rate": 16000' '"request": {"sample_rate": 10}' '"trace": {"sample_rate": 0.1}' '"item_count": 3'; do
	is "$member is not" "$(sample_rate_field "$member")" none
done
is "the sample rate can be emptied" "$(sample_rate_field '"sample_rate": 10' --field sample_rate=)" none

# 1,300 requests in one hour, under a limit of one and one more for each seat.
{ echo time,caller && seq -f '%.0f,a' 1741168800 1741170099; } >seats.log
echo '{limits: [fixed-window rate=1/h per_seat=1 seats_included=0], callers: seats.csv}' >seats.yaml
for row in 'a,"1,200"' 'a;1.200' 'a,1 200' 'a,1200.0' 'a;1200,00' 'a,1.20E+03' 'a;1,20E+03'; do
	printf 'caller%sseats\n%s\n' "${row:1:1}" "$row" >seats.csv
	is "$row is 1,200 seats" "$(ratefit simulate seats.log --policy seats.yaml --json --quiet | jq '.candidates[0].refused')" 99
done
for row in 'a,1.200' 'a,1.000' 'a;1.000' 'a;1,000' 'a,2.5'; do
	printf 'caller%sseats\n%s\n' "${row:1:1}" "$row" >seats.csv
	refused "$row is refused" "seats.csv:2: '${row:2}' is not a number of seats" simulate seats.log --policy seats.yaml
done
finish
