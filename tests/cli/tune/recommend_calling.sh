#!/usr/bin/env bash
# Searching for a provider's tier, a chain's order and the client's settings.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

# Ten calls at once, of a second and 1,000 tokens each.
{
	echo time,caller,duration_ms,tokens
	for _ in {1..10}; do echo 2026-03-02T10:00:00.500Z,app,1000,1000; done
} >ten.csv

search() {
	ratefit recommend ten.csv --policy p.yaml --json "$@" 2>/dev/null
}
changed='(.changes[] | .setting + "=" + .to)'

# tiers TIER TARGETS [PROVIDER'S KEYS]
tiers() {
	cat >p.yaml <<POLICY
providers:
  llm:
    retries: 0
    tier: $1
    tiers:
      small: {limits: [{algorithm: fixed-window, rate: 2/min}]}
      medium: {limits: [{algorithm: fixed-window, rate: 5/min}], fee: 50}
      large: {limits: [{algorithm: fixed-window, rate: 10/min}], fee: 200}
      huge: {limits: [{algorithm: fixed-window, rate: 100/min}], fee: 900}
    ${3:-}
chains: {default: [llm]}
targets: {rejection: 100%, $2}
POLICY
}

tiers small 'lost: 0%, latency_max: 5s'
has_values "only ten a minute serve all at once" "$(search --write-policy new.yaml)" .passed true "$changed" tier=large \
	'(.candidates[0] | .is, .lost)' 'today 8' '(.candidates[1] | .is, .lost, .latency_max_s, .fee)' 'recommended 0 1 200'
step "the written policy passes check" ratefit check ten.csv --policy new.yaml
tiers huge 'lost: 0%, latency_max: 5s'
has_values "a tier that is too large is lowered" "$(search)" "$changed" tier=large
tiers large 'lost: 0%, latency_max: 5s'
succeeds "the right one is kept" "keep the policy as it is" recommend ten.csv --policy p.yaml
tiers small 'lost: 50%, latency_max: 5s'
has_values "half may be lost on a cheaper one" "$(search)" "$changed" tier=medium

# On medium the second five wait for the next minute, 59.5 s later. On small the last two would wait four minutes.
tiers medium 'lost: 0%, latency_max: 70s'
has_values "waiting can save a tier" "$(search)" .passed true '(.changes | length)' 1 '.policy.providers.llm.tier' medium
tiers small 'lost: 0%, latency_max: 10min'
has_values "or two, if that is allowed" "$(search)" .passed true '.policy.providers.llm.tier' small
tiers small 'lost: 0%'
result=$(search)
has_values "but not by default" "$result" .passed true .late_after_s 60 '(.policy.providers.llm.tier != "small")' true

tiers small 'lost: 0%, latency_max: 5s'
run ratefit recommend ten.csv --policy p.yaml --keep tier --write-policy none.yaml
is "a miss exits with 1, and writes no file" "$status $(find . -name none.yaml | wc -l)" "1 0"
has "and it says so first" "$stdout" "Nothing that was tried meets every target."
refused "an unknown setting" "'teir' is no team, and no setting" recommend ten.csv --policy p.yaml --keep teir
refused "an option of the refit" "--cover is for fitting callers' limits" recommend ten.csv --policy p.yaml --cover 90%
refused "the report refuses providers" "all its limits are providers'" report ten.csv --policy p.yaml -o report.html
tiers small 'lost: 0%, latency_max: 5s' 'own_limits: [{algorithm: fixed-window, rate: 1/min}]'
has_values "our limiter stays half of the tier" "$(search)" "$changed" tier=huge '.policy.providers.llm.own_limits[0].rate' 50/min

# The provider runs two calls at a time.
cat >p.yaml <<'POLICY'
providers: {llm: {limits: [{algorithm: concurrency, max: 2}], retries: 0}}
chains: {default: [llm]}
clients: none
targets: {rejection: 0%, lost: 0%}
POLICY
has_values "two workers are never refused" "$(search --keep retries)" "$changed" workers=2 '.candidates[1].latency_max_s' 5
sed -i 's/clients: none/clients: none pinned/' p.yaml
has_values "a pinned client stays" "$(search --keep retries)" .passed false '(.changes | length)' 0

