# shellcheck shell=bash
# Judges an imported policy by what it does to requests, whatever it calls its routes and limits.

# imports GATEWAY ARGUMENT...: writes now.yaml, and sets $stderr to the notes.
imports() {
	run ratefit import "$@"
	# shellcheck disable=SC2154 # run sets it
	echo "$stdout" >now.yaml
}

# passes 'CALLER METHOD PATH [ADDRESS [HOST]]'...: sends each 20 times at one instant, in turn, to now.yaml, and prints how
# many of each passed. The caller - has no key.
passes() {
	printf '%s\n' "$@" | awk 'BEGIN { print "time,caller,method,path,address,duration,host" }
	{
		caller = $1 == "-" ? "" : $1
		address = $4 ? $4 : "192.0.2.1"
		for (i = 0; i < 20; i++)
			printf "1800000000.%06d,%s,%s,%s,%s,1s,%s\n", 20 * NR + i, caller, $2, $3, address, $5
	}' >probes.csv
	# The input section describes the gateway's log, and not the probes.
	awk '/^[^ ]/ { skip = /^input:/ } !skip' now.yaml >rules.yaml
	ratefit simulate probes.csv --policy rules.yaml --decisions decisions.csv --quiet >/dev/null &&
		tail -n +2 decisions.csv | sort | awk -F, '{ n[int((NR - 1) / 20)] += $6 != "refused" }
			END { for (i = 0; i < NR / 20; i++) printf "%s%d", i ? " " : "", n[i] }'
}

# noted NAME PART: the import said so, on standard error and at the head of the policy.
noted() {
	# shellcheck disable=SC2154
	has "$1" "$(grep -qF -- "$2" now.yaml && echo "$stderr")" "$2"
}

# nothing_noted NAME: the import wrote limits, and had nothing to say about them.
nothing_noted() {
	# shellcheck disable=SC2154
	is "$1" "notes: [$stderr] $(grep -om 1 'limits:' now.yaml)" "notes: [] limits:"
}
