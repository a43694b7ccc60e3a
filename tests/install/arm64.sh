#!/usr/bin/env bash
# The tree compiles for arm64, where char is unsigned and there is no SSE, and the sweep's lanes are right there.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

# The libraries' headers are this machine's: both are little-endian with 64-bit longs.
read -ra flags < <(make -s -C "$RATEFIT_BUILD" print-compile-flags)
compile=(env -C "$RATEFIT_BUILD" aarch64-linux-gnu-gcc "${flags[@]}" -Werror -idirafter /usr/include)

compile_all() {
	find "$RATEFIT_SOURCE"/{lib,tools} -name '*.c' -print0 | xargs -0 -n 20 -P "$(nproc)" "${compile[@]}" -fsyntax-only
}
step "the compiler accepts every source, with no warning" compile_all
step "the lanes' test links" "${compile[@]}" -O2 -static \
	"$RATEFIT_SOURCE"/{tests/unit,lib/replay/grid}/simd_buckets.c -o "$scratch/lanes"
run qemu-aarch64 ./lanes
has "the lanes equal a naive bucket" "$status $stdout" "ok 1"
is "in every case" "$status $(grep -c '^not ok' <<<"$stdout")" "0 0"
finish
