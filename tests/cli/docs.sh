#!/usr/bin/env bash
# Runs the manual's `sh` blocks, page by page, and follows its links and paths.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

mkdir start
ratefit-generate --lines 6k --callers 40 >start/access.log
ratefit ingest start/access.log --db start/traffic.db >/dev/null 2>&1
ratefit recommend start/access.log --write-policy start/limits.yaml >/dev/null 2>&1

# A heading's anchor, as forges make it.
anchors() {
	sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

broken_links() {
	grep -oE '\]\([^):]+\)' "$1" | sed 's/^..//; s/.$//' | while IFS='#' read -r file anchor; do
		target=${1%/*}/${file:-${1##*/}}
		[ -e "$target" ] && { [ -z "$anchor" ] || grep -qxF -- "$anchor" <(anchors "$target"); } ||
			echo "$file#$anchor"
	done
}

# How a page's commands ended. Their result is what they printed, or a file that they wrote.
outcome() {
	if [ "$status" -ne 0 ]; then
		echo "exit $status: $(tail -n 2 <<<"$stderr")"
	elif [ -n "$stdout" ] || [ -n "$(find work -type f -size +0 -newer work/.copied)" ]; then
		echo "exit 0, with a result"
	fi
}

# Paths of the source tree that a page sets as code, but for patterns and examples.
# shellcheck disable=SC2016 # the backticks are Markdown's
missing_paths() {
	grep -oP '`\K(lib|tools|tests|queries|reports)/[a-z0-9_./-]+(?=`)' "$1" | while read -r path; do
		[ -e "$RATEFIT_SOURCE/$path" ] || echo "$path"
	done
}

for page in "$RATEFIT_SOURCE"/README.md "$RATEFIT_SOURCE"/docs/*.md; do
	name=${page##*/}
	broken=$(broken_links "$page" && missing_paths "$page")
	is "$name: links and paths" "${broken:-all good}" "all good"

	# shellcheck disable=SC2016 # a code fence, not a command
	commands=$(sed -n '/^```sh$/,/^```$/{/^```/d;p}' "$page")
	[ -n "$commands" ] || continue
	rm -rf work && cp -r start work && touch work/.copied
	# A missed target (exit 1) is a result; anything else that fails stops the page.
	run env -C work bash -ec 'ratefit() { command ratefit "$@" || [ $? -eq 1 ]; }; set -o pipefail'$'\n'"$commands"
	is "$name: commands" "$(outcome)" "exit 0, with a result"
done

algorithms=$(ratefit schema | jq -r '.. | .algorithm?.oneOf? // empty | .[].const' | sort -u)
has "the schema lists the algorithms" "$algorithms" token-bucket
is "algorithms.md names each" "$(for name in $algorithms; do
	grep -qF "\`$name\`" "$RATEFIT_SOURCE/docs/algorithms.md" || echo "$name"
done; echo end)" end
finish
