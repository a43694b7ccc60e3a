# shellcheck shell=bash disable=SC2034
# What the tests of recommend share.

# With these options a limit is the least round one that meets the rejection target.
plain=(--margin 1 --target utilization_p95=none)

# The jq filter for the numbers of a tier's limits.
numbers='[.limits[]? | .rate, .burst, .max | values]'

# rows COUNT ROW: prints the row so many times.
rows() {
	yes "$2" | head -n "$1"
}

# Writes burst.csv: one caller's 21 requests at one instant.
write_burst() {
	{
		echo time,caller
		rows 21 2026-03-02T10:15:00.5Z,a
	} >burst.csv
}

recommended() {
	ratefit recommend "$@" --json 2>/dev/null
}

# figures FILTER ARGUMENT...
figures() {
	recommended "${@:2}" | jq -c "$1"
}

# default_limits ARGUMENT...: the rate and burst that are recommended for the only tier.
default_limits() {
	figures ".policy.tiers.default | $numbers" "$@"
}

# passes_check NAME LOG OPTION...: what recommend writes passes check on the same log, with no further flags.
passes_check() {
	rm -f written.yaml
	ratefit recommend "${@:2}" --write-policy written.yaml >/dev/null 2>&1
	succeeds "$1: the written policy passes check" Passed: check "$2" --policy written.yaml
}

# calls CALLER DAY SECOND COUNT GAP_S [PATH [STATUS]]: from that second of that day of November 2026. A %d in the path
# counts the calls.
calls() {
	awk -v caller="$1" -v from="$((1793491200 + ($2 - 1) * 86400 + $3))" -v count="$4" -v gap="$5" \
		-v path="${6:-/v1/search?q=%d}" -v status="${7:-200}" 'BEGIN {
		for (i = 0; i < count; i++)
			printf "%.3f,%s,%s,%d\n", from + 0.5 + i * gap, caller, sprintf(path, i), status
	}'
}

# Writes site.csv: for eight days, twenty callers that each send 10 at once at their own time, and what comes on
# standard input. 9 of the 10 must pass, so their limit is 10 a minute with bursts of 10, or 15 with the margin.
write_site() {
	{
		echo time,caller,path,status
		awk 'BEGIN { for (n = 0; n < 8 * 20 * 10; n++)
			printf "%.1f,c%d,/v1/search?q=%d,200\n", 1793491200.5 + int(n / 200) * 86400 + n % 20 * 3000, n % 20, n }'
		cat
	} >site.csv
}
