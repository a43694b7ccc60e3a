#!/usr/bin/env bash
# In every form of the report, a name from a log stays text, and a key is shortened.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/report.bash
. "$RATEFIT_SOURCE/tests/support/report.bash"

write_hostile
hostile=(hostile.json --policy hostile.yaml --quiet --show-keys)
is "JSON holds names whole" "$(ratefit report "${hostile[@]}" --json | jq -c '[.callers[].caller] | sort')" \
	"$(jq -nc '$ARGS.positional | sort' --args "${hostile_names[@]}")"
lacks_match "CSV has no formula" "$(ratefit report "${hostile[@]}" --csv)" '(^|,)"?='
jq -c '{time, status, api_key: "sk_live_\(.caller | @base64)_secret"}' hostile.json >keys.json
for form in html md; do
	ratefit report keys.json --field caller=api_key --policy hostile.yaml -o keys.$form --quiet \
		--target excused=sk_live_YHRvdWNoIG93bmVkYA==_secret 2>/dev/null
	lacks "keys are shortened in $form" "$(cat keys.$form)" _secret
done

needs_gnuplot
for form in html md; do
	writes "hostile names in $form" hostile.$form "${hostile[@]}"
	writes "hostile plans in $form" hostile-plans.$form hostile.json --quiet --show-keys
done
is "gnuplot drew them, and ran none of them" "$(echo hostile-traffic-* owned*)" 'hostile-traffic-1.svg owned*'
is "pages have their own script alone, and no image" \
	"$(cat hostile*.html | grep -oE '<(script|img)' | xargs)" "<script <script"
has "names are still there to read" "$(<hostile.html)" '&lt;script&gt;document.title='
lacks_match "no escape sequence is written" "$(cat hostile*.{html,md,svg})" $'[\e\a]'
# shellcheck disable=SC2016
outside_code=$(sed -E '/^```/,/^```/d; s/(`+).*\1//' hostile*.md)
lacks_match "Markdown has no tag or link of theirs" "$outside_code" '<(script|img|/svg)|[^\\]\]\(owned'
well_formed "the SVG files are well-formed" hostile*.svg
finish
