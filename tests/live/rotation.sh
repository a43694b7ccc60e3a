#!/usr/bin/env bash
# A store stays equal to its logs while a writer appends to them, and logrotate or the writer itself rotates them.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"
PATH=$PATH:/usr/sbin

for seed in $(seq "${RATEFIT_TRIALS:-50}"); do
	is "trial $seed" "$(python3 "$RATEFIT_SOURCE/tests/live/rotation.py" "$seed" trial 2>&1)" equal
	rm -rf trial
done
finish
