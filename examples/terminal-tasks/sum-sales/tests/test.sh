#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
[ "$(cat /app/totals.txt)" = "$(printf 'east 41\nnorth 35\nwest 95')" ] || fail "The totals are wrong."
echo 1 >/logs/verifier/reward.txt
