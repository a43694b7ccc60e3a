#!/usr/bin/env bash
# Import from and export to LiteLLM. tests/live/litellm.sh holds the same rules to the running proxy.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/gateway.bash
. "$RATEFIT_SOURCE/tests/support/gateway.bash"

# served 'SECOND CALLER MODEL [TOKENS [DOLLARS]]'...: who serves each call of one second under now.yaml; - if nobody.
# Second 0 is 08:00 UTC on a Friday.
served() {
	printf '%s\n' "$@" | awk 'BEGIN { print "time,caller,model,duration,prompt_tokens,cached_tokens,completion_tokens,response_cost,org" }
		{ printf "%d,%s,%s,1,%d,100,100,%s,none\n", 1800000000 + $1, $2, $3, $4 ? $4 : 100, $5 ? $5 : 0.01 }' >calls.csv
	rm -f decisions.csv
	ratefit simulate calls.csv --policy now.yaml --decisions decisions.csv --quiet >/dev/null 2>&1
	awk -F, 'NR > 1 { by[$1] = $6 == "admitted" || $6 == "delayed" ? $12 : "-" } END { for (t in by) print t, by[t] }' decisions.csv |
		sort | cut -d ' ' -f 2 | paste -sd ' '
}

rules() {
	grep -v '^ *#' "$1"
}

cat >config.yaml <<'END'
include: [more.yaml]
model_list:
  - model_name: large
    litellm_params: {model: openai/large, api_key: sk-provider-secret-0123456789, rpm: 2, tags: [paid]}
  - model_name: medium
    litellm_params: {model: openai/medium, api_key: os.environ/MEDIUM_KEY, tpm: 1_000}
router_settings:
  optional_pre_call_checks: [enforce_model_rate_limits]
  fallbacks: [{large: [medium]}, {medium: [small]}]
  model_group_alias: {big: large}
  enable_tag_filtering: true
litellm_settings: {cache: true, cache_params: {type: redis, supported_call_types: [], password: redis-secret}}
general_settings: {master_key: sk-master-secret-0123456789}
END
cat >more.yaml <<'END'
model_list:
  - {model_name: small, litellm_params: {model: openai/small, rpm: 1}}
  - {model_name: "local/*", litellm_params: {model: "ollama/*"}, model_info: {id: own-server}}
END
cat >teams.json <<'END'
[{"team_id": "t1", "team_alias": "search", "tpm_limit": 1000, "rpm_limit": null, "max_budget": null, "blocked": false,
  "keys": [{"token": "aa", "key_alias": "indexer", "team_id": "t1"}, {"token": "bb", "key_alias": "ranker", "team_id": "t1"}]},
 {"team_id": "t2", "team_alias": "labs", "max_budget": 0.30000000000000004, "budget_duration": "7d",
  "keys": [{"token": "cc", "key_alias": "notebook", "team_id": "t2", "max_budget": 5}]}]
END
cat >keys.json <<'END'
{"keys": [{"token": "dd", "key_alias": "helpdesk", "rpm_limit": null, "litellm_budget_table": {"rpm_limit": 2},
           "metadata": {"model_rpm_limit": {"local/a": 1}}}], "total_count": 9, "current_page": 1, "total_pages": 2}
END
echo '{"key": "sk-virtual-secret-0123456789", "info": {"key_name": "sk-...6789", "rpm_limit": 1}}' >info.json
hash=$(printf %s sk-virtual-secret-0123456789 | sha256sum | cut -d ' ' -f 1)

imports litellm config.yaml teams.json keys.json info.json
lacks "no secret reaches the policy or a message" "$stdout $stderr" secret
noted "a setting that is not modelled is named, with its line" "config.yaml:11: router_settings: enable_tag_filtering is not in the policy"
noted "so is a budget that never resets" "teams.json:4: key notebook: max_budget is left out"
noted "and pages of keys that are missing" "keys.json:2: the files have 5 of LiteLLM's 9 keys"
is "a full deployment falls back, and so does its fallback; an alias has no fallbacks; minutes are the clock's" \
	"$(served '50 a large' '51 a large' '52 a big' '53 a large 900' '55 a large' '56 a large' '60 a large')" \
	"large large - medium small - large"
is "a team's tokens are charged as calls end, less cached ones, in a minute from its first call" \
	"$(served '30 indexer local/a 900' '32 ranker local/a 5000' '34 indexer local/a' '89 ranker local/a' '90 ranker local/a')" \
	"own-server own-server - - own-server"
is "a key takes limits from its budget and for one model, and one with no alias is known by its hash" \
	"$(served '0 helpdesk local/a' '1 helpdesk local/a' '2 helpdesk local/b' '3 helpdesk local/b' "4 $hash local/a" "5 $hash local/a")" \
	"own-server - own-server - own-server -"
