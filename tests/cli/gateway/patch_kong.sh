#!/usr/bin/env bash
# Patches the numbers of Kong's plugins.
# shellcheck source=tests/support/tap.bash
. "$(dirname "$0")/../../support/tap.bash"

cat >kong.yml <<'END'
_format_version: "3.0"
plugins:
- name: rate-limiting
  config:
    second: 5 # agreed
    minute: 100
    day: null
routes:
- {name: all, paths: [/]}
- name: search
  paths: [/search]
  plugins: [{name: rate-limiting-advanced, config: {limit: [3, 40], window_size: [10, 600]}}]
consumers:
- {username: a, plugins: [{name: rate-limiting, config: {minute: 900}}]}
- {username: b, plugins: [{name: rate-limiting, config: {minute: 900}}]}
END
ratefit import kong kong.yml >now.yaml

# patched NAME POLICY-EDIT FILE-EDIT: the patch for the first sed script does to the file what the second does.
patched() {
	sed "$2" now.yaml >new.yaml
	run ratefit export kong --policy new.yaml --patch kong.yml
	patch -s -p0 -o patched.out <<<"$stdout"
	is "$1" "$status $(<patched.out)" "0 $(sed "$3" kong.yml)"
}

run ratefit export kong --policy now.yaml --patch kong.yml
is "an unchanged policy gives an empty diff" "$status $stdout" "0 "
patched "a count changes where it stands" 's| 5/s| 7/s|' 's/5 #/7 #/'
patched "each consumer of a tier gets it" 's|900/min|1200/min|' 's/900/1200/'
patched "another period takes the key's place" 's|100/min|4000/h|' 's/minute: 100/hour: 4000/'
patched "or its own, if it is there" 's|100/min|9000/day|' 's/day: null/day: 9000/; s/minute: 100/minute: null/'
patched "a window's count and size change" 's|40/10min|70/15min|' 's/3, 40/3, 70/; s/600/900/'
sed 's| 5/s| 101/s|' now.yaml >new.yaml
refused "numbers that Kong would not load are refused" "its limit for the minute is below" \
	export kong --policy new.yaml --patch kong.yml
sed 's|100/min|100/2min|' now.yaml >new.yaml
refused "so is a period that it lacks" "second, minute, hour" export kong --policy new.yaml --patch kong.yml
finish
