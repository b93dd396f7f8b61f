#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
printf 'Rain, rain; go go away.\nRAIN!\n' >/tests/one.txt
printf 'a b... b-b a\n' >/tests/two.txt
[ "$(sh /app/top.sh /tests/one.txt)" = rain ] || fail "Case or punctuation misleads it."
[ "$(sh /app/top.sh /tests/two.txt)" = b ] || fail "It does not split words at every non-letter."
echo 1 >/logs/verifier/reward.txt
