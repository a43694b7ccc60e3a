# shellcheck shell=bash
# Small logs for scenarios that are worked out by hand.

# log COLUMNS ROW...: writes log.csv. A row that begins with "20*" is written twenty times.
log() {
	local row copies
	echo "$1" >log.csv
	for row in "${@:2}"; do
		copies=1
		[[ $row =~ ^([0-9]+)\*(.*) ]] && copies=${BASH_REMATCH[1]} row=${BASH_REMATCH[2]}
		for ((; copies > 0; copies--)); do echo "$row"; done
	done >>log.csv
}

# candidate OPTION...: simulates log.csv, and prints the first candidate's result.
candidate() {
	ratefit simulate log.csv "$@" --json 2>/dev/null | jq '.candidates[0]'
}

# figures FILTER OPTION...: simulates log.csv, and prints the filter's values for each candidate.
figures() {
	ratefit simulate log.csv "${@:2}" --json 2>/dev/null |
		jq -r "[.candidates[] | $1] | map(tostring) | join(\" \")"
}

# verdicts POLICY OPTION...: A (admitted), D (delayed) or X (refused) for each attempt on log.csv, in order.
verdicts() {
	echo "$1" >policy.yaml
	ratefit simulate log.csv --policy policy.yaml --decisions decisions.csv "${@:2}" >/dev/null 2>&1 &&
		awk -F, 'NR > 1 { printf "%s", $6 == "refused" ? "X" : $6 == "delayed" ? "D" : "A" }' decisions.csv
}

# rejects NAME PART OPTION...: simulate exits 2, with PART in its message.
rejects() {
	refused "$1" "$2" simulate log.csv "${@:3}"
}
