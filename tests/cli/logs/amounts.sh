#!/usr/bin/env bash
# A log's numeric fields: reading them, keeping them in a store, and their peaks a minute.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

audit() {
	ratefit audit "$@" --json 2>/dev/null
}

# costs ARGUMENT...: the pooled figures, by the cost's name.
costs() {
	audit "$@" | jq '.costs | INDEX(.name)'
}

totals() {
	audit "$@" | jq -r '[.costs[1:][] | "\(.name)=\(.total)"] | join(" ")'
}

# By hand. The calls at 59.5 s and 119.4 s share 60 seconds, and that at 119.5 s is just outside.
cat >calls.csv <<'CSV'
time,caller,model,in,out,price
1800000010.0,a,gpt-4o,100,1,0.00012375
1800000059.5,b,claude-opus-4,1000,2,1.2375e-4
1800000060.5,a,gpt-4o,200,,0.00012375000000000002
1800000119.4,b,gpt-4o,400,3,null
1800000119.5,a,claude-opus-4,800,4,0.000000000001
CSV
cat >costs.yaml <<'YAML'
routes: {opus: {model: "claude-*"}}
costs:
  tokens: {in: 1, out: 1}
  usd: {in: 0.0000025, routes: {opus: {in: 0.000015}}}
YAML
has_values "a pool's peak is exact, in a calendar minute and in any 60 seconds" "$(costs calls.csv --amount in)" \
	.in.total 2500 .in.peak_minute 1400 .in.rolling_peak_minute 1600 \
	.in.rolling_peak_minute_at 2027-01-15T08:00:59.500000Z '.in.models[].rolling_peak_minute' '600 1000' \
	.requests.rolling_peak_minute 3
has_values "so is each caller's" "$(audit calls.csv --amount in)" '.callers[].cost_in' '1100 1400' \
	'.callers[].peak_minute_cost_in' '1000 1000' '.callers[].rolling_peak_minute_cost_in' '1000 1400'
printf '%s\n' time,caller,team,prompt_tokens,cache_read_tokens,response_cost 1800000000,a,x,900,800,50.2 1800000001,b,x,900,0,50.201 \
	1800000002,c,y,100,0,0.0012341 >teams.csv
has_values "a team's peak is that of its callers together" "$(audit teams.csv --field org=team --by org)" \
	'.breakdown[].rolling_peak_minute_response_cost' '100.401 0.0012341' '.breakdown[].rolling_peak_minute_cached_tokens' '800 0'
is "people see a peak rounded up" "$(ratefit audit teams.csv --field org=team --by org 2>/dev/null | awk '/^  [xy] / { print $8 }' | xargs)" \
	'100.41 0.00124'
echo 'costs: {input: {in: 1, cached_tokens: -1}}' >cache.yaml
has_values "a cost that counts a cache which no log has says so" "$(audit calls.csv --policy cache.yaml)" \
	'any(.input.warnings[]; .code == "unlogged-cache")' true
for case in 'claude-opus true' 'claude-opus* false'; do
	sed "s/claude-\*/${case% *}/" costs.yaml >named.yaml
	has_values "a route for ${case% *} draws a warning: ${case#* }" "$(audit calls.csv --policy named.yaml)" \
		'any(.input.warnings[]; .code == "unmatched-model")' "${case#* }"
done
is "prices add up without a float's noise" "$(totals calls.csv --amount price)" price=0.000371250001
is "a policy's costs are weighed by model" "$(totals calls.csv --policy costs.yaml)" "tokens=2510 usd=0.02875"
has "people get the safe figure first" "$(ratefit audit calls.csv --amount in 2>&1 | tr -s ' ')" "in 1,600"
is "a field can stand for a known amount" "$(totals calls.csv --field prompt_tokens=in+out)" prompt_tokens=2510
refused "a field that no log has is an error" "no log has a field 'prise' (did you mean price?" audit calls.csv --amount prise
cut -d, -f1-3 calls.csv | sed 's/^18/17/' >bare.csv
has "a log that lacks it among others is named" "$(ratefit audit calls.csv bare.csv --amount in 2>&1)" \
	"The first lines of bare.csv have no field in"
{ cat calls.csv && printf '1800000120,a,gpt-4o,%s,1,0\n' many -5 1e13 150000000.25; } >odd.csv
has_values "text, a negative and a vast number are unreadable, but a large one is exact" "$(audit odd.csv --amount in)" \
	.input.unreadable 3 '.costs[1].total' 150002500.25
printf '%s\n' time,response_cost 1,0.000000000001 2,900000000 >vast.csv
is "a price that nobody asked for does not stop the audit" "$(totals vast.csv)" response_cost=null

