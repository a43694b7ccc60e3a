#!/usr/bin/env bash
# Imports a client's own limits for its providers, from a file and the environment.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

cat >providers.yaml <<'END'
providers:
  openai: {requests_per_minute: 500, burst: 50, max_concurrent: 10, acquire_timeout: 2.5}
  azure-east: {requests_per_minute: 60, burst: 5, tokens_per_minute: 9}
END
RATE_LIMIT_AZURE_EAST_RPM=90 RATE_LIMIT_AZURE_EAST_CONCURRENCY=3 RATE_LIMIT_OTHER_BURST=1 \
	imports providers providers.yaml
noted "an unknown key is noted" "providers.yaml:3: tokens_per_minute is left out"
noted "a variable for no provider is noted" "RATE_LIMIT_OTHER_BURST is left out"
# The most in a minute is the rate and the burst: 500 + 50, and 90 + 5.
has_values "the environment overrides the file" "$(ratefit explain --policy now.yaml --json)" \
	'.tiers[].per_minute' '550 95' '.tiers[].in_flight' '10 3'
has "the timeout is in seconds" "$(<now.yaml)" "acquire_timeout: 2500ms"
RATE_LIMIT_OPENAI_BURST=many refused "a variable that is no number is refused" RATE_LIMIT_OPENAI_BURST import \
	providers providers.yaml
echo '{_format_version: "3.0", plugins: [{name: rate-limiting, config: {minute: 5}}]}' >kong.yaml
refused "a file with no providers is refused" "kong.yaml: it has no \`providers:\` map" import providers kong.yaml
finish
