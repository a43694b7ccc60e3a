#!/usr/bin/env bash
# Published samples of each format, read with no flags; and recordings of real gateways.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
needs_shared

# shellcheck disable=SC2016
FACTS='def ms: sub("(?<s>:[0-9]{2})Z$"; "\(.s).000") | .[:23] + "Z";
	range(0; length; 2) as $at | .[$at + 1].caller_count as $clients | .[$at] |
	[(.input | (.formats[0].format | sub("^(compose|syslog)\\+"; "")), .lines, .requests, (.first, .last | ms)),
		([.callers[].logged_refused] | add // 0), $clients // empty] | join(" ")'

files=() expectations=()
while IFS='|' read -r file format lines requests first last refused clients _; do
	case $format in
	apache | apache-vhost | nginx | nginx-custom) format=combined ;; # their lines cannot be told apart
	nginx-json) format=json ;;
	docker-json+nginx) format=docker-json+combined ;;
	esac
	case $file in
	# The table guesses that an unnamed last number is the duration. We only suggest it.
	nginx-custom/alp-request-time.log) first=2015-09-05T20:58:05.000Z ;;
	# The table takes response_time. nginx's own request_time is there too, and is 0 in the first line.
	nginx-json/alp.log) first=2015-09-05T20:58:05.000Z ;;
	# Its two lines are the two ends of one call.
	istio/istio-docs.log) requests=1 ;;
	# The stamps name no zone, so the table has none. We read them in --timezone.
	litellm/*) first=2025-01-24T09:20:46.847Z last=$first ;;
	esac
	ratefit audit "$SHARED/data/formats/$file" --json --quiet >&3 || echo '{}' >&3
	files+=("$file") expectations+=("$format $lines $requests $first $last $refused${clients:+ $clients}")
	# The table's clients are addresses, whoever logged in.
	if [ -z "$clients" ] || ! ratefit audit "$SHARED/data/formats/$file" --json --quiet --field caller= >&3; then
		echo '{}' >&3
	fi
done < <(tail -n +2 "$SHARED/data/formats/expected.tsv" | tr '\t' '|') 3>results.json

mapfile -t results < <(jq -rs "$FACTS" results.json)
for index in "${!files[@]}"; do
	is "${files[index]}" "${results[index]}" "${expectations[index]}"
done

is "the suggested duration gives the table's arrival" \
	"$(ratefit audit "$SHARED/data/formats/nginx-custom/alp-request-time.log" --json --quiet \
		--field duration=extra2:s | jq -r .input.first)" 2015-09-05T20:58:04.943000Z

# recording NAME [OPTION...]
recording() {
	local folder=$SHARED/data/recordings/$1
	is "$*" "$(ratefit audit "$folder"/access.* --json --quiet "${@:2}" |
		jq -cS '.callers | map({(.caller): [.requests, .logged_refused]}) | add')" \
		"$(jq -cS '.refused_per_caller as $refused |
			.requests_per_caller | with_entries(.value = [.value, $refused[.key]])' "$folder/facts.json")"
}
recording caddy-plain
recording traefik-rate
recording haproxy-rate --field caller=capture0
recording apache-plain --field caller=extra2
recording apache-plain --log-format "$(grep LogFormat "$SHARED/data/recordings/apache-plain/httpd.conf")"
recording nginx-seconds
recording nginx-delay --field caller=extra4 --field verdict=extra3
recording redis-bucket
finish
