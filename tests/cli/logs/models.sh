#!/usr/bin/env bash
# Logs of calls to language models: LiteLLM's, and calls that only their bodies tell apart.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

audit() {
	ratefit audit "$@" --json 2>/dev/null
}

# Three calls as LiteLLM's logging payload: one served, one refused by the key's limit, and one by the provider.
cat >payload.json <<'JSON'
{"call_type":"acompletion","status":"success","startTime":1800000000.5,"endTime":1800000002.0,"model":"openai/gpt-4o","model_group":"large","response_cost":0.030000000000000002,"total_tokens":9000,"prompt_tokens":8000,"completion_tokens":1000,"model_map_information":{"model_map_value":{"max_tokens":16384}},"metadata":{"user_api_key_hash":"ab12","user_api_key_alias":"bot","user_api_key_team_id":"t1","usage_object":{"prompt_tokens_details":{"cached_tokens":400}}},"error_information":{"error_code":"","llm_provider":""}}
{"call_type":"acompletion","status":"failure","startTime":1800000003.0,"endTime":1800000003.0,"model":"large","model_group":"","response_cost":0.0,"total_tokens":0,"prompt_tokens":0,"completion_tokens":0,"metadata":{"user_api_key_hash":"9f2c","user_api_key_alias":null,"user_api_key_team_id":"t1"},"error_information":{"error_code":"429","llm_provider":""}}
{"call_type":"acompletion","status":"failure","startTime":1800000004.0,"endTime":1800000004.25,"model":"openai/gpt-4o-mini","model_group":"small","response_cost":0.0,"total_tokens":0,"prompt_tokens":0,"completion_tokens":0,"metadata":{"user_api_key_hash":"9f2c","user_api_key_alias":null,"user_api_key_team_id":"t1"},"error_information":{"error_code":"429","llm_provider":"openai"}}
JSON
# The same as rows of its table of spend logs.
jq -s 'def stamp: (floor | strftime("%Y-%m-%d %H:%M:%S")) + (. - floor + 1 | tostring | .[1:]);
	map({call_type, api_key: .metadata.user_api_key_hash, spend: .response_cost, total_tokens, prompt_tokens,
		completion_tokens, startTime: (.startTime | stamp), endTime: (.endTime | stamp), model, model_group,
		metadata: ({error_information} + (.metadata | {user_api_key_alias, usage_object})), team_id: "t1", status})' \
	payload.json >spend.json
jq -c '.[] | .metadata |= tojson' spend.json >strings.json
jq -sr '(.[0] | keys_unsorted | join(",")), (.[] | map(.) | @csv)' strings.json >spend.csv
for log in payload.json spend.json strings.json spend.csv; do
	ratefit ingest $log --db $log.db --timezone Asia/Tokyo >/dev/null 2>&1
	same_output "LiteLLM's $log needs no flags" "$(ratefit query $log.db 'SELECT time_us % 10000000, duration_us, caller, org,
		model, status, verdict, prompt_tokens, cached_tokens, max_tokens, response_cost, time_us / 10000000 FROM requests' --csv | sed 1d | tr -d '\r')" \
		"500000,1500000,bot,t1,large,200,passed,8000,400,,0.03,180000000
3000000,0,9f2c,t1,large,429,refused,0,,,0,180000000
4000000,250000,9f2c,t1,small,429,passed,0,,,0,180000000"
done
example=$RATEFIT_SOURCE/docs/examples/llm-provider.yaml
# The refused call is taken for 9,000 tokens too, and 12,000 a minute hold only one such call for each model.
for log in payload.json spend.csv; do
	has_values "the example policy works on $log" "$(ratefit simulate $log --policy "$example" --json 2>/dev/null)" \
		'.candidates[0].refused' 1
done
has_values "and prices the large model by its route" "$(audit spend.csv --policy "$example")" \
	'.costs[] | select(.name == "usd").total' 0.195

# A request that falls back, and then another of its session that fails for good. Keys in no team count alone.
jq -cs '(.[2] + {size: "61"}), (.[0] + {size: "61", startTime: 1800000066, endTime: 1800000067}), (.[2] + {size: "75", startTime: 1800000008, endTime: 1800000009})
	| .trace_id = "s" | .metadata = {user_api_key_alias: "bot", requester_metadata: {headers: {"content-length": .size}}}' payload.json >fallback.json
has_values "a request that falls back counts once" "$(ratefit simulate fallback.json --policy "$example" --json 2>/dev/null)" \
	'.candidates[0].requests' 2

# calls METHOD PATH: the second call overlaps the first, and the last repeats the body of the refused third.
calls() {
	echo time,caller,method,path,status,duration_ms,body
	printf "%s,a,$1,$2,%s,2000,%s\n" 1800000000 200 x 1800000001 200 y 1800000005 429 z 1800000010 200 w 1800000020 200 z
}
calls '' claude-opus-4 >model.csv
calls POST /v1/chat/completions >endpoint.csv
calls POST /v1/orders >orders.csv
for log in model.csv endpoint.csv; do
	has_values "$log shows no retries or duplicates" "$(audit $log)" .overall.duplicates null .refusals.retries null \
		.refusals.recovered null '.callers[0].duplicates' null '.callers[0].retry_style' null .overall.opaque_calls 5
	refused "and cannot be folded" "--field call_id=NAME" simulate $log --limit rate=1/s --logged-refusals fold
done
has "people are told why" "$(ratefit audit model.csv 2>&1)" "Retries and duplicates are not measurable"
refused "no client can drop duplicates" "--field call_id=NAME" simulate model.csv --limit rate=1/s --clients 'none dedupe'
echo 'limits: [rate=1/min]' >limits.yaml
has_values "check leaves out the folded reading" "$(ratefit check model.csv --policy limits.yaml --json 2>/dev/null)" \
	'[.readings[].name] | index("fold")' null '[.readings[].name] | contains(["drop"])' true
has_values "why does not guess at retries" "$(ratefit why model.csv --caller a --policy limits.yaml --json 2>/dev/null)" \
	'[.. | objects | select(has("sent_again")) | .failed, .sent_again][]' '1 null'
has_values "a call's id makes them measurable" "$(audit endpoint.csv --field call_id=body)" \
	.overall.duplicates 0 .refusals.recovered 1 .refusals.recovery_p50_s 15
has_values "and only the true retry is folded" \
	"$(ratefit simulate endpoint.csv --field call_id=body --limit rate=1/s --logged-refusals fold --json 2>/dev/null)" \
	'.candidates[0].requests' 4
has_values "an ordinary API's calls are told by their paths" "$(audit orders.csv)" \
	.overall.duplicates 1 .refusals.recovered 1 .overall.opaque_calls 0
calls POST /v1/messages >messages.csv
has_values "any API's messages differ only in their bodies" "$(audit messages.csv)" .overall.duplicates null
has_values "unless the path is said to tell them apart" "$(audit messages.csv --field call_id=path)" .overall.duplicates 1
{ cat orders.csv && sed '1d; s/,a,/,b,/; $d' endpoint.csv; } >mixed.csv
has_values "even beside calls to a model" "$(audit mixed.csv)" '.callers[].duplicates' '1 null'
printf '%s\n' time,caller,path,model 1,a,/x,iPhone15 >phones.csv
has_values "a phone's model is none" "$(audit phones.csv)" .overall.opaque_calls 0

finish
