# shellcheck shell=bash
# Drives the plumbing commands by hand, as ratefit-spark does. `same` holds them to the results of one machine.
# shellcheck disable=SC2154 # run sets status, stdout and stderr

shards=3
mkdir executor

# An executor has the logs, and none of the driver's other files.
executor() {
	(cd executor && exec ratefit "$@")
}

# Appends each frame of a file to blocks/SHARD.
shuffle() {
	local offset=0 shard length
	while read -r shard length _ < <(od -An -tu4 -j $offset -N 12 "$1" 2>/dev/null); do
		dd if="$1" iflag=skip_bytes,count_bytes skip=$((offset + 12)) count="$length" bs=1M status=none \
			>>"blocks/$shard"
		offset=$((offset + 12 + length))
	done
}

# A line for each piece: the files that must be read together, and then each other file by itself.
list_pieces() {
	jq -r '([.inputs[].name] - (.together | add // [])) as $alone | (.together[] | join(" ")), $alone[]' next
}

read_logs() {
	local pieces number names
	mapfile -t pieces < <(list_pieces | tac)
	ratefit shard-merge job --shards $shards --pieces ${#pieces[@]} >/dev/null
	rm -rf blocks && mkdir blocks && (cd blocks && seq 0 $shards | xargs touch)
	for number in "${!pieces[@]}"; do
		read -ra names <<<"${pieces[number]}"
		executor shard-read ../job --piece "$number" "${names[@]/#/--name=}" "${names[@]/#/../}" -o ../frames && shuffle frames
	done
	mv "blocks/$shards" parts/censuses
}

run_shards() {
	for shard in $(seq 0 $((shards - 1))); do
		executor shard-run ../job --shard "$shard" "../blocks/$shard" -o "../parts/$shard"
	done
}

next_step() {
	rm -rf parts && mkdir parts
	if grep -q '"read"' next; then read_logs; else run_shards; fi
}

sharded() {
	ratefit shard-merge job --next next -- "$@"
	local code=$?
	while [ "$code" -eq 3 ]; do
		next_step
		ratefit shard-merge job --next next --parts parts
		code=$?
	done
	return "$code"
}

same() {
	run ratefit "${@:2}" --json
	local alone=$stdout alone_status=$status
	has "$1 has a result" "$alone" '"requests"'
	run sharded "${@:2}" --json
	[ "$status" = "$alone_status" ] || stdout="exit $status, and $alone_status on one machine"
	same_output "$1" "$stdout" "$alone"
	[ "$status" -lt 2 ] || echo "# $stderr"
}
