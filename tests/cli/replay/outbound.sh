#!/usr/bin/env bash
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/replay.bash
. "$RATEFIT_SOURCE/tests/support/replay.bash"

# outbound CHAINS: writes policy.yaml.
outbound() {
	cat >policy.yaml <<POLICY
routes: {draft: {path: /draft}}
providers:
  fast: {limits: [fixed-window rate=2/min, fixed-window rate=3/day]}
  slow: {limits: [fixed-window rate=1/min]}
  flaky: {failures: 25%}
  queued: {limits: [token-bucket rate=1/s burst=1, concurrency max=1], acquire_timeout: 5s}
  own: {}
chains: $1
POLICY
}
served='(.providers[] | select(.attempts > 0) | .provider, .served)'

# fast serves two, and one more at 61 s, when its day runs out. slow serves one then, and one at 121 s.
log time,caller,path,duration_ms '3*0.001,a,/draft,2000' '3*0.001,b,/draft,2000'
outbound '{draft: [fast, slow, own]}'
is "shares" "$(figures "$served, .lost" --policy policy.yaml)" "fast 3 slow 2 own 1 0"
is "refusals, waits and fallbacks" \
	"$(figures '.providers[:2][] | .refused, .waits, .waited_s, .fallbacks' --policy policy.yaml)" \
	"7 4 244 3 3 2 120 1"
is "when the quota ran out" "$(figures '.quotas_out[][]' --policy policy.yaml)" "fast 1970-01-01T00:01:01.001000Z"
outbound '{default: [fast, slow]}'
is "a chain can be exhausted" "$(figures '.lost, .clients.lost_chain_exhausted' --policy policy.yaml)" "1 1"
run ratefit simulate log.csv --policy policy.yaml
has "the sum of it" "$stdout" "The providers serve 5 of 6 requests, with 15 calls (2.50 for each) and 3 fallbacks. 1 is lost"
outbound '{draft: {providers: [fast, own], max_wait: 30s}}'
is "a long wait is not worth it" "$(figures "$served" --policy policy.yaml)" "fast 2 own 4"
outbound '{draft: [queued, own]}'
is "a queue admits at 0, 2 and 4 s, and then times out" "$(figures "$served, .refused" --policy policy.yaml)" \
	"queued 3 own 3 0"

log time,caller,path,duration_ms '1000*0.001,a,/draft,1' 1,a,/other,1
outbound '{draft: {spread: {own: 3, slow: 1}, max_wait: 0s}}'
is "weighted spreading" "$(figures '.providers[1] | .attempts, .served' --policy policy.yaml)" "250 1"
outbound '{draft: [flaky, own]}'
has_values "failures move on to the next provider" "$(candidate --policy policy.yaml)" \
	'.providers[2].failed - 250 | fabs < 45' true '.providers[2].failed == .providers[4].served' true
run ratefit simulate log.csv --policy policy.yaml
has "requests with no chain are told" "$stdout" "1 attempt went to no provider"

log time,caller,duration_ms '2*0.001,slow,1' 0.001,own,1
outbound '{}'
is "with no chains, the caller names the provider" "$(figures "$served" --policy policy.yaml)" "slow 2 own 1"

# Each of the three callers has a bucket of its own, wherever `per` stands in the SPEC.
log time,caller '2*0.001,ann' '2*0.001,bob' '2*0.001,cy'
for spec in 'per=caller rate=1/day burst=1' 'rate=1/day burst=1 per=caller'; do
	echo "{providers: {a: {limits: ['$spec']}}, chains: {default: [a]}}" >policy.yaml
	is "a provider's limit: $spec" "$(figures '.providers[0].served' --policy policy.yaml)" 3
done

outbound '{draft: [fast, slwo]}'
rejects "an unknown provider" "policy.yaml:8: unknown provider 'slwo'" --policy policy.yaml
outbound '{drafts: [fast]}'
rejects "an unknown route" "policy.yaml:8: unknown route 'drafts'" --policy policy.yaml

# The figures are those of a separate model in Python.
needs_shared
cat >policy.yaml <<'END'
providers:
  a: {limits: [fixed-window rate=60/min, fixed-window rate=2000/day]}
  b: {limits: [fixed-window rate=40/min]}
chains: {default: [a, b]}
END
run ratefit simulate "$TRACES"/azure-*.gz --policy policy.yaml --json
has_values "a chain on a real trace" "$stdout" \
	'.candidates[0].lost' 5029 \
	'.candidates[0].providers[].served' '2000 1790' \
	'.candidates[0].providers[].refused' '13164 10985' \
	'.candidates[0].providers[].waits' '6345 5956'
finish
