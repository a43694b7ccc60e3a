#!/usr/bin/env bash
# What every command shares: help, options, forms of output and output files.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
unset COLUMNS NO_COLOR

printf '%s\n' time,caller 2026-01-05T10:00:00Z,alice 2026-01-05T10:00:01Z,alice 2026-01-06T10:00:00Z,bob >a.csv
cp a.csv a.kept

is "version" "$(ratefit --version)" "ratefit $(ratefit audit a.csv --json 2>/dev/null | jq -r .version)"
refused "no command" "Usage: ratefit COMMAND"
refused "a mistyped command" "did you mean 'audit'" adit a.csv
refused "a mistyped flag" "did you mean --json" audit a.csv --jsno
refused "another command's flag" "it is an option of sweep" audit a.csv --burst 5
refused "one dash" "did you mean --json" audit a.csv -json
refused "a missing value" "--top needs a value" audit a.csv --top
refused "a flag for a value" "-o needs its FILE before --json" audit a.csv -o --json
refused "a value for a switch" "--json takes no value" audit a.csv --json=yes
refused "a bad value" "--threads" audit a.csv --threads 0
refused "two values" "--top is given twice" audit a.csv --top 1 --top 2
refused "two forms" "--json and --csv" audit a.csv --json --csv
refused "an empty operand" "an argument is empty" audit a.csv ""
refused "an empty file name" "the FILE after -o is empty" audit a.csv -o ""
refused "no input" "audit needs logs" audit
refused "an empty span" "--since is not before --until" audit a.csv --since 2026-01-05 --until 2026-01-05

manual=$(ratefit manual | sed 's/\\&//g; s/\\-/-/g')
ratefit completion bash -o completion.bash
# shellcheck source=/dev/null
. completion.bash
completions() {
	COMP_WORDS=(ratefit "$@") COMP_CWORD=$#
	_ratefit
	echo "${COMPREPLY[@]}"
}
is "bash completes a command" "$(completions aud)" audit
is "bash completes a flag" "$(completions audit --mark)" --markdown
is "bash completes a gateway" "$(completions import ngi)" nginx
is "but no second one" "$(completions import ngi) [$(completions import nginx ngi)]" "nginx []"
is "bash completes a value" "$(completions audit a.csv --format cadd)" caddy
for command in $(completions ''); do
	[[ $command == -* ]] && continue
	help=$(ratefit "$command" --help)
	is "help $command" "$(ratefit help "$command")" "$help"
	has "$command has examples" "$help" $'Examples:\n  '
	while read -r example; do
		step "its options exist: $example" eval "${example/ratefit $command/ratefit $command --help}"
	done < <(grep "^  ratefit $command " <<<"$help")
	has "$command is in the manual" "$manual" ".SS ratefit $command"
done
has "zsh completion" "$(ratefit completion zsh)" "'--top=["
is "schema" "$(ratefit schema | jq -r '.properties | has("tiers")')" true

callers() {
	ratefit audit "$@" --json 2>/dev/null | jq -c '[.callers[].caller]'
}
is "--top cuts JSON" "$(callers a.csv --top 1)" '["alice"]'
is "--top all" "$(callers a.csv --top all)" '["alice","bob"]'
is "--until is exclusive" "$(callers a.csv --until 2026-01-06T10:00:00Z)" '["alice"]'
is "--since follows --timezone" "$(callers a.csv --since '2026-01-05 11:00:01' --timezone UTC+1)" '["alice","bob"]'
cp a.csv ./-é.csv
is "a dashed name, in any locale" "$(LC_ALL=C ratefit audit --json -- -é.csv 2>/dev/null | jq .caller_count)" 2
lacks "no colour in a pipe" "$(ratefit audit a.csv 2>&1)" $'\033'
lacks "--quiet" "$(ratefit audit a.csv -q 2>&1)" warning
is "but not in JSON" "$(ratefit audit a.csv -q --json | jq '.input.warnings | length > 0')" true
has "Markdown carries the warnings" "$(ratefit audit a.csv --markdown 2>/dev/null)" "### Warnings"

if command -v script >/dev/null; then
	has "colour on a terminal" "$(TERM=xterm script -qec 'ratefit audit a.csv' /dev/null </dev/null)" $'\033[1m'
	lacks "NO_COLOR" "$(NO_COLOR=1 TERM=xterm script -qec 'ratefit audit a.csv' /dev/null </dev/null)" $'\033['
else
	skip "colour" "script is not installed"
fi

run ratefit audit a.csv -o out.json
is "the name picks the form" "$(jq .caller_count out.json) [$stdout]" "2 []"
chmod 600 out.json
ln -s out.json link.json
run ratefit audit a.csv --top 1 -o link.json
is "a link is followed, and permissions kept" "$(jq '.callers | length' out.json) $(stat -c %a out.json)" "1 600"
run ratefit audit missing.log -o out.json
is "an error leaves the earlier file" "$(jq .caller_count out.json)" 2
is "/dev/stdout" "$(ratefit audit a.csv --json -o /dev/stdout 2>/dev/null | jq .caller_count)" 2
ratefit audit a.csv -o out.json 2>&-
is "with standard error closed, no warning lands in the file" "$(tail -n 1 out.json)" "}"
run ratefit audit a.csv -o /dev/null
is "/dev/null" "$status $(stat -c %F /dev/null)" "0 character special file"
mkfifo pipe
timeout 20 jq .caller_count pipe >from-pipe &
run ratefit audit a.csv --json -o pipe
wait
is "a named pipe" "$(<from-pipe) $(stat -c %F pipe)" "2 fifo"

mkdir logs
cp a.csv logs/
ln a.csv hard.csv
refused "an input" "is an input too" audit a.csv -o ./a.csv
refused "an input by another name" "is an input too" audit a.csv -o hard.csv
# shellcheck disable=SC2094
refused "standard input" "is an input too" audit - -o a.csv <a.csv
refused "a file in an input folder" "in the input folder" audit logs -o logs/a.csv
is "the inputs are intact" "$(cat a.csv logs/a.csv)" "$(cat a.kept a.kept)"
refused "no such folder" "nowhere/out: cannot write" audit a.csv -o nowhere/out
refused "a full disk" "No space left" audit a.csv -o /dev/full
has "a full standard output" "$(ratefit audit a.csv 2>&1 >/dev/full; echo "exit $?")" $'write elsewhere)\nexit 2'

{
	echo time,caller
	seq -f '2026-01-05T10:00:00Z,caller-%g' 5000
} >many.csv
mkdir small
run bash -c 'ulimit -f 8; exec ratefit audit many.csv --json -o small/out'
is "a write that fails midway leaves nothing" "$status $(ls -A small)" "2 "
ratefit audit many.csv --json 2>errors | head -n 1 >first-line
is "a closed pipe is no error" "${PIPESTATUS[0]} $(<first-line) $(grep -vc '^warning' errors)" "0 { 0"

finish