is "a budget of 7d is overdrawn once, and resets on Monday" \
	"$(served '0 notebook local/a 100 0.29' '5 notebook local/a 100 2' '230399 notebook local/a' '230400 notebook local/a')" \
	"own-server own-server - own-server"

ratefit export litellm --policy now.yaml >exported.yaml 2>/dev/null
ratefit import litellm exported.yaml >again.yaml 2>/dev/null
same_output "its export imports back as the same policy" "$(rules again.yaml | sort)" "$(rules now.yaml | sort)"
is "the requests are JSON, and name a key by its hash where it has no alias" \
	"$(sed -n 's/^  - \({"path"\)/\1/p' exported.yaml | jq -c .body)" \
	'{"team_id":"t1","tpm_limit":1000}
{"team_id":"t2","max_budget":0.3,"budget_duration":"7d"}
{"key_alias":"helpdesk","rpm_limit":2,"model_rpm_limit":{"local/a":1}}
{"key":"'"$hash"'","rpm_limit":1}'

cat >group.yaml <<'END'
model_list:
  - {model_name: large, litellm_params: {model: azure/large, rpm: 300, timeout: 30}}
  - {model_name: large, litellm_params: {model: openai/large, rpm: os.environ/WEST_RPM, cooldown_time: 0}}
  - {model_name: small, litellm_params: {model: openai/small, num_retries: 0}}
router_settings: {allowed_fails: 1, cooldown_time: 30}
litellm_settings:
  num_retries: 4
  default_fallbacks: [small]
  default_key_generate_params: {max_budget: 50, budget_duration: 30d}
END
WEST_RPM=100 imports litellm group.yaml
noted "rates that are only weights are said to be" "group.yaml:2: large-1: without enforce_model_rate_limits"
has "they weigh the group, which the general retries and fallbacks follow" "$stdout" \
	"large: {providers: [{spread: {large-1: 3, large-2: 1}}, small], retries: 4, max_wait: 1min}"
is "one more failure than is allowed starts a cooldown, where a deployment has one" \
	"$(grep -c 'cooldown: {after: 2, within: 30s, for: 30s, obey_retry_after: true}' now.yaml)" 2
has "a new key's budget of 30d is for a calendar month" "$stdout" "rate: 50/month"
ratefit export litellm --policy now.yaml 2>/dev/null | ratefit import litellm - >again.yaml 2>/dev/null
same_output "groups, cooldowns, queues and defaults import back too" "$(rules again.yaml)" "$(rules now.yaml)"

cat >priced.yaml <<'END'
model_list:
  - model_name: "local/*"
    litellm_params: {model: "ollama/*", input_cost_per_token: 2.5e-06, cache_read_input_token_cost: 1.0e-06, output_cost_per_token: 0}
END
succeeds "prices are exact, and cached tokens are a part of the prompt's" \
	"usd_local: {prompt_tokens: 0.0000025, completion_tokens: 0, cached_tokens: -0.0000015}" import litellm priced.yaml

# prices WEIGHT: the prices that LiteLLM gets for a provider.
prices() {
	echo "{costs: {usd: {prompt_tokens: 0.000003, completion_tokens: 0.000015$1}}, providers: {llm: {price: usd}}}" >prices.yaml
	ratefit export litellm --policy prices.yaml 2>/dev/null | awk '/^ .*cost.*: / { print $2 }' | xargs
}
is "with no price for cached tokens, LiteLLM's table stays; else only the given prices are written" \
	"$(prices '')|$(prices ', cached_tokens: -0.0000027')|$(prices ', cached_tokens: 0')" \
	"|0.000003 0.000015 0.0000003|0.000003 0.000015 0.000003"
sed -i 's/ cache_read[^,]*,//' priced.yaml
ratefit import litellm priced.yaml >free.yaml 2>/dev/null
is "a deployment with no such price bills no cached tokens, and gets none back" \
	"$(grep -o 'cached_tokens: [-0-9.]*' free.yaml; ratefit export litellm --policy free.yaml 2>/dev/null | grep -o '[a-z_]*cost[a-z_]*:' | xargs)" \
	$'cached_tokens: -0.0000025\ninput_cost_per_token: output_cost_per_token:'

echo '{"keys": ["aa", "bb"], "total_count": 2}' >hashes.json
refused "a list of hashes has no limits" "hashes.json:1: this entry must be a whole key (ask for /key/list?return_full" \
	import litellm hashes.json
