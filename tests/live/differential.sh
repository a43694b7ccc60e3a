#!/usr/bin/env bash
# A few seeds of tests/differential/run, which can run any others.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
# shellcheck source=tests/support/live.bash
. "$RATEFIT_SOURCE/tests/support/live.bash"
needs nginx haproxy traefik patch

# differential GATEWAY DIRECTION SEEDS
differential() {
	run "$RATEFIT_SOURCE/tests/differential/run" --gateway "$1" --direction "$2" --seeds "$3" --folder "$PWD/cases"
}

# agrees GATEWAY DIRECTION SEEDS: no case fails or is refused, and the verdicts that were compared include refusals.
agrees() {
	local passed=false
	differential "$@"
	[[ $status == 0 && $stdout =~ \ 0\ refused,\ 0\ failed\;.*which\ [1-9][0-9]+\ are\ refusals ]] && passed=true
	verdict "$1 $2, seeds $3: ${stdout##*"$1 $2: "}" $passed "$stdout$stderr"
}

agrees nginx import 1
agrees nginx export 2
agrees nginx patch 2
agrees nginx shadow 1
agrees haproxy import 2
agrees haproxy export 2
agrees haproxy patch 2
agrees traefik import 3
agrees traefik export 1

# spoilt NAME POLICY-EDIT NOTICE-EDIT: nginx's first seed needs a notice, and fails if sed spoils what `import` prints.
spoilt() {
	cat >spoilt-ratefit <<END
#!/bin/sh
[ "\$1" = import ] || exec ratefit "\$@"
ratefit "\$@" 2>notices | sed -E '$2'
sed -E '$3' notices >&2
END
	chmod +x spoilt-ratefit
	RATEFIT=$PWD/spoilt-ratefit differential nginx import 1
	has "$1" "$status $stdout" "1 1..1"$'\n'"not ok 1"
}

spoilt "a notice at another line covers nothing" '' 's/conf:[0-9]+:/conf:1:/'
spoilt "a notice does not cover a wrong number elsewhere" 's/burst: [0-9]+/burst: 30/' ''

finish
