#!/usr/bin/env bash
# What is installed from a clone and from the .deb works with no checkout around, and the tarball builds and installs.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../support/tap.bash"

MAKEFLAGS=-j$(nproc)
export MAKEFLAGS
ratefit-generate --lines 5k --callers 30 >access.log
expected=$(ratefit recommend access.log --json 2>/dev/null | jq -c .policy)

# works NAME PREFIX
works() {
	is "$1: recommends" "$(cd / && "$2/bin/ratefit" recommend "$scratch/access.log" --json 2>/dev/null | jq -c .policy)" "$expected"
	has "$1: has its templates" "$("$2/bin/ratefit" report access.log -o report.html 2>/dev/null; cat report.html)" "<svg"
	has "$1: has a manual page" "$(man -M "$2/share/man" ratefit 2>&1)" "recommend"
	has "$1: has a schema" "$(jq -c .properties "$2/share/ratefit/policy.schema.json")" "default_tier"
	has "$1: has alert rules" "$(cat "$2/share/ratefit/alerts.yaml")" "RatefitTargetMissed"
	is "$1: has completions" "$(find "$2/share" -name _ratefit -o -path '*/completions/ratefit' | wc -l)" 2
}

# Unoptimised, to save time: the other builds of CI are optimised.
git clone -q "file://$RATEFIT_SOURCE" clone
step "a clone builds and installs" sh -c "cd clone && ./autogen.sh && ./configure --prefix='$scratch/from-clone' CFLAGS=-O0 && make install"
is "and git sees nothing that the build left" "$(git -C clone status --short | wc -l)" 0
# The snapshots run every command. That the other tests have their files in the tarball is checked below.
distcheck() {
	RATEFIT_SHARED=/nonexistent make -s -C clone distcheck DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0 \
		check_PROGRAMS= TESTS=tests/cli/snapshots.sh 2>&1 | grep -vE '^(PASS|SKIP):'
	return "${PIPESTATUS[0]}"
}
step "make distcheck" distcheck
tar -xf clone/ratefit-*.tar.gz
is "the tarball lacks only the dot-files" "$(git -C clone ls-files | while read -r file; do
	[[ $file == .* ]] || compgen -G "ratefit-*/$file" >/dev/null || echo "$file"
done; echo end)" end
rm -rf clone ratefit-*/
works clone "$scratch/from-clone"

step "the .deb builds" "$RATEFIT_SOURCE/tools/package/deb" "$scratch"
for package in libglib2.0-0 libisal2 libsqlite3-0 libarchive13 tzdata; do
	has "it depends on $package" "$(dpkg-deb -f ratefit_*.deb Depends)" $package
done
has "it recommends gnuplot" "$(dpkg-deb -f ratefit_*.deb Recommends)" gnuplot
step "apt can meet its dependencies" apt-get install --simulate "$scratch"/ratefit_*.deb
dpkg-deb -x ratefit_*.deb from-deb
works deb "$scratch/from-deb/usr"
finish