echo '{"error": {"message": "Authentication Error", "code": "401"}}' >failed.json
refused "nor has a failed request" "failed.json: it is neither LiteLLM's config.yaml" import litellm config.yaml failed.json
echo 'model_list: [{model_name: a, litellm_params: {rpm: sk-misplaced-secret}}]' >bad.yaml
refused "a bad number is an error" "bad.yaml:1: rpm must be a plain number" import litellm bad.yaml
lacks "which does not show it" "$stderr" misplaced
refused "another importer names this one" "try: ratefit import litellm" import kong config.yaml

cat >limits.yaml <<'END'
costs:
  tokens: {prompt_tokens: 1, completion_tokens: 1}
  usd: {prompt_tokens: 0.000002, completion_tokens: 0.00001}
routes:
  draft: {method: POST}
limits:
  - {name: tpm, rate: 100/s, burst: 1000, cost: tokens}
  - {name: spend, algorithm: fixed-window, rate: 12.5/day, cost: usd, charge: completion}
  - {name: daily, algorithm: fixed-window, rate: 1000/day}
  - {name: everyone, rate: 10/s, per: all}
callers: {"a\"b: #\u2028$(x)": default}
providers:
  fast: {limits: [{rate: 30/min}]}
  spare: {}
chains:
  draft: [fast, spare]
  default: [spare, fast]
END
printf '%s\n' time,caller,method,duration,prompt_tokens,completion_tokens 180000000{0,2,4},search,GET,1s,2000,0 >teams.csv
run ratefit export litellm --policy limits.yaml --key team teams.csv
# shellcheck disable=SC2016 # the name is not to be expanded
is "with --key team, each caller of the policy and the logs is a team, and its name stays text" \
	"$(sed -n 's/^  - \({"path"\)/\1/p' <<<"$stdout" | jq -ac .body)" \
	'{"team_id":"search","tpm_limit":6000,"max_budget":12.5,"budget_duration":"1d"}
{"team_id":"a\"b: #\u2028$(x)","tpm_limit":6000,"max_budget":12.5,"budget_duration":"1d"}'
has "they are a list within a list, where LiteLLM takes no name for a variable" "$stdout" $'management_api:\n-\n  - {'
has "a quota of requests is left out" "$stderr" "limits.yaml:9: daily: it is left out"
has "and so is a limit on everyone" "$stderr" "limits.yaml:10: everyone: it is left out"
has "a route that is no model is reported" "$stderr" "those of the route draft must ask for the model draft"
has "the replay shows that LiteLLM admits calls above the bucket's capacity" "$stderr" "search: 0 refused in place of 3"
has "models and keys come from the environment" "$stdout" $'model: os.environ/FAST_MODEL\n      api_key: os.environ/FAST_API_KEY'
has "chains that cross get groups that are only fallbacks, and import back" "$(ratefit import litellm - <<<"$stdout" 2>&1)" \
	'  draft: {providers: [fast, spare], retries: 1, max_wait: 1min}
  default: {providers: [spare, fast], retries: 1, max_wait: 1min}'

cat >account.yaml <<'END'
routes:
  big: {model: big-*}
providers:
  main: {own_limits: [{algorithm: fixed-window, rate: 1/min}]}
  spare: {own_limits: [{algorithm: fixed-window, rate: 1/min}]}
chains: {big: [main, spare], default: [main]}
END
printf '%s\n' time,caller,model,prompt_tokens 1800000000,a,big-2,1 1800000001,a,big-2,1 1800000002,a,tiny,1 >models.csv
run ratefit export litellm --policy account.yaml models.csv
is "a provider that serves several models gets a variable for each" "$(grep -oE '[A-Z_]*_(MODEL|PATTERN)$' <<<"$stdout" | paste -sd ' ')" \
	"MAIN_BIG_PATTERN SPARE_BIG_MODEL MAIN_DEFAULT_PATTERN"
has "a pattern's deployment keeps the wildcard" "$stdout" "Set MAIN_BIG_PATTERN to PROVIDER/big-* with the *"
has "a pattern's fallbacks go to the names in the logs" "$stdout" "- {big-2: [ratefit-fallback-1]}"
has "and the replay counts each model apart, as LiteLLM does" "$stderr" "a: 0 refused in place of 1"

echo 'limits: [{algorithm: fixed-window, align: calendar, rate: 1000/day, cost: response_cost, reserve: 0, per: org}]' >day.yaml
run ratefit export litellm --policy day.yaml
lacks "a budget for the calendar day is exported as it is" "$stdout" "decides differently"
succeeds "and takes its time zone along" "timezone: Europe/Paris" export litellm --policy day.yaml --timezone Europe/Paris
echo 'limits: [{algorithm: fixed-window, rate: 50/day, cost: response_cost}]' >early.yaml
succeeds "where only the charging differs, the note says so" "it is charged as calls end" export litellm --policy early.yaml

