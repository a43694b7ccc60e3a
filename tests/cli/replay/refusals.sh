#!/usr/bin/env bash
# Clients act on the status and the Retry-After of the limit that refuses them.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# retries ANSWER EXPECTED: how often each client retries one request that is refused for 30 s.
retries() {
	is "$1" "$(figures '.attempts - 2' --limit "fixed-window rate=1/30s $1" \
		--clients={fixed,retry-after,openai,anthropic,aws\ base=1ms,aws-standard,urllib3})" "$2"
}

log time,caller,method '2*0.001,a,GET'
# The statuses are those in each library's source. A client that waits as the header says gets in at its first retry.
retries status=429 "2 1 1 1 4 2 1"
retries retry_after=false "2 0 2 2 4 2 0"
retries retry_after=5s "2 2 2 2 4 2 3"
retries status=503 "2 1 1 1 4 2 1"
retries status=403 "2 1 0 0 0 0 0"
retries status=409 "2 1 1 1 0 0 0"
retries status=413 "2 1 0 0 0 0 1"
retries status=509 "2 1 1 1 4 0 0"
retries status=529 "2 1 1 1 0 0 0"
retries status=302 "0 0 0 0 0 0 0"
retries status=444 "2 0 2 2 4 2 3"

# sent_at LIMIT CLIENT: the second and the Retry-After of each attempt.
sent_at() {
	ratefit simulate log.csv --limit "$1" --clients "$2" --decisions - -o /dev/null --quiet |
		awk -F, 'NR > 1 { printf "%s%d:%s", (NR > 2 ? " " : ""), substr($1, 18, 2), $9 }'
}
is "a fixed wait is rounded up, and obeyed though it is too short" \
	"$(sent_at 'fixed-window rate=1/10s retry_after=3500ms' urllib3)" "0: 0:4 4:4 8:4 12:"
is "urllib3 with a status_forcelist and a backoff_factor waits 0, 2 and 4 times that" \
	"$(sent_at 'fixed-window rate=1/10s retry_after=false' 'urllib3 retry_on=429,5xx base=2s')" "0: 0: 0: 4: 12:"
is "a fixed wait is sent even for a cost that can never pass" \
	"$(figures .attempts --limit='rate=1/s cost=2'{,' retry_after=1s'} --clients retry-after)" "2 6"
is "retry_on replaces a model's statuses" \
	"$(figures .attempts --limit 'rate=1/h status=503' --clients='fixed retry_on='{429,5xx})" "2 4"

log time,caller,method 0.001,a,GET 0.001,a,PROPFIND 0.001,a, 0.001,a,DELETE
is "urllib3 retries only the methods that it knows to be idempotent" \
	"$(figures .attempts --limit 'rate=1/h retry_after=1s' --clients urllib3)" 10

log time,caller,path '2*0.001,a,/a' '3*0.001,a,/b' '4*0.001,b,/a' '5*0.001,a,/c'
cat >policy.yaml <<'POLICY'
routes: {a: {path: /a}, b: {path: /b}, c: {path: /c}}
limits:
  - rate=1/h routes=a retry_after=false name=a
  - rate=1/h routes=b status=403
  - rate=1/h routes=c retry_after=1s
overrides: {b: {limits: [rate=1/h routes=a status=418 name=a]}}
clients: urllib3
POLICY
has_values "each refusal has the answer of its own limit, an override's too" "$(candidate --policy policy.yaml)" .lost 10 \
	'.clients | .lost_no_retry_after, .lost_status_not_retried, .lost_out_of_attempts' "1 5 4"
for command in simulate check report; do
	text=$(ratefit $command log.csv --policy policy.yaml --markdown --quiet)
	has "$command tells of the missing header" "$text" "give up 1 request because the refusal has no Retry-After"
	has "and of the status" "$text" "give up 5 requests because they do not retry the refusal's status, such as 418"
	has "and of the fixed wait" "$text" "run out of attempts on 4 requests with no Retry-After, or only a fixed one"
done

# Ten pass at once, and then one a second.
log time,caller '20*0.001,a'
is "pacing needs headers: with none it does nothing, and a fixed wait of 4 s lets four through after each refusal" \
	"$(figures .refused --limit='rate=1/s burst=10 retry_after='{true,false,4s} --clients paced)" "0 10 2"

log time,caller '2*0.001,a'
for answer in true:2 false:1; do
	echo "{providers: {p: {limits: [rate=1/s retry_after=${answer%:*}]}, q: {}}, chains: {default: [p, q]}}" >chain.yaml
	is "a chain waits for a provider only if it says how long: ${answer%:*}" \
		"$(figures '.providers[0].served' --policy chain.yaml)" "${answer#*:}"
done
finish
