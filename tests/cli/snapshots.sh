#!/usr/bin/env bash
# Compares the whole output of every command with the transcripts in tests/snapshots.
# After a change that is meant, renew them with `make -C build snapshots`, and read the difference before you commit it.
#
# In a transcript, a line that starts with "$ " is a command, run in a copy of tests/snapshots/inputs. The indented
# lines below it are its output, with "! " before those of standard error. A line that starts with "#" is a comment.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
export LC_ALL=C.UTF-8 TZ=UTC
unset COLUMNS
snapshots=$RATEFIT_SOURCE/tests/snapshots

# A page without what gnuplot drew, which differs between its versions, and without the style sheet and the script.
page_text() {
	sed -e '/^<svg/,/<\/svg>/d' -e '/^<style>/,/<\/style>/d' -e '/^<script>/,/<\/script>/d' "$1"
}

# Keeps the first rows of each long table of JSON or HTML. The checksum still holds the whole output.
abridged() {
	tee "$scratch/.whole" | awk '
		/^ *(<tr>|\{.*\},?$|-?[0-9.]+,?$)/ { if (++rows <= 3) print; next }
		{ if (rows > 3) print "... " rows - 3 " more"; rows = 0; print }'
	sha256sum <"$scratch/.whole"
}

# Prints a command's output and exit code as a transcript holds them.
transcribe() {
	(set -o pipefail && eval "$1") >"$scratch/.out" 2>"$scratch/.err" </dev/null
	local code=$?
	# A store's size depends on the order in which threads wrote its blocks.
	sed -E 's/in [0-9.]+[^0-9]kB/in N kB/; s/("size_bytes":) [0-9]+/\1 N/' "$scratch/.out" |
		awk '{ print ($0 == "" ? "" : "  " $0) }'
	awk '{ print "  ! " $0 }' "$scratch/.err"
	[ $code -eq 0 ] || echo "  [exit $code]"
}

run_transcript() {
	local line
	while IFS= read -r line; do
		printf '%s\n' "$line"
		[[ $line == '#'* ]] || transcribe "${line#\$ }"
	done < <(grep -E '^(\$ |#)' "$1")
}

for transcript in "$snapshots"/*.txt; do
	name=$(basename "$transcript" .txt)
	cp -r "$snapshots/inputs" "$name" && chmod -R u+w "$name"
	(cd "$name" && run_transcript "$transcript") >"$name.now"
	[ -z "${RENEW-}" ] || cp "$name.now" "$transcript"
	step "$name" diff -u "$transcript" "$name.now"
done
finish