cat >logged.yaml <<'END'
limits: [{rate: 3000/min, cost: logged}]
providers:
  main:
    limits: [{rate: 1M/min, cost: logged}, {algorithm: concurrency, max: 9}, {algorithm: fixed-window, rate: 500/day}]
chains: {default: [main]}
clients: none
END
printf '%s\n' time,caller,duration,tokens,credits 180000000{0,2,4},a,1s,2000,1 >totals.csv
run ratefit export litellm --policy logged.yaml totals.csv --field cost=tokens
is "a logged cost of tokens is a key's tpm_limit, and a provider's tpm" \
	"$(grep -oE 'tpm(_limit")?: [0-9]+' <<<"$stdout" | paste -sd ' ')" 'tpm: 1000000 tpm_limit": 3000'
has "it is replayed from that field: LiteLLM admits the call that overdraws" "$stderr" "a: 1 refused in place of 2"
is "the provider's other limits and the clients are said to be left out" "$(grep -c 'is left out' <<<"$stderr")" 3
sed 1s/tokens/cost/ totals.csv >costs.csv
succeeds "a field that is named only cost is taken for tokens" '"tpm_limit": 3000' export litellm --policy logged.yaml costs.csv
run ratefit export litellm --policy logged.yaml totals.csv --field cost=credits
is "and so is a logged cost of anything else" "$(grep -c 'counts requests, tokens or money' <<<"$stderr")" 2

cat >zero.json <<'END'
[{"team_id": "t1", "tpm_limit": 0, "keys": [{"token": "a", "team_id": "t1"}]},
 {"team_id": "t2", "max_budget": 0, "budget_duration": "1d", "keys": [{"token": "b", "team_id": "t2"}]},
 {"token": "c", "max_budget": 0}, {"token": "d", "max_parallel_requests": 0}, {"token": "e", "rpm_limit": 0}]
END
cat >closed.yaml <<'END'
model_list:
  - {model_name: shut, litellm_params: {rpm: 0}}
  - {model_name: open, litellm_params: {model: openai/open}}
router_settings: {optional_pre_call_checks: [enforce_model_rate_limits], fallbacks: [{shut: [open]}]}
END
calls=('0 a open' '1 b open' '5 b open' '6 c open' '7 d open' '8 e open' '9 f shut')
imports litellm zero.json closed.yaml
is "a limit of 0 refuses all, but a team's budget only once a call is billed" "$(served "${calls[@]}")" "- open - - - - open"
is "notes come by file and line" "$(ratefit import litellm config.yaml teams.json keys.json 2>&1 >/dev/null | cut -d: -f2,3 | paste -sd '')" \
	" config.yaml:11 teams.json:4 keys.json:2"
ratefit export litellm --policy now.yaml >exported.yaml 2>/dev/null
imports litellm exported.yaml
is "and so does its export" "$(served "${calls[@]}")" "- open - - - - open"

echo '[{"team_id": "t1", "team_alias": "search", "tpm_limit": 500, "keys": [{"token": "listed", "team_id": "t1"}]}]' >team.json
imports litellm team.json
printf '%s\n' time,caller,org,duration,prompt_tokens,completion_tokens 180000000{0\,listed\,t1,2\,new\,t1,4\,newer\,search,6\,free\,t9},1s,500,100 >plain.csv
has_values "keys that only the log puts in a team, by its id or alias, share its limit; no cached tokens are needed" \
	"$(ratefit simulate plain.csv --policy now.yaml --json 2>/dev/null)" '.candidates[0].refused' 2
run ratefit export litellm --policy now.yaml plain.csv
has "the export has them in that one team" "$stdout" '"keys": ["listed", "new", "newer"]'
has "and refuses them too" "$stderr" "Replayed as litellm: 2 of 4"
echo 'limits: [{name: new, rate: 900/min, cost: total_tokens}, {name: old, rate: 400/min, cost: total_tokens}]' >two.yaml
run ratefit export litellm --policy two.yaml
has "of two limits on tokens, the higher is left out" "$stdout" "new: it is left out where old holds (400/min)"
lacks "and is not said to be written" "$stdout" 900
echo '[{"team_id": "t1", "team_alias": "search"}]' >open.json
succeeds "a team with no limits keeps its alias" "org: [t1, search]" import litellm open.json
echo 'tiers: {a: {org: x}, b: {org: [y, x]}}' >twice.yaml
refused "an org has one tier" "the org 'x' is on the tier 'a' already" explain --policy twice.yaml
refused "--key is a key or a team" "give --key key or --key team" export litellm --policy limits.yaml --key X-Api-Key
finish
