#!/usr/bin/env bash
# A service mesh logs a request at its sender and at its receiver. It counts once.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"
# shellcheck source=tests/support/duplicates.bash
. "$RATEFIT_SOURCE/tests/support/duplicates.bash"

traffic envoy >all.json

# side NAME DELAY-MS: all.json as one end of Istio's mesh logs it. The receiver sees another address.
side() {
	awk -v side="$1" -v delay="$2" '{
		printf "[2026-11-02T%02d:%02d:%02d.%03dZ] ", NR / 3600, NR / 60 % 60, NR % 60, NR * 7 % 900 + delay
		printf "\"GET /v1/items/%d HTTP/1.1\" 200 - via_upstream - \"-\" 0 9 4 3 \"-\" \"sdk\" ", NR % 50
		printf "\"id-%d\" \"api\" \"10.1.0.9:80\" %s|80||api ", NR, side
		printf "10.1.0.2:4000 10.2.0.1:80 10.%d.0.%d:0 - default\n", delay, NR % 23
	}' all.json
}
side inbound 2 >inbound.log
side outbound 0 >outbound.log
paste -d '\n' inbound.log outbound.log >mesh.log
counts_once "a mesh's two sides in one file" inbound.log 20000 mesh.log
counts_once "... and in two" inbound.log 20000 inbound.log outbound.log
slice mesh.log 1 24001 >mesh-a.log
slice mesh.log 16002 40000 >mesh-b.log
counts_once "... and in exports that overlap" inbound.log 28000 mesh-?.log
is "a gateway's outbound lines alone all count" "$(counts outbound.log)" "20000 0 false"
is "so do a service's own calls, which carry its callers' ids" \
	"$(counts inbound.log - < <(sed 's,/v1/items,/stock,' outbound.log) | cut -d ' ' -f 1,2)" "40000 0"
sed -i 's/"id-[0-9]*"/"-"/; s,items/[0-9]*,items,' inbound.log outbound.log
awk 'NR % 4 == 0' inbound.log >one-pod.log
is "with no ids, one pod's line stands for one of the gateway's" \
	"$(counts outbound.log one-pod.log | cut -d ' ' -f 1,2)" "20000 5000"
side outbound 0 | sed 's/200 - via_upstream/429 RL local_rate_limited/' >refused.log
is "a try that the sender refused is no copy of the next" \
	"$(counts refused.log mesh.log | cut -d ' ' -f 1,2)" "40000 20000"
jq -c '(. + {upstream_cluster: "inbound|80||"}), (. + {upstream_cluster: "outbound|80||api"})' all.json >mesh.json
counts_once "a mesh in JSON" all.json 20000 mesh.json
finish
