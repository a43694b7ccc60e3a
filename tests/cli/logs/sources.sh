#!/usr/bin/env bash
# Where logs come from (files, folders, pipes, archives), and what may be wrong with their bytes.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# lines FIRST LAST: a request a second from 7 addresses.
lines() {
	awk -v first="$1" -v last="$2" 'BEGIN {
		for (n = first; n <= last; n++) {
			printf "192.0.2.%d - - [05/Mar/2025:%02d:%02d:%02d +0000] ",
				n % 7, n / 3600, n / 60 % 60, n % 60
			printf "\"GET /v1/%d HTTP/1.1\" 200 5 \"-\" \"c/1\"\n", n * 7919 % 10007
		}
	}'
}

# Requests, callers, and unreadable lines by reason; or the exit code and the error.
counts() {
	run ratefit audit --json --quiet "$@"
	[ "$status" -eq 0 ] || echo "exit $status: $stderr$stdout"
	jq -r '[.input.requests, .caller_count, (.input.unreadable_reasons[] | .reason, .examples[])] | join(" ")' \
		<<<"$stdout"
}

# flip FILE OFFSET
flip() {
	local byte
	byte=$(od -An -tu1 -j "$2" -N 1 "$1")
	printf '%b' "\\$(printf %o $((byte ^ 4)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

lines 0 4999 >a.log # over one piece
lines 5000 5999 >b.log
cat a.log b.log >all.log
is "two files" "$(counts b.log a.log)" "6000 7"
is "a pipe" "$(counts - < <(cat all.log))" "6000 7"
is "a pipe beside a file" "$(counts - b.log < <(cat a.log))" "6000 7"
is "a named pipe" "$(counts <(cat all.log))" "6000 7"
figures() {
	ratefit audit --json --quiet "$@" | jq -c 'del(.input)'
}
is "lines in any order" "$(figures - < <(tac all.log))" "$(figures all.log)"

for packer in gzip zstd xz bzip2; do
	if ! command -v $packer >/dev/null; then
		skip "$packer" "it is not installed"
		continue
	fi
	$packer -1 -c a.log >a.packed
	$packer -1 -c b.log | cat a.packed - >joined
	is "$packer, whatever the name, with members joined" "$(counts joined)" "6000 7"
	is "$packer, from a pipe" "$(counts - < <(cat joined))" "6000 7"
	size=$(stat -c %s a.packed)
	head -c $((size - 9)) a.packed >short
	has "$packer, truncated" "$(counts short b.log)" "exit 2: ratefit: short: "
	has "... with the cause" "$(counts short)" "truncated"
	cp a.packed flipped
	flip flipped $((size / 2))
	has "$packer, one flipped bit" "$(counts flipped)" "corrupt"
	cat a.packed b.log >mixed
	has "$packer, followed by plain text" "$(counts mixed)" "exit 2: ratefit: mixed: "
done
# The header of a zstd frame whose window is 2^31 bytes, and an empty last block.
printf '\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00' >long.zst
has "zstd's window may be too large, which is no corruption" "$(counts long.zst)" \
	"exit 2: ratefit: long.zst: its zstd data needs a window of more than 128 MiB (unpack it with zstd -dc --long=31"

mkdir -p logs/old
cp a.log logs
gzip -c b.log >logs/old/b.log.gz
echo "notes on the logs" >logs/README
: >logs/empty.log
head -c 5000 "$RATEFIT_BUILD/ratefit" >logs/core
cp b.log logs/.b.log.swp
ln -s .. logs/old/loop
is "a folder" "$(counts logs)" "6000 7"
said=$(ratefit audit logs --json --quiet | jq -r '.input.warnings[] | select(.code == "skipped-file") | .message')
has "what is no log is named" "$said" "logs/README"
has "... with the cause" "$said" "logs/core was skipped: it is a binary file"
tar -cf logs.tar logs/a.log logs/README logs/old/b.log.gz
is "tar" "$(counts logs.tar)" "6000 7"
is "compressed tar, from a pipe" "$(counts - < <(gzip -c logs.tar))" "6000 7"
tar -cf a.tar a.log
tar -cf b.tar b.log
is "joined tars" "$(counts - < <(cat a.tar b.tar))" "6000 7"
head -c 100000 logs.tar >short.tar
has "a tar cut in a member" "$(counts short.tar)" "truncated"
head -c $((512 + ($(stat -c %s a.log) + 511) / 512 * 512)) logs.tar >short.tar
has "a tar cut between members" "$(counts short.tar)" "truncated"

gzip -c a.log >a.log.gz
is "a copy is read once" "$(counts a.log a.log.gz b.log)" "6000 7"
is "so is the start of a grown log" "$(counts a.log.gz all.log)" "6000 7"
{ head -n 1 a.log && cat b.log; } >twin.log
is "logs that only begin alike are both read" "$(counts a.log twin.log)" "6001 7"

: >empty.log
has "an empty file" "$(counts empty.log)" "exit 2: ratefit: empty.log: no request found: it is empty"
has "a binary file" "$(counts logs/core)" "it is a binary file"
has "a zip file" "$(counts - < <(printf 'PK\3\4...'))" "unzip it"
has "UTF-16" "$(counts - < <(iconv -t UTF-16 b.log))" "UTF-16"
has "a missing file" "$(counts a.log nowhere.log)" "exit 2: ratefit: nowhere.log: cannot open it"

{ printf '\xef\xbb\xbf' && sed 's/$/\r/' b.log; } >odd.log
is "a byte order mark and CRLF" "$(figures odd.log)" "$(figures b.log)"
{ head -c 100000 /dev/zero && cat a.log && head -c 3000 /dev/zero && cat b.log; } >odd.log
is "the NULs that copytruncate leaves" "$(counts odd.log)" "6000 7"
{ cat b.log && head -c 3000 /dev/zero; } >odd.log
is "the NULs that a crash leaves" "$(counts odd.log)" "1000 7"
{ cat a.log && printf '\1\0\377 noise\n' && cat b.log; } >odd.log
is "a binary line" "$(counts odd.log)" "6000 7 shape odd.log:5001"
{ cat a.log && head -c 40 b.log; } >odd.log
is "a half-written last line" "$(counts odd.log)" "5000 7 cut odd.log:5001"
is "a whole last line with no line end" "$(counts - < <(head -c -1 b.log))" "1000 7"
sed '1s/05.Mar.2025/01\/Jan\/1970/; 500s/2025/9999/; 600s/05.Mar/30\/Feb/' b.log >odd.log
is "stamps that cannot be true" "$(counts odd.log)" "997 7 time odd.log:600 stray-time odd.log:1 odd.log:500"
printf 'time,caller\n1741168800,key-1\n1741168801,key-1\n1741168802' >odd.csv
is "a half-written last row" "$(counts odd.csv)" "2 1 cut odd.csv:4"

printf '{"time":1741168800,"key":"%b","path":"/%b"}\n' 'a\0377' '\0377' 'a\0376' '\\u0000' 'a\\u0000b' x 'a\\u0000c' x \
	'\\u0000' x 'a' x >odd.log
is "names that are not text stay apart" "$(counts odd.log)" "6 6"
ratefit ingest odd.log --db odd.db >/dev/null 2>&1
is "... in a store too" "$(figures odd.db)" "$(figures odd.log)"
run ratefit audit odd.log --json --quiet
same_output "... and JSON stays UTF-8" "$(iconv -f UTF-8 -t UTF-8 <<<"$stdout")" "$stdout"

# records TEMPLATE: 12,000 of them, over several pieces, each with its time and one of 7 callers.
records() {
	awk -v template="$1" 'BEGIN { for (n = 0; n < 12000; n++) printf template, 1741168800 + n, n % 7 }'
}
records '%d,k%d\n' | sed '1i time,user' >plain.csv
records '%d,"a ""note"", with\n1741168800,x,k9\nlines of its own",k%d\n' | sed '1i time,note,user' >quoted.csv
records '  {\n    "time": %d,\n    "note": {"text": "}]\\\\"},\n    "user": "k%d"\n  },\n' |
	sed '1i [' | sed '$s/,/]/' >indented.json
records '{"time":%d,"note":"all on one line","user":"k%d"},' | sed 's/^/[/; s/,$/]/' >array.json
records '2025-03-05T10:00:00Z stdout P {"time":%d,\n2025-03-05T10:00:00Z stdout F "user":"k%d"}\n' >pieces.log
for file in quoted.csv indented.json array.json pieces.log; do
	is "$file, cut anywhere" "$(figures $file --threads 3)" "$(figures plain.csv)"
	head -c 300001 $file >growing.log
	rm -f grown.db
	ratefit ingest growing.log --db grown.db >/dev/null 2>&1
	ratefit ingest $file --db grown.db >/dev/null 2>&1
	is "$file, ingested as it grows" "$(figures grown.db)" "$(figures plain.csv)"
done
{ records '{"time":%d,"n":%d}\n' && echo '{"time":1741168800,"user_id":"ann"}'; } >late.json
is "a caller's field that comes late" "$(counts late.json)" "12001 2"

# Docker cuts a line into pieces of 16 KiB.
padding=$(head -c 16384 /dev/zero | tr '\0' x)
printf '{"log":"%s","stream":"stdout"}\n' "{\\\"time\\\":1741168800,\\\"text\\\":\\\"${padding:27}" "$padding" \
	'\",\"key\":\"k1\"}\n' >docker.log
is "docker's pieces" "$(ratefit audit docker.log --json --quiet | jq -r '.callers[].caller')" k1
finish