# On small, a queue would serve all ten, the last after four minutes.
tiers small 'lost: 0%'
has_values "a long queue is not the nearest" "$(search --keep tier,attempts,retries)" .passed false '(.changes | length)' 0

cat >p.yaml <<'POLICY'
providers: {llm: {limits: [fixed-window rate=5/s], retries: 0}}
chains: {default: [llm]}
clients: backoff attempts=1 jitter=none
targets: {rejection: 100%, lost: 0%}
POLICY
has_values "a second attempt serves the other five" "$(search --keep retries,pace,workers,rate)" "$changed" attempts=2
has_values "but attempts come last" "$(search --keep retries,pace,rate)" "$changed" workers=4

# a loses three of six. Tried again, those take the next second, and b loses both of its calls: a quarter of all.
{
	echo time,caller,org
	for _ in {1..6}; do echo 2026-03-02T10:00:00.500Z,a1,a; done
	for _ in 1 2; do echo 2026-03-02T10:00:01.900Z,b1,b; done
} >two.csv
sed -i 's/5\/s/3\/s/; s/lost: 0%/lost: 25%/; s/^clients: \(.*\)/&\noverrides: {b1: {clients: none pinned}}/' p.yaml
has_values "loss is not moved to another team" \
	"$(ratefit recommend two.csv --policy p.yaml --keep retries,pace,workers,rate --json 2>/dev/null)" .passed false .replay.lost 3

# space TIER ORDER. A call to b costs three times as much as one to a, and a higher tier more than all the calls.
space() {
	cat <<POLICY
costs: {cheap: {tokens: 0.001}, dear: {tokens: 0.003}}
providers:
  a:
    price: cheap
    tier: t$1
    tiers:
      t0: {limits: [rate=1/s burst=1]}
      t1: {limits: [rate=2/s burst=3], fee: 100000}
      t2: {limits: [rate=9/s burst=9], fee: 200000}
  b: {price: dear, limits: [rate=1/s burst=2]}
chains: {default: {providers: [$2], retries: 0}}
clients: backoff attempts=1 cap=1s
targets: {rejection: 100%, latency_max: 1h}
POLICY
}

# Every tier, order and number of attempts, through simulate.
for tier in 0 1 2; do
	for order in a,b b,a; do
		space $tier $order >all.yaml
		ratefit simulate ten.csv --policy all.yaml --json --clients='backoff cap=1s attempts='{1,2,3,5,8} 2>/dev/null |
			sed "1s/{/{\"tier\": $tier,/"
	done
done | jq -r '.tier as $tier | .candidates[] | [$tier, .lost, .latency_max_s, .price] | @tsv' >all.tsv
is "the brute force has the whole space" "$(wc -l <all.tsv)" 30
space 1 b,a >p.yaml
for targets in '0 1' '0 2' '0 3' '0 60' '3 2' '5 1' '7 1'; do
	read -r lost latency <<<"$targets"
	search --keep retries,cap,pace,reserve,workers,rate,deadline --target "lost=${lost}0%" --target "latency_max=${latency}s"
	awk -v lost="$lost" -v latency="$latency" '$2 <= lost && $3 <= latency { printf "%d %.0f\n", $1, $4 / (10 - $2) * 1000 }' all.tsv |
		sort -k 1,1n -k 2,2n | head -n 1 >>cheapest.txt
done >found.json
is "it finds the cheapest tier and call of each" "$(jq -r 'select(.passed) | [.candidates[] | select(.is)] | last |
	"\(.fee / 100000) \(.price / (10 - .lost) * 1000 | round)"' found.json)" "$(<cheapest.txt)"
is "and those are on every tier" "$(cut -d ' ' -f 1 cheapest.txt | sort -u | xargs)" "0 1 2"

printf '%s\n' time,api_key 2026-03-02T10:00:00.5Z,key-1 2026-03-02T10:00:09.5Z,key-2 >keys.csv
printf '%s\n' 'providers: {llm: {limits: [{rate: 60/min}]}}' 'targets: {lost: 1%}' >roomy.yaml
succeeds "callers with no org are not called teams" "among the 2 callers" recommend keys.csv --policy roomy.yaml --write-policy kept.yaml
lacks "a policy that names none is no secret" "$stderr." "API keys"
finish
