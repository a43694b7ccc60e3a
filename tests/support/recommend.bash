# shellcheck shell=bash disable=SC2034
# What the tests of recommend share.

# With these options a limit is the least round one that meets the rejection target.
plain=(--margin 1 --target utilization_p95=none)

# The jq filter for the numbers of a tier's limits.
numbers='[.limits[] | .rate, .burst, .max | values]'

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
