# shellcheck shell=bash
# Sourced by each script in tests/cli. A script runs in an empty scratch folder and prints TAP.
#
#	is "callers" "$(ratefit audit a.log --json | jq .caller_count)" 2
#	refused "a missing log is named" missing.log audit missing.log
#	finish
#
# A check of output must fail when there is none. So compare texts with same_output and not by their checksums, and
# show that something is absent with lacks or lacks_match and not by counting it.

RATEFIT_SOURCE=${RATEFIT_SOURCE:-$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)}
RATEFIT_BUILD=${RATEFIT_BUILD:-$RATEFIT_SOURCE/build}
export PATH="$RATEFIT_BUILD:$PATH"
export SHARED=${RATEFIT_SHARED:-$RATEFIT_SOURCE/../shared}
export TRACES=$SHARED/data/traces DATA=$RATEFIT_SOURCE/tests/data

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1
checks=0

# verdict NAME PASSED DETAIL
verdict() {
	checks=$((checks + 1))
	if [ "$2" = true ]; then
		echo "ok $checks - $1"
	else
		echo "not ok $checks - $1"
		printf '%s\n' "$3" | head -n 40 | sed 's/^/# /'
	fi
}

# is NAME ACTUAL EXPECTED. An empty expectation fails: a command that broke prints nothing too.
is() {
	local passed=false
	[[ -n $3 && $2 == "$3" ]] && passed=true
	verdict "$1" $passed "got:      $2"$'\n'"expected: $3"
}

# has NAME TEXT PART
has() {
	local passed=false
	[[ -n $3 && $2 == *"$3"* ]] && passed=true
	verdict "$1" $passed "no '$3' in: $2"
}

# lacks NAME TEXT PART. The text must not be blank.
lacks() {
	local passed=false
	[[ $2 == *[![:space:]]* && $2 != *"$3"* ]] && passed=true
	verdict "$1" $passed "'$3' is in, or there is no text: $2"
}

# lacks_match NAME TEXT REGEX: no line matches the extended regular expression. The text must not be blank.
lacks_match() {
	local passed=false found
	found=$(grep -aE -- "$3" <<<"$2")
	[[ $? -eq 1 && $2 == *[![:space:]]* ]] && passed=true
	verdict "$1" $passed "there is no text, or these lines match '$3': $found"
}

# same_output NAME ACTUAL EXPECTED: for two results of the program. Neither may be blank, nor the null that jq gives
# for a missing key. A failure shows only the lines that differ.
same_output() {
	if [[ $3 != *[![:space:]]* || $3 == null ]]; then
		verdict "$1" false "there is nothing to compare with: '$3'"
	elif [[ $2 == "$3" ]]; then
		verdict "$1" true
	else
		verdict "$1" false "$(diff <(echo "$3") <(echo "$2") | cut -c 1-400)"
	fi
}

# has_values NAME JSON FILTER EXPECTED...: each jq filter gives the value beside it. Strings have no quotes, and
# several results are joined by spaces. One run of jq serves all the filters, since it is slow to start.
has_values() {
	local name=$1 json=$2 program=empty expected='' label
	shift 2
	while [ $# -gt 0 ]; do
		label=${1//\\/\\\\}
		program+=", \"${label//\"/\\\"} is \" + ([$1 | tostring] | join(\" \"))"
		expected+="$1 is $2"$'\n'
		shift 2 || break
	done
	same_output "$name" "$(jq -r "$program" <<<"$json" 2>&1)" "${expected%$'\n'}"
}

# Runs a command, and keeps $status, $stdout and $stderr.
run() {
	stdout=$("$@" 2>"$scratch/.stderr")
	status=$?
	stderr=$(<"$scratch/.stderr")
}

# succeeds NAME PART ARGUMENT...: ratefit exits 0, with PART in its result.
succeeds() {
	local passed=false
	run ratefit "${@:3}"
	[[ $status -eq 0 && -n $2 && $stdout == *"$2"* ]] && passed=true
	verdict "$1" $passed "expected exit 0 and '$2', got exit $status: $stderr"$'\n'"$stdout"
}

# refused NAME PART ARGUMENT...: ratefit exits 2, with PART in its message and no result.
refused() {
	local passed=false
	run ratefit "${@:3}"
	[[ $status -eq 2 && -n $2 && $stderr == *"$2"* && -z $stdout ]] && passed=true
	verdict "$1" $passed "expected exit 2 and '$2', got exit $status: $stderr"$'\n'"$stdout"
}

# step NAME COMMAND...: it must succeed. If it does not, the end of its output is shown.
step() {
	local passed=false
	"${@:2}" >"$scratch/.step" 2>&1 && passed=true
	verdict "$1" $passed "$(tail -n 40 "$scratch/.step")"
}

# skip NAME WHY
skip() {
	verdict "$1 # SKIP $2" true
}

finish() {
	echo "1..$checks"
	exit 0
}

# Skips the rest of the script where the public traces are absent.
needs_shared() {
	[ -d "$TRACES" ] && return
	skip "public data" "../shared is absent"
	finish
}
