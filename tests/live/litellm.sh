#!/usr/bin/env bash
# LiteLLM's real proxy decides seeded calls to mock providers, and the replay of its imported configuration must agree.
# The proxy's clock is controlled, so timing cannot matter. SEED_OFFSET draws other calls.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
python=${RATEFIT_LITELLM:-${XDG_CACHE_HOME:-$HOME/.cache}/ratefit/litellm}/bin/python
if [ ! -x "$python" ] || ! command -v redis-server >/dev/null; then
	skip litellm "litellm or redis-server is not installed"
	finish
fi
compare=("$python" "$RATEFIT_SOURCE/tests/live/litellm_compare.py")
cases=(keys enforced retries cooldowns group exported)
for case in "${cases[@]}"; do
	cp -r "$RATEFIT_SOURCE/tests/data/litellm/$case" .
done
chmod -R u+w .

ratefit export litellm --policy exported/policy.yaml >exported/config.yaml 2>/dev/null
for name in first second third; do
	export "${name^^}_MODEL=openai/$name" "${name^^}_API_KEY=none"
done
redis-server --port 0 --unixsocket redis.sock --save '' >redis.log &
redis=$!
step "the proxy answers every call" "$python" "$RATEFIT_SOURCE/tests/live/litellm_proxy.py" "${cases[@]}"
kill $redis

for case in "${cases[@]}"; do
	if [ "$case" = exported ]; then
		cp exported/{policy,imported}.yaml
	else
		mapfile -t files < <(find "$case" -name config.yaml -o -name teams.json | sort)
		ratefit import litellm "${files[@]}" >"$case/imported.yaml" 2>/dev/null
	fi
	"${compare[@]}" policy "$case" >"$case/replayed.yaml"
	ratefit simulate "$case/calls.csv" --policy "$case/replayed.yaml" --decisions "$case/decisions.csv" --json --quiet \
		>"$case/replay.json" 2>/dev/null
	"${compare[@]}" verdicts "$case" >"$case.json"
	echo "# $case: $(<"$case.json")"
done

# agrees NAME CASE MOST: each count of the replay is within MOST of the proxy's, and some calls were turned away.
agrees() {
	is "$1" "$(jq -c --argjson most "$3" '.figures | map_values(select((.[0] - .[1]) | fabs > $most))' "$2.json") $(
		grep -c -m 1 '"status": "failure"' "$2/log.jsonl")" "{} 1"
}

# LiteLLM's windows begin at a whole second, and its first refusal in each is counted, so a few verdicts differ.
is "the limits of keys and teams give the same verdict on 95% of the calls, and refuse over a fifth" \
	"$(jq '(.differing | length) <= .calls * 0.05 and .figures.lost[0] > .calls / 5' keys.json)" true
agrees "enforced rpm and tpm, with fallbacks of fallbacks: the same calls reach each deployment" enforced 0
agrees "retries wait for Retry-After or back off, and then fall back" retries 0
agrees "allowed_fails starts cooldowns, which last as Retry-After says" cooldowns 0
agrees "a group is drawn from by weight, and its deployments cool down after a 429" group 4
agrees "an export runs as its policy says, with one counter for a provider in two chains" exported 1
is "imported and exported prices give LiteLLM's bill, to 3%" \
	"$(jq -sc 'map(.price | .[0] / .[1] - 1 | fabs < 0.03)' keys.json exported.json)" '[true,true]'

is "the proxy's own log puts its keys on the imported teams" \
	"$(ratefit simulate keys/log.jsonl --policy keys/imported.yaml --json --quiet 2>/dev/null |
		jq '.candidates[0].tiers[] | select(.tier == "search").requests')" "$(grep -cE ',(indexer|ranker),' keys/calls.csv)"
for case in enforced retries; do
	is "$case: a request that falls back counts once in the proxy's own log" \
		"$(ratefit simulate "$case/log.jsonl" --policy "$RATEFIT_SOURCE/docs/examples/llm-provider.yaml" --json --quiet 2>/dev/null |
			jq '.candidates[0].requests')" "$(sed 1d "$case/calls.csv" | wc -l)"
done
finish
