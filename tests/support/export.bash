# shellcheck shell=bash disable=SC2154 # run sets status, stdout and stderr
# Judges what the export of policy.yaml does with callers, on every gateway that can list them.

plans=$DATA/gateway/plans.yaml
# `outcomes` gives its words in this order.
listing=(nginx haproxy traefik envoy kong aws cloudflare redis)

# policy LINE...: writes policy.yaml, with the tiers free and pro.
policy() {
	(cat "$plans" && printf '%s\n' "$@") >policy.yaml
}

# The exit status of an export that was refused. It must have given a reason, and no result.
refusal() {
	[ -n "$stderr" ] && echo "$status$stdout" || echo "silent"
}

# outcomes PART OPTION...: for each gateway that lists callers, "has" or "lacks" PART in its export, or the exit status.
outcomes() {
	local gateway
	for gateway in "${listing[@]}"; do
		run ratefit export "$gateway" --policy policy.yaml "${@:2}"
		if [[ $status != 0 || -z $stdout ]]; then
			refusal
		elif [[ $stdout == *"$1"* && $stdout != *fp-* ]]; then
			echo has
		else
			echo lacks
		fi
	done | paste -sd ' '
}
