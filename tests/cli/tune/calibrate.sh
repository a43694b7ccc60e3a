#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

calibrate() {
	ratefit calibrate "$@" --json 2>/dev/null
}

# Against a bucket of 2, the log has a's third request right, b's second wrong, and no verdict for c.
cat >small.csv <<'END'
time,caller,status
1800000000.001,a,200
1800000000.002,a,200
1800000000.003,a,429
1800000000.004,b,200
1800000000.005,b,429
1800000000.006,c,
END
result=$(calibrate small.csv --limit 'token-bucket rate=1/min burst=2')
has_values "four of the five logged verdicts agree" "$result" \
	.compared 5 .agreement 0.8 .logged_refused 2 .predicted_refused 1 .only_logged 1
has_values "each caller has its logged and predicted refusals" "$result" \
	'.callers[].caller' 'a b c' '.callers[].logged_refused' '1 1 0' '.callers[].predicted_refused' '1 0 0'
sed 's/429$/200/' small.csv >calm.csv
is "the prediction does not read the verdicts" \
	"$(calibrate calm.csv --limit 'token-bucket rate=1/min burst=2' | jq .predicted_refused)" 1
refused "with no refusal to infer from, the remedy is given" --refused-status calibrate calm.csv
cut -d, -f1,2 small.csv >bare.csv
run ratefit calibrate bare.csv --limit 'token-bucket rate=1/min'
has "a log with no verdicts" "$stderr" "does not say which requests were refused"

# Four keys behind two addresses send ten requests a second each. The counter of KEY admits MOST in a calendar second.
throttled() {
	awk -v key="$1" -v most="$2" 'BEGIN {
		print "time,caller,address,status"
		for (i = 0; i < 800; i++) {
			caller = "key-" i % 4; address = "192.0.2." i % 2
			counter = int(i / 40) (key == "address" ? address : key == "all" ? "" : caller)
			printf "%.3f,%s,%s,%d\n", 1800000000 + i / 40, caller, address, ++seen[counter] <= most ? 200 \
				: 429
		}
	}'
}
throttled address 6 >address.csv
has_values "another key explains it" "$(calibrate address.csv --limit 'fixed-window rate=6/s')" \
	.explanation key '.explanations[0].supposing' 'the key is the address' '.explanations[0].agreement' 1
throttled caller 6 >replicas.csv
has_values "replicas explain it" "$(calibrate replicas.csv --limit 'fixed-window rate=2/s')" \
	.explanation replicas '.explanations[0].supposing' '3 replicas each count for themselves'
throttled caller 7 >other.csv
is "other numbers explain it" \
	"$(calibrate other.csv --limit 'fixed-window rate=4/s' | jq -r '.explanations[0].supposing')" \
	"the limit is 'fixed-window rate=7/s'"
throttled all 10 >all.csv
has_values "a counter for all callers is inferred" "$(calibrate all.csv --write-policy found.yaml)" \
	.agreement 1 .inferred.confidence high
is "and the written policy reads back" "$(calibrate all.csv --policy found.yaml | jq .agreement)" 1

# Requests up to a second apart, of which a tenth are refused. Each awk has its own rand(), so it is not used.
awk 'function draw() { return seed = (seed * 75 + 74) % 65537 }
BEGIN {
	print "time,caller,status"
	for (i = 0; i < 600; i++) {
		now += draw() % 1000 / 1000
		printf "%.3f,a,%d\n", 1800000000 + now, draw() % 10 ? 200 : 429
	}
}' >noise.csv
is "refusals at random fit no limit" "$(calibrate noise.csv | jq -r .inferred.confidence)" none

