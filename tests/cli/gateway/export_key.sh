#!/usr/bin/env bash
# An export counts by the policy's key, or it is refused (exit 2).
# shellcheck disable=SC2016 # the variables are nginx's
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/export.bash
. "$RATEFIT_SOURCE/tests/support/export.bash"

# exported_key POLICY OPTION...: the variable by which nginx's export names the caller, or the exit status.
exported_key() {
	run ratefit export nginx --policy "$@"
	if [ "$status" = 0 ]; then
		sed -n 's/.*limit_req_status \(\$.*\)\.$/\1/p' <<<"$stdout"
	else
		refusal
	fi
}

# counts_by INPUT OPTION...: the exported key of a policy with this input section.
counts_by() {
	echo "{input: {$1}, limits: [{rate: 1/s}]}" >policy.yaml
	exported_key policy.yaml "${@:2}"
}

format='log_format: "$remote_addr [$time_local] $request $status $api_key"'
is "a variable of the log format" "$(counts_by "$format, fields: {caller: api_key}")" '$api_key'
is "--key may not contradict it" "$(counts_by "$format, fields: {caller: api_key}" --key '$http_x_api_key')" 2
is "a log format with no X-Api-Key" "$(counts_by "$format")" 2
is "a field whose name tells nothing" "$(counts_by 'fields: {caller: api_key}')" 2
is "on every gateway" "$(outcomes api_key)" "2 2 2 2 2 has 2 lacks"
refused "the remedy" "--key '\$api_key'" export nginx --policy policy.yaml
refused "ingress-nginx counts only by address" "only by address" export ingress-nginx --policy policy.yaml
refused "whatever --key says" "another key" export ingress-nginx --policy policy.yaml --key address
is "--key settles it" "$(counts_by 'fields: {caller: api_key}' --key X-Token)" '$http_x_token'
# Each field of a log, with the variable that it stands for.
fields=(
	'x_client_id=$http_x_client_id' 'request_X-Token=$http_x_token'
	'request.headers.authorization=$http_authorization'
	'remote_user=$remote_user' 'client_ip=$remote_addr' '=$remote_addr'
	'request_id=2' 'http_x_a|http_x_b=2' 'http_x_a+http_x_b=2'
)
for pair in "${fields[@]}"; do
	is "caller: ${pair%=*}" "$(counts_by "fields: {caller: '${pair%=*}'}")" "${pair#*=}"
done
echo '192.0.2.1 - alice [02/Nov/2026:00:10:00 +0000] "GET / HTTP/1.1" 200 1 "-" "-"' >users.log
sed s/alice/-/ users.log >addresses.log
is "where the policy does not say, the logs do" \
	"$(counts_by '' users.log) $(counts_by '' addresses.log)" '$remote_user $remote_addr'

echo '{input: {trusted_proxies: [10.0.0.0/8]}, limits: [{rate: 1/s, per: address}]}' >policy.yaml
refused "an address behind a proxy" "real_ip_header" export nginx --policy policy.yaml
succeeds "unless the gateway looks past it too" limit_req_zone export nginx --policy policy.yaml \
	--key address=remote_addr
echo '{input: {fields: {org: tenant}}, limits: [{rate: 1/s, per: org}]}' >policy.yaml
refused "an org whose field tells nothing" "--key org='\$tenant'" export nginx --policy policy.yaml
has "--key names it" "$(ratefit export nginx --policy policy.yaml --key 'org=$tenant' 2>/dev/null)" 'default $tenant;'
refused "a role that no limit counts by" "no limit counts per team" export nginx --policy policy.yaml --key org=X-Org \
	--key team=X-Team

# A policy that recommend or calibrate writes keeps the fields that were detected.
# fit COLUMNS OPTION...: writes fitted.yaml from a log with these columns for the caller and its tier.
fit() {
	echo "time,$1" >fit.csv
	for second in {10..59}; do
		printf "18000000$second.%s\n" 1,192.0.2.1,pro 2,192.0.2.2,pro 3,192.0.2.3,free
	done >>fit.csv
	[[ $1 == *_ip,* ]] || sed -i 's/192.0.2./customer-/' fit.csv
	rm -f fitted.yaml
	ratefit recommend fit.csv --write-policy fitted.yaml "${@:2}" >/dev/null 2>&1
}

fitted_key() {
	exported_key fitted.yaml "$@"
}

for pair in x_client_id=\$http_x_client_id remote_user=\$remote_user client_ip=\$remote_addr api_key=\$http_x_api_key \
	client_id=2 x_real_ip=2; do
	fit "${pair%=*},note"
	is "fitted to ${pair%=*}" "$(fitted_key)" "${pair#*=}"
done
fit x_client_id,note
is "other logs do not change the key" "$(fitted_key addresses.log)" '$http_x_client_id'
is "nor does --key alone" "$(fitted_key --key X-Api-Key)" 2
is "but --key with --field does" "$(fitted_key --key X-Api-Key --field caller=http_x_api_key)" '$http_x_api_key'
ratefit ingest fit.csv --db fit.db >/dev/null 2>&1
for input in fit.csv fit.db users.log; do
	succeeds "the policy still reads $input" "It refuses" simulate $input --policy fitted.yaml
done
ratefit recommend fit.db --write-policy stored.yaml >/dev/null 2>&1
is "a store gives the same policy" "$(<stored.yaml)" "$(<fitted.yaml)"
fit client_ip,note
is "limits for addresses are not put on keys" "$(fitted_key --key X-Api-Key)" 2
fit remote_user,note
refused "Kong is told of its consumers" "--key consumer" export kong --policy fitted.yaml
succeeds "which settles it" rate-limiting export kong --policy fitted.yaml --key consumer
is "the user's place in a log may hold a header" \
	"$(fitted_key --key X-Api-Key) $(fitted_key --key address)" '$http_x_api_key 2'

policy 'callers: {customer-1: pro}'
fit api_key,plan --policy policy.yaml
refused "fitted to a log's tiers, with some callers listed" "tiers from the log" export nginx --policy fitted.yaml
has "which the log then gives" "$(ratefit export nginx --policy fitted.yaml fit.csv 2>/dev/null)" '"customer-2" pro'
policy 'callers: {customer-1: pro, customer-2: pro}'
fit api_key,plan --policy policy.yaml
succeeds "with every paying caller listed, no log is needed" '"customer-2" pro' export nginx --policy fitted.yaml
finish