cat >nested.json <<'JSON'
{"time":1800000000,"key":"a","usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":null}}
{"time":1800000001,"key":"a","usage":{"prompt_tokens":200,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":150}}}
JSON
echo 'costs: {input: {prompt_tokens: 1, cached_tokens: -1}, out: {usage.completion_tokens: 1}}' >input.yaml
is "nested names are found, and no cached tokens are 0" "$(totals nested.json --policy input.yaml)" "input=150 out=12"
echo '{"time":1800000000,"usage":{"input_tokens":10,"cache_read_input_tokens":900,"cache_creation_input_tokens":90}}' >anthropic.json
is "Anthropic's prompt includes its cached tokens" "$(totals anthropic.json)" \
	"prompt_tokens=1000 cached_tokens=900 cache_creation_tokens=90"
echo 'time=1800000000 key=a method=GET path=/a status=200 credits=1.5' >pairs.log
printf 'time:1800000000\tkey:a\tmethod:GET\tpath:/a\tstatus:200\tcredits:1.5\n' >ltsv.log
echo '192.0.2.1 - - [15/Jan/2027:08:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "c" credits=1.5' >labels.log
for log in pairs ltsv labels; do
	is "amounts are read from $log" "$(totals $log.log --amount credits)" credits=1.5
done
echo '1800000000 1.5' >given.log
is "and by a pattern" "$(totals given.log --regex '(?<time>\d+) (?<credits>.*)' --amount credits)" credits=1.5

# The store.
sql() {
	ratefit query "$1" "$2" --csv 2>&1 | sed 1d | tr -d '\r' | paste -sd' '
}
cat >headers.csv <<'CSV'
time,x-ratelimit-limit-tokens,upstream_http_x_ratelimit_reset_tokens,anthropic-ratelimit-requests-remaining,X-RateLimit-Limit
1800000000,2000000000,6m0s,7,"60, 60;w=60"
1800000001,-1,2027-01-15T08:00:30Z,,none
CSV
ratefit ingest headers.csv --db headers.db >/dev/null 2>&1
is "headers are kept under one spelling" "$(sql headers.db 'SELECT "x-ratelimit-limit-tokens", "x-ratelimit-reset-tokens",
	"x-ratelimit-remaining-requests", "x-ratelimit-limit" FROM requests')" "2000000000,360,7,60 ,1800000030,,"
ratefit ingest nested.json --db nested.db >/dev/null 2>&1
is "a store keeps tokens unasked, for a later policy" "$(totals nested.db --amount cached_tokens)" \
	"cached_tokens=150 prompt_tokens=300 completion_tokens=12"
refused "ingest finds a mistyped name" "did you mean price?" ingest calls.csv --db calls.db --amount prise
ratefit ingest calls.csv --db calls.db >/dev/null 2>&1
refused "a field that the store lacks is an error" "ingest the logs again with --amount in" audit calls.db --policy costs.yaml
ratefit ingest calls.csv --db calls.db --policy costs.yaml --amount price >/dev/null 2>&1
same_output "that remedy gives the log's figures" "$(costs calls.db --policy costs.yaml)" "$(costs calls.csv --policy costs.yaml)"
is "SQL sees amounts and models" "$(sql calls.db 'SELECT model, sum("in"), count(out), max(price) FROM requests GROUP BY 1')" \
	"claude-opus-4,1800,2,0.00012375 gpt-4o,700,2,0.00012375"
echo 1800000200,a,gpt-4o,1,1,0 >>calls.csv
refused "a grown log cannot lose its amounts" "with --amount in --amount out --amount price" ingest calls.csv --db calls.db
sed 's/^18/19/; 1s/out/zz/' calls.csv >later.csv
ratefit ingest later.csv --db calls.db --amount in --amount zz >/dev/null 2>&1
is "logs with different amounts share a store" "$(sql calls.db 'SELECT sum("in"), sum(out), sum(zz) FROM requests')" 5001,10,11

gzip -dc "$RATEFIT_SOURCE/tests/data/store/version-1-models.db.gz" >old.db
has_values "version 1's own field for the model is the role, and its calls are opaque" "$(audit old.db --by model)" \
	'.breakdown[].value' 'gpt-4o claude-opus-4' .overall.duplicates null .refusals.retries null .overall.cost 66
refused "it has no amounts" "ingested without the field 'prompt_tokens'" audit old.db --amount prompt_tokens
ratefit ingest "$RATEFIT_SOURCE/tests/data/store/version-1-models.csv" --field model=model --db old.db >/dev/null 2>&1
is "until its logs are ingested again" "$(totals old.db)" "prompt_tokens=60 completion_tokens=6 cost=66"

# A naive model, which tries every span that begins at a request.
awk 'BEGIN {
	srand(7)
	print "time_us,caller,model,prompt_tokens"
	for (i = 0; i < 400; i++)
		printf "%.0f,c%d,gpt-%d,%d\n", 1800000000000000 + int(rand() * 2400) * 250000, rand() * 3, rand() * 2, rand() * 1000
}' >random.csv
naive() {
	awk -F, -v only="$1" 'NR > 1 && $0 ~ only { time[++n] = $1; cost[n] = $4; minute[int($1 / 6e7)] += $4 }
	END {
		for (i = 1; i <= n; i++) {
			sum = 0
			for (j = 1; j <= n; j++)
				if (time[j] >= time[i] && time[j] < time[i] + 6e7) sum += cost[j]
			if (sum > rolling) rolling = sum
		}
		for (m in minute) if (minute[m] > calendar) calendar = minute[m]
		print calendar, rolling
	}' random.csv
}
has_values "peaks equal the naive model's" "$(audit random.csv)" \
	'.costs[1] | .peak_minute, .rolling_peak_minute' "$(naive .)" \
	'.costs[1].models[] | select(.model == "gpt-1") | .peak_minute, .rolling_peak_minute' "$(naive gpt-1)" \
	'.callers[] | select(.caller == "c2") | .peak_minute_cost_prompt_tokens, .rolling_peak_minute_cost_prompt_tokens' "$(naive c2)"

# Each call that was not served is given the median, 300 tokens. So 1,500 are needed, and the bad request needs none.
printf '%s\n' time,caller,status,prompt_tokens 1,a,200,100 2,a,200,300 3,a,200,500 4,a,400,0 5,a,429,0 6,a,503, >unserved.csv
is "calls that were refused or failed get an estimate" "$(for rate in 1500 1499; do
	ratefit simulate unserved.csv --limit "fixed-window rate=$rate/min cost=prompt_tokens" --json 2>/dev/null
done | jq -sc 'map(.candidates[0].refused)')" "[0,1]"

finish
