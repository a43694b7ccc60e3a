#!/usr/bin/env bash
# Runs docs/llm.md on the public coding-agent trace.
# shellcheck disable=SC2016 # the backticks are Markdown's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
needs_shared
unset COLUMNS

# blocks LANGUAGE: the page's code of that kind.
blocks() {
	sed -n '/^```'"$1"'$/,/^```$/{/^```/d;p}' "$RATEFIT_SOURCE/docs/llm.md"
}

ln -s "$TRACES/coding-agent-sessions.csv.gz" .
run bash -ec "set -o pipefail; $(blocks bash)"
is "its commands succeed" "$status" 0
is "and print each line that it shows" "$(blocks text | grep -vxFf <(echo "$stdout"); echo end)" end

replay=$(ratefit simulate calls.csv --policy new.yaml --json 2>/dev/null)
has_values "the new policy serves every call, at the price that awk gives" "$replay" '.candidates[0].lost' 0 \
	'.candidates[0].price * 100 | round' "$(awk -F, '{ sum += $5 * 3 + $6 * 15 } END { printf "%.0f", sum / 1e4 }' calls.csv)"
sed 's/tier: medium/tier: small/' new.yaml >cheaper.yaml
run ratefit check calls.csv --policy cheaper.yaml
is "the cheaper tier misses the targets" "$status" 1

has "LiteLLM gets the tier" "$(<litellm.yaml)" "tpm: 4000000"
lacks "and no price that would replace its own for cached tokens" "$(<litellm.yaml)" "cost_per_token"
is "and the teams' budgets" \
	"$(sed -n 's/^  - \({"path"\)/\1/p' litellm.yaml | jq -r '.body | "\(.team_id) \(.tpm_limit) \(.max_budget)"' | sort | xargs)" \
	"platform 4000000 4500 search 2600000 1000 support 2700000 1500"
finish
