#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
[ "$(sh /app/greet.sh 'Ada  King')" = 'Hello, Ada  King!' ] || fail "A name is not greeted."
[ "$(sh /app/greet.sh)" = 'Hello, world!' ] || fail "With no name, the world is not greeted."
echo 1 >/logs/verifier/reward.txt