# Four keys at two addresses. Each address may send 3 a second, and nginx refuses with 503: the key is not to be taken.
awk 'BEGIN {
	for (i = 0; i < 400; i++) {
		second = int(i / 10)
		key = int(i * i / 7) % 4
		address = key % 2
		refused = ++count[second, address] > 3
		printf "192.0.2.%d - - [15/Jan/2027:08:00:%02d +0000] ", address, second
		printf "\"GET / HTTP/1.1\" %d 5 \"-\" \"c\" ", refused ? 503 : 200
		printf "%.3f 0.000 %s key-%d\n", 1800000000 + i / 10, refused ? "REJECTED" : "PASSED", key
	}
}' >unnamed.log
has_values "unnamed fields are taken only as far as the refusals bear them out" "$(calibrate unnamed.log)" \
	.inferred.limit 'fixed-window rate=3/s' .agreement 1 \
	.policy.input.fields.verdict extra3 .policy.input.fields.caller null

# The second request is held for 900 ms, which its logged duration includes: its slot is free again by the third.
printf '%s\n' time,caller,duration,status 1800000000.000,a,50ms,200 1800000000.100,a,1500ms,200 \
	1800000001.200,a,900ms,200 >held.csv
echo "limits: ['nginx rate=1/s burst=5', 'nginx-conn max=1']" >held.yaml
is "a logged hold is not added twice" "$(calibrate held.csv --policy held.yaml | jq .predicted_refused)" 0

needs_shared
recordings=$SHARED/data/recordings

# recorded NAME ARGUMENT...: calibrates a recording, read as its facts describe it.
recorded() {
	local folder=$recordings/$1 flags=()
	case $1 in
	nginx-seconds) ;;
	nginx-*) flags=(--log-format "$(jq -r .log_format "$folder/facts.json")" --field caller=http_x_api_key) ;;
	haproxy-*) flags=(--field caller=capture0) ;;
	esac
	shift
	calibrate "$folder"/access.* "${flags[@]}" "$@"
}

# imported NAME GATEWAY FILE: calibrates a recording by its own configuration, and nothing else.
imported() {
	ratefit import "$2" "$recordings/$1/$3" >now.yaml 2>notes && [ ! -s notes ] &&
		calibrate "$recordings/$1/access.log" --policy now.yaml
}

# agrees NAME GATEWAY FILE LOGGED
agrees() {
	has_values "$1 agrees, from $3" "$(imported "$@")" \
		.logged_refused "$4" \
		'.agreement >= 0.993' true \
		'(.predicted_refused - .logged_refused | fabs) <= 0.02 * .logged_refused' true \
		.input.warnings '[]'
}

agrees nginx-nodelay nginx nginx.conf 852
agrees nginx-delay nginx nginx.conf 1117
agrees nginx-two-zones nginx nginx.conf 721
agrees nginx-conn nginx nginx.conf 674
agrees haproxy-rate haproxy haproxy.cfg 634
agrees traefik-rate traefik traefik.yml 665
agrees traefik-rate traefik dynamic.yml 665
has_values "redis-bucket agrees wholly" \
	"$(recorded redis-bucket --limit 'token-bucket rate=8/s burst=80 cost=logged')" .logged_refused 657 .agreement 1
has_values "nginx-seconds agrees in total, and its stamps are blamed" "$(imported nginx-seconds nginx nginx.conf)" \
	.logged_refused 919 .predicted_refused 921 .explanation coarse-time '.input.warnings[].code' coarse-time

inferred() {
	recorded "$1" | jq -r .inferred.limit
}
is "nginx-nodelay is inferred" "$(inferred nginx-nodelay)" "token-bucket rate=5/s burst=21"
has_values "and with no flag at all, from the fields that have no name" \
	"$(calibrate "$recordings/nginx-nodelay/access.log")" \
	.inferred.limit 'token-bucket rate=5/s burst=21' .policy.input.fields.caller extra4 \
	'.input.warnings[].code' fields-assumed
is "nginx-seconds is inferred" "$(inferred nginx-seconds)" "token-bucket rate=5/s burst=16"
is "nginx-conn is inferred" "$(inferred nginx-conn)" "concurrency max=5"
is "haproxy-rate is inferred" "$(inferred haproxy-rate)" "haproxy rate=80/10s"
is "traefik-rate is inferred" "$(inferred traefik-rate)" "traefik rate=330/min burst=20"
is "redis-bucket is inferred" "$(inferred redis-bucket)" "token-bucket rate=8/s burst=80 cost=logged"

finish
